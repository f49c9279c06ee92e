package main

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

type outcome int

const (
	succeeded outcome = iota
	refused           // a 503 within the timeout
	lost              // anything else
)

type result struct {
	at, took time.Duration
	outcome  outcome
}

type client struct {
	http.Client
	url  string
	body []byte
}

func newClient(url string) *client {
	return &client{http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10_000}}, url, make([]byte, *body)}
}

func (c *client) send(deadline time.Time) outcome {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(c.body))
	if err != nil {
		return lost
	}
	resp, err := c.Do(req)
	if err != nil {
		return lost
	}
	defer resp.Body.Close()
	switch _, err := io.Copy(io.Discard, resp.Body); {
	case err == nil && resp.StatusCode == http.StatusOK:
		return succeeded
	case resp.StatusCode == http.StatusServiceUnavailable:
		return refused
	default:
		return lost
	}
}

// closedLoop has callers that each wait for one answer before they ask again. It
// returns the requests that ended in time, dated by their end.
func (c *client) closedLoop(callers int, length time.Duration) results {
	var wg sync.WaitGroup
	each, start := make([]results, callers), time.Now()
	for i := range each {
		wg.Go(func() {
			for {
				began := time.Now()
				outcome := c.send(began.Add(*timeout))
				if time.Since(start) > length {
					return
				}
				each[i] = append(each[i], result{time.Since(start), time.Since(began), outcome})
			}
		})
	}
	wg.Wait()
	return slices.Concat(each...)
}

// openLoop sends requests at random times. Each one's timeout and latency count
// from when it was due, so a late sender cannot flatter the server. Results are
// dated by their end, so that a backlog served after the run adds no goodput.
func (c *client) openLoop(rate float64, length time.Duration) results {
	var all results
	random := rand.New(rand.NewPCG(1, 2))
	for at := time.Duration(0); at < length; at += time.Duration(random.ExpFloat64() / rate * float64(time.Second)) {
		all = append(all, result{at: at})
	}

	var wg sync.WaitGroup
	start := time.Now()
	for i := range all {
		r := &all[i]
		due := start.Add(r.at)
		time.Sleep(time.Until(due))
		wg.Go(func() {
			r.outcome = c.send(due.Add(*timeout))
			r.took, r.at = time.Since(due), time.Since(start)
		})
	}
	wg.Wait()
	return slices.DeleteFunc(all, func(r result) bool { return r.at > length })
}

type results []result

func (rs results) from(at time.Duration) results {
	return slices.DeleteFunc(slices.Clone(rs), func(r result) bool { return r.at < at })
}

func (rs results) count(o outcome) (n float64) {
	for _, r := range rs {
		if r.outcome == o {
			n++
		}
	}
	return n
}

func (rs results) p99() string {
	var took []time.Duration
	for _, r := range rs {
		if r.outcome == succeeded {
			took = append(took, r.took)
		}
	}
	if len(took) == 0 {
		return "-"
	}
	slices.Sort(took)
	return took[len(took)*99/100].Round(time.Millisecond).String()
}
