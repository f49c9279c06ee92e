package idempotency

import (
	"container/list"
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"
)

const (
	maxMemoryBytes = 256 << 20
	recordBytes    = 768 // a record with a few headers, and its place in the map and the list

	// minMemoryAge is how long a key is kept even if the store is full. Clients
	// repeat a request well within it.
	minMemoryAge = 10 * time.Minute
)

// NewMemory returns a store for tests, and for a single process that may forget
// its keys when it restarts. It has no transaction, so it cannot undo the work of
// a handler that fails.
//
// It holds about 256 MiB. When it is full, it drops the oldest keys. If they are
// under 10 minutes old, it refuses new keys instead, with [ErrUnavailable].
func NewMemory() *Store {
	return newStore(&memory{byID: map[digest]*list.Element{}, limit: maxMemoryBytes})
}

type memory struct {
	mu          sync.Mutex
	byID        map[digest]*list.Element
	entries     list.List // of entry, oldest first
	size, limit int
}

type entry struct {
	*record
	added time.Time
}

func (e entry) size() int {
	n := recordBytes + cap(e.body)
	for name, values := range e.header {
		for _, v := range values {
			n += len(name) + len(v)
		}
	}
	return n
}

func (*memory) createTable(context.Context) error { return nil }

// transact stores a success even if ctx has ended. The work cannot be undone, so
// a repeat must not do it again.
func (m *memory) transact(ctx context.Context, claim *record, work func(*sql.Tx) error) (*record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if claim == nil {
		return nil, work(nil)
	}
	if earlier, err := m.find(claim.id); earlier != nil || err != nil {
		return earlier, err
	}
	if err := work(nil); err != nil {
		return nil, err
	}
	m.add(claim)
	return nil, nil
}

func (m *memory) insert(_ context.Context, records []*record) error {
	for _, r := range records {
		if _, err := m.find(r.id); err != nil {
			return err
		}
		m.add(r)
	}
	return nil
}

// find returns the record for id. If there is none, it makes room for one.
func (m *memory) find(id digest) (*record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if el, ok := m.byID[id]; ok {
		if e := el.Value.(entry); now.Before(e.expires) {
			return e.record, nil
		}
		m.remove(el)
	}
	for el := m.entries.Front(); el != nil; el = m.entries.Front() {
		if e := el.Value.(entry); now.Before(e.expires) && (m.size < m.limit || now.Sub(e.added) < minMemoryAge) {
			break
		}
		m.remove(el)
	}
	if m.size >= m.limit {
		return nil, fmt.Errorf("%w: the memory store is full of recent keys: use a database", ErrUnavailable)
	}
	return nil, nil
}

func (m *memory) add(r *record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.byID[r.id]; !ok {
		e := entry{r, time.Now()}
		m.byID[r.id] = m.entries.PushBack(e)
		m.size += e.size()
	}
}

func (m *memory) remove(el *list.Element) {
	e := m.entries.Remove(el).(entry)
	delete(m.byID, e.id)
	m.size -= e.size()
}
