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
	goName       string
	index        int      // among the struct's fields
	localName    string   // a variable's name or a section's prefix, without the outer prefixes
	localAliases []string // also without the outer prefixes
	section      *section
	typ          valueType
	defaultText  string
	doc          string

	required, allowEmpty bool
	file                 bool // the variable is the path of a file
	orFile               bool // NAME_FILE may be set instead; true for every secret
	init                 bool // a pointer that is never left nil
	conditional          bool // inside an optional section or a list
}

// A variable is a field together with its full names. A field inside a list has
// one variable for each element.
type variable struct {
	*field
	name    string
	aliases []string
}

// names returns the variable's name and then its aliases.
func (v variable) names() []string { return append([]string{v.name}, v.aliases...) }

// namesWithFiles returns every name that is read for the variable.
func (v variable) namesWithFiles() []string {
	names := v.names()
	if v.orFile {
		for _, name := range v.names() {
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
		var tag tags
		err := tag.parse(sf.Tag)
		if err == nil && (tag.skip || !tag.present && !b.isSection(sf)) {
			continue
		}
		f := &field{index: i, goName: sf.Name, conditional: at.conditional}
		s.fields = append(s.fields, f)
		f.init = tag.init && sf.Type.Kind() == reflect.Pointer
		switch {
		case err != nil:
		case sf.PkgPath != "" && (!sf.Anonymous || sf.Type.Kind() != reflect.Struct || tag.name != ""):
			// An embedded struct may be unexported: its exported fields can still be set.
			err = errors.New(`the field is unexported: export it, or tag it env:"-"`)
		case tag.name != "":
			err = b.variable(f, sf.Type, &tag, at)
		default:
			err = b.nested(f, sf.Type, &tag, at)
		}
		if err != nil {
			b.addMistake(err, f, tag.name, at)
		}
	}
	s.validates = hasOwnValidate(t, s)
	return s
}

func (b *schemaBuilder) addMistake(err error, f *field, name string, at scope) {
	p := Problem{Field: at.fieldPath(f), Reason: "mistake: " + err.Error(), mistake: true}
	if name != "" {
		p.Var = printableName(at.prefix + name)
	}
	b.mistakes = append(b.mistakes, p)
}

// variable completes f as a variable of type t.
func (b *schemaBuilder) variable(f *field, t reflect.Type, tag *tags, at scope) error {
	if err := f.setNames(at.prefix, tag); err != nil {
		return err
	}
	if tag.prefix != "" {
		return errors.New("a field takes a name in env or an envPrefix, not both")
	}
	if err := tag.checkConflicts(); err != nil {
		return err
	}
	if err := f.typ.build(t, &tag.valueTags, b.options); err != nil {
		return err
	}
	f.doc, f.required, f.allowEmpty = tag.doc, tag.required, tag.allowEmpty
	f.file, f.orFile = tag.file, tag.orFile || f.typ.secret
	if f.typ.isBlank(tag.defaultText) {
		return nil
	}
	f.defaultText = tag.defaultText
	if f.file {
		return nil // a path need not exist on every machine
	}
	if p := f.typ.decode(reflect.New(t).Elem(), f.defaultText); p != nil {
		return errors.New(withHint("envDefault is "+p.Reason, p.Hint))
	}
	return nil
}

func (f *field) setNames(prefix string, tag *tags) error {
	names := []string{tag.name}
	if tag.aliases != "" {
		for alias := range strings.SplitSeq(tag.aliases, ",") {
			if alias = strings.TrimSpace(alias); alias == "" || slices.Contains(names, alias) {
				return errors.New("envAlias has an empty or repeated name")
			}
			names = append(names, alias)
		}
	}
	if !dotenv.OnlyNameChars(prefix + strings.Join(names, "")) {
		return errors.New("a name holds only letters, digits, '_', '.' and '-'")
	}
	f.localName, f.localAliases = names[0], names[1:]
	return nil
}

// nested completes f as a section of type t.
func (b *schemaBuilder) nested(f *field, t reflect.Type, tag *tags, at scope) error {
	inner, list := sectionType(t)
	switch {
	case tag.valueTags != valueTags{doc: tag.doc}:
		return errors.New(`these tags need a variable's name, as in env:"NAME": names are never derived`)
	case inner == nil || isSecret(inner):
		return errors.New(`the field is no struct, so it needs a variable's name, as in env:"NAME"`)
	case slices.Contains(b.parents, inner):
		return fmt.Errorf(`the type %v is recursive: tag the field env:"-"`, inner)
	}
	f.localName = tag.prefix
	at = at.enter(f)
	if list {
		at = at.element("0")
	}
	at.conditional = at.conditional || list || t.Kind() == reflect.Pointer && !tag.init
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

func (at scope) fieldPath(f *field) string {
	if at.path == "" {
		return f.goName
	}
	return at.path + "." + f.goName
}

func (at scope) enter(f *field) scope {
	at.prefix, at.path = at.prefix+f.localName, at.fieldPath(f)
	return at
}

func (at scope) variable(f *field) variable {
	v := variable{field: f, name: at.prefix + f.localName}
	for _, alias := range f.localAliases {
		v.aliases = append(v.aliases, at.prefix+alias)
	}
	return v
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
	if !hasValidate(t) {
		return false
	}
	for _, f := range s.fields {
		if f.section != nil {
			sf := t.Field(f.index)
			if inner, _ := sectionType(sf.Type); sf.Anonymous && hasValidate(inner) {
				return declaresValidate(t) || declaresValidate(reflect.PointerTo(t))
			}
		}
	}
	return true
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
