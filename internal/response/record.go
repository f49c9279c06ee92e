// Package response keeps the state of an HTTP request that several packages
// need: one [Record], in the request's context, and one wrapper around the
// ResponseWriter. Whichever middleware comes first makes both, through [Wrap].
package response

import (
	"context"
	"net"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prumo/prumo/internal/ending"
)

// A Record is what the packages know about one request. It is safe for
// concurrent use.
type Record struct {
	// These share the record's allocation.
	first   Writer // the writer nearest to the client
	request http.Request
	body    body
	holder  [1]Holder

	marks   atomic.Uint32
	asked   atomic.Bool // the handler has consulted its context since it last wrote in time
	connect sync.Once   // guards connected
	// connected is set if the client was found to be there after a cancellation.
	connected bool

	mu           sync.Mutex
	holders      []Holder
	route        string
	own, allowed time.Duration
	deadline     time.Time // the end of allowed
	reason       ending.Reason
	bodyErr      error
	hijacked     net.Conn
	done         bool // the first middleware has returned
}

// Wrap returns a handler that calls f with the request's writer, and with a
// request that has the record in its context.
//
// Where another library has wrapped the writer, f gets a new Writer for the same
// record. That wrapper may hold back what it is given, so only a Writer above it
// can tell that the response has started.
func Wrap(f func(*Writer, *http.Request)) http.Handler { return layer(f) }

// A layer is middleware of this module.
type layer func(*Writer, *http.Request)

func (f layer) ServeHTTP(under http.ResponseWriter, r *http.Request) {
	if w, ok := under.(*Writer); ok {
		w.private = nil // the caller is not Serve
		f(w, r)
		return
	}
	w := begin(under, r)
	inner, returned := w.private, false
	defer func() {
		CopyBack(r, inner)
		if w.isFirst() {
			w.end(returned)
		}
	}()
	f(w, inner)
	returned = true
}

func begin(under http.ResponseWriter, r *http.Request) *Writer {
	if outer := Of(under, r); outer != nil {
		w := new(Writer)
		w.init(outer.Record, under, r)
		w.answer = outer.answer
		if sameMap(w.header, outer.header) {
			w.outer = outer
		}
		w.Copy(&w.context, r)
		return w
	}
	rec := new(Record)
	rec.holders = rec.holder[:0]
	rec.first.init(rec, under, r)
	// The server looks at the type of its own request's Body, so only a copy changes.
	rec.request = *r.WithContext(&rec.first.context)
	if r.Body != nil && r.Body != http.NoBody && r.ContentLength != 0 {
		rec.body = body{r.Body, rec}
		SetBody(&rec.request, &rec.body)
	}
	rec.first.private = &rec.request
	return &rec.first
}

// Copy is r.WithContext for a layer that passes the result to [Writer.Serve].
func (w *Writer) Copy(ctx context.Context, r *http.Request) *http.Request {
	w.private = r.WithContext(ctx)
	return w.private
}

// WithValues is [Writer.Copy] for a context that only adds values to r's. If r is
// a copy that only layers have seen, it changes r and saves another.
//
//go:noinline // its temporary request would stay on the stack beneath the handler
func (w *Writer) WithValues(ctx context.Context, r *http.Request) *http.Request {
	if r != w.private {
		return w.Copy(ctx, r)
	}
	*r = *r.WithContext(ctx)
	return r
}

// CopyBack copies to outer what a handler set on inner, a middleware's copy of
// the request. Logging and tracing middleware read the pattern, and the server
// deletes the temporary files of the form.
func CopyBack(outer, inner *http.Request) {
	if outer.Pattern != inner.Pattern {
		outer.Pattern = inner.Pattern
	}
	if outer.MultipartForm != inner.MultipartForm {
		outer.MultipartForm = inner.MultipartForm
	}
}

// A writerContext is context.WithValue for a Writer, without the allocation.
type writerContext struct {
	context.Context
	writer *Writer
}

type writerKey struct{}

func (c *writerContext) Value(key any) any {
	if key == (writerKey{}) {
		return c.writer
	}
	return c.Context.Value(key)
}

// From returns the record of the request that ctx belongs to, or nil.
func From(ctx context.Context) *Record {
	if w, ok := ctx.Value(writerKey{}).(*Writer); ok {
		return w.Record
	}
	return nil
}

// Of returns the Writer that is nearest beneath w, or nil if r has none.
//
// A handler may make up another request with its own context, as a batch
// endpoint does. That request shares neither header map, and so has no Writer.
func Of(w http.ResponseWriter, r *http.Request) *Writer {
	if w, ok := w.(*Writer); ok {
		return w
	}
	near, ok := r.Context().Value(writerKey{}).(*Writer)
	if ok && (sameMap(r.Header, near.requestHeader) || sameMap(w.Header(), near.header)) {
		return near
	}
	return nil
}

func sameMap(a, b http.Header) bool {
	return a != nil && reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}

// A Mark is a fact about a request.
type Mark uint32

// The marks.
const (
	Shed         Mark = 1 << iota // the response is a [Refusal]
	Expected                      // a 5xx needs no Error line of its own
	Left                          // the response was given up because the client left
	ReadsLimited                  // the connection has a read deadline from [Record.LimitReads]
	ReadTimedOut                  // which spoils an HTTP/1 connection for later requests
	writeFailed
	handled       // the innermost handler has returned
	closeNotified // the handler has the channel of CloseNotify
)

// Mark notes a fact. rec may be nil.
func (rec *Record) Mark(m Mark) {
	if rec != nil {
		rec.marks.Or(uint32(m))
	}
}

// Marked reports whether any of the facts in m was noted.
func (rec *Record) Marked(m Mark) bool { return Mark(rec.marks.Load())&m != 0 }

// SetRoute names the request's route, for the log. It ignores "". [Writer.Serve]
// calls it with the request's Pattern.
func (rec *Record) SetRoute(route string) {
	if route != "" {
		rec.mu.Lock()
		defer rec.mu.Unlock()
		rec.route = route
	}
}

// Route returns the latest name of the route, or "". rec may be nil.
func (rec *Record) Route() string {
	if rec == nil {
		return ""
	}
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.route
}

// A Holder keeps something for a request that others wait for, as a gate keeps a
// slot. Its methods may be called from any goroutine, even after the handler has
// returned.
type Holder interface {
	// Pause and Resume surround each wait that is not the request's own work, such
	// as a read of the body or a write of the response. Waits may overlap.
	Pause()
	Resume()

	// Hijacked is called when the handler has taken over the connection.
	Hijacked()
}

// AddHolder tells h of the request's waits from now on.
func (rec *Record) AddHolder(h Holder) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.holders = append(rec.holders, h)
}

// Paused is the holders that were told of a wait.
type Paused []Holder

// pause begins a wait that is not work.
func (rec *Record) pause() Paused {
	holders := rec.holding()
	for _, h := range holders {
		h.Pause()
	}
	return holders
}

// Resume ends the wait.
func (p Paused) Resume() {
	for _, h := range p {
		h.Resume()
	}
}

// StandAside gives up at once all that the request of ctx holds, for a wait that
// may be long and may end the request. If the request must work again, back queues
// for it, and may be refused. A [Holder] takes part if it has such a method.
func StandAside(ctx context.Context) (back func(context.Context) error) {
	var backs []func(context.Context) error
	for _, h := range From(ctx).holding() {
		if h, ok := h.(interface {
			StandAside() func(context.Context) error
		}); ok {
			backs = append(backs, h.StandAside())
		}
	}
	return func(ctx context.Context) error {
		for _, back := range backs {
			if err := back(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// holding returns the holders, outermost first. rec may be nil.
func (rec *Record) holding() []Holder {
	if rec == nil {
		return nil
	}
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.holders
}
