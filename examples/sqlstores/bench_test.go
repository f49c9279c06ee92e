package sqlstores

import (
	"crypto/rand"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prumo/prumo/idempotency"
)

var storedKeys = flag.String("keys", "10000", "the `sizes` of the table, as in 10000,10000000; ten million take about 3 GB")

// BenchmarkKeyed posts orders over loopback from 8 clients. It compares a keyed
// request with the same transaction written by hand, with no key and no middleware.
// The two take turns, so that both meet the same noise. Commits wait for the disk.
//
//	go test ./examples/sqlstores -run '^$' -bench Keyed -benchtime 30x -keys 10000,10000000
func BenchmarkKeyed(b *testing.B) {
	for _, driver := range []string{"pgx", "sqlite"} {
		b.Run(driver, func(b *testing.B) {
			db, have := databases(b, driver)(b), 0
			db.exec(`CREATE TABLE orders (id TEXT PRIMARY KEY, body TEXT NOT NULL)`)
			pool := db.open()
			if driver == "sqlite" {
				pool.SetMaxOpenConns(1) // or the writers by hand fail each other
			} else {
				db.cluster.Durable()
				db.admin = pool // the restart has cut its connections
			}
			store := newStore(driver, pool)
			if err := store.CreateTable(b.Context()); err != nil {
				b.Fatal(err)
			}
			keyed := idempotency.New(store, userOf).Handler(func(w http.ResponseWriter, r *http.Request) error {
				return storeOrder(w, r, idempotency.Tx(r.Context()))
			})
			for size := range strings.SplitSeq(*storedKeys, ",") {
				n, err := strconv.Atoi(size)
				if err != nil {
					b.Fatal(err)
				}
				b.Run("keys="+size, func(b *testing.B) {
					db.fill(have, n)
					have = n
					compare(b, byHand(pool), keyed)
				})
			}
		})
	}
}

// storeOrder writes an order and an outbox entry.
func storeOrder(w http.ResponseWriter, r *http.Request, tx *sql.Tx) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	id := rand.Text()
	if _, err := tx.ExecContext(r.Context(), `INSERT INTO orders VALUES ($1, $2)`, id, string(body)); err != nil {
		return err
	}
	if _, err := tx.ExecContext(r.Context(), `INSERT INTO effects VALUES ($1)`, id); err != nil {
		return err
	}
	w.Header().Set("Location", "/orders/"+id)
	w.WriteHeader(http.StatusCreated)
	_, err = w.Write(body)
	return err
}

func byHand(pool *sql.DB) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		tx, err := pool.BeginTx(r.Context(), nil)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // nothing is left to undo after a commit
		// The server buffers so small a response until the handler returns.
		if err := storeOrder(w, r, tx); err != nil {
			return err
		}
		return tx.Commit()
	}
}

// fill adds live keys, up to n. Their ids ascend, which fills quickly, and cover
// the whole range, so new keys land all over the index.
func (db *database) fill(have, n int) {
	expires, step := time.Now().Add(time.Hour).UnixMilli(), int64(1<<63-1)/int64(n)*2
	id := `$4::bigint * (i - $2::bigint / 2)`
	if slices.Contains(postgresDrivers, db.driver) {
		db.exec(`INSERT INTO idempotency_keys SELECT int8send(`+id+`) || substr(sha256(int8send(i)), 9), sha256(''), $3::bigint + i / 100, 201, repeat('h', 40), repeat('b', 50)::bytea
			FROM generate_series($1::bigint + 1, $2::bigint) i`, have, n, expires, step)
		db.exec(`VACUUM ANALYZE idempotency_keys`)
		db.exec(`CHECKPOINT`)
		return
	}
	db.exec(`WITH RECURSIVE n(i) AS (SELECT ?1 + 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?2)
		INSERT INTO idempotency_keys SELECT unhex(printf('%016x', ?4 * (i - ?2 / 2)) || hex(randomblob(24))), zeroblob(32), ?3 + i / 100, 201, printf('%40s', ''), zeroblob(50) FROM n`,
		have, n, expires, step)
	db.exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
}

func compare(b *testing.B, plain, keyed handler) {
	const clients, each = 8, 25
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	var servers [2]*httptest.Server
	for i, h := range []handler{plain, keyed} {
		servers[i] = httptest.NewServer(mapper.Handler(h))
		defer servers[i].Close()
	}
	turn := func(server *httptest.Server) time.Duration {
		began := time.Now()
		concurrently(clients, func(int) {
			for range each {
				if err := order(client, server.URL); err != nil {
					b.Error(err)
				}
			}
		})
		return time.Since(began)
	}
	turn(servers[0])
	turn(servers[1])

	var took [2]time.Duration
	for b.Loop() {
		for i, server := range servers {
			took[i] += turn(server)
		}
	}
	requests := float64(b.N * clients * each)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(requests/took[0].Seconds(), "plain/s")
	b.ReportMetric(requests/took[1].Seconds(), "keyed/s")
	b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "ratio")
}

func order(client *http.Client, url string) error {
	req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(`{"customer":"ana","item":"book","total":50.00}`))
	if err != nil {
		return err
	}
	req.Header.Set("Idempotency-Key", rand.Text())
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != http.StatusCreated {
		return fmt.Errorf("response = %s %s (%v)", resp.Status, body, err) //nolint:errorlint // err may be nil
	}
	return nil
}
