package db

import (
	"context"
	"errors"
	"io"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
)

const writeMethod = "write"

// writeHeader starts a call to a shard's writer. The rest is [shard.Collection.Serve]'s.
type writeHeader struct {
	Name  Name
	ID    string
	Shard int
}

// callWriter starts a call to whichever node writes one of a collection's shards.
func (d *DB) callWriter(ctx context.Context, c *collection, i int) (shard.Link, error) {
	node := d.opts.Cluster
	own, holder, err := c.replicas[i].writer()
	if err != nil {
		return nil, err
	} else if own != nil {
		holder = node.Self()
	}
	stream, err := node.Call(ctx, holder, writeMethod)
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
