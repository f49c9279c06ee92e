package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"

	"github.com/prumo/prumo/logctx"
)

// A Notification is a message waiting in the outbox. It is stored as JSON, so
// fields may be added and never renamed.
type Notification struct {
	Destinatario string `json:"destinatario"`
	Mensagem     string `json:"mensagem"`
	Key          string `json:"chave"`         // the same on every delivery, so the receiver can drop duplicates
	RequestID    string `json:"id_requisicao"` // of the request that created it
}

// Kind implements [river.JobArgs].
func (Notification) Kind() string { return "notificacao" }

// outbox is the [pedidos.Notificador] of one transaction: the message is sent
// if and only if the transaction commits.
type outbox struct {
	tx    *sql.Tx
	queue *river.Client[*sql.Tx]
}

func (o outbox) Enviar(ctx context.Context, destinatario, mensagem string) error {
	_, err := o.queue.InsertTx(ctx, o.tx, Notification{destinatario, mensagem, rand.Text(), logctx.ID(ctx)}, nil)
	return err
}

func newQueue(db *database, o Options) (*river.Client[*sql.Tx], *worker, error) {
	w := &worker{deliver: o.Deliver, lowerPriority: db.lowerPriority, log: o.Log, stopping: make(chan struct{})}
	workers := river.NewWorkers()
	river.AddWorker(workers, w)
	jobTimeout := probeWait + o.Timeout + time.Second
	queue, err := river.NewClient(db.queueDriver, &river.Config{
		Workers:     workers,
		Logger:      slog.New(skipRequests{o.QueueLog.Handler()}),
		MaxAttempts: maxAttempts,

		// With River's defaults the outbox drains slower than orders arrive.
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 64}},
		FetchCooldown: 10 * time.Millisecond,

		JobTimeout:                  jobTimeout,
		RescueStuckJobsAfter:        rescueAfter(jobTimeout),
		SoftStopTimeout:             o.Timeout, // let running deliveries end
		DiscardedJobRetentionPeriod: -1,        // keep them for Abandoned
	})
	return queue, w, err
}

// rescueAfter is the age at which a running job counts as that of a killed process.
// River's default is an hour. It leaves a job that has timed out the time to store
// its result, or the job would also run a second time.
func rescueAfter(jobTimeout time.Duration) time.Duration {
	return max(30*time.Second, jobTimeout+10*time.Second)
}

// lowerPriority moves a job to the backlog, which River fetches only when no new
// job is waiting. River's client has no method for this.
func (db *database) lowerPriority(ctx context.Context, job int64) error {
	_, err := db.write.ExecContext(ctx, `UPDATE river_job SET priority = $1 WHERE id = $2`, river.PriorityDefault+1, job)
	return err
}

// Start begins to deliver notifications. Call it before serving: behind a flood of
// requests it would not get a connection in time.
//
// Deliveries continue, even if ctx ends, until the context of run does. Those in
// progress then get the timeout to finish.
func (s *Store) Start(ctx context.Context) (run func(context.Context) error, err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	// River takes one context for both starting and running, so a deadline
	// on the start has to be a timer.
	limit := time.AfterFunc(s.timeout+time.Second, cancel)
	err = s.queue.Start(ctx)
	if !limit.Stop() {
		err = errors.Join(context.DeadlineExceeded, err)
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("starting the outbox: %w", err)
	}

	return func(ctx context.Context) error {
		<-ctx.Done()
		close(s.worker.stopping)
		cancel()
		select {
		case <-s.queue.Stopped():
		case <-time.After(s.timeout + 2*time.Second):
			s.log.Warn("the outbox did not stop in time; its running jobs will be delivered again")
		}
		return nil
	}, nil
}
