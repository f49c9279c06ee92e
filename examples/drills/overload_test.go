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
		const callers = 700 // more than may run and wait
		s := start(t, environment(db, nil, "APP_TIMEOUT=25"))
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
		if got[201] == 0 || got[503] < 20 || got[201]+got[503]+got[504] != callers { // a loaded machine gives 504s
			t.Errorf("statuses = %v, want 201s and 503s", got)
		}
		if stored := db.count("pedidos"); stored < got[201] || stored > got[201]+got[504] {
			t.Errorf("%d orders are stored after the statuses %v", stored, got)
		}
	})
}
