package sqlstores

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prumo/prumo"
	"github.com/prumo/prumo/shed"
)

// The slow request ends only after the other keys have been served, so the test
// needs no stopwatch. The flood is larger than the pool of 8, and than any gate.
func TestFloodOfDuplicatesDoesNotDelayOtherKeys(t *testing.T) {
	onEach(t, []string{"memory", "pgx"}, func(t *testing.T, empty func(testing.TB) *database) {
		for name, limit := range map[string]int{"measured gate": 0, "gate of 2": 2} {
			t.Run(name, func(t *testing.T) {
				db, slow := empty(t), newHold(t)
				var arrived atomic.Int32
				replicas, gates := make([]handler, 2), []*shed.Gate{{Limit: limit}, {Limit: limit}}
				for i := range replicas {
					once := db.replica().Handler(then(func(w http.ResponseWriter, r *http.Request) error {
						if r.Header.Get("Idempotency-Key") == "slow" {
							return slow.wait(w, r)
						}
						return nil
					}))
					app := &prumo.Service{Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)}
					app.HandleRoute("POST /", prumo.Route{Gate: gates[i]}, func(w http.ResponseWriter, r *http.Request) error {
						arrived.Add(1)
						return once(w, r)
					})
					replicas[i] = func(w http.ResponseWriter, r *http.Request) error {
						app.ServeHTTP(w, r)
						return nil
					}
				}

				const flood = 400
				var wg sync.WaitGroup
				defer wg.Wait()
				defer slow.release()
				wg.Go(func() { post(t.Context(), replicas[0], "slow", "x").want(t, 201) })
				<-slow.reached
				for i := range flood {
					wg.Go(func() { post(t.Context(), replicas[i%2], "slow", "x").want(t, 201) })
				}
				eventually(t, "the flood to pass the gates, and leave them", func() bool {
					return arrived.Load() == 1+flood && gates[0].Stats().Running+gates[1].Stats().Running <= 1
				})
				concurrently(20, func(i int) { post(t.Context(), replicas[i%2], fmt.Sprint(i), "x").want(t, 201) })

				slow.release()
				wg.Wait()
				db.wantEffects(21)
			})
		}
	})
}
