package errmap

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prumo/prumo/internal/errtree"
	"github.com/prumo/prumo/internal/redact"
	"github.com/prumo/prumo/internal/response"
	"github.com/prumo/prumo/internal/upstream"
)

// A Problem is the error response of another HTTP service, as [ReadProblem]
// returns it. Like any error it is private: callers see none of it, unless a
// rule or [Relay] passes it on.
type Problem struct {
	// Upstream is what the service said. Status is the HTTP status, whatever the
	// body says, and may be outside 400 to 599. RetryAfter is from the header.
	// Extra has the members that are not standard. Header is always nil.
	Upstream Response

	// RequestID is the id that the service gave the request, if any: from the
	// body, or else from the X-Request-Id header.
	RequestID string

	host    string
	excerpt string // of a body with no message that was understood
	bodyErr error  // why the body gave nothing, if it was incomplete
	answer  upstream.Answer

	relayType   string // Upstream.Type, resolved
	relayHeader http.Header
}

// ReadProblem returns nil if resp has a 2xx status, and otherwise a [*Problem].
// The caller must still close the body.
//
// It understands RFC 9457 problem documents, and the JSON errors of common
// frameworks, such as Spring, ASP.NET, FastAPI and huma, in UTF-8 and perhaps
// compressed with gzip. Where a message quotes the request's path, query or
// password, that part is replaced with "...".
//
// It reads at most 256 KiB. It waits for at most 1.5 seconds if the Content-Type
// is JSON, and otherwise for 0.5. If it has no whole JSON object by then,
// Upstream has only what the status and headers say.
func ReadProblem(resp *http.Response) error {
	if resp.StatusCode/100 == 2 {
		return nil
	}
	mediaType, _, _ := strings.Cut(strings.ToLower(resp.Header.Get("Content-Type")), ";")
	mediaType = strings.TrimSpace(mediaType)
	body, bodyErr := readBody(resp, strings.HasSuffix(mediaType, "json"))
	doc := decodeObject(body)
	p := problemFrom(doc, mediaType == response.ProblemType)
	if doc == nil {
		p.bodyErr = bodyErr
	}
	u := &p.Upstream
	u.Status, u.RetryAfter, p.answer = resp.StatusCode, upstream.RetryAfter(resp.Header), upstream.AnswerOf(resp)
	p.RequestID = cmp.Or(p.RequestID, resp.Header.Get("X-Request-Id"))

	from := new(url.URL)
	if resp.Request != nil && resp.Request.URL != nil {
		from = resp.Request.URL
	}
	hide := hider(from)
	p.host, u.Message, u.Code = from.Host, hide(u.Message), hide(u.Code)
	for i, f := range u.Fields {
		u.Fields[i] = FieldError{redact.URLs(f.Field), hide(f.Message)}
	}
	if u.Message == "" {
		p.excerpt = hide(strings.TrimSpace(string(body[:min(len(body), 8*maxExcerpt)])))
	}

	// A relative type would name another problem in this service's own document.
	p.relayType = u.Type
	if mediaType == response.ProblemType && u.Type != "" || strings.HasPrefix(u.Type, "/") {
		if uri, err := (&url.URL{Scheme: from.Scheme, Host: from.Host, Path: from.Path}).Parse(u.Type); err == nil {
			p.relayType = uri.String()
		}
	}
	p.relayType = hider(&url.URL{User: from.User, RawQuery: from.RawQuery})(p.relayType)
	if name := requiredHeader[u.Status]; len(resp.Header[name]) > 0 {
		p.relayHeader = http.Header{name: {redact.URLs(strings.Join(resp.Header[name], ", "))}}
	}
	return p
}

// requiredHeader has the headers that RFC 9110 requires with a status.
var requiredHeader = map[int]string{http.StatusUnauthorized: "Www-Authenticate", http.StatusMethodNotAllowed: "Allow"}

var secretName = regexp.MustCompile(`(?i)key|token|secret|sig|pass|pwd|auth|cred|session`)

// hider returns a function that removes u's path, query and credentials from a
// text, even where they do not look like a URL. Many frameworks quote the path in
// a 404, and some quote the key that they reject.
func hider(u *url.URL) func(string) string {
	var pairs []string
	add := func(part string, shortest int, with string) { // a shorter part could match by chance
		asPath, _ := url.PathUnescape(part)
		asQuery, _ := url.QueryUnescape(part)
		for _, form := range []string{part, asPath, asQuery} {
			if len(form) >= shortest {
				pairs = append(pairs, form, with)
			}
		}
	}
	add(u.EscapedPath(), 6, redact.Mask)
	if rest := strings.TrimPrefix(u.EscapedPath(), "/"); strings.Contains(rest, "/") {
		add(rest, 6, redact.Mask) // as Spring quotes it; a single segment is just a word
	}
	password, _ := u.User.Password()
	add(cmp.Or(password, u.User.Username()), 4, redact.Mask)
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if value == "" {
			add(name, 16, redact.Mask)
		} else if add(parameter, 0, name+"="+redact.Mask); secretName.MatchString(name) {
			add(value, 4, redact.Mask)
		}
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string { return redact.URLs(replacer.Replace(text)) }
}

// The most characters that Error quotes of a member, and of a body.
const (
	maxQuoted  = 1000
	maxExcerpt = 300
)

// Error names the host and the status. It quotes the upstream's code, message and
// request id, or the start of a body that has no message.
func (p *Problem) Error() string {
	u := p.Upstream
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", cmp.Or(p.host, "upstream"), u.Status, http.StatusText(u.Status)))
	if p.bodyErr != nil {
		text += " (" + p.bodyErr.Error() + ")"
	}
	separator := ":"
	quote := func(name, value string, limit int) {
		if value != "" {
			text += fmt.Sprintf("%s %s %.*q", separator, name, limit, value)
			separator = ","
		}
	}
	quote("code", u.Code, maxQuoted)
	quote("detail", u.Message, maxQuoted)
	quote("body", p.excerpt, maxExcerpt)
	quote("request id", p.RequestID, maxQuoted)
	return text
}

// RetryAfter returns the wait that the upstream asked for, or 0.
func (p *Problem) RetryAfter() time.Duration { return p.Upstream.RetryAfter }

// As lets package retry read the status through errors.As. It is of no use to
// other callers.
func (p *Problem) As(target any) bool {
	if status := p.Upstream.Status; p.answer.Status != status { // ReadProblem did not make it
		return upstream.Answer{Status: status, Transient: upstream.Transient(status)}.Fill(target)
	}
	return p.answer.Fill(target)
}

func (p *Problem) timedOut() bool {
	return p.Upstream.Status == http.StatusRequestTimeout || p.Upstream.Status == http.StatusGatewayTimeout
}

// findProblem returns the first Problem in err's tree whose status is accepted.
func findProblem(err error, accept func(status int) bool) (*Problem, bool) {
	return errtree.Find(err, func(p *Problem) bool { return accept(p.Upstream.Status) })
}

// Relay makes the [*Problem] in err public, if its status is one of statuses and
// from 400 to 599. Any other err is returned unchanged, nil too.
//
// Unless a rule matches first, the caller gets the Problem's status, type, code,
// message and fields. A relative type is made absolute. Extension members are not
// passed on, and of the headers only the WWW-Authenticate of a 401, the Allow of a
// 405, and the Retry-After of a 429 or 503.
func Relay(err error, statuses ...int) error {
	var p *Problem
	try(func() { // an error with a bug is for the Mapper to report
		if validate(err) == nil {
			p, _ = findProblem(err, func(status int) bool { return isErrorStatus(status) && slices.Contains(statuses, status) })
		}
	})
	if p == nil {
		return err
	}
	return &relayedError{err, p}
}

type relayedError struct {
	error
	problem *Problem
}

func (e *relayedError) Unwrap() error { return e.error }

func (e *relayedError) publicResponse() Response {
	p, u := e.problem, e.problem.Upstream
	return Response{Status: u.Status, Type: cmp.Or(p.relayType, u.Type), Code: u.Code, Message: u.Message, Fields: u.Fields, Header: p.relayHeader}
}

// Limits on the body of an upstream's error.
const (
	maxBodyBytes = 256 << 10
	maxJSONWait  = 1500 * time.Millisecond // long enough for TCP to resend a lost packet
	maxOtherWait = 500 * time.Millisecond
)

var (
	errBodyTooLarge   = errors.New("the body is over 256 KiB")
	errBodyTooSlow    = errors.New("the body was too slow")
	errBodyUnreadable = errors.New("the body could not be read")
)

// readBody returns as much of resp's body as the limits allow. If that is not all
// of it, the error is one of the three above. The error of the read is not
// returned, because it may quote the URL.
func readBody(resp *http.Response, isJSON bool) ([]byte, error) {
	if resp.Body == nil || resp.Body == http.NoBody {
		return nil, nil
	}
	wait := maxOtherWait
	if isJSON {
		wait = maxJSONWait
	}

	// Only Close can interrupt a Read, and closing is up to the caller. So a
	// goroutine reads the body, and the timer closes a pipe in between.
	pr, pw := io.Pipe()
	defer pr.Close()
	limited := io.LimitReader(resp.Body, maxBodyBytes)
	go func() {
		_, err := io.CopyBuffer(pw, limited, make([]byte, 2<<10))
		pw.CloseWithError(err)
	}()
	timer := time.AfterFunc(wait, func() { pw.CloseWithError(errBodyTooSlow) })
	defer timer.Stop()

	data, err := decompress(pr, resp.Header)
	switch {
	case len(data) == maxBodyBytes:
		return data, errBodyTooLarge
	case errors.Is(err, errBodyTooSlow):
		return data, errBodyTooSlow
	case err != nil:
		return data, errBodyUnreadable
	}
	return data, nil
}

// decompress decodes gzip. [http.Transport] does not do that if the request sets
// Accept-Encoding itself, as a proxied request does.
func decompress(body io.Reader, h http.Header) (data []byte, err error) {
	if strings.EqualFold(h.Get("Content-Encoding"), "gzip") {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.LimitReader(body, maxBodyBytes))
}
