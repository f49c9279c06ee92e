package api

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
)

func TestIdempotencyKey(t *testing.T) {
	longest := strings.Repeat("k", 255)
	for _, tt := range []struct {
		values []string
		want   string
		ok     bool
	}{
		{nil, "", true},
		{[]string{`k1`}, "k1", true},
		{[]string{`"k1"`}, "k1", true},
		{[]string{`a "b" \c`}, `a "b" \c`, true},
		{[]string{`"a \"b\" \\c"`}, `a "b" \c`, true},
		{[]string{`"` + longest + `"`}, longest, true},
		{[]string{longest + "k"}, "", false},
		{[]string{``}, "", false},
		{[]string{`""`}, "", false},
		{[]string{`"k1`}, "", false},
		{[]string{`"a", "b"`}, "", false},
		{[]string{`"a\n"`}, "", false},
		{[]string{"chave-é"}, "", false},
		{[]string{"a\tb"}, "", false},
		{[]string{"k1", "k2"}, "", false},
	} {
		got, err := idempotencyKey(http.Header{"Idempotency-Key": tt.values})
		if got != tt.want || (err == nil) != tt.ok {
			t.Errorf("idempotencyKey(%q) = %q, %v; want %q, ok = %t", tt.values, got, err, tt.want, tt.ok)
		}
	}
}

func FuzzIdempotencyKey(f *testing.F) {
	f.Add(`k1`)
	f.Add(`"a \"b\" \\c"`)
	f.Fuzz(func(t *testing.T, value string) {
		key, err := idempotencyKey(http.Header{"Idempotency-Key": {value}})
		if err != nil {
			return
		}
		// On printable ASCII, and only there, Go's quoting is the header's.
		again, err := idempotencyKey(http.Header{"Idempotency-Key": {strconv.QuoteToASCII(key)}})
		if err != nil || again != key {
			t.Errorf("%q gave the key %q, which quoted gives %q, %v", value, key, again, err)
		}
	})
}
