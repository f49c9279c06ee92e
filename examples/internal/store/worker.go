package store

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/retry"
)

// A DeliverFunc makes one attempt to deliver n. Two kinds of error postpone
// the notification without using up an attempt: one that matches
// [retry.ErrOpen], and one with a positive RetryAfter() hint.
type DeliverFunc func(ctx context.Context, n Notification) error

const (
	maxAttempts = 64               // about a day, with the waits of NextRetry
	patience    = 10 * time.Second // how long a job waits in place for an open breaker
	maxSnooze   = time.Hour        // cap on a receiver's Retry-After
)

type worker struct {
	river.WorkerDefaults[Notification]
	deliver  DeliverFunc
	log      *slog.Logger
	stopping chan struct{}
}

// NextRetry waits 1s, 4s, 9s and so on. River's fourth power would leave a
// notification waiting for minutes after an outage of seconds.
func (*worker) NextRetry(job *river.Job[Notification]) time.Time {
	return time.Now().Add(time.Duration(job.Attempt*job.Attempt) * time.Second)
}

func (w *worker) Work(ctx context.Context, job *river.Job[Notification]) error {
	ctx = logctx.WithID(ctx, job.Args.RequestID)
	ctx = logctx.With(ctx, "job", job.ID, "attempt", job.Attempt)

	err := w.deliverWhenClosed(ctx, job.Args)
	switch wait := retryAfter(err); {
	case err == nil:
		w.log.InfoContext(ctx, "notification delivered")
	case errors.Is(err, retry.ErrOpen):
		return river.JobSnooze(time.Second)
	case wait > 0:
		w.log.WarnContext(ctx, "notification postponed", "wait", wait, "error", err)
		return river.JobSnooze(wait)
	case job.Attempt >= job.MaxAttempts && ctx.Err() == nil:
		w.log.ErrorContext(ctx, "notification abandoned", "error", err)
	default:
		w.log.WarnContext(ctx, "notification failed; will retry", "error", err)
	}
	return err
}

// deliverWhenClosed holds the job while the breaker is open. Giving it back at
// once would churn the whole backlog through the database, and failing it
// would spend its attempts on calls that were never made.
func (w *worker) deliverWhenClosed(ctx context.Context, n Notification) error {
	giveUp := time.After(patience)
	for {
		err := w.deliver(ctx, n)
		if !errors.Is(err, retry.ErrOpen) {
			return err
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-giveUp:
			return err
		case <-w.stopping:
			return err
		}
	}
}

func retryAfter(err error) time.Duration {
	var hinted interface{ RetryAfter() time.Duration }
	if !errors.As(err, &hinted) {
		return 0
	}
	return min(hinted.RetryAfter(), maxSnooze)
}
