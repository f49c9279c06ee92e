//go:build unix

package drills

import (
	"fmt"
	"net/http"
	"testing"
)

// What breaks first at ten times the load? bench/load measures that. This is
// the part that does not depend on the machine's speed.

func TestOverloadIsRefusedAndTheAdmittedAreServed(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, db *database) {
		const callers = 700                                    // more than may run and wait
		s := start(t, environment(db, nil, "APP_TIMEOUT=10m")) // no machine is slow enough to reach it
		unfreeze := db.freeze()
		statuses := make(chan map[int]int)
		go func() {
			statuses <- concurrently(callers, func(i int) response {
				a := s.post(fmt.Sprint("p", i))
				if a.status == http.StatusServiceUnavailable && a.header.Get("Retry-After") == "" {
					t.Errorf("response = %v, with no Retry-After", a)
				}
				return a
			})
		}()
		eventually(t, "the excess to be refused", func() bool { return len(s.log("request")) >= 20 })
		unfreeze()

		got := <-statuses
		if got[201] < callers/2 || got[503] < 20 || got[201]+got[503] != callers {
			t.Errorf("statuses = %v, want mostly 201s, and 503s for the rest", got)
		}
		db.wantCount("pedidos", got[201])
	})
}
