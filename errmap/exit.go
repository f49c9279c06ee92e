package errmap

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Exit is [Mapper.Write] for a command. It logs err as [Mapper.Report] does,
// prints the response's message to w with a line for each of its fields, and
// returns the code to pass to [os.Exit]. For nil it prints nothing and returns 0.
//
// slog's default logger writes to standard error, so set Logger if the user must
// not see the whole error.
func (m *Mapper) Exit(ctx context.Context, w io.Writer, err error) int {
	if err == nil {
		return 0
	}
	c := call{ctx: ctx}
	out := m.outcomeOf(c, err)
	m.log(c, out, out.level(), "command failed")

	fmt.Fprintln(w, printable(out.resp.text(), "\n\t"))
	for _, f := range out.resp.Fields {
		line := f.Message
		if f.Field != "" {
			line = f.Field + ": " + line
		}
		fmt.Fprintln(w, " ", printable(line, ""))
	}
	return out.resp.ExitCode()
}

// printable replaces the control characters that are not allowed: a message may
// quote input, and a terminal would obey the escape sequences in it.
func printable(s, allowed string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !strings.ContainsRune(allowed, r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}
