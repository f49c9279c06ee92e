package response

import (
	"cmp"
	"errors"
	"io"
	"math"
	"net/http"
	"reflect"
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

var limitedBody = reflect.TypeOf(http.MaxBytesReader(nil, nil, 0))

// SetBody replaces r's body with a wrapper of it. [http.Request.ParseForm] stops
// at 10 MB unless the body is an [http.MaxBytesReader], so one stays one.
func SetBody(r *http.Request, wrapper io.ReadCloser) {
	if reflect.TypeOf(r.Body) == limitedBody {
		wrapper = http.MaxBytesReader(nil, wrapper, math.MaxInt64)
	}
	r.Body = wrapper
}
