package retry

import (
	"cmp"
	"container/list"
	"iter"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	hostsPerList = 8192
	hostIdleTime = 10 * time.Minute
	maxHostName  = 255 // DNS allows no more
)

// Hosts keeps a [Budget] and a [Breaker] for each host that a [Transport] calls,
// so that one failing host does not affect calls to the others. A host is a
// scheme, a host name and a port.
//
// Hosts remembers about 8,192 hosts that were called once, and as many that were
// called more often. So a scan of many hosts does not evict the busy ones. A host
// that is idle for ten minutes is forgotten.
//
// The zero Hosts is the same as NewHosts(nil). It is safe for concurrent use, may
// be shared by several Transports, and runs no goroutine.
type Hosts struct {
	build func(host string) (*Budget, *Breaker)

	mu          sync.Mutex
	byHost      map[string]*list.Element
	once, often list.List // of *hostEntry, the most recently used first
}

// A HostState is what [Hosts] keeps for one host.
type HostState struct {
	Host    string   // such as "https://example.com:443"
	Budget  *Budget  // nil if the host has none
	Breaker *Breaker // nil if the host has none
}

type hostEntry struct {
	HostState
	fleet    fleet
	lastUsed time.Time
	often    bool // which list it is in
}

// NewHosts returns Hosts that call build for each new host, and again for one
// that was forgotten. Under Transport, the argument has the form
// "https://example.com:443". Either result may be nil. Other requests wait while
// build runs, so it must be quick and must not use the Hosts.
//
// A nil build gives each host NewBudget(0.1, 90) and NewOutageBreaker(time.Second).
func NewHosts(build func(host string) (*Budget, *Breaker)) *Hosts { return &Hosts{build: build} }

// Get returns the state of a host, and builds it if the host is new. It is for
// clients other than Transport, so host may be any name, such as a gRPC target.
// Do not keep the result between calls: only Get marks the host as in use.
func (h *Hosts) Get(host string) HostState { return h.lookUp(host).HostState }

// All yields the hosts that are remembered, for use in metrics. Those that were
// called more than once come first, the most recently used first.
func (h *Hosts) All() iter.Seq[HostState] {
	return func(yield func(HostState) bool) { slices.Values(h.snapshot())(yield) }
}

func (h *Hosts) snapshot() []HostState {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.trim(time.Now())
	states := make([]HostState, 0, len(h.byHost))
	for _, l := range []*list.List{&h.often, &h.once} {
		for e := l.Front(); e != nil; e = e.Next() {
			states = append(states, entryOf(e).HostState)
		}
	}
	return states
}

func (h *Hosts) lookUp(host string) *hostEntry {
	now := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.trim(now)

	e, known := h.byHost[host]
	switch {
	case !known:
		e = h.once.PushFront(h.newEntry(host))
		h.byHost[host] = e
	case entryOf(e).often:
		h.often.MoveToFront(e)
	default:
		entryOf(e).often = true
		e = h.often.PushFront(h.once.Remove(e))
		h.byHost[entryOf(e).Host] = e
	}
	entryOf(e).lastUsed = now
	return entryOf(e)
}

func (h *Hosts) newEntry(host string) *hostEntry {
	if h.byHost == nil {
		h.byHost = make(map[string]*list.Element)
	}
	entry := &hostEntry{HostState: HostState{Host: host}}
	if h.build == nil {
		entry.Budget, entry.Breaker = NewBudget(0.1, 90), NewOutageBreaker(time.Second)
	} else {
		entry.Budget, entry.Breaker = h.build(host)
	}
	return entry
}

// trim forgets the hosts that are idle, or past the end of a full list.
func (h *Hosts) trim(now time.Time) {
	for _, l := range []*list.List{&h.often, &h.once} {
		for l.Len() > 0 && (l.Len() > hostsPerList || now.Sub(entryOf(l.Back()).lastUsed) > hostIdleTime) {
			delete(h.byHost, l.Remove(l.Back()).(*hostEntry).Host)
		}
	}
}

func entryOf(e *list.Element) *hostEntry { return e.Value.(*hostEntry) }

// hostOf returns the same text, of a bounded length, for every way to write a host.
func hostOf(u *url.URL) string {
	name, port := u.Hostname(), cmp.Or(u.Port(), "80")
	if u.Scheme == "https" {
		port = cmp.Or(u.Port(), "443")
	}
	name, port = strings.ToLower(name[:min(len(name), maxHostName)]), port[:min(len(port), len("65535")+1)]
	return u.Scheme + "://" + net.JoinHostPort(name, port)
}
