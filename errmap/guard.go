package errmap

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prumo/prumo/internal/response"
)

// A guard is the writer that handlers get under Recover.
type guard struct {
	response.Writer
	onEntry http.Header // the body headers that outer middleware had set
}

func newGuard(w http.ResponseWriter) *guard {
	g := &guard{Writer: response.Writer{ResponseWriter: w}}
	for key, values := range w.Header() {
		if describesBody(key) {
			if g.onEntry == nil {
				g.onEntry = http.Header{}
			}
			g.onEntry[key] = slices.Clone(values)
		}
	}
	return g
}

// resetBodyHeaders removes what the handler said about a body that is not going
// to be sent.
//
// A guard further down is of no use here: the writer in between may be a
// compressor, whose Content-Encoding that guard would take for the handler's.
func resetBodyHeaders(w http.ResponseWriter) {
	h := w.Header()
	g, guarded := w.(*guard)

	for _, names := range h["Trailer"] {
		for name := range strings.SplitSeq(names, ",") {
			h.Del(strings.TrimSpace(name)) // undeclared, it would go out as a header
		}
	}
	maps.DeleteFunc(h, func(key string, _ []string) bool {
		return describesBody(key) && (guarded || !strings.EqualFold(key, "Content-Encoding"))
	})
	if guarded {
		maps.Copy(h, g.onEntry)
	}
}

// describesBody reports whether a header is about one particular body: its
// form, its identity, or how long it may be cached. The key may be in any
// letter case, since handlers write to the map to send "ETag" as spelled.
func describesBody(key string) bool {
	switch http.CanonicalHeaderKey(key) {
	case "Content-Type", "Content-Length", "Content-Encoding", "Content-Language", "Content-Location",
		"Content-Disposition", "Content-Range", "Accept-Ranges", "Transfer-Encoding", "Trailer",
		"Etag", "Last-Modified", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5",
		"Cache-Control", "Cdn-Cache-Control", "Surrogate-Control", "Expires", "Age":
		return true
	}
	return strings.HasPrefix(key, http.TrailerPrefix)
}
