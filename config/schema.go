package config

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/prumo/prumo/internal/dotenv"
)

// A section describes a struct that has variables. Load, Describe and the report
// all read the same tree of sections.
type section struct {
	fields    []*field
	list      bool // there is one struct for each index: P_0_X, P_1_X
	validates bool // the struct has a Validate method of its own
}

// A field describes a variable or, if section is not nil, a nested struct.
type field struct {
	tags
	goName      string
	index       int // among the struct's fields
	section     *section
	typ         valueType
	conditional bool // inside an optional section or a list
}

// A variable is a field in its place. A field inside a list has one variable for
// each element.
type variable struct {
	*field
	in    scope
	name  string   // in full
	names []string // name, and then the aliases
}

// namesWithFiles returns every name that is read for the variable.
func (v variable) namesWithFiles() []string {
	names := slices.Clone(v.names)
	if v.orFile {
		for _, name := range v.names {
			names = append(names, name+fileSuffix)
		}
	}
	return names
}

// newSchema is stage 1: it describes the struct type t. It reads no variable, so
// a mistake in t fails in every environment.
func newSchema(t reflect.Type, o *options) (*section, error) {
	if t.Kind() != reflect.Struct {
		return nil, usageError(fmt.Sprintf("the configuration must be a struct, not %v", t))
	}
	if o.strict && o.prefix == "" {
		return nil, usageError("Strict needs WithPrefix, to tell this program's variables from the rest")
	}
	b := schemaBuilder{options: o}
	root := b.section(t, scope{prefix: o.prefix})
	if len(b.mistakes) > 0 {
		return nil, &Error{Problems: b.mistakes}
	}
	return root, nil
}

type schemaBuilder struct {
	options  *options
	parents  []reflect.Type // the structs being described, outermost first
	mistakes []Problem
}

func (b *schemaBuilder) section(t reflect.Type, at scope) *section {
	b.parents = append(b.parents, t)
	defer func() { b.parents = b.parents[:len(b.parents)-1] }()

	s := &section{}
	for i := range t.NumField() {
		sf := t.Field(i)
		f := &field{index: i, goName: sf.Name, conditional: at.conditional}
		err := f.parse(sf.Tag)
		f.init = f.init && sf.Type.Kind() == reflect.Pointer
		switch {
		case err != nil:
		case f.skip, !f.present && !b.isSection(sf):
			continue
		case sf.PkgPath != "" && (!sf.Anonymous || sf.Type.Kind() != reflect.Struct || f.localName != ""):
			// An embedded struct may be unexported: its exported fields can still be set.
			err = errors.New(`the field is unexported: export it, or tag it env:"-"`)
		case f.localName != "":
			err = b.variable(at.variable(f), sf.Type)
		default:
			err = b.nested(f, sf.Type, at)
		}
		if s.fields = append(s.fields, f); err != nil {
			p := Problem{Field: at.enter(f).path, Reason: "mistake: " + err.Error(), mistake: true}
			if f.localName != "" {
				p.Var = printableName(at.prefix + f.localName)
			}
			b.mistakes = append(b.mistakes, p)
		}
	}
	s.validates = hasOwnValidate(t, s)
	return s
}

// variable completes the field of v, whose type is t.
func (b *schemaBuilder) variable(v variable, t reflect.Type) error {
	if err := v.checkVariable(); err != nil {
		return err
	}
	for i, name := range v.names {
		if name == v.in.prefix || slices.Contains(v.names[:i], name) {
			return errors.New("envAlias has an empty or repeated name")
		}
		if !dotenv.OnlyNameChars(name) {
			return errors.New("a name holds only letters, digits, '_', '.' and '-'")
		}
	}
	if err := v.typ.build(t, &v.valueTags, b.options); err != nil {
		return err
	}
	switch v.orFile = v.orFile || v.typ.secret; {
	case v.typ.isBlank(v.defaultText):
		v.defaultText = ""
	case !v.file: // a path need not exist on every machine
		if hint, ok := v.typ.decode(reflect.New(t).Elem(), v.defaultText); !ok {
			return errors.New(withHint("envDefault is "+v.typ.invalid(hint).Reason, hint))
		}
	}
	return nil
}

// nested completes f as a section of type t.
func (b *schemaBuilder) nested(f *field, t reflect.Type, at scope) error {
	inner, list := sectionType(t)
	switch {
	case f.valueTags != valueTags{doc: f.doc}:
		return errors.New(`these tags need a variable's name, as in env:"NAME": names are never derived`)
	case inner == nil || isSecret(inner):
		return errors.New(`the field is no struct, so it needs a variable's name, as in env:"NAME"`)
	case slices.Contains(b.parents, inner):
		return fmt.Errorf(`the type %v is recursive: tag the field env:"-"`, inner)
	}
	if at = at.enter(f); list {
		at = at.element("0")
	}
	at.conditional = at.conditional || list || t.Kind() == reflect.Pointer && !f.init
	f.section = b.section(inner, at)
	f.section.list = list
	return nil
}

// isSection reports whether a field with no tags contains fields that have tags.
// Other untagged fields, such as a *tls.Config, are ignored.
func (b *schemaBuilder) isSection(sf reflect.StructField) bool {
	seen := make(map[reflect.Type]bool)
	root := b.parents[0]
	var containsTags func(reflect.StructField) bool
	containsTags = func(sf reflect.StructField) bool {
		inner, _ := sectionType(sf.Type)
		if inner == nil || seen[inner] || !sf.IsExported() && !sf.Anonymous {
			return false
		}
		seen[inner] = true
		for sf := range inner.Fields() {
			var tag tags
			if err := tag.parse(sf.Tag); err != nil || !tag.skip && (tag.present || containsTags(sf)) {
				return true
			}
		}
		return inner == root
	}
	return containsTags(sf)
}

// sectionType returns the struct type S of a t of the form S, *S, []S, []*S or
// *[]S, and nil for other types.
func sectionType(t reflect.Type) (inner reflect.Type, list bool) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if list = t.Kind() == reflect.Slice; list {
		if t = t.Elem(); t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	if t.Kind() != reflect.Struct {
		return nil, false
	}
	return t, list
}

// A scope says where a struct is, among the variables and among the fields.
type scope struct {
	prefix      string // "APP_REPLICA_1_"
	path        string // "Replicas[1]"
	conditional bool   // inside an optional section or a list
}

func (at scope) enter(f *field) scope {
	at.prefix, at.path = at.prefix+f.prefix, strings.TrimPrefix(at.path+"."+f.goName, ".")
	return at
}

func (at scope) variable(f *field) variable {
	names := []string{at.prefix + f.localName}
	if f.aliases != "" {
		for _, alias := range strings.Split(f.aliases, ",") { //nolint:modernize // an iterator would allocate for every variable
			names = append(names, at.prefix+strings.TrimSpace(alias))
		}
	}
	return variable{field: f, in: at, name: names[0], names: names}
}

func (at scope) element(index string) scope {
	at.prefix, at.path = listPrefix(at.prefix)+index+"_", at.path+"["+index+"]"
	return at
}

// listPrefix returns the text before the index in the names of a list.
func listPrefix(prefix string) string {
	if prefix == "" || strings.HasSuffix(prefix, "_") {
		return prefix
	}
	return prefix + "_"
}

// variables returns the variables of the struct that s describes, nested ones
// included. For each list, indexes returns the elements to include.
func (s *section) variables(at scope, indexes func(scope) []string) []variable {
	var all []variable
	for _, f := range s.fields {
		switch {
		case f.section == nil:
			all = append(all, at.variable(f))
		case f.section.list:
			for _, index := range indexes(at.enter(f)) {
				all = append(all, f.section.variables(at.enter(f).element(index), indexes)...)
			}
		default:
			all = append(all, f.section.variables(at.enter(f), indexes)...)
		}
	}
	return all
}

// hasOwnValidate reports whether the struct t, described by s, has a Validate
// method other than one promoted from an embedded section. A promoted method
// runs with its own section. A second call would repeat its errors, or use a nil
// pointer.
func hasOwnValidate(t reflect.Type, s *section) bool {
	inherits := func(f *field) bool {
		sf := t.Field(f.index)
		inner, _ := sectionType(sf.Type)
		return f.section != nil && sf.Anonymous && hasValidate(inner)
	}
	return hasValidate(t) && (!slices.ContainsFunc(s.fields, inherits) || declaresValidate(t) || declaresValidate(reflect.PointerTo(t)))
}

func hasValidate(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[validator]())
}

// declaresValidate reports whether someone wrote a Validate method with the
// receiver t. Reflection lists promoted methods just like declared ones; the only
// difference is that they have no source file.
func declaresValidate(t reflect.Type) bool {
	m, ok := t.MethodByName("Validate")
	if !ok {
		return false
	}
	pc := m.Func.Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return file != "<autogenerated>"
}
