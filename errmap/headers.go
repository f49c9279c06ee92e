package errmap

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prumo/prumo/internal/response"
)

// setHeaders sets every header of an error response but its Content-Type.
func setHeaders(w http.ResponseWriter, r *http.Request, resp Response) {
	response.PrepareError(w, r, resp.Status)
	h := w.Header()
	for key, values := range resp.Header {
		switch key = http.CanonicalHeaderKey(key); key {
		case "Content-Type", "Content-Length", "Content-Encoding", "Transfer-Encoding":
		case "Set-Cookie", "Vary":
			h[key] = slices.Concat(h[key], values)
		default:
			h[key] = slices.Clone(values)
		}
	}
	if resp.RetryAfter > 0 {
		seconds := (resp.RetryAfter-1)/time.Second + 1 // rounds up, and cannot overflow
		h.Set("Retry-After", strconv.FormatInt(int64(seconds), 10))
	}
}
