package prumotest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"
)

// gracePeriod is how long a replica has to stop, as in Kubernetes.
const gracePeriod = 30 * time.Second

var errKilled = errors.New("was killed")

// A Host is a name on the network, with the replicas behind it. A fault of the
// host is a fault of all its replicas.
type Host struct {
	target
	replicas []*Replica
	balancer Balancer
	proxy    *Replica // the balancer's own server, if it balances requests
	turn     int
}

// A Replica is one process behind a host's name.
type Replica struct {
	target
	workers
	host     *Host
	listener *listener
	left     time.Duration // when it began to stop; Forever until then
	cancel   context.CancelFunc
	exited   context.Context // its cause is an exit
}

// An exit holds what a replica's function returned.
type exit struct{ err error }

func (exit) Error() string { return "exited" }

// Host returns the host of a name, which it makes if it is new. A name with no
// port, such as "stock", answers on every port. "stock:9090" is another host.
func (w *World) Host(name string) *Host {
	if name == "" || strings.Contains(name, "/") {
		panic(fmt.Sprintf(`prumotest: %q is not a host name: use one such as "stock" or "stock:8080"`, name))
	}
	name = strings.ToLower(name)
	w.mu.Lock()
	defer w.mu.Unlock()
	h := w.hosts[name]
	if h == nil {
		h = &Host{target: w.newTarget(name)}
		w.hosts[name] = h
		w.targets = append(w.targets, &h.target)
	}
	return h
}

// Replicas returns the host's replicas, oldest first, also those that have stopped.
func (h *Host) Replicas() []*Replica {
	h.world.mu.Lock()
	defer h.world.mu.Unlock()
	return slices.Clone(h.replicas)
}

// Serve runs h under a host name, over HTTP/1.1 and HTTP/2. A nil handler answers
// every request with an empty 200. Each call with the same name adds a replica.
func (w *World) Serve(name string, h http.Handler) *Replica {
	return w.ServeServer(name, &http.Server{Handler: h})
}

// ServeServer is [World.Serve] for a server with settings of its own. It takes the
// server over: it wraps Handler, and sets Protocols if that is nil. It uses no TLS.
func (w *World) ServeServer(name string, server *http.Server) *Replica {
	r := w.addReplica(name, true)
	server.Handler = r.wrap(server.Handler)
	r.start(serving(server))
	return r
}

// Start adds a replica that runs itself. run must serve l until ctx ends, which
// happens at [Replica.Stop] or when the world ends. When run returns, the process
// is gone and its connections close. An error before ctx has ended fails the test.
//
// The world sees only the connections of such a replica. So [Down], [Freeze] and
// [Silence] apply to it. For the other faults, and for a capacity, have its
// handlers call a [Port].
func (w *World) Start(name string, run func(ctx context.Context, l net.Listener) error) *Replica {
	r := w.addReplica(name, false)
	r.start(run)
	return r
}

// Listen adds a replica, and returns its listener for the test to serve. The
// faults that apply are those of [World.Start].
func (w *World) Listen(name string) net.Listener {
	r := w.addReplica(name, false)
	r.start(func(ctx context.Context, _ net.Listener) error {
		<-ctx.Done()
		return nil
	})
	return r.listener
}

// Stop stops the replica as a deployment does, and waits for it. Its context ends
// at once, and the balancer learns of it after [Balancer.Notice]. A replica from
// [World.Serve] calls [http.Server.Shutdown]. Stop returns the replica's error.
// After 30 s it kills the replica, and returns an error that says so.
//
// For a sudden death, inject [Down] until [Forever].
func (r *Replica) Stop() error {
	w := r.world
	w.mu.Lock()
	r.left = min(r.left, w.Now())
	w.note(w.Now(), r.name+" is told to stop")
	w.mu.Unlock()

	r.cancel()
	_ = w.sleepUntil(r.exited, w.Now()+gracePeriod) // every outcome is read below
	if e, ok := errors.AsType[exit](context.Cause(r.exited)); ok {
		return e.err
	}
	r.kill()
	return fmt.Errorf("prumotest: %s had not stopped after %v, and %w", r.name, gracePeriod, errKilled)
}

// SetCapacity gives the replica a number of workers, each of which takes about
// work for a request before the handler runs. See [Port.SetCapacity].
func (r *Replica) SetCapacity(workers int, work time.Duration) {
	if r.opaque {
		panic(fmt.Sprintf("prumotest: %s runs its own server, so it cannot have a capacity: have its handlers call a Port that has one", r.name))
	}
	r.resize(r.world, workers, work)
}

func (w *World) addReplica(name string, wrapped bool) *Replica {
	h := w.Host(name)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !wrapped {
		h.opaque = true
		for _, f := range h.faults {
			h.mustAllow(f.Fault)
		}
	}
	r := h.newReplica(fmt.Sprintf("%s#%d", h.name, len(h.replicas)+1))
	h.replicas = append(h.replicas, r)
	r.opaque = !wrapped
	if now := w.Now(); now > 0 {
		w.note(now, r.name+" starts")
	}
	return r
}

func (h *Host) newReplica(name string) *Replica {
	w := h.world
	r := &Replica{target: w.newTarget(name), host: h, left: Forever}
	n := len(w.byIP) + 2
	r.listener = newListener(r, &net.TCPAddr{IP: net.IPv4(198, 18, byte(n>>8), byte(n)), Port: 80})
	w.byIP[r.listener.addr.IP.String()] = r
	return r
}

func (r *Replica) start(run func(context.Context, net.Listener) error) {
	w := r.world
	ctx, cancel := context.WithCancel(w.ctx)
	exited, markExited := context.WithCancelCause(context.Background())
	r.cancel, r.exited = cancel, exited
	go func() {
		err := run(ctx, r.listener)
		if err != nil && ctx.Err() == nil {
			w.haltIfAbandoned()
			w.t.Errorf("prumotest: %s stopped by itself at %v: %v", r.name, w.Now(), err)
		}
		r.kill()
		markExited(exit{err})
	}()
}

// kill closes the replica's sockets, as the kernel does for a process that is gone.
func (r *Replica) kill() {
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	r.listener.close()
	for l := range r.world.links {
		if l.replica == r {
			l.server.close()
		}
	}
}

// serving returns a function that runs server until its context ends.
func serving(server *http.Server) func(context.Context, net.Listener) error {
	if server.Protocols == nil {
		server.Protocols = new(http.Protocols)
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetUnencryptedHTTP2(true)
	}
	return func(ctx context.Context, l net.Listener) error {
		if server.BaseContext == nil {
			base := context.WithoutCancel(ctx) // it reports real dials
			server.BaseContext = func(net.Listener) context.Context { return base }
		}
		go func() { _ = server.Serve(l) }() // it ends only when l or server is closed
		<-ctx.Done()
		draining, cancel := context.WithTimeout(context.Background(), 2*gracePeriod)
		defer cancel()
		return server.Shutdown(draining)
	}
}

// wrap applies the replica's faults and capacity to the requests of h.
func (r *Replica) wrap(h http.Handler) http.Handler {
	if h == nil {
		h = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	}
	w := r.world
	return http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		w.spy.arrived(r.host.name, req)
		f := r.draw(&r.workers, &r.host.target)
		if f.hangUntil > 0 || f.work > 0 {
			bufferBody(req)
		}
		if f.hangUntil > 0 && w.sleepUntil(req.Context(), f.hangUntil) != nil {
			panic(http.ErrAbortHandler)
		}
		if f.status != 0 {
			http.Error(rw, injectedText, f.status)
			return
		}
		if r.acquire(req.Context(), w) != nil {
			panic(http.ErrAbortHandler)
		}
		defer r.release(w)
		if f.work > 0 && w.sleepUntil(context.Background(), later(w.Now(), f.work)) != nil {
			panic(http.ErrAbortHandler)
		}
		if w.spy.served(r.host.name, req) || f.lost {
			h.ServeHTTP(httptest.NewRecorder(), req)
			panic(http.ErrAbortHandler)
		}
		h.ServeHTTP(rw, req)
	})
}

// bufferBody reads a body of known length before its request waits. Until then,
// an HTTP/1.1 server does not notice a caller who leaves.
func bufferBody(req *http.Request) {
	if req.ContentLength <= 0 {
		return
	}
	body, err := io.ReadAll(req.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
}
