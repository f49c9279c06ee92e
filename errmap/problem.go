package errmap

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A problem is a document of RFC 9457.
type problem struct {
	Type      string         `json:"type"`
	Title     string         `json:"title"`
	Status    int            `json:"status"`
	Detail    string         `json:"detail"`
	Code      string         `json:"code,omitempty"`
	RequestID string         `json:"request_id,omitempty"`
	Errors    []fieldProblem `json:"errors,omitempty"`
}

type fieldProblem struct {
	Pointer string `json:"pointer"`
	Detail  string `json:"detail"`
}

func writeProblem(w http.ResponseWriter, resp Response, requestID string) {
	p := problem{
		Type:      cmp.Or(resp.Type, "about:blank"),
		Title:     resp.title(),
		Status:    resp.Status,
		Detail:    resp.text(),
		Code:      resp.Code,
		RequestID: requestID,
	}
	for _, f := range resp.Fields {
		p.Errors = append(p.Errors, fieldProblem{pointer(f.Field), f.Message})
	}

	h := w.Header()
	h.Del("Content-Length")
	h.Set("Content-Type", "application/problem+json")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	if resp.RetryAfter > 0 {
		seconds := (resp.RetryAfter-1)/time.Second + 1 // rounds up, and cannot overflow
		h.Set("Retry-After", strconv.FormatInt(int64(seconds), 10))
	}
	w.WriteHeader(resp.Status)
	_ = json.NewEncoder(w).Encode(p) // fails only if the caller has left
}

// pointer returns the JSON pointer to a field, as a URI fragment (RFC 6901).
func pointer(field string) string {
	switch {
	case strings.HasPrefix(field, "#/"):
		field = field[len("#"):]
	case field != "":
		field = "/" + strings.ReplaceAll(strings.ReplaceAll(field, "~", "~0"), "/", "~1")
	}
	return "#" + (&url.URL{Fragment: field}).EscapedFragment()
}
