package idempotency

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestFullMemoryKeepsRecentKeysAndDropsOldOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room = 10
		store := NewMemory()
		m := store.backend.(*memory)
		m.limit = room * recordBytes
		h := New(store, func(*http.Request) string { return "" }).Handler(func(http.ResponseWriter, *http.Request) error { return nil })
		want := func(key int, replayed bool, wantErr error) {
			t.Helper()
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)
			r.Header.Set("Idempotency-Key", strconv.Itoa(key))
			if err := h(w, r); !errors.Is(err, wantErr) || (w.Header().Get("Idempotent-Replayed") != "") != replayed {
				t.Errorf("key %d: %v, %v; want %v, replayed = %t", key, err, w.Header(), wantErr, replayed)
			}
		}

		for key := range room {
			want(key, false, nil)
		}
		want(room, false, ErrUnavailable)
		want(0, true, nil)

		time.Sleep(minMemoryAge)
		want(room, false, nil)
		want(1, true, nil)
		want(0, false, nil)

		time.Sleep(defaultLifetime)
		want(room, false, nil)
		if len(m.byID) != 1 || m.size != recordBytes {
			t.Errorf("%d keys in %d bytes are left, want only the new one", len(m.byID), m.size)
		}
	})
}
