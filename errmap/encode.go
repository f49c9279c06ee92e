package errmap

import (
	"maps"
	"net/http"
)

// callEncode reports whether Encode has answered. It makes sure that a faulty
// Encode cannot turn an error into a 200.
func (m *Mapper) callEncode(w http.ResponseWriter, r *http.Request, resp Response) (answered bool) {
	before := w.Header().Clone()
	ew := &encodeWriter{ResponseWriter: w, status: resp.Status}
	defer func() {
		v := recover()
		if v == http.ErrAbortHandler { //nolint:errorlint // as net/http does
			panic(v)
		}
		if !ew.started {
			clear(w.Header())
			maps.Copy(w.Header(), before)
		}
		if answered = ew.started || v != nil; v != nil {
			m.write(w, r, newPanicError(v), false)
		}
	}()
	setHeaders(w, r, resp)
	resp.Message = resp.text()
	m.Encode(ew, r, resp)
	return
}

// An encodeWriter is the writer that [Mapper.Encode] gets. Its default status
// is the error's, not 200.
type encodeWriter struct {
	http.ResponseWriter
	status  int
	started bool
}

func (w *encodeWriter) WriteHeader(status int) {
	if !w.started {
		w.started = true
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *encodeWriter) Write(p []byte) (int, error) {
	w.WriteHeader(w.status)
	return w.ResponseWriter.Write(p)
}

func (w *encodeWriter) Flush() {
	w.WriteHeader(w.status)
	_ = http.NewResponseController(w.ResponseWriter).Flush() // it fails only if the client has left
}

func (w *encodeWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
