// Package redact removes from a text the parts of URLs that may be secrets.
package redact

import (
	"regexp"
	"strings"
)

// Mask takes the place of what was removed.
const Mask = "..."

const name = `[\pL\w.\-\[\]$%~+:]+` // of a parameter

var (
	// A password may have a slash or an @ that was not escaped. A port is digits.
	userinfo = regexp.MustCompile(`(:(?://|\\/\\/))(?:[^\s"/:]*:\d*[^\s"/\d\\][^\s"]*|[^\s"/]+)@`)

	escapedUserinfo = regexp.MustCompile(`(?i)(%(?:25)*2F%(?:25)*2F)[^\s"/]+(@|%(?:25)*40)`)

	// A parameter may be in a fragment, or in a URL that was escaped for JSON, for
	// HTML or for another URL. Punctuation after it belongs to the sentence.
	parameter = regexp.MustCompile(`(?i)((?:[?&#]|&amp;|\\u0026|%(?:25)*(?:3F|26))` + name + `?(?:=|\\u003d|%(?:25)*3D|&#x3D;|&#61;))[^\s&"]*[^\s&"\\:,;)'<>]`)

	// Quoted without its "?", a query shows itself by a second parameter.
	firstParameter = regexp.MustCompile(`(` + name + `=)[^\s&"?#]+(&(?:amp;)?` + name + `=)`)

	// A parameter may be only a token.
	query         = regexp.MustCompile(`/[^\s"?]*\?[^\s"]+`)
	bareParameter = regexp.MustCompile(`([?&](?:amp;)?)[\w\-~+/%]+(?:\.[\w\-~+/%]+)*=*(&?$|&[^#]|[\\:,)'])`)
)

// URLs returns text without the user, the password and the query's values of any
// URL in it, whole or partial. It keeps the names of the parameters.
func URLs(text string) string {
	if strings.Contains(text, "@") {
		text = userinfo.ReplaceAllString(text, "${1}"+Mask+"@")
	}
	if strings.ContainsAny(text, `?&#%\`) {
		text = escapedUserinfo.ReplaceAllString(text, "${1}"+Mask+"${2}")
		text = parameter.ReplaceAllString(text, "${1}"+Mask)
		text = firstParameter.ReplaceAllString(text, "${1}"+Mask+"${2}")
		text = query.ReplaceAllStringFunc(text, func(query string) string {
			for range 2 { // a match takes the "&" of the next
				query = bareParameter.ReplaceAllString(query, "${1}"+Mask+"${2}")
			}
			return query
		})
	}
	return text
}

// An Error has the whole text of another error, after [URLs]. It is an error and
// not a string, for log handlers that report to an error tracker.
type Error struct {
	Text string
	Err  error // may be nil
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.Err }
