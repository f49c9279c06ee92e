package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/response"
)

const (
	// An HTTP/1 server reads the rest of the body before it sends a response.
	// That read bypasses upload.Read, and is interrupted this long after the deadline.
	unreadBodyWait = time.Second

	// After a late handler, the server has this long to read what has arrived.
	leftoverWait = 250 * time.Millisecond
)

// An upload is a request body whose reads fail when the request's deadline passes.
//
// A timer interrupts the reads. Setting the connection's read deadline in
// advance would be simpler, but has three faults:
//
//   - It would replace a sooner read deadline, such as the server's ReadTimeout.
//   - The read could fail before the context expires. net/http then cancels the
//     context, and the handler sees Canceled in place of DeadlineExceeded.
//   - Outer middleware may have read the body already. An HTTP/1 server then
//     keeps a read open to notice a disconnect. If that read times out, it
//     cancels the context of every later request on the connection.
type upload struct {
	io.ReadCloser
	ctx      context.Context //nolint:containedctx // of the request that owns the body
	deadline time.Time
	http1    bool
	record   *response.Record

	mu       sync.Mutex // another goroutine may read the body, even after the handler returns
	timer    *time.Timer
	left     int64 // bytes to come; negative if unknown
	begun    bool  // a read began before the deadline
	reading  bool
	expired  bool // the timer has fired
	finished bool // the body has been read, or the handler has returned
}

// limitUpload applies the deadline of r's context to its body, changing r. If
// it returns an upload, the caller must release it.
func limitUpload(w *response.Writer, r *http.Request) *upload {
	if r.Body == nil || r.Body == http.NoBody || (r.ProtoMajor > 1 && r.ContentLength == 0) {
		return nil
	}
	u := &upload{ReadCloser: r.Body, ctx: r.Context(), http1: r.ProtoMajor == 1, record: w.Record, left: r.ContentLength}
	u.deadline, _ = u.ctx.Deadline()
	response.SetBody(r, u)

	u.mu.Lock()
	defer u.mu.Unlock()
	u.timer = time.AfterFunc(time.Until(u.deadline), u.expire)
	return u
}

// expire runs at the deadline. If the handler is not reading then, it runs again
// after unreadBodyWait, so that a late handler can read a body that has arrived.
func (u *upload) expire() {
	<-u.ctx.Done() // at once: it has the same deadline

	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case u.finished, u.record.Marked(response.ReadsLimited): // by an inner Deadline
	case u.expired, u.begun && u.reading, !u.http1:
		u.interrupt()
	default:
		u.timer.Reset(unreadBodyWait)
	}
	u.expired = true
}

// interrupt fails the read in progress, and later ones.
func (u *upload) interrupt() {
	if u.record.LimitReads(time.Unix(1, 0)) {
		u.record.Mark(response.ReadTimedOut)
	}
}

func (u *upload) Read(p []byte) (int, error) {
	late := u.beginRead()
	n, err := u.ReadCloser.Read(p)
	u.endRead(n, err, late)
	return n, err
}

// Close counts as a read, because net/http reads the rest of the body.
func (u *upload) Close() error {
	late := u.beginRead()
	err := u.ReadCloser.Close()
	u.endRead(0, err, late)
	return err
}

// beginRead reports whether the deadline has passed.
func (u *upload) beginRead() (late bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	timeLeft := time.Until(u.deadline)
	u.begun = u.begun || timeLeft > 0
	u.reading = true
	if u.begun && u.expired && !u.finished {
		u.interrupt()
	}
	return timeLeft < 0 || !u.begun
}

func (u *upload) endRead(n int, err error, late bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.reading = false
	u.left -= int64(n)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		u.record.Mark(response.ReadTimedOut)
		if late {
			u.record.SetEnding(ending.Deadline) // the handler's own work used up the time
		} else {
			u.record.SetEnding(ending.SlowUpload)
		}
	case u.left == 0, u.left < 0 && errors.Is(err, io.EOF):
		u.finished = true
	}
}

// release is called when the handler has returned. began is when it was called.
//
// An HTTP/1 server then reads what is left of the body. The timer cannot limit that
// read: by the time it fires, the connection may be serving another request.
func (u *upload) release(began time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.timer.Stop()
	if u.http1 && !u.finished && !u.record.Marked(response.ReadsLimited|response.ReadTimedOut) {
		limit := time.Now().Add(max(time.Until(u.deadline), leftoverWait))
		srv, _ := u.ctx.Value(http.ServerContextKey).(*http.Server)
		if srv == nil || srv.ReadTimeout <= 0 || srv.ReadTimeout > limit.Sub(began) { // or else the server's own limit is sooner
			u.record.LimitReads(limit)
		}
	}
	u.finished = true
}
