package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/basalt-db/basalt/internal/fault"
)

const (
	service    = "/basalt.v1/" // Nodes of another version find no method, and so do not misread each other.
	beatMethod = "beat"
	beats      = 4       // In the time after which a silent peer is given up.
	window     = 4 << 20 // Bytes in flight on one stream.
	faultCode  = codes.Aborted
)

var bothWays = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

// Handle sets the handler of a method, whose name has no slash. Until then the node counts as unreachable for it.
func (n *Node) Handle(method string, handler Handler) { n.handlers.Store(method, handler) }

// Call starts a call, which ends with ctx. A call to this node itself takes no connection.
func (n *Node) Call(ctx context.Context, to Member, method string) (*Stream, error) {
	if to.ID == n.config.Self.ID {
		return n.callSelf(ctx, method), nil
	}
	conn, err := n.peer(to.Addr)
	if err != nil {
		return nil, lost(to, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &callerPipe{ctx: ctx, to: to}
	if p.stream, err = conn.NewStream(ctx, bothWays, service+method); err != nil {
		defer cancel()
		return nil, p.explain(err)
	}
	return &Stream{p, cancel}, nil
}

// calls counts the running handlers.
type calls struct {
	mu      sync.RWMutex
	running sync.WaitGroup
}

// dispatch runs a handler. stop ends ctx.
func (n *Node) dispatch(ctx context.Context, method string, p pipe, stop context.CancelFunc) error {
	defer stop()
	handler, known := n.handlers.Load(method)
	n.calls.mu.RLock()
	if known = known && n.ctx.Err() == nil; known {
		n.calls.running.Add(1)
		defer n.calls.running.Done()
	}
	n.calls.mu.RUnlock()
	if !known {
		return errLeft
	}
	defer context.AfterFunc(n.ctx, stop)()
	err := fault.Guard(func() error { return handler.(Handler)(ctx, &Stream{pipe: p}) })
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Stack != nil {
		n.config.Logger.Error("a call from another node failed", "method", method, "error", err, "stack", string(e.Stack))
	}
	if err != nil && n.ctx.Err() != nil {
		return errLeft
	}
	return err
}

func (n *Node) serve() error {
	config, err := n.config.Secret.tlsConfig()
	if err != nil {
		return errors.Join(err, n.config.Listener.Close())
	}
	dial, patience := n.config.dial, n.config.TTL/2
	if dial == nil {
		dial = func(ctx context.Context, addr string) (net.Conn, error) {
			return (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", addr)
		}
	}
	n.dialing = []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithAuthority(serverName),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(4 * window),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := dial(ctx, addr)
			return impatientConn{conn, patience}, err
		}),
	}
	n.server = grpc.NewServer(
		grpc.Creds(credentials.NewTLS(config)), grpc.ForceServerCodecV2(rawCodec{}), grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(4*window), grpc.UnknownServiceHandler(n.serveCall),
	)
	n.Handle(beatMethod, func(_ context.Context, s *Stream) error {
		for {
			if _, err := s.Recv(); err != nil || s.Send(nil) != nil {
				return nil
			}
		}
	})
	n.tasks.Go(func() {
		if err := n.server.Serve(impatientListener{n.config.Listener, patience}); err != nil && n.ctx.Err() == nil {
			n.config.Logger.Error("this node no longer takes calls", "error", err)
		}
	})
	return nil
}

func (n *Node) serveCall(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	ctx, stop := context.WithCancel(stream.Context())
	err := n.dispatch(ctx, strings.TrimPrefix(method, service), handlerPipe{stream}, stop)
	if err == nil {
		return nil
	} else if errors.Is(err, errLeft) {
		return status.Error(codes.Unavailable, "it is starting or stopping")
	}
	flat, _ := json.Marshal(flatten(err)) // Strings and numbers always encode.
	return status.Error(faultCode, string(flat))
}

// stopServing runs once n.ctx has ended.
func (n *Node) stopServing() {
	if n.server != nil {
		n.server.Stop()
	}
	n.calls.mu.Lock()
	defer n.calls.mu.Unlock()
	n.calls.running.Wait()
	n.peersMu.Lock() // No peer is added after this.
	defer n.peersMu.Unlock()
	clear(n.peers)
}

// peer returns the connection to an address. It lasts until its first failure, so a call after that dials afresh
// instead of waiting out gRPC's back-off.
func (n *Node) peer(addr string) (*grpc.ClientConn, error) {
	n.peersMu.Lock()
	defer n.peersMu.Unlock()
	if conn := n.peers[addr]; conn != nil || n.ctx.Err() != nil {
		return conn, context.Cause(n.ctx)
	}
	conn, err := grpc.NewClient("passthrough:///"+addr, n.dialing...)
	if err != nil {
		return nil, err
	}
	n.peers[addr] = conn
	n.tasks.Go(func() {
		err := n.beat(conn)
		n.peersMu.Lock()
		delete(n.peers, addr)
		n.peersMu.Unlock()
		n.config.Logger.Debug("the connection to a node ended", "address", addr, "error", errors.Join(err, conn.Close()))
	})
	return conn, nil
}

// beat keeps bytes moving both ways, so that each end can take silence for death. gRPC's own pings are 10 s apart at best.
func (n *Node) beat(conn *grpc.ClientConn) error {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, bothWays, service+beatMethod)
	if err != nil {
		return err
	}
	go func() {
		for sleep(ctx, n.config.TTL/2/beats) {
			_ = stream.SendMsg(new([]byte)) // RecvMsg gets the failure.
		}
	}()
	for err == nil {
		err = stream.RecvMsg(new([]byte))
	}
	return err
}

// impatientConn fails when nothing has come for a while.
type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if err != nil {
		_ = c.Close() // Or TLS would spend seconds trying to say goodbye.
	}
	return n, err
}

type impatientListener struct {
	net.Listener
	patience time.Duration
}

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return impatientConn{conn, l.patience}, err
}

// rawCodec passes a *[]byte through.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.Copy(*v.(*[]byte), mem.DefaultBufferPool())}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	*v.(*[]byte) = data.Materialize()
	return nil
}

type callerPipe struct {
	ctx    context.Context
	to     Member
	stream grpc.ClientStream
}

func (p *callerPipe) send(message []byte) error { return p.explain(p.stream.SendMsg(&message)) }

func (p *callerPipe) recv() (message []byte, err error) {
	err = p.explain(p.stream.RecvMsg(&message))
	return message, err
}

func (p *callerPipe) closeSend() { _ = p.stream.CloseSend() } // It never fails.

func (p *callerPipe) explain(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	state, flat := status.Convert(err), new(fault.Error)
	switch {
	case p.ctx.Err() != nil:
		return context.Cause(p.ctx)
	case state.Code() == codes.DeadlineExceeded:
		return context.DeadlineExceeded
	case state.Code() == faultCode && json.Unmarshal([]byte(state.Message()), flat) == nil:
		return flat
	}
	return lost(p.to, state.Message())
}

type handlerPipe struct{ stream grpc.ServerStream }

func (p handlerPipe) send(message []byte) error {
	if p.stream.SendMsg(&message) != nil {
		return io.EOF
	}
	return nil
}

func (p handlerPipe) recv() (message []byte, err error) {
	if err = p.stream.RecvMsg(&message); err != nil && !errors.Is(err, io.EOF) {
		err = fault.New(fault.Cancelled, "the calling node has gone: %s", status.Convert(err).Message())
	}
	return message, err
}

func (handlerPipe) closeSend() {}
