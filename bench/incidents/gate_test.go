package incidents

import (
	"time"

	"github.com/prumo/prumo/shed"
)

// gateIncidents are loads that adaptive limiters find hard, on one limiter with
// no HTTP. Their titles have the figures of the medium size.
var gateIncidents = []incident{
	{"mixed-work", "Nine calls of 5 ms to one of 500 ms, on 32 workers at load 0.6", func(s size) (scenario, []goal) {
		quick, slow, workers, all := s.t(0.005), s.t(0.5), 4*s.workers, s.span(0, 60)
		work := func(a attempt) time.Duration {
			if a.luck < 0.1 {
				return slow
			}
			return quick
		}
		rate := 0.6 * float64(workers) / ((9*quick + slow) / 10).Seconds()
		return scenario{entry: atLimiter, streams: []stream{{rate: rate, during: all}}, workers: workers, work: work}, []goal{
			atMost(0.001, percent, "refused", refusals(all)),
		}
	}},

	{"cold-start", "A cold start at 2,000 calls a second of 200 ms, with no bottleneck", func(s size) (scenario, []goal) {
		work := taking(s.t(0.2))
		return scenario{entry: atLimiter, streams: []stream{s.load(10, s.span(0, 10))}, workers: unlimited, work: work}, []goal{
			atMost(0.1, percent, "refused in the first 5 s", refusals(s.span(0, 5))),
			atMost(0, percent, "refused after that", refusals(s.span(5, 10))),
		}
	}},

	{"step", "500 calls a second go from 10 ms to 500 ms, with no bottleneck", func(s size) (scenario, []goal) {
		work := func(a attempt) time.Duration {
			if a.at < s.t(10) {
				return s.t(0.01)
			}
			return s.t(0.5)
		}
		return scenario{entry: atLimiter, streams: []stream{s.load(2.5, s.span(0, 30))}, workers: unlimited, work: work}, []goal{
			atMost(0.05, percent, "refused in the first 10 s", refusals(s.span(10, 20))),
			atMost(0, percent, "refused after that", refusals(s.span(20, 30))),
		}
	}},

	{"long-overload", "3× load for ten minutes, on 4 workers of 80 ms", func(s size) (scenario, []goal) {
		s.workers, s.work = max(s.workers/2, 1), 2*s.work
		work := taking(s.work)
		return scenario{entry: atLimiter, streams: []stream{s.load(3, s.span(0, 600))}, workers: s.workers, work: work}, []goal{
			atLeast(0.95, ratio, "goodput in the last minute", goodput(s.span(540, 600), s.capacity())),
		}
	}},

	{"priorities", "3× load, a fifth of it `High` and two fifths `Low`", func(s size) (scenario, []goal) {
		all := s.span(0, 60)
		high, normal, low := s.load(0.6, all).named("high"), s.load(1.2, all), s.load(1.2, all).named("low")
		high.priority, low.priority = shed.High, shed.Low
		return scenario{entry: atLimiter, streams: []stream{high, normal, low}}, []goal{
			atLeast(0.99, percent, "`High` succeed", success("high", all)),
			atMost(0.1, ratio, "`Low` successes for each `Normal` one", func(sys *system) float64 {
				return success("low", all)(sys) / success("", all)(sys)
			}),
		}
	}},
}
