package pgrecipe_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/prumo/prumo/errmap"
	"github.com/prumo/prumo/examples/internal/pgtest"
	"github.com/prumo/prumo/examples/recipes/pgrecipe"
	"github.com/prumo/prumo/retry"
)

func takeOne(ctx context.Context, tx pgx.Tx) error { return take(ctx, tx, 1) }

func testOtherError(r *rig) {
	r.exec(`UPDATE stock SET units = 0 WHERE item = 1`)
	if err := r.run(takeOne); sqlState(err) != "23514" {
		r.Errorf("got %v, want a check violation", err)
	}
	r.checkRetries()
}

func testWrongPassword(r *rig) {
	r.pool = connect(r.T, strings.Replace(r.cluster.NewDatabase(), pgtest.Password, "wrong", 1))
	if err := r.run(takeOne); sqlState(err) != "28P01" {
		r.Errorf("got %v, want an invalid password", err)
	}
	r.checkRetries()
}

func testCommitTimeout(r *rig) {
	r.exec(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER stall AFTER UPDATE ON stock INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()`)
	r.policy.AttemptTimeout = 500 * time.Millisecond
	if err := r.run(takeOne); !errors.Is(err, context.DeadlineExceeded) {
		r.Errorf("got %v, want a timeout", err)
	}
	r.checkRetries()
}

func testDeadPooledConnection(r *rig) {
	conn, err := r.pool.Acquire(r.Context())
	if err != nil {
		r.Fatal(err)
	}
	pid := conn.Conn().PgConn().PID()
	r.exec(fmt.Sprintf(`SELECT pg_terminate_backend(%d, 30000)`, pid))
	conn.Release()
	r.checkUnits(r.run(takeOne), 19)
}

func testNoPrimary(r *rig) {
	r.policy.Breaker = nil
	r.pool = connect(r.T, r.cluster.NewDatabase()+"&target_session_attrs=read-write&default_transaction_read_only=on")
	if err := r.run(takeOne); !errors.Is(err, retry.ErrExhausted) {
		r.Errorf("got %v, want ErrExhausted", err)
	}
}

func TestFailureToConnectIsRetried(t *testing.T) {
	closeAfterReading := func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1024)) }
	for _, tt := range []struct {
		name, options string
		server        func(net.Conn)
		timeout       time.Duration
		wantRetried   bool
	}{
		{"closed before TLS", "sslmode=require", closeAfterReading, 0, true},
		{"closed during the TLS handshake", "sslmode=require", func(conn net.Conn) {
			closeAfterReading(conn)
			fmt.Fprint(conn, "S")
			_, _ = conn.Read(make([]byte, 16<<10))
		}, 0, true},
		{"closed without TLS", "sslmode=disable", closeAfterReading, 0, true},
		{"no Unix socket", "host=/no/such/directory", nil, 0, true},
		{"slower than AttemptTimeout", "sslmode=disable", func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }, 50 * time.Millisecond, true},
		{"the server has no TLS", "sslmode=require", func(conn net.Conn) {
			closeAfterReading(conn)
			fmt.Fprint(conn, "N")
		}, 0, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			pool := connect(t, "postgres://u@"+listen(t, tt.server)+"/db?"+tt.options)
			policy := retry.Policy{BaseWait: time.Millisecond, AttemptTimeout: tt.timeout}
			err := pgrecipe.Serializable(t.Context(), pool, policy, takeOne)
			if err == nil || errors.Is(err, retry.ErrExhausted) != tt.wantRetried {
				t.Errorf("Serializable() = %v, want a failure, with retries = %t", err, tt.wantRetried)
			}
		})
	}
}

// listen passes each connection to server, and then closes it.
func listen(t *testing.T, server func(net.Conn)) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				server(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func testOutage(r *rig) {
	err := r.run(func(ctx context.Context, tx pgx.Tx) error {
		defer r.cluster.Stop()
		return takeOne(ctx, tx)
	})
	if got := new(errmap.Mapper).Translate(err); got.Status != http.StatusInternalServerError {
		r.Errorf("a lost commit gave %v, mapped to %d; want 500", err, got.Status)
	}
	r.checkRetries()

	r.policy.Attempts, r.policy.MaxWait = 1000, 50*time.Millisecond
	err = r.run(takeOne)
	if got := new(errmap.Mapper).Translate(err); !errors.Is(err, retry.ErrOpen) || got.Status != http.StatusServiceUnavailable {
		r.Errorf("got %v, mapped to %d; want ErrOpen and 503", err, got.Status)
	}
}
