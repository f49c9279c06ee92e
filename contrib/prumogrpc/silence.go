package prumogrpc

import (
	"sync"
	"time"
)

// silenceMemory is the least time for which a method is remembered. An open breaker
// sends probes far more often.
const silenceMemory = 5 * time.Second

type targetMethod struct{ target, method string }

// silentMethods remembers the methods whose calls got no answer lately. One busy
// method that hangs opens its target's breaker, and that must not stop the others.
type silentMethods struct {
	mu                sync.Mutex
	current, previous map[targetMethod]bool
	began             time.Time // when current did
}

func (s *silentMethods) add(m targetMethod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetOld()
	s.current[m] = true
}

func (s *silentMethods) has(m targetMethod) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetOld()
	return s.current[m] || s.previous[m]
}

func (s *silentMethods) forgetOld() {
	age := time.Since(s.began)
	if age < silenceMemory {
		return
	}
	s.current, s.previous, s.began = map[targetMethod]bool{}, s.current, time.Now()
	if age >= 2*silenceMemory {
		s.previous = nil
	}
}
