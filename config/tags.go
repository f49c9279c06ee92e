package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// tags are the struct tags of one field.
type tags struct {
	present bool // the field has at least one of our tags

	localName  string // a variable's, without the prefixes
	prefix     string // a section's
	skip, init bool
	valueTags
}

// valueTags are the tags and options that only a variable can have.
type valueTags struct {
	required, notEmpty, allowEmpty bool
	file, orFile, json             bool // the schema sets orFile for every secret

	aliases                    string
	defaultText, doc           string
	separator, keyValSeparator string
	unit, min, max, oneOf      string
}

// parse reads a field's tags. It does not use StructTag.Get, which would ignore
// a misspelt or malformed tag.
func (t *tags) parse(tag reflect.StructTag) error {
	for rest := string(tag); rest != ""; {
		key, value, after, ok := cutTag(rest)
		if !ok {
			if strings.Contains(rest, "env") {
				return errors.New(`the struct tag is malformed: write key:"value", with a space between pairs`)
			}
			return nil
		}
		if err := t.set(key, value); err != nil {
			return err
		}
		rest = after
	}
	return nil
}

// cutTag splits a struct tag after its first key:"value".
func cutTag(tag string) (key, value, rest string, ok bool) {
	key, rest, _ = strings.Cut(strings.TrimLeft(tag, " "), ":")
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r == ',' }) || !strings.HasPrefix(rest, `"`) {
		return "", "", "", false
	}
	quoted, _ := strconv.QuotedPrefix(rest) // "" if malformed, which Unquote refuses
	value, err := strconv.Unquote(quoted)
	return key, value, rest[len(quoted):], err == nil
}

// textTags has the field for each tag other than env.
var textTags = map[string]func(*tags) *string{
	"envPrefix":          func(t *tags) *string { return &t.prefix },
	"envDefault":         func(t *tags) *string { return &t.defaultText },
	"envAlias":           func(t *tags) *string { return &t.aliases },
	"envDoc":             func(t *tags) *string { return &t.doc },
	"envSeparator":       func(t *tags) *string { return &t.separator },
	"envKeyValSeparator": func(t *tags) *string { return &t.keyValSeparator },
	"envUnit":            func(t *tags) *string { return &t.unit },
	"envMin":             func(t *tags) *string { return &t.min },
	"envMax":             func(t *tags) *string { return &t.max },
	"envOneOf":           func(t *tags) *string { return &t.oneOf },
}

// set ignores the tags of other packages, unless the key looks like a misspelling
// of one of ours.
func (t *tags) set(key, value string) error {
	switch field := textTags[key]; {
	case key == "env":
		t.present = true
		return t.setEnv(value)
	case field != nil:
		t.present, *field(t) = true, value
	case strings.HasPrefix(strings.ToLower(key), "env"):
		ours := append([]string{"env"}, slices.Sorted(maps.Keys(textTags))...)
		if meant := newSpellChecker(ours).nearest(key); meant != "" {
			return fmt.Errorf("the tag %s is unknown: did you mean %s?", key, meant)
		}
	}
	return nil
}

func (t *tags) setEnv(value string) error {
	name, options, _ := strings.Cut(value, ",")
	t.localName, t.skip = name, name == "-"
	for options != "" {
		var option string
		switch option, options, _ = strings.Cut(options, ","); option {
		case "":
		case "expand":
			return errors.New(`the option "expand" is not supported: put the reference in a .env file, or call os.Expand on the field after loading`)
		case "unset":
			return errors.New(`the option "unset" is not supported: call os.Unsetenv after loading, or use a Secret and its _FILE variable`)
		default:
			flag := map[string]*bool{
				"-": &t.skip, "required": &t.required, "notEmpty": &t.notEmpty, "allowEmpty": &t.allowEmpty,
				"json": &t.json, "file": &t.file, "orFile": &t.orFile, "init": &t.init,
			}[option]
			if flag == nil {
				return fmt.Errorf("the option %q is unknown: use required, notEmpty, allowEmpty, file, orFile, json or init", option)
			}
			*flag = true
		}
	}
	t.required = t.required || t.notEmpty
	return nil
}

// checkVariable refuses the tags of a variable if they contradict each other.
func (t *tags) checkVariable() error {
	switch {
	case t.prefix != "":
		return errors.New("a field takes a name in env or an envPrefix, not both")
	case t.notEmpty && t.allowEmpty:
		return errors.New("notEmpty contradicts allowEmpty: use required for a variable that must be set but may be empty")
	case t.file && t.orFile:
		return errors.New("use file or orFile, not both")
	case t.json && t.separator+t.keyValSeparator+t.unit != "":
		return errors.New("envSeparator, envKeyValSeparator and envUnit do not apply to json")
	}
	return nil
}
