package prumo

import (
	"net/http"

	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/shed"
)

// Client returns a client for calls to other services. It retries what is safe to
// retry, and sends the id, trace, time left, priority and tenant of the context
// of each call. base makes each attempt. Nil means the service's connection pool.
//
// All of a service's clients share a budget and a breaker for each host. The
// client's Transport is a [*retry.Transport], which you may change before its
// first call.
func (s *Service) Client(base http.RoundTripper) *http.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shared == nil {
		s.shared = retry.NewTransport(nil)
	}
	if base == nil {
		base = s.shared.Base
	}
	t := retry.NewTransport(&logctx.Transport{Base: &shed.Transport{Base: base}})
	t.Hosts = s.shared.Hosts
	for _, f := range s.onClient {
		f(t)
	}
	if !s.started {
		s.clients = append(s.clients, t)
	}
	return &http.Client{Transport: t}
}

// EachClient calls f with the transport of every client of s: at once for those
// that exist, and later for new ones. It is for metrics, and for settings that all
// clients need. f must not call s. EachClient panics if the service has started.
func (s *Service) EachClient(f func(*retry.Transport)) {
	s.beforeStart("EachClient's function", func() {
		for _, t := range s.clients {
			f(t)
		}
		s.onClient = append(s.onClient, f)
	})
}

// sharedTransport has the pool and the hosts of the clients. It is nil if there are none.
func (s *Service) sharedTransport() *retry.Transport {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shared
}
