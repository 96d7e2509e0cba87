package pgwire

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
)

const (
	// maxMessage bounds a message from a client that has authenticated.
	maxMessage = 64 << 20
	// sendAfter is how much is gathered before it is written unasked.
	sendAfter = 64 << 10
	// stallLimit is how long a client that neither reads its result nor sends its rows may keep a statement waiting.
	stallLimit = time.Minute
)

// conn is one client.
type conn struct {
	server  *Server
	raw     net.Conn
	socket  net.Conn // raw, or TLS over it.
	in      *pgproto3.Backend
	out     []byte
	buffer  *[]byte // The pooled memory of out, between a message and its ReadyForQuery.
	broken  error   // Why nothing more can be sent or read.
	process uint32
	secret  [4]byte
	session *db.Conn

	// These are shared with the server's patrol and with cancel requests.
	admitted atomic.Pointer[db.Conn]
	busy     atomic.Bool // A message is being acted on.
	cancel   atomic.Pointer[context.CancelFunc]
	evicted  atomic.Pointer[error]

	ctx         context.Context
	deadline    time.Time // Of writes.
	statements  map[string]*statement
	prepared    int // The bytes of their texts.
	portals     map[string]*portal
	bound       int     // The bytes that they hold.
	spare       *portal // An ended one, whose memory the next reuses.
	undescribed *portal // See describe.
	unrun       *portal // A write whose Execute waits for the next message, which tells whether it is alone in its batch.
	unrunLimit  int64
	skipping    bool // An error has been sent, so messages are dropped until Sync.
}

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, 4<<10)) }}

func (c *conn) renew() {
	ctx, cancel := context.WithCancel(context.Background())
	c.ctx = ctx
	c.cancel.Store(&cancel)
}

// interrupt cancels the running statement.
func (c *conn) interrupt() { (*c.cancel.Load())() }

// evict ends the connection from another goroutine.
func (c *conn) evict(reason error) {
	c.evicted.CompareAndSwap(nil, &reason)
	c.interrupt()
	_ = c.raw.SetDeadline(time.Now()) // It fails only if the connection has ended.
}

func (c *conn) inspect() {
	session := c.admitted.Load()
	if session == nil {
		return
	}
	if err := session.Check(); err != nil {
		c.evict(err)
	} else if c.busy.Load() && peerLeft(c.raw) {
		// Were only this statement cancelled, those that the client had sent after it would run without it.
		c.evict(newError("08006", "the client has closed the connection"))
	}
}

// peerLeft reports whether the other end has closed, even if its last bytes, such as a Terminate or TLS's alert, lie unread.
func peerLeft(socket net.Conn) (left bool) {
	if s, ok := socket.(syscall.Conn); ok {
		if raw, err := s.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { left = hungUp(int(fd)) })
		}
	}
	return left
}

func (c *conn) serve() {
	err := fault.Guard(func() error {
		if err := c.greet(); err != nil || c.session == nil {
			return err
		}
		defer c.session.Close()
		defer c.closePortals(true)
		return c.converse()
	})
	if reason := c.evicted.Load(); reason != nil {
		err = *reason
	}
	c.hangUp(err)
}

// hangUp closes the connection, telling the client why if there is a reason.
func (c *conn) hangUp(reason error) {
	if reason != nil && c.socket.SetWriteDeadline(time.Now().Add(time.Second)) == nil {
		c.send(c.describeError("FATAL", reason, ""))
		_, _ = c.socket.Write(c.out) // The client may have gone.
	}
	_ = c.socket.Close()
}

func (c *conn) receive() (pgproto3.FrontendMessage, error) {
	message, err := c.in.Receive()
	if err != nil {
		c.broken = newError("08P01", "the message could not be read: %v", err)
	}
	return message, c.broken
}

func (c *conn) converse() error {
	c.statements, c.portals = map[string]*statement{}, map[string]*portal{}
	for c.broken == nil {
		message, err := c.receive()
		if _, leaving := message.(*pgproto3.Terminate); leaving || err != nil {
			return err
		}
		if c.buffer == nil {
			c.buffer = buffers.Get().(*[]byte)
			c.out = (*c.buffer)[:0]
		}
		if c.ctx.Err() != nil {
			c.renew()
		}
		if reason := c.evicted.Load(); reason != nil {
			return *reason
		}
		c.busy.Store(true)
		c.handle(message)
		c.busy.Store(false)
	}
	return c.broken
}

func (c *conn) handle(message pgproto3.FrontendMessage) {
	if p := c.unrun; p != nil {
		_, last := message.(*pgproto3.Sync)
		c.unrun = nil
		c.session.Batch(!last)
		c.run(p, c.unrunLimit)
	}
	if execute, ok := message.(*pgproto3.Execute); c.undescribed != nil && (!ok || c.portals[execute.Portal] != c.undescribed) {
		c.check(c.describeNow(), "")
	}
	switch m := message.(type) {
	case *pgproto3.Sync:
		c.ready()
	case *pgproto3.Flush:
		c.flush()
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail: // The rest of a COPY that failed.
	default:
		if !c.skipping {
			c.act(m)
		}
	}
	if len(c.out) >= sendAfter {
		c.flush()
	}
}

func (c *conn) act(message pgproto3.FrontendMessage) {
	switch m := message.(type) {
	case *pgproto3.Query:
		c.query(m.String)
		c.ready()
	case *pgproto3.Parse:
		c.check(c.parse(m), m.Query)
	case *pgproto3.Bind:
		c.check(c.bind(m), "")
	case *pgproto3.Describe:
		c.describe(m)
	case *pgproto3.Execute:
		switch p, err := c.portal(m.Portal); {
		case !c.check(err, ""):
		case p.Writes() && c.session.Status() == 'I':
			c.unrun, c.unrunLimit = p, int64(m.MaxRows)
		default:
			c.run(p, int64(m.MaxRows))
		}
	case *pgproto3.Close:
		if m.ObjectType == 'S' {
			c.forget(m.Name)
		} else {
			c.closePortal(m.Name)
		}
		c.send(&pgproto3.CloseComplete{})
	case *pgproto3.FunctionCall:
		c.check(fault.New(fault.Unsupported, "functions are called in SQL, not by the fast path"), "")
		c.ready()
	default:
		c.broken = newError("08P01", "a message of this type cannot come now")
	}
}

func (c *conn) run(p *portal, limit int64) {
	sql := p.SQL
	c.check(c.execute(p, limit), sql)
}

// check sends an error, if there is one, and reports whether there was none. Its place is in sql.
func (c *conn) check(err error, sql string) bool {
	if err != nil {
		c.session.Fail()
		c.warnings()
		c.send(c.describeError("ERROR", err, sql))
		c.skipping, c.undescribed = true, nil
	}
	return err == nil
}

func (c *conn) send(message pgproto3.BackendMessage) {
	out, err := message.Encode(c.out)
	if err != nil {
		c.broken = err
		return
	}
	c.out = out
}

// signal sends a message with no body.
func (c *conn) signal(kind byte) { c.out = append(c.out, kind, 0, 0, 0, 4) }

func (c *conn) notify(level, severity, state string, texts []string) {
	for _, text := range texts {
		if c.session.Hears(level) {
			c.send(&pgproto3.NoticeResponse{Severity: severity, SeverityUnlocalized: severity, Code: state, Message: clean(text)})
		}
	}
}

func (c *conn) warnings() { c.notify("warning", "WARNING", "01000", c.session.Warnings()) }

// ready ends a round of messages.
func (c *conn) ready() {
	c.check(c.session.EndBatch(c.ctx), "")
	status := c.session.Status()
	if status == 'I' {
		c.closePortals(false)
	}
	c.session.Report(func(name, text string) { c.send(&pgproto3.ParameterStatus{Name: name, Value: clean(text)}) })
	c.out, c.skipping = append(c.out, 'Z', 0, 0, 0, 5, status), false
	if c.flush(); c.buffer != nil && cap(c.out) <= 4*sendAfter {
		*c.buffer = c.out
		buffers.Put(c.buffer)
	}
	c.buffer, c.out = nil, nil
}

func (c *conn) flush() {
	if now := time.Now(); c.broken == nil && c.deadline.Sub(now) < stallLimit { // Moving it for each write would cost more than the write.
		c.deadline = now.Add(stallLimit + time.Second)
		c.broken = c.socket.SetWriteDeadline(c.deadline)
	}
	if c.broken == nil && len(c.out) > 0 {
		if _, err := c.socket.Write(c.out); err != nil {
			c.broken = fault.New(fault.Cancelled, "the client stopped reading: %v", err)
		}
	}
	c.out = c.out[:0]
}
