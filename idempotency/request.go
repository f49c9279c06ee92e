package idempotency

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

const maxKeyBytes = 255

// parseKey returns the request's key, or "" if it has none. The draft asks for a
// String of RFC 9651, in quotes. Most clients send it bare, which is the same key.
func parseKey(h http.Header) (string, error) {
	values := h["Idempotency-Key"]
	if len(values) == 0 {
		return "", nil
	}
	key := values[0]
	if quoted, ok := strings.CutPrefix(key, `"`); ok {
		key = unquote(quoted)
	}
	unprintable := func(r rune) bool { return r < ' ' || r > '~' }
	if len(values) > 1 || key == "" || len(key) > maxKeyBytes || strings.ContainsFunc(key, unprintable) {
		return "", ErrBadKey
	}
	return key, nil
}

// unquote decodes what follows an opening quote, or returns "" if it is malformed.
func unquote(s string) string {
	var key []byte
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '"' && i == len(s)-1:
			return string(key)
		case strings.HasPrefix(s[i:], `\"`), strings.HasPrefix(s[i:], `\\`):
			i++
		case s[i] == '"', s[i] == '\\':
			return ""
		}
		key = append(key, s[i])
	}
	return ""
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.Body == nil { // as in a test's http.NewRequest
		return nil, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if err == nil {
		return body, nil
	}
	refusal := ErrBody
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		refusal = bodyError(http.StatusRequestEntityTooLarge, fmt.Sprintf("the request's body is over %d bytes", e.Limit))
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		refusal = bodyError(http.StatusRequestTimeout, "the request's body did not arrive in time")
	}
	return nil, fmt.Errorf("%w: %w", refusal, err)
}

// fingerprint leaves out the host, which may differ between replicas.
func (k *Keys) fingerprint(r *http.Request, body []byte) ([]byte, error) {
	// RequestURI still has the prefix that a router stripped from URL.
	target := r.RequestURI
	if !strings.HasPrefix(target, "/") {
		target = r.URL.RequestURI()
	}
	path, query, _ := strings.Cut(target, "?")
	if k.Fingerprint != nil {
		content, err := k.Fingerprint(r, body)
		sum := hash([]byte(r.Method), []byte(path), content)
		return sum[:], err
	}
	if len(body) == 0 { // outer middleware may have consumed it, as a form
		body = []byte(r.PostForm.Encode())
	}
	sum := hash([]byte(r.Method), []byte(path), []byte(query), body)
	return sum[:], nil
}

// A digest is a SHA-256 sum.
type digest = [sha256.Size]byte

// idOf returns what is stored in place of a scope and a key. It has one size and
// no secret, whatever bytes they contain.
func idOf(scope, key string) digest { return hash([]byte(scope), []byte(key)) }

// hash puts its length before each part, so that no two lists have the same
// input. Digests are stored, so this must never change.
func hash(parts ...[]byte) (sum digest) {
	h := sha256.New()
	for _, part := range parts {
		h.Write(binary.BigEndian.AppendUint64(sum[:0], uint64(len(part))))
		h.Write(part)
	}
	h.Sum(sum[:0])
	return sum
}
