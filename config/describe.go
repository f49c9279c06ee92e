package config

import (
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/prumo/prumo/internal/dotenv"
)

// A Var describes one variable.
type Var struct {
	Name     string // in full; for a slice of structs, that of element 0
	Type     string // what it accepts, in words, with its unit and limits
	Default  string // the envDefault tag; empty for a secret
	Doc      string // the envDoc tag
	Required bool   // it must be set, as it has no default
	Secret   bool   // it holds a Secret, so Name_FILE works too

	// Conditional marks a variable of an optional section or of a slice of
	// structs. Required and Default apply once a variable of that struct is set.
	Conditional bool

	Aliases    string // the full names from envAlias, separated by commas
	AllowEmpty bool   // an empty value overrides the default
	OrFile     bool   // it is not a Secret, but Name_FILE works too
}

// Vars lists variables in the order of their fields.
type Vars []Var

// Describe lists the variables that [Load] would read for T, without reading
// any. It fails only for a mistake in T or in opts, with the same error as Load.
func Describe[T any](opts ...Option) (Vars, error) {
	o := newOptions(opts)
	root, err := newSchema(reflect.TypeFor[T](), o)
	if err != nil {
		return nil, err
	}
	var vars Vars
	firstElement := func(scope) []string { return []string{"0"} }
	for _, f := range root.variables(scope{prefix: o.prefix}, firstElement) {
		v := Var{
			Name:        f.name,
			Type:        f.typ.String(),
			Doc:         f.doc,
			Required:    f.required && f.defaultText == "",
			Secret:      f.typ.secret,
			Conditional: f.conditional,
			Aliases:     strings.Join(f.names[1:], ","),
			AllowEmpty:  f.allowEmpty,
			OrFile:      f.orFile && !f.typ.secret,
		}
		if f.file {
			v.Type = "path of a file with " + withArticle(v.Type)
		}
		if !v.Secret {
			v.Default = f.defaultText
		}
		vars = append(vars, v)
	}
	return vars, nil
}

// WriteUsage writes the variables for a -help text, laid out like the flag
// package's defaults.
func (v Vars) WriteUsage(w io.Writer) error {
	var b strings.Builder
	for _, one := range v {
		fmt.Fprintf(&b, "  %s\n", one.Name)
		facts := one.facts()
		if one.Default != "" && !one.Secret {
			facts += fmt.Sprintf("; default %q", one.Default)
		}
		writeLines(&b, "        ", one.Doc, facts)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// WriteDotenv writes a .env.example: each variable under its description, set
// to its default. Loading the file gives the same result as loading no file. For
// that reason a required secret is left empty, and lines that could change the
// result, such as other secrets and conditional variables, are commented out.
func (v Vars) WriteDotenv(w io.Writer) error {
	uses := make(map[string]int, len(v))
	for _, one := range v {
		uses[one.Name]++
		for alias := range strings.SplitSeq(one.Aliases, ",") {
			uses[alias]++
		}
	}
	var b strings.Builder
	for i, one := range v {
		if i > 0 {
			b.WriteByte('\n')
		}
		writeLines(&b, "# ", one.Doc, one.facts())
		value := ""
		if !one.Secret {
			value = dotenv.Quote(one.Default)
		}
		shared := uses[one.Name] > 1 // one field's default must not reach another
		if one.Conditional || shared || one.Secret && !one.Required || one.AllowEmpty && value == "" {
			b.WriteString("# ")
		}
		b.WriteString(one.Name + "=" + value + "\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (v Var) facts() string {
	facts := v.Type
	switch {
	case v.Required && v.Conditional:
		facts += "; required if its section is used"
	case v.Required:
		facts += "; required"
	}
	if v.AllowEmpty {
		facts += "; may be empty"
	}
	switch {
	case v.Secret:
		facts += "; secret, or set " + v.Name + fileSuffix
	case v.OrFile:
		facts += "; or set " + v.Name + fileSuffix
	}
	if v.Aliases != "" {
		facts += "; also read as " + strings.ReplaceAll(v.Aliases, ",", ", ")
	}
	return facts
}

// writeLines puts margin before every line of the texts, so that no line is
// read as an assignment.
func writeLines(b *strings.Builder, margin string, texts ...string) {
	for _, text := range texts {
		for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' || r == 0 }) {
			b.WriteString(margin + line + "\n")
		}
	}
}
