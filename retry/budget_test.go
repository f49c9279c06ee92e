package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prumo/prumo/retry"
)

func TestBudgetAccounts(t *testing.T) {
	for _, timeout := range []time.Duration{0, time.Hour} {
		p := retry.Policy{Budget: retry.NewBudget(0.25, 4), Sleep: noSleep, AttemptTimeout: timeout}
		for _, step := range []struct {
			name   string
			errs   []error
			calls  int
			tokens float64
		}{
			{"a full budget earns nothing", []error{nil}, 1, 4},
			{"failed retries cost one each", []error{errRefused, errRefused, retry.Permanent(errReset)}, 3, 2},
			{"a retry that succeeds is free", []error{errRefused, nil}, 2, 2},
			{"so is one that gets a healthy answer", []error{errReset, errNotFound}, 2, 2},
			{"but not the one before it", []error{errRefused, errRefused, nil}, 3, 1},
			{"a first success earns", []error{nil}, 1, 1.25},
			{"so does a healthy answer", []error{errNotFound}, 1, 1.5},
			{"a 500 does not", []error{&retry.StatusError{Status: 500}}, 1, 1.5},
			{"nor does a cancellation", []error{context.Canceled}, 1, 1.5},
			{"the last token, and a refused retry costs half of the ratio", []error{errRefused}, 2, 0.375},
			{"a fraction buys nothing", []error{errRefused}, 1, 0.25},
			{"first attempts go on", []error{nil}, 1, 0.5},
		} {
			s := play(step.errs...)
			_ = retry.Do(t.Context(), p, s.op)
			if got := p.Budget.Tokens(); s.calls != step.calls || got != step.tokens {
				t.Fatalf("%s: %d calls left %v tokens, want %d and %v", step.name, s.calls, got, step.calls, step.tokens)
			}
		}
	}
}

func TestFractionsAddUpToARetry(t *testing.T) {
	for ratio, successes := range map[float64]int{0.1: 10, 0.01: 100, 1.0 / 6: 6, 1.0 / 3: 3, 1.0 / 7: 7, 1.0 / 9: 9} {
		t.Run(fmt.Sprint("one in ", successes), func(t *testing.T) {
			p := retry.Policy{Budget: retry.NewBudget(ratio, 1), Sleep: noSleep}
			for range 2 {
				gaveUp(t, retry.Do(t.Context(), p, play(errRefused).op), 2, retry.ErrBudget, errRefused)
				for range successes {
					_ = retry.Do(t.Context(), p, play(nil).op)
				}
			}
		})
	}
}

func TestRetryThatIsNeverMadeIsFree(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	short, cancelShort := context.WithTimeout(t.Context(), time.Minute)
	defer cancelShort()
	for name, tt := range map[string]struct {
		ctx    context.Context
		policy retry.Policy
	}{
		"cancelled":   {ctx, retry.Policy{BaseWait: 30 * sec, OnRetry: func(context.Context, retry.Event) { cancel() }}},
		"Sleep fails": {t.Context(), retry.Policy{Sleep: func(context.Context, time.Duration) error { return errShutdown }}},
		"no time":     {short, retry.Policy{BaseWait: time.Hour, MaxWait: time.Hour}},
		"no attempts": {t.Context(), retry.Policy{Attempts: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			tt.policy.Budget = retry.NewBudget(0, 5)
			gaveUp(t, retry.Do(tt.ctx, tt.policy, play(errRefused).op), 1)
			if got := tt.policy.Budget.Tokens(); got != 5 {
				t.Errorf("Tokens() = %v, want 5", got)
			}
		})
	}
}

func TestBudgetInAnOutageAndInABrownout(t *testing.T) {
	const calls = 20_000
	load := func(failureRate float64) (attemptsPerCall, successRate float64) {
		rng := rand.New(rand.NewPCG(1, 2))
		p := retry.Policy{Budget: retry.NewBudget(0.1, 20), Sleep: noSleep}
		var attempts, successes float64
		for range calls {
			_ = retry.Do(t.Context(), p, func(context.Context) error {
				attempts++
				if rng.Float64() < failureRate {
					return errRefused
				}
				successes++
				return nil
			})
		}
		return attempts / calls, successes / calls
	}
	if got, _ := load(1); got > 1.01 {
		t.Errorf("total outage: %v attempts a call, want at most 1.01", got)
	}
	if _, got := load(0.2); got < 0.995 {
		t.Errorf("a fifth of attempts failing: %v of calls succeed, want at least 0.995", got)
	}
}

func TestBudgetLosesNoUpdateAmongGoroutines(t *testing.T) {
	const goroutines, each, burst = 32, 200, 5000
	p := retry.Policy{Budget: retry.NewBudget(0.01, burst), Sleep: noSleep}
	var attempts atomic.Int64
	hammer := func(err error, each int) {
		var wg sync.WaitGroup
		for range goroutines {
			wg.Go(func() {
				for range each {
					_ = retry.Do(t.Context(), p, func(context.Context) error { attempts.Add(1); return err })
				}
			})
		}
		wg.Wait()
	}
	hammer(retry.Transient(errNotFound), each)
	if retries := attempts.Load() - goroutines*each; retries != burst || p.Budget.Tokens() != 0 {
		t.Errorf("%d retries left %v tokens, want %d and 0", retries, p.Budget.Tokens(), burst)
	}
	hammer(nil, 10_000)
	if got, want := p.Budget.Tokens(), 0.01*goroutines*10_000; math.Abs(got-want) > 1e-3 {
		t.Errorf("Tokens() = %v, want %v", got, want)
	}
}

func TestHugeBudgetDoesNotOverflow(t *testing.T) {
	p := retry.Policy{Budget: retry.NewBudget(math.MaxFloat64, math.MaxInt), Sleep: noSleep}
	if err := retry.Do(t.Context(), p, play(errRefused).op); !errors.Is(err, retry.ErrExhausted) {
		t.Errorf("Do() = %v, want ErrExhausted", err)
	}
	_ = retry.Do(t.Context(), p, play(nil).op)
	if got, want := math.Round(p.Budget.Tokens()), float64(math.MaxInt); got != want {
		t.Errorf("Tokens() = %v, want %v", got, want)
	}
}

func TestConstructorsPanicOnNonsense(t *testing.T) {
	for want, f := range map[string]func(){
		"ratio is -0.1": func() { retry.NewBudget(-0.1, 1) },
		"ratio is NaN":  func() { retry.NewBudget(math.NaN(), 1) },
		"ratio is +Inf": func() { retry.NewBudget(math.Inf(1), 1) },
		"burst is 0":    func() { retry.NewBudget(0.1, 0) },
		"silence is 0s": func() { retry.NewOutageBreaker(0) },
	} {
		t.Run(want, func(t *testing.T) {
			if got := fmt.Sprint(panicOf(f)); !strings.Contains(got, want) {
				t.Errorf("panic = %s, want one saying %q", got, want)
			}
		})
	}
}

func TestBudgetAccountsOfHTTP(t *testing.T) {
	p := retry.Policy{Budget: retry.NewBudget(0.25, 4), Sleep: noSleep, Unhealthy: always}
	for _, step := range []struct {
		replies []reply
		tokens  float64
	}{
		{[]reply{unavailable, {status: 500}}, 3},
		{[]reply{unavailable, {status: 200}}, 3},
		{[]reply{{status: 500}}, 3},
		{[]reply{{status: 404}}, 3.25},
	} {
		s := newStub(step.replies...)
		resp, _ := (&retry.Transport{Base: s, Policy: p}).RoundTrip(s.request(t.Context(), "PUT"))
		if s.finish(t, resp); p.Budget.Tokens() != step.tokens {
			t.Fatalf("after %v: Tokens() = %v, want %v", step.replies, p.Budget.Tokens(), step.tokens)
		}
	}
}

func TestBudgetEarnsExactlyItsRatio(t *testing.T) {
	for percent := range 100 {
		ratio := float64(percent) / 100
		p := retry.Policy{Budget: retry.NewBudget(ratio, 1), Sleep: noSleep}
		_ = retry.Do(t.Context(), p, play(errRefused).op)
		_ = retry.Do(t.Context(), p, play(nil).op)
		if got := p.Budget.Tokens(); got != ratio {
			t.Errorf("Tokens() = %v, want %v", got, ratio)
		}
	}
}
