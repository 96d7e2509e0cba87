package db

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
)

const (
	writeMethod    = "write"
	holdMethod     = "hold-writers"
	buildingMethod = "building"
)

// writeHeader starts a call to a shard's writer. The rest is [shard.Collection.Serve]'s.
type writeHeader struct {
	Name  Name
	ID    string
	Shard int
}

// callWriter starts a call to whichever node writes one of a collection's shards.
func (d *DB) callWriter(ctx context.Context, c *collection, i int) (shard.Link, error) {
	if !d.inStep() { // Whoever holds the writers back asks only the members.
		return nil, errOutOfStep
	}
	stream, err := c.replicas[i].shared.CallWriter(ctx, writeMethod)
	if err != nil {
		return nil, err
	}
	if err := stream.SendJSON(writeHeader{c.name(), c.id, i}); err != nil && !errors.Is(err, io.EOF) {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

// serveWrite answers callWriter. Whatever may be a passing difference between the two nodes is [fault.Unavailable].
func (d *DB) serveWrite(ctx context.Context, stream *cluster.Stream) error {
	var h writeHeader
	if err := stream.RecvJSON(&h); err != nil {
		return err
	}
	elsewhere := fault.New(fault.Unavailable, "node %s does not write shard %d of %s", d.opts.Cluster.Self().ID, h.Shard, h.Name)
	c, err := d.acquireAny(h.Name)
	if err != nil {
		return elsewhere
	}
	defer c.release()
	if c.id != h.ID || h.Shard >= len(c.replicas) {
		return elsewhere
	}
	writer, _, err := c.replicas[h.Shard].writer()
	if err != nil || writer == nil {
		return elsewhere
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.listed, cancel)()
	if err = c.shards.Serve(ctx, h.Shard, writer, stream); err != nil && c.listed.Err() != nil {
		return elsewhere
	}
	return err
}

// serveBuilding answers [shard.Peers.Building].
func (d *DB) serveBuilding(_ context.Context, name Name) (ids []uint64, err error) {
	err = d.use(name, func(c *collection) error {
		ids = c.shards.Building()
		return nil
	})
	return ids, err
}

// holdWriters returns once no node has a write to a collection under way, and keeps new ones waiting until resume is
// called. If a node may have written meanwhile, because it was lost or is new, held ends.
func (d *DB) holdWriters(ctx context.Context, c *collection) (held context.Context, resume func(), err error) {
	node := d.opts.Cluster
	if node == nil {
		return ctx, func() { c.writers.Release(allWriters) }, c.writers.Acquire(ctx, allWriters)
	}
	held, fail := context.WithCancelCause(ctx)
	members := node.Members() // In the same order on every node, so two such calls cannot each wait for the other.
	for _, m := range members {
		stream, err := node.Call(held, m, holdMethod)
		if err == nil {
			context.AfterFunc(held, stream.Close)
			_ = stream.SendJSON(writeHeader{Name: c.name(), ID: c.id}) // Recv says why.
			_, err = stream.Recv()
		}
		if err != nil {
			fail(err)
			return nil, nil, err
		}
		go func() {
			_, _ = stream.Recv() // Nothing more comes.
			fail(errHoldLost)
		}()
	}
	go func() {
		for held.Err() == nil {
			changed := node.Changed()
			if !slices.EqualFunc(node.Members(), members, func(a, b cluster.Member) bool { return a.ID == b.ID }) {
				fail(errHoldLost)
			}
			select {
			case <-changed:
			case <-held.Done():
			}
		}
	}()
	return held, func() { fail(nil) }, nil
}

var errHoldLost = fault.New(fault.Unavailable, "a node joined or left while the table was being changed; try again")

func (d *DB) serveHold(ctx context.Context, stream *cluster.Stream) error {
	var h writeHeader
	if err := stream.RecvJSON(&h); err != nil {
		return err
	}
	return d.use(h.Name, func(c *collection) error {
		if err := c.writers.Acquire(ctx, allWriters); err != nil {
			return err
		}
		defer c.writers.Release(allWriters)
		err := stream.Send(nil)
		select {
		case <-ctx.Done():
		case <-c.listed.Done():
		}
		return err
	})
}
