package incidents

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// contention is what each further call for a worker adds to the cost of all calls.
// With 35 calls for each worker, a database does half of what it can.
const contention = 0.03

// thrashing is a database that runs all its queries at once, each at the same
// speed, and does less in all as more of them run. A query ends with its context.
type thrashing struct {
	workers int

	mu       sync.Mutex
	queries  []*query      // by their end
	progress time.Duration // the work that a query would have had, if it had always run
	updated  time.Time
	next     *time.Timer // for the end of the first query
}

type query struct {
	end  time.Duration // in progress
	done chan struct{}
}

func newThrashing(workers int) *thrashing {
	db := &thrashing{workers: workers}
	db.next = time.AfterFunc(0, func() { db.change(func() {}) })
	return db
}

func (db *thrashing) run(ctx context.Context, work time.Duration) error {
	q := &query{done: make(chan struct{})}
	db.change(func() {
		q.end = db.progress + work
		i, _ := slices.BinarySearchFunc(db.queries, q, func(a, b *query) int { return cmp.Compare(a.end, b.end) })
		db.queries = slices.Insert(db.queries, i, q)
	})
	select {
	case <-q.done:
	case <-ctx.Done():
		db.change(func() {
			if i := slices.Index(db.queries, q); i >= 0 {
				db.queries = slices.Delete(db.queries, i, i+1)
			}
		})
	}
	return ctx.Err()
}

// slowdown returns how many times longer each query takes than it would alone.
func (db *thrashing) slowdown() float64 {
	crowd := max(float64(len(db.queries))/float64(db.workers), 1)
	return crowd * (1 + contention*(crowd-1))
}

// change brings the queries up to date, and lets f add or remove one.
func (db *thrashing) change(f func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if len(db.queries) > 0 {
		db.progress += scale(time.Since(db.updated), 1/db.slowdown())
	}
	db.updated = time.Now()
	for len(db.queries) > 0 && db.queries[0].end <= db.progress {
		close(db.queries[0].done)
		db.queries = db.queries[1:]
	}
	f()
	if len(db.queries) > 0 { // one more nanosecond makes up for rounding
		db.next.Reset(scale(db.queries[0].end-db.progress+1, db.slowdown()))
	}
}
