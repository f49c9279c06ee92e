package incidents

import (
	"math"
	"net/http"
	"time"
)

// noise is how much the share of successes can differ between two runs that are
// equally good.
const noise = 0.01

// noHarm is the goal that as many calls succeed as with no protection.
var noHarm = noWorse(noise, "succeed", func(sys *system) float64 { return sys.calls.Success() })

// withNoHarm adds noHarm to the goals of an incident, unless they have its like.
func (inc incident) withNoHarm(goals []goal) []goal {
	if goals[0].relative || inc.name == relayIncident.name {
		return goals
	}
	overall := noHarm
	overall.name = "succeed overall"
	return append(goals, overall)
}

// harmless returns an incident whose only goal is noHarm.
func harmless(name, title string, plan func(size) scenario) incident {
	return incident{name, title, func(s size) (scenario, []goal) { return plan(s), []goal{noHarm} }}
}

// harmIncidents are cases in which a protection can easily do harm, because a
// service with none does well.
var harmIncidents = []incident{
	harmless("burst", "A burst that takes 0.85 s to clear, every 3 s", func(s size) scenario {
		return scenario{streams: bursts(s, 0.85)}
	}),
	harmless("wide-burst", "A burst of 1,000 calls of 200 ms, every 3 s, with no bottleneck", func(s size) scenario {
		return scenario{streams: bursts(s, 5), workers: unlimited, work: taking(s.t(0.2))}
	}),
	harmless("spike", "2× load for 0.7 s, every 4 s", func(s size) scenario {
		streams := []stream{s.load(0.5, s.span(0, 12))}
		for at := 1.0; at < 12; at += 4 {
			streams = append(streams, s.load(1.5, s.span(at, at+0.7)))
		}
		return scenario{streams: streams}
	}),
	harmless("pause", "Inventory pauses for 0.6 s, at half load", func(s size) scenario {
		return scenario{streams: []stream{s.load(0.5, s.span(0, 6))}, frozen: s.span(2, 2.6)}
	}),
	harmless("growth", "The load grows 20 times at once, with no bottleneck", func(s size) scenario {
		return scenario{streams: []stream{s.load(0.15, s.span(0, 3)), s.load(3, s.span(3, 9))}, workers: unlimited, work: taking(s.t(0.3))}
	}),
	harmless("after-overload", "3× load for 3 s, then the usual load", func(s size) scenario {
		return scenario{streams: []stream{s.load(usual, s.span(0, 12)), s.load(3-usual, s.span(1, 4))}}
	}),
	harmless("bare-overload", "2× load, when inventory has no protection", func(s size) scenario {
		return scenario{streams: []stream{s.load(2, s.span(0, 8))}, bareInventory: true}
	}),

	harmless("slow-work", "Calls take 0.5 to 0.9 s, with no bottleneck", func(s size) scenario {
		return scenario{streams: []stream{s.load(usual, s.span(0, 10))}, workers: unlimited, work: taking(s.t(0.7))}
	}),
	harmless("at-deadline", "Calls take 0.7 to 1.1 s, with no bottleneck", func(s size) scenario {
		return scenario{streams: []stream{s.load(usual, s.span(0, 10))}, workers: unlimited, work: taking(s.t(0.9))}
	}),
	harmless("past-deadline", "Calls take 0.8 to 1.4 s, with no bottleneck", func(s size) scenario {
		return scenario{streams: []stream{s.load(usual, s.span(0, 10))}, workers: unlimited, work: taking(s.t(1.1))}
	}),
	harmless("uneven-work", "Call times vary widely (exponential, mean 160 ms), at load 0.8", func(s size) scenario {
		work := func(a attempt) time.Duration { return scale(4*s.work, -math.Log(1-a.luck)) }
		return scenario{streams: []stream{s.load(usual, s.span(0, 10))}, workers: 4 * s.workers, work: work}
	}),
	harmless("some-hang", "60% of the calls hang, and the others are quick", func(s size) scenario {
		return scenario{streams: []stream{s.load(usual, s.span(0, 10))}, workers: unlimited, work: hanging(s, func(a attempt) bool { return a.luck < 0.6 })}
	}),
	{"route-hangs", "One of inventory's two routes hangs", func(s size) (scenario, []goal) {
		return twoRoutes(s, false), []goal{noHarm, atLeast(1, percent, "the other route succeeds", success("", s.span(0, 12)))}
	}},
	harmless("route-hangs-one-gate", "One of two routes hangs, and they share a limiter", func(s size) scenario {
		return twoRoutes(s, true)
	}),
	harmless("host-freezes", "One of two hosts behind a client freezes", func(s size) scenario {
		first := s.load(usual, s.span(0, 8))
		second := first
		second.host = 1
		return scenario{streams: []stream{first, second}, hosts: 2, frozen: s.span(2, 100)}
	}),
	harmless("replica-freezes", "One of three replicas behind one address freezes", func(s size) scenario {
		return scenario{streams: []stream{s.load(usual, s.span(0, 10))}, replicas: 3, frozen: s.span(2, 100)}
	}),

	harmless("flapping", "Inventory is gone for 1.5 s, every 3 s", func(s size) scenario {
		return scenario{streams: []stream{s.load(usual, s.span(0, 13))}, gone: []span{s.span(1, 2.5), s.span(4, 5.5), s.span(7, 8.5), s.span(10, 11.5)}}
	}),
	harmless("posts", "It is gone for 2 s, under POSTs that have no key", func(s size) scenario {
		posts := s.load(usual, s.span(0, 8))
		posts.post = true
		return scenario{streams: []stream{posts}, gone: []span{s.span(2, 4)}}
	}),
	harmless("short-hang", "Its handlers hang for 2 s", func(s size) scenario {
		return scenario{streams: []stream{s.load(0.5, s.span(0, 10))}, hung: s.span(2, 4)}
	}),
	harmless("short-stuck", "Its workers are stuck for 2 s", func(s size) scenario {
		return scenario{streams: []stream{s.load(usual, s.span(0, 10))}, stuck: s.span(2, 4)}
	}),
	harmless("bare-errors", "Inventory has no protection, and 30% of its calls get a 503 after doing the work, at load 0.95", func(s size) scenario {
		return scenario{streams: []stream{s.load(0.95, s.span(0, 12))}, status: failing(0.3), failsLate: true, bareInventory: true}
	}),
	harmless("hedged-full", "Hedging is on at load 0.95", func(s size) scenario {
		return scenario{streams: []stream{s.load(0.95, s.span(0, 12))}, hedgeAfter: s.work * 3 / 2}
	}),
	harmless("hang-ups", "Half of the callers hang up after 5 ms, and send no timeout", func(s size) scenario {
		all := s.span(0, 10)
		impatient := s.load(usual/2, all)
		impatient.timeout, impatient.silent = s.work/8, true
		return scenario{streams: []stream{s.load(usual/2, all), impatient}}
	}),
	harmless("hurried", "Half of the callers allow 60 ms", func(s size) scenario {
		all := s.span(0, 10)
		hurried := s.load(usual/2, all)
		hurried.timeout = s.work * 3 / 2
		return scenario{streams: []stream{s.load(usual/2, all), hurried}}
	}),

	harmless("quiet-outage", "One call a second; inventory is gone for 30 s", func(size) scenario {
		return scenario{streams: quiet, gone: []span{quietFault}}
	}),
	harmless("quiet-freeze", "One call a second; inventory freezes for 30 s", func(size) scenario {
		return scenario{streams: quiet, frozen: quietFault}
	}),
	harmless("quiet-hang", "One call a second; its handlers hang for 30 s", func(size) scenario {
		return scenario{streams: quiet, hung: quietFault}
	}),
	harmless("quiet-errors", "One call a second; 75% get a 504", func(size) scenario {
		return scenario{streams: quiet, status: func(a attempt) int {
			if a.luck < 0.75 {
				return http.StatusGatewayTimeout
			}
			return 0
		}}
	}),
}

var (
	quiet      = []stream{{route: stockRoute, rate: 1, during: span{0, 200 * time.Second}}}
	quietFault = span{20 * time.Second, 50 * time.Second}
)

// bursts returns three bursts, each of what inventory can do in some timeouts.
func bursts(s size, timeouts float64) (streams []stream) {
	for at := 0.0; at < 9; at += 3 {
		streams = append(streams, stream{route: stockRoute, burst: int(s.capacity() * s.t(timeouts).Seconds()), during: span{from: s.t(at)}})
	}
	return streams
}

func twoRoutes(s size, oneGate bool) scenario {
	reports := s.load(usual, s.span(2, 12)).named("reports")
	reports.route = reportRoute
	return scenario{
		streams: []stream{s.load(usual/4, s.span(0, 12)), reports}, workers: unlimited, oneGate: oneGate,
		work: hanging(s, func(a attempt) bool { return a.route == reportRoute }),
	}
}

func taking(d time.Duration) func(attempt) time.Duration {
	return func(attempt) time.Duration { return d }
}

func hanging(s size, is func(attempt) bool) func(attempt) time.Duration {
	return func(a attempt) time.Duration {
		if is(a) {
			return hangs
		}
		return s.work
	}
}
