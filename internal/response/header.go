package response

import (
	"context"
	"maps"
	"net/http"
	"strings"
)

// A pinnedHeader stays in the response exactly once, although
// httputil.ReverseProxy does these things to the header map:
//
//   - It appends the backend's headers, which may have the same name.
//   - It clears the map after it passes on a 1xx response.
//   - For a 101 response, it appends after Hijack, then asks for the map again
//     and writes it to the connection itself.
type pinnedHeader struct {
	name, value string
	sentIn1xx   bool
}

// Pin sets the header with the given canonical name, and removes any value that
// is appended to it later. A handler can still replace or delete it.
func (w *Writer) Pin(name, value string) {
	w.pinned = pinnedHeader{name: name, value: value}
	w.under.Header()[name] = []string{value}
}

func (w *Writer) repairPinned() {
	if w.pinned.name != "" && w.status.Load() == 0 {
		w.pinned.repair(w.under.Header())
	}
}

func (p *pinnedHeader) repair(h http.Header) {
	if values := h[p.name]; len(values) > 1 && values[0] == p.value || len(values) == 0 && p.sentIn1xx {
		h[p.name] = []string{p.value}
	}
	p.sentIn1xx = false
}

// PrepareError sets the headers that every error response has, and removes those
// of the body that the handler meant to send.
func PrepareError(w http.ResponseWriter, r *http.Request, status int) {
	h := w.Header()
	for _, names := range h["Trailer"] {
		for name := range strings.SplitSeq(names, ",") {
			h.Del(strings.TrimSpace(name)) // undeclared, it would go out as a header
		}
	}
	// Another library's writer may be a compressor, which needs its encoding.
	encoding := h["Content-Encoding"]
	if w, ok := w.(*Writer); ok {
		encoding = w.encoding
	}
	maps.DeleteFunc(h, func(key string, _ []string) bool { return describesBody(key) })
	if encoding != nil {
		h["Content-Encoding"] = encoding
	}

	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	cancelled := status == http.StatusServiceUnavailable && r.Context().Err() == context.Canceled
	if r.ProtoMajor == 1 && (cancelled || status == http.StatusRequestEntityTooLarge || status == http.StatusRequestTimeout) {
		// Otherwise the server waits for the rest of the body before it answers.
		h.Set("Connection", "close")
	}
	if r.ProtoMajor == 1 && status == http.StatusGatewayTimeout && r.Context().Err() != nil {
		// A caller that timed out by itself would close the connection, and so leave
		// a replica that hangs. Answering first must not keep it here.
		h.Set("Connection", "close")
	}
}

// describesBody reports whether a header is about one particular body: its
// form, its identity, or how long it may be cached. The key may be in any
// letter case, since handlers write to the map to send "ETag" as spelled.
func describesBody(key string) bool {
	switch http.CanonicalHeaderKey(key) {
	case "Content-Type", "Content-Length", "Content-Encoding", "Content-Location",
		"Content-Disposition", "Content-Range", "Accept-Ranges", "Transfer-Encoding", "Trailer",
		"Etag", "Last-Modified", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5",
		"Cache-Control", "Cdn-Cache-Control", "Surrogate-Control", "Expires", "Age":
		return true
	}
	return strings.HasPrefix(key, http.TrailerPrefix)
}
