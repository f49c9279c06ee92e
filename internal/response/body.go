package response

import (
	"cmp"
	"errors"
	"io"
	"math"
	"net/http"
	"reflect"
	"strings"
	"time"
)

// A body is the body of a request. It remembers why a read failed, because a
// handler may hide that error, and nothing else tells an upload that timed out
// from a client that left.
type body struct {
	io.ReadCloser
	record *Record
}

func (b *body) Read(p []byte) (int, error) {
	defer b.record.pause().Resume()
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF && !errors.Is(err, http.ErrBodyReadAfterClose) {
		b.record.mu.Lock()
		defer b.record.mu.Unlock()
		b.record.bodyErr = cmp.Or(b.record.bodyErr, err)
	}
	return n, err
}

// Close can wait too: the server reads what is left of the body.
func (b *body) Close() error {
	defer b.record.pause().Resume()
	return b.ReadCloser.Close()
}

// LimitReads sets the request's read deadline, also from behind a wrapper that has
// no Unwrap. It reports false if there is no connection, as in a test, or if the
// connection is no longer the request's.
func (rec *Record) LimitReads(deadline time.Time) bool {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.Mark(ReadsLimited)
	return !rec.done && rec.hijacked == nil && http.NewResponseController(rec.first.under).SetReadDeadline(deadline) == nil
}

// closeAfterResponse works even after the header has been written, which
// "Connection: close" does not. A MaxBytesReader that passes its limit is the
// only way that net/http offers, and it needs the server's own writer.
func closeAfterResponse(w http.ResponseWriter) {
	_, _ = io.Copy(io.Discard, http.MaxBytesReader(Innermost(w), io.NopCloser(strings.NewReader("x")), 0))
}

var limitedBody = reflect.TypeOf(http.MaxBytesReader(nil, nil, 0))

// SetBody replaces r's body with a wrapper of it. [http.Request.ParseForm] stops
// at 10 MB unless the body is an [http.MaxBytesReader], so one stays one.
func SetBody(r *http.Request, wrapper io.ReadCloser) {
	if reflect.TypeOf(r.Body) == limitedBody {
		wrapper = http.MaxBytesReader(nil, wrapper, math.MaxInt64)
	}
	r.Body = wrapper
}
