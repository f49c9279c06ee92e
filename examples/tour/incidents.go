package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/prumo/prumo"
)

// An incident is a service in trouble, and a steady load on it.
type incident struct {
	service  func() http.Handler
	rate     int // calls a second
	duration time.Duration
	timeout  time.Duration
}

// blip is a service that drops every connection for 100 ms.
var blip = incident{
	service: func() http.Handler {
		down := time.Now().Add(300 * time.Millisecond)
		return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			if since := time.Since(down); since >= 0 && since < 100*time.Millisecond {
				panic(http.ErrAbortHandler)
			}
		})
	},
	rate: 200, duration: time.Second, timeout: 5 * time.Second,
}

// overload is a service that can answer 200 calls a second, and gets 400.
var overload = incident{
	service: func() http.Handler {
		workers := make(chan struct{}, 4)
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			select {
			case workers <- struct{}{}:
				time.Sleep(20 * time.Millisecond)
				<-workers
			case <-r.Context().Done():
				panic(http.ErrAbortHandler)
			}
		})
	},
	rate: 400, duration: 3 * time.Second, timeout: 500 * time.Millisecond,
}

// protected returns the incident's service inside a Service.
func (in incident) protected() *prumo.Service {
	app := &prumo.Service{Timeout: in.timeout, Logger: slog.New(slog.DiscardHandler)}
	app.Mount("/", prumo.Route{}, in.service())
	return app
}

// compare runs the incident without prumo and with it, side by side.
func (in incident) compare(t *tour) error {
	app, pool := in.protected(), &http.Transport{MaxIdleConnsPerHost: in.rate}

	var without, with outcomes
	var wg sync.WaitGroup
	wg.Go(func() { without = in.run(t.ctx, pool, in.service()) })
	wg.Go(func() { with = in.run(t.ctx, app.Client(nil).Transport, app) })
	wg.Wait()

	t.show("without", without.String())
	t.show("with", with.String())
	return t.ctx.Err()
}

// run sends calls on schedule, whether or not earlier ones have been answered.
func (in incident) run(ctx context.Context, transport http.RoundTripper, service http.Handler) outcomes {
	server := httptest.NewServer(service)
	defer server.Close()
	client := &http.Client{Transport: transport}
	defer client.CloseIdleConnections()

	var (
		mu      sync.Mutex
		counts  outcomes
		callers sync.WaitGroup
	)
	start := time.Now()
	for at := time.Duration(0); at < in.duration && ctx.Err() == nil; at += time.Second / time.Duration(in.rate) {
		time.Sleep(time.Until(start.Add(at)))
		callers.Go(func() {
			result := in.call(ctx, client, server.URL)
			mu.Lock()
			defer mu.Unlock()
			counts[result]++
		})
	}
	callers.Wait()
	return counts
}

func (in incident) call(ctx context.Context, client *http.Client, url string) outcome {
	ctx, cancel := context.WithTimeout(ctx, in.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return failed
	}
	resp, err := client.Do(req)
	if err != nil {
		return failed
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return succeeded
	case http.StatusServiceUnavailable:
		return refused
	default:
		return failed
	}
}

// An outcome is what one caller got.
type outcome int

const (
	succeeded outcome = iota
	refused
	failed
)

// outcomes counts the calls with each outcome.
type outcomes [failed + 1]int

func (o outcomes) String() string {
	return fmt.Sprintf("%4d succeeded, %4d refused with 503, %4d failed or timed out", o[succeeded], o[refused], o[failed])
}
