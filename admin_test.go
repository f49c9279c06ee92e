package prumo_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/serve"
	"github.com/prumo/prumo/shed"
)

// runWithAdmin runs app on loopback until the test ends, and returns its two URLs.
func runWithAdmin(t *testing.T, app *prumo.Service) (public, admin string, stop func(cause error)) {
	t.Helper()
	var log logBook
	app.Addr, app.AdminAddr, app.Logger = "127.0.0.1:0", "127.0.0.1:0", log.logger()
	ctx, stop := context.WithCancelCause(context.Background())
	result := make(chan error, 1)
	go func() { result <- app.Run(ctx) }()
	t.Cleanup(func() {
		stop(serve.ErrNoLinger)
		if err := <-result; err != nil {
			t.Error(err)
		}
	})
	waitUntil(t, func() bool { return len(log.lines("listening")) == 2 })
	urls := map[any]string{}
	for _, line := range log.lines("listening") {
		urls[line["server"]] = "http://" + line["addr"].(string)
	}
	return urls[nil], urls["admin"], stop
}

func waitUntil(t *testing.T, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatal("waited for a minute")
		}
	}
}

func fetch(t *testing.T, url string) (status int, body string) {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

type answering int

func (status answering) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(status), Body: http.NoBody, Request: r}, nil
}

func TestTheStatusPageShowsWhoHoldsAGateAsText(t *testing.T) {
	const markup = "<script>alert(1)</script>"
	release := make(chan struct{})
	gate := &shed.Gate{Limit: 1, MaxWait: time.Minute}
	app := &prumo.Service{Timeout: time.Minute, Tenant: func(*http.Request) string { return "tenant" + markup }}
	app.HandleRoute("GET /<b>/{id}", prumo.Route{Gate: gate}, func(http.ResponseWriter, *http.Request) error {
		<-release
		return nil
	})
	call := httptest.NewRequest(http.MethodGet, "http://stock/", nil)
	call.URL.Host = "<i>stock"
	if _, err := app.Client(answering(200)).Transport.RoundTrip(call); err != nil {
		t.Fatal(err)
	}
	public, admin, _ := runWithAdmin(t, app)
	var callers sync.WaitGroup
	defer callers.Wait()
	defer close(release)
	for range 3 {
		callers.Go(func() { fetch(t, public+"/%3Cb%3E/1") })
	}
	waitUntil(t, func() bool { return gate.Stats().Waiting == 2 })

	_, page := fetch(t, admin+"/")
	for _, want := range []string{"GET /&lt;b&gt;/{id}", "tenant&lt;script&gt;", "&lt;i&gt;stock", "1 running, 2 waiting", "<b>full</b>"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q:\n%s", want, page)
		}
	}

	var status struct {
		Gates []struct {
			Limit, Waiting int
			Tenants        []struct{ Name string }
		}
		Hosts []struct{ Host string }
	}
	_, text := fetch(t, admin+"/status.json")
	if err := json.Unmarshal([]byte(text), &status); err != nil {
		t.Fatal(err)
	}
	if g := status.Gates[0]; g.Limit != 1 || g.Waiting != 2 || g.Tenants[0].Name != "tenant"+markup || status.Hosts[0].Host != "http://<i>stock:80" {
		t.Errorf("got %s", text)
	}
}

func TestOnlyTheAdminAddressHasTheProfilesAndTheStatus(t *testing.T) {
	public, admin, _ := runWithAdmin(t, new(prumo.Service))
	for path, want := range map[string]string{
		"/":                              "The service is serving",
		"/status.json":                   `"state":"serving"`,
		"/debug/pprof/goroutine?debug=1": "goroutine profile",
		"/debug/pprof/heap":              "\x1f\x8b", // gzip
		"/debug/pprof/profile?seconds=1": "\x1f\x8b",
	} {
		t.Run(path, func(t *testing.T) {
			if status, body := fetch(t, admin+path); status != 200 || !strings.Contains(body, want) {
				t.Errorf("the admin address answers %d, and lacks %q", status, want)
			}
			if status, _ := fetch(t, public+path); status != 404 {
				t.Errorf("the public address answers %d", status)
			}
			if _, pattern := http.DefaultServeMux.Handler(get(path)); pattern != "" {
				t.Errorf("http.DefaultServeMux has %s", pattern)
			}
		})
	}
}

func TestTheAdminProbeFailsWhileThePublicPortStops(t *testing.T) {
	release := make(chan struct{})
	app := new(prumo.Service)
	app.Go("slow to end", func(context.Context) error { <-release; return nil })
	_, admin, stop := runWithAdmin(t, app)
	defer close(release)

	before, _ := fetch(t, admin+"/readyz")
	stop(serve.ErrNoLinger)
	if after, _ := fetch(t, admin+"/readyz"); before != 200 || after != 503 {
		t.Errorf("got %d and then %d, want 200 and then 503", before, after)
	}
}
