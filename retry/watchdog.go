package retry

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// roundTripWithin is roundTrip with a limit on the wait for response headers.
// A context deadline will not do: an upload could not push it back, and it
// would go on to cut the response body short.
func roundTripWithin(limit time.Duration, base http.RoundTripper, req *http.Request) (resp *http.Response, err error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	w := &watchdog{limit: limit, cancel: cancel}
	watched := req.WithContext(ctx)
	w.start(watched)
	defer func() { // deferred so that a panic in base leaves nothing behind
		w.stop()
		if resp == nil || !needsContext(req, resp) {
			cancel(nil)
		} else {
			resp.Body = &download{resp.Body, cancel}
		}
	}()

	resp, err = roundTrip(base, watched)
	if !w.stop() {
		if resp != nil {
			closeBody(resp.Body) // too late: its context is cancelled
		}
		return nil, timeoutError{limit}
	}
	if resp != nil && resp.Request == watched {
		resp.Request = req
	}
	return resp, err
}

// needsContext reports whether resp has a body to be read under the request's
// context. That of a 101 is the bare connection, which net/http has let go of,
// and wrapping it would hide its Write method.
func needsContext(req *http.Request, resp *http.Response) bool {
	return !isEmpty(resp.Body) && req.Method != http.MethodHead && resp.StatusCode != http.StatusSwitchingProtocols
}

// A watchdog cancels a request that has made no progress for its limit.
type watchdog struct {
	limit  time.Duration
	cancel context.CancelCauseFunc

	mu             sync.Mutex
	timer          *time.Timer
	body           io.ReadCloser // being uploaded, if any
	stopped, fired bool
}

// start begins to watch req, which it changes.
func (w *watchdog) start(req *http.Request) {
	req.Body = w.watch(req.Body)
	if getBody := req.GetBody; getBody != nil { // for the replays that net/http makes itself
		req.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			return w.watch(body), err
		}
	}
	w.timer = time.AfterFunc(w.limit, w.fire)
}

func (w *watchdog) watch(body io.ReadCloser) io.ReadCloser {
	if isEmpty(body) {
		return body
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.body = &upload{body: body, watchdog: w}
	return w.body
}

func (w *watchdog) restart() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped && !w.fired {
		w.timer.Reset(w.limit)
	}
}

func (w *watchdog) fire() {
	w.mu.Lock()
	w.fired = w.fired || !w.stopped
	fired, body := w.fired, w.body
	w.mu.Unlock()
	if fired {
		w.cancel(timeoutError{w.limit})
		closeBody(body) // even when cancelled, net/http waits for a Read of it to return
	}
}

// stop ends the watch, and reports whether it did so in time.
func (w *watchdog) stop() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	return !w.fired
}

// An upload is a request body that reports its progress to a watchdog. Both the
// watchdog and Base may close it.
type upload struct {
	body     io.ReadCloser
	watchdog *watchdog
	closing  sync.Once
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.body.Read(p)
	if n > 0 || err == io.EOF {
		u.watchdog.restart()
	}
	return n, err
}

func (u *upload) Close() (err error) {
	u.closing.Do(func() { err = u.body.Close() })
	return err
}

// A download is a response body that releases its attempt's context when done.
type download struct {
	body    io.ReadCloser
	release context.CancelCauseFunc
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	if err == io.EOF {
		d.release(nil)
	}
	return n, err
}

func (d *download) Close() error {
	defer d.release(nil)
	return d.body.Close()
}

// timeoutError replaces the error of a request that a watchdog cancelled, which
// would otherwise look like the caller's own doing.
type timeoutError struct{ limit time.Duration }

func (e timeoutError) Error() string { return fmt.Sprintf("no response within %v", e.limit) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }
func (timeoutError) Timeout() bool   { return true }
