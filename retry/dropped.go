package retry

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"
)

// isDropped reports whether err, which must come from an HTTP round trip, says
// that the peer hung up. Anywhere else an EOF is just the end of some input.
func isDropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) ||
		has(err, streamError.dropped) ||
		has(err, func(e error) bool {
			text := e.Error()
			return slices.ContainsFunc(droppedTexts, func(s string) bool { return strings.HasPrefix(text, s) })
		})
}

// droppedTexts begin the errors for which net/http exports no value or type.
var droppedTexts = []string{
	"http: server closed idle connection",
	"malformed MIME header: missing colon", // the connection ended inside a header's name
	"http2: client conn could not be established",
	"http2: client connection lost",
	"http2: server sent GOAWAY and closed the connection",
}

// droppedError is how Transport tells IsTransient that an EOF came from a round
// trip. It is not a mark, so that Retryable keeps its say.
type droppedError struct{ error }

func (e droppedError) Unwrap() error { return e.error }

// streamError has the fields of net/http's unexported HTTP/2 stream error,
// whose As method fills in any struct of that shape.
type streamError struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

// Error is never shown. It makes streamError a valid target for errors.As, to
// which other As methods may pass it on.
func (streamError) Error() string { return "HTTP/2 stream error" }

// dropped tells a peer that abandoned the stream from one that objects to it.
func (e streamError) dropped() bool {
	const noError, internalError, refusedStream, cancel = 0, 2, 7, 8 // RFC 9113, section 7
	return e.Code == noError || e.Code == internalError || e.Code == refusedStream || e.Code == cancel
}
