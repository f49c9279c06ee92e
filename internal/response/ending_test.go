package response_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/prumo/prumo/internal/ending"
	"github.com/prumo/prumo/internal/response"
)

// An exchange is one request on a real server, as its handler sees it.
type exchange struct {
	t       *testing.T
	w       *response.Writer
	r       *http.Request
	server  *httptest.Server
	hangUp  func()
	endBase context.CancelCauseFunc
}

func (x *exchange) cancelled() error {
	<-x.r.Context().Done()
	return x.r.Context().Err()
}

func (x *exchange) readBody() error {
	_, err := io.Copy(io.Discard, x.r.Body)
	return err
}

func (x *exchange) timeOutUpload() error {
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(time.Millisecond))
	return x.readBody()
}

func (x *exchange) writeUntilFailure() (err error) {
	for chunk := make([]byte, 32<<10); err == nil; {
		_, err = x.w.Write(chunk)
	}
	return err
}

// copyFile sends a file that is larger than the buffers of any socket.
func (x *exchange) copyFile(onceStarted func()) error {
	const size = 256 << 20
	file, err := os.Create(filepath.Join(x.t.TempDir(), "file"))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(size); err != nil {
		return err
	}
	x.w.Header().Set("Content-Length", fmt.Sprint(size))
	x.w.Flush()
	onceStarted()
	_, err = io.Copy(x.w, file)
	return err
}

// otherSocketError returns a real timeout of a connection that is not the client's.
func (x *exchange) otherSocketError() error {
	conn, err := net.Dial("tcp", x.server.Listener.Addr().String())
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now())
	_, err = conn.Read(make([]byte, 1))
	return err
}

var errBug = errors.New("bug")

func asText(err error) error { return fmt.Errorf("failed: %v", err) } //nolint:errorlint // as some handlers do

// reasonOf serves one request, and returns what Ending says after the
// handler. If upload is set, the client sends part of a body and then stalls.
func reasonOf(t *testing.T, http2, upload bool, handler func(*exchange) error) (ending.Reason, error) {
	base, endBase := context.WithCancelCause(context.Background())
	defer endBase(nil)
	ctx, cancel := context.WithCancel(t.Context())
	body, feed := io.Pipe()
	hangUp := func() { cancel(); feed.CloseWithError(context.Canceled) }

	var (
		reason ending.Reason
		err    error
		served = make(chan struct{})
		server = httptest.NewUnstartedServer(nil)
	)
	server.Config.Handler = response.Wrap(func(w *response.Writer, r *http.Request) {
		defer close(served)
		err = handler(&exchange{t, w, r, server, hangUp, endBase})
		if reason = w.Ending(r.Context()); reason == ending.BadUpload && ctx.Err() != nil {
			<-r.Context().Done() // HTTP/2 fails the read an instant before it cancels
			reason = w.Ending(r.Context())
		}
	})
	server.Config.BaseContext = func(net.Listener) context.Context { return base }
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	if server.EnableHTTP2 = http2; http2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	defer server.Close()

	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
	if upload {
		req.Body = body
		go fmt.Fprint(feed, "part")
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if resp, err := server.Client().Do(req); err == nil {
			<-ctx.Done()
			resp.Body.Close()
		}
	}()
	<-served
	hangUp()
	<-answered
	return reason, err
}

func TestEnding(t *testing.T) {
	expireWrites := func(x *exchange) { _ = http.NewResponseController(x.w).SetWriteDeadline(time.Now()) }
	tests := []struct {
		name      string
		upload    bool
		onlyHTTP1 bool
		handler   func(*exchange) error
		want      ending.Reason
	}{
		{name: "a bug", handler: func(*exchange) error { return errBug }},
		{name: "a cancellation from elsewhere", handler: func(*exchange) error { return context.Canceled }},
		{name: "a timeout of another socket", upload: true, handler: (*exchange).otherSocketError},
		{name: "a timeout of another socket, as text", upload: true, handler: func(x *exchange) error {
			_, _ = io.ReadFull(x.r.Body, make([]byte, len("part")))
			return asText(x.otherSocketError())
		}},
		{name: "a write past Content-Length", handler: func(x *exchange) error {
			x.w.Header().Set("Content-Length", "1")
			return x.writeUntilFailure()
		}},
		{name: "a body with 204", handler: func(x *exchange) error { x.w.WriteHeader(http.StatusNoContent); return x.writeUntilFailure() }},
		{name: "a stream error of an upstream", upload: true, handler: func(*exchange) error {
			return fmt.Errorf("stream error: stream ID 1; CANCEL: %w", errBug)
		}},
		{name: "the source of a copy fails", handler: func(x *exchange) error {
			x.w.Header().Set("Content-Length", "9999")
			_, err := x.w.ReadFrom(io.MultiReader(strings.NewReader(strings.Repeat("x", 600)), iotest.ErrReader(x.otherSocketError())))
			return err
		}},

		{name: "a hang-up", want: ending.CallerLeft, handler: func(x *exchange) error { x.hangUp(); return x.cancelled() }},
		{name: "a hang-up and no error", want: ending.CallerLeft, handler: func(x *exchange) error { x.hangUp(); _ = x.cancelled(); return nil }},
		{name: "a hang-up during an upload", upload: true, want: ending.CallerLeft, handler: func(x *exchange) error { x.hangUp(); return x.readBody() }},
		{name: "a lost connection during an upload", upload: true, want: ending.CallerLeft, handler: func(x *exchange) error {
			x.server.CloseClientConnections()
			x.hangUp()
			return x.readBody()
		}},
		{name: "a hang-up during writes", want: ending.CallerLeft, handler: func(x *exchange) error { x.hangUp(); return x.writeUntilFailure() }},
		{name: "a hang-up during writes, as text, with the body unread", upload: true, want: ending.CallerLeft, handler: func(x *exchange) error {
			_ = http.NewResponseController(x.w).EnableFullDuplex()
			x.hangUp()
			return asText(x.writeUntilFailure())
		}},
		{name: "a hang-up during a file copy", want: ending.CallerLeft, handler: func(x *exchange) error { return x.copyFile(x.hangUp) }},
		{name: "a hang-up during a file copy, as text", want: ending.CallerLeft, handler: func(x *exchange) error { return asText(x.copyFile(x.hangUp)) }},

		{name: "a slow upload", upload: true, want: ending.SlowUpload, handler: func(x *exchange) error { return fmt.Errorf("x: %w", x.timeOutUpload()) }},
		{name: "a slow upload, as text", upload: true, want: ending.SlowUpload, handler: func(x *exchange) error { return asText(x.timeOutUpload()) }},
		{name: "a slow upload, as text, with the body closed", upload: true, want: ending.SlowUpload, handler: func(x *exchange) error {
			defer x.r.Body.Close()
			return asText(x.timeOutUpload())
		}},
		{name: "a slow upload, as the context's error", upload: true, onlyHTTP1: true, want: ending.SlowUpload, handler: func(x *exchange) error {
			_ = x.timeOutUpload()
			return x.cancelled()
		}},
		{name: "a recorded reason", want: ending.SlowUpload, handler: func(x *exchange) error { x.w.SetEnding(ending.SlowUpload); return errBug }},

		{name: "the write deadline", want: ending.CallerLeft, handler: func(x *exchange) error { expireWrites(x); return asText(x.writeUntilFailure()) }},
		{name: "the write deadline during a file copy", want: ending.CallerLeft, handler: func(x *exchange) error {
			return x.copyFile(func() { expireWrites(x) })
		}},

		{name: "the base context ends", want: ending.Shutdown, handler: func(x *exchange) error { x.endBase(nil); return x.cancelled() }},
		{name: "the base context ends during an upload", upload: true, want: ending.Shutdown, handler: func(x *exchange) error { x.endBase(errBug); return x.cancelled() }},
		{name: "a shutdown that closes the connection", upload: true, want: ending.Shutdown, handler: func(x *exchange) error {
			x.endBase(ending.ErrShutdown)
			x.server.CloseClientConnections()
			return x.readBody()
		}},
	}
	for _, tt := range tests {
		for protocol, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
			if http2 && tt.onlyHTTP1 {
				continue
			}
			t.Run(tt.name+"/"+protocol, func(t *testing.T) {
				t.Parallel()
				if got, err := reasonOf(t, http2, tt.upload, tt.handler); got != tt.want {
					t.Errorf("after %v, Ending = %d, want %d", err, got, tt.want)
				}
			})
		}
	}
}

func TestEndOfTheServersContextIs503OnAHiddenConnection(t *testing.T) {
	base, endBase := context.WithCancel(t.Context())
	defer endBase()
	h := response.Wrap(func(w *response.Writer, r *http.Request) {
		endBase()
		<-r.Context().Done()
		w.Settle(r)
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.ServeHTTP(bare{w}, r) }))
	server.Config.BaseContext = func(net.Listener) context.Context { return base }
	server.Start()
	defer server.Close()
	resp, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("status = %d, want 503", resp.StatusCode)
	}
}
