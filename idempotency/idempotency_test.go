package idempotency_test

// These tests are of the middleware, on the memory store. The contract of the
// three stores is in examples/sqlstores, with the drivers.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/idempotency"
)

var mapper = &errmap.Mapper{Logger: slog.New(slog.DiscardHandler)}

func newKeys() *idempotency.Keys {
	return idempotency.New(idempotency.NewMemory(), func(r *http.Request) string { return r.Header.Get("User") })
}

// A counter answers 201 with the number of its runs, after a delay.
type counter struct {
	runs  atomic.Int32
	delay time.Duration
}

func (c *counter) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	n := c.runs.Add(1)
	time.Sleep(c.delay)
	w.WriteHeader(http.StatusCreated)
	fmt.Fprint(w, n)
}

func (c *counter) handle(w http.ResponseWriter, r *http.Request) error {
	c.ServeHTTP(w, r)
	return nil
}

func request(ctx context.Context, method, target, key, body string) *http.Request {
	r := httptest.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	if key != "" {
		r.Header.Set("Idempotency-Key", key)
	}
	return r
}

func send(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func post(ctx context.Context, h http.Handler, key string) *httptest.ResponseRecorder {
	return send(h, request(ctx, http.MethodPost, "/", key, "{}"))
}

func want(t *testing.T, w *httptest.ResponseRecorder, status int, inBody string) {
	t.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), inBody) {
		t.Errorf("response = %d %s, want %d with %q", w.Code, w.Body, status, inBody)
	}
}

// inBothForms runs f with Wrap alone, and with Handler under a Mapper that has no rule.
func inBothForms(t *testing.T, f func(t *testing.T, wrap func(*idempotency.Keys, *counter) http.Handler)) {
	t.Run("Wrap", func(t *testing.T) {
		f(t, func(k *idempotency.Keys, c *counter) http.Handler { return k.Wrap(c) })
	})
	t.Run("Handler", func(t *testing.T) {
		f(t, func(k *idempotency.Keys, c *counter) http.Handler { return mapper.Handler(k.Handler(c.handle)) })
	})
}

func TestSecondRequest(t *testing.T) {
	inBothForms(t, func(t *testing.T, wrap func(*idempotency.Keys, *counter) http.Handler) {
		for _, tt := range []struct {
			name, method, target, key, body string
			status                          int
			inBody                          string
		}{
			{"the same", "POST", "/a?q", "k", "x", 201, "1"},
			{"quoted key", "POST", "/a?q", `"k"`, "x", 201, "1"},
			{"another host", "POST", "http://replica2/a?q", "k", "x", 201, "1"},
			{"another key", "POST", "/a?q", "K", "x", 201, "2"},
			{"no key", "POST", "/a?q", "", "x", 201, "2"},
			{"GET ignores the key", "GET", "/a?q", "k", "x", 201, "2"},
			{"OPTIONS ignores a bad key", "OPTIONS", "/a?q", `"`, "x", 201, "2"},
			{"another method", "PATCH", "/a?q", "k", "x", 422, "idempotency_key_reused"},
			{"another path", "POST", "/b?q", "k", "x", 422, "idempotency_key_reused"},
			{"another query", "POST", "/a?r", "k", "x", 422, "idempotency_key_reused"},
			{"another body", "POST", "/a?q", "k", "y", 422, "idempotency_key_reused"},
			{"the same bytes, split elsewhere", "POST", "/a?qx", "k", "", 422, "idempotency_key_reused"},
			{"bad key", "POST", "/a?q", `"k`, "x", 400, "idempotency_key_invalid"},
			{"largest body", "POST", "/a?q", "new", "12345678", 201, "2"},
			{"body too large", "POST", "/a?q", "new", "123456789", 413, "over 8 bytes"},
		} {
			t.Run(tt.name, func(t *testing.T) {
				keys := newKeys()
				keys.MaxBody = 8
				h := wrap(keys, new(counter))
				want(t, send(h, request(t.Context(), "POST", "/a?q", "k", "x")), 201, "1")
				want(t, send(h, request(t.Context(), tt.method, tt.target, tt.key, tt.body)), tt.status, tt.inBody)
			})
		}
	})
}

func TestWhatOuterMiddlewareTookStillTellsRequestsApart(t *testing.T) {
	inner := newKeys().Wrap(new(counter))
	mux := http.NewServeMux()
	mux.HandleFunc("/{account}/", func(w http.ResponseWriter, r *http.Request) {
		r.PostFormValue("csrf")
		http.StripPrefix("/"+r.PathValue("account"), inner).ServeHTTP(w, r)
	})
	for _, step := range []struct {
		target, form string
		status       int
	}{{"/1/pay", "sum=1", 201}, {"/1/pay", "sum=1", 201}, {"/2/pay", "sum=1", 422}, {"/1/pay", "sum=2", 422}} {
		r := request(t.Context(), "POST", step.target, "k", step.form)
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		want(t, send(mux, r), step.status, "")
	}
}

func TestUnreadableBodyRunsNothing(t *testing.T) {
	inBothForms(t, func(t *testing.T, wrap func(*idempotency.Keys, *counter) http.Handler) {
		for cause, status := range map[error]int{io.ErrUnexpectedEOF: 400, os.ErrDeadlineExceeded: 408} {
			var c counter
			want(t, send(wrap(newKeys(), &c), httptest.NewRequest(http.MethodPost, "/", iotest.ErrReader(cause))), status, "body_unreadable")
			if c.runs.Load() != 0 {
				t.Error("the handler ran")
			}
		}
	})
}

func TestRequiredInsideAnOptionalWrapper(t *testing.T) {
	keys := newKeys()
	mux := http.NewServeMux()
	mux.Handle("/", keys.Required().Wrap(new(counter)))
	h := keys.Wrap(mux)
	want(t, post(t.Context(), h, ""), 400, "idempotency_key_missing")
	want(t, post(t.Context(), h, "k"), 201, "1")
	want(t, post(t.Context(), h, "k"), 201, "1")
}

func TestFingerprintSaysWhatIsTheSame(t *testing.T) {
	keys := newKeys()
	keys.Fingerprint = func(_ *http.Request, body []byte) ([]byte, error) {
		if len(body) == 0 {
			return nil, errors.New("empty")
		}
		return []byte(strings.TrimSpace(string(body))), nil
	}
	keys.Refuse = func(w http.ResponseWriter, _ *http.Request, err error) { http.Error(w, err.Error(), http.StatusTeapot) }
	h := keys.Wrap(new(counter))
	want(t, send(h, request(t.Context(), "POST", "/a", "k", "x")), 201, "1")
	want(t, send(h, request(t.Context(), "POST", "/a?utm=1", "k", " x ")), 201, "1")
	want(t, send(h, request(t.Context(), "POST", "/a", "k", "y")), 418, "another request")
	want(t, send(h, request(t.Context(), "POST", "/b", "k", "x")), 418, "another request")
	want(t, send(h, request(t.Context(), "POST", "/a", "", "")), 418, "empty")
}

func TestReplayHasOnlyTheHeadersThatWereSetInside(t *testing.T) {
	inner := newKeys().Wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/orders/1")
		w.Header().Add("Set-Cookie", "session=secret")
		w.Header()["set-cookie"] = []string{"other=secret"}
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusSeeOther)
	}))
	requests := 0
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests++
		w.Header().Set("Quota-Used", fmt.Sprint(requests))
		w.Header().Set("Set-Cookie", fmt.Sprint("visit=", requests))
		inner.ServeHTTP(w, r)
	})
	for _, header := range []http.Header{
		{"Location": {"/orders/1"}, "Quota-Used": {"1"}, "Set-Cookie": {"visit=1", "session=secret"}, "set-cookie": {"other=secret"}},
		{"Location": {"/orders/1"}, "Quota-Used": {"2"}, "Set-Cookie": {"visit=2"}, "Idempotent-Replayed": {"true"}},
	} {
		w := post(t.Context(), h, "k")
		want(t, w, http.StatusSeeOther, "")
		if diff := cmp.Diff(header, w.Header()); diff != "" {
			t.Errorf("headers (-want +got):\n%s", diff)
		}
	}
}

func TestErrorDropsTheBodyAndKeepsTheHeaders(t *testing.T) {
	h := mapper.Handler(newKeys().Handler(func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("WWW-Authenticate", "Bearer")
		fmt.Fprint(w, "half")
		return errors.New("secret")
	}))
	w := post(t.Context(), h, "k")
	if want(t, w, 500, "internal error"); strings.Contains(w.Body.String(), "half") || w.Header().Get("WWW-Authenticate") == "" {
		t.Errorf("response = %v %s", w.Header(), w.Body)
	}
}

func TestErrorWrittenAfterHalfASuccessIsNotStored(t *testing.T) {
	keys := newKeys()
	func() {
		defer func() {
			if v := recover(); v != http.ErrAbortHandler { //nolint:errorlint // the server compares it too
				t.Errorf("panic = %v, want an abort", v)
			}
		}()
		post(t.Context(), mapper.Recover(keys.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "half")
			mapper.Write(w, r, errors.New("failed"))
		}))), "k")
	}()
	want(t, post(t.Context(), keys.Wrap(new(counter)), "k"), 201, "1")
}

func TestDuplicatesWaitForTheFirst(t *testing.T) {
	inBothForms(t, func(t *testing.T, wrap func(*idempotency.Keys, *counter) http.Handler) {
		for _, tt := range []struct {
			name                string
			work, timeout, took time.Duration
			status              int
		}{
			{"and get its answer", 3 * time.Second, 5 * time.Second, 3 * time.Second, 201},
			{"until their deadline", time.Minute, 30 * time.Second, 30 * time.Second, 409},
			{"for 10s with no deadline", time.Minute, 0, 10 * time.Second, 409},
		} {
			t.Run(tt.name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					c := &counter{delay: tt.work}
					h, began := wrap(newKeys(), c), time.Now()
					var wg sync.WaitGroup
					wg.Go(func() { want(t, post(t.Context(), h, "k"), 201, "1") })
					synctest.Wait()
					ctx := t.Context()
					if tt.timeout > 0 {
						var cancel context.CancelFunc
						ctx, cancel = context.WithTimeout(ctx, tt.timeout)
						defer cancel()
					}
					for range 100 {
						wg.Go(func() {
							w := post(ctx, h, "k")
							if w.Code != tt.status || time.Since(began) != tt.took || (w.Header().Get("Retry-After") == "1") != (tt.status == 409) {
								t.Errorf("response = %d %v after %v, want %d after %v", w.Code, w.Header(), time.Since(began), tt.status, tt.took)
							}
						})
					}
					if wg.Wait(); c.runs.Load() != 1 {
						t.Errorf("%d runs, want 1", c.runs.Load())
					}
				})
			})
		}
	})
}

func TestOneDuplicateTakesOverFromAFirstThatPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &counter{delay: time.Second}
		h := mapper.Handler(newKeys().Handler(func(w http.ResponseWriter, r *http.Request) error {
			if c.ServeHTTP(w, r); c.runs.Load() == 1 {
				panic("bug")
			}
			return nil
		}))
		var wg sync.WaitGroup
		wg.Go(func() { want(t, post(t.Context(), h, "k"), 500, "") })
		synctest.Wait()
		for range 20 {
			wg.Go(func() { want(t, post(t.Context(), h, "k"), 201, "2") })
		}
		wg.Wait()
	})
}

func TestWaitingDuplicatesHoldBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, body := newKeys().Wrap(&counter{delay: time.Second}), strings.Repeat("x", 8<<20)
		statuses := map[int]int{}
		var mu sync.Mutex
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() {
				w := send(h, request(t.Context(), "POST", "/", "k", body))
				mu.Lock()
				defer mu.Unlock()
				statuses[w.Code]++
			})
			synctest.Wait()
		}
		wg.Wait()
		if diff := cmp.Diff(map[int]int{201: 1 + 7, 409: 2}, statuses); diff != "" {
			t.Errorf("statuses (-want +got):\n%s", diff)
		}
	})
}

func TestMemoryRemembersWorkThatEndedAfterItsCallerLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newKeys().Wrap(&counter{delay: 2 * time.Second})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		post(ctx, h, "k")
		want(t, post(t.Context(), h, "k"), 201, "1")
	})
}

func TestDeriveKey(t *testing.T) {
	var got []string
	h := newKeys().Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got = append(got, idempotency.DeriveKey(r.Context(), r.URL.RawQuery))
		w.WriteHeader(http.StatusBadGateway)
	}))
	derive := func(user, key, name string) string {
		r := request(t.Context(), "POST", "/?"+name, key, "")
		r.Header.Set("User", user)
		send(h, r)
		return got[len(got)-1]
	}
	first := derive("ana", "k", "charge")
	if again := derive("ana", "k", "charge"); again != first {
		t.Errorf("a repeat derived %s, want %s", again, first)
	}
	seen := map[string]bool{first: true}
	for _, key := range []string{derive("bia", "k", "charge"), derive("ana", "j", "charge"), derive("ana", "k", "ship"), derive("ana", "", "charge"), derive("ana", "", "charge")} {
		if seen[key] {
			t.Errorf("%s was derived twice", key)
		}
		seen[key] = true
		want(t, post(t.Context(), newKeys().Wrap(new(counter)), key), 201, "")
	}
}
