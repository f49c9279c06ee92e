package prumogrpc_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/retry"
)

// A gRPC server hangs up on a client that pings too often. This test is of package
// retry, and is here because it needs grpc-go.
func TestLongCallThroughThePoolOfRetry(t *testing.T) {
	for _, length := range []time.Duration{time.Minute, time.Hour} {
		t.Run(length.String(), func(t *testing.T) {
			prumotest.Run(t, func(t *testing.T, w *prumotest.World) {
				server := grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { time.Sleep(length); return nil }))
				defer server.Stop()
				l := w.Listen("reports")
				go func() { _ = server.Serve(l) }()

				transport := retry.NewTransport(nil)
				transport.Policy.AttemptTimeout = 2 * length
				pool := transport.Base.(*http.Transport)
				pool.DialContext, pool.Proxy, pool.Protocols = w.Dial, nil, new(http.Protocols)
				pool.Protocols.SetUnencryptedHTTP2(true)

				emptyMessage := bytes.NewReader(make([]byte, 5))
				req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://reports/reports.Reports/Build", emptyMessage)
				req.Header.Set("Content-Type", "application/grpc")
				resp, err := transport.RoundTrip(req)
				if err != nil {
					t.Fatalf("after %v: %v", w.Now(), err)
				}
				defer resp.Body.Close()
				if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.Header.Get("Grpc-Status") != "0" {
					t.Errorf("got the headers %v and the error %v, want the status 0", resp.Header, err)
				}
			})
		})
	}
}
