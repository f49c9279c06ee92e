package idempotency

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// A reply is a stored response.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) replay(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header.Clone())
	w.Header().Set("Idempotent-Replayed", "true")
	r.write(w)
}

func (r reply) write(w http.ResponseWriter) {
	w.WriteHeader(cmp.Or(r.status, http.StatusOK))
	if len(r.body) > 0 {
		_, _ = w.Write(r.body) // a client that has left can ask again
	}
}

// storableHeader returns the headers of h that are not in outer, and do not
// belong to one response alone.
func storableHeader(h, outer http.Header) http.Header {
	stored := http.Header{}
	for name, values := range h {
		switch http.CanonicalHeaderKey(name) {
		case "Set-Cookie", "X-Request-Id", "Date":
		default:
			if !slices.Equal(values, outer[name]) {
				stored[name] = slices.Clone(values)
			}
		}
	}
	return stored
}

// A recorder holds the handler's response until the commit. It has no Flush and
// no Unwrap, which would let a part of it out earlier.
type recorder struct {
	reply
	outer http.Header // what outer middleware has set
	limit int64
	err   error // the body has passed the limit
}

func newRecorder(outer http.Header, limit int64) *recorder {
	return &recorder{reply: reply{header: outer.Clone()}, outer: outer, limit: limit}
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if r.status == 0 && status >= http.StatusOK {
		r.status = status
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if int64(len(r.body)+len(p)) > r.limit {
		r.err = fmt.Errorf("idempotency: the response is over %d bytes: send less, or raise Keys.MaxResponse", r.limit)
		return 0, r.err
	}
	r.body = append(r.body, p...)
	return len(p), nil
}

func (r *recorder) storable() reply {
	return reply{cmp.Or(r.status, http.StatusOK), storableHeader(r.header, r.outer), r.body}
}

func (r *recorder) copyHeader(w http.ResponseWriter) {
	clear(w.Header())
	maps.Copy(w.Header(), r.header)
}

func (r *recorder) send(w http.ResponseWriter) {
	r.copyHeader(w)
	r.write(w)
}
