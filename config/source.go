package config

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// fileSuffix turns a secret's name into that of the variable for its file.
const fileSuffix = "_FILE"

// A source is the environment or one .env file.
type source struct {
	process bool // read the process's environment, not vars
	vars    map[string]string

	// For a .env file.
	path   string
	lines  map[string]int  // where each variable is set
	broken map[string]bool // the names on lines that could not be read
}

// openSources returns the sources, the strongest first.
func openSources(o *options) (sources []source, problems []Problem) {
	sources = append(sources, o.env)
	for _, path := range slices.Backward(o.dotenvs) {
		text, err := readFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if strings.ContainsFunc(path, func(r rune) bool { return !strconv.IsPrint(r) }) {
			path = strconv.Quote(path)
		}
		if err != nil {
			problems = append(problems, Problem{Reason: path + ": cannot be read: " + err.Error(), cause: err})
			continue
		}
		s, faults := parseDotenv(path, text)
		sources, problems = append(sources, s), append(problems, faults...)
	}
	return sources, problems
}

func (s *source) lookup(name string) (string, bool) {
	if s.process {
		return os.LookupEnv(name)
	}
	text, ok := s.vars[name]
	return text, ok
}

func (s *source) get(name string) string {
	text, _ := s.lookup(name)
	return text
}

// appendNames appends the names of the variables that are not empty.
func (s *source) appendNames(names []string) []string {
	if s.process {
		for _, pair := range os.Environ() {
			if name, text, _ := strings.Cut(pair, "="); name != "" && text != "" {
				names = append(names, name)
			}
		}
	}
	for name, text := range s.vars {
		if text != "" {
			names = append(names, name)
		}
	}
	return names
}

// sets reports whether s gives the variable a value, or a file to take one from.
func (s *source) sets(name string, f *field) bool {
	return !f.format.blank(s.get(name)) || s.secretFile(name, f) != ""
}

func (s *source) secretFile(name string, f *field) string {
	if !f.format.secret {
		return ""
	}
	return s.get(name + fileSuffix)
}

// read returns the text that s has for a variable, which may be blank.
func (s *source) read(name string, f *field) (string, origin, *Problem) {
	text, isPath := s.get(name), f.file
	if path := s.secretFile(name, f); path != "" {
		if !f.format.blank(text) {
			return "", s.origin(name), &Problem{
				Reason: "invalid: both " + name + " and " + name + fileSuffix + " are set",
				Hint:   "keep only one",
			}
		}
		name, text, isPath = name+fileSuffix, path, true
	}
	from := s.origin(name)
	if endsInReturn(text) {
		return "", from, strayReturn()
	}
	if !isPath {
		return text, from, nil
	}
	from.file = name
	text, p := readValueFile(text, &f.format)
	return text, from, p
}

// An origin says where a value came from.
type origin struct {
	source string
	line   int    // in a .env file
	file   string // the variable that named a file with the value
}

var (
	fromEnv     = origin{source: "environment"}
	fromPreset  = origin{source: "preset"}
	fromDefault = origin{source: "default"}
	unset       = origin{source: "unset"}
)

func (s *source) origin(name string) origin {
	if s.path == "" {
		return fromEnv
	}
	return origin{source: s.path, line: s.lines[name]}
}

func (o origin) String() string {
	text := o.source
	if o.line > 0 {
		text += ":" + strconv.Itoa(o.line)
	}
	if o.file != "" {
		text += ", file named by " + o.file
	}
	return text
}

// note is what a problem says of its origin: nothing, for the usual one.
func (o origin) note() string {
	if o == fromEnv {
		return ""
	}
	return " (from " + o.String() + ")"
}
