package errmap

import (
	"net/http"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/response"
)

// Handler adapts a function that returns an error to [http.Handler]. An error
// goes to [Mapper.Write], and a panic is handled as by [Mapper.Recover].
func (m *Mapper) Handler(h func(http.ResponseWriter, *http.Request) error) http.Handler {
	return m.Recover(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.Write(w, r, h(w, r))
	}))
}

// Recover returns a handler that runs next and answers a panic with the internal
// 500. Rules do not apply to the panic's value. A panic with
// [http.ErrAbortHandler] passes through, and is not logged.
//
// If the request ends early and next returns without finishing its response,
// Recover passes that to [Mapper.Write] as an error.
func (m *Mapper) Recover(next http.Handler) http.Handler {
	write := m.Write
	return response.Wrap(func(w *response.Writer, r *http.Request) {
		w.AnswerWith(write)
		defer func() {
			switch v := recover(); v {
			case nil:
			case http.ErrAbortHandler:
				panic(v)
			default:
				m.Write(w, r, newPanicError(v))
			}
		}()
		w.Serve(next, r)
	})
}

// Write logs err as [Mapper.Report] does, and sends the response as an RFC 9457
// problem document that may not be cached, or through [Mapper.Encode]. For nil
// it does nothing. If the request ended early and no rule matches, the status is:
//
//	the client left, or stopped reading                 499, for logs and metrics only
//	the body was too slow, too large, or broken         408, 413, 400
//	the context was cancelled, but the client is there  503
//
// Write removes the headers that describe the body which the handler meant to
// send, such as ETag. Other headers stay, such as Set-Cookie.
//
// If the response has started, Write panics with [http.ErrAbortHandler], so that
// the client's read fails. It can know that only inside middleware of this
// module, such as [Mapper.Recover].
func (m *Mapper) Write(w http.ResponseWriter, r *http.Request, err error) {
	if err == nil {
		return
	}
	if response.Of(w, r) != nil {
		m.write(w, call{ctx: r.Context(), r: r}, err, m.Encode != nil)
		return
	}
	response.Wrap(func(w *response.Writer, r *http.Request) {
		m.write(w, call{ctx: r.Context(), r: r, unwatched: true}, err, m.Encode != nil)
	}).ServeHTTP(w, r)
}

func (m *Mapper) write(w http.ResponseWriter, c call, err error, encode bool) {
	r, near := c.r, response.Of(w, c.r)
	c.record = near.Record
	out := m.outcomeOf(c, err)
	out.aborted = near.Started()
	var extra []byte
	if !encode && len(out.resp.Extra) > 0 {
		extra, out.extraErr = encodeExtra(out.resp.Extra)
	}
	m.logRequest(c, out)

	resp := out.resp
	if resp.Status == ending.StatusClientLeft {
		resp.Status = near.GiveUp()
	}
	if out.aborted {
		near.Abort()
	}
	if encode {
		if m.callEncode(w, r, resp) {
			return
		}
		extra, _ = encodeExtra(resp.Extra)
	}
	near.NoteProblem()
	setHeaders(w, r, resp)
	var id string
	if m.RequestID != nil {
		id = m.RequestID(c.ctx)
	}
	writeDocument(w, resp, id, extra)
}

// The errors that [Mapper.Mux] reports. With no rule, ErrNoRoute is a 404 and
// ErrWrongMethod is a 405. A rule can add a message or a code.
var (
	ErrNoRoute     error = &routeError{http.StatusNotFound, "no route matches the path"}
	ErrWrongMethod error = &routeError{http.StatusMethodNotAllowed, "no route matches the method"}
)

type routeError struct {
	status int
	text   string
}

func (e *routeError) Error() string            { return e.text }
func (e *routeError) publicResponse() Response { return Response{Status: e.status} }

// Mux returns a handler that serves mux, but passes the mux's own 404 and 405
// to [Mapper.Write], as [ErrNoRoute] and [ErrWrongMethod]. The Allow header,
// redirects, and whatever a registered handler writes stay as they are.
//
// A mux that is nested in another needs its own call of Mux.
func (m *Mapper) Mux(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern != "" {
			mux.ServeHTTP(w, r) // only this sets the request's pattern and path values
			return
		}
		unrouted := &unroutedWriter{ResponseWriter: w}
		mux.ServeHTTP(unrouted, r)
		m.Write(w, r, unrouted.err)
	})
}

// An unroutedWriter intercepts a 404 or 405, and passes a redirect on.
type unroutedWriter struct {
	http.ResponseWriter
	err error
}

func (w *unroutedWriter) WriteHeader(status int) {
	switch status {
	case http.StatusNotFound:
		w.err = ErrNoRoute
	case http.StatusMethodNotAllowed:
		w.err = ErrWrongMethod
	default:
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *unroutedWriter) Write(p []byte) (int, error) {
	if w.err != nil {
		return len(p), nil //nolint:nilerr // w.err is not a failure to write
	}
	return w.ResponseWriter.Write(p)
}
