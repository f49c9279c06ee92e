// Package dotenv reads and writes .env files for package config, which
// documents the format. Its errors never quote the file, not even a name,
// because any line may be part of a secret.
package dotenv

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxErrors limits the message for a file that is not a .env file at all.
const maxErrors = 10

// A Var is the last assignment to a name.
type Var struct {
	Value   string
	At      string // "path:line"
	Derived bool   // a reference put the text of another variable into Value
	Broken  bool   // the line has an error, so there is no Value

	// Doubt says why Value may not be what its author meant. It may be about an
	// earlier line that this one refers to. It does not fail the file, which may
	// hold variables for other programs.
	Doubt *Error
}

// An Error is what is wrong with a line or a file.
type Error struct {
	At           string // "path:line", or the path alone
	Reason, Hint string
}

// A Reader reads a series of .env files as Docker Compose does. A reference is
// looked up in the environment, and then in the lines read so far, of any file.
type Reader struct {
	env        func(name string) (string, bool)
	vars       map[string]Var
	referenced map[string]bool
	inserted   int // bytes
}

// NewReader returns a Reader that has read no file yet.
func NewReader(env func(name string) (string, bool)) *Reader {
	return &Reader{env: env, vars: map[string]Var{}, referenced: map[string]bool{}}
}

// Referenced reports whether some reference has looked up name.
func (r *Reader) Referenced(name string) bool { return r.referenced[name] }

// Read returns the variables in text, which is the content of the file at path.
// After an error it continues with the next line.
func (r *Reader) Read(path, text string) (vars map[string]Var, errs []Error) {
	if strings.Contains(text, "\x00") {
		return nil, []Error{{path, "the file has NUL bytes, so it is UTF-16 or binary", "save it as UTF-8"}}
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\uFEFF"))

	vars = map[string]Var{}
	for sc := (scanner{rest: text}); sc.rest != ""; {
		v := Var{At: path + ":" + strconv.Itoa(sc.line+1)}
		a, err := sc.next()
		if err == nil {
			err = r.evaluate(&v, a)
		}
		if a.name != "" {
			v.Broken = err != nil
			vars[a.name], r.vars[a.name] = v, v
		}
		switch {
		case err == nil || err == alreadyReported:
		case len(errs) == maxErrors:
			return vars, append(errs, Error{At: v.At, Reason: "too many errors, so the rest was not read"})
		default:
			errs = append(errs, Error{v.At, err.Reason, err.Hint})
		}
	}
	return vars, errs
}

// OnlyNameChars reports whether every character of s is allowed in a name.
func OnlyNameChars(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r != '_' && r != '.' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\n", `\n`, "\r", `\r`, "\x00", `\0000`)

// Quote writes value on one line, in the plainest form that reads back unchanged.
// Text that is not UTF-8 has no such form, and gives "".
func Quote(value string) string {
	switch {
	case !utf8.ValidString(value):
		return ""
	case !strings.ContainsFunc(value, func(r rune) bool { return !OnlyNameChars(string(r)) && !strings.ContainsRune(":/,@+", r) }):
		return value
	case !strings.ContainsAny(value, "'\n\r\x00") && !strings.HasSuffix(value, `\`):
		return "'" + value + "'"
	}
	escaped := escaper.Replace(value)
	if windowsPath.MatchString(escaped) { // as "a:\n" does
		escaped = strings.Replace(escaped, ":", `\0072`, 1)
	}
	return `"` + escaped + `"`
}
