package config

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxFaults bounds the message for a file that is no .env file at all.
const maxFaults = 10

// parseDotenv reads the variables of a .env file. Its problems never quote the
// file, not even a name: a stray line may be the tail of a secret.
func parseDotenv(path, text string) (source, []Problem) {
	size := min(strings.Count(text, "="), len(text)/16) // a guess, which saves growing the maps
	s := source{label: path, vars: make(map[string]string, size), lines: make(map[string]int, size), broken: map[string]bool{}}
	if strings.Contains(text, "\x00") {
		return s, []Problem{{Reason: path + ": the file has NUL bytes, so it is UTF-16 or binary", Hint: "save it as UTF-8"}}
	}
	text = strings.TrimPrefix(text, byteOrderMark)
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = strings.ReplaceAll(text, "\r", "\n")

	var problems []Problem
	for sc := (scanner{rest: text}); sc.rest != ""; {
		line := sc.line + 1
		name, value, p := sc.next()
		switch {
		case p != nil && len(problems) == maxFaults:
			return s, append(problems, Problem{Reason: fmt.Sprintf("%s:%d: too many errors, so the rest was not read", path, line)})
		case p != nil:
			p.Reason = fmt.Sprintf("%s:%d: %s", path, line, p.Reason)
			problems, s.broken[name] = append(problems, *p), true
		case name != "":
			s.vars[name], s.lines[name] = value, line
		}
	}
	return s, problems
}

// A scanner goes through a .env file whose line ends are all "\n".
type scanner struct {
	rest string
	line int // how many lines are behind it
}

// takeLine consumes what is left of the current line.
func (sc *scanner) takeLine() (line string) {
	line, sc.rest, _ = strings.Cut(sc.rest, "\n")
	sc.line++
	return line
}

// next consumes an assignment, or a line that has none and so gives no name.
func (sc *scanner) next() (name, value string, p *Problem) {
	start := *sc
	line := sc.takeLine()
	if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
		return "", "", nil
	}
	name, value, found := strings.Cut(line, "=")
	name = strings.TrimSpace(name)
	if after, ok := strings.CutPrefix(name, "export"); ok && strings.IndexFunc(after, unicode.IsSpace) == 0 {
		name = strings.TrimSpace(after)
	}
	switch {
	case !found:
		return "", "", &Problem{Reason: `expected NAME=value, but the line has no "="`, Hint: "a value over several lines needs quotes"}
	case !utf8.ValidString(name):
		return "", "", notUTF8()
	case name == "" || !fitsName(name):
		return "", "", &Problem{Reason: `expected a name before "="`, Hint: "a name holds only letters, digits, '_', '.' and '-'"}
	}

	trimmed := strings.TrimLeftFunc(value, unicode.IsSpace)
	switch first, _ := utf8.DecodeRuneInString(trimmed); first {
	case '"', '\'':
		*sc = scanner{rest: start.rest[len(line)-len(trimmed):], line: start.line}
		value, p = sc.quoted()
	case '“', '”', '„', '‘', '’':
		p = &Problem{Reason: "the value starts with a typographic quote", Hint: `use a straight quote, " or '`}
	default:
		value = strings.TrimSpace(cutComment(value))
	}
	if p == nil && !utf8.ValidString(value) {
		p = notUTF8()
	}
	return name, value, p
}

// quoted consumes a value from its opening quote to the end of its last line.
func (sc *scanner) quoted() (string, *Problem) {
	quote, body := sc.rest[0], sc.rest[1:]
	var value strings.Builder
	for i := 0; i < len(body); i++ {
		c := body[i]
		if c == quote {
			lines := strings.Count(body[:i], "\n")
			sc.rest, sc.line = body[i+1:], sc.line+lines
			return value.String(), sc.endQuoted(lines > 0)
		}
		if c == '\\' && quote == '"' && i+1 < len(body) {
			// Any other backslash stays, as in a shell: think of "C:\Users".
			if escape := strings.IndexByte(`nt"\`, body[i+1]); escape >= 0 {
				c = "\n\t\"\\"[escape]
				i++
			}
		}
		value.WriteByte(c)
	}
	sc.takeLine()
	return "", &Problem{Reason: "the quote is never closed"}
}

// endQuoted consumes what follows a closing quote, which may only be a comment.
func (sc *scanner) endQuoted(spansLines bool) *Problem {
	switch {
	case strings.TrimSpace(cutComment(sc.takeLine())) == "":
		return nil
	case spansLines:
		return &Problem{Reason: fmt.Sprintf("the quote is never closed, or text follows its end on line %d", sc.line)}
	default:
		return &Problem{Reason: "text follows the closing quote", Hint: `write \" for a quote inside double quotes, and put a space before a comment`}
	}
}

// cutComment returns s up to the first "#" that comes after a space.
func cutComment(s string) string {
	afterSpace := false
	for i, r := range s {
		if r == '#' && afterSpace {
			return s[:i]
		}
		afterSpace = unicode.IsSpace(r)
	}
	return s
}

func notUTF8() *Problem {
	return &Problem{Reason: "the line is not valid UTF-8", Hint: "save the file as UTF-8"}
}

// quoteDotenv writes value on one line, such that parseDotenv gives it back. It
// fails for the few values that a .env file cannot hold.
func quoteDotenv(value string) (quoted string, ok bool) {
	switch {
	case strings.ContainsAny(value, "\r\x00") || !utf8.ValidString(value):
		return "", false
	case !strings.ContainsFunc(value, func(r rune) bool { return !fitsName(string(r)) && !strings.ContainsRune(":/,@+", r) }):
		return value, true
	case !strings.ContainsAny(value, "'\n"):
		return "'" + value + "'", true // safe from tools that expand $ in double quotes
	}
	return `"` + strings.NewReplacer("\n", `\n`, `"`, `\"`, `\`, `\\`).Replace(value) + `"`, true
}
