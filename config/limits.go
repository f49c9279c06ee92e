package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
)

// limits are what envMin, envMax and envOneOf allow.
type limits struct {
	min, max literal // zero if absent
	choices  []literal
}

// A literal is a value from a tag, with the text to show for it.
type literal struct {
	text  string
	value reflect.Value
}

func (f *format) buildLimits(tag *valueTags) (err error) {
	if tag.min == "" && tag.max == "" && tag.oneOf == "" {
		return nil
	}
	var l limits
	if l.min, err = f.bound("envMin", withUnit(tag.min, tag.unit)); err != nil {
		return err
	}
	if l.max, err = f.bound("envMax", withUnit(tag.max, tag.unit)); err != nil {
		return err
	}
	if l.min.text != "" && !l.inRange(l.min.value) {
		return errors.New("envMin is above envMax")
	}
	if tag.oneOf != "" {
		for text := range strings.SplitSeq(tag.oneOf, ",") {
			choice, err := f.literal("envOneOf", withUnit(text, tag.unit))
			if err != nil {
				return err
			}
			if !l.inRange(choice.value) {
				return errors.New("envOneOf has a choice outside envMin and envMax")
			}
			l.choices = append(l.choices, choice)
		}
	}
	f.limits = &l
	return nil
}

func (f *format) bound(key, text string) (literal, error) {
	if text == "" {
		return literal{}, nil
	}
	if zero := reflect.Zero(f.item.typ); !zero.CanInt() && !zero.CanUint() && !zero.CanFloat() {
		return literal{}, fmt.Errorf("%s is only for numbers and durations: check other types in a Validate method", key)
	}
	return f.literal(key, text)
}

func (f *format) literal(key, text string) (literal, error) {
	lit := literal{strings.TrimSpace(text), reflect.New(f.item.typ).Elem()}
	if lit.text == "" || !f.item.parse(lit.value, lit.text) {
		return literal{}, fmt.Errorf("%s is invalid: expected %s", key, withArticle(f.item.String()))
	}
	return lit, nil
}

// check holds v, a value that was not decoded from text, to the limits.
func (f *format) check(v reflect.Value) *Problem {
	for _, item := range f.items(v) {
		if f.limits != nil && !f.limits.allow(item) {
			return f.invalid("")
		}
	}
	return nil
}

func (l *limits) allow(v reflect.Value) bool {
	return l.inRange(v) && (l.choices == nil || l.choice(v) != "")
}

func (l *limits) inRange(v reflect.Value) bool {
	return (l.min.text == "" || compareNumbers(v, l.min.value) >= 0) &&
		(l.max.text == "" || compareNumbers(v, l.max.value) <= 0)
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
