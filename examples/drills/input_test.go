//go:build unix

package drills

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// What does bad input do? The api package has the long table; these are the
// cases that depend on a real database or a real socket.

func TestEveryLegalIDCanBeFetchedFromItsLocation(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		s := start(t, environment(db, nil))
		for _, id := range []string{
			"a/b", "//", "/a", "a/", "../..", "./", "...", "a b", " a", "%", "%2F", "%00", "a?b#c", "a+b;c", "*",
			`"'\`, "{id}", "<b>&", "ação", "🧱", "\u2028x", "\ufffd", "\uffff", "\ufeff", strings.Repeat("x", 64),
		} {
			body, err := json.Marshal(map[string]any{"id": id, "cliente": id, "total": 1})
			if err != nil {
				t.Fatal(err)
			}
			location := s.want(http.StatusCreated, s.do("POST", "/pedidos", string(body))).header.Get("Location")
			var got struct{ ID, Cliente string }
			if err := json.Unmarshal([]byte(s.want(http.StatusOK, s.get(location)).body), &got); err != nil || got.ID != id || got.Cliente != id {
				t.Errorf("GET %s = %+v (%v), want %q in both fields", location, got, err, id)
			}
		}
	})
}

func TestBadInputIsNamedAndStoresNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		s := start(t, environment(db, nil, "APP_TIMEOUT=2"))
		half := rawPost("p1")[:len(rawPost("p1"))-10]
		stalled, cut, noHeaders := s.dial(half), s.dial(half), s.dial(half[:30])
		if err := cut.CloseWrite(); err != nil {
			t.Fatal(err)
		}
		post := func(body string) response { return s.do("POST", "/pedidos", body, "Idempotency-Key", "k1") }

		for _, tt := range []struct {
			name   string
			got    response
			status int
			cause  string
		}{
			{"NUL in the id", post(`{"id":"p\u0000","cliente":"ana","total":1}`), 422, "controle"},
			{"Latin-1", post(`{"id":"p1","cliente":"Jos` + "\xe9" + `","total":1}`), 400, "UTF-8"},
			{"fraction of a cent", post(`{"id":"p1","cliente":"ana","total":0.001}`), 422, "duas casas"},
			{"two orders", post(order("p1") + order("p2")), 400, "após o objeto"},
			{"body too large", post(order(strings.Repeat("x", 64<<10))), 413, "64 KiB"},
			{"key is not ASCII", s.post("p1", "Idempotency-Key", "\xff"), 400, "Idempotency-Key"},
			{"NUL in the path", s.get("/pedidos/" + url.PathEscape("p\x00")), 404, "não encontrado"},
			{"invalid UTF-8 in the path", s.get("/pedidos/" + url.PathEscape("p\xff")), 404, "não encontrado"},
			{"truncated body", readResponse(cut), 400, "incompleto"},
			{"stalled body", readResponse(stalled), 408, "a tempo"},
		} {
			t.Run(tt.name, func(t *testing.T) {
				if tt.got.status != tt.status || !strings.Contains(tt.got.body, tt.cause) || tt.got.header.Get("Content-Type") != "application/problem+json" {
					t.Errorf("response = %v, want a %d problem that says %q", tt.got, tt.status, tt.cause)
				}
			})
		}
		if _, err := io.ReadAll(noHeaders); err != nil {
			t.Errorf("a connection with stalled headers was not closed: %v", err)
		}
		for _, table := range []string{"pedidos", "idempotency_keys", "river_job"} {
			db.wantCount(table, 0)
		}
	})
}
