package shed

import (
	"iter"
	"time"

	"github.com/prumo/prumo/internal/response"
)

// ErrOverloaded matches, with [errors.Is], the error of a call that a [Gate]
// refused. The call did not run, so it is safe to repeat. The error's text has the
// gate's name, and a reason from [Refusals]. It also has a method
// RetryAfter() time.Duration, which packages retry and errmap read.
var ErrOverloaded error = &refusal{}

// retryAfter is the shortest wait that a Retry-After header can ask for.
const retryAfter = time.Second

// Refusals counts the calls that a [Gate] refused, by reason.
type Refusals struct {
	QueueFull     int64 // "queue-full": the queue had reached MaxQueue
	QueueTimeout  int64 // "queue-timeout": the call had waited for as long as it could
	StandingQueue int64 // "standing-queue": the overload had lasted, and newer calls were ahead
}

// All yields each reason, as errors and logs spell it, with its count.
func (r Refusals) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		_ = yield(reasons[queueFull], r.QueueFull) &&
			yield(reasons[queueTimeout], r.QueueTimeout) &&
			yield(reasons[standingQueue], r.StandingQueue)
	}
}

type reason int

const (
	queueFull reason = iota
	queueTimeout
	standingQueue
)

var reasons = [...]string{"queue-full", "queue-timeout", "standing-queue"}

// A refusal implements [response.Refusal].
type refusal struct {
	gate, reason string
	unlogged     response.Refusals
}

func (r *refusal) Error() string {
	text := "shed: overloaded"
	if r.gate != "" {
		text = "shed: " + r.gate + " is overloaded"
	}
	if r.reason != "" {
		text += " (" + r.reason + ")"
	}
	return text
}

func (*refusal) Is(target error) bool          { return target == ErrOverloaded }
func (*refusal) RetryAfter() time.Duration     { return retryAfter }
func (r *refusal) Unlogged() response.Refusals { return r.unlogged }
func (r *refusal) Gate() string                { return r.gate }
func (r *refusal) Reason() string              { return r.reason }

// A ledger counts a gate's refusals, and marks one each second for the log.
type ledger struct {
	errors   [len(reasons)]refusal
	counts   [len(reasons)]int64
	unlogged response.Refusals
	nextLog  time.Duration
	pacer    pacer
}

// add counts a refusal and returns its error.
func (l *ledger) add(why reason, now time.Duration) error {
	l.counts[why]++
	l.unlogged++
	if now < l.nextLog {
		return &l.errors[why]
	}
	marked := l.errors[why]
	marked.unlogged, l.unlogged, l.nextLog = l.unlogged, 0, now+time.Second
	return &marked
}
