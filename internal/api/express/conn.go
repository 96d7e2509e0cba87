package express

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// maxRequest bounds a request's header and body together.
	maxRequest = 8 << 10
	// patience is how long the rest of a request may take after its first bytes.
	patience = 10 * time.Millisecond
	// watchAfter is the longest that a request runs before its client is watched for leaving.
	watchAfter = 20 * time.Millisecond
)

// conn is a connection that has been taken over.
type conn struct {
	server *Server
	socket net.Conn
	remote string
	tls    *tls.ConnectionState
	ctx    context.Context // Of its requests. It ends with the connection.
	cancel context.CancelFunc

	pending []byte // All that has been read since the start of the request that is not yet answered.
	parsed  int    // How much of that the parser has had; then the length of the request.
	stalled bool   // The parser was refused more, and may have taken part of a line for the whole.
	parser  *bufio.Reader
	body    body

	mu       sync.Mutex
	deadline time.Time // Of an idle read; zero if another is set.
	busy     bool      // The handler is running.
	armed    bool      // The timer will call watch.
	watching bool      // watch is reading, and will send the outcome on watched.
	timer    *time.Timer
	watched  chan error
}

type body struct{ bytes.Reader }

func (*body) Close() error { return nil }

func (s *Server) newConn(first *http.Request, socket net.Conn, buffered []byte) *conn {
	socket, unread := unwrap(socket)
	c := &conn{server: s, socket: socket, remote: first.RemoteAddr, tls: first.TLS, watched: make(chan error, 1), armed: true}
	c.pending = append(append(make([]byte, 0, maxRequest), buffered...), unread...)
	c.parser = bufio.NewReaderSize(c, 1<<10)
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(first.Context()))
	c.timer = time.AfterFunc(watchAfter, c.watch)
	return c
}

func (c *conn) serve() {
	s, kept := c.server, false
	defer func() {
		if c.cancel(); !kept {
			_ = c.socket.Close()
		}
	}()
	defer context.AfterFunc(s.stopping, c.closeIfIdle)()
	defer context.AfterFunc(s.cut, func() {
		c.cancel()
		_ = c.socket.Close()
	})()
	defer c.setBusy(false) // After a panic.
	for c.await() == nil {
		r := c.parse()
		if r == nil {
			if kept = c.socket.SetReadDeadline(time.Time{}) == nil; kept {
				s.giveBack(c.socket, c.pending)
			}
			return
		}
		if !c.setBusy(true) {
			return
		}
		w := newResponse(c)
		s.handler.ServeHTTP(w, r)
		if !w.finish() || !c.setBusy(false) || c.endWatch() != nil {
			return
		}
		c.pending = c.pending[:copy(c.pending, c.pending[c.parsed:])]
	}
}

// setBusy reports whether the server is still serving.
func (c *conn) setBusy(busy bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy = busy; busy && !c.armed { // It is never stopped: most requests then touch no timer.
		c.armed = true
		c.timer.Reset(watchAfter)
	}
	return c.server.stopping.Err() == nil
}

func (c *conn) closeIfIdle() {
	c.mu.Lock()
	idle := !c.busy
	if c.mu.Unlock(); idle {
		_ = c.socket.Close()
	}
}

// watch starts to read the next request during this one, which it cancels if the client has left.
func (c *conn) watch() {
	c.mu.Lock()
	c.armed = false
	if !c.busy || c.watching || len(c.pending) > c.parsed || c.parsed == cap(c.pending) {
		c.mu.Unlock()
		return
	}
	c.watching, c.deadline = true, time.Time{}
	err := c.socket.SetReadDeadline(c.deadline)
	if c.mu.Unlock(); err == nil {
		err = c.fill()
	}
	if err != nil {
		c.cancel()
	}
	c.watched <- err
}

// endWatch waits for the read that watch began, if it began one. The connection must not be busy.
func (c *conn) endWatch() error {
	if !c.watching {
		return nil
	}
	if err := c.setIdleDeadline(); err != nil {
		return err
	}
	c.watching = false
	return <-c.watched
}

func (c *conn) setIdleDeadline() error {
	idle := c.server.http.IdleTimeout
	if time.Until(c.deadline) >= idle { // Moving it for each request would cost more than reading one.
		return nil
	}
	c.deadline = time.Now().Add(idle + idle/64)
	return c.socket.SetReadDeadline(c.deadline)
}

// await waits for the first bytes of a request. Some clients end a body with a line break that its length leaves out.
func (c *conn) await() error {
	if err := c.setIdleDeadline(); err != nil {
		return err
	}
	for skipped := 0; ; skipped++ {
		if len(c.pending) == 0 {
			if err := c.fill(); err != nil {
				return err
			}
		}
		if skipped == 4 || c.pending[0] != '\r' && c.pending[0] != '\n' {
			return nil
		}
		c.pending = c.pending[:copy(c.pending, c.pending[1:])]
	}
}

// fill reads at least one more byte.
func (c *conn) fill() error {
	n, err := io.ReadAtLeast(c.socket, c.pending[len(c.pending):cap(c.pending)], 1)
	c.pending = c.pending[:len(c.pending)+n]
	return err
}

// complete reads until size bytes are pending, which fails if they do not fit or are not prompt.
func (c *conn) complete(size int) (err error) {
	if len(c.pending) < size && !c.deadline.IsZero() {
		c.deadline = time.Time{}
		err = c.socket.SetReadDeadline(time.Now().Add(patience))
	}
	for len(c.pending) < size && err == nil {
		err = c.fill()
	}
	return err
}

// Read feeds the parser.
func (c *conn) Read(p []byte) (int, error) {
	if err := c.complete(c.parsed + 1); err != nil {
		c.stalled = true
		return 0, err
	}
	n := copy(p, c.pending[c.parsed:])
	c.parsed += n
	return n, nil
}

// parse returns the pending request, or nil if it is one for net/http.
func (c *conn) parse() *http.Request {
	c.parsed = 0
	c.parser.Reset(c)
	r, err := http.ReadRequest(c.parser)
	if err != nil || c.stalled || !c.server.takes(r) {
		return nil
	}
	start := c.parsed - c.parser.Buffered()
	if c.parsed = start + int(r.ContentLength); c.complete(c.parsed) != nil {
		return nil
	}
	c.body.Reset(c.pending[start:c.parsed])
	r.Body, r.RemoteAddr, r.TLS = &c.body, c.remote, c.tls
	*r = *r.WithContext(c.ctx)
	return r
}
