package db

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// Segments are built on the node that runs a load, so a load that names an engine is handed to one of its leaves. The
// aggregator keeps the statement's history, quotas and cancellation, and relays the result.
const forwardMethod = "statement"

// The first byte of each message of the reply.
const (
	headerFollows = iota
	rowFollows
	statsFollow
)

type forwardedStatement struct {
	ID                           QueryID // Exports name their files after it.
	SQL, Workspace, Engine, Zone string
	Params                       map[string][]byte
	Makers                       []auth.Maker // The caller, then those whose objects it came through.
	Settings                     map[string]string
	Database                     string
	Process                      int64
	Timeout                      time.Duration
	Memory                       int64
}

// belongsElsewhere reports whether the run's command is bulk work for an engine that this node is no part of.
func (r *run) belongsElsewhere() bool {
	q, node := &r.query, r.db.opts.Cluster
	if node == nil || q.Engine == "" || r.db.poolOf(q.Engine) == node.Self().Engine {
		return false
	}
	if r.holding() != nil || q.conn != nil && q.conn.tx.changes != nil { // A transaction's writes are held here.
		return false
	}
	switch s := r.script.Statement.(type) {
	case *syntax.Copy:
		return true
	case *syntax.CreateTable:
		return s.As != nil
	case *syntax.Insert:
		if s.Query == nil {
			return s.Export != nil
		}
		_, isValues := s.Query.Body.(*syntax.Values)
		return !isValues
	}
	return false
}

// forward runs the statement on a leaf of its engine.
func (r *run) forward() error {
	q := &r.query
	if _, err := r.session.useEngine(q.Engine); err != nil {
		return err
	}
	request := forwardedStatement{
		ID: q.ID, SQL: q.SQL, Workspace: q.Workspace, Engine: q.Engine, Zone: q.zone, Params: map[string][]byte{}, Timeout: q.Timeout, Memory: r.memory,
	}
	_, copies := r.script.Statement.(*syntax.Copy)
	if s, ok := r.script.Statement.(*syntax.Insert); copies || ok && s.Export != nil {
		r.allowForCopy()
	}
	for name, v := range q.Params {
		request.Params[name] = value.AppendBinary(nil, v)
	}
	for s := r.session; s != nil; s = s.via {
		request.Makers = slices.Insert(request.Makers, 0, s.Maker())
	}
	if c := q.conn; c != nil {
		request.Settings, request.Database, request.Process = c.values, c.database, c.process
	}
	booked := &booking{run: r, pool: r.db.poolOf(q.Engine), loads: true}
	defer booked.end(&r.stats.Stats)
	leaves, err := booked.leaves(&r.ctx)
	if err != nil {
		return err
	}
	stream, err := r.db.opts.Cluster.Call(&r.ctx, leaves[rand.IntN(len(leaves))], forwardMethod)
	if err != nil {
		return err
	}
	defer stream.Close()
	if err = stream.SendJSON(request); err == nil || errors.Is(err, io.EOF) {
		err = r.relay(stream)
	}
	if cluster.Unreachable(err) { // It is not tried again, since that could load rows twice.
		return fault.New(fault.Unavailable, "the statement may or may not have taken effect: %v", err)
	}
	return err
}

func (r *run) relay(stream *cluster.Stream) error {
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		switch body := message[1:]; message[0] {
		case headerFollows:
			var h Header
			if err = json.Unmarshal(body, &h); err == nil {
				err = r.start(h)
			}
		case rowFollows:
			var pairs value.Value
			if pairs, err = value.DecodeBinary(value.Borrow(body)); err == nil {
				var fields []value.Member
				for pair := range slices.Chunk(pairs.Elems(), 2) {
					fields = append(fields, value.Member{Key: pair[0].Text(), Value: pair[1]})
				}
				err = r.out.Row(fields)
			}
		case statsFollow:
			id := r.stats.ID
			err = json.Unmarshal(body, &r.stats)
			r.stats.ID = id
			return err
		}
		if err != nil {
			return err
		}
	}
}

// relayed is the [Receiver] of a forwarded statement.
type relayed struct {
	stream *cluster.Stream
	pairs  []value.Value
	buf    []byte
}

func (out *relayed) sendJSON(kind byte, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return out.stream.Send(append([]byte{kind}, body...))
}

func (out *relayed) Start(h Header) error { return out.sendJSON(headerFollows, h) }

func (out *relayed) Row(fields []value.Member) error {
	out.pairs = out.pairs[:0] // An object would lose their order.
	for _, f := range fields {
		out.pairs = append(out.pairs, value.NewString(f.Key), f.Value)
	}
	out.buf = value.AppendBinary(append(out.buf[:0], rowFollows), value.NewArray(out.pairs))
	return out.stream.Send(out.buf)
}

func (d *DB) serveForwarded(ctx context.Context, stream *cluster.Stream) (err error) {
	var request forwardedStatement
	if err := stream.RecvJSON(&request); err != nil {
		return err
	}
	s := d.session(d.keys.Principal(request.Makers[0]))
	for _, maker := range request.Makers[1:] {
		s = s.As(maker)
	}
	q := Query{SQL: request.SQL, Workspace: request.Workspace, Engine: request.Engine, Timeout: request.Timeout, Params: map[string]value.Value{}}
	q.ID, q.zone, q.forwarded = request.ID, request.Zone, true
	for name, encoded := range request.Params {
		if q.Params[name], err = value.DecodeBinary(string(encoded)); err != nil {
			return err
		}
	}
	if request.Settings != nil { // For the functions that read them.
		q.conn = &Conn{session: s, database: request.Database, process: request.Process}
		q.conn.adopt(request.Settings)
	}
	out := &relayed{stream: stream}
	r := s.newRun(q, out)
	r.memory, r.stopper.Context = request.Memory, ctx
	defer context.AfterFunc(d.lifetime.ctx, func() { r.stopper.stop(errClosed) })()
	r.ctx.parent, r.ctx.deadline = &r.stopper, r.started.Add(q.Timeout)
	err = fault.Guard(r.dispatch)
	r.finish()
	if err = r.settle(err); err != nil {
		return err
	}
	return out.sendJSON(statsFollow, r.stats)
}
