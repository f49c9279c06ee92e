package serve

import (
	"crypto/tls"
	"io"
	"maps"
	"net"
	"net/http"
	"time"
)

// net/http's own GOAWAY refuses the requests that are on their way. A client can
// send those again only if it still has their bodies, which a proxy does not. RFC
// 9113, section 6.8, has a GOAWAY that refuses nothing: it names the highest
// possible stream. net/http never sends that one, so a frameWriter adds it.
const (
	goAwayFrame   = "\x00\x00\x08\x07\x00\x00\x00\x00\x00" + "\x7f\xff\xff\xff" + "\x00\x00\x00\x00"
	clientPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

	frameHeaderSize   = 9
	settingsFrame     = 4
	continuationFrame = 9
)

// interceptHTTP2 puts a frameWriter beneath each HTTP/2 connection. Only net/http's
// entry for unencrypted HTTP/2 accepts a connection that is not a *tls.Conn, so
// connections with TLS use it too. If it is missing, none is retired.
func (s *server) interceptHTTP2() {
	const unencrypted = "unencrypted_http2"
	entries := maps.Clone(s.http.TLSNextProto)
	serve := entries[unencrypted]
	if serve == nil {
		return
	}
	entries[unencrypted] = func(srv *http.Server, c *tls.Conn, h http.Handler) {
		if carried, ok := c.NetConn().(interface{ UnencryptedNetConn() net.Conn }); ok {
			c = carry(s.newFrameWriter(carried.UnencryptedNetConn()))
		}
		serve(srv, c, h)
	}
	entries["h2"] = func(srv *http.Server, c *tls.Conn, h http.Handler) {
		if readPreface(c) {
			serve(srv, carry(tlsFrameWriter{s.newFrameWriter(c), c}), h)
		}
	}
	s.http.TLSNextProto = entries
}

func readPreface(c net.Conn) bool {
	preface := make([]byte, len(clientPreface))
	_ = c.SetReadDeadline(time.Now().Add(defaultHeaderTimeout)) // if c is closed, the read says so
	_, err := io.ReadFull(c, preface)
	return err == nil && string(preface) == clientPreface && c.SetReadDeadline(time.Time{}) == nil
}

// carry disguises c as the entry for unencrypted HTTP/2 expects.
func carry(c net.Conn) *tls.Conn { return tls.Client(carrier{c}, nil) }

type carrier struct{ net.Conn }

func (c carrier) UnencryptedNetConn() net.Conn { return c.Conn }

// A frameWriter follows the frames that the server writes. Once the connection is
// retired, or the server is draining, it adds a GOAWAY between two of them.
type frameWriter struct {
	*conn
	header   []byte // of the next frame, as far as it has been written
	left     int    // bytes to come in the current frame's payload
	goneAway bool
}

func (s *server) newFrameWriter(nc net.Conn) *frameWriter {
	c := s.conn(nc)
	c.http2.Store(true)
	return &frameWriter{conn: c}
}

func (f *frameWriter) accepted() net.Conn { return f.Conn }

func (f *frameWriter) Write(p []byte) (int, error) {
	if !f.goneAway && (f.retired.Load() || f.server.draining.Load()) && f.canPrecede(p) {
		f.goneAway = true
		if _, err := io.WriteString(f.Conn, goAwayFrame); err != nil {
			return 0, net.ErrClosed // net/http would go on after a timeout, in the middle of the frame
		}
	}
	n, err := f.Conn.Write(p)
	f.follow(p[:n])
	return n, err
}

// canPrecede reports whether p begins with a frame that another may precede.
// SETTINGS must come first, and CONTINUATION straight after the frame before it.
func (f *frameWriter) canPrecede(p []byte) bool {
	return f.left == 0 && len(f.header) == 0 && len(p) >= frameHeaderSize && p[3] != settingsFrame && p[3] != continuationFrame
}

func (f *frameWriter) follow(p []byte) {
	for len(p) > 0 {
		payload := min(f.left, len(p))
		f.left, p = f.left-payload, p[payload:]
		header := min(frameHeaderSize-len(f.header), len(p))
		f.header, p = append(f.header, p[:header]...), p[header:]
		if h := f.header; len(h) == frameHeaderSize {
			f.left, f.header = int(h[0])<<16|int(h[1])<<8|int(h[2]), h[:0]
		}
	}
}

type tlsFrameWriter struct {
	*frameWriter
	tls *tls.Conn
}

func (f tlsFrameWriter) ConnectionState() tls.ConnectionState { return f.tls.ConnectionState() }
