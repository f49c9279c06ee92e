package prumotest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/prumotest"
)

// A shop is an order service on the standard library alone. It is sound, but for
// the one flaw that it is given.
type shop struct {
	flaw    string
	timeout time.Duration
	slots   chan struct{}
	client  *http.Client
	orders  *prumotest.Port
	env     *prumotest.Env

	broken   atomic.Bool
	refusals atomic.Int64

	mu   sync.Mutex
	keys map[string]bool // true: done; false: in progress
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := rand.Text()
	if s.flaw == "one id for all" {
		id = "the-shop-1234"
	}
	if body, _ := io.ReadAll(r.Body); s.flaw == "the order and the time in place of an id" {
		id = string(body) + time.Now().UTC().Format(time.RFC3339Nano)
	}
	if s.flaw != "id not in the response" {
		w.Header().Set("Correlation", id)
	}
	status, err := s.create(r, id)
	switch {
	case err == nil:
		w.WriteHeader(status)
		return
	case s.flaw == "panics":
		panic(http.ErrAbortHandler)
	case s.flaw == "id not in the log":
		fmt.Fprintln(s.env.Log, "failed:", err)
	case s.flaw != "no log":
		fmt.Fprintf(s.env.Log, "[%s] failed: %v\n", id, err)
	}
	timedOut := errors.Is(err, context.DeadlineExceeded)
	switch {
	case s.flaw == "returns after a timeout" && timedOut:
	case s.flaw == "quotes the error", s.flaw == "quotes only timeouts" && timedOut:
		http.Error(w, err.Error(), status)
	default:
		http.Error(w, "try again", status)
	}
}

func (s *shop) create(r *http.Request, id string) (int, error) {
	if s.broken.Load() || s.flaw == "refusals add up" && s.refusals.Load() > 250 && len(s.slots) == 0 {
		return 503, errors.New("off")
	}
	if s.flaw != "no limit" {
		select {
		case s.slots <- struct{}{}:
		default:
			if s.flaw != "queues without bound" {
				s.refusals.Add(1)
				return 503, errors.New("busy")
			}
			ctx, cancel := context.WithTimeout(r.Context(), 30*second)
			defer cancel()
			select {
			case s.slots <- struct{}{}:
			case <-ctx.Done():
				return 503, errors.New("busy")
			}
		}
	}

	key := r.Header.Get("Idempotency-Key")
	s.mu.Lock()
	done, known := s.keys[key]
	if !known && s.flaw != "stores the key at the end" {
		s.keys[key] = false
	}
	s.mu.Unlock()
	var err error
	status := http.StatusCreated
	switch {
	case !known || s.flaw == "ignores the key":
		err = s.work(r.Context(), id, key)
		s.mu.Lock()
		if s.keys[key] = true; err != nil {
			delete(s.keys, key)
		}
		s.mu.Unlock()
	case !done:
		status = http.StatusConflict
	}

	refused := err != nil && strings.Contains(err.Error(), "refused")
	if s.flaw != "no limit" && (s.flaw != "keeps the slot after an error" || !refused) {
		<-s.slots
	}
	if s.flaw == "a breaker that never closes" && refused {
		s.broken.Store(true)
	}
	if err != nil {
		return http.StatusBadGateway, err
	}
	return status, nil
}

func (s *shop) work(parent context.Context, id, key string) error {
	ctx, cancel := context.WithTimeout(parent, s.timeout)
	defer cancel()
	if s.flaw == "no deadline" {
		ctx = parent
	}
	err := s.charge(ctx, id, key)
	for i := 0; err != nil && ctx.Err() == nil && (s.flaw == "three attempts" && i < 2 || s.flaw == "retries until the deadline"); i++ {
		if s.flaw == "three attempts" {
			time.Sleep(20 * ms << i)
		}
		err = s.charge(ctx, id, key)
	}
	if err != nil {
		return err
	}

	save := func() error { return s.orders.Do(ctx, func() error { return nil }) }
	switch s.flaw {
	case "no deadline for the database":
		ctx = parent
	case "ignores the database's error":
		if err := save(); ctx.Err() != nil {
			return err
		}
		return nil
	case "writes again":
		if save() == nil {
			return nil
		}
	case "leaves a sender after a timeout":
		result := make(chan error)
		go leakSender(result, save)
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return save()
}

func (s *shop) charge(ctx context.Context, id, key string) error {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://payments/charges", strings.NewReader("{}"))
	if s.flaw != "id not sent on" {
		req.Header.Set("Correlation", id)
	}
	if s.flaw == "a new key for each call" {
		key = rand.Text()
	}
	req.Header.Set("Idempotency-Key", key)
	req.GetBody = nil // or net/http would repeat it
	resp, err := s.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK && s.flaw != "ignores the status" {
		return fmt.Errorf("payments: %s", body)
	}
	return nil
}

// Goroutines in these functions stay for good: TestMain ignores them.
func leakSender(result chan<- error, f func() error) { result <- f() }

func leakTicker() {
	for range time.Tick(time.Minute) {
	}
}

func (s *shop) run(ctx context.Context, l net.Listener) error {
	server := &http.Server{Handler: s}
	switch s.flaw {
	case "requests share the stop's context":
		server.BaseContext = func(net.Listener) context.Context { return ctx }
	case "leaves a ticker":
		go leakTicker()
	case "does not wait for Shutdown":
		context.AfterFunc(ctx, func() { _ = server.Shutdown(context.Background()) })
		return server.Serve(l)
	}
	go func() { _ = server.Serve(l) }()
	<-ctx.Done()
	switch s.flaw {
	case "lingers, then closes":
		time.Sleep(3 * second)
		return server.Close()
	case "takes a minute to stop":
		time.Sleep(time.Minute)
	}
	return server.Shutdown(context.Background())
}

// A size is the dimensions of a shop and its callers.
type size struct {
	slots            int
	timeout, callers time.Duration
	rate             float64
}

var sizes = []size{{8, second, 2 * second, 10}, {4, 3 * second, 4 * second, 3}, {24, 700 * ms, second, 25}}

func postOrder(n int) *http.Request {
	return httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(fmt.Sprintf(`{"id":"p%d"}`, n)))
}

func shopWith(flaw string, z size) prumotest.Subject {
	return prumotest.Subject{
		Request: postOrder, Rate: z.rate, Timeout: z.callers,
		Run: func(ctx context.Context, env *prumotest.Env, l net.Listener) error {
			env.Serve("payments", nil)
			s := &shop{
				flaw: flaw, timeout: z.timeout, slots: make(chan struct{}, z.slots), keys: map[string]bool{},
				env: env, client: env.Client(), orders: env.Port("orders"),
			}
			return s.run(ctx, l)
		},
	}
}

func flawsIn(answers []prumotest.Answer) (flaws []string) {
	for _, a := range answers {
		for _, f := range a.Findings {
			flaws = append(flaws, f.Flaw)
		}
	}
	return flaws
}

func allBut(asked ...prumotest.Question) []prumotest.Question {
	all := []prumotest.Question{prumotest.Outages, prumotest.Repeats, prumotest.Failures, prumotest.Overload, prumotest.Stopping}
	return slices.DeleteFunc(all, func(q prumotest.Question) bool { return slices.Contains(asked, q) })
}

func TestReviewFindsEachFlawAndNoOther(t *testing.T) {
	const noID = "no id joins the response, the log and the outgoing calls"
	showsIn := map[string][]prumotest.Question{
		"no timeout": {prumotest.Outages, prumotest.Failures}, "a success hides the failure": {prumotest.Outages},
		"a retry storm": {prumotest.Outages}, "no recovery": {prumotest.Outages},
		"the effect happens twice": {prumotest.Repeats},
		noID:                       {prumotest.Failures}, "internal text in the body": {prumotest.Failures},
		"goodput collapses": {prumotest.Overload}, "goodput does not come back": {prumotest.Overload},
		"accepted requests are lost": {prumotest.Stopping}, "the service does not stop": {prumotest.Stopping},
		"goroutines are left": {prumotest.Failures, prumotest.Stopping},
	}
	tests := []struct{ flaw, want string }{
		{"no deadline", "no timeout"},
		{"no deadline for the database", "no timeout"},
		{"ignores the status", "a success hides the failure"},
		{"ignores the database's error", "a success hides the failure"},
		{"returns after a timeout", "a success hides the failure"},
		{"three attempts", "a retry storm"},
		{"retries until the deadline", "a retry storm"},
		{"a breaker that never closes", "no recovery"},
		{"keeps the slot after an error", "no recovery"},
		{"ignores the key", "the effect happens twice"},
		{"stores the key at the end", "the effect happens twice"},
		{"a new key for each call", "the effect happens twice"},
		{"writes again", "the effect happens twice"},
		{"id not in the response", noID},
		{"id not in the log", noID},
		{"id not sent on", noID},
		{"one id for all", noID},
		{"no log", noID},
		{"the order and the time in place of an id", noID},
		{"panics", noID},
		{"quotes the error", "internal text in the body"},
		{"quotes only timeouts", "internal text in the body"},
		{"no limit", "goodput collapses"},
		{"queues without bound", "goodput collapses"},
		{"refusals add up", "goodput does not come back"},
		{"does not wait for Shutdown", "accepted requests are lost"},
		{"lingers, then closes", "accepted requests are lost"},
		{"requests share the stop's context", "accepted requests are lost"},
		{"takes a minute to stop", "the service does not stop"},
		{"leaves a ticker", "goroutines are left"},
		{"leaves a sender after a timeout", "goroutines are left"},
	}
	for i, tt := range tests {
		for j, z := range sizes {
			if !*thorough && j != i%len(sizes) {
				continue
			}
			t.Run(fmt.Sprint(tt.flaw, z), func(t *testing.T) {
				t.Parallel()
				subject := shopWith(tt.flaw, z)
				if !*thorough {
					subject.Skip = allBut(showsIn[tt.want]...)
				}
				answers := prumotest.Examine(t, subject)
				if diff := cmp.Diff([]string{tt.want}, flawsIn(answers)); diff != "" {
					t.Errorf("flaws (-want +got):\n%s\n%v", diff, answers)
				}
				for _, a := range answers {
					for _, f := range a.Findings {
						t.Log(f)
						if f.Did == "" || f.Saw == "" || f.Change == "" || f.Timeline == "" {
							t.Errorf("a finding is incomplete: %#v", f)
						}
					}
				}
			})
		}
	}
}

func TestReviewPassesASoundServiceOnTheStandardLibrary(t *testing.T) {
	all := append(slices.Clone(sizes), size{slots: 32, timeout: 5 * second})
	if !*thorough {
		all = all[:2]
	}
	for _, z := range all {
		t.Run(fmt.Sprint(z), func(t *testing.T) {
			t.Parallel()
			wantSound(t, shopWith("", z))
		})
	}
}

// wantSound wants every question to be asked, and no finding.
func wantSound(t *testing.T, subject prumotest.Subject) {
	t.Helper()
	for _, a := range prumotest.Examine(t, subject) {
		if len(a.Findings) > 0 || a.NotAsked != "" {
			t.Errorf("%s: %v %s", a.Question, a.Findings, a.NotAsked)
		}
	}
}

func TestAQuestionThatDoesNotApplySaysWhy(t *testing.T) {
	answers := prumotest.Examine(t, prumotest.Subject{
		Handler: func(context.Context, *prumotest.Env) http.Handler { return text("hello") },
		Request: func(int) *http.Request { return httptest.NewRequest(http.MethodGet, "/", nil) },
		Timeout: second,
	})
	for i, want := range []string{"uses no dependency", "only reads", "waits for no dependency", "CPU time costs nothing", "set Subject.Run"} {
		if a := answers[i]; !strings.Contains(a.NotAsked, want) {
			t.Errorf("%s: NotAsked = %q, want it to say %q", a.Question, a.NotAsked, want)
		}
	}
}

func TestASuccessIsRightWithoutAnOptionalOrBackgroundDependency(t *testing.T) {
	subject := prumotest.Subject{
		Handler: func(ctx context.Context, env *prumotest.Env) http.Handler {
			cache, audit := env.Port("cache"), env.Port("audit")
			return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				quick, cancel := context.WithTimeout(r.Context(), 100*ms)
				defer cancel()
				_ = cache.Call(quick)
				go func() { _ = audit.Call(ctx) }()
			})
		},
		Request: postOrder, Skip: []prumotest.Question{prumotest.Overload},
	}
	if got := flawsIn(prumotest.Examine(t, subject)); !cmp.Equal(got, []string{"a success hides the failure"}) {
		t.Errorf("before the cache is optional, flaws = %q", got)
	}
	subject.Optional = []string{"cache"}
	prumotest.Review(t, subject)
}

func TestWorkInTheBackgroundMustEndBeforeRunReturns(t *testing.T) {
	for waits, want := range map[bool][]string{true: nil, false: {"accepted requests are lost"}} {
		t.Run(fmt.Sprint("waits ", waits), func(t *testing.T) {
			got := flawsIn(prumotest.Examine(t, prumotest.Subject{
				Request: postOrder, Skip: allBut(prumotest.Stopping),
				Run: func(ctx context.Context, env *prumotest.Env, l net.Listener) error {
					var background sync.WaitGroup
					if waits {
						defer background.Wait()
					}
					server := &http.Server{Handler: effectful(func() {
						background.Go(func() { _ = env.Port("mail").Do(context.Background(), func() error { return nil }) })
					})}
					go func() { _ = server.Serve(l) }()
					<-ctx.Done()
					return server.Shutdown(context.Background())
				},
			}))
			if !cmp.Equal(got, want) {
				t.Errorf("flaws = %q, want %q", got, want)
			}
		})
	}
}
