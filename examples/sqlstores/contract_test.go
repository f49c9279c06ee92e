package sqlstores

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/idempotency"
)

func TestContract(t *testing.T) {
	onEach(t, append([]string{"memory"}, sqlDrivers...), func(t *testing.T, empty func(testing.TB) *database) {
		for name, test := range map[string]func(*testing.T, *database){
			"a replay has every byte of the response":      testReplay,
			"a failure leaves nothing behind":              testFailures,
			"100 copies at three replicas have one effect": testCopies,
			"scopes and keys never collide":                testScopes,
			"a duplicate takes over from a failure":        testTakeOver,
			"keys expire":                                  testExpiry,
			"imported keys replay":                         testImport,
		} {
			t.Run(name, func(t *testing.T) { test(t, empty(t)) })
		}
	})
}

func testReplay(t *testing.T, db *database) {
	for key, body := range map[string]string{"empty": "", "binary": "\x00\xff'", "largest": strings.Repeat("x", 1<<20)} {
		header := http.Header{"Link": {"<a>; rel=b&c=d", "", "%zz+"}, "Content-Disposition": {"inline; filename=Jos\xe9"}, "Content-Type": {"a/b"}}
		answer := func(w http.ResponseWriter, _ *http.Request) error {
			maps.Copy(w.Header(), header)
			w.WriteHeader(http.StatusAccepted)
			_, err := w.Write([]byte(body))
			return err
		}
		post(t.Context(), db.replica().Handler(answer), key, "x").want(t, 202)

		other := db.replica().Handler(create)
		got := post(t.Context(), other, key, "x").want(t, 202)
		header.Set("Idempotent-Replayed", "true")
		if diff := cmp.Diff(header, got.Header()); diff != "" || got.Body.String() != body {
			t.Errorf("%s: a body of %d bytes, want %d; headers (-want +got):\n%s", key, got.Body.Len(), len(body), diff)
		}
		post(t.Context(), other, key, "y").want(t, 422)
	}
	db.wantEffects(0)
}

func testFailures(t *testing.T, db *database) {
	answering := func(status int, err error) handler {
		return func(w http.ResponseWriter, _ *http.Request) error {
			w.WriteHeader(status)
			return err
		}
	}
	keys, effects := db.replica(), 0
	for _, tt := range []struct {
		name   string
		fail   func(w http.ResponseWriter, r *http.Request) error
		status int
	}{
		{"400", answering(400, nil), 400},
		{"500", answering(500, nil), 500},
		{"error after a 201", answering(201, errors.New("x")), 500},
		{"panic", func(http.ResponseWriter, *http.Request) error { panic("bug") }, 500},
		{"deadline", func(_ http.ResponseWriter, r *http.Request) error { <-r.Context().Done(); return nil }, 504},
		{"too large", func(w http.ResponseWriter, _ *http.Request) error { _, _ = w.Write(make([]byte, 1<<20+1)); return nil }, 500},
	} {
		for _, key := range []string{tt.name, ""} {
			ctx := t.Context()
			if tt.name == "deadline" {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, 200*time.Millisecond)
				defer cancel()
			}
			post(ctx, keys.Handler(func(w http.ResponseWriter, r *http.Request) error {
				if err := create(httptest.NewRecorder(), r); err != nil {
					return err
				}
				return tt.fail(w, r)
			}), key, "first").want(t, tt.status)

			if post(t.Context(), keys.Handler(create), key, "corrected").want(t, 201).replayed() {
				t.Errorf("%s: the next request was a replay", tt.name)
			}
			effects++
			db.wantEffects(effects)
		}
	}
}

func testCopies(t *testing.T, db *database) {
	var runs atomic.Int32
	replicas := make([]handler, 3)
	concurrently(len(replicas), func(i int) { // so they also race to create the table
		replicas[i] = db.replica().Handler(then(func(http.ResponseWriter, *http.Request) error {
			time.Sleep(time.Duration(runs.Add(1)-1) * 3 * time.Millisecond)
			return nil
		}))
	})
	const rounds = 10
	for round := range rounds {
		answers := make([]response, 100)
		concurrently(len(answers), func(i int) { answers[i] = post(t.Context(), replicas[i%3], fmt.Sprint(round), "x").want(t, 201) })
		bodies, firsts := map[string]bool{}, 0
		for _, a := range answers {
			if bodies[a.Body.String()] = true; !a.replayed() {
				firsts++
			}
		}
		if len(bodies) != 1 || firsts != 1 {
			t.Errorf("%d different answers, of which %d are not replays; want 1 and 1", len(bodies), firsts)
		}
	}
	if db.wantEffects(rounds); runs.Load() != rounds {
		t.Errorf("%d runs, want %d", runs.Load(), rounds)
	}
}

func testScopes(t *testing.T, db *database) {
	h := db.replica().Handler(create)
	long := strings.Repeat("x", 10_000)
	scopes := []string{"", "a", "A", "a ", "a:", "a:b", "ab", "a\x00", "a\x00b", "\xff", "\xfe", "é", "e\u0301", "' OR ''='", "%", long, long + "y"}
	keys := []string{"b", "B", ":b", "b:c", "c", "bc", "%", "' OR ''='"}
	answers, owners := map[[2]string]string{}, map[string]bool{}
	for range 2 {
		for _, scope := range scopes {
			for _, key := range keys {
				got := post(t.Context(), h, key, "x", "User", scope).want(t, 201).Body.String()
				first, repeated := answers[[2]string{scope, key}]
				if repeated && got != first || !repeated && owners[got] {
					t.Errorf("scope %.20q with key %q got another's response", scope, key)
				}
				answers[[2]string{scope, key}], owners[got] = got, true
			}
		}
	}
	db.wantEffects(len(scopes) * len(keys))
}

func testTakeOver(t *testing.T, db *database) {
	first, other, stop := db.replica(), db.replica().Handler(create), newHold(t)
	var wg sync.WaitGroup
	wg.Go(func() {
		post(t.Context(), first.Handler(then(func(w http.ResponseWriter, r *http.Request) error {
			return errors.Join(stop.wait(w, r), errors.New("failed"))
		})), "k", "x").want(t, 500)
	})
	<-stop.reached
	for range 10 {
		wg.Go(func() { post(t.Context(), other, "k", "x").want(t, 201) })
	}
	time.Sleep(50 * time.Millisecond)
	stop.release()
	wg.Wait()
	db.wantEffects(1)
}

func testExpiry(t *testing.T, db *database) {
	keys := db.replica()
	brief := *keys
	brief.Lifetime = time.Millisecond
	post(t.Context(), keys.Handler(create), "lasting", "x").want(t, 201)
	post(t.Context(), brief.Handler(create), "brief", "x").want(t, 201)
	time.Sleep(5 * time.Millisecond)

	post(t.Context(), keys.Handler(create), "lasting", "y").want(t, 422)
	first := post(t.Context(), keys.Handler(create), "brief", "y").want(t, 201)
	if again := post(t.Context(), keys.Handler(create), "brief", "y").want(t, 201); again.Body.String() != first.Body.String() {
		t.Errorf("the key's second life replays %s, want %s", again.Body, first.Body)
	}
	db.wantEffects(3)
}

func testImport(t *testing.T, db *database) {
	keys := db.replica()
	h := keys.Handler(create)
	post(t.Context(), h, "0", "x").want(t, 201)
	records := []idempotency.Record{
		{Key: "any", Status: 200},
		{Key: "expired", Status: 200, Expires: time.Now().Add(-time.Second)},
		{Key: "hers", Scope: "ana", Status: 200},
	}
	for i := range 400 {
		records = append(records, idempotency.Record{
			Key: fmt.Sprint(i), Request: httptest.NewRequest(http.MethodPost, "/", strings.NewReader("x")),
			Status: 202, Header: http.Header{"Location": {"/old"}, "Set-Cookie": {"a=b"}}, Body: []byte("old"),
		})
	}
	if err := keys.Import(t.Context(), records...); err != nil {
		t.Fatal(err)
	}
	if err := keys.Import(t.Context(), idempotency.Record{Key: "no status"}); err == nil {
		t.Error("a record with no status was imported")
	}

	got := post(t.Context(), h, "399", "x").want(t, 202)
	if got.Body.String() != "old" || got.Header().Get("Location") != "/old" || got.Header().Get("Set-Cookie") != "" {
		t.Errorf("replay = %v %s", got.Header(), got.Body)
	}
	post(t.Context(), h, "399", "y").want(t, 422)
	post(t.Context(), h, "any", "y").want(t, 200)
	for _, key := range []string{"0", "expired", "hers"} {
		post(t.Context(), h, key, "x").want(t, 201)
	}
	db.wantEffects(3)
}
