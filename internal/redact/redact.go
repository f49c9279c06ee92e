// Package redact removes from a text the parts of URLs that may be secrets.
package redact

import (
	"regexp"
	"strings"
)

// Mask takes the place of what was removed.
const Mask = "..."

var (
	// A password may have a slash or an @ that was not escaped. A port is digits.
	userinfo = regexp.MustCompile(`(:(?://|\\/\\/))(?:[^\s"/:]*:\d*[^\s"/\d\\][^\s"]*|[^\s"/]+)@`)

	escapedUserinfo = regexp.MustCompile(`(?i)(%(?:25)*2F%(?:25)*2F)[^\s"/]+(@|%(?:25)*40)`)

	// A parameter may be in a fragment, or in a URL that was escaped for JSON, for
	// HTML or for another URL. Punctuation after it belongs to the sentence.
	parameter = regexp.MustCompile(`(?i)((?:[?&#]|&amp;|\\u0026|%(?:25)*(?:3F|26))[\pL\w.\-\[\]$%~+:]+?(?:=|\\u003d|%(?:25)*3D|&#x3D;|&#61;))[^\s&"]*[^\s&"\\:,;)'<>]`)

	// A query may be only a token.
	bareQuery = regexp.MustCompile(`(/[^\s"?]*\?)[\w\-~+/%]+(?:\.[\w\-~+/%]+)*=*($|[\s"\\:,)'&])`)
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
		text = bareQuery.ReplaceAllString(text, "${1}"+Mask+"${2}")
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
