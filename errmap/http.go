package errmap

import (
	"log/slog"
	"net/http"

	"github.com/prumo/prumo/internal/response"
)

// Handler adapts a function that returns an error to [http.Handler]. An error
// goes to [Mapper.Write], and a panic is dealt with as by [Mapper.Recover].
func (m *Mapper) Handler(h func(http.ResponseWriter, *http.Request) error) http.Handler {
	return m.Recover(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.Write(w, r, h(w, r))
	}))
}

// Recover returns a handler that runs next and answers a panic with the
// internal 500, whatever the rules say of its value. The log gets the value
// under "error", and the stack under "stack". A panic with
// [http.ErrAbortHandler] is a request to drop the connection, and passes
// through without being logged.
//
// Recover also watches the response, so that [Mapper.Write] can tell what next
// has already done to it.
func (m *Mapper) Recover(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g := newGuard(w)
		defer func() {
			switch v := recover(); v {
			case nil:
			case http.ErrAbortHandler:
				panic(v)
			default:
				m.Write(g, r, newPanicError(v))
			}
		}()
		next.ServeHTTP(g, r)
	})
}

// Write logs err as [Mapper.Report] does, and sends the response as an RFC 9457
// problem document that may not be cached. For nil it does nothing.
//
// Headers that describe the body which the handler meant to send, such as ETag
// and Content-Disposition, are dropped; others, such as WWW-Authenticate and
// Set-Cookie, stay. Under [Mapper.Handler] or [Mapper.Recover] the former go
// back to what outer middleware had set. Elsewhere, or if w is another wrapper
// around their writer, there is no telling who set them, and only
// Content-Encoding is kept, for a compressor's sake.
//
// Under Handler or Recover, Write also knows when it is too late because the
// response has begun. It then logs the error with "aborted", and panics with
// [http.ErrAbortHandler]: the server drops the connection, and the client gets
// a read error instead of half a body that looks whole. So call Write from the
// handler's own goroutine.
func (m *Mapper) Write(w http.ResponseWriter, r *http.Request, err error) {
	if err == nil {
		return
	}
	ctx := r.Context()
	if response.Started(w) {
		m.report(ctx, "request failed", err, slog.Bool("aborted", true))
		response.Abort(w)
	}

	resp := m.Report(ctx, err)
	var id string
	if m.RequestID != nil {
		id = m.RequestID(ctx)
	}
	resetBodyHeaders(w)
	if resp.Status == http.StatusRequestEntityTooLarge && r.ProtoMajor == 1 {
		// Otherwise the server waits for more of the body before it answers.
		// MaxBytesReader tells it not to, but cannot through a wrapped writer.
		w.Header().Set("Connection", "close")
	}
	writeProblem(w, resp, id)
}
