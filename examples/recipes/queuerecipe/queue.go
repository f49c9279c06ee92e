// Package queuerecipe gives a queue consumer what the HTTP middleware gives a
// request: the sender's id on every line, and the Debug lines of the messages
// that go wrong. It suits any broker whose messages have headers. Copy it into
// your service.
package queuerecipe

import (
	"context"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
)

const idHeader = "X-Request-Id"

// A Message stands for your broker's message type.
type Message struct {
	Headers map[string]string
	Body    []byte
}

// NewMessage returns a message that carries the id in ctx, if there is one.
func NewMessage(ctx context.Context, body []byte) Message {
	msg := Message{Headers: map[string]string{}, Body: body}
	if id := logctx.ID(ctx); id != "" {
		msg.Headers[idHeader] = id
	}
	return msg
}

// A Verdict is what to tell the broker about a message.
type Verdict string

// The verdicts. Give the broker a limit on deliveries as well: a message that
// meets a bug is requeued every time.
const (
	Ack     Verdict = "ack"     // done
	Requeue Verdict = "requeue" // deliver it again
	Reject  Verdict = "reject"  // it will never work: to the dead letters
)

// A Consumer runs Handle on messages. All its fields are required.
type Consumer struct {
	Logger *slog.Logger // its handler must come from logctx.NewHandler
	Mapper *errmap.Mapper
	Slow   time.Duration // a message that takes longer shows its Debug lines
	Handle func(context.Context, Message) error
}

// Process handles one message. With Requeue it also returns the wait that the
// error asked for, or zero. It may be called from many goroutines.
func (c *Consumer) Process(ctx context.Context, msg Message) (verdict Verdict, wait time.Duration) {
	id := msg.Headers[idHeader]
	if !logctx.ValidID(id) {
		id = logctx.NewID()
	}
	ctx, release := logctx.Hold(logctx.WithID(ctx, id))
	defer release()

	start := time.Now()
	defer func() {
		if v := recover(); v != nil {
			c.Logger.ErrorContext(ctx, "panic", "error", v, "stack", string(debug.Stack()))
			verdict = Requeue
		}
		c.Logger.InfoContext(ctx, "message", "verdict", verdict, "duration", time.Since(start))
	}()

	err := c.Handle(ctx, msg)
	if err != nil || time.Since(start) > c.Slow {
		logctx.Flush(ctx) // neither a slow message nor a rejected one logs at Error
	}
	if err == nil {
		return Ack, 0
	}
	resp := c.Mapper.Report(ctx, err)
	if mayPass(resp) {
		return Requeue, resp.RetryAfter
	}
	return Reject, 0
}

// mayPass reports whether another delivery could end differently.
func mayPass(resp errmap.Response) bool {
	const interrupted = 499 // errmap's status under a cancelled context: here, a shutdown
	switch resp.Status {
	case interrupted, http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	}
	return resp.Status >= http.StatusInternalServerError || resp.RetryAfter > 0
}
