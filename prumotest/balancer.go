package prumotest

import (
	"context"
	"log"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"
)

// A Balancer shares a host's traffic among its replicas. The zero value gives
// each new connection to the next replica in turn (L4).
type Balancer struct {
	// PerRequest makes it a reverse proxy that chooses for each request (L7). It
	// speaks HTTP/1.1 to the replicas, and tries only one. It answers 502 if that
	// one fails to answer, and 503 if it has none.
	PerRequest bool

	// Random chooses a replica at random, as kube-proxy does, instead of in turn.
	Random bool

	// Notice is how long it goes on choosing a replica that is down or stopping.
	// It never notices one that is frozen, slow or answers with errors.
	Notice time.Duration
}

// Balance sets the host's balancer, for the connections that are opened afterwards.
func (h *Host) Balance(b Balancer) {
	h.world.mu.Lock()
	defer h.world.mu.Unlock()
	h.balancer, h.proxy = b, nil
	if b.PerRequest {
		h.proxy = h.newReplica(h.name + "'s balancer")
		h.proxy.start(serving(&http.Server{Handler: h.newProxy()}))
	}
}

// pick returns nil if the balancer knows of no replica that is up.
func (h *Host) pick() *Replica {
	now := h.world.Now()
	up := make([]*Replica, 0, 16)
	for _, r := range h.replicas {
		gone := r.left
		if f := r.active(down, now); f != nil {
			gone = min(gone, f.from)
		}
		if now < later(gone, h.balancer.Notice) {
			up = append(up, r)
		}
	}
	switch {
	case len(up) == 0:
		return nil
	case h.balancer.Random:
		return up[h.random.IntN(len(up))]
	}
	h.turn++
	return up[(h.turn-1)%len(up)]
}

func (h *Host) newProxy() http.Handler {
	type replicaKey struct{}
	transport := h.world.Transport()
	transport.DisableCompression = true
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Context().Value(replicaKey{}).(*Replica).listener.addr.String()
			r.SetXForwarded()
		},
		Transport:  transport,
		ErrorLog:   silentLog(),
		BufferPool: new(copyBuffers),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		h.world.mu.Lock()
		r := h.pick()
		h.world.mu.Unlock()
		if r == nil {
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), replicaKey{}, r)))
	})
}

func silentLog() *log.Logger { return slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) }

// copyBuffers saves the proxy from allocating 32 KiB for each response.
type copyBuffers struct{ pool sync.Pool }

type copyBuffer = [4 << 10]byte

func (p *copyBuffers) Get() []byte {
	if b, ok := p.pool.Get().(*copyBuffer); ok {
		return b[:]
	}
	return new(copyBuffer)[:]
}

func (p *copyBuffers) Put(b []byte) { p.pool.Put((*copyBuffer)(b)) }
