package errmap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// An object is a decoded JSON object. RFC 9457 says to ignore a member that has
// the wrong type, and frameworks disagree about the types, so no struct fits.
type object = map[string]any

// decodeObject returns nil if body is not a JSON object.
func decodeObject(body []byte) (doc object) {
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), &doc); err != nil {
		return nil
	}
	return doc
}

// problemFrom takes from doc whatever it understands.
func problemFrom(doc object, isProblem bool) *Problem {
	// In a real problem document, "message" and "error" are extension members,
	// which Relay must not pass on.
	texts := doc
	if isProblem && firstString(doc, "detail", "title") != "" {
		texts = object{"detail": doc["detail"], "title": doc["title"]}
	}
	nested, _ := texts["error"].(object) // Google, Azure, Stripe

	p := &Problem{RequestID: firstString(doc, "request_id", "requestId", "traceId")}
	u := &p.Upstream
	if uri := firstString(doc, "type"); uri != "about:blank" {
		u.Type = uri
	}
	u.Code = cmp.Or(
		scalar(doc["code"]), scalar(doc["error_code"]), scalar(doc["errorCode"]),
		firstString(nested, "code", "status"), scalar(nested["code"]),
	)
	u.Message = cmp.Or(
		firstString(texts, "detail", "message", "error_message", "error_description", "title", "error"),
		firstString(nested, "message"),
	)
	for _, name := range []string{"errors", "invalid-params", "invalid_params", "violations"} {
		u.Fields = append(u.Fields, decodeFields(doc[name])...)
	}
	for _, name := range []string{"detail", "message"} { // FastAPI, NestJS
		list, _ := texts[name].([]any)
		u.Fields = append(u.Fields, decodeFields(list)...)
	}
	maps.DeleteFunc(doc, func(name string, _ any) bool { return isStandardMember(name) })
	if len(doc) > 0 {
		u.Extra = doc
	}
	return p
}

// maxMessagesPerField keeps a relayed document about as large as the upstream's,
// although it repeats the field's name for each message.
const maxMessagesPerField = 20

// decodeFields reads a list of field errors, or a map from each field to its
// messages, as ASP.NET and Laravel write.
func decodeFields(v any) (fields []FieldError) {
	add := func(field, message string) {
		if field != "" || message != "" {
			fields = append(fields, FieldError{field, message})
		}
	}
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			entry, _ := item.(object)
			add(fieldOf(entry), cmp.Or(firstString(entry, "detail", "message", "msg", "reason", "defaultMessage", "title"), scalar(item)))
		}
	case object:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			field := fieldAt(splitPath(name))
			messages, isList := v[name].([]any)
			if !isList {
				messages = []any{v[name]}
			}
			for _, message := range messages[:min(len(messages), maxMessagesPerField)] {
				if text, ok := message.(string); ok {
					add(field, text)
				}
			}
		}
	}
	return fields
}

// fieldOf returns the [FieldError.Field] that an entry of a list refers to.
func fieldOf(entry object) string {
	source, _ := entry["source"].(object) // JSON:API
	if p := cmp.Or(firstString(entry, "pointer"), firstString(source, "pointer")); p != "" {
		return fieldAt(splitPointer(p))
	}
	if name := firstString(entry, "field", "name", "parameter", "propertyPath"); name != "" {
		return fieldAt(splitPath(name))
	}

	path := splitPath(firstString(entry, "location")) // huma
	loc, _ := entry["loc"].([]any)                    // FastAPI
	for _, segment := range loc {
		path = append(path, scalar(segment))
	}
	if len(path) > 0 && slices.Contains([]string{"body", "query", "path", "header", "cookie"}, path[0]) {
		path = path[1:]
	}
	return fieldAt(path)
}

// firstString returns the first of the named members that is a non-empty string.
func firstString(o object, names ...string) string {
	for _, name := range names {
		if s, _ := o[name].(string); s != "" {
			return s
		}
	}
	return ""
}

// scalar returns the text of a string or a number, and "" for other values.
func scalar(v any) string {
	if n, ok := v.(float64); ok {
		return strconv.FormatFloat(n, 'g', 16, 64)
	}
	s, _ := v.(string)
	return s
}

// pointerTo returns the JSON pointer to a field, as a URI fragment (RFC 6901).
func pointerTo(field string) string {
	switch {
	case strings.HasPrefix(field, "#/"):
		field = field[len("#"):]
	case field != "":
		field = "/" + escapeSegment.Replace(field)
	}
	return "#" + (&url.URL{Fragment: field}).EscapedFragment()
}

// splitPath splits a path such as "items[0].price" or "$.total".
func splitPath(path string) []string {
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	if len(segments) > 0 && segments[0] == "$" {
		return segments[1:]
	}
	return segments
}

var (
	escapeSegment   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeSegment = strings.NewReplacer("~0", "~", "~1", "/")
)

// splitPointer splits a JSON pointer, which may be a URI fragment (RFC 6901).
func splitPointer(p string) []string {
	if fragment, ok := strings.CutPrefix(p, "#"); ok {
		p = fragment
		if decoded, err := url.PathUnescape(fragment); err == nil {
			p = decoded
		}
	}
	if p == "" {
		return nil
	}
	segments := strings.Split(strings.TrimPrefix(p, "/"), "/")
	for i, s := range segments {
		segments[i] = unescapeSegment.Replace(s)
	}
	return segments
}

// fieldAt returns a plain name for a top-level field, and otherwise a pointer.
func fieldAt(path []string) string {
	switch {
	case len(path) == 0:
		return ""
	case len(path) == 1 && path[0] != "" && !strings.HasPrefix(path[0], "#/"):
		return path[0]
	}
	escaped := []string{"#"}
	for _, segment := range path {
		escaped = append(escaped, escapeSegment.Replace(segment))
	}
	return strings.Join(escaped, "/")
}
