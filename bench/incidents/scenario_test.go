package incidents

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prumo/prumo/shed"
)

// A size is the dimensions of a system.
type size struct {
	name    string
	workers int           // of inventory
	work    time.Duration // the mean time of a call on a worker
	timeout time.Duration // of every service, and of the callers
}

// The sizes differ in capacity (20, 200 and 1,000 calls a second), and in how
// many calls fit in a timeout one after another (40, 25 and 15).
var (
	small  = size{"small", 2, 100 * time.Millisecond, 4 * time.Second}
	medium = size{"medium", 8, 40 * time.Millisecond, time.Second}
	large  = size{"large", 20, 20 * time.Millisecond, 300 * time.Millisecond}
)

// parseSize reads a size's name, or workers:work:timeout, as in "8:40ms:1s".
func parseSize(text string) (size, error) {
	for _, s := range []size{small, medium, large} {
		if s.name == text {
			return s, nil
		}
	}
	s := size{name: text}
	var work, timeout string
	_, err := fmt.Sscan(strings.ReplaceAll(text, ":", " "), &s.workers, &work, &timeout)
	if err == nil {
		s.work, err = time.ParseDuration(work)
	}
	if err == nil {
		s.timeout, err = time.ParseDuration(timeout)
	}
	if err != nil {
		return size{}, fmt.Errorf("size %q: want small, medium, large or workers:work:timeout: %w", text, err)
	}
	return s, nil
}

// capacity is in calls a second.
func (s size) capacity() float64 { return float64(s.workers) / s.work.Seconds() }

// t returns n timeouts. Incidents are laid out in this unit, which is a second
// at the medium size.
func (s size) t(n float64) time.Duration { return scale(s.timeout, n) }

// seconds returns n seconds, or n timeouts if that is longer.
func (s size) seconds(n float64) time.Duration { return scale(max(s.timeout, time.Second), n) }

// span returns the time between two instants that are given in timeouts.
func (s size) span(from, to float64) span { return span{s.t(from), s.t(to)} }

// load returns a stream of calls to the route that needs inventory, at a
// multiple of inventory's capacity.
func (s size) load(multiple float64, during span) stream {
	return stream{route: stockRoute, rate: multiple * s.capacity(), during: during}
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// A span is a stretch of time since the start of a run.
type span struct{ from, to time.Duration }

func (s span) has(t time.Duration) bool { return s.from <= t && t < s.to }
func (s span) length() time.Duration    { return s.to - s.from }

// The routes of edge. Each calls the same route of orders.
const (
	stockRoute   = "/stock"   // orders calls inventory
	reportRoute  = "/report"  // the same, for a second class of work
	historyRoute = "/history" // orders answers by itself
)

// A stream is one kind of caller. Its calls arrive at random (a Poisson process),
// whatever happens to the earlier ones.
type stream struct {
	name     string // for goals to select it by
	route    string
	post     bool // a POST with no idempotency key, in place of a GET
	rate     float64
	burst    int // in place of rate: this many calls, all at the start
	during   span
	host     int           // which of inventory's hosts orders calls
	timeout  time.Duration // if not that of the services
	silent   bool          // the caller does not say what its timeout is, and only hangs up
	priority shed.Priority
	tenant   string

	// expects, if not nil, says which answers are a success, in place of a 200.
	expects func(*http.Response) bool
}

func (s stream) named(name string) stream {
	s.name = name
	return s
}

// An entry is where the callers enter the system.
type entry string

const (
	atEdge      entry = "edge"      // edge → orders → inventory
	atInventory entry = "inventory" // one HTTP service
	atLimiter   entry = "limiter"   // inventory's work behind one limiter, with no HTTP
)

// A scenario is the load on a system and what goes wrong with it.
type scenario struct {
	streams []stream
	entry   entry         // "": atEdge
	timeout time.Duration // of the services and the callers; 0: the size's

	edges      int           // replicas of edge; 0: one
	orders     int           // replicas of orders; 0: one
	hosts      int           // of inventory, each with its own name; 0: one
	replicas   int           // behind each name; 0: one
	workers    int           // of each replica; 0: the size's
	inTurn     int           // calls that orders makes for a request; 0: one
	oneGate    bool          // a service has one limiter for all routes, not one for each
	highRoute  string        // the first service gives this route High priority
	hedgeAfter time.Duration // for orders' client; 0: no hedging

	// bareInventory leaves inventory with no protection, whatever the others have.
	bareInventory bool
	// copies makes inventory work inside io.Copy, as the source of its response.
	copies bool
	// thrashes puts a [thrashing] database in place of the workers.
	thrashes bool
	// cache, if not nil, is asked before the workers.
	cache *cache

	// work returns the mean time of a call on a worker. nil: the size's.
	work func(attempt) time.Duration
	// status returns an error status to answer with at once, or 0.
	status func(attempt) int
	// failsLate makes inventory do the work before it answers with that status.
	failsLate bool

	// These happen to the first replica of inventory's first host.
	gone   []span // the process is killed, and a new one starts at the end
	hung   span   // calls wait, as on a database, until their context ends
	stuck  span   // calls that have a worker keep it to the end, and ignore their context
	frozen span   // the process accepts connections, and runs nothing
}

// calls returns about how many calls a run makes.
func (sc scenario) calls() (n float64) {
	for _, s := range sc.streams {
		n += float64(s.burst) + s.rate*s.during.length().Seconds()
	}
	return n
}

// unlimited is a number of workers that is never reached.
const unlimited = 1 << 30

// hangs is the time on a worker of a call that waits until its context ends.
const hangs time.Duration = -1
