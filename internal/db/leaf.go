package db

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/shard"
)

const (
	// warmEvery is how often a leaf looks for segments that have become its share.
	warmEvery = time.Second
	// warmAtOnce is how many it fetches at a time.
	warmAtOnce = 4
	// mostWarmed bounds what a leaf without a memory budget fetches ahead of need.
	mostWarmed = 4 << 30
)

// startLeaf lets a node of a cluster run fragments. One with the role of a leaf becomes ready once it has its share.
func (d *DB) startLeaf() {
	node := d.opts.Cluster
	d.station = &exec.Station{
		Node: node, SpillDir: d.spillDir, Logger: d.opts.Logger,
		SnapshotAt: func(ctx context.Context, at shard.At) (*shard.Snapshot, error) {
			if at.Still != "" {
				return d.stillShard(ctx, at)
			}
			r, err := d.replicaOf(at.Shard)
			if err != nil {
				return nil, err
			}
			return r.snapshotAt(ctx, at.Offset)
		},
		Budget: func(limit int64) *memory.Budget { return (&run{db: d, watch: watch{memory: limit}}).budget() },
	}
	d.station.Start()
	if node.Self().Roles.Has(cluster.Leaf) {
		d.lifetime.spawn(func() { d.keepWarm(d.lifetime.ctx) })
	}
}

// warmedPart names a segment with the indexes that it had.
type warmedPart struct {
	shard string
	id    uint64
	bytes int64
}

// keepWarm fetches this leaf's share, makes the leaf ready, and then follows the share as it changes.
func (d *DB) keepWarm(ctx context.Context) {
	// The second round is short. It makes up for what was written during the first.
	warmed := d.warm(ctx, d.warm(ctx, nil, true), true)
	if err := d.opts.Cluster.SetReady(ctx, true); err != nil && ctx.Err() == nil {
		d.opts.Logger.Warn("the other nodes do not yet know that this leaf is ready", "error", err)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(warmEvery):
			warmed = d.warm(ctx, warmed, false)
		}
	}
}

// warm fetches the segments of this leaf's share that are not among those done, the newest first and as many as its
// memory can keep, and returns the whole share. With atHead it first catches up with each log. What fails is left to the
// queries that need it, so that one bad collection does not keep a leaf from serving the others.
func (d *DB) warm(ctx context.Context, done map[warmedPart]bool, atHead bool) map[warmedPart]bool {
	self := d.opts.Cluster.Self()
	engine, leaves := d.ownCluster()
	own, ready := slices.BinarySearchFunc(leaves, self.ID, func(m cluster.Member, id string) int { return strings.Compare(m.ID, id) })
	if !ready {
		leaves = slices.Insert(leaves, own, self)
	}
	share, room := map[warmedPart]bool{}, cmp.Or(d.opts.Memory, mostWarmed)
	fetch := func(c *collection) (err error) {
		var s *shard.Snapshot
		if engine.Static && d.stillOf(engine.Snapshots[c.id].Still).lost() {
			return nil
		} else if !atHead && !engine.Static {
			s = c.shards.Local()
		} else if s, _, err = d.mounted(ctx, engine.Pool, c); err != nil {
			return err
		}
		defer s.Release()
		shards := s.Shards()
		if len(s.Parts) == 0 {
			return nil
		}
		var group errgroup.Group
		group.SetLimit(warmAtOnce)
		for i, leaf := range slices.Backward(d.station.Place(s, leaves)) {
			part := &s.Parts[i]
			name := warmedPart{shards[part.Shard].Shard, part.ID, part.Stored()}
			if leaf != own || name.bytes == 0 || name.bytes > room || s.Cold(part, time.Now().UnixMicro()) || ctx.Err() != nil {
				continue
			}
			if room, share[name] = room-name.bytes, true; !done[name] {
				group.Go(part.Warm)
			}
		}
		return group.Wait()
	}
	for _, c := range d.acquireAll("") {
		if c.broken == nil && engine.Mounts(c.id) {
			if err := fault.Guard(func() error { return fetch(c) }); err != nil && ctx.Err() == nil {
				d.opts.Logger.Warn("a leaf could not fetch its share ahead of need", "collection", c.name(), "error", err)
			}
		}
		c.release()
	}
	return share
}
