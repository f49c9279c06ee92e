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

// Recover returns a handler that runs next and answers a panic with the
// internal 500. Rules do not apply to the panic's value. The log gets the value
// under "error", and the stack under "stack". A panic with
// [http.ErrAbortHandler] asks the server to drop the connection, so it passes
// through and is not logged.
//
// Recover also wraps the ResponseWriter, so that [Mapper.Write] can tell whether
// the response has started.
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
// it does nothing. Call it on the handler's own goroutine.
//
// net/http cancels a request's context in the same way for several causes. Write
// also looks at the error and the connection to tell them apart. If no rule
// matches, the status is:
//
//	the client disconnected, or WriteTimeout cut it off   499
//	reading the request's body timed out                  408
//	the context was cancelled, but the client is there    503
//
// The 503 happens when the server's BaseContext ends, for example, and Write may
// take 100 ms to confirm it. A 499 is not sent: only logs and outer middleware see
// it. If a rule gives 499 while the client is still there, the status is 503.
//
// Write removes the headers that describe the body which the handler meant to
// send, such as ETag and Content-Disposition. Other headers stay, such as
// WWW-Authenticate and Set-Cookie. If w is the writer of [Mapper.Handler] or
// [Mapper.Recover], the body headers that outer middleware had set are restored.
// With any other writer, Write cannot know who set them. It then keeps only
// Content-Encoding, which compression middleware needs.
//
// Inside Handler or Recover, Write also knows if the response has already
// started. It then logs the error with "aborted", and panics with
// [http.ErrAbortHandler]. The server drops the connection, so the client gets a
// read error and cannot mistake half a body for a whole one.
func (m *Mapper) Write(w http.ResponseWriter, r *http.Request, err error) {
	if err != nil {
		m.write(w, r, err, m.Encode != nil)
	}
}

func (m *Mapper) write(w http.ResponseWriter, r *http.Request, err error, encode bool) {
	near := response.Of(w, r)
	if near == nil { // no middleware has made the record
		response.Wrap(func(w *response.Writer, r *http.Request) { m.write(w, r, err, encode) }).ServeHTTP(w, r)
		return
	}
	c := call{r.Context(), near.Record, r}
	out := m.outcomeOf(c, err)
	out.aborted = near.Started()
	var extra []byte
	if !encode {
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
	writeDocument(w, resp, m.requestID(r), extra)
}

func (m *Mapper) requestID(r *http.Request) string {
	if m.RequestID == nil {
		return ""
	}
	return m.RequestID(r.Context())
}
