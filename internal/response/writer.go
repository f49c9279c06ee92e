package response

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/prumo/prumo/internal/upstream"
)

// A Writer passes everything on to the ResponseWriter beneath it, and notes what
// was sent. Like any ResponseWriter, it belongs to the handler's goroutine.
//
// It always has the optional methods, because some frameworks assert them
// without checking. Where the connection cannot do one, as with Hijack on
// HTTP/2, the method reports [http.ErrNotSupported].
type Writer struct {
	*Record
	under   http.ResponseWriter
	outer   *Writer // beneath under, if that passes the same response on
	context writerContext

	header, requestHeader http.Header // only to recognise the request
	encoding              []string    // the Content-Encoding that outer middleware set

	status           atomic.Int32
	problem, aborted atomic.Bool
	bytes            int64

	private     *http.Request   // the latest copy, until a handler from outside the module gets it
	handling    context.Context // of the innermost call of Serve
	wroteInTime bool
	wroteLate   bool // after that context ended
	answer      func(http.ResponseWriter, *http.Request, error)
	stall       stallLimit
	pinned      pinnedHeader
}

func (w *Writer) init(rec *Record, under http.ResponseWriter, r *http.Request) {
	w.Record, w.under, w.handling = rec, under, r.Context()
	w.context = writerContext{r.Context(), w}
	w.header, w.requestHeader = under.Header(), r.Header
	w.encoding = w.header["Content-Encoding"]
}

func (w *Writer) isFirst() bool { return w == &w.first }

// Sent returns the final status, or 0 if there is none yet, and the number of
// body bytes written. A connection hijacked without a status counts as 101.
func (w *Writer) Sent() (status int, bytes int64) { return int(w.status.Load()), w.bytes }

// Started reports whether the status can no longer change. It may be called from
// any goroutine.
func (w *Writer) Started() bool {
	return w.status.Load() != 0 || w.outer != nil && w.outer.Started()
}

func (w *Writer) start(status int) {
	w.status.CompareAndSwap(0, int32(status)) //nolint:gosec // a status has three digits
}

// Unwrap is for [http.ResponseController].
func (w *Writer) Unwrap() http.ResponseWriter { return w.under }

// Innermost returns the last writer that w unwraps to, or w if it wraps none.
func Innermost(w http.ResponseWriter) http.ResponseWriter {
	for {
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return w
		}
		w = wrapper.Unwrap()
	}
}

// Header implements [http.ResponseWriter].
func (w *Writer) Header() http.Header {
	h := w.under.Header()
	if w.pinned.sentIn1xx || w.status.Load() == http.StatusSwitchingProtocols {
		w.pinned.repair(h)
	}
	return h
}

// WriteHeader implements [http.ResponseWriter].
//
// Once the request's context has ended, a 200 waits for the first write. gin sends
// one for every handler that wrote nothing, even if it abandoned its work.
func (w *Writer) WriteHeader(status int) {
	if status == http.StatusOK && w.ended() != nil {
		return
	}
	w.repairPinned()
	if status >= http.StatusBadRequest && !w.Marked(Shed) {
		delete(w.under.Header(), upstream.RefusedHeader) // a proxy has copied it from the next hop
	}
	w.under.WriteHeader(status)
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.start(status)
	} else {
		w.pinned.sentIn1xx = len(w.under.Header()[w.pinned.name]) > 0
	}
}

// Write implements [http.ResponseWriter].
func (w *Writer) Write(p []byte) (int, error) { return write(w, p, io.Writer.Write) }

// WriteString implements [io.StringWriter].
func (w *Writer) WriteString(s string) (int, error) { return write(w, s, io.WriteString) }

func write[T []byte | string](w *Writer, data T, to func(io.Writer, T) (int, error)) (written int, err error) {
	late := w.ended()
	if late == nil {
		w.wroteInTime = true
		w.asked.Store(false)
	} else if w.mayHaveStopped() && w.mayBeCutShort() {
		return 0, late // perhaps the last flush of a loop
	}
	mayStall := w.stall.on && w.bytes+int64(len(data)) > buffered
	defer w.beforeWrite(mayStall || !w.stall.on).Resume()
	w.start(http.StatusOK)
	if mayStall {
		defer w.endStall()
	}
	for {
		piece := data[written:]
		if mayStall {
			piece = piece[:min(len(piece), Piece)]
			w.startStall()
		}
		n, err := to(w.under, piece)
		if written += n; err != nil || n < len(piece) || written == len(data) {
			// A write during which the context ends is probably not the last that was
			// planned, unless it is most of the body.
			w.wroteLate = w.wroteLate || late != nil || int64(written) > w.bytes && w.ended() != nil
			w.afterWrite(w.bytes+int64(len(data)), err)
			w.bytes += int64(written)
			return written, err
		}
	}
}

// ReadFrom implements [io.ReaderFrom], which chi's wrapper needs in order to keep
// Hijack. It does not use sendfile, under which neither the time spent in src
// nor the client's progress could be seen.
func (w *Writer) ReadFrom(src io.Reader) (int64, error) { return io.Copy(struct{ io.Writer }{w}, src) }

// Flush implements [http.Flusher].
func (w *Writer) Flush() { _ = w.FlushError() }

// FlushError is for [http.ResponseController].
func (w *Writer) FlushError() error {
	defer w.beforeWrite(true).Resume()
	w.startStall()
	defer w.endStall()
	err := http.NewResponseController(w.under).Flush()
	if !errors.Is(err, http.ErrNotSupported) {
		w.start(http.StatusOK)
		w.afterWrite(0, err)
	}
	return err
}

// beforeWrite begins a wait, if w is the writer that waits for the client.
func (w *Writer) beforeWrite(mayBlock bool) Paused {
	w.repairPinned()
	if !mayBlock || !w.isFirst() {
		return nil
	}
	return w.pause()
}

// afterWrite notes how a write went, which was to bring the body to size bytes.
// Unless the handler misused the writer, a failure means that the client has gone.
func (w *Writer) afterWrite(size int64, err error) {
	if err == nil || !w.isFirst() || errors.Is(err, http.ErrBodyNotAllowed) || errors.Is(err, http.ErrHijacked) || errors.Is(err, http.ErrHandlerTimeout) {
		return
	}
	if declared, err := strconv.ParseInt(w.under.Header().Get("Content-Length"), 10, 64); err != nil || size <= declared {
		w.Mark(writeFailed)
	}
}

// Hijack implements [http.Hijacker].
func (w *Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buf, err := http.NewResponseController(w.under).Hijack()
	if err != nil {
		return nil, nil, err
	}
	w.start(http.StatusSwitchingProtocols)
	w.stall.replace()
	if w.isFirst() {
		w.mu.Lock()
		w.hijacked = conn
		w.mu.Unlock()
		for _, h := range w.holding() {
			h.Hijacked()
		}
	}
	return conn, buf, nil
}

// CloseNotify implements the deprecated http.CloseNotifier, on which gin's
// streaming depends. With no such writer beneath, the channel never fires.
func (w *Writer) CloseNotify() <-chan bool {
	w.Mark(closeNotified)
	return closeNotify(w.under)
}

func closeNotify(w http.ResponseWriter) <-chan bool {
	if n, ok := Innermost(w).(interface{ CloseNotify() <-chan bool }); ok {
		return n.CloseNotify()
	}
	return nil
}
