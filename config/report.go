package config

import (
	"fmt"
	"iter"
	"log/slog"
	"reflect"
	"slices"
	"strings"
)

// A Report tells where each variable's value came from, in a form that is safe
// to log. [WithReport] fills it in.
type Report struct {
	settings []Setting
}

// A Setting is one variable in a [Report].
type Setting struct {
	// Name is the variable's full name, also when an alias gave the value.
	Name string

	// Origin is "environment", the path and line of a .env file, "preset",
	// "default" or "unset". If an alias or a file gave the value, that follows,
	// as in "environment, alias OLD" or ".env:3, file named by KEY_FILE".
	Origin string

	// Value shows only a boolean, number or duration, a choice of envOneOf, or
	// an envDefault. Any other value is "[set]", or "[empty]" with allowEmpty. So
	// is a value that a .env file built from other variables, which may be secret.
	// A [Secret] is always "[redacted]". Value is "" if the variable is unset.
	Value string

	// Note is usually "". It warns of a ${…} in a value of the environment, where
	// nothing is expanded.
	Note string
}

// All returns the settings in the order of their fields.
func (r *Report) All() iter.Seq[Setting] {
	return slices.Values(r.settings)
}

// LogValue returns a group for each [Setting], with its "origin" and, if they
// are not empty, its "value" and "note".
func (r Report) LogValue() slog.Value {
	groups := make([]slog.Attr, len(r.settings))
	for i, s := range r.settings {
		attrs := []slog.Attr{slog.String("origin", s.Origin), slog.String("value", s.Value), slog.String("note", s.Note)}
		groups[i] = slog.GroupAttrs(s.Name, slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.String() == "" })...)
	}
	return slog.GroupValue(groups...)
}

// record adds a variable, whose field is now value, to the report.
func (l *loader) record(v variable, found finding, value reflect.Value) {
	if l.report == nil {
		return
	}
	s := Setting{Name: v.name, Origin: found.origin(), Value: safeValue(v.field, found, value)}
	if found.source == &l.env && !found.inFile {
		s.Note = referenceHint(found.text)
	}
	l.settings = append(l.settings, s)
}

// safeValue decides by types and tags. It never guesses from how a name or a
// value looks, because a wrong guess would leak a secret.
func safeValue(f *field, found finding, value reflect.Value) string {
	t := &f.typ
	switch {
	case found.source == noSource:
		return ""
	case t.secret:
		return redacted
	case found.set && t.isBlank(found.text):
		return "[empty]"
	case found.source.file[found.name].Derived:
	case t.limits.choices != nil && !t.isMap() && t.item.typ.Kind() != reflect.Map:
		var choices []string
		for _, v := range valuesIn(value, t.limits.subject) {
			choices = append(choices, t.limits.choice(v))
		}
		return strings.Join(choices, ",")
	case t.collection == nil && t.item.reportable:
		if held := valuesIn(value, t.item.typ); held != nil {
			return fmt.Sprint(held[0].Interface())
		}
	case found.source == defaultSource:
		return f.defaultText
	}
	return "[set]"
}
