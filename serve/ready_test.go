package serve_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/logctx"
	"github.com/prumo/prumo/serve"
)

type checkFunc = func(context.Context) error

func takes(d time.Duration, err error) checkFunc {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestReadyAnswersByItsChecks(t *testing.T) {
	const ms = time.Millisecond
	secret := errors.New("password hunter2 refused")
	for _, tt := range []struct {
		name   string
		checks []checkFunc
		want   int
		after  time.Duration
	}{
		{"no checks", nil, 200, 0},
		{"slow checks run together", []checkFunc{takes(700*ms, nil), takes(800*ms, nil)}, 200, 800 * ms},
		{"one fails", []checkFunc{takes(ms, nil), takes(2*ms, secret)}, 503, 2 * ms},
		{"one hangs", []checkFunc{takes(time.Hour, nil)}, 503, time.Second},
		{"one panics", []checkFunc{func(context.Context) error { panic(secret) }}, 503, 0},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				a := startInMemory(t, serve.Ready(tt.checks...), serve.Options{}).get("/")
				a.want(t, tt.want, map[int]string{200: "ready\n", 503: "not ready\n"}[tt.want])
				if took := time.Since(began); took != tt.after {
					t.Errorf("the answer took %v, want %v", took, tt.after)
				}
			})
		})
	}
}

func probe(ctx context.Context, h http.Handler) int {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	return w.Code
}

func TestProbesDoNotPileUpOnACheckThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		release := make(chan struct{})
		r := startInMemory(t, serve.Ready(func(context.Context) error {
			calls.Add(1)
			<-release
			return nil
		}), serve.Options{})

		began := time.Now()
		var probes sync.WaitGroup
		for range 50 {
			probes.Go(func() { r.get("/").want(t, 503, "not ready\n") })
		}
		probes.Wait()
		r.get("/").want(t, 503, "not ready\n")
		if calls.Load() != 1 || time.Since(began) != time.Second {
			t.Errorf("51 probes made %d calls and took %v, want 1 call and 1s", calls.Load(), time.Since(began))
		}

		close(release)
		synctest.Wait()
		r.get("/").want(t, 200, "ready\n")
	})
}

func TestAProbeThatLeavesDoesNotFailTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := serve.Ready(takes(500*time.Millisecond, nil))
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if first, second := probe(ctx, h), probe(t.Context(), h); first != 503 || second != 200 {
			t.Errorf("the probes got %d and %d, want 503 and 200", first, second)
		}
	})
}

func TestAStopAnswersAProbeThatIsWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startInMemory(t, serve.Ready(takes(900*time.Millisecond, nil)), serve.Options{})
		began := time.Now()
		time.AfterFunc(time.Millisecond, r.stop)
		r.get("/").want(t, 503, "stopping\n")
		if took := time.Since(began); took != time.Millisecond {
			t.Errorf("the answer took %v, want 1ms", took)
		}
	})
}

func TestReadyLogsOnlyChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBuffer
		results := make(chan error, 1)
		r := startInMemory(t, serve.Ready(takes(0, nil), func(context.Context) error { return <-results }), serve.Options{Logger: log.logger()})
		full := errors.New("disk full")
		for _, result := range []error{nil, full, full, full, nil, nil} {
			results <- result
			r.get("/")
		}
		want := `^.*listening.*\n.*WARN msg="readiness check failed" check=2 error="disk full"\n.*INFO msg="readiness check passes again" check=2\n$`
		if !regexp.MustCompile(want).MatchString(log.String()) {
			t.Errorf("log:\n%s\nwant it to match %s", &log, want)
		}
	})
}

// Kubernetes gives a probe one second by default, so it leaves before a check times out.
func TestEachFailingCheckIsLoggedEvenIfTheProbeHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBuffer
		r := startInMemory(t, serve.Ready(takes(time.Hour, nil), takes(0, errors.New("disk full"))), serve.Options{Logger: log.logger()})
		r.client.Timeout = 990 * time.Millisecond
		r.get("/")
		time.Sleep(time.Second)
		for _, want := range []string{`check=1 error="the check took over 1s`, `check=2 error="disk full"`} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("log:\n%s\nwant a line with %s", &log, want)
			}
		}
	})
}

func TestACheckThatEndsItsGoroutineIsCalledAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		r := startInMemory(t, serve.Ready(func(context.Context) error {
			if calls.Add(1) == 1 {
				runtime.Goexit()
			}
			return nil
		}), serve.Options{})
		r.get("/").want(t, 503, "not ready\n")
		r.get("/").want(t, 200, "ready\n")
	})
}

func TestProbesDuringAStopLogNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBuffer
		r := startInMemory(t, logctx.Middleware{Logger: log.logger()}.Wrap(serve.Ready()), serve.Options{Linger: time.Second})
		r.stop()
		r.get("/").want(t, 503, "stopping\n")
		if got := log.String(); !strings.Contains(got, "level=WARN") || strings.Contains(got, "shed") {
			t.Errorf("log:\n%s\nwant an access line at Warn that does not report an overload", got)
		}
	})
}

func TestACheckHasUntilTheProbesDeadlineOrASecond(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{time.Millisecond: time.Second, time.Minute: time.Minute} {
		t.Run(timeout.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, had := time.Now(), make(chan time.Duration, 1)
				ready := serve.Ready(func(ctx context.Context) error { <-ctx.Done(); had <- time.Since(began); return ctx.Err() })
				startInMemory(t, serve.Deadline{Timeout: timeout}.Wrap(ready), serve.Options{}).get("/").want(t, 503, "not ready\n")
				if got := <-had; got != want {
					t.Errorf("the check had %v, want %v", got, want)
				}
			})
		})
	}
}

func TestReadyInsideRecoverAnswersWithProblemsAndLogsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBuffer
		mapper := &errmap.Mapper{Logger: log.logger(), Rules: []errmap.Rule{
			errmap.Is(serve.ErrStopping, errmap.Response{Status: 503, Code: "closing_down"}),
		}}
		h := logctx.Middleware{Logger: log.logger()}.Wrap(mapper.Recover(serve.Ready(takes(0, errors.New("loading")))))
		r := startInMemory(t, h, serve.Options{Linger: time.Second})
		for _, code := range []string{"not_ready", "closing_down"} {
			if a := r.get("/"); a.status != 503 || !strings.Contains(a.body, `"code":"`+code) {
				t.Errorf("got %d %s, want a 503 with the code %s", a.status, a.body, code)
			}
			r.stop()
		}
		if strings.Contains(log.String(), "level=ERROR") {
			t.Errorf("log:\n%s\nwant no Error", &log)
		}
	})
}

func wantPanic(t *testing.T, text string, f func()) {
	t.Helper()
	defer func() {
		if got, _ := recover().(string); !strings.Contains(got, text) {
			t.Errorf("panic %q, want one with %q", got, text)
		}
	}()
	f()
}

func TestReadyPanicsOnANilCheck(t *testing.T) {
	wantPanic(t, "check 2 is nil", func() { serve.Ready(takes(0, nil), nil) })
}
