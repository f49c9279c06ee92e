package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// A format says how a variable's text becomes its field's value: one scalar,
// or a list or map of them. Pointers and secrets may wrap any of these; they
// do not change the text.
type format struct {
	item   scalar
	many   *collection // nil for one scalar
	limits *limits     // on each item; nil if there are none
	unit   string      // of a duration written as a bare number
	secret bool
}

// A collection is the slice or map that holds a format's items.
type collection struct {
	typ                        reflect.Type
	key                        scalar // for a map
	separator, keyValSeparator string
}

func (c *collection) isMap() bool { return c != nil && c.typ.Kind() == reflect.Map }

// build completes f for a field of type t, or says what is wrong with the field.
func (f *format) build(t reflect.Type, tag *valueTags, parsers map[reflect.Type]parser) error {
	if !f.resolve(t, parsers) {
		return fmt.Errorf("the type %v is not supported: add WithParser or an UnmarshalText method, or use envPrefix for a struct with tags", t)
	}
	f.secret, f.unit = holdsSecret(t), tag.unit
	if f.many != nil {
		f.many.separator = cmp.Or(tag.separator, ",")
		f.many.keyValSeparator = cmp.Or(tag.keyValSeparator, ":")
	}
	switch {
	case f.many.isMap() && strings.Contains(f.many.keyValSeparator, f.many.separator):
		return errors.New("envSeparator and envKeyValSeparator must differ")
	case f.unit != "" && f.item.syntax != durationSyntax:
		return errors.New("envUnit is only for a time.Duration")
	case f.unit != "" && unitName(f.unit) == "":
		return errors.New("envUnit must be ns, us, ms, s, m or h")
	}
	return f.buildLimits(tag)
}

// resolve finds the scalar inside t, and the collection on the way if any. A
// second collection would have no separator of its own.
func (f *format) resolve(t reflect.Type, parsers map[reflect.Type]parser) (ok bool) {
	for range maxWrappers {
		if f.item, ok = scalarOf(t, parsers); ok {
			return true
		}
		switch kind := t.Kind(); {
		case isSecret(t):
			t = reflect.Zero(t).Interface().(secret).contents().Type()
		case kind == reflect.Pointer:
			t = t.Elem()
		case kind == reflect.Slice && f.many == nil:
			f.many, t = &collection{typ: t}, t.Elem()
		case kind == reflect.Map && f.many == nil:
			key, ok := scalarOf(t.Key(), parsers)
			if !ok {
				return false
			}
			f.many, t = &collection{typ: t, key: key}, t.Elem()
		default:
			return false
		}
	}
	return false
}

// blank reports whether text counts as no value.
func (f *format) blank(text string) bool {
	return text == "" || !f.verbatim() && strings.TrimSpace(text) == ""
}

func (f *format) verbatim() bool { return f.many == nil && f.item.verbatim() }

// binary reports whether the value need not be text.
func (f *format) binary() bool { return f.many == nil && f.item.syntax == bytesSyntax }

// decode replaces dst with the value of text.
func (f *format) decode(dst reflect.Value, text string) *Problem {
	dst.SetZero()
	if !f.verbatim() {
		text = strings.TrimSpace(text)
	}
	if f.many != nil {
		return f.decodeMany(fill(dst, f.many.typ), text)
	}
	if hint, ok := f.decodeItem(dst, text); !ok {
		return f.invalid(hint)
	}
	return nil
}

func (f *format) decodeItem(dst reflect.Value, text string) (hint string, ok bool) {
	dst = fill(dst, f.item.typ)
	if !f.item.parse(dst, f.withUnit(text)) {
		return f.syntaxHint(text), false
	}
	if !f.limits.allow(dst) {
		return f.limits.hint(text), false
	}
	return "", true
}

func (f *format) withUnit(text string) string {
	if f.unit != "" && isDecimal(text) {
		return text + f.unit
	}
	return text
}

func (f *format) decodeMany(dst reflect.Value, text string) *Problem {
	if f.many.isMap() {
		dst.Set(reflect.MakeMap(dst.Type()))
	} else {
		dst.Grow(strings.Count(text, f.many.separator) + 1)
	}
	position := 0
	for item := range strings.SplitSeq(text, f.many.separator) {
		item = strings.TrimSpace(item)
		if item == "" && strings.TrimSpace(f.many.separator) == "" {
			continue // a run of spaces or of line ends is one separator
		}
		position++
		if hint, ok := f.add(dst, item); !ok {
			return f.invalid(withHint(fmt.Sprint("see item ", position), cmp.Or(quotesHint(text), hint)))
		}
	}
	return nil
}

// add puts one more item into the slice or map dst.
func (f *format) add(dst reflect.Value, item string) (hint string, ok bool) {
	if item == "" {
		return "it is empty, so look for a stray separator", false
	}
	if !f.many.isMap() {
		dst.SetLen(dst.Len() + 1)
		return f.decodeItem(dst.Index(dst.Len()-1), item)
	}

	keyText, text, found := strings.Cut(item, f.many.keyValSeparator)
	keyText, text = strings.TrimSpace(keyText), strings.TrimSpace(text)
	key, value := reflect.New(dst.Type().Key()).Elem(), reflect.New(dst.Type().Elem()).Elem()
	switch {
	case !found:
		return fmt.Sprintf("it has no %q after its key", f.many.keyValSeparator), false
	case keyText == "" || !f.many.key.parse(key, keyText) || !key.Comparable():
		return "its key is not valid", false
	case dst.MapIndex(key).IsValid():
		return "it repeats an earlier key", false
	case text == "" && !f.item.verbatim():
		return "it has nothing after its key", false
	}
	hint, ok = f.decodeItem(value, text)
	dst.SetMapIndex(key, value)
	return hint, ok
}

func (f *format) invalid(hint string) *Problem {
	return &Problem{Reason: "invalid: expected " + withArticle(f.String()), Hint: hint}
}
