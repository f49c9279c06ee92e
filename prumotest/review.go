package prumotest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"
)

// A Subject is a service to review. Set Request, and one of Handler and Run.
type Subject struct {
	// Handler builds the service and its dependencies. It is called once for each
	// experiment, in a new world. Every host and port that it makes is a dependency.
	// Background work must end when ctx does.
	Handler func(ctx context.Context, env *Env) http.Handler

	// Run is Handler for a service that runs itself: it serves l until ctx ends.
	// Only such a service can be asked about [Stopping].
	Run func(ctx context.Context, env *Env, l net.Listener) error

	// Request returns sample request number n, which must succeed while nothing is
	// wrong. The same n must give the same request, and another n another
	// operation, such as a new order. The URL needs no host. The review adds an
	// Idempotency-Key to a POST or PATCH that has none.
	Request func(n int) *http.Request

	// Rate is the usual load, in requests a second. Zero means 10.
	Rate float64

	// Timeout is how long callers wait under that load. Zero means 10 s.
	Timeout time.Duration

	// Optional names the dependencies without which a request may rightly succeed,
	// such as a cache. One that is called in the background needs no mention.
	Optional []string

	// Skip lists questions not to ask.
	Skip []Question
}

// An Env is what a [Subject] is built with.
type Env struct {
	*World

	// Log is where the service must write its log, in any format of text.
	Log io.Writer
	// Logger writes JSON to Log.
	Logger *slog.Logger

	// Effects may be set to a function that counts what requests have done so far,
	// such as the messages that a fake has sent. If it is nil, an effect is a
	// [Port.Do] that succeeds, or a POST or PATCH to a host. Those with the same
	// Idempotency-Key count once.
	Effects func() int
}

// A Question is a situation that every service in production meets.
type Question string

// The questions, in the order in which they are asked.
const (
	// Outages makes each dependency hang, go down, and answer 503. The service must
	// answer within a minute, not with a success, and make at most about twice its
	// usual attempts. It must recover within 90 s.
	Outages Question = "a dependency is slow, or down"

	// Repeats sends a request again, after the first copy and during it, and loses a
	// dependency's answer. The request must have its effect once.
	Repeats Question = "the answer is lost, and the request is repeated"

	// Failures makes requests fail. One id must be in the response, the log and the
	// outgoing call. The body must not quote an internal error.
	Failures Question = "a request fails"

	// Overload limits each dependency in turn to twice the usual load, unless it has
	// a capacity already, and sends ten times that load. Goodput must stay above half
	// the usual load, and recover within 90 s.
	Overload Question = "ten times the load"

	// Stopping ends the service's context while requests are in progress. They must
	// succeed, work that is only in memory must be done, and Run must return within
	// 30 s. No goroutine may be left, in this experiment or any other.
	Stopping Question = "the service stops under load"
)

// An Answer is what a review found for one question.
type Answer struct {
	Question Question
	Findings []Finding

	// NotAsked says why the question does not apply. It is empty if it does.
	NotAsked string
}

// A Finding is a flaw, with its evidence.
type Finding struct {
	Flaw   string // such as "no timeout"
	Did    string // what the review did
	Saw    string // what it saw
	Change string // what to change

	Timeline string // of the experiment; see [World.Timeline]
}

// String returns the finding without its timeline.
func (f Finding) String() string {
	return fmt.Sprintf("%s\n    did:    %s\n    saw:    %s\n    change: %s", f.Flaw, f.Did, f.Saw, f.Change)
}

// Review asks every [Question] of a service. Each finding fails the test, and a
// question that does not apply is logged with the reason. With -v, a finding also
// has its timeline. Call it outside [Run], as it makes worlds of its own.
func Review(t *testing.T, s Subject) {
	t.Helper()
	for _, a := range Examine(t, s) {
		if a.NotAsked != "" {
			t.Logf("%s: not asked, as %s", a.Question, a.NotAsked)
		}
		for _, f := range a.Findings {
			t.Errorf("%s: %v", a.Question, f)
			if testing.Verbose() {
				t.Log("\n" + f.Timeline)
			}
		}
	}
	if t.Failed() {
		t.Logf("prumotest: the seed was %d (%s)", defaultSeed(t), seedVariable)
	}
}

// Examine is [Review], but returns the answers. It fails the test only if the
// service cannot be reviewed, as when the sample request fails.
func Examine(t *testing.T, s Subject) []Answer {
	t.Helper()
	if s.Request == nil || (s.Handler == nil) == (s.Run == nil) || s.Rate < 0 || s.Timeout < 0 {
		t.Fatal("prumotest: a Subject needs Request, exactly one of Handler and Run, and no negative number")
	}
	s.Rate, s.Timeout = cmp.Or(s.Rate, 10), cmp.Or(s.Timeout, defaultTimeout)
	r := &review{Subject: s, t: t, seed: defaultSeed(t)}
	r.survey()

	var answers []Answer
	for _, q := range []struct {
		Question
		ask func() (notAsked string)
	}{
		{Outages, r.askOutages}, {Repeats, r.askRepeats}, {Failures, r.askFailures}, {Overload, r.askOverload}, {Stopping, r.askStopping},
	} {
		a := Answer{Question: q.Question, NotAsked: "Subject.Skip lists it"}
		if !slices.Contains(s.Skip, q.Question) {
			r.findings = nil
			if a.NotAsked = q.ask(); len(r.findings) > 0 {
				a.NotAsked, a.Findings = "", r.findings
			}
		}
		answers = append(answers, a)
	}
	return answers
}
