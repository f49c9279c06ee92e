package logctx

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Hold returns a copy of ctx under which lines below the handler's level, down
// to [slog.LevelDebug], are buffered in memory instead of dropped. A line at
// [slog.LevelError] or above, from any goroutine, first writes the held lines,
// in order and with their original times. Later lines are held again. So a
// program can run at Info and still log the Debug lines of work that fails.
//
// Call release when the work ends: it discards the held lines and ends the hold.
// If ctx already has a hold, Hold shares it and release does nothing.
//
// Only the latest 256 lines are kept. If older ones were dropped, a Warn line comes
// first, with their number under the key "dropped". An Error waits for a flush that
// another goroutine has started, unless that writes nothing for a second.
//
// A held line's values are read when it is logged, as by [With], and URLs in its
// text lose their credentials and query values. Pointers are followed only when the
// line is written, so do not log a pointer to data that will change.
//
// A handler that checks the level in its Handle method, as [slog.MultiHandler]
// does, drops held lines. Set its outputs to Debug, and set [Options.Level].
func Hold(ctx context.Context) (_ context.Context, release func()) {
	if scopeOf(ctx).hold.active() {
		return ctx, func() {}
	}
	return HoldApart(ctx)
}

// HoldApart is like [Hold], but always starts a hold of its own. An Error under
// the new context writes only the lines held under it, and an Error under ctx
// does not write them. Releasing either hold does not affect the other.
//
// Use it for each item of a batch, each message of a stream, and work that
// continues after its request has ended.
func HoldApart(ctx context.Context) (_ context.Context, release func()) {
	s := *scopeOf(ctx)
	s.hold = new(holdBuffer)
	return s.attach(ctx), s.hold.release
}

// Flush writes the lines that ctx holds, as a line at Error would. Use it for
// work that did not fail but needs investigation, such as a slow request.
// It does nothing outside [Hold].
func Flush(ctx context.Context) { scopeOf(ctx).hold.flush() }

const (
	maxHeld = 256

	// maxStall is how long a flush waits for an earlier one that makes no
	// progress. Waiting forever could deadlock: if formatting a held value logs
	// an error, both flushes are on the same goroutine.
	maxStall = time.Second
)

// A holdBuffer keeps the lines of one Hold. A nil holdBuffer accepts nothing and
// has nothing to flush. It never calls a handler while it holds its lock.
type holdBuffer struct {
	released atomic.Bool
	written  atomic.Int64 // shows that a flush is making progress

	mu      sync.Mutex
	lines   []*heldLine   // once full, a ring that starts at dropped%maxHeld
	dropped int           // since the last flush
	flushed chan struct{} // closed when the latest flush has been written
}

type heldLine struct {
	ctx    context.Context
	scope  *scope // read when logged: some frameworks, such as gin, reuse their contexts
	from   *handler
	record slog.Record
}

func (b *holdBuffer) active() bool { return b != nil && !b.released.Load() }

func (b *holdBuffer) accepts(level slog.Level) bool { return level >= slog.LevelDebug && b.active() }

func (b *holdBuffer) add(line *heldLine) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !b.accepts(line.record.Level):
	case len(b.lines) < maxHeld:
		b.lines = append(b.lines, line)
	default:
		b.lines[b.dropped%maxHeld] = line
		b.dropped++
	}
}

func (b *holdBuffer) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.released.Store(true)
	b.lines, b.dropped = nil, 0
}

// flush returns when all that was held has been written, even if another
// goroutine is doing the writing. Like slog.Logger, it ignores write errors.
func (b *holdBuffer) flush() {
	if b == nil {
		return
	}
	done := make(chan struct{})
	defer close(done)

	b.mu.Lock()
	lines, dropped, previous := b.lines, b.dropped, b.flushed
	b.lines, b.dropped, b.flushed = nil, 0, done
	b.mu.Unlock()

	if previous != nil {
		b.waitForFlush(previous)
	}
	if dropped > 0 {
		oldest := dropped % maxHeld
		lines = slices.Concat(lines[oldest:], lines[:oldest])
		lines[0].logDropped(dropped)
	}
	for _, line := range lines {
		_ = line.from.next.Handle(line.context(), line.record)
		b.written.Add(1)
	}
}

// waitForFlush returns when an earlier flush has finished or has stalled.
func (b *holdBuffer) waitForFlush(flushed <-chan struct{}) {
	for {
		before := b.written.Load()
		select {
		case <-flushed:
			return
		case <-time.After(maxStall):
			if b.written.Load() == before {
				return
			}
		}
	}
}

// logDropped logs how many lines were dropped before l.
func (l *heldLine) logDropped(dropped int) {
	r := slog.NewRecord(l.record.Time, slog.LevelWarn, "older held lines were dropped", 0)
	r.AddAttrs(slog.Int("dropped", dropped))
	ungrouped := *l.from
	ungrouped.groups = nil
	_ = ungrouped.Handle(l.context(), r)
}

// context returns the context to write l with. It has no Hold, so that a
// nested logctx handler does not hold the line again.
func (l *heldLine) context() context.Context {
	s := *l.scope
	s.hold = nil
	return s.attach(l.ctx)
}
