package prumotest

import (
	"cmp"
	"net/http"
	"sync"
)

// A spy records what the service writes to its log and sends to its dependencies.
// A nil spy records nothing.
type spy struct {
	mu sync.Mutex
	traces
	keys                     map[string]bool
	hostEffects, portEffects int
	loseAt                   string // the dependency whose next effect loses its answer
}

// traces are what requests have left behind.
type traces struct {
	log     []byte
	headers map[string][]http.Header // of the requests to each host
}

// The review reads only the traces of single requests, so those of a load are dropped.
const (
	maxLog     = 1 << 20
	maxHeaders = 100
)

func (s *spy) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.log) < maxLog {
		s.log = append(s.log, b...)
	}
	return len(b), nil
}

// take returns the traces since it was last called.
func (s *spy) take() traces {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.traces
	s.traces = traces{}
	return taken
}

func (s *spy) arrived(host string, req *http.Request) {
	s.record(func() {
		if s.headers == nil {
			s.headers = map[string][]http.Header{}
		}
		if len(s.headers[host]) < maxHeaders {
			s.headers[host] = append(s.headers[host], req.Header.Clone())
		}
	})
}

// served counts a request's effect, and reports whether to lose its answer.
func (s *spy) served(host string, req *http.Request) (lose bool) {
	if idempotent(req.Method) {
		return false
	}
	s.record(func() {
		key := cmp.Or(req.Header.Get(keyHeader), req.Header.Get("X-"+keyHeader))
		scoped := host + " " + req.URL.Path + " " + key
		if key == "" || !s.keys[scoped] {
			s.hostEffects++
		}
		if s.keys == nil {
			s.keys = map[string]bool{}
		}
		s.keys[scoped] = true
		lose = s.loses(host)
	})
	return lose
}

// done is served for a port.
func (s *spy) done(port string) (lose bool) {
	s.record(func() {
		s.portEffects++
		lose = s.loses(port)
	})
	return lose
}

func (s *spy) loses(name string) bool {
	if s.loseAt != name {
		return false
	}
	s.loseAt = ""
	return true
}

func (s *spy) record(f func()) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		f()
	}
}
