package response

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prumo/prumo/internal/ending"
)

// Serve calls next, and then [Writer.Settle]. Middleware calls it in place of
// next.ServeHTTP.
func (w *Writer) Serve(next http.Handler, r *http.Request) {
	if f, ok := next.(layer); !ok {
		w.serveHandler(next, r)
	} else if f(w, r); !w.Marked(handled) { // or else a call of Serve within f has settled it
		w.Settle(r)
	}
}

// serveHandler is Serve for a handler from outside the module.
func (w *Writer) serveHandler(next http.Handler, r *http.Request) {
	outer := w.handling
	w.handling, w.private = r.Context(), nil
	w.asked.Store(false)
	w.SetRoute(r.Pattern)
	defer func() {
		w.handling = outer
		w.SetRoute(r.Pattern)
	}()
	next.ServeHTTP(w, r)
	if w.mayHaveStopped() {
		w.wroteLate = false
	}
	w.Mark(handled)
	w.Settle(r)
}

// AnswerWith has [Writer.Settle] pass its errors to f, in place of answering in
// plain text.
func (w *Writer) AnswerWith(f func(http.ResponseWriter, *http.Request, error)) { w.answer = f }

// Answer passes err to the function of [Writer.AnswerWith], and reports whether
// there is one.
func (w *Writer) Answer(r *http.Request, err error) bool {
	if w.answer != nil {
		w.answer(w, r, err)
	}
	return w.answer != nil
}

// Settle makes sure that work which was abandoned does not look like a success.
// It is called when a handler has returned. If the request ended early and nothing
// was written, it answers with the reason's status. If the body stopped when the
// request ended, it aborts.
func (w *Writer) Settle(r *http.Request) {
	w.repairPinned()
	if status, _ := w.Sent(); status != 0 && status < http.StatusBadRequest &&
		(w.aborted.Load() || w.problem.Load() && w.under.Header().Get("Content-Type") == ProblemType) {
		w.Abort() // another library recovered the abort, or held back a body that came before the error
	}
	ctx, started := r.Context(), w.Started()
	if started && (ctx.Err() == nil || w.status.Load() == 0 || w.wroteLate || !w.mayBeCutShort()) {
		return
	}
	reason := cmp.Or(w.Ending(ctx), ending.Of(ctx))
	switch {
	case reason == ending.None, started && reason == ending.CallerLeft:
	case w.answer != nil && reason != ending.CallerLeft:
		w.mu.Lock()
		cause := cmp.Or(w.bodyErr, context.Cause(ctx), context.DeadlineExceeded)
		w.mu.Unlock()
		w.answer(w, r, fmt.Errorf("the handler returned without finishing the response: %w", cause))
	case started:
		w.Abort()
	case reason == ending.CallerLeft:
		w.WriteHeader(w.GiveUp())
	default:
		PrepareError(w, r, reason.Status())
		http.Error(w, http.StatusText(reason.Status()), reason.Status())
	}
}

// mayBeCutShort reports whether the response is a 200 whose client could not tell
// that a part is missing. An event stream has no end to miss. Any other success
// reports what was done, and stands.
func (w *Writer) mayBeCutShort() bool {
	h := w.under.Header()
	return cmp.Or(w.status.Load(), http.StatusOK) == http.StatusOK && w.request.Method != http.MethodHead &&
		h.Get("Content-Length") == "" && !strings.HasPrefix(h.Get("Content-Type"), "text/event-stream")
}

// ended returns the error of the handler's context, and does not count as asking.
func (w *Writer) ended() error {
	asked, err := w.asked.Load(), w.handling.Err()
	if err != nil && !asked {
		w.asked.Store(false)
	}
	return err
}

// mayHaveStopped reports whether the handler may have stopped because its context
// ended, whatever it writes. The answer to a write that begins late is believed: it
// may be the only news of the effect.
func (w *Writer) mayHaveStopped() bool {
	return w.asked.Load() && !w.Marked(handled) && (w.wroteInTime || w.request.Method == http.MethodGet)
}

// ProblemType is the media type of an RFC 9457 problem document.
const ProblemType = "application/problem+json"

// NoteProblem notes that a problem document is on its way to w, and must not go out
// under a success status. It may be called from any goroutine.
func (w *Writer) NoteProblem() { w.problem.Store(true) }

// Abort cuts the response short in a way that the client notices. It panics with
// [http.ErrAbortHandler], and may be called from any goroutine.
func (w *Writer) Abort() {
	for layer := w; layer != nil; layer = layer.outer {
		layer.aborted.Store(true)
	}
	w.mu.Lock()
	conn := w.hijacked
	w.mu.Unlock()
	if conn != nil {
		conn.Close() // the server leaves it open, even after a panic
	}
	panic(http.ErrAbortHandler)
}

// SetEnding notes why the request ended, for [Record.Ending]. The first reason stays.
func (rec *Record) SetEnding(reason ending.Reason) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.reason = cmp.Or(rec.reason, reason)
}

// Ending is [ending.OfCancellation] for a context of the request.
//
// The context alone cannot tell. net/http cancels it in the same way when the
// client disconnects, when an upload times out, and when the server's BaseContext
// ends. And a read or a write can fail before the context is cancelled.
//
// A client that is cut off by the write deadline counts as one that left: a client
// that stops reading must not be able to cause Errors.
func (rec *Record) Ending(ctx context.Context) ending.Reason {
	rec.mu.Lock()
	noted, bodyErr := rec.reason, rec.bodyErr
	rec.mu.Unlock()
	switch reason := ending.OfCancellation(ctx); {
	case reason == ending.Shutdown: // it also closes connections
		return reason
	case noted != ending.None:
		return noted
	case errors.Is(bodyErr, os.ErrDeadlineExceeded):
		return ending.SlowUpload
	case rec.Marked(writeFailed):
		return ending.CallerLeft
	case reason == ending.CallerLeft && rec.clientIsThere():
		return ending.Shutdown
	case reason == ending.None && bodyErr != nil:
		if _, ok := errors.AsType[*http.MaxBytesError](bodyErr); ok {
			return ending.LargeUpload
		}
		return ending.BadUpload
	default:
		return reason
	}
}

// disconnectWait is how long the server gets to confirm that a client has gone.
// It does so just after it cancels the context, so the whole wait passes only when
// the client is still there.
const disconnectWait = 100 * time.Millisecond

// clientIsThere reports whether a cancellation is known to come from this side.
func (rec *Record) clientIsThere() bool {
	if rec.first.context.Err() == nil {
		return true
	}
	rec.connect.Do(func() {
		var gone <-chan bool
		rec.mu.Lock()
		if !rec.done && rec.hijacked == nil && !rec.Marked(closeNotified) {
			gone = closeNotify(rec.first.under)
		}
		rec.mu.Unlock()
		if gone == nil {
			return
		}
		select {
		case <-gone:
		case <-time.After(disconnectWait):
			rec.connected = true
		}
	})
	return rec.connected
}

// GiveUp notes that the client has left, and returns the status to write. That is
// 499, for middleware to count, unless the connection is hidden and the server's
// own context may be what ended.
func (rec *Record) GiveUp() (status int) {
	rec.Mark(Left)
	srv, _ := rec.first.context.Value(http.ServerContextKey).(*http.Server)
	if _, seen := Innermost(rec.first.under).(http.Flusher); !seen && srv != nil && srv.BaseContext != nil {
		return http.StatusServiceUnavailable
	}
	return ending.StatusClientLeft
}

// end runs when the first middleware has returned or panicked. It alone touches
// the connection, since the handler may be on another goroutine.
func (w *Writer) end(returned bool) {
	w.mu.Lock()
	w.done = true
	w.mu.Unlock()
	if w.Marked(ReadTimedOut) {
		closeAfterResponse(w.under)
	}
	switch status, _ := w.Sent(); {
	case status == ending.StatusClientLeft && w.Marked(Left):
		// A client that closed only its sending side can still read.
		_ = http.NewResponseController(w.under).SetWriteDeadline(time.Unix(1, 0))
	case !returned && status >= http.StatusOK && !w.request.ProtoAtLeast(1, 1):
		// An HTTP/1.0 body ends where the connection does, so only a reset is an error.
		if conn, _, err := http.NewResponseController(w.under).Hijack(); err == nil {
			reset(conn)
		}
	case w.aborted.Load() && status < http.StatusBadRequest: // a router outside may recover the panic, and end the body cleanly
		_ = http.NewResponseController(w.under).SetWriteDeadline(time.Unix(1, 0))
	}
}

func reset(conn net.Conn) {
	defer conn.Close()
	switch c := conn.(type) {
	case interface{ NetConn() net.Conn }: // beneath TLS, which would announce a clean end
		reset(c.NetConn())
	case *net.TCPConn:
		_ = c.SetLinger(0)
	}
}
