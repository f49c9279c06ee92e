package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// A valueType says how a variable's text becomes its field's value: one scalar,
// or a list or map of them. Pointers and secrets may wrap any of these; they
// do not change the text.
type valueType struct {
	item   scalar
	limits limits // on each item
	secret bool

	collection                 reflect.Type // the slice or map; nil for one scalar
	key                        scalar       // for a map
	separator, keyValSeparator string
}

func (vt *valueType) isMap() bool { return vt.key.syntax != nil }

// build completes vt for a field of type t, or says what is wrong with the field.
func (vt *valueType) build(t reflect.Type, tag *valueTags, o *options) (err error) {
	vt.separator, vt.keyValSeparator = cmp.Or(tag.separator, ","), cmp.Or(tag.keyValSeparator, ":")
	switch {
	case !vt.resolve(t, tag.json, o):
		return fmt.Errorf("the type %v is not supported: add the json option, WithParser or an UnmarshalText method, or use envPrefix for a struct with tags", t)
	case vt.isMap() && strings.Contains(vt.keyValSeparator, vt.separator):
		return errors.New("envSeparator and envKeyValSeparator must differ")
	case tag.json:
		if err := checkJSONType(vt.item.typ, map[reflect.Type]bool{}); err != nil {
			return err
		}
	case tag.unit == "":
	case vt.item.syntax != typeSyntaxes[reflect.TypeFor[time.Duration]()]:
		return errors.New("envUnit is only for a time.Duration")
	case unitNames[tag.unit] == "":
		return errors.New("envUnit must be ns, us, ms, s, m, h or d")
	default:
		vt.item.syntax = durationIn(tag.unit)
	}
	vt.limits, err = newLimits(vt.item, tag, o.parsers)
	return err
}

// maxWrappers bounds the pointers, secrets and collections around a scalar,
// since a type such as "type P *P" has no end.
const maxWrappers = 8

// resolve finds the scalar inside t, and the slice or map around it, if any. It
// refuses a second slice or map, which would have no separator. As JSON, all of t
// is one scalar, except the pointers and secrets around it.
func (vt *valueType) resolve(t reflect.Type, asJSON bool, o *options) bool {
	for range maxWrappers {
		switch s, kind := syntaxOf(t, o.parsers), t.Kind(); {
		case s != nil && !asJSON:
			vt.item = scalar{t, s}
			vt.secret = vt.secret || s.name == "" && holdsSecret(t) // WithParser may make secrets
			return true
		case kind == reflect.Pointer:
			t = t.Elem()
		case isSecret(t):
			vt.secret, t = true, reflect.Zero(t).Interface().(secret).contents().Type()
		case asJSON:
			vt.item = scalar{t, jsonSyntax(t, o.strict)}
			return true
		case vt.collection == nil && kind == reflect.Slice:
			vt.collection, t = t, t.Elem()
		case vt.collection == nil && kind == reflect.Map && syntaxOf(t.Key(), o.parsers) != nil:
			vt.collection, vt.key, t = t, scalar{t.Key(), syntaxOf(t.Key(), o.parsers)}, t.Elem()
		default:
			return false
		}
	}
	return false
}

// checkJSONType refuses a type that encoding/json cannot fill completely.
func checkJSONType(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || unmarshalsItself(t) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkJSONType(t.Elem(), seen)
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("the type %v is not supported by the json option", t)
	case reflect.Struct:
		if isSecret(t) {
			return errors.New("the json option cannot fill a Secret inside the value: wrap the whole field in one Secret")
		}
		for sf := range t.Fields() {
			if (sf.IsExported() || sf.Anonymous) && sf.Tag.Get("json") != "-" {
				if err := checkJSONType(sf.Type, seen); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// isBlank reports whether text counts as no value. A secret of only spaces and
// quotes is what a template or "docker run --env-file" leaves of an empty one.
func (vt *valueType) isBlank(text string) bool {
	if vt.secret && strings.Trim(text, " \t\r\n\"'") == "" {
		return true
	}
	text = vt.trim(text)
	return text == "" || vt.item.json && text == "null"
}

// trim removes the spaces around text, unless they are part of the value.
func (vt *valueType) trim(text string) string {
	if vt.verbatim() {
		return text
	}
	return strings.TrimSpace(text)
}

func (vt *valueType) verbatim() bool { return vt.collection == nil && vt.item.verbatim }

// binary reports whether the value may be bytes that are not text.
func (vt *valueType) binary() bool { return vt.collection == nil && vt.item.syntax == bytesSyntax }

// String says what the type accepts, as a noun phrase with no article. Errors
// and the usage text share it.
func (vt *valueType) String() string {
	item := vt.item.String()
	if subject := vt.limits.subject; subject != nil && subject != vt.item.typ {
		item += " of values"
	}
	switch item += vt.limits.describe(vt.secret); {
	case vt.collection == nil:
		return item
	case vt.isMap():
		return fmt.Sprintf("map of %v%s%s, separated by %q", vt.key, vt.keyValSeparator, item, vt.separator)
	}
	return fmt.Sprintf("list of %s, separated by %q", item, vt.separator)
}

func withArticle(noun string) string {
	if strings.ContainsAny(noun[:1], "aeio") {
		return "an " + noun
	}
	return "a " + noun
}
