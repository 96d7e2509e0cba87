// Package socket gives both doors TCP connections that lose little time between a request and its reply.
//
// Waking a sleeping thread, and the core under it, takes longer than a look-up does. So when one client has the server
// to itself and sends each request right after the last reply, its goroutine polls for the next one before it sleeps.
// That lasts at most [window] after a reply, so an idle or slow client costs nothing.
package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
)

const (
	// window is how soon after a reply a request must come to count as prompt.
	window = 200 * time.Microsecond
	// proof is how many prompt requests in a row, with none from another client, start the polling.
	proof = 8
)

// Listen listens on addr.
func Listen(addr *net.TCPAddr) (net.Listener, error) {
	tcp, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, err
	}
	return listener{tcp}, nil
}

type listener struct{ *net.TCPListener }

func (l listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	c := &conn{TCPConn: tcp, id: accepted.Add(1)}
	c.raw, _ = tcp.SyscallConn() // It fails only for a nil connection.
	c.in.attempt, c.out.attempt = c.read, c.write
	return c, nil
}

var (
	accepted atomic.Uint64
	latest   atomic.Uint64 // The id of the connection that was last read from.
)

// conn may be read by one goroutine at a time, and written by one.
type conn struct {
	*net.TCPConn
	raw     syscall.RawConn
	id      uint64
	in, out transfer
	replied atomic.Int64 // When it was last written to.
	streak  int          // Prompt requests in a row.
}

// transfer is the state of a Read or a Write, kept here so that neither allocates.
type transfer struct {
	attempt func(fd uintptr) (done bool)
	bytes   []byte
	n       int
	err     error
}

// do makes attempts under wait, which sleeps between them and honours deadlines.
func (t *transfer) do(op string, p []byte, wait func(func(uintptr) bool) error) (int, error) {
	t.bytes, t.n, t.err = p, 0, nil
	err := wait(t.attempt)
	if t.bytes = nil; err == nil && t.err != nil {
		err = &net.OpError{Op: op, Net: "tcp", Err: os.NewSyscallError(op, t.err)}
	} else if failure, ok := errors.AsType[*net.OpError](err); ok {
		failure.Op = op // By which net/http tells a lost client from a bad request.
	}
	return t.n, err
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.in.do("read", p, c.raw.Read)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	if c.streak++; latest.Swap(c.id) != c.id || !c.prompt() {
		c.streak = 0
	}
	return n, err
}

func (c *conn) prompt() bool { return cpu.Now()-time.Duration(c.replied.Load()) < window }

func (c *conn) read(fd uintptr) bool {
	for {
		n, err := syscall.Read(int(fd), c.in.bytes)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if !errors.Is(err, syscall.EAGAIN) {
			c.in.n, c.in.err = max(n, 0), err
			return true
		}
		if c.streak < proof || latest.Load() != c.id || !c.prompt() || !cpu.Idle() {
			return false
		}
	}
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.out.do("write", p, c.raw.Write)
	c.replied.Store(int64(cpu.Now()))
	return n, err
}

func (c *conn) write(fd uintptr) bool {
	for t := &c.out; t.n < len(t.bytes); {
		switch n, err := send(fd, t.bytes[t.n:]); {
		case err == nil:
			t.n += n
		case errors.Is(err, syscall.EAGAIN):
			return false
		case !errors.Is(err, syscall.EINTR):
			t.err = err
			return true
		}
	}
	return true
}
