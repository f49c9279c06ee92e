package sqlstores

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prumo/prumo/idempotency"
	"github.com/prumo/prumo/retry"
)

// With these variables set, the test binary is a replica.
const replicaDriver, replicaDSN = "SQLSTORES_DRIVER", "SQLSTORES_DSN"

// runReplica prints its address, and serves until it is killed or its standard
// input ends. Its answer to a request is the name of the effect that it stored.
func runReplica(dsn string) {
	driver := os.Getenv(replicaDriver)
	pool, err := sql.Open(driver, dsn)
	if err != nil {
		log.Fatal(err)
	}
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	keys := idempotency.New(newStore(driver, pool), userOf)
	go http.Serve(listener, mapper.Handler(keys.Handler(func(w http.ResponseWriter, r *http.Request) error { //nolint:errcheck // it ends with the process
		name := fmt.Sprint(r.Header.Get("Idempotency-Key"), " ", rand.Int64())
		fmt.Fprint(w, name)
		_, err := idempotency.Tx(r.Context()).ExecContext(r.Context(), `INSERT INTO effects (name) VALUES ($1)`, name)
		return err
	})))
	fmt.Println(listener.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// A fleet is a transport that sends each request to a random replica.
type fleet struct {
	db       *database
	pool     http.Transport
	replicas []atomic.Pointer[process]
	failures atomic.Int64
}

type process struct {
	addr string
	kill func()
}

func newFleet(db *database, n int) *fleet {
	f := &fleet{db: db, pool: http.Transport{MaxIdleConnsPerHost: 16}, replicas: make([]atomic.Pointer[process], n)}
	db.tb.Cleanup(f.pool.CloseIdleConnections)
	for i := range n {
		f.start(i)
	}
	return f
}

func (f *fleet) start(i int) {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), replicaDriver+"="+f.db.driver, replicaDSN+"="+f.db.dsn), os.Stderr
	_, _ = cmd.StdinPipe() // it closes if the test dies
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		f.db.tb.Fatal(err)
	}
	kill := sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	f.db.tb.Cleanup(kill)
	addr, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		f.db.tb.Fatal(err)
	}
	f.replicas[i].Store(&process{strings.TrimSpace(addr), kill})
}

// restart kills a replica. The new one starts first, so that no request goes to a
// port that has been given up for long.
func (f *fleet) restart() {
	i := rand.IntN(len(f.replicas))
	old := f.replicas[i].Load()
	f.start(i)
	old.kill()
}

func (f *fleet) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Host = f.replicas[rand.IntN(len(f.replicas))].Load().addr
	resp, err := f.pool.RoundTrip(r)
	if err != nil || resp.StatusCode != http.StatusOK || resp.Header.Get("Idempotent-Replayed") != "" {
		f.failures.Add(1)
	}
	return resp, err
}

// underFaults posts keyed requests while fault runs again and again, and then
// compares what the clients were told with what is stored.
func (f *fleet) underFaults(t *testing.T, fault func()) {
	client := &http.Client{Timeout: time.Minute, Transport: &retry.Transport{Base: f, Policy: retry.Policy{Attempts: 10}}}
	var told sync.Map
	var stop atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop.Store(true)
	for c := range 12 {
		clients.Go(func() {
			for i := 0; !stop.Load(); i++ {
				answer, err := postUntilAnswered(client, fmt.Sprint(c, "-", i))
				if err != nil {
					t.Error(err)
					return
				}
				told.Store(answer, true)
			}
		})
	}
	for faults := 0; (faults < 10 || f.failures.Load() < 20) && !t.Failed(); faults++ {
		time.Sleep(rand.N(100 * time.Millisecond))
		fault()
	}
	stop.Store(true)
	clients.Wait()

	rows, err := f.db.admin.Query(`SELECT name FROM effects`)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	effects := 0
	for name := ""; rows.Next() && rows.Scan(&name) == nil; effects++ {
		if _, ok := told.LoadAndDelete(name); !ok {
			t.Errorf("%s is stored, but its client was told of another effect", name)
		}
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	for name := range told.Range {
		t.Errorf("a client was told of %s, which is not stored", name)
	}
	t.Logf("%d keys, %d attempts that failed or were replays", effects, f.failures.Load())
}

// postUntilAnswered begins again when the client has spent its attempts or its budget.
func postUntilAnswered(client *http.Client, key string) (answer string, err error) {
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(20 * time.Millisecond) {
		req, _ := http.NewRequest(http.MethodPost, "http://fleet/", strings.NewReader("x"))
		req.Header.Set("Idempotency-Key", key)
		var resp *http.Response
		if resp, err = client.Do(req); err != nil {
			continue
		}
		var body []byte
		body, err = io.ReadAll(resp.Body)
		resp.Body.Close()
		switch {
		case err != nil, resp.StatusCode == http.StatusServiceUnavailable:
		case resp.StatusCode == http.StatusOK:
			return string(body), nil
		default:
			return "", fmt.Errorf("key %s: %s %s", key, resp.Status, body)
		}
	}
	return "", fmt.Errorf("key %s got no answer in a minute: %w", key, err)
}

func TestKilledReplicasLeaveOneEffectForEachKey(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some seconds")
	}
	onEach(t, []string{"pgx", "sqlite"}, func(t *testing.T, empty func(testing.TB) *database) {
		db := empty(t)
		db.replica() // creates the table
		f := newFleet(db, 3)
		f.underFaults(t, f.restart)
	})
}

func TestCutConnectionsLeaveOneEffectForEachKey(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some seconds")
	}
	onEach(t, postgresDrivers, func(t *testing.T, empty func(testing.TB) *database) {
		db := empty(t)
		db.replica()
		u, err := url.Parse(db.dsn)
		if err != nil {
			t.Fatal(err)
		}
		var cuts atomic.Int32
		u.Host = cuttingProxy(t, u.Host, &cuts)
		db.dsn = u.String()
		newFleet(db, 3).underFaults(t, func() { cuts.Store(2) })
	})
}

// cuttingProxy forwards connections to target. While cuts is positive, it closes a
// connection in place of forwarding a message, in either direction. So it loses
// statements, and their answers, and COMMIT's too.
func cuttingProxy(t *testing.T, target string, cuts *atomic.Int32) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
	})
	forward := func(to, from net.Conn) {
		defer to.Close()
		for buf := make([]byte, 32<<10); ; {
			n, err := from.Read(buf)
			if err != nil || rand.IntN(10) == 0 && cuts.Add(-1) >= 0 {
				return
			}
			_, _ = to.Write(buf[:n])
		}
	}
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				t.Error(err)
				return
			}
			wg.Go(func() { forward(client, server) })
			wg.Go(func() { forward(server, client) })
		}
	})
	return listener.Addr().String()
}
