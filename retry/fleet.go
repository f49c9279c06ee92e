package retry

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prumo/prumo/internal/upstream"
)

// A fleet is what a Transport knows about the replicas behind one host.
type fleet struct {
	mu    sync.Mutex
	proto int // the major version of the latest response; 0 before the first
}

func (f *fleet) begin(time.Time, time.Duration) (leave, flush bool) { return false, false }

func (f *fleet) answered(resp *http.Response) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.proto = max(resp.ProtoMajor, 1)
}

func (f *fleet) speaksHTTP1() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.proto == 1
}

func (c *call) bounce(context.Context, *exchange) bool { return false }

// isRefusal reports whether resp comes from a gate, which did no work.
func isRefusal(resp *http.Response) bool {
	return resp.StatusCode == http.StatusServiceUnavailable && resp.Header.Get(upstream.RefusedHeader) != ""
}
