// Package pgtest starts temporary PostgreSQL clusters for tests, from the
// initdb and pg_ctl that are installed.
package pgtest

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the "pgx" driver
)

// Password is the password in every URL that this package returns.
var Password = "pw" + rand.Text()

// A Cluster is a PostgreSQL server on loopback that lasts as long as its test.
type Cluster struct {
	tb       testing.TB
	bin, dir string
	port     int
	running  bool
	fsync    bool
}

// Start creates a cluster and waits until it accepts connections. If
// PostgreSQL is not installed it skips the test, or fails it under CI=true.
func Start(tb testing.TB) *Cluster {
	tb.Helper()
	c := &Cluster{tb: tb, bin: binDir(tb), port: freePort(tb)}
	var err error
	// The unprivileged user cannot reach into tb.TempDir.
	if c.dir, err = os.MkdirTemp("", "pgtest"); err != nil { //nolint:usetesting // see above
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		defer os.RemoveAll(c.dir)
		c.Stop()
	})
	passwordFile := filepath.Join(c.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(Password), 0o644); err != nil {
		tb.Fatal(err)
	}
	c.run("initdb", "-D", "data", "-U", "prumo", "-A", "scram-sha-256", "--pwfile", passwordFile,
		"-E", "UTF8", "--no-locale", "--no-sync")
	c.Resume()
	return c
}

// NewDatabase creates an empty database and returns its URL.
func (c *Cluster) NewDatabase() string {
	c.tb.Helper()
	db, err := sql.Open("pgx", c.url("postgres"))
	if err != nil {
		c.tb.Fatal(err)
	}
	defer db.Close()
	name := "db" + strings.ToLower(rand.Text())
	if _, err := db.Exec("CREATE DATABASE " + name); err != nil {
		c.tb.Fatal(err)
	}
	return c.url(name)
}

// Durable restarts the server with commits that wait for the disk, for a benchmark.
func (c *Cluster) Durable() {
	c.tb.Helper()
	c.Stop()
	c.fsync = true
	c.Resume()
}

// Stop ends the server as a crash would: connections close with no error message.
func (c *Cluster) Stop() {
	c.tb.Helper()
	if c.running {
		c.running = false
		c.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
	}
}

// Resume starts a stopped server, on the same port.
func (c *Cluster) Resume() {
	c.tb.Helper()
	c.running = true
	c.run("pg_ctl", "start", "-D", "data", "-l", "log", "-o",
		fmt.Sprintf("-h 127.0.0.1 -p %d -c unix_socket_directories= -c fsync=%t", c.port, c.fsync))
}

func (c *Cluster) url(database string) string {
	return fmt.Sprintf("postgres://prumo:%s@127.0.0.1:%d/%s?sslmode=disable", Password, c.port, database)
}

func (c *Cluster) run(program string, args ...string) {
	c.tb.Helper()
	cmd := exec.Command(filepath.Join(c.bin, program), args...)
	cmd.Dir = c.dir
	if err := dropRoot(cmd); err != nil {
		c.tb.Fatal(err)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
		c.tb.Fatalf("%s: %v\n%s%s", program, err, out, log)
	}
}

func binDir(tb testing.TB) string {
	tb.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // which is not on PATH
	for _, candidate := range append([]string{"initdb"}, debian...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Dir(path)
		}
	}
	const missing = "PostgreSQL's initdb and pg_ctl are not installed: apt-get install postgresql, or brew install postgresql"
	if os.Getenv("CI") == "true" {
		tb.Fatal(missing)
	}
	tb.Skip(missing)
	return ""
}

// freePort picks from below the range that outgoing connections use, so that
// none of them takes the port while the server is stopped.
func freePort(tb testing.TB) int {
	tb.Helper()
	for range 100 {
		port := 20000 + mathrand.IntN(12000)
		if l, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			l.Close()
			return port
		}
	}
	tb.Fatal("no free port on loopback")
	return 0
}
