package config

import (
	"slices"
	"strings"
	"unicode"
)

// A speller finds the name that another one is a slip for: they differ in case,
// in punctuation, and in one letter that is added, lost, changed or moved.
//
// Such names share a spelling once a letter is dropped from either or both, so
// a look-up does not have to visit every name.
type speller map[string]string

// newSpeller returns a speller that prefers the earlier of two near names.
func newSpeller(names []string) speller {
	s := make(speller)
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
func (s speller) nearest(name string) string {
	for _, spelling := range spellings(name) {
		if meant, ok := s[spelling]; ok {
			return meant
		}
	}
	return ""
}

// spellings returns the letters and digits of name in upper case, and then
// those with each one dropped. In a very short name, that would be another word.
func spellings(name string) []string {
	plain := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToUpper(r)
		}
		return -1
	}, name)
	all := []string{plain}
	if len(plain) >= 4 && len(plain) <= maxName {
		for i := range len(plain) {
			all = append(all, plain[:i]+plain[i+1:])
		}
	}
	return all
}
