package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/prumo/prumo/internal/dotenv"
)

// Load returns a T, which must be a struct, filled in from the environment as
// its tags say.
//
// On failure it returns the zero T and an [*Error] that lists every problem.
func Load[T any](opts ...Option) (T, error) {
	var cfg T
	err := LoadInto(&cfg, opts...)
	return cfg, err
}

// LoadInto is like [Load] for the struct that ptr points to. A field that is
// not zero is a preset. The environment and .env files win over a preset, and a
// preset wins over envDefault.
//
// On failure *ptr is unchanged. LoadInto never writes through a pointer, slice
// or map that the struct holds: it replaces them, so presets can be shared.
// Validate methods should follow the same rule.
func LoadInto(ptr any, opts ...Option) error {
	target := reflect.ValueOf(ptr)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return usageError(fmt.Sprintf("LoadInto needs a non-nil pointer to a struct, not this %T", ptr))
	}
	l := loader{options: newOptions(opts)}
	root, err := newSchema(target.Type().Elem(), l.options)
	if err != nil {
		return err
	}

	draft := reflect.New(target.Type().Elem()).Elem()
	draft.Set(target.Elem())
	l.openSources()
	l.loadStruct(draft, root, scope{prefix: l.prefix})
	if l.strict || len(l.problems) > 0 {
		l.checkUnknownNames(root)
	}
	if len(l.problems) > 0 {
		return &Error{Problems: l.problems}
	}
	target.Elem().Set(draft)
	if l.report != nil {
		*l.report = Report{settings: l.settings}
	}
	return nil
}

// A loader is the state of one load, which has three stages:
//
//  1. It describes the struct (schema.go, tags.go, types.go, limits.go).
//  2. It finds the text of each variable (source.go).
//  3. It decodes that text into the field (decode.go, scalar.go).
type loader struct {
	*options
	sources     []*source // in order of precedence
	dotenv      *dotenv.Reader
	filesBroken bool            // some .env file was not read in full
	names       func() []string // of the variables in all sources, sorted
	problems    []Problem
	settings    []Setting // for the report, if there is one
}

// loadVariable runs stages 2 and 3 for one variable, and reports whether it loaded.
func (l *loader) loadVariable(dst reflect.Value, v variable) bool {
	found, p := l.find(v, isPreset(dst))
	if p == nil {
		p = found.store(dst, &v.typ)
	}
	if p != nil {
		p.Var, p.Field, p.Reason = v.name, v.in.enter(v.field).path, p.Reason+found.suffix()
		l.problems = append(l.problems, *p)
		return false
	}
	if v.required && found.source == noSource {
		l.addMissing(v)
		return false
	}
	l.record(v, found, dst)
	if v.init && dst.IsNil() {
		dst.Set(reflect.New(dst.Type().Elem()))
	}
	return true
}

// loadStruct fills the struct dst, and reports whether all its variables loaded.
func (l *loader) loadStruct(dst reflect.Value, s *section, at scope) bool {
	ok := true
	for _, f := range s.fields {
		switch v := dst.Field(f.index); {
		case f.section == nil:
			ok = l.loadVariable(v, at.variable(f)) && ok
		case f.section.list:
			ok = l.loadList(v, f, at.enter(f)) && ok
		case v.Kind() == reflect.Pointer && v.IsNil() && !f.init && l.firstSet(f.section, at.enter(f)) == "":
			for _, unused := range f.section.variables(at.enter(f), l.indexes) {
				l.record(unused, finding{source: noSource}, reflect.Value{})
			}
		default:
			ok = l.loadStruct(clonePointer(v), f.section, at.enter(f)) && ok
		}
	}
	if ok && s.validates && !l.filesBroken {
		l.validate(dst, at)
	}
	return ok
}

// loadList fills a slice of structs: the preset elements, and then one for each
// further index that has a variable set. An index is never used as a size, so a
// huge one costs no memory.
func (l *loader) loadList(dst reflect.Value, f *field, at scope) bool {
	preset := reflect.Indirect(dst)
	var indexes []string
	if preset.IsValid() {
		for i := range preset.Len() {
			indexes = append(indexes, strconv.Itoa(i))
		}
	}
	for _, index := range l.indexes(at) {
		if l.firstSet(f.section, at.element(index)) != "" {
			indexes = append(indexes, index)
		}
	}
	if len(indexes) == 0 && !f.init {
		return true
	}
	slices.SortFunc(indexes, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	indexes = slices.Compact(indexes)

	dst = clonePointer(dst)
	list := reflect.MakeSlice(dst.Type(), len(indexes), len(indexes))
	reflect.Copy(list, dst)
	dst.Set(list)
	ok := l.checkNumbering(indexes, f.section, at)
	for i, index := range indexes {
		ok = l.loadStruct(clonePointer(list.Index(i)), f.section, at.element(index)) && ok
	}
	return ok
}

// checkNumbering refuses a gap in the indexes, which may be a forgotten element.
func (l *loader) checkNumbering(indexes []string, s *section, at scope) bool {
	for i, index := range indexes {
		if want := strconv.Itoa(i); index != want {
			l.problems = append(l.problems, Problem{
				Var:    printableName(l.firstSet(s, at.element(index))),
				Field:  at.path,
				Reason: "invalid: the index leaves a gap, as no " + at.element(want).prefix + "* variable is set",
				Hint:   "number the elements 0, 1, 2 and so on",
			})
			return false
		}
	}
	return true
}

// indexes returns the numbers that follow the list's prefix in the names that
// are set. They stay text, since they may not fit any integer.
func (l *loader) indexes(list scope) []string {
	prefix := listPrefix(list.prefix)
	first, _ := slices.BinarySearch(l.names(), prefix)
	var indexes []string
	for _, name := range l.names()[first:] {
		rest, ok := strings.CutPrefix(name, prefix)
		if !ok {
			break
		}
		if index, _, ok := strings.Cut(rest, "_"); ok && index != "" && strings.Trim(index, "0123456789") == "" {
			indexes = append(indexes, index)
		}
	}
	return slices.Compact(indexes)
}

// firstSet returns the name of a variable of s that a source sets, or "".
func (l *loader) firstSet(s *section, at scope) string {
	for _, v := range s.variables(at, l.indexes) {
		for _, src := range l.sources {
			if found, p := src.read(v); found.set || p != nil {
				return found.name
			}
		}
	}
	return ""
}

// clonePointer returns v or, if v is a pointer, points it to a new copy of its
// target and returns that. The original target stays unchanged.
func clonePointer(v reflect.Value) reflect.Value {
	if v.Kind() != reflect.Pointer {
		return v
	}
	fresh := reflect.New(v.Type().Elem())
	if !v.IsNil() {
		fresh.Elem().Set(v.Elem())
	}
	v.Set(fresh)
	return fresh.Elem()
}

type validator interface{ Validate() error }

// validate calls the Validate method of the struct v. Each line of its error,
// as from errors.Join, becomes a problem.
func (l *loader) validate(v reflect.Value, at scope) {
	// Not v.Addr(): reflection would refuse to call the method of an embedded
	// struct whose type is unexported.
	receiver := reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Interface().(validator)
	if err := receiver.Validate(); err != nil {
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			l.problems = append(l.problems, Problem{Field: at.path, Reason: "invalid: " + line, cause: err})
		}
	}
}
