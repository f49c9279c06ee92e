package config

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prumo/prumo/internal/dotenv"
)

// A finding is the result of stage 2 for one variable.
type finding struct {
	source *source
	name   string // what was read in the source: the name or an alias, with _FILE if that was used
	alias  bool
	inFile bool // the source gave the path of a file with the value

	text string // blank for a preset, for no value, and for a value that allowEmpty accepted
	set  bool   // the environment or a .env file gave the value
}

// find is stage 2: it returns the text of a variable, and where it came from.
func (l *loader) find(v variable, hasPreset bool) (found finding, p *Problem) {
	found, p = l.findStrongest(v, hasPreset)
	if p != nil || !v.typ.secret || found.source == noSource {
		return found, p
	}
	// A deployment that leaves a secret empty meant to set it. The value of a weaker
	// source is likely the one for development, which many people know.
	if empty, ok := l.firstEmpty(v, found.source); ok {
		return empty, &Problem{
			Reason: "invalid: the secret is empty, and " + found.origin() + " has another value for it",
			Hint:   "give " + empty.name + " a value, or remove it to use the other one",
		}
	}
	if placeholder.MatchString(found.text) {
		return found, &Problem{
			Reason: "invalid: the secret is a ${…} or $(…) that nothing replaced",
			Hint:   "check the tool that should have filled it in",
		}
	}
	return found, nil
}

var placeholder = regexp.MustCompile(`^\s*\$(\{[A-Za-z_].*\}|\([A-Za-z_].*\))\s*$`)

func (l *loader) findStrongest(v variable, hasPreset bool) (found finding, p *Problem) {
	for _, s := range l.sources {
		if found, p = s.read(v); p != nil || found.set {
			return found, p
		}
	}
	switch {
	case hasPreset:
		return finding{source: presetSource}, nil
	case v.defaultText == "":
		return finding{source: noSource}, nil
	}
	found = finding{source: defaultSource, name: v.name, inFile: v.file, text: v.defaultText}
	if v.file {
		found.text, p = v.readValueFile(v.defaultText)
	}
	return found, p
}

// firstEmpty returns the place where a source that is stronger than winner has one
// of the variable's names. Its value is empty, or that source would have won.
func (l *loader) firstEmpty(v variable, winner *source) (finding, bool) {
	for _, s := range l.sources {
		if s == winner {
			break
		}
		for _, name := range v.namesWithFiles() {
			if _, ok := s.lookup(name); ok {
				return finding{source: s, name: name, alias: slices.Contains(v.names[1:], name)}, true
			}
		}
	}
	return finding{}, false
}

// isPreset reports whether v holds a value. A Secret of a zero value does not.
func isPreset(v reflect.Value) bool {
	return !v.IsZero() && (!isSecret(v.Type()) || isPreset(v.Interface().(secret).contents()))
}

// fileSuffix ends the name of a variable that gives the path of a value's file.
const fileSuffix = "_FILE"

const environment = "environment"

// A source is the environment or one .env file.
type source struct {
	label   string // "environment", or the file's path
	process bool   // read the process's environment, not vars
	vars    map[string]string
	file    map[string]dotenv.Var
}

// These represent the origins that are not a real source.
var (
	presetSource  = &source{label: "preset"}
	defaultSource = &source{label: "default"}
	noSource      = &source{label: "unset"}
)

// openSources reads the .env files, in the order of their options, because a
// file may refer to the ones before it.
func (l *loader) openSources() {
	l.dotenv = dotenv.NewReader(l.env.lookup)
	for _, f := range l.dotenvs {
		text, err := readFile(f.path)
		if errors.Is(err, fs.ErrNotExist) && !f.required {
			continue
		}
		s := &source{label: f.path}
		if f.path == "" || strings.ContainsFunc(f.path, func(r rune) bool { return !strconv.IsPrint(r) }) {
			s.label = strconv.Quote(f.path)
		}
		if err != nil {
			l.problems = append(l.problems, Problem{Reason: s.label + ": cannot be read: " + err.Error(), cause: err})
			continue
		}
		var errs []dotenv.Error
		s.file, errs = l.dotenv.Read(s.label, text)
		for _, e := range errs {
			l.problems = append(l.problems, Problem{Reason: e.At + ": " + e.Reason, Hint: e.Hint})
		}
		l.sources = append(l.sources, s)
	}
	l.sources = append(l.sources, &l.env)
	slices.Reverse(l.sources)
	l.filesBroken, l.names = len(l.problems) > 0, sync.OnceValue(l.listNames)
}

func (l *loader) listNames() (names []string) {
	for _, s := range l.sources {
		names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(s.vars)), maps.Keys(s.file))
	}
	if l.env.process {
		for _, pair := range os.Environ() {
			name, _, _ := strings.Cut(pair, "=")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *source) lookup(name string) (string, bool) {
	if s.process {
		return os.LookupEnv(name)
	}
	if v, ok := s.file[name]; ok {
		return v.Value, !v.Broken
	}
	text, ok := s.vars[name]
	return text, ok
}

func (s *source) get(name string) string {
	text, _ := s.lookup(name)
	return text
}

// namesFile reports whether the variable name, which takes a path, is in use.
func (s *source) namesFile(name string) bool {
	return strings.TrimSpace(s.get(name)) != "" || s.file[name].Doubt != nil
}

// read returns what s has for a variable, under its name or an alias.
func (s *source) read(v variable) (finding, *Problem) {
	var first finding
	for _, name := range v.names {
		found, p := s.readName(name, v)
		switch {
		case p != nil:
			return found, p
		case !found.set:
		case !first.set:
			first = found
		case v.typ.trim(first.text) != v.typ.trim(found.text):
			return finding{source: s, name: first.name}, &Problem{
				Reason: "invalid: " + first.name + " and " + found.name + " are set to different values",
				Hint:   "keep only " + v.name,
			}
		}
	}
	return first, nil
}

// readName returns what s has under one of the variable's names, or in the file
// that name_FILE gives.
func (s *source) readName(name string, v variable) (found finding, p *Problem) {
	found = finding{source: s, name: name, alias: name != v.name}
	byFile := v.orFile && s.namesFile(name+fileSuffix)
	if byFile {
		if !v.typ.isBlank(s.get(name)) {
			return found, &Problem{Reason: "invalid: both " + name + " and " + name + fileSuffix + " are set", Hint: "keep only one"}
		}
		found.name += fileSuffix
	}
	text, exists := s.lookup(found.name)
	switch line := s.file[found.name]; {
	case line.Doubt != nil && line.Doubt.At != line.At:
		return found, &Problem{Reason: "invalid: the value uses " + line.Doubt.At + ", which " + line.Doubt.Reason, Hint: line.Doubt.Hint}
	case line.Doubt != nil:
		return found, &Problem{Reason: "invalid: the value " + line.Doubt.Reason, Hint: line.Doubt.Hint}
	case s.file == nil && endsInCarriageReturn(text): // in a .env file, "\r" is written on purpose
		return found, carriageReturnProblem()
	}

	if found.inFile = byFile || v.file && s.namesFile(name); found.inFile {
		if text, p = v.readValueFile(text); p != nil {
			return found, p
		}
	} else if v.file {
		text = ""
	}
	found.text, found.set = text, !v.typ.isBlank(text) || exists && v.allowEmpty
	return found, nil
}

// origin says where the value came from.
func (f finding) origin() string {
	place := cmp.Or(f.source.file[f.name].At, f.source.label)
	switch {
	case f.inFile && f.alias:
		return place + ", file named by alias " + f.name
	case f.inFile:
		return place + ", file named by " + f.name
	case f.alias:
		return place + ", alias " + f.name
	}
	return place
}

// suffix is the end of a problem's reason. It is empty for the usual origin.
func (f finding) suffix() string {
	if from := f.origin(); from != environment {
		return " (from " + from + ")"
	}
	return ""
}

const (
	maxFileSize   = 1 << 20
	byteOrderMark = "\uFEFF"
)

// readValueFile returns the value in the file that a variable names.
func (f *field) readValueFile(path string) (string, *Problem) {
	path = strings.TrimSpace(path)
	text, err := readFile(path)
	if err != nil {
		p := &Problem{Reason: "invalid: cannot read the file: " + err.Error(), cause: err}
		if errors.Is(err, fs.ErrNotExist) {
			p.Hint = cmp.Or(referenceHint(path), quotesHint(path), "give the path of a file, not its content, and check that it is mounted")
		}
		return "", p
	}

	text, hadNewline := strings.CutSuffix(text, "\n")
	if hadNewline || !f.typ.binary() {
		text = strings.TrimSuffix(text, "\r")
	}
	switch {
	case f.typ.isBlank(strings.TrimPrefix(text, byteOrderMark)) && !f.allowEmpty:
		return "", &Problem{Reason: "missing: the file is empty", Hint: "check what writes or mounts it", kind: ErrMissing}
	case f.typ.binary():
		return text, nil
	case strings.HasPrefix(text, "\xFF\xFE"), strings.HasPrefix(text, "\xFE\xFF"):
		return "", &Problem{Reason: "invalid: the file is UTF-16", Hint: "save it as UTF-8"}
	case endsInCarriageReturn(text):
		return "", carriageReturnProblem()
	}
	return strings.TrimPrefix(text, byteOrderMark), nil
}

// endsInCarriageReturn reports whether text is one line from a file with CRLF
// line ends, and a tool removed only the LF.
func endsInCarriageReturn(text string) bool {
	return strings.HasSuffix(text, "\r") && !strings.Contains(text, "\n")
}

// readFile reads a regular file of at most maxFileSize bytes. Its errors leave
// out the path, which may be a secret that was put in the wrong variable.
func readFile(path string) (_ string, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()

	// Check before opening, because opening a pipe can block forever.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		return "", errors.New("it is a directory")
	case !info.Mode().IsRegular():
		return "", errors.New("it is a pipe, socket or device, not a regular file")
	}

	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return "", errors.New("it is larger than the limit of 1 MiB")
	}
	return string(data), err
}
