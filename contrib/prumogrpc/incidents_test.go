package prumogrpc_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/prumo/prumo/contrib/prumogrpc"
	"github.com/prumo/prumo/retry"
	"github.com/prumo/prumo/shed"
)

type tally struct{ sent, succeeded, breakerOpen int }

// load starts rate calls a second for d, whatever the answers do.
func load(t *testing.T, client pb.TestServiceClient, rate int, d, timeout time.Duration) (total tally) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second / time.Duration(rate)) {
		calls.Go(func() {
			err := unary(within(t, timeout), client)
			mu.Lock()
			defer mu.Unlock()
			total.sent++
			if err == nil {
				total.succeeded++
			} else if errors.Is(err, retry.ErrOpen) && status.Code(err) == codes.Unavailable {
				total.breakerOpen++
			}
		})
	}
	calls.Wait()
	return total
}

func TestRestartOf100msFailsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		during := func(dial func(*backend) pb.TestServiceClient) tally {
			b := serve(t, prumogrpc.Server{}, succeed)
			time.AfterFunc(502*ms, func() {
				b.stop()
				time.Sleep(100 * ms)
				b.start()
			})
			return load(t, dial(b), 100, 2*time.Second, time.Second)
		}
		none := during(func(b *backend) pb.TestServiceClient { return b.plain() })
		got := during(func(b *backend) pb.TestServiceClient { return b.through(prumogrpc.NewClient()) })
		t.Logf("no protection: %+v; Client: %+v", none, got)
		if got.succeeded != got.sent || none.succeeded == none.sent {
			t.Error("want no failure with the Client, and some without it")
		}
	})
}

func TestBreakerOpensOnlyForATargetThatDoesNotAnswer(t *testing.T) {
	for name, tt := range map[string]struct {
		handle   handler
		down     bool
		timeout  time.Duration
		wantOpen bool
	}{
		"down":                  {handle: succeed, down: true, timeout: time.Second, wantOpen: true},
		"hangs":                 {handle: untilCancelled, timeout: time.Second, wantOpen: true},
		"answers Unavailable":   {handle: unavailable, timeout: time.Second},
		"answers with a header": {handle: func(ctx context.Context) error { _ = grpc.SendHeader(ctx, nil); return unavailable(ctx) }, timeout: time.Second},
		"answers a timeout":     {handle: returns(context.DeadlineExceeded), timeout: time.Second},
		"callers allow 5ms":     {handle: untilCancelled, timeout: 5 * ms},
	} {
		run(t, name, func(t *testing.T) {
			c := prumogrpc.NewClient(unaryMethod)
			sick, healthy := serveBare(t, tt.handle), serveBare(t, succeed)
			if tt.down {
				sick.stop()
			}
			if got := load(t, sick.through(c), 40, 3*time.Second, tt.timeout); got.breakerOpen > 0 != tt.wantOpen {
				t.Errorf("got %+v, want an open breaker = %t", got, tt.wantOpen)
			}
			if got := load(t, healthy.through(c), 100, 100*ms, time.Second); got.succeeded != got.sent {
				t.Errorf("another target got %+v, want no failure", got)
			}
		})
	}
}

func TestMethodThatHangsDoesNotStopTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serveBare(t, untilCancelled)
		client := b.through(prumogrpc.NewClient())
		b.stop() // an earlier outage, in which no method answered
		_, _ = client.UnaryCall(t.Context(), new(pb.SimpleRequest))
		b.start()
		time.Sleep(time.Minute)

		busy := make(chan tally)
		go func() { busy <- load(t, client, 40, 20*time.Second, time.Second) }()
		for range 5 {
			time.Sleep(4 * time.Second)
			if _, err := client.UnaryCall(within(t, time.Second), new(pb.SimpleRequest)); err != nil {
				t.Errorf("the healthy method failed: %v", err)
			}
		}
		if got := <-busy; got.breakerOpen < got.sent*3/4 {
			t.Errorf("the method that hangs got %+v, want most of its calls refused by the breaker", got)
		}
	})
}

func TestCallThatWaitsForReadyIgnoresAnOpenBreaker(t *testing.T) {
	for name, opt := range map[string]grpc.DialOption{
		"call option":    grpc.WithDefaultCallOptions(grpc.WaitForReady(true)),
		"service config": grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "waitForReady": true}]}`),
	} {
		run(t, name, func(t *testing.T) {
			b, c := serve(t, prumogrpc.Server{}, succeed), prumogrpc.NewClient()
			b.stop()
			patient := b.through(c, opt)
			_ = unary(within(t, ms), patient) // loads the service config
			if got := load(t, b.through(c), 40, 2*time.Second, time.Second); got.breakerOpen == 0 {
				t.Fatalf("got %+v, want an open breaker", got)
			}
			time.AfterFunc(2*time.Second, b.start)
			if got := load(t, patient, 40, time.Second, time.Minute); got.succeeded != got.sent {
				t.Errorf("got %+v, want no failure", got)
			}
		})
	}
}

func TestCallsSucceedSoonAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serve(t, prumogrpc.Server{}, succeed)
		client := b.through(prumogrpc.NewClient(unaryMethod))
		b.stop()
		load(t, client, 40, 10*time.Second, time.Second)
		b.start()
		load(t, client, 40, 1500*ms, time.Second)
		if got := load(t, client, 40, time.Second, time.Second); got.succeeded != got.sent {
			t.Errorf("1.5s after the outage got %+v, want no failure", got)
		}
	})
}

func TestBudgetsLimitRetriesInAChain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := serve(t, prumogrpc.Server{}, unavailable)
		toBack := back.through(&prumogrpc.Client{Idempotent: []string{unaryMethod}})
		front := serve(t, prumogrpc.Server{}, func(ctx context.Context) error { return unary(ctx, toBack) })
		got := load(t, front.through(prumogrpc.NewClient(unaryMethod)), 100, 10*time.Second, time.Second)
		perCall := float64(back.calls.Load()) / float64(got.sent)
		t.Logf("%.2f attempts for each call", perCall)
		if perCall > 1.2 {
			t.Error("want 1.2 at most")
		}
	})
}

func TestGateKeepsGoodputAtTwiceTheCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, work, capacity, seconds = 4, 40 * ms, 100, 10
		goodput := func(s prumogrpc.Server, dial func(*backend) pb.TestServiceClient) float64 {
			pool := make(chan struct{}, workers)
			b := serve(t, s, func(ctx context.Context) error {
				select {
				case pool <- struct{}{}:
				case <-ctx.Done():
					return ctx.Err()
				}
				time.Sleep(work)
				<-pool
				return nil
			})
			// The first period lets the gate find its limit, and the second is measured.
			client := dial(b)
			var first sync.WaitGroup
			defer first.Wait()
			first.Go(func() { load(t, client, 2*capacity, seconds*time.Second, time.Second) })
			time.Sleep(seconds * time.Second)
			return float64(load(t, client, 2*capacity, seconds*time.Second, time.Second).succeeded) / (capacity * seconds)
		}
		none := goodput(prumogrpc.Server{}, func(b *backend) pb.TestServiceClient { return b.plain() })
		got := goodput(gated(new(shed.Gate)), func(b *backend) pb.TestServiceClient { return b.through(prumogrpc.NewClient(unaryMethod)) })
		t.Logf("goodput: %.2f with no protection, %.2f with the gate", none, got)
		if got < 0.95 {
			t.Error("want 0.95 of the capacity with the gate")
		}
		time.Sleep(work) // for the last handlers
	})
}

// A grpc-go server ends a connection that pings it too often.
func TestLongCallSurvivesThePingsOfRetrysPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := serveBare(t, func(context.Context) error {
			time.Sleep(time.Minute)
			return nil
		})
		transport := retry.NewTransport(nil)
		defer transport.CloseIdleConnections()
		pool := transport.Base.(*http.Transport)
		pool.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return b.listener.Load().DialContext(ctx) }
		pool.Proxy, pool.Protocols = nil, new(http.Protocols)
		pool.Protocols.SetUnencryptedHTTP2(true)

		const emptyMessage = "\x00\x00\x00\x00\x00"
		req, _ := http.NewRequestWithContext(within(t, 2*time.Minute), http.MethodPost, "http://backend"+unaryMethod, strings.NewReader(emptyMessage))
		req.Header.Set("Content-Type", "application/grpc")
		resp, err := transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if _, err := io.ReadAll(resp.Body); err != nil || resp.Trailer.Get("Grpc-Status") != "0" {
			t.Errorf("got %v and the trailer %v, want the status 0", err, resp.Trailer)
		}
	})
}
