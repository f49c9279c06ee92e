package load

import (
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	duration = flag.Duration("duration", 10*time.Second, "how long each case runs")
	prebuilt = flag.String("binary", "", "the pedidosd `binary` to measure; by default it is built")
	baseline = flag.String("baseline", "", "another pedidosd `binary`, to run beside this one in the closed loop")
)

const (
	baseClients   = 50
	clientTimeout = 30 * time.Second
)

func onEachDatabase(b *testing.B, f func(b *testing.B, binary, databaseVariable string)) {
	binary := build(b)
	b.Run("db=sqlite", func(b *testing.B) { f(b, binary, "APP_URL_BANCO=sqlite:pedidos.db") })
	b.Run("db=postgres", func(b *testing.B) {
		url := os.Getenv("LOAD_POSTGRES_URL")
		if url == "" {
			b.Skip("set LOAD_POSTGRES_URL to a database that may be filled with orders")
		}
		f(b, binary, "APP_URL_BANCO="+url)
	})
}

type webhook struct {
	variable  string
	stall     sync.RWMutex
	delivered atomic.Int64
}

func newWebhook(b *testing.B) *webhook {
	h := new(webhook)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		h.stall.RLock()
		defer h.stall.RUnlock()
		h.delivered.Add(1)
	}))
	b.Cleanup(server.Close)
	h.variable = "APP_URL_NOTIFICADOR=" + server.URL
	return h
}

// await waits until the outbox is empty, so that the next case starts clean.
func (h *webhook) await(b *testing.B, orders int64) {
	for began := time.Now(); h.delivered.Load() < orders; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			b.Fatalf("%d notifications for %d orders", h.delivered.Load(), orders)
		}
	}
}

func newOrder() string { return `{"id":"` + rand.Text() + `","cliente":"ana","total":50}` }

// counts holds the number of responses of each kind.
type counts struct{ accepted, refused, timedOut atomic.Int64 }

// count reads a response, and returns its Retry-After. Any status that an
// overload does not explain, such as a 500, is an error.
func (c *counts) count(resp *http.Response) (retryAfter time.Duration, _ error) {
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	switch {
	case resp.StatusCode == http.StatusCreated:
		c.accepted.Add(1)
	case resp.StatusCode == http.StatusServiceUnavailable && seconds > 0:
		c.refused.Add(1)
	case resp.StatusCode == http.StatusGatewayTimeout:
		c.timedOut.Add(1)
	default:
		return 0, fmt.Errorf("response = %d %s, want 201, 504, or 503 with Retry-After", resp.StatusCode, body)
	}
	return time.Duration(seconds) * time.Second, nil
}

func (c *counts) total() int64 { return c.accepted.Load() + c.refused.Load() + c.timedOut.Load() }

func (c *counts) report(b *testing.B, ordersPerSecond, peakMiB float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ordersPerSecond, "orders/s")
	b.ReportMetric(float64(c.refused.Load()), "503s")
	b.ReportMetric(float64(c.timedOut.Load()), "504s")
	b.ReportMetric(peakMiB, "peak-MiB")
}
