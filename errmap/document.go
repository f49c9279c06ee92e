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
	"strconv"
	"strings"
	"time"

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

// setHeaders sets every header of an error response but its Content-Type.
func setHeaders(w http.ResponseWriter, r *http.Request, resp Response) {
	response.PrepareError(w, r, resp.Status)
	h := w.Header()
	for key, values := range resp.Header {
		switch key = http.CanonicalHeaderKey(key); key {
		case "Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding":
		case "Set-Cookie", "Vary":
			h[key] = slices.Concat(h[key], values)
		default:
			h[key] = slices.Clone(values)
		}
	}
	if resp.RetryAfter > 0 {
		seconds := (resp.RetryAfter-1)/time.Second + 1 // rounds up, and cannot overflow
		h.Set("Retry-After", strconv.FormatInt(int64(seconds), 10))
	}
}

// callEncode reports whether Encode has answered. It makes sure that a faulty
// Encode cannot turn an error into a 200.
func (m *Mapper) callEncode(w http.ResponseWriter, r *http.Request, resp Response) (answered bool) {
	before := w.Header().Clone()
	ew := &encodeWriter{ResponseWriter: w, status: resp.Status}
	defer func() {
		v := recover()
		if v == http.ErrAbortHandler { //nolint:errorlint // as net/http does
			panic(v)
		}
		if !ew.started {
			clear(w.Header())
			maps.Copy(w.Header(), before)
		}
		if answered = ew.started || v != nil; v != nil {
			m.write(w, call{ctx: r.Context(), r: r}, newPanicError(v), false)
		}
	}()
	setHeaders(w, r, resp)
	resp.Message = resp.text()
	m.Encode(ew, r, resp)
	return
}

// An encodeWriter is the writer that [Mapper.Encode] gets. Its default status
// is the error's, not 200.
type encodeWriter struct {
	http.ResponseWriter
	status  int
	started bool
}

func (w *encodeWriter) WriteHeader(status int) {
	if !w.started {
		w.started = true
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *encodeWriter) Write(p []byte) (int, error) {
	w.WriteHeader(w.status)
	return w.ResponseWriter.Write(p)
}

func (w *encodeWriter) Flush() {
	w.WriteHeader(w.status)
	_ = http.NewResponseController(w.ResponseWriter).Flush() // it fails only if the client has left
}

func (w *encodeWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
