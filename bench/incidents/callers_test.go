package incidents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/prumo/prumo/prumotest"
	"github.com/prumo/prumo/shed"
)

const (
	timeoutHeader  = "X-Request-Timeout-Ms"
	priorityHeader = "X-Request-Priority"

	// grace lets the first service's deadline pass before its caller hangs up. An
	// answer that comes during it is still too late.
	grace = time.Millisecond
)

var (
	errRefused    = errors.New("refused")
	errUnexpected = errors.New("not the expected answer")
)

// offer makes the calls of every stream. way sets the field of a load that makes them.
func (sys *system) offer(way func(*prumotest.Load, stream, func(n int) uint64)) {
	var loads []prumotest.Load
	for i, s := range sys.streams {
		s.timeout = cmp.Or(s.timeout, sys.timeout)
		l := prumotest.Load{Name: strconv.Itoa(i), Rate: s.rate, Burst: s.burst, From: s.during.from, To: s.during.to, Timeout: s.timeout}
		way(&l, s, func(n int) uint64 { return uint64(i)<<32 | uint64(n) })
		loads = append(loads, l)
	}
	sys.calls = sys.world.Load(loads...)
	for n := range sys.calls {
		c := &sys.calls[n]
		i, _ := strconv.Atoi(c.Load)
		c.Load = sys.streams[i].name
		if c.Err == nil && c.Took > cmp.Or(sys.streams[i].timeout, sys.timeout) {
			c.Err = context.DeadlineExceeded
		}
	}
}

// callLimiter sends the load to inventory's work, behind one limiter.
func (sys *system) callLimiter() {
	limit, inv := sys.setup.limiter(sys.service("inventory")), sys.newInventory("database", true)
	sys.offer(func(l *prumotest.Load, s stream, id func(int) uint64) {
		l.Do = func(ctx context.Context, n int) error {
			if s.silent {
				ctx = noDeadline{ctx}
			}
			result := errRefused
			_ = limit(ctx, class{s.priority, s.tenant}, func(ctx context.Context) error {
				result = inv.do(ctx, inv.arrive(id(n), s.route))
				return result
			})
			return result
		}
	})
}

// noDeadline is the context of a caller who gives no warning before it leaves.
type noDeadline struct{ context.Context }

func (noDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

func (c noDeadline) Err() error {
	if c.Context.Err() != nil {
		return context.Canceled
	}
	return nil
}

// callService sends the load to a host.
func (sys *system) callService(host string) {
	client := sys.world.Client()
	sys.offer(func(l *prumotest.Load, s stream, id func(int) uint64) {
		if !s.silent {
			l.Timeout += grace
		}
		if s.expects == nil {
			l.Request = func(n int) *http.Request { return sys.request(host, s, id(n)) }
			return
		}
		l.Do = func(ctx context.Context, n int) error {
			resp, err := client.Do(sys.request(host, s, id(n)).WithContext(ctx))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if !s.expects(resp) {
				return errUnexpected
			}
			return nil
		}
	})
}

// request has its class in the query, which every service passes on. prumo reads the
// priority from its header instead, and the tenant only in the first service.
func (sys *system) request(host string, s stream, id uint64) *http.Request {
	query := fmt.Sprintf("host=%d&call=%d", s.host, id)
	if s.priority != shed.Normal || s.tenant != "" {
		query += fmt.Sprintf("&priority=%d&tenant=%s", s.priority, s.tenant)
	}
	r := &http.Request{Method: http.MethodGet, URL: &url.URL{Scheme: "http", Host: host, Path: s.route, RawQuery: query}, Header: http.Header{}}
	if s.post {
		r.Method = http.MethodPost
	}
	if s.timeout != sys.timeout && !s.silent {
		r.Header.Set(timeoutHeader, strconv.FormatInt(s.timeout.Milliseconds(), 10))
	}
	if s.priority != shed.Normal && s.route != sys.highRoute {
		r.Header.Set(priorityHeader, map[shed.Priority]string{shed.Low: "low", shed.High: "high"}[s.priority])
	}
	return r
}

// A class is who a call is for.
type class struct {
	priority shed.Priority
	tenant   string
}

func classOf(r *http.Request) class {
	query := r.URL.Query()
	p, _ := strconv.Atoi(query.Get("priority")) // none is Normal
	return class{shed.Priority(p), query.Get("tenant")}
}
