package prumotest

import (
	"bytes"
	"encoding/binary"
)

const (
	http2Preface     = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	http2HeaderSize  = 9
	http2HeadersType = 1
)

// A requestCounter finds the requests in what a client writes. Counting them on
// the wire works for any client and any server, also one that reads nothing.
type requestCounter struct {
	started, http2 bool

	skip       int    // bytes until the next frame
	header     []byte // the start of a frame's header
	lastStream uint32
}

// count returns how many requests begin in b, the client's next write.
func (c *requestCounter) count(b []byte) (n int) {
	if !c.started && bytes.HasPrefix(b, []byte(http2Preface)) {
		c.http2, c.skip = true, len(http2Preface)
	}
	c.started = true
	if !c.http2 {
		// An HTTP/1.1 client begins each request with a new write.
		if line, _, _ := bytes.Cut(b, []byte("\n")); bytes.HasSuffix(line, []byte(" HTTP/1.1\r")) {
			return 1
		}
		return 0
	}
	for len(b) > c.skip {
		b, c.skip = b[c.skip:], 0
		take := min(len(b), http2HeaderSize-len(c.header))
		c.header, b = append(c.header, b[:take]...), b[take:]
		if len(c.header) < http2HeaderSize {
			return n
		}
		// A second HEADERS frame on a stream is a trailer.
		if stream := binary.BigEndian.Uint32(c.header[5:]); c.header[3] == http2HeadersType && stream > c.lastStream {
			c.lastStream = stream
			n++
		}
		c.skip, c.header = int(binary.BigEndian.Uint32(c.header)>>8), c.header[:0]
	}
	c.skip -= len(b)
	return n
}
