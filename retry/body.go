package retry

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Reading a discarded response to its end keeps the connection for the next
// attempt. Beyond these limits, a new connection is cheaper.
const (
	drainBytes = 64 << 10
	drainTime  = 250 * time.Millisecond
)

// discard drains and closes a response, if any, that the caller will never see.
func discard(resp *http.Response) {
	if resp == nil || resp.Body == nil {
		return
	}
	closeOnce := sync.OnceFunc(func() { closeBody(resp.Body) })
	defer closeOnce()
	interrupt := time.AfterFunc(drainTime, closeOnce)
	defer interrupt.Stop()
	_, _ = io.CopyN(io.Discard, resp.Body, drainBytes)
}

func isEmpty(body io.ReadCloser) bool { return body == nil || body == http.NoBody }

func closeResponse(resp *http.Response) {
	if resp != nil {
		closeBody(resp.Body)
	}
}

func closeBody(body io.ReadCloser) {
	if body != nil {
		_ = body.Close()
	}
}

// A download is a response body that cancels its attempt's context when it has
// been read or closed.
type download struct {
	body    io.ReadCloser
	cancel  context.CancelCauseFunc
	applied bool // the request must not be repeated to get the rest of the body
}

// attach makes d the body of resp, which may be nil. The body of a 101 is the bare
// connection, and a wrapper would hide its Write method.
func (d *download) attach(resp *http.Response) {
	if resp == nil || isEmpty(resp.Body) || resp.StatusCode == http.StatusSwitchingProtocols {
		d.cancel(nil)
		return
	}
	d.body, resp.Body = resp.Body, d
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	if err == io.EOF {
		d.cancel(nil)
		return n, err
	}
	if d.applied {
		return n, OutcomeUnknown(err)
	}
	return n, err
}

func (d *download) Close() error {
	defer d.cancel(nil)
	return d.body.Close()
}

var errBodyInUse = errors.New("an earlier attempt is still reading the request body")

// An upload tracks the request body of one attempt. net/http reads the body on a
// goroutine of its own, which may go on after RoundTrip has returned, and may
// replace the body through GetBody. Nil stands for no body, or a small one in memory.
type upload struct {
	ctx      context.Context // the attempt's
	watchdog *watchdog       // may be nil
	length   int64           // the request's ContentLength
	body     atomic.Pointer[uploadBody]
}

// maxCopied is the size of net/http's write buffer.
const maxCopied = 4 << 10

var nopCloser = reflect.TypeOf(io.NopCloser(new(bytes.Reader)))

// copySmallBody gives req a copy of its body, if that is small and in memory. Such
// a body cannot stall or fail. And net/http sends it in the packet of the headers,
// but only if no wrapper hides its type.
func copySmallBody(req *http.Request) (copied bool) {
	if reflect.TypeOf(req.Body) != nopCloser {
		return false
	}
	var data []byte
	switch r := reflect.ValueOf(req.Body).Field(0).Interface().(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		size := r.(interface{ Len() int }).Len()
		if size > maxCopied {
			return false
		}
		data = make([]byte, size)
		_, _ = req.Body.Read(data) // these types fill it
	default:
		return false
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	if req.Body, _ = open(); req.GetBody != nil {
		req.GetBody = open
	}
	return true
}

// trackUpload changes req so that its body is tracked.
func trackUpload(req *http.Request, w *watchdog) *upload {
	u := &upload{ctx: req.Context(), watchdog: w, length: req.ContentLength}
	req.Body = u.track(req.Body)
	if getBody := req.GetBody; getBody != nil {
		req.GetBody = func() (io.ReadCloser, error) {
			if err := u.stop(u.ctx); err != nil {
				return nil, err
			}
			body, err := getBody()
			return u.track(body), err
		}
	}
	return u
}

func (u *upload) track(body io.ReadCloser) io.ReadCloser {
	if isEmpty(body) {
		return body
	}
	b := &uploadBody{body: body, upload: u, reading: make(chan struct{}, 1)}
	u.body.Store(b)
	return b
}

func (u *upload) close() {
	if u != nil {
		closeBody(u.body.Load())
	}
}

// stop closes the body, and waits until nothing reads it. GetBody may then rewind
// the same file.
func (u *upload) stop(ctx context.Context) error {
	if u == nil {
		return nil
	}
	b := u.body.Load()
	closeBody(b)
	limit := defaultAttemptTimeout
	if u.watchdog != nil {
		limit = min(limit, u.watchdog.limit)
	}
	select {
	case b.reading <- struct{}{}:
		<-b.reading
		return nil
	case <-ctx.Done():
		return contextError(ctx)
	case <-time.After(limit):
		return errBodyInUse
	}
}

// failed reports whether the request body is the reason why an attempt got no
// response: a Read failed, or the attempt ran out of time waiting for one.
func (u *upload) failed() bool {
	return u != nil && (u.waiting() && u.timedOut() || u.body.Load().failed.Load())
}

// waiting reports whether a Read of the body is in progress.
func (u *upload) waiting() bool { return u != nil && len(u.body.Load().reading) > 0 }

func (u *upload) timedOut() bool {
	return outOfTime(u.ctx, 0) || errors.Is(context.Cause(u.ctx), context.DeadlineExceeded)
}

// An uploadBody is a request body that reports to an upload. Base, the watchdog
// and the next attempt may all close it.
type uploadBody struct {
	body   io.ReadCloser
	upload *upload

	reading    chan struct{} // full during a Read; guards the next two fields
	sent       int64
	progressed bool // in the latest Read

	closed, failed atomic.Bool
}

func (b *uploadBody) Read(p []byte) (int, error) {
	b.reading <- struct{}{}
	defer func() { <-b.reading }()
	u := b.upload
	if b.closed.Load() {
		if b.sent > 0 && b.sent == u.length {
			return 0, io.EOF // net/http checks for extra bytes, and an error would cost the connection
		}
		return 0, http.ErrBodyReadAfterClose
	}
	if b.progressed {
		u.watchdog.restart(0) // the wait is for the body now, not for the buffers
	}
	inTime := !u.timedOut()

	n, err := b.body.Read(p)

	if inTime && u.timedOut() || err != nil && err != io.EOF && !b.closed.Load() {
		b.failed.Store(true)
	}
	b.sent += int64(n)
	if b.progressed = n > 0 || err == io.EOF; b.progressed {
		u.watchdog.restart(b.sent)
	}
	return n, err
}

func (b *uploadBody) Close() error {
	if b.closed.Swap(true) {
		return nil
	}
	return b.body.Close()
}
