package idempotency

import (
	"encoding/hex"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

func TestParseKey(t *testing.T) {
	longest := strings.Repeat("k", 255)
	for _, tt := range []struct {
		name   string
		values []string
		want   string
		err    error
	}{
		{"absent", nil, "", nil},
		{"bare", []string{`k1`}, "k1", nil},
		{"quoted", []string{`"k1"`}, "k1", nil},
		{"bare with quotes inside", []string{`a "b" \c`}, `a "b" \c`, nil},
		{"quoted with escapes", []string{`"a \"b\" \\c"`}, `a "b" \c`, nil},
		{"longest", []string{`"` + longest + `"`}, longest, nil},
		{"too long", []string{longest + "k"}, "", ErrBadKey},
		{"empty", []string{``}, "", ErrBadKey},
		{"empty in quotes", []string{`""`}, "", ErrBadKey},
		{"unclosed quote", []string{`"k1`}, "", ErrBadKey},
		{"escaped closing quote", []string{`"k1\"`}, "", ErrBadKey},
		{"list", []string{`"a", "b"`}, "", ErrBadKey},
		{"unknown escape", []string{`"a\n"`}, "", ErrBadKey},
		{"not ASCII", []string{"chave-é"}, "", ErrBadKey},
		{"not UTF-8", []string{"\xff"}, "", ErrBadKey},
		{"tab", []string{"a\tb"}, "", ErrBadKey},
		{"two headers", []string{"k1", "k2"}, "", ErrBadKey},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, err := parseKey(http.Header{"Idempotency-Key": tt.values})
			if got != tt.want || !errors.Is(err, tt.err) {
				t.Errorf("parseKey(%q) = %q, %v; want %q, %v", tt.values, got, err, tt.want, tt.err)
			}
		})
	}
}

func FuzzParseKey(f *testing.F) {
	f.Add(`k1`)
	f.Add(`"a \"b\" \\c"`)
	f.Fuzz(func(t *testing.T, value string) {
		key, err := parseKey(http.Header{"Idempotency-Key": {value}})
		if err != nil {
			return
		}
		// On printable ASCII, and only there, Go's quoting is the header's.
		quoted := strconv.QuoteToASCII(key)
		if again, err := parseKey(http.Header{"Idempotency-Key": {quoted}}); err != nil || again != key || value != key && value != quoted {
			t.Errorf("%q gave the key %q, which quoted gives %q, %v", value, key, again, err)
		}
	})
}

func FuzzTwoScopesNeverShareAKey(f *testing.F) {
	f.Add("ab", "c", 1)
	f.Add("a\x00", "\x00b", 3)
	f.Fuzz(func(t *testing.T, scope, key string, cut int) {
		joined := scope + key
		if cut < 0 || cut > len(joined) || cut == len(scope) {
			return
		}
		if idOf(scope, key) == idOf(joined[:cut], joined[cut:]) {
			t.Errorf("(%q, %q) and (%q, %q) have one id", scope, key, joined[:cut], joined[cut:])
		}
	})
}

// Users' tables hold these digests. If they changed, every stored key would be lost.
func TestStoredDigestsNeverChange(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, "/orders?a=1", nil)
	byDefault, _ := new(Keys).fingerprint(r, []byte("{}"))
	custom, _ := (&Keys{Fingerprint: func(_ *http.Request, body []byte) ([]byte, error) { return body, nil }}).fingerprint(r, []byte("{}"))
	id := idOf("ana", "k1")
	for want, got := range map[string][]byte{
		"c137582b96394f7a6e87197bade49284113daf274ab9cf427bf23340afbf53f5": id[:],
		"b667d5fe139d9fc072abf97446d5d6891876f6fd1dd8badeba2d93b6567c3705": byDefault,
		"7756cef74c3f61dc03eaca49f27dff490bb6ac85c8866ef8c8f05c4219a9f21a": custom,
	} {
		if hex.EncodeToString(got) != want {
			t.Errorf("digest = %x, want %s", got, want)
		}
	}
}
