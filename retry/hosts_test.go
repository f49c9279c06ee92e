package retry_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/retry"
)

// recordHosts returns a Transport, and the hosts that it has built state for.
func recordHosts() (*retry.Transport, *[]string) {
	var built []string
	return &retry.Transport{Base: roundTripFunc(alwaysOK), Hosts: retry.NewHosts(func(host string) (*retry.Budget, *retry.Breaker) {
		built = append(built, host)
		return nil, nil
	})}, &built
}

func TestAHostIsASchemeANameAndAPort(t *testing.T) {
	tr, built := recordHosts()
	for _, u := range []string{
		"http://a.test", "HTTP://A.Test:80/path?q", "http://user:secret@a.test:/",
		"https://a.test", "https://a.test:443", "https://a.test:80", "http://[::1]", "http://[::1]:80",
	} {
		_, _ = fetch(tr, get(t.Context(), u))
	}
	want := []string{"http://a.test:80", "https://a.test:443", "https://a.test:80", "http://[::1]:80"}
	if diff := cmp.Diff(want, *built); diff != "" {
		t.Errorf("hosts (-want +got):\n%s", diff)
	}
}

func TestGetSharesStateWithTheTransport(t *testing.T) {
	tr, built := recordHosts()
	_, _ = fetch(tr, get(t.Context(), "https://a.test"))
	for _, host := range []string{"https://a.test:443", "dns:///stock", "dns:///stock"} {
		if got := tr.Hosts.Get(host).Host; got != host {
			t.Errorf("Get(%q).Host = %q, want the same", host, got)
		}
	}
	if diff := cmp.Diff([]string{"https://a.test:443", "dns:///stock"}, *built); diff != "" {
		t.Errorf("hosts (-want +got):\n%s", diff)
	}
}

func TestADeadHostDoesNotAffectTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := retry.NewTransport(roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Host == "dead.test" {
				return nil, errRefused
			}
			return alwaysOK(req)
		}))
		var err error
		for range 20 {
			_, err = fetch(tr, get(t.Context(), "http://dead.test"))
			if _, err := fetch(tr, get(t.Context(), "http://live.test")); err != nil {
				t.Fatal(err)
			}
		}
		if !errors.Is(err, retry.ErrOpen) {
			t.Errorf("the dead host gives %v, want ErrOpen", err)
		}
		for state := range tr.Hosts.All() {
			if dead := state.Host == "http://dead.test:80"; state.Breaker.Open() != dead || (state.Budget.Tokens() < 90) != dead {
				t.Errorf("%s: Open() = %v with %v tokens", state.Host, state.Breaker.Open(), state.Budget.Tokens())
			}
		}
	})
}

func TestHostsForgetsIdleHosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, built := recordHosts()
		_, _ = fetch(tr, get(t.Context(), "http://idle.test"))
		_, _ = fetch(tr, get(t.Context(), "http://idle.test"))
		for range 11 {
			_, _ = fetch(tr, get(t.Context(), "http://busy.test"))
			time.Sleep(time.Minute)
		}
		if got := slices.Collect(tr.Hosts.All()); len(got) != 1 || got[0].Host != "http://busy.test:80" || len(*built) != 2 {
			t.Errorf("All() = %v after building %v, want only the busy host, built once", got, *built)
		}
	})
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestHostsIsBoundedAndKeepsTheBusyOnes(t *testing.T) {
	const many = 100_000
	for _, tt := range []struct {
		name         string
		hosts, calls int
		suffix       string
	}{
		{"many hosts", many, 1, ".test"},
		{"the longest names, called twice", 20_000, 2, strings.Repeat("x", 1000)},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tr := retry.NewTransport(roundTripFunc(alwaysOK))
			var budget *retry.Budget
			tr.PolicyFor = func(_ *http.Request, p retry.Policy) retry.Policy { budget = p.Budget; return p }
			req := newRequest(lagging{t.Context()}, "GET", nil) // a deadline, so that no timer runs
			tr.TimeoutHeader = "-"
			budgetOf := func(host string) *retry.Budget {
				req.URL = &url.URL{Scheme: "http", Host: host}
				_, _ = fetch(tr, req)
				return budget
			}
			budgetOf("busy.test")
			busy, before := budgetOf("busy.test"), liveHeap()

			for i := range tt.hosts {
				for range tt.calls {
					budgetOf(strconv.Itoa(i) + tt.suffix)
				}
				if i%5000 == 0 && budgetOf("busy.test") != busy {
					t.Fatalf("the busy host was evicted after %d others", i)
				}
			}
			for i := range 10_000 { // fills the list of hosts that were called once
				budgetOf(fmt.Sprint("once", i, tt.suffix))
			}
			grown := liveHeap() - before
			if t.Logf("%.1f MiB", float64(grown)/(1<<20)); grown > 20<<20 || budgetOf("busy.test") != busy {
				t.Errorf("the heap grew by %d bytes, want at most 20 MiB, with the busy host kept", grown)
			}
		})
	}
}

func TestPolicyForAdjustsOneRequest(t *testing.T) {
	s, budget := newStub(unavailable), retry.NewBudget(0, 100)
	tr := &retry.Transport{
		Base:   s,
		Policy: retry.Policy{Attempts: 3, Sleep: noSleep},
		Hosts:  retry.NewHosts(func(string) (*retry.Budget, *retry.Breaker) { return budget, nil }),
		PolicyFor: func(req *http.Request, p retry.Policy) retry.Policy {
			if p.Budget != budget {
				t.Error("PolicyFor was not given the host's Budget")
			}
			if req.URL.Path == "/once" {
				p.Attempts = 1
			}
			return p
		},
	}
	_, _ = fetch(tr, get(t.Context(), "http://a.test/once"))
	_, _ = fetch(tr, get(t.Context(), "http://a.test/other"))
	if len(s.sent) != 1+3 {
		t.Errorf("%d sends, want 1 and then 3", len(s.sent))
	}
}
