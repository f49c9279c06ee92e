//go:build unix

package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/shed"
)

// patience bounds each wait of the drill, which judges by counts and never by time.
const patience = 2 * time.Minute

// TestBehindHAProxy is a drill on real sockets. One of three replicas sheds every
// call for a while. Then three replicas are added, and must get calls although
// nothing fails any more.
func TestBehindHAProxy(t *testing.T) {
	if testing.Short() {
		t.Skip("the drill is skipped by -short")
	}
	path, err := exec.LookPath("haproxy")
	if err != nil {
		if path, err = exec.LookPath("/usr/sbin/haproxy"); err != nil {
			t.Skip("HAProxy is not installed")
		}
	}
	var drills sync.WaitGroup // they mostly wait, and t.Parallel would run one for each core
	for _, tt := range []struct{ name, mode, options string }{
		{"L4", "tcp", ""},
		{"L7", "http", ""},
		{"L7 with HTTP2 to the replicas", "http", "proto h2"},
	} {
		drills.Go(func() {
			t.Run(tt.name, func(t *testing.T) {
				var replicas []*realReplica
				for range fleetSize {
					replicas = append(replicas, startReplica(t))
				}
				drill(t, startHAProxy(t, path, tt.mode, tt.options, replicas), replicas)
			})
		})
	}
	drills.Wait()
}

func drill(t *testing.T, balancer *haproxy, replicas []*realReplica) {
	t.Helper()
	old, added := replicas[:fleetSize/2], replicas[fleetSize/2:]
	calls := newCallers(t, balancer.url)
	balancer.enable(t, 0, 1, 2)
	calls.start()
	waitFor(t, "calls at the first replicas", func() bool { return allHaveServed(old, 20) })

	release := old[0].shed(t)
	waitFor(t, "a refusal", func() bool { return old[0].gate.Stats().Refusals != shed.Refusals{} })
	gets, failed := calls.gets.Load(), calls.failedGets.Load()
	waitFor(t, "calls while a replica sheds", func() bool { return calls.gets.Load() >= gets+300 })
	gets, failed = calls.gets.Load()-gets, calls.failedGets.Load()-failed
	t.Logf("while a replica shed, %d of %d GETs failed", failed, gets)
	if failed*100 > gets*3 {
		t.Error("want 97% to succeed")
	}
	calls.stop()
	release()

	failed = calls.failedGets.Load() + calls.failedPosts.Load()
	connections := old[1].connections.Load()
	balancer.enable(t, 3, 4, 5)
	calls.start()
	waitFor(t, "calls at the added replicas", func() bool { return allHaveServed(added, 20) })
	waitFor(t, "a connection to be retired", func() bool { return old[1].connections.Load() > connections && old[1].longLived.Load() })
	calls.stop()
	if failed = calls.failedGets.Load() + calls.failedPosts.Load() - failed; failed > 0 {
		t.Errorf("%d calls failed while connections were retired", failed)
	}

	done := map[string]bool{}
	for _, r := range replicas {
		for id := range r.posts.Range {
			if done[id.(string)] {
				t.Errorf("POST %s ran twice", id)
			}
			done[id.(string)] = true
		}
	}
	if want := calls.posts.Load() - calls.failedPosts.Load(); int64(len(done)) != want {
		t.Errorf("%d POSTs ran, and %d succeeded", len(done), want)
	}
}

func waitFor(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func listen(t *testing.T) *net.TCPListener {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// A realReplica has a fixed limit, so that a busy machine refuses nothing.
type realReplica struct {
	addr        net.Addr
	gate        *shed.Gate
	served      atomic.Int64
	connections atomic.Int64
	longLived   atomic.Bool // a connection has closed at an age at which it may have been retired
	posts       sync.Map    // by id
}

const realLimit = 32

func startReplica(t *testing.T) *realReplica {
	t.Helper()
	l := listen(t)
	r := &realReplica{addr: l.Addr(), gate: &shed.Gate{Limit: realLimit, MaxWait: time.Millisecond}}
	app := newService(patience, nil)
	app.Listener, app.Linger, app.Server = l, -1, newServer(nil)
	var opened sync.Map
	app.Server.ConnState = func(c net.Conn, state http.ConnState) {
		if since, known := opened.LoadOrStore(c, time.Now()); !known {
			r.connections.Add(1)
		} else if state == http.StateClosed && time.Since(since.(time.Time)) > 5*time.Second {
			r.longLived.Store(true)
		}
	}
	app.HandleRoute("/stock/{id}", prumo.Route{Gate: r.gate}, func(_ http.ResponseWriter, req *http.Request) error {
		if req.Method == http.MethodPost {
			if _, again := r.posts.LoadOrStore(req.PathValue("id"), true); again {
				t.Errorf("POST %s ran twice", req.PathValue("id"))
			}
		}
		time.Sleep(40 * time.Millisecond)
		r.served.Add(1)
		_, err := io.Copy(io.Discard, req.Body)
		return err
	})

	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- app.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			t.Errorf("the replica stopped with %v", err)
		}
	})
	return r
}

// shed fills the gate, until release is called.
func (r *realReplica) shed(t *testing.T) (release func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var holders sync.WaitGroup
	for range realLimit {
		holders.Go(func() {
			for ctx.Err() == nil {
				_ = r.gate.Do(ctx, func(context.Context) error { <-ctx.Done(); return nil }) // if refused, it asks again
			}
		})
	}
	return func() { cancel(); holders.Wait() }
}

func allHaveServed(replicas []*realReplica, n int64) bool {
	for _, r := range replicas {
		if r.served.Load() < n {
			return false
		}
	}
	return true
}

type haproxy struct{ url, admin string }

// startHAProxy starts a balancer that retries nothing, with every replica disabled.
func startHAProxy(t *testing.T, path, mode, options string, replicas []*realReplica) *haproxy {
	t.Helper()
	front, admin := listen(t), listen(t)
	config := fmt.Sprintf(`global
	nbthread 1
	maxconn 200
	stats socket fd@4 level admin
listen stock
	bind fd@3
	mode %s
	balance roundrobin
	retries 0
	timeout connect %[2]ds
	timeout client %[2]ds
	timeout server %[2]ds
`, mode, int(patience.Seconds()))
	for i, r := range replicas {
		config += fmt.Sprintf("\tserver r%d %v disabled %s\n", i, r.addr, options)
	}
	file := filepath.Join(t.TempDir(), "haproxy.cfg")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}

	var output bytes.Buffer
	cmd := exec.Command(path, "-db", "-f", file)
	cmd.Stdout, cmd.Stderr = &output, &output
	for _, l := range []*net.TCPListener{front, admin} {
		socket, err := l.File()
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		defer l.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, socket)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it says that it was killed
		if t.Failed() {
			t.Logf("HAProxy wrote:\n%s", &output)
		}
	})
	return &haproxy{url: "http://" + front.Addr().String() + "/stock/", admin: admin.Addr().String()}
}

func (h *haproxy) enable(t *testing.T, replicas ...int) {
	t.Helper()
	for _, i := range replicas {
		c, err := net.Dial("tcp", h.admin)
		if err != nil {
			t.Fatal(err)
		}
		_ = c.SetDeadline(time.Now().Add(patience))
		fmt.Fprintf(c, "enable server stock/r%d\n", i)
		answer, err := io.ReadAll(c)
		c.Close()
		if err != nil || len(bytes.TrimSpace(answer)) > 0 {
			t.Fatalf("HAProxy answered %q, %v", answer, err)
		}
	}
}

// realCallers share one client. Each makes GETs, and every fifth call a POST with no key.
type realCallers struct {
	client                               *http.Client
	url                                  string
	gets, posts, failedGets, failedPosts atomic.Int64
	stopping                             atomic.Bool
	running                              sync.WaitGroup
}

func newCallers(t *testing.T, url string) *realCallers {
	t.Helper()
	pool := withPrumo.pool()
	pool.Proxy = nil
	c := &realCallers{client: withPrumo.client(pool, patience), url: url}
	t.Cleanup(func() { c.stop(); pool.CloseIdleConnections() })
	return c
}

func (c *realCallers) start() {
	c.stopping.Store(false)
	for range 6 {
		c.running.Go(func() {
			for n := 1; !c.stopping.Load(); n++ {
				if n%5 == 0 {
					c.post()
				} else {
					c.get()
				}
			}
		})
	}
}

func (c *realCallers) get() {
	if get(context.Background(), c.client, c.url+"0", checkStatus) != nil {
		c.failedGets.Add(1)
	}
	c.gets.Add(1)
}

func (c *realCallers) post() {
	resp, err := c.client.Post(fmt.Sprint(c.url, c.posts.Add(1)), "text/plain", strings.NewReader("order"))
	if err == nil {
		defer resp.Body.Close()
		err = checkStatus(resp)
	}
	if err != nil {
		c.failedPosts.Add(1)
	}
}

func (c *realCallers) stop() {
	c.stopping.Store(true)
	c.running.Wait()
}
