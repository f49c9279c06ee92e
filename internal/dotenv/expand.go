package dotenv

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// Without these limits, a few lines that each repeat the one before would fill
// the memory.
const (
	maxDepth    = 32       // of ${A:-${B:-…}}
	maxInserted = 16 << 20 // bytes that all references together insert
)

const literalDollarHint = "for a literal $, put the value in single quotes, as in NAME='…'"

// alreadyReported is the error of a value that uses a line with an error.
var alreadyReported = &Error{}

// evaluate gives v the value of a.
func (r *Reader) evaluate(v *Var, a assignment) *Error {
	x := expansion{Reader: r, v: v}
	switch a.quote {
	case '\'':
		v.Value = strings.ReplaceAll(a.text, `\'`, "'")
		return nil
	case '"':
		if windowsPath.MatchString(a.text) && escape.MatchString(a.text) {
			x.doubt("is a Windows path in double quotes, where a backslash starts an escape", "put it in single quotes")
		}
		a.text = escape.ReplaceAllStringFunc(a.text, unescape)
	default:
		if strings.HasPrefix(a.text, "#") && strings.Contains(a.text, " ") {
			x.doubt("looks like a comment", "put a space before the #, or the value in quotes")
		}
	}
	if err := x.expand(a.text, 0); err != nil {
		return err
	}
	v.Value = x.out.String()
	return nil
}

var (
	// A backslash before any other character is kept.
	escape      = regexp.MustCompile(`\\([abfnrtv$"\\]|0[0-3][0-7]{2})`)
	windowsPath = regexp.MustCompile(`^[A-Za-z]:\\[^\\]`)
)

// escapedDollar stands for \$ until the references are replaced. UTF-8 text never
// has this byte.
const escapedDollar = "\xff"

func unescape(sequence string) string {
	if sequence == `\$` {
		return escapedDollar
	}
	r, _, _, _ := strconv.UnquoteChar(strings.Replace(sequence, `\0`, `\`, 1), '"')
	return string(r)
}

// An expansion builds the value of one assignment.
type expansion struct {
	*Reader
	v   *Var
	out strings.Builder
}

func (x *expansion) doubt(reason, hint string) {
	x.v.Doubt = cmp.Or(x.v.Doubt, &Error{x.v.At, reason, hint})
}

// expand appends text to the value, with its references replaced.
func (x *expansion) expand(text string, depth int) *Error {
	if depth > maxDepth {
		return &Error{Reason: "the references are nested deeper than the limit of 32"}
	}
	for {
		literal, rest, found := strings.Cut(text, "$")
		x.out.WriteString(strings.ReplaceAll(literal, escapedDollar, "$"))
		if !found {
			return nil
		}
		ref, rest, err := cutReference(rest)
		switch {
		case err != nil:
		case ref.name != "":
			err = x.replace(ref, depth)
		case strings.HasPrefix(rest, "$"):
			x.doubt("holds $$, which is one $ for some tools and two for others", "put it in single quotes, with each $ that it should have written once: NAME='…$…'")
			rest = rest[1:]
			fallthrough
		default:
			x.out.WriteByte('$')
		}
		if err != nil {
			return err
		}
		text = rest
	}
}

// replace appends what ref stands for.
func (x *expansion) replace(ref reference, depth int) *Error {
	x.referenced[ref.name] = true
	used, set := x.vars[ref.name]
	if text, ok := x.env(ref.name); ok {
		used, set = Var{Value: text}, true
	}
	if ref.emptyIsUnset && used.Value == "" {
		set = false
	}

	switch {
	case used.Broken:
		return alreadyReported
	case ref.operator == '-' && !set, ref.operator == '+' && set:
		return x.expand(ref.word, depth+1)
	case ref.operator == '+':
		return nil
	case ref.operator == '?' && !set:
		return &Error{Reason: "a name that ${…?…} requires has no value", Hint: "set it in the environment or on an earlier line"}
	case !set:
		x.doubt("refers to a name that is not set", "set that name in the environment or on an earlier line; "+literalDollarHint)
		return nil
	}
	if x.inserted += len(used.Value); x.inserted > maxInserted {
		return &Error{Reason: "the references insert more than the limit of 16 MiB"}
	}
	x.v.Derived, x.v.Doubt = true, cmp.Or(x.v.Doubt, used.Doubt)
	x.out.WriteString(used.Value)
	return nil
}

// A reference is $name, ${name} or, for example, ${name:-word}.
type reference struct {
	name         string
	emptyIsUnset bool // there is a colon before the operator
	operator     byte // '-', '+', '?', or 0 for none
	word         string
}

// cutReference splits the text after a "$". If that starts no reference, ref is zero.
func cutReference(text string) (ref reference, rest string, err *Error) {
	if !strings.HasPrefix(text, "{") {
		ref.name = identifier.FindString(text)
		return ref, text[len(ref.name):], nil
	}

	end := closingBrace(text)
	if end < 0 {
		return ref, "", &Error{Reason: "a ${ is never closed", Hint: "add the }; " + literalDollarHint}
	}
	ref.name = identifier.FindString(text[1:end])
	modifier, hasColon := strings.CutPrefix(text[1+len(ref.name):end], ":")
	if strings.IndexAny(modifier, "-+?") == 0 {
		ref.emptyIsUnset, ref.operator, ref.word = hasColon, modifier[0], modifier[1:]
	}
	if ref.name == "" || ref.operator == 0 && len(ref.name) < end-1 {
		return ref, "", &Error{Reason: "a ${…} is not valid", Hint: "write ${NAME} or ${NAME:-default}; " + literalDollarHint}
	}
	return ref, text[end+1:], nil
}

// Unlike a name before "=", that of a reference has only ASCII letters, digits and '_'.
var identifier = regexp.MustCompile(`^[A-Za-z_]\w*`)

// closingBrace returns the index of the "}" that matches the "{" at the start
// of s, or -1 if it is not on the same line.
func closingBrace(s string) int {
	open := 0
	for i := 0; i < len(s) && s[i] != '\n'; i++ {
		switch s[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}
