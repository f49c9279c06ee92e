package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// A valueType says how a variable's text becomes its field's value: one scalar,
// or a list or map of them. Pointers and secrets may wrap any of these; they
// do not change the text.
type valueType struct {
	item       scalar
	collection *collection // nil for one scalar
	limits     *limits     // on each item; nil if there are none
	secret     bool
}

// A collection is the slice or map that holds the items of a valueType.
type collection struct {
	typ                        reflect.Type
	key                        scalar // for a map
	separator, keyValSeparator string
}

func (c *collection) isMap() bool { return c != nil && c.typ.Kind() == reflect.Map }

// limits are what envMin, envMax and envOneOf allow.
type limits struct {
	min, max literal // zero if absent
	choices  []literal

	// perElement is set when a parser or JSON reads a whole slice or map as one
	// item, and the limits apply to its elements.
	perElement bool
}

// A literal is a value from a tag, with the text to show for it.
type literal struct {
	text  string
	value reflect.Value
}

// build completes vt for a field of type t, or says what is wrong with the field.
func (vt *valueType) build(t reflect.Type, tag *valueTags, o *options) error {
	if tag.json {
		if err := vt.resolveJSON(t, o.strict); err != nil {
			return err
		}
	} else if !vt.resolve(t, o.parsers) {
		return fmt.Errorf("the type %v is not supported: add the json option, WithParser or an UnmarshalText method, or use envPrefix for a struct with tags", t)
	}
	if vt.collection != nil {
		vt.collection.separator = cmp.Or(tag.separator, ",")
		vt.collection.keyValSeparator = cmp.Or(tag.keyValSeparator, ":")
	}
	if vt.collection.isMap() && strings.Contains(vt.collection.keyValSeparator, vt.collection.separator) {
		return errors.New("envSeparator and envKeyValSeparator must differ")
	}
	if tag.unit != "" {
		if vt.item.syntax != durationSyntax {
			return errors.New("envUnit is only for a time.Duration")
		}
		if vt.item.syntax = durationIn(tag.unit); vt.item.syntax == nil {
			return errors.New("envUnit must be ns, us, ms, s, m, h or d")
		}
	}
	return vt.buildLimits(tag, o.parsers)
}

// maxWrappers bounds the pointers, secrets and collections around a scalar,
// since a type such as "type P *P" has no end.
const maxWrappers = 8

// resolve finds the scalar inside t, and the slice or map around it, if any. It
// refuses a second slice or map, which would have no separator.
func (vt *valueType) resolve(t reflect.Type, parsers map[reflect.Type]*syntax) bool {
	for range maxWrappers {
		if s := syntaxOf(t, parsers); s != nil {
			vt.item = scalar{t, s}
			vt.secret = vt.secret || s.name == "" && holdsSecret(t) // WithParser may make secrets
			return true
		}
		switch kind := t.Kind(); {
		case kind == reflect.Pointer:
			t = t.Elem()
		case kind == reflect.Slice && vt.collection == nil:
			vt.collection, t = &collection{typ: t}, t.Elem()
		case kind == reflect.Map && vt.collection == nil:
			key := scalar{t.Key(), syntaxOf(t.Key(), parsers)}
			if key.syntax == nil {
				return false
			}
			vt.collection, t = &collection{typ: t, key: key}, t.Elem()
		case isSecret(t):
			vt.secret, t = true, secretContents(t)
		default:
			return false
		}
	}
	return false
}

// resolveJSON makes the whole of t one scalar, except the pointers and secrets
// around it.
func (vt *valueType) resolveJSON(t reflect.Type, strict bool) error {
	for range maxWrappers {
		switch {
		case t.Kind() == reflect.Pointer:
			t = t.Elem()
		case isSecret(t):
			vt.secret, t = true, secretContents(t)
		default:
			vt.item = scalar{t, jsonSyntax(t, strict)}
			return checkJSONType(t, make(map[reflect.Type]bool))
		}
	}
	return fmt.Errorf("the type %v is not supported", t)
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

func (vt *valueType) buildLimits(tag *valueTags, parsers map[reflect.Type]*syntax) (err error) {
	if tag.min == "" && tag.max == "" && tag.oneOf == "" {
		return nil
	}
	if element, ok := vt.item.element(parsers); ok {
		if vt.limits, err = newLimits(element, tag); err == nil {
			vt.limits.perElement = true
			return nil
		}
	}
	vt.limits, err = newLimits(vt.item, tag)
	return err
}

// element returns the scalar for one element of s, if s reads a whole slice or
// map. Byte slices, such as net.IP, are single values.
func (s scalar) element(parsers map[reflect.Type]*syntax) (scalar, bool) {
	kind := s.typ.Kind()
	if kind != reflect.Map && (kind != reflect.Slice || s.typ.Elem() == reflect.TypeFor[byte]()) {
		return scalar{}, false
	}
	own := syntaxOf(s.typ.Elem(), parsers)
	return scalar{s.typ.Elem(), &syntax{parse: func(dst reflect.Value, text string) bool {
		whole := reflect.New(s.typ).Elem()
		if !s.parse(whole, text) {
			return own != nil && own.parse(dst, text)
		}
		if kind == reflect.Map || whole.Len() != 1 {
			return false // the limit is a whole value, such as the version 1.2
		}
		dst.Set(whole.Index(0))
		return true
	}}}, true
}

func newLimits(s scalar, tag *valueTags) (l *limits, err error) {
	l = new(limits)
	if l.min, err = s.bound("envMin", withUnit(tag.min, tag.unit)); err != nil {
		return nil, err
	}
	if l.max, err = s.bound("envMax", withUnit(tag.max, tag.unit)); err != nil {
		return nil, err
	}
	if l.min.text != "" && !l.inRange(l.min.value) {
		return nil, errors.New("envMin is above envMax")
	}
	if tag.oneOf == "" {
		return l, nil
	}
	for text := range strings.SplitSeq(tag.oneOf, ",") {
		choice, err := s.literal("envOneOf", withUnit(text, tag.unit))
		if err != nil {
			return nil, err
		}
		if !l.inRange(choice.value) {
			return nil, errors.New("envOneOf has a choice outside envMin and envMax")
		}
		l.choices = append(l.choices, choice)
	}
	return l, nil
}

func (s scalar) bound(key, text string) (literal, error) {
	if text == "" {
		return literal{}, nil
	}
	if zero := reflect.Zero(s.typ); !zero.CanInt() && !zero.CanUint() && !zero.CanFloat() {
		return literal{}, fmt.Errorf("%s is only for numbers and durations: check other types in a Validate method", key)
	}
	return s.literal(key, text)
}

func (s scalar) literal(key, text string) (literal, error) {
	lit := literal{strings.TrimSpace(text), reflect.New(s.typ).Elem()}
	if lit.text == "" || !s.parse(lit.value, lit.text) {
		return literal{}, fmt.Errorf("%s is invalid: expected %s", key, withArticle(s.String()))
	}
	return lit, nil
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
	switch {
	case vt.collection == nil:
		return vt.describeItem()
	case vt.collection.isMap():
		return fmt.Sprintf("map of %v%s%s, separated by %q", vt.collection.key, vt.collection.keyValSeparator, vt.describeItem(), vt.collection.separator)
	default:
		return fmt.Sprintf("list of %s, separated by %q", vt.describeItem(), vt.collection.separator)
	}
}

func (vt *valueType) describeItem() string {
	name := vt.item.String()
	if vt.limits != nil && vt.limits.perElement {
		name += " of values"
	}
	switch l := vt.limits; {
	case l == nil:
		return name
	case l.choices != nil && vt.secret:
		return name + " (from a fixed set)" // one of the choices is the secret
	case l.choices != nil:
		texts := make([]string, len(l.choices))
		for i, c := range l.choices {
			texts[i] = c.text
		}
		return name + " (one of " + strings.Join(texts, ", ") + ")"
	case l.max.text == "":
		return name + " (at least " + l.min.text + ")"
	case l.min.text == "":
		return name + " (at most " + l.max.text + ")"
	default:
		return name + " (" + l.min.text + " to " + l.max.text + ")"
	}
}

func withArticle(noun string) string {
	if strings.ContainsAny(noun[:1], "aeio") {
		return "an " + noun
	}
	return "a " + noun
}
