package serve

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	emptyQueueWait = time.Millisecond       // an Accept that waits this long has found the accept queue empty
	maxQueueTime   = 250 * time.Millisecond // for a queue that new connections keep filling
)

// A listener adds TLS to the connections that do not have it yet.
// Server.ServeTLS would add a second layer to those of a TLS listener.
type listener struct {
	net.Listener
	tls *tls.Config // nil for none

	closeOnce sync.Once
	stopped   atomic.Bool
}

// listen checks the settings and opens the listener. If it fails, srv is unchanged.
func listen(srv *http.Server, o Options) (*listener, error) {
	switch {
	case srv == nil:
		return nil, errors.New("the server is nil; want an *http.Server")
	case o.Linger < 0:
		return nil, fmt.Errorf("Options.Linger is %v; want a positive duration, or 0 for none", o.Linger)
	case o.Grace < 0:
		return nil, fmt.Errorf("Options.Grace is %v; want a positive duration, or 0 for %v", o.Grace, defaultGrace)
	}

	if missesCertificate(srv, o.Listener) {
		return nil, errors.New("the server's TLSConfig has no certificate; set Certificates or GetCertificate, or leave TLSConfig nil for plain HTTP")
	}

	secure := hasCertificate(srv.TLSConfig)
	ln := &listener{Listener: o.Listener}
	if o.Listener == nil {
		port := ":http"
		if secure {
			port = ":https"
		}
		var err error
		if ln.Listener, err = net.Listen("tcp", cmp.Or(srv.Addr, port)); err != nil {
			return nil, err
		}
	}
	if secure {
		ln.tls = srv.TLSConfig.Clone()
	}
	if srv.TLSConfig != nil {
		// Serve sets up HTTP/2, where the server allows it, only if it finds "h2" here.
		srv.TLSConfig = srv.TLSConfig.Clone()
		srv.TLSConfig.NextProtos = offer(srv.TLSConfig.NextProtos, "h2", true)
	}
	return ln, nil
}

func (l *listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil && l.stopped.Load() {
		c, err = l.acceptQueued()
	}
	if err != nil {
		return nil, err
	}
	limitUnsent(socketOf(c))
	if _, secure := c.(interface{ ConnectionState() tls.ConnectionState }); l.tls != nil && !secure {
		return tls.Server(c, l.tls), nil
	}
	if !reflect.ValueOf(c).Comparable() { // it is going to be a map key
		return &struct{ net.Conn }{c}, nil
	}
	return c, nil
}

// Close closes the listener once, although both Run and Serve call it.
func (l *listener) Close() (err error) {
	l.closeOnce.Do(func() { err = l.Listener.Close() })
	return err
}

// stop closes the listener, and waits until served is closed.
//
// Closing a socket resets the connections in its accept queue, although their
// clients have connected successfully. So stop first interrupts Accept with a
// deadline, and lets acceptQueued empty the queue.
func (l *listener) stop(served <-chan struct{}) {
	l.stopped.Store(true)
	if l.setDeadline(time.Unix(1, 0)) {
		select {
		case <-served:
		case <-time.After(maxQueueTime):
		}
	}
	l.Close()
	<-served
}

// acceptQueued is an Accept that does not wait for a new connection.
func (l *listener) acceptQueued() (net.Conn, error) {
	if l.setDeadline(time.Now().Add(emptyQueueWait)) {
		if c, err := l.Listener.Accept(); err == nil {
			return c, nil
		}
	}
	return nil, net.ErrClosed // Serve would retry after a timeout
}

func (l *listener) setDeadline(t time.Time) bool {
	socket, ok := l.Listener.(interface{ SetDeadline(time.Time) error })
	return ok && socket.SetDeadline(t) == nil
}

// missesCertificate reports whether srv is meant for TLS, but would serve plain
// HTTP. A TLSConfig without a certificate is no mistake if ln may do the TLS
// itself, or if x/net's http2.ConfigureServer has created it.
func missesCertificate(srv *http.Server, ln net.Listener) bool {
	_, plain := ln.(*net.TCPListener)
	return srv.TLSConfig != nil && !hasCertificate(srv.TLSConfig) && (plain || ln == nil) && srv.TLSNextProto["h2"] == nil
}

func hasCertificate(c *tls.Config) bool {
	return c != nil && (len(c.Certificates) > 0 || c.GetCertificate != nil || c.GetConfigForClient != nil)
}

// offerProtocols sets the ALPN protocols to those that srv speaks. Call it after
// Serve has set up HTTP/2, and before the first Accept.
func (l *listener) offerProtocols(srv *http.Server) {
	if l.tls == nil {
		return
	}
	all := srv.Protocols == nil
	l.tls.NextProtos = offer(l.tls.NextProtos, "h2", srv.TLSNextProto["h2"] != nil && (all || srv.Protocols.HTTP2()))
	l.tls.NextProtos = offer(l.tls.NextProtos, "http/1.1", all || srv.Protocols.HTTP1())
}

// offer returns a copy of protocols, with name added or removed as wanted.
func offer(protocols []string, name string, wanted bool) []string {
	protocols = slices.Clone(protocols)
	if !wanted {
		return slices.DeleteFunc(protocols, func(p string) bool { return p == name })
	}
	if !slices.Contains(protocols, name) {
		protocols = append(protocols, name)
	}
	return protocols
}
