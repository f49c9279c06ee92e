package response

import (
	"net/http"
	"sync"
	"time"
)

const (
	// StallTimeout is the time that a client has to take each Piece of a response,
	// under [Writer.LimitStalls].
	StallTimeout = 30 * time.Second

	// Piece is the most that is written under one deadline.
	Piece = 16 << 10

	// net/http holds back this much of a response, so writing it cannot block.
	buffered = 2 << 10
)

// A stallLimit fails a write that its client does not read. Server.WriteTimeout
// cannot do that: it limits the whole response, and so cuts off streams and slow
// clients too.
type stallLimit struct {
	on bool

	mu       sync.Mutex // another goroutine may set a deadline, to interrupt a write
	replaced bool       // by the user's deadline, or by a hijack
}

// LimitStalls gives each write and flush a deadline, while the response has none
// of the user's. w must be directly on the server's writer.
func (w *Writer) LimitStalls(hasDeadline bool) { w.stall.on, w.stall.replaced = true, hasDeadline }

// LimitsStalls reports whether that limit is in force.
func (w *Writer) LimitsStalls() bool {
	w.stall.mu.Lock()
	defer w.stall.mu.Unlock()
	return w.stall.on && !w.stall.replaced
}

// SetWriteDeadline is for [http.ResponseController].
func (w *Writer) SetWriteDeadline(deadline time.Time) error {
	w.stall.mu.Lock()
	defer w.stall.mu.Unlock()
	w.stall.replaced = !deadline.IsZero()
	return http.NewResponseController(w.under).SetWriteDeadline(deadline)
}

// startStall gives the client StallTimeout from now, if the limit is in force.
func (w *Writer) startStall() { w.setStall(time.Now().Add(StallTimeout)) }

// endStall follows each write. On HTTP/2, a deadline also ends a stream that is silent.
func (w *Writer) endStall() { w.setStall(time.Time{}) }

func (w *Writer) setStall(deadline time.Time) {
	w.stall.mu.Lock()
	defer w.stall.mu.Unlock()
	if w.stall.on && !w.stall.replaced {
		_ = http.NewResponseController(w.under).SetWriteDeadline(deadline) // if the connection is closed, the write says so
	}
}

func (s *stallLimit) replace() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replaced = true
}
