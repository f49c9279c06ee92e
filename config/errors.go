package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Every [Problem] is of one of these two kinds. With [errors.Is], an [*Error]
// matches the kinds of all its problems.
var (
	// ErrMissing means that no source has a value for a required variable,
	// or that the file with a value is empty.
	ErrMissing = errors.New("config: missing variable")
	// ErrInvalid means anything else: a bad value or file, an unknown
	// variable, an error from Validate, or a mistake in the struct.
	ErrInvalid = errors.New("config: invalid configuration")
)

// Error lists everything that is wrong with a configuration. It holds no variable's
// value, unless a Validate method wrote one into its own error.
type Error struct {
	Problems []Problem
}

// A Problem is one thing to fix.
type Problem struct {
	Var    string // the variable's full name; empty if the problem is not one variable's
	Field  string // the path in the struct, such as "Replicas[1].Host"; empty if there is none
	Reason string // what is wrong, and what was expected
	Hint   string // the likely cause or the fix; may be empty

	kind    error // ErrMissing, or nil for ErrInvalid
	cause   error // from Validate or the file system; never from a parser
	mistake bool  // in the struct, so the field matters more than the variable
}

// Error returns one line for each problem, in columns.
func (e *Error) Error() string {
	const widest = 48 // a longer name does not widen the column
	width := 0
	for _, p := range e.Problems {
		if n := utf8.RuneCountInString(p.subject()); n <= widest {
			width = max(width, n)
		}
	}
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = "config: " + p.Reason
		if subject := p.subject(); subject != "" {
			lines[i] = fmt.Sprintf("config: %-*s  %s", width, subject, p.Reason)
		}
		if p.Hint != "" {
			lines[i] += "; hint: " + p.Hint
		}
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns the kind of each problem, and the errors that Validate
// methods and the file system returned.
func (e *Error) Unwrap() []error {
	var errs []error
	for _, p := range e.Problems {
		errs = append(errs, cmp.Or(p.kind, ErrInvalid))
		if p.cause != nil {
			errs = append(errs, p.cause)
		}
	}
	return errs
}

func (p Problem) subject() string {
	if p.mistake && p.Var != "" {
		return p.Field + " (" + p.Var + ")"
	}
	return cmp.Or(p.Var, p.Field)
}

// usageError is the error for a call that cannot work.
func usageError(reason string) error {
	return &Error{Problems: []Problem{{Reason: reason}}}
}

func withHint(text, hint string) string {
	if hint == "" {
		return text
	}
	return text + ": " + hint
}
