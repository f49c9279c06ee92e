package queuerecipe_test

import (
	"context"
	"encoding/json"
	"log"
	"log/slog"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/examples/recipes/internal/logtest"
	"github.com/prumo/prumo/examples/recipes/queuerecipe"
	"github.com/prumo/prumo/logctx"
)

func ExampleConsumer() {
	ctx := context.Background()
	queue := make(chan queuerecipe.Message, 2)
	queue <- queuerecipe.NewMessage(logctx.WithID(ctx, "r1"), []byte(`{"ID":"p1"}`))
	queue <- queuerecipe.NewMessage(logctx.WithID(ctx, "r2"), []byte(`{"ID":`))
	close(queue)

	logger := logtest.Stdout(nil)
	consumer := queuerecipe.Consumer{
		Logger: logger,
		Mapper: &errmap.Mapper{Logger: logger, Rules: []errmap.Rule{
			errmap.As(func(*json.SyntaxError) errmap.Response { return errmap.Response{Status: 400} }),
		}},
		Slow: time.Minute,
		Handle: func(ctx context.Context, msg queuerecipe.Message) error {
			logger.DebugContext(ctx, "decoding", "size", len(msg.Body))
			var order struct{ ID string }
			return json.Unmarshal(msg.Body, &order)
		},
	}

	ctx, stop := context.WithCancel(ctx)
	app := &prumo.Service{Addr: "localhost:0", Linger: -1, Logger: slog.New(slog.DiscardHandler)}
	app.Go("orders", func(ctx context.Context) error {
		defer stop() // a real queue does not run out
		for msg := range queue {
			consumer.Process(ctx, msg)
		}
		return nil
	})
	if err := app.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// level=INFO msg=message verdict=ack request_id=r1 task=orders
	// level=DEBUG msg=decoding size=6 request_id=r2 task=orders
	// level=INFO msg="request failed" error="unexpected end of JSON input" status=400 request_id=r2 task=orders
	// level=INFO msg=message verdict=reject request_id=r2 task=orders
}
