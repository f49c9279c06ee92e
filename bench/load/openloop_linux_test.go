package load

import (
	"fmt"
	"os"
	"testing"
)

// BenchmarkOpenLoop finds the service's best rate of orders, and then offers 3
// and 10 times that rate. Each case starts a new process, with default settings,
// and is measured from its first request.
//
// The search starts at the rate of a closed loop, and rises while the service
// keeps up. Memory is compared with the closed loop, whose queue is short.
func BenchmarkOpenLoop(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, binary, database string) {
		// run compares the result with normal, unless that is zero.
		run := func(name string, offer func(*generator), normal result) (r result) {
			b.Run("load="+name, func(b *testing.B) { r = measure(b, binary, database, offer, normal) })
			return r
		}
		at := func(perSecond float64) func(*generator) {
			return func(g *generator) { g.openLoop(perSecond) }
		}

		closed := run("closed", (*generator).closedLoop, result{})
		if closed.rate == 0 {
			b.Skip("the open loops need the result of load=closed")
		}
		best := closed
		for _, factor := range []float64{1, 1.2, 1.4, 1.6} {
			r := run(fmt.Sprint("closed*", factor), at(factor*closed.rate), result{})
			best.rate = max(best.rate, r.rate)
			if r.rate < 0.95*factor*closed.rate {
				break
			}
		}
		run("3x", at(3*best.rate), best)
		run("10x", at(10*best.rate), best)
	})
}

type result struct{ rate, peakMiB float64 }

func measure(b *testing.B, binary, database string, offer func(*generator), normal result) (r result) {
	hook := newWebhook(b)
	s := start(b, binary, database, hook.variable)
	g := newGenerator(b, s)
	service, own := cpuTime(b, s.pid), cpuTime(b, os.Getpid())
	offer(g)
	r.rate = float64(g.accepted.Load()) / duration.Seconds()
	b.ReportMetric((cpuTime(b, s.pid)-service).Seconds()/duration.Seconds(), "cores")
	b.ReportMetric((cpuTime(b, os.Getpid())-own).Seconds()/duration.Seconds(), "client-cores")
	b.ReportMetric(float64(g.busy), "unanswered")
	b.ReportMetric(float64(max(0, g.accepted.Load()-hook.delivered.Load())), "backlog")
	g.drain()
	r.peakMiB = s.peakMiB(b)

	g.report(b, r.rate, r.peakMiB)
	b.ReportMetric(float64(g.total())/duration.Seconds(), "sent/s")
	b.ReportMetric(float64(g.unsent), "unsent")
	b.ReportMetric(float64(g.mostOpen), "conns")
	if normal.peakMiB > 0 {
		b.ReportMetric(r.rate/normal.rate, "of-best")
		b.ReportMetric(r.peakMiB/normal.peakMiB, "memory-ratio")
	}
	hook.await(b, g.accepted.Load())
	return r
}
