package errmap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prumo/prumo/internal/response"
)

// A document is a problem document of RFC 9457.
type document struct {
	Type      string          `json:"type"`
	Title     string          `json:"title"`
	Status    int             `json:"status"`
	Detail    string          `json:"detail"`
	Code      string          `json:"code,omitempty"`
	RequestID string          `json:"request_id,omitempty"`
	Errors    []documentField `json:"errors,omitempty"`
}

type documentField struct {
	Pointer string `json:"pointer"`
	Detail  string `json:"detail"`
}

// isStandardMember ignores letter case, as many JSON decoders do.
func isStandardMember(name string) bool {
	standard := []string{"type", "title", "status", "detail", "code", "request_id", "errors"}
	return slices.ContainsFunc(standard, func(s string) bool { return strings.EqualFold(s, name) })
}

// writeDocument sends resp as a problem document. extra is from encodeExtra.
// Errors are ignored: a write fails only if the client has left.
func writeDocument(w http.ResponseWriter, resp Response, requestID string, extra []byte) {
	doc := document{
		Type:      cmp.Or(resp.Type, "about:blank"),
		Title:     resp.title(),
		Status:    resp.Status,
		Detail:    resp.text(),
		Code:      resp.Code,
		RequestID: requestID,
	}
	for _, f := range resp.Fields {
		doc.Errors = append(doc.Errors, documentField{pointerTo(f.Field), f.Message})
	}

	w.Header().Set("Content-Type", response.ProblemType)
	w.WriteHeader(resp.Status)
	if len(extra) == 0 {
		_ = json.NewEncoder(w).Encode(doc)
		return
	}
	body, _ := json.Marshal(doc)
	_, _ = fmt.Fprintf(w, "%s%s}\n", bytes.TrimSuffix(body, []byte("}")), extra)
}

// encodeExtra returns the members that can be sent, sorted, each after a comma.
// The error names those that could not be encoded.
func encodeExtra(extra map[string]any) (members []byte, err error) {
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		if isStandardMember(name) {
			continue
		}
		var object []byte
		memberErr := catch(func() (err error) { // a MarshalJSON method may panic
			object, err = json.Marshal(map[string]any{name: extra[name]})
			return err
		})
		if memberErr != nil {
			err = errors.Join(err, fmt.Errorf("encoding Extra[%q]: %w", name, memberErr))
			continue
		}
		members = append(append(members, ','), object[1:len(object)-1]...)
	}
	return members, err
}
