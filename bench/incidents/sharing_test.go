package incidents

import (
	"strconv"
	"time"

	"github.com/prumo/prumo/shed"
)

// sharingIncidents have calls of different kinds that compete for one bottleneck.
var sharingIncidents = []incident{
	// If the database is kept busy and no hit is refused, 82% succeed.
	{"cache", "A cache empties, and the database can serve a fifth of the load", func(s size) (scenario, []goal) {
		cold := s.span(2, 22)
		c := &cache{keys: int(s.capacity() * s.t(11.25).Seconds()), empties: cold.from, hit: s.work / 40}
		return scenario{entry: atInventory, streams: []stream{s.load(5, span{0, cold.to})}, cache: c}, []goal{
			atLeast(0.65, percent, "succeed", success("", cold)),
		}
	}},

	{"too-hurried", "One caller allows a little less than the work takes", func(s size) (scenario, []goal) {
		return tooHurried(s, s.work, s.workers)
	}},
	{"too-hurried-slow", "Work takes 0.7 s; one caller allows too little", func(s size) (scenario, []goal) {
		return tooHurried(s, s.t(0.7), unlimited)
	}},

	{"copy", "3× load on a handler that works inside `io.Copy`", func(s size) (scenario, []goal) {
		over := s.span(2, 12)
		return scenario{entry: atInventory, streams: rise(s, 3, over), copies: true}, []goal{
			atLeast(0.9, ratio, "goodput", goodput(over, s.capacity())),
		}
	}},

	{"tenants", "One tenant sends 10× the capacity; 19 others use half of it", tenants(atInventory)},
	{"tenants-chain", "One of 20 tenants sends 10× the capacity, two hops down", tenants(atEdge)},

	{"high-chain", "A fifth of 3× load is `High`, two hops down, behind 8 edges", func(s size) (scenario, []goal) {
		streams, over := fifthHigh(s, stockRoute)
		return scenario{streams: streams, edges: 8}, []goal{atLeast(0.97, percent, "`High` succeed", success("high", over))}
	}},

	{"high-route", "Two routes over one pool at 3× load; a fifth is for the `High` route", func(s size) (scenario, []goal) {
		streams, over := fifthHigh(s, reportRoute)
		return scenario{entry: atInventory, streams: streams, highRoute: stockRoute}, []goal{
			atLeast(0.97, percent, "`High` succeed", success("high", over)),
		}
	}},

	{"two-calls", "2 calls in turn for each request; 5× load; 8 replicas", inTurn(2)},
	{"four-calls", "4 calls in turn for each request; 5× load; 8 replicas", inTurn(4)},
}

// tooHurried has a caller that never succeeds, and others who come later.
func tooHurried(s size, work time.Duration, workers int) (scenario, []goal) {
	both := s.span(5, 15)
	hurried := s.load(usual*3/4, span{0, both.to}).named("hurried")
	hurried.timeout = scale(work, 0.74)
	return scenario{streams: []stream{s.load(usual/4, both), hurried}, workers: workers, work: taking(work)}, []goal{
		atLeast(1, percent, "the others succeed", success("", both)),
	}
}

func tenants(at entry) func(size) (scenario, []goal) {
	return func(s size) (scenario, []goal) {
		over := s.span(2, 10)
		streams := []stream{s.load(10, over).named("greedy")}
		streams[0].tenant = "greedy"
		for i := range 19 {
			modest := s.load(0.5/19, span{0, over.to})
			modest.tenant = strconv.Itoa(i)
			streams = append(streams, modest)
		}
		return scenario{entry: at, streams: streams}, []goal{atLeast(0.97, percent, "the others succeed", success("", over))}
	}
}

// fifthHigh is a steady High load on the main route, and a flood of Normal calls.
func fifthHigh(s size, floodRoute string) (streams []stream, over span) {
	over = s.span(2, 22)
	high, flood := s.load(0.6, span{0, over.to}).named("high"), s.load(2.4, over)
	high.priority, flood.route = shed.High, floodRoute
	return []stream{high, flood}, over
}

func inTurn(calls int) func(size) (scenario, []goal) {
	return func(s size) (scenario, []goal) {
		over, n := s.span(2, 17), float64(calls)
		return scenario{streams: []stream{s.load(usual/n, span{0, over.from}), s.load(5/n, over)}, edges: 8, orders: 8, inTurn: calls}, []goal{
			atLeast(0.85, ratio, "goodput", goodput(over, s.capacity()/n)),
		}
	}
}
