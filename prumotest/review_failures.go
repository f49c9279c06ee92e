package prumotest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

func (r *review) askFailures() (notAsked string) {
	if len(r.awaited()) == 0 {
		return noneAwaited
	}
	notAsked = "no fault of a dependency made the sample request fail"
	for _, d := range r.awaited() {
		for _, f := range d.outages() {
			did := fmt.Sprintf("sent a request while %s was %v", d.name, f)
			r.experiment(did, func(e *experiment) {
				e.fail(d, f, 3*r.patience())
				first, second := e.failOnce(), e.failOnce()
				for _, x := range []failure{first, second} {
					if x.err == nil || errors.Is(x.err, context.DeadlineExceeded) {
						return // the question on outages reports these
					}
				}
				notAsked = ""
				// Both must pass, as a short id can be in a log by chance.
				if saw := cmp.Or(missingID(first, second, d.name), missingID(second, first, d.name)); saw != "" {
					r.find(Finding{
						Flaw: "no id joins the response, the log and the outgoing calls", Did: did, Saw: saw,
						Change: "Give each request an id. Put it in a response header, in every log line, and in a header of each outgoing call.",
					})
				}
				if text := internalText(first.body+second.body, d.name); text != "" {
					r.find(Finding{
						Flaw: "internal text in the body", Did: did,
						Saw:    fmt.Sprintf("the body has %q: %s", text, excerpt(first.body)),
						Change: "Log the error, and answer with a fixed message and the request's id.",
					})
				}
			})
		}
	}
	return notAsked
}

// A failure is a request, with what it left behind.
type failure struct {
	exchange
	traces
	sent string // its URL and body
}

func (e *experiment) failOnce() failure {
	e.samples.Add(1000) // so that an id from a counter is not the sample's number
	n := e.next()
	req := e.sample(n)
	var sent strings.Builder
	sent.WriteString(req.URL.RequestURI() + "\n")
	if req.Body != nil {
		_, _ = io.Copy(&sent, req.Body) // send reports a body that cannot be read
	}

	e.spy.take()
	x := e.send(n)
	time.Sleep(time.Second) // for a log that is written late
	return failure{x, e.spy.take(), sent.String()}
}

var (
	word      = regexp.MustCompile(`[\w-]+`)
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ][\d:.]+Z?`)
)

// wordsOnlyIn returns the words of text that other does not have.
func wordsOnlyIn(text, other string) []string {
	others := word.FindAllString(other, -1)
	return slices.DeleteFunc(word.FindAllString(text, -1), func(w string) bool { return slices.Contains(others, w) })
}

// missingID says where f's id is missing, or returns "". An id is any word of f's
// response that is not in another's, unless it only repeats the URL or the body.
func missingID(f, other failure, host string) string {
	if f.header == nil {
		return fmt.Sprintf("there was no response, as after a panic: %v", f.err)
	}
	echoed := wordsOnlyIn(f.sent, other.sent)
	var ids []string
	for _, w := range wordsOnlyIn(f.response(), other.response()) {
		if !slices.Contains(echoed, w) {
			ids = append(ids, w)
			// A traceparent holds a trace id, which logs and outgoing calls share.
			ids = append(ids, slices.DeleteFunc(strings.Split(w, "-"), func(part string) bool { return len(part) < 32 })...)
		}
	}
	if len(ids) == 0 {
		return "the response has no id of its own, in a header or in the body: " + excerpt(f.body)
	}
	if len(f.log) == 0 {
		return "nothing was written to Env.Log or Env.Logger"
	}
	logged := wordsIn(string(f.log), ids)
	if len(logged) == 0 {
		return fmt.Sprintf("the response has %q, but the log does not: %s", ids[0], excerpt(string(f.log)))
	}
	for _, header := range f.headers[host] {
		if len(wordsIn(headerText(header), logged)) > 0 {
			return ""
		}
	}
	if len(f.headers[host]) == 0 {
		return ""
	}
	return fmt.Sprintf("the response and the log have %q, but no header of the call to %s does", logged[0], host)
}

// wordsIn returns the words that text has. A short one must not be part of a longer one.
func wordsIn(text string, words []string) []string {
	whole := word.FindAllString(text, -1)
	return slices.DeleteFunc(slices.Clone(words), func(w string) bool {
		return !slices.Contains(whole, w) && (len(w) < 8 || !strings.Contains(text, w))
	})
}

func (f failure) response() string {
	header := f.header.Clone()
	for _, name := range []string{"Date", "Content-Length", "Retry-After"} {
		header.Del(name)
	}
	return timestamp.ReplaceAllString(headerText(header)+f.body, "")
}

func headerText(h http.Header) string {
	var text strings.Builder
	_ = h.Write(&text) // a Builder cannot fail
	return text.String()
}

// internalText returns the part of body that comes from an error or a stack trace.
func internalText(body, host string) string {
	for _, text := range []string{injectedText, "connection refused", "connection reset", "dial tcp", "context deadline exceeded", "://" + host + "/", "://" + host + ":", ".go:"} {
		if strings.Contains(body, text) {
			return text
		}
	}
	return ""
}
