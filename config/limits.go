package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// limits are what envMin, envMax and envOneOf allow. The zero value allows anything.
type limits struct {
	// subject is the type that they apply to: an item or, if a parser or JSON reads
	// a whole slice or map as one item, its elements.
	subject reflect.Type

	min, max literal // zero if absent
	choices  []literal
}

// A literal is a value from a tag, with the text to show for it.
type literal struct {
	text  string
	value reflect.Value
}

func newLimits(item scalar, tag *valueTags, parsers map[reflect.Type]*syntax) (limits, error) {
	if tag.min+tag.max+tag.oneOf == "" {
		return limits{}, nil
	}
	// Byte slices, such as net.IP, are single values.
	if t := item.typ; t.Kind() == reflect.Map || t.Kind() == reflect.Slice && t.Elem() != reflect.TypeFor[byte]() {
		if l, err := item.element(parsers).limits(tag); err == nil {
			return l, nil
		}
	}
	return item.limits(tag)
}

// element returns the scalar for one element of s, which reads a whole slice or map.
func (s scalar) element(parsers map[reflect.Type]*syntax) scalar {
	own := syntaxOf(s.typ.Elem(), parsers)
	return scalar{s.typ.Elem(), &syntax{parse: func(dst reflect.Value, text string) bool {
		whole := reflect.New(s.typ).Elem()
		if !s.parse(whole, text) {
			return own != nil && own.parse(dst, text)
		}
		if whole.Kind() == reflect.Map || whole.Len() != 1 {
			return false // the limit is a whole value, such as the version 1.2
		}
		dst.Set(whole.Index(0))
		return true
	}}}
}

// limits reads the tags as values of s. The error is their first mistake.
func (s scalar) limits(tag *valueTags) (l limits, err error) {
	read := func(key, text string) literal {
		lit := literal{strings.TrimSpace(withUnit(text, tag.unit)), reflect.New(s.typ).Elem()}
		if v := lit.value; key != "envOneOf" && !v.CanInt() && !v.CanUint() && !v.CanFloat() {
			err = cmp.Or(err, fmt.Errorf("%s is only for numbers and durations: check other types in a Validate method", key))
		} else if lit.text == "" || !s.parse(v, lit.text) {
			err = cmp.Or(err, fmt.Errorf("%s is invalid: expected %s", key, withArticle(s.String())))
		}
		return lit
	}
	if tag.min != "" {
		l.min = read("envMin", tag.min)
	}
	if tag.max != "" {
		l.max = read("envMax", tag.max)
	}
	if tag.oneOf != "" {
		for text := range strings.SplitSeq(tag.oneOf, ",") {
			l.choices = append(l.choices, read("envOneOf", text))
		}
	}
	switch l.subject = s.typ; {
	case err != nil:
	case tag.min != "" && !l.inRange(l.min.value):
		err = errors.New("envMin is above envMax")
	case slices.ContainsFunc(l.choices, func(c literal) bool { return !l.inRange(c.value) }):
		err = errors.New("envOneOf has a choice outside envMin and envMax")
	}
	return l, err
}

// allow reports whether all that a field or an item holds is within the limits.
func (l *limits) allow(held reflect.Value) bool {
	return l.subject == nil || !slices.ContainsFunc(valuesIn(held, l.subject), func(v reflect.Value) bool {
		return !l.inRange(v) || l.choices != nil && l.choice(v) == ""
	})
}

func (l *limits) inRange(v reflect.Value) bool {
	return (l.min.text == "" || compareNumbers(v, l.min.value) >= 0) &&
		(l.max.text == "" || compareNumbers(v, l.max.value) <= 0)
}

func compareNumbers(a, b reflect.Value) int {
	switch {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	default:
		return cmp.Compare(a.Float(), b.Float())
	}
}

// choice returns the text of the choice that equals v, or "".
func (l *limits) choice(v reflect.Value) string {
	for _, c := range l.choices {
		if reflect.DeepEqual(v.Interface(), c.value.Interface()) {
			return c.text
		}
	}
	return ""
}

// hint guesses why text, a valid item, is outside the limits.
func (l *limits) hint(text string) string {
	if slices.ContainsFunc(l.choices, func(c literal) bool { return strings.EqualFold(strings.TrimSpace(text), c.text) }) {
		return "letter case and spaces count"
	}
	return quotesHint(text)
}

// describe returns the words that follow the name of the type.
func (l *limits) describe(secret bool) string {
	switch {
	case l.subject == nil:
		return ""
	case l.choices != nil && secret:
		return " (from a fixed set)" // one of the choices is the secret
	case l.choices != nil:
		var texts []string
		for _, c := range l.choices {
			texts = append(texts, c.text)
		}
		return " (one of " + strings.Join(texts, ", ") + ")"
	case l.max.text == "":
		return " (at least " + l.min.text + ")"
	case l.min.text == "":
		return " (at most " + l.max.text + ")"
	}
	return " (" + l.min.text + " to " + l.max.text + ")"
}
