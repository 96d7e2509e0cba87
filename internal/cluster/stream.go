package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/basalt-db/basalt/internal/fault"
)

// Handler serves one call. Its error, or the panic of it, reaches the caller with its [fault.Kind]. ctx ends when the
// caller closes the stream or is lost.
type Handler func(ctx context.Context, s *Stream) error

// Stream carries messages both ways between a caller and a [Handler]. One goroutine may send while another receives.
type Stream struct {
	pipe
	close func() // Nil in a handler.
}

type pipe interface {
	send([]byte) error
	recv() ([]byte, error)
	closeSend()
}

// Send queues a copy of a message, and blocks while the other end is far behind. It returns [io.EOF] if the call is
// over, and Recv then says why.
func (s *Stream) Send(message []byte) error { return s.send(message) }

// Recv returns the next message, which belongs to the caller. In a handler it returns [io.EOF] after the caller's
// CloseSend. In a caller it returns the handler's error, or [io.EOF] for none, or one that [Unreachable] accepts.
func (s *Stream) Recv() ([]byte, error) { return s.recv() }

// CloseSend tells the handler that no more messages come. Only the caller may use it, and not during a Send.
func (s *Stream) CloseSend() { s.closeSend() }

// Close ends the call, and with it the handler's context. A caller must always call it; in a handler it does nothing.
func (s *Stream) Close() {
	if s.close != nil {
		s.close()
	}
}

// SendJSON sends a small control message.
func (s *Stream) SendJSON(v any) error {
	message, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return s.Send(message)
}

// RecvJSON receives what SendJSON sent.
func (s *Stream) RecvJSON(v any) error {
	message, err := s.Recv()
	if err != nil {
		return err
	}
	return json.Unmarshal(message, v)
}

// Answer serves a method that has one request and one reply, both JSON.
func Answer[Request, Reply any](n *Node, method string, fn func(context.Context, Request) (Reply, error)) {
	n.Handle(method, func(ctx context.Context, s *Stream) error {
		var request Request
		if err := s.RecvJSON(&request); err != nil {
			return err
		}
		reply, err := fn(ctx, request)
		if err != nil {
			return err
		}
		return s.SendJSON(reply)
	})
}

// Ask calls a method that [Answer] serves.
func Ask[Reply any](ctx context.Context, n *Node, to Member, method string, request any) (reply Reply, err error) {
	s, err := n.Call(ctx, to, method)
	if err != nil {
		return reply, err
	}
	defer s.Close()
	if err := s.SendJSON(request); err != nil && !errors.Is(err, io.EOF) {
		return reply, err
	}
	err = s.RecvJSON(&reply)
	return reply, err
}

// unreachable is the failure of a link or of a whole node, as against an error that a handler returned.
type unreachable struct{ cause *fault.Error }

func (e unreachable) Error() string { return e.cause.Message }
func (e unreachable) Unwrap() error { return e.cause }

func lost(to Member, why any) error {
	return unreachable{fault.New(fault.Unavailable, "node %s cannot be reached: %v", to.ID, why)}
}

// Unreachable reports whether a call failed because its node or the link to it did. The handler may or may not have
// run. Such an error is of the kind [fault.Unavailable].
func Unreachable(err error) bool {
	_, ok := errors.AsType[unreachable](err)
	return ok
}

// flatten gives an error the form in which it travels.
func flatten(err error) *fault.Error {
	flat := fault.Error{Kind: fault.KindOf(err)}
	if e, ok := errors.AsType[*fault.Error](err); ok {
		flat = *e
	}
	flat.Message, flat.Stack = err.Error(), nil
	return &flat
}

// localBacklog is how many messages a call within one node queues each way.
const localBacklog = 4

// localPipe is one end of a call within one node.
type localPipe struct {
	ctx      context.Context
	out      chan<- []byte
	in       <-chan []byte
	closeOut func()
	over     <-chan struct{} // Closed when the handler has returned.
	last     *error          // What recv returns once in is closed.
}

func (n *Node) callSelf(ctx context.Context, method string) *Stream {
	requests, replies, over := make(chan []byte, localBacklog), make(chan []byte, localBacklog), make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	served, stop := context.WithCancel(ctx)
	eof, outcome := io.EOF, io.EOF
	go func() {
		if err := n.dispatch(served, method, &localPipe{served, replies, requests, func() {}, nil, &eof}, stop); errors.Is(err, errLeft) {
			outcome = lost(n.Self(), err)
		} else if err != nil {
			outcome = flatten(err)
		}
		close(over)
	}()
	return &Stream{&localPipe{ctx, requests, replies, sync.OnceFunc(func() { close(requests) }), over, &outcome}, cancel}
}

func (p *localPipe) send(message []byte) error {
	select {
	case p.out <- bytes.Clone(message):
		return nil
	case <-p.over:
	case <-p.ctx.Done():
	}
	return io.EOF
}

func (p *localPipe) recv() ([]byte, error) {
	select {
	case message, open := <-p.in:
		if open {
			return message, nil
		}
	case <-p.over:
		if len(p.in) > 0 {
			return <-p.in, nil
		}
	case <-p.ctx.Done():
	}
	if p.ctx.Err() != nil {
		return nil, context.Cause(p.ctx)
	}
	return nil, *p.last
}

func (p *localPipe) closeSend() { p.closeOut() }
