package incidents

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/prumo/prumo/prumotest"
)

// usual is the load on a healthy system, as a share of its capacity.
const usual = 0.8

// chainIncidents are faults of inventory, or of the load, in the chain of three services.
var chainIncidents = []incident{
	{"healthy", "Nothing is wrong", func(s size) (scenario, []goal) {
		all := s.span(0, 15)
		return scenario{streams: []stream{s.load(usual, all)}}, []goal{atLeast(0.999, percent, "succeed", success("", all))}
	}},

	{"blip", "Inventory is gone for 100 ms", blip(4 * time.Second)},
	{"early-blip", "It is gone for 100 ms, 0.5 s after the services start", blip(time.Second / 2)},

	{"outage", "It is gone for 20 s", func(s size) (scenario, []goal) {
		gone := span{s.t(2), s.t(2) + s.seconds(20)}
		return scenario{streams: aroundFault(s, gone), gone: []span{gone}}, []goal{
			atMost(0.15, ratio, "attempts a call", amplification(gone)),
			atLeast(1, percent, "another route succeeds", success("other", gone)),
			recovers(gone, 500*time.Millisecond),
		}
	}},

	{"hang", "Its handlers hang for 20 s", func(s size) (scenario, []goal) {
		hung := s.span(2, 22)
		return scenario{streams: aroundFault(s, hung), hung: hung}, append(hangGoals(s, hung),
			atLeast(0.99, percent, "timeouts that it logs as errors", func(sys *system) float64 {
				return min(1, float64(sys.errorLines)/float64(sys.timedOut))
			}))
	}},

	{"errors-20", "20% of its calls get a 503, at half load", func(s size) (scenario, []goal) {
		all := s.span(0, 20)
		return scenario{streams: []stream{s.load(0.5, all)}, status: failing(0.2)}, []goal{atLeast(0.99, percent, "succeed", success("", all))}
	}},

	{"errors-75", "75% of its calls get a 503, at half load", func(s size) (scenario, []goal) {
		all := span{0, s.enough(2000, 0.5)}
		return scenario{streams: []stream{s.load(0.5, all)}, status: failing(0.75)}, []goal{
			noWorse(0, "succeed", success("", all)),
			atMost(1.2, ratio, "attempts a call", amplification(all)),
		}
	}},

	{"overload-2x", "It gets 2× its capacity", overload(2, 20)},
	{"overload-10x", "It gets 10× its capacity", overload(10, 10)},

	{"slow", "It is 10× slower for 20 s", func(s size) (scenario, []goal) {
		slow := s.span(2, 22)
		return scenario{streams: []stream{s.load(usual, span{0, slow.to + afterFault(s)})}, work: slower(s, 10, slow)}, []goal{
			atLeast(0.9, ratio, "goodput from the 4th second", goodput(span{slow.from + s.t(3), slow.to}, s.capacity()/10)),
			recovers(slow, s.seconds(2)),
		}
	}},

	// A slow call that lost still holds its worker, so this takes spare workers.
	{"tail", "One call in 50 takes 20× longer; hedging is on", func(s size) (scenario, []goal) {
		all := span{0, s.enough(2000, usual)}
		work := func(a attempt) time.Duration {
			if a.luck < 0.02 {
				return 20 * s.work
			}
			return s.work
		}
		return scenario{streams: []stream{s.load(usual, all)}, workers: 4 * s.workers, work: work, hedgeAfter: s.work * 3 / 2}, []goal{
			atMost(3, ratio, "p99, in normal call times", func(sys *system) float64 { return percentile(sys.calls, 99, s.work) }),
			atMost(1.1, ratio, "attempts a call", amplification(all)),
		}
	}},

	{"drift", "Every call becomes slower than the hedge's delay", func(s size) (scenario, []goal) {
		slow := span{s.t(2), s.t(2) + s.enough(2000, usual)}
		return scenario{streams: []stream{s.load(usual, span{0, slow.to})}, workers: 4 * s.workers, work: slower(s, 2.5, slow), hedgeAfter: s.work * 3 / 2}, []goal{
			atMost(1.15, ratio, "attempts a call", amplification(slow)),
			atLeast(0.999, percent, "succeed", success("", slow)),
		}
	}},

	{"dead-host", "One of 20 hosts behind a client is dead, and gets a batch of 20 calls", func(s size) (scenario, []goal) {
		all := s.span(0, 10)
		streams := []stream{s.load(usual/20, all).named("dead")}
		for host := 1; host < 20; host++ {
			streams = append(streams, s.load(usual/20, all))
			streams[host].host = host
		}
		streams = append(streams, stream{name: "dead", route: stockRoute, burst: 20, during: span{from: s.t(3)}})
		return scenario{streams: streams, hosts: 20, gone: []span{s.span(1, 100)}}, []goal{atLeast(1, percent, "the others succeed", success("", all))}
	}},

	{"impatient", "Three callers in four give up after 5 ms", func(s size) (scenario, []goal) {
		all := s.span(0, 10)
		impatient := s.load(usual*3/4, all).named("impatient")
		impatient.timeout = max(s.work/8, time.Millisecond)
		return scenario{streams: []stream{s.load(usual/4, all), impatient}}, []goal{atLeast(1, percent, "the others succeed", success("", all))}
	}},
}

// hangIncidents are two more ways to hang.
var hangIncidents = []incident{
	{"stuck", "Its workers are stuck for 20 s, and ignore their contexts", func(s size) (scenario, []goal) {
		stuck := s.span(2, 22)
		return scenario{streams: aroundFault(s, stuck), stuck: stuck}, hangGoals(s, stuck)
	}},

	{"freeze", "Its process freezes for 20 s, and answers nothing", func(s size) (scenario, []goal) {
		frozen := s.span(2, 22)
		return scenario{streams: aroundFault(s, frozen), frozen: frozen}, hangGoals(s, frozen)
	}},
}

// relayIncident has no figures for other libraries, which do not read errors.
var relayIncident = incident{"relay", "Inventory answers with a 4xx", func(s size) (scenario, []goal) {
	statuses := []int{http.StatusConflict, http.StatusUnprocessableEntity, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}
	relayed := map[int]document{
		http.StatusConflict:            {Code: "no_stock", Detail: "only 3 are left"},
		http.StatusUnprocessableEntity: {Code: "no_stock", Detail: "only 3 are left", Errors: []fieldError{{"#/quantity", "must be 3 or less"}}},
	}
	var streams []stream
	for i, status := range statuses {
		want, ok := relayed[status]
		if !ok {
			status, want = http.StatusInternalServerError, document{Detail: "internal error"}
		}
		streams = append(streams, stream{
			name: strconv.Itoa(status), route: stockRoute, burst: 5, during: span{from: s.t(float64(i))},
			expects: func(resp *http.Response) bool {
				var got document
				return json.NewDecoder(resp.Body).Decode(&got) == nil && resp.StatusCode == status && cmp.Equal(want, got)
			},
		})
	}
	all := s.span(0, 6)
	return scenario{streams: streams, status: func(a attempt) int { return statuses[a.at/s.timeout] }}, []goal{
		atLeast(1, percent, "409s that arrive whole", success("409", all)),
		atLeast(1, percent, "422s that arrive whole", success("422", all)),
		atLeast(1, percent, "others that become a bare 500", success("500", all)),
	}
}}

type (
	document struct {
		Code, Detail string
		Errors       []fieldError
	}
	fieldError struct{ Pointer, Detail string }
)

// blip is a restart of inventory that takes 100 ms at any size.
func blip(at time.Duration) func(size) (scenario, []goal) {
	return func(s size) (scenario, []goal) {
		return scenario{streams: []stream{s.load(usual, span{0, at + s.t(6)})}, gone: []span{{at, at + 100*time.Millisecond}}}, []goal{
			atMost(0, count, "calls that fail", func(sys *system) float64 { return float64(len(sys.calls.Failed())) }),
		}
	}
}

// overload is a sudden rise from the usual load, that lasts for some timeouts.
func overload(multiple, length float64) func(size) (scenario, []goal) {
	return func(s size) (scenario, []goal) {
		over := s.span(2, 2+length)
		return scenario{streams: []stream{s.load(usual, span{0, over.from}), s.load(multiple, over)}}, []goal{
			atLeast(0.98, ratio, "goodput", goodput(over, s.capacity())),
			atMost(0.25, ratio, "p99 from the 5th second, in timeouts", func(sys *system) float64 {
				return percentile(sys.calls.Between(over.from+s.t(4), over.to).Succeeded(), 99, s.timeout)
			}),
			atMost(0.02, percent, "work for callers who left", wasted(over)),
		}
	}
}

// enough returns how long a load takes to make n calls.
func (s size) enough(n, load float64) time.Duration { return scale(time.Second, n/(load*s.capacity())) }

// afterFault is how long a run goes on once its fault has ended.
func afterFault(s size) time.Duration { return max(s.t(6), 3*time.Second) }

// aroundFault is the usual load, and some calls to a route that does not need inventory.
func aroundFault(s size, fault span) []stream {
	all := span{0, fault.to + afterFault(s)}
	return []stream{s.load(usual, all), {name: "other", route: historyRoute, rate: s.capacity() / 10, during: all}}
}

func hangGoals(s size, fault span) []goal {
	return []goal{
		atLeast(0.9, percent, "failures under 50 ms, from the 4th second", func(sys *system) float64 {
			return share(sys.calls.Between(fault.from+s.t(3), fault.to).Failed(), func(c prumotest.Call) bool { return c.Took < s.seconds(0.05) })
		}),
		atLeast(1, percent, "another route succeeds", success("other", fault)),
		recovers(fault, s.seconds(2)),
	}
}

func failing(share float64) func(attempt) int {
	return func(a attempt) int {
		if a.luck < share {
			return http.StatusServiceUnavailable
		}
		return 0
	}
}

func slower(s size, times float64, during span) func(attempt) time.Duration {
	return func(a attempt) time.Duration {
		if during.has(a.at) {
			return scale(s.work, times)
		}
		return s.work
	}
}
