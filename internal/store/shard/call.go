package shard

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// A Link is one call to a shard's writer: messages both ways. Send returns [io.EOF] once the call is over, and Recv then
// says why. A message belongs to its receiver.
type Link interface {
	Send(message []byte) error
	Recv() ([]byte, error)
	Close()
}

// takeOverPatience is how long a write keeps trying while a shard has no writer that answers.
const takeOverPatience = 15 * time.Second

// call starts a call to the writer of a shard.
func (c *Collection) call(ctx context.Context, shard int) (Link, error) {
	if c.peers.Call != nil {
		return c.peers.Call(ctx, shard)
	}
	return c.callHere(ctx, shard), nil
}

func (c *Collection) callHere(ctx context.Context, shard int) Link {
	ctx, cancel := context.WithCancel(ctx)
	requests, replies, over := make(chan []byte, 1), make(chan []byte), make(chan struct{})
	caller := &pipe{out: requests, in: replies, over: over, why: io.EOF, close: func() { cancel(); <-over }}
	go func() {
		defer close(over)
		defer cancel()
		served := &pipe{out: replies, in: requests, over: ctx.Done(), why: context.Canceled}
		if err := fault.Guard(func() error { return c.Serve(ctx, shard, c.members[shard].Local(), served) }); err != nil {
			caller.why = err
		}
	}()
	return caller
}

// A pipe is one end of a call within this process.
type pipe struct {
	out   chan<- []byte
	in    <-chan []byte
	over  <-chan struct{}
	why   error // Read once over is closed.
	close func()
}

func (p *pipe) Send(message []byte) error {
	select {
	case p.out <- message:
		return nil
	case <-p.over:
		return io.EOF
	}
}

func (p *pipe) Recv() ([]byte, error) {
	select {
	case message := <-p.in:
		return message, nil
	case <-p.over:
		return nil, p.why
	}
}

func (p *pipe) Close() { p.close() }

// tell sends a request that has no reply.
func tell(link Link, request []byte) error {
	err := link.Send(request)
	if errors.Is(err, io.EOF) {
		_, err = link.Recv()
	}
	return err
}

// exchange sends a request and returns its reply.
func exchange(link Link, request []byte) (reply, error) {
	if err := link.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return reply{}, err
	}
	message, err := link.Recv()
	if err != nil {
		return reply{}, err
	}
	r, err := decodeReply(message)
	if r.conflict {
		err = errConflict
	}
	return r, err
}

// send makes a call of one request, again and again through a take-over. The request must bear repeating.
func (c *Collection) send(ctx context.Context, shard int, request []byte) (result Result, err error) {
	err = c.persist(ctx, func() (bool, error) {
		link, err := c.call(ctx, shard)
		if err != nil {
			return true, err
		}
		defer link.Close()
		r, err := exchange(link, request)
		result = r.Result
		return true, err
	})
	return result, err
}

// lost reports whether an error may mean that a shard's writer has gone, and that another will come.
func (c *Collection) lost(err error) bool {
	return c.peers.Call != nil && fault.KindOf(err) == fault.Unavailable && !errors.Is(err, errConflict)
}

// persist calls try until it succeeds, fails for good, or says that it cannot be repeated.
func (c *Collection) persist(ctx context.Context, try func() (repeatable bool, err error)) error {
	var since time.Time
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		repeatable, err := try()
		if !repeatable {
			return err
		} else if tried, failure := c.settleFor(ctx, err); failure != nil {
			return failure
		} else if tried {
			continue
		} else if !c.lost(err) {
			return err
		}
		if since.IsZero() {
			since = time.Now()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.peers.Closing:
			return err
		case <-time.After(pause):
		}
		if time.Since(since) > takeOverPatience {
			return err
		}
	}
}
