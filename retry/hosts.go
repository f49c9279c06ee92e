package retry

import (
	"container/list"
	"iter"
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
// Hosts remembers up to 8,192 hosts that were called once, and as many that were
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
	h.forgetIdle(time.Now())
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
	h.forgetIdle(now)

	e, known := h.byHost[host]
	switch {
	case !known:
		e = h.push(&h.once, h.newEntry(host))
	case entryOf(e).often:
		h.often.MoveToFront(e)
	default:
		h.once.Remove(e)
		entryOf(e).often = true
		e = h.push(&h.often, entryOf(e))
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

// push adds entry to l, and evicts the least recently used host if l is full.
func (h *Hosts) push(l *list.List, entry *hostEntry) *list.Element {
	if l.Len() == hostsPerList {
		h.forgetOldest(l)
	}
	e := l.PushFront(entry)
	h.byHost[entry.Host] = e
	return e
}

func (h *Hosts) forgetIdle(now time.Time) {
	for _, l := range []*list.List{&h.often, &h.once} {
		for l.Len() > 0 && now.Sub(entryOf(l.Back()).lastUsed) > hostIdleTime {
			h.forgetOldest(l)
		}
	}
}

func (h *Hosts) forgetOldest(l *list.List) {
	delete(h.byHost, entryOf(l.Back()).Host)
	l.Remove(l.Back())
}

func entryOf(e *list.Element) *hostEntry { return e.Value.(*hostEntry) }

// hostOf returns the same text for every way to write a host in a URL.
func hostOf(u *url.URL) string {
	if u == nil {
		return "" // Base reports the mistake
	}
	name, port := u.Host, ""
	if i := strings.LastIndexByte(name, ':'); i >= 0 && !strings.HasSuffix(name, "]") {
		name, port = name[:i], name[i+1:]
	}
	if port == "" {
		port = "80"
		if u.Scheme == "https" {
			port = "443"
		}
	}
	return u.Scheme + "://" + strings.ToLower(name[:min(len(name), maxHostName)]) + ":" + port[:min(len(port), len("65535")+1)]
}
