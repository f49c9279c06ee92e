package retry

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// Data that has been written to a socket can wait in buffers for a long time
// while the server reads steadily. The watchdog cannot see that progress, so it
// allows time for each block that may be there.
const (
	bufferBlock     = 64 << 10
	maxBuffered     = 8 << 20
	maxTimePerBlock = 2 * time.Second
)

// A watchdog cancels an attempt that has made no progress for its limit. A
// context deadline cannot do this job: an upload could not extend it, and it
// would also cut the response body short.
type watchdog struct {
	limit    time.Duration
	upload   *upload // nil if there is no body to track
	download download

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// newWatchdog returns a watchdog, and the context that it cancels. unsafe says that
// the request must not be repeated.
func newWatchdog(ctx context.Context, limit time.Duration, unsafe bool) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &watchdog{limit: limit, download: download{cancel: cancel, applied: unsafe}}
}

// roundTrip sends req through base, with the watchdog running. req must have the
// watchdog's context. A nil watchdog only sends.
func (w *watchdog) roundTrip(base http.RoundTripper, req *http.Request, u *upload) (resp *http.Response, err error) {
	if w == nil {
		return base.RoundTrip(req)
	}
	w.mu.Lock()
	w.upload, w.timer = u, time.AfterFunc(w.limit, w.fire)
	w.mu.Unlock()
	defer func() { // deferred so that a panic in base leaves nothing behind
		if !w.stop() {
			closeResponse(resp) // too late: its context is cancelled
			resp, err = nil, timeoutError{w.limit}
			w.download.cancel(err)
		}
		w.download.attach(resp)
	}()
	return base.RoundTrip(req)
}

// restart begins the wait again, with extra time for the given number of bytes
// to leave the buffers. A nil watchdog does nothing.
func (w *watchdog) restart(buffered int64) {
	if w == nil {
		return
	}
	extra := time.Duration(min(buffered, maxBuffered)/bufferBlock) * min(w.limit/2, maxTimePerBlock)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.timer.Reset(w.limit + min(extra, unlimited-w.limit))
	}
}

func (w *watchdog) fire() {
	if w.stop() {
		w.download.cancel(timeoutError{w.limit})
		w.upload.close() // even when cancelled, net/http waits for a Read of the body to return
	}
}

// stop ends the watch, and reports whether it was the first to do so.
func (w *watchdog) stop() (first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	first, w.stopped = !w.stopped, true
	w.timer.Stop()
	return first
}

// timeoutError replaces the error of a request that a watchdog cancelled. That
// error would look as if the caller had cancelled.
type timeoutError struct{ limit time.Duration }

func (e timeoutError) Error() string { return fmt.Sprintf("no response within %v", e.limit) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }
func (timeoutError) Timeout() bool   { return true }
