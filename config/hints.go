package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A hint looks at a value to explain why it was refused, but never includes any
// part of it.

const serviceLinkHint = "this looks like a Kubernetes service link, so rename the Service or set enableServiceLinks: false"

// parseHint guesses why the text of one item did not parse.
func (vt *valueType) parseHint(text string) string {
	s := vt.item
	switch quotes := quotesHint(text); {
	case quotes != "":
		return quotes
	case serviceLink.MatchString(text):
		return serviceLinkHint
	case s.syntax == textSyntax && vt.limits.choices != nil:
		return "" // the reason lists the choices
	case s.hint != nil:
		return s.hint(s.typ, text)
	}
	return ""
}

func quotesHint(text string) string {
	if len(text) >= 2 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'') {
		return "remove the quotes, which the tool that set it kept as part of the value"
	}
	return ""
}

func intHint(t reflect.Type, text string) string {
	largest := ^uint64(0) >> (64 - t.Bits())
	switch {
	case !decimal.MatchString(strings.NewReplacer(",", "", ".", "", "_", "").Replace(text)):
		return ""
	case strings.ContainsAny(text, ",._"):
		return "write a whole number, with no point, comma or underscore"
	case reflect.Zero(t).CanUint():
		return fmt.Sprintf("its type has the range 0 to %d", largest)
	default:
		return fmt.Sprintf("its type has the range -%d to %d", largest/2+1, largest/2)
	}
}

func commaHint(_ reflect.Type, text string) string {
	if whole, fraction, _ := strings.Cut(text, ","); decimal.MatchString(whole) && decimal.MatchString(fraction) {
		return "write a decimal point, and no comma"
	}
	return ""
}

func durationHint(t reflect.Type, text string) string {
	number := strings.TrimRightFunc(text, func(r rune) bool { return unicode.IsLetter(r) || r == ' ' })
	switch {
	case decimal.MatchString(text):
		return "add a unit, such as ms, s, m or h"
	case decimal.MatchString(number):
		return "the units are ns, us, ms, s, m and h, with no space before them, up to 292 years"
	default:
		return commaHint(t, number)
	}
}

func jsonHint(t reflect.Type, text string) string {
	switch {
	case !json.Valid([]byte(text)):
		return "it is not valid JSON; keys and strings need double quotes, which a shell may have removed"
	case jsonSyntax(t, false).parse(reflect.New(t).Elem(), text):
		return "it has a key that the program does not know"
	}
	return "it is valid JSON, but a value in it does not fit its field"
}

// typeHint says how to write a type of the standard library, whose own errors are
// not shown.
func typeHint(t reflect.Type, _ string) string {
	return map[string]string{
		"fs.FileMode":    "write it in octal with a leading zero, such as 0640; without the zero it is decimal, up to 511",
		"net.IP":         "write an IP address, with no port, and not a host name",
		"netip.Addr":     "write an IP address, with no port, and not a host name",
		"netip.AddrPort": "write an IP address and a port, such as 127.0.0.1:8080 or [::1]:8080",
		"netip.Prefix":   "write an IP address and a prefix length, such as 10.0.0.0/8",
		"regexp.Regexp":  "use RE2 syntax, which has no lookaround and no backreferences",
		"slog.Level":     "the levels are debug, info, warn and error",
		"slog.LevelVar":  "the levels are debug, info, warn and error",
		"time.Location":  "use an IANA name; an image with no zone database needs the import time/tzdata",
		"time.Time":      "write it as in RFC 3339, such as 2030-01-31T12:00:00Z",
	}[strings.TrimPrefix(t.String(), "*")]
}

var reference = regexp.MustCompile(`\$\{[A-Za-z_][^}]*\}`)

// referenceHint is not empty if text still holds a ${NAME}.
func referenceHint(text string) string {
	if reference.MatchString(text) {
		return "the value holds a ${…}, which is expanded only in a .env file, outside single quotes"
	}
	return ""
}

// serviceLink is the form that Kubernetes gives to NAME_PORT, in every pod, for each
// Service of the namespace.
var serviceLink = regexp.MustCompile(`^(tcp|udp|sctp)://`)

func carriageReturnProblem() *Problem {
	return &Problem{
		Reason: "invalid: expected a value with no line end",
		Hint:   "it ends in a carriage return, so save the file that sets it with LF, not CRLF",
	}
}

// addMissing adds the problem of a required variable that has no value.
func (l *loader) addMissing(v variable) {
	for _, s := range l.sources {
		if slices.ContainsFunc(v.namesWithFiles(), func(name string) bool { return s.file[name].Broken }) {
			return // the error on its line is enough
		}
	}
	p := Problem{
		Var:    v.name,
		Field:  v.in.enter(v.field).path,
		Reason: "missing: " + withArticle(v.typ.String()) + " is required",
		kind:   ErrMissing,
	}
	if empty, ok := l.firstEmpty(v, noSource); ok {
		p.Hint = "it is empty in " + empty.origin() + ", which counts as unset"
	}
	l.problems = append(l.problems, p)
}
