package config

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/prumo/prumo/internal/dotenv"
)

// maxNameLength limits how much of a name is compared or shown.
const maxNameLength = 128

// checkUnknownNames looks at the variables that are set but that no field reads.
// One may be a misspelling of a missing variable, and Strict refuses those that
// have the prefix.
func (l *loader) checkUnknownNames(root *section) {
	var wanted []string             // the missing names first, because they are the most likely to be misspelt
	missing := make(map[string]int) // from a name to the index of its problem
	for i, p := range l.problems {
		if errors.Is(p.kind, ErrMissing) {
			wanted, missing[p.Var] = append(wanted, p.Var), i
		}
	}
	known := make(map[string]bool)
	for _, v := range root.variables(scope{prefix: l.prefix}, l.indexes) {
		for _, name := range v.namesWithFiles() {
			wanted, known[name] = append(wanted, name), true
		}
		if i, ok := missing[v.name]; ok {
			for _, alias := range v.names[1:] {
				missing[alias] = i
			}
		}
	}
	refused := func(name string) bool {
		return l.strict && !l.dotenv.Referenced(name) && (strings.HasPrefix(name, l.prefix) || known[strings.ToUpper(name)])
	}
	unknown := slices.DeleteFunc(slices.Clone(l.names()), func(name string) bool {
		return known[name] || len(missing) == 0 && !refused(name) || l.sourceOf(name) == nil
	})
	if len(unknown) == 0 {
		return
	}

	spelling := newSpellChecker(wanted)
	for _, name := range unknown {
		meant := spelling.nearest(name)
		for _, candidate := range [...]string{
			meant,
			strings.TrimSuffix(meant, fileSuffix),
			strings.TrimSuffix(name, fileSuffix), // for a field that does not read NAME_FILE
			l.prefix + name,
		} {
			if i, ok := missing[candidate]; ok {
				l.problems[i].Hint = "the similar name " + printableName(name) + " is set"
			}
		}
		if refused(name) {
			l.addUnknown(name, meant)
		}
	}
}

// sourceOf returns the first source in which name is not empty, or nil.
func (l *loader) sourceOf(name string) *source {
	for _, s := range l.sources {
		if s.get(name) != "" {
			return s
		}
	}
	return nil
}

func (l *loader) addUnknown(name, meant string) {
	s := l.sourceOf(name)
	p := Problem{Var: printableName(name), Reason: "unknown: the program has no such setting" + finding{source: s, name: name}.suffix()}
	switch {
	case serviceLink.MatchString(s.get(name)) || strings.Contains(name, "_SERVICE_HOST") || strings.Contains(name, "_SERVICE_PORT"):
		p.Hint = serviceLinkHint
	case meant != "":
		p.Hint = "did you mean " + printableName(meant) + "?"
	}
	l.problems = append(l.problems, p)
}

// printableName cuts name at the first character that a name cannot have. What
// follows may be a line end, or a value that was typed without its "=".
func printableName(name string) string {
	length := 0
	for i, r := range name {
		if length++; length > maxNameLength || !dotenv.OnlyNameChars(string(r)) {
			return name[:i] + "…"
		}
	}
	return name
}

// A spellChecker finds the name that was meant by a misspelt one. The two may
// differ in case, in punctuation, and in one letter that is added, missing,
// changed or moved.
//
// Such names share a spelling once a letter is dropped from either or both, so
// a look-up does not have to compare every name.
type spellChecker map[string]string

// newSpellChecker returns a spellChecker that prefers the earlier of two near names.
func newSpellChecker(names []string) spellChecker {
	s := make(spellChecker)
	for _, name := range slices.Backward(names) {
		for _, spelling := range spellings(name)[1:] {
			s[spelling] = name
		}
	}
	for _, name := range slices.Backward(names) {
		s[spellings(name)[0]] = name
	}
	return s
}

// nearest returns "" if no name is near.
func (s spellChecker) nearest(name string) string {
	for _, spelling := range spellings(name) {
		if meant, ok := s[spelling]; ok {
			return meant
		}
	}
	return ""
}

// spellings returns the letters and digits of name in upper case, followed by
// each variant that lacks one of them. Very short names get no variants, because
// those would match unrelated names.
func spellings(name string) []string {
	plain := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToUpper(r)
		}
		return -1
	}, name)
	all := []string{plain}
	if len(plain) >= 4 && len(plain) <= maxNameLength {
		for i := range len(plain) {
			all = append(all, plain[:i]+plain[i+1:])
		}
	}
	return all
}
