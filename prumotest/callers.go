package prumotest

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
)

// callers is the default transport of a load. [http.Transport] would hide failures,
// as it sends some requests again. It also takes two goroutines for a connection.
type callers struct {
	world *World

	mu   sync.Mutex
	idle map[string][]*callerConn
}

type callerConn struct {
	*conn
	reader *bufio.Reader
	writer *bufio.Writer
}

func (cs *callers) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host == "" {
		return nil, fmt.Errorf("the URL %q has no host: use one such as http://orders/path", req.URL)
	}
	port := "80"
	if req.URL.Scheme == "https" {
		port = "443"
	}
	address := net.JoinHostPort(req.URL.Hostname(), cmp.Or(req.URL.Port(), port))
	c := cs.take(address)
	if c == nil {
		dialed, err := cs.world.Dial(req.Context(), "tcp", address)
		if err != nil {
			return nil, err
		}
		c = &callerConn{dialed.(*conn), bufio.NewReaderSize(dialed, 512), bufio.NewWriterSize(dialed, 512)}
	}

	deadline, _ := req.Context().Deadline()
	_ = c.SetDeadline(deadline) // it fails only once c is closed
	// A server may answer and close before it has read the body. So read in any case.
	sent := cmp.Or(req.Write(c.writer), c.writer.Flush())
	if sent != nil {
		_ = c.CloseWrite()
	}
	resp, err := http.ReadResponse(c.reader, req)
	for err == nil && resp.StatusCode < http.StatusOK {
		resp, err = http.ReadResponse(c.reader, req)
	}
	if err != nil {
		c.Close()
		return nil, cmp.Or(sent, err)
	}
	resp.Body = &callerBody{ReadCloser: resp.Body, done: func(whole bool) {
		if whole && sent == nil && !resp.Close {
			cs.put(address, c)
		} else {
			c.Close()
		}
	}}
	return resp, nil
}

func (cs *callers) take(address string) *callerConn {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for idle := cs.idle[address]; len(idle) > 0; {
		c := idle[len(idle)-1]
		idle = idle[:len(idle)-1]
		cs.idle[address] = idle
		if c.reusable() {
			return c
		}
		c.Close()
	}
	return nil
}

func (cs *callers) put(address string, c *callerConn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.idle == nil {
		cs.idle = map[string][]*callerConn{}
	}
	cs.idle[address] = append(cs.idle[address], c)
}

func (cs *callers) close() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, idle := range cs.idle {
		for _, c := range idle {
			c.Close()
		}
	}
	cs.idle = nil
}

// A callerBody says when it is closed whether it was read to its end.
type callerBody struct {
	io.ReadCloser
	whole bool
	done  func(whole bool)
}

func (b *callerBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.whole = err == io.EOF
	return n, err
}

func (b *callerBody) Close() error {
	b.done(b.whole)
	return nil
}
