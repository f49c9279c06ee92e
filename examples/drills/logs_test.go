//go:build unix

package drills

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Can you trace a request through the logs?
// Every drill checks that they contain no secret: see launch.

func TestOneIDTellsTheWholeStory(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		hook := newWebhook(t)
		hook.misbehave(disconnecting)
		env := environment(db, hook)
		first := start(t, env)
		headers := []string{"X-Request-Id", "req-1", "Idempotency-Key", "k1"}

		db.exec("ALTER TABLE pedidos RENAME TO elsewhere")
		failed := first.want(http.StatusInternalServerError, first.post("p1", headers...))
		if !strings.Contains(failed.body, `"erro interno"`) || !strings.Contains(failed.body, `"req-1"`) || strings.Contains(failed.body, "pedidos") {
			t.Errorf("body = %s, want the fixed text and the id, and no cause", failed.body)
		}
		db.exec("ALTER TABLE elsewhere RENAME TO pedidos")
		first.want(http.StatusUnauthorized, first.do("POST", "/pedidos?token="+token, order("p2"), "Authorization", "Bearer x"+token))
		first.want(http.StatusCreated, first.post("p1", headers...))
		eventually(t, "a failed delivery", func() bool { return len(first.log("notification failed; will retry")) > 0 })
		first.stop()

		hook.misbehave(nil)
		second := start(t, env)
		hook.awaitOrders(waitLimit, "p1")
		second.stop()

		var story []string
		for _, r := range slices.Concat(first.log(""), second.log("")) {
			if r.ID == "req-1" {
				story = append(story, fmt.Sprint(r.Level, " ", r.Message, " ", r.Status))
			}
		}
		// The worker races the access line, and may fail more than once.
		const failedDelivery = "WARN notification failed; will retry 0"
		if !slices.Contains(story, failedDelivery) {
			t.Errorf("no failed delivery in %q", story)
		}
		story = slices.DeleteFunc(story, func(line string) bool { return line == failedDelivery })
		want := []string{
			"DEBUG order read 0",
			"DEBUG transaction begun 0",
			"ERROR request failed 500",
			"ERROR request 500",
			"INFO request 201",
			"INFO notification delivered 0",
		}
		if diff := cmp.Diff(want, story); diff != "" {
			t.Errorf("lines of req-1 (-want +got):\n%s", diff)
		}
		if cause := first.log("request failed")[0].Error; !strings.Contains(cause, "pedidos") {
			t.Errorf("logged error = %q, want it to name the missing table", cause)
		}
		for _, c := range hook.received() {
			if c.requestID != "req-1" {
				t.Errorf("the webhook got the id %q, want req-1", c.requestID)
			}
		}
	})
}

func TestClientsThatDisconnectCauseNoErrorLine(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		s := start(t, environment(db, nil, "APP_TIMEOUT=30"))
		const clients = 300
		for i := range clients {
			conn := s.dial(rawPost(fmt.Sprint("p", i)))
			time.Sleep(time.Duration(i%60) * 50 * time.Microsecond) // to hit every step of an order
			conn.Close()
			time.Sleep(5 * time.Millisecond)
		}
		eventually(t, "every request to end", func() bool { return len(s.log("request")) == clients })
		for _, r := range s.log("") {
			if r.Level == "ERROR" {
				t.Errorf("log record = %+v, want none at ERROR", r)
			}
		}
	})
}

func TestUnreadOutputBlocksNeitherRequestsNorTheStop(t *testing.T) {
	drill(t)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	p := newProcess(t, environment(newSQLite(t), nil), "pedidosd")
	p.cmd.Stdout, p.cmd.Stderr = writer, writer
	s := &service{process: p.launch()}
	writer.Close()
	for lines := bufio.NewScanner(reader); s.addr == "" && lines.Scan(); {
		var r record
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			t.Fatal(err)
		}
		s.addr = r.Endereco
	}

	for range 2000 { // more lines than the pipe and the service's queue hold
		s.want(http.StatusNotFound, s.get("/unknown"))
	}
	s.want(http.StatusCreated, s.post("p1"))
	s.stop()
}
