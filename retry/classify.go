package retry

import (
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/prumo/prumo/internal/errtree"
	"github.com/prumo/prumo/internal/upstream"
)

// IsTransient reports whether err is transient: another attempt may succeed. If
// err has a mark ([Transient], [Permanent], [After], [OutcomeUnknown] or an
// [*Error]), the mark decides. Otherwise err is transient if it is or wraps:
//   - a timeout, that is, an error whose Timeout method reports true;
//   - an error whose RetryAfter method returns a positive duration;
//   - a connection that was refused, reset, aborted or broken, or an
//     unreachable host or network, on Unix or on Windows;
//   - a temporary DNS failure;
//   - [driver.ErrBadConn], or an error whose SQLState method says that the
//     server is unreachable, restarting or full: 08xxx, 57P01 to 57P03, 53300;
//   - a [*url.Error] for a connection or HTTP/2 stream that the peer dropped
//     before the response headers were complete;
//   - a *url.Error for a proxy that answered CONNECT with one of the statuses
//     below and its usual reason phrase (net/http reports only the phrase, but
//     the pool of [NewTransport] checks the status itself);
//   - a [*StatusError] or an *errmap.Problem for 408, 429, 502, 503 or 504. Any
//     other status is not transient, even with a Retry-After. Neither is a
//     response that a [Transport] gave up on, or its 5xx to a request that is not
//     safe to repeat.
//
// No other error is transient. That includes a cancellation, an unknown host, a
// bad certificate, a bare [io.EOF], any other [net.Error], and a transaction or
// statement whose outcome is unknown (SQLSTATE 08007 and 40003).
func IsTransient(err error) bool {
	return new(Policy).retries(&outcome{err: err})
}

// hasTransientCause is like IsTransient, but ignores marks.
func hasTransientCause(err error) bool {
	return errtree.Timeout(err) ||
		errtree.Has(err, isBrokenConnection) ||
		errtree.Has(err, (*net.DNSError).Temporary) ||
		errors.Is(err, driver.ErrBadConn) ||
		errtree.Has(err, isDatabaseUnavailable) ||
		errtree.Has(err, func(e *url.Error) bool { return isDropped(e.Err) }) ||
		errtree.Has(err, func(droppedError) bool { return true }) ||
		hasTransientAnswer(err)
}

// hasTransientAnswer reports whether err holds a transient HTTP status, or asks for a
// wait without a status. A Retry-After does not make a 400 transient.
func hasTransientAnswer(err error) bool {
	return errtree.Has(err, func(a upstream.Answer) bool { return a.Transient }) ||
		errtree.Has(err, func(e error) bool {
			h, ok := errtree.As[retryAfterer](e)
			_, isStatus := errtree.As[upstream.Answer](e)
			return ok && !isStatus && h.RetryAfter() > 0
		})
}

func isDatabaseUnavailable(e interface{ SQLState() string }) bool {
	switch state := e.SQLState(); state {
	case "57P01", "57P02", "57P03", "53300": // shut down, crashed, starting, too many connections
		return true
	default:
		return strings.HasPrefix(state, "08") // connection exception
	}
}

func isCommitUnknown(e interface{ SQLState() string }) bool {
	return e.SQLState() == "08007" || e.SQLState() == "40003"
}

func isBrokenConnection(errno syscall.Errno) bool {
	return slices.Contains(unixErrnos, errno) ||
		slices.Contains(winsockErrnos, errno) ||
		runtime.GOOS == "windows" && slices.Contains(win32Errnos, errno)
}

var (
	// On Windows these names compile, but no socket ever returns them.
	unixErrnos = []syscall.Errno{
		syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE,
		syscall.ENETDOWN, syscall.ENETUNREACH, syscall.ENETRESET, syscall.EHOSTDOWN, syscall.EHOSTUNREACH,
	}
	// WSAENETDOWN, WSAENETUNREACH, WSAENETRESET, WSAECONNABORTED, WSAECONNRESET,
	// WSAESHUTDOWN, WSAETIMEDOUT, WSAECONNREFUSED, WSAEHOSTDOWN and WSAEHOSTUNREACH.
	winsockErrnos = []syscall.Errno{10050, 10051, 10052, 10053, 10054, 10058, 10060, 10061, 10064, 10065}

	// Overlapped I/O reports these, whose numbers mean other things on other systems:
	// ERROR_NETNAME_DELETED, _BROKEN_PIPE, _SEM_TIMEOUT, _CONNECTION_REFUSED,
	// _NETWORK_UNREACHABLE, _HOST_UNREACHABLE and _CONNECTION_ABORTED.
	win32Errnos = []syscall.Errno{64, 109, 121, 1225, 1231, 1232, 1236}
)

// isDropped reports whether err, which must come from an HTTP round trip, says
// that the peer closed the connection or that a proxy could not open a connection.
// Anywhere else an EOF is just the end of some input.
func isDropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) ||
		errtree.Has(err, func(e error) bool { return droppedText.MatchString(e.Error()) })
}

// droppedText matches the errors for which net/http exports no value or type. The
// tests provoke each of them.
var droppedText = regexp.MustCompile(`^(?:` + strings.Join([]string{
	unprocessed,
	`http2: client connection lost`,
	`http2: server sent GOAWAY and closed the connection`,

	// The peer dropped the stream, and did not reject the request (RFC 9113, section 7).
	`stream error: stream ID \d+; (NO_ERROR|INTERNAL_ERROR|REFUSED_STREAM|CANCEL)\b`,

	// The connection ended inside the status line or a header line. Only the start
	// of a valid status line matches: a reply in another protocol is not transient.
	`malformed HTTP response "(H|HT|HTT|HTTP|HTTP/|HTTP/1|HTTP/1\.[01]?)"$`,
	`malformed HTTP status code "(\d{0,2}|\d{3}\\r)"$`,
	`malformed MIME header: missing colon`,
	`malformed MIME header line: ".*\\r"$`,

	// When a proxy refuses a CONNECT, the error is the reason phrase alone. These
	// are the usual phrases for the transient statuses.
	`(?i:Request Time-?out|Too Many Requests|Bad Gateway|Proxy Error|Service (Temporarily )?Unavailable|Gateway Time-?out)$`,
}, "|") + `)`)

// droppedError is how Transport tells IsTransient that a round trip lost its
// connection. It is not a mark, so Retryable can still refuse it.
type droppedError struct{ error }

func (e droppedError) Unwrap() error { return e.error }
