package incidents

import (
	"time"

	"github.com/prumo/prumo/prumotest"
)

// patienceIncidents have long timeouts, so a deadline says little about how long
// a call should wait. They run on one service.
var patienceIncidents = []incident{
	{"thrash-1s", "Its database thrashes, at 1.5× load", thrash(1)},
	{"thrash-10s", "It thrashes at 1.5× load; timeout 10 s", thrash(10)},
	{"thrash-30s", "It thrashes at 1.5× load; timeout 30 s", thrash(30)},
	{"thrash-spike-10s", "It thrashes at 1.5× load for 2 s; timeout 10 s", thrashSpike(10)},
	{"thrash-spike-30s", "It thrashes at 1.5× load for 2 s; timeout 30 s", thrashSpike(30)},

	{"leavers", "2× load; timeout 30 s; callers leave after 2 s", func(s size) (scenario, []goal) {
		over := s.span(2, 32)
		streams := rise(s, 2, over)
		for i := range streams {
			streams[i].timeout, streams[i].silent = s.t(2), true
		}
		return scenario{entry: atInventory, streams: streams, timeout: s.t(30)}, []goal{
			atLeast(0.9, ratio, "goodput", goodput(over, s.capacity())),
		}
	}},

	{"patient", "2× load; timeout 30 s; callers wait", func(s size) (scenario, []goal) {
		over := s.span(2, 62)
		return scenario{entry: atInventory, streams: rise(s, 2, over), timeout: s.t(30)}, []goal{
			atMost(s.t(1).Seconds(), seconds, "median success", func(sys *system) float64 {
				served := sys.calls.Succeeded().Where(func(c prumotest.Call) bool { return over.has(c.Start + c.Took) })
				return percentile(served, 50, time.Second)
			}),
		}
	}},

	{"long-spike", "2× load for 10 s; timeout 30 s", func(s size) (scenario, []goal) {
		all := s.span(0, 40)
		streams := []stream{s.load(0.5, all), s.load(1.5, s.span(2, 12))}
		return scenario{entry: atInventory, streams: streams, timeout: s.t(30)}, []goal{atLeast(1, percent, "succeed", success("", all))}
	}},

	{"long-hang-10s", "A minute's hang; timeout 10 s", longHang(10, false)},
	{"long-hang-30s", "A minute's hang; timeout 30 s", longHang(30, false)},
	{"long-hang-no-timeout", "A minute's hang; callers leave after 10 s", longHang(10, true)},
}

// rise is the usual load, and then a multiple of capacity.
func rise(s size, multiple float64, over span) []stream {
	return []stream{s.load(usual, span{0, over.from}), s.load(multiple, over)}
}

func thrash(timeout float64) func(size) (scenario, []goal) {
	return func(s size) (scenario, []goal) {
		over := s.span(2, 62)
		return scenario{entry: atInventory, streams: rise(s, 1.5, over), timeout: s.t(timeout), thrashes: true}, []goal{
			atLeast(0.9, ratio, "goodput", goodput(over, s.capacity())),
		}
	}
}

func thrashSpike(timeout float64) func(size) (scenario, []goal) {
	return func(s size) (scenario, []goal) {
		spike, after := s.span(2, 4), s.span(4, 64)
		streams := append(rise(s, 1.5, spike), s.load(usual, after))
		return scenario{entry: atInventory, streams: streams, timeout: s.t(timeout), thrashes: true}, []goal{
			atLeast(0.99, percent, "succeed afterwards", success("", after)),
		}
	}
}

func longHang(timeout float64, noDeadline bool) func(size) (scenario, []goal) {
	return func(s size) (scenario, []goal) {
		hung, after := s.span(2, 62), s.span(62, 102)
		sc := scenario{entry: atInventory, streams: []stream{s.load(usual, span{0, after.to})}, timeout: s.t(timeout), hung: hung}
		if noDeadline { // an HTTP service always has one
			sc.entry, sc.streams[0].silent = atLimiter, true
		}
		return sc, []goal{atLeast(0.97, percent, "succeed afterwards", success("", after))}
	}
}
