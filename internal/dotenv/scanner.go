package dotenv

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An assignment is a name and a value as the file has it, less its quotes.
type assignment struct {
	name, text string
	quote      byte // 0 for none
}

// A scanner splits a .env file, whose line ends are all "\n", into assignments.
type scanner struct {
	rest string
	line int // how many lines have been consumed
}

// takeLine consumes the rest of the current line.
func (sc *scanner) takeLine() (line string) {
	line, sc.rest, _ = strings.Cut(sc.rest, "\n")
	sc.line++
	return line
}

// next consumes one assignment. For a line that assigns nothing, its name is empty.
func (sc *scanner) next() (a assignment, err *Error) {
	start := *sc
	line := sc.takeLine()
	if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
		return a, nil
	}
	if a, err = cutName(line); a.name == "" {
		return a, err
	}

	trimmed := strings.TrimLeftFunc(a.text, unicode.IsSpace)
	switch first, _ := utf8.DecodeRuneInString(trimmed); first {
	case '"', '\'':
		sc.rest, sc.line = start.rest[len(line)-len(trimmed):], start.line
		a.quote = trimmed[0]
		a.text, err = sc.quoted()
	case '“', '”', '„', '‘', '’':
		err = &Error{Reason: "the value starts with a typographic quote", Hint: `use a straight quote, " or '`}
	default:
		a.text = strings.TrimSpace(cutComment(a.text))
	}
	if err == nil && !utf8.ValidString(a.text) {
		err = notUTF8
	}
	return a, err
}

var (
	notUTF8         = &Error{Reason: "the line is not valid UTF-8", Hint: "save the file as UTF-8"}
	withoutBrackets = strings.NewReplacer("[", "", "]", "")
)

// cutName splits a line into a name and the text after it.
func cutName(line string) (assignment, *Error) {
	name, text, found := strings.Cut(line, "=")
	if i := strings.Index(name, ":"); i >= 0 && strings.IndexAny(line[i+1:]+" ", " \t") == 0 {
		name, text, found = line[:i], line[i+1:], true // NAME: value
	}
	name = strings.TrimSpace(name)
	if after, ok := strings.CutPrefix(name, "export"); ok && strings.IndexFunc(after, unicode.IsSpace) == 0 {
		name = strings.TrimSpace(after)
	}
	switch {
	case !found && OnlyNameChars(name):
		return assignment{}, nil // a name alone takes its value from the environment, which wins anyway
	case !found:
		return assignment{}, &Error{Reason: `expected NAME=value, but the line has no "="`, Hint: "a value over several lines needs quotes"}
	case !utf8.ValidString(name):
		return assignment{}, notUTF8
	case name == "" || !OnlyNameChars(withoutBrackets.Replace(name)):
		return assignment{}, &Error{Reason: `expected a name before "="`, Hint: "a name holds only letters, digits, '_', '.' and '-'"}
	}
	return assignment{name: name, text: text}, nil
}

// quoted consumes a value from its opening quote to the end of its last line.
func (sc *scanner) quoted() (string, *Error) {
	quote, body := sc.rest[0], sc.rest[1:]
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '\\':
			i++
		case quote:
			lines := strings.Count(body[:i], "\n")
			sc.rest, sc.line = body[i+1:], sc.line+lines
			return body[:i], sc.endQuoted(quote, lines > 0)
		}
	}
	err := &Error{Reason: "the quote is never closed"}
	if strings.Contains(sc.takeLine(), `\`+string(quote)) {
		err.Hint = "a backslash before a quote makes the quote part of the value"
	}
	return "", err
}

// endQuoted consumes what follows a closing quote, which may only be a comment.
func (sc *scanner) endQuoted(quote byte, spansLines bool) *Error {
	after := sc.takeLine()
	// In A="pa"#ss", the "#" is more likely part of the value than a comment.
	if strings.HasPrefix(after, "#") && !strings.HasSuffix(strings.Fields(after)[0], string(quote)) {
		return nil
	}
	switch {
	case strings.TrimSpace(cutComment(after)) == "":
		return nil
	case spansLines:
		return &Error{Reason: fmt.Sprintf("the quote is never closed, or text follows its end on line %d", sc.line)}
	default:
		return &Error{Reason: "text follows the closing quote", Hint: "put a backslash before a quote inside quotes, and a space before a comment"}
	}
}

// A comment begins at a "#" that comes after a space.
var comment = regexp.MustCompile(`[\s\v\x{85}\pZ]#.*`)

func cutComment(s string) string { return comment.ReplaceAllString(s, "") }
