package db

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/vector"
)

// fanout is what a [DB] keeps to run queries on a cluster's leaves.
type fanout struct {
	station   *exec.Station // Nil on one node.
	engineUse sync.Map      // Each *engineUse, by its engine's name.
}

// engineUse is what this aggregator's queries have asked of an engine since it started. Queries that read no stored
// rows do not count.
type engineUse struct {
	running  atomic.Int64
	finished atomic.Int64
	queued   atomic.Int64 // Nanoseconds that the finished ones waited for a core, here and on the leaves.
	last     atomic.Int64 // When one last began or ended, in microseconds since the epoch.
}

func (d *DB) useOf(engine string) *engineUse {
	use, ok := d.engineUse.Load(engine)
	if !ok {
		use, _ = d.engineUse.LoadOrStore(engine, new(engineUse))
	}
	return use.(*engineUse)
}

// runPlan runs a query, on an aggregator with the help of its engine's leaves.
func (r *run) runPlan(q exec.Query, emit func(columns []*vector.Vector, n int) error) (exec.Stats, error) {
	d := r.db
	if d.station == nil || !d.opts.Cluster.Self().Roles.Has(cluster.Aggregator) {
		return exec.Run(&r.ctx, q, emit)
	}
	var use *engineUse
	name := cmp.Or(r.query.Engine, d.opts.Cluster.Self().Engine)
	q.Engine = &exec.Engine{Station: d.station, Name: name, Memory: r.memory, Leaves: func(ctx context.Context) ([]cluster.Member, error) {
		use = d.useOf(name)
		use.running.Add(1)
		use.last.Store(r.started.UnixMicro())
		return d.leavesOf(ctx, name)
	}}
	stats, err := exec.Run(&r.ctx, q, emit)
	if use != nil {
		use.queued.Add(int64(stats.Queue))
		use.finished.Add(1)
		use.last.Store(time.Now().UnixMicro())
		use.running.Add(-1)
	}
	return stats, err
}

// leavesOf returns the leaves on which a query of an engine is to run. It waits a while for one that is starting.
func (d *DB) leavesOf(ctx context.Context, engine string) ([]cluster.Member, error) {
	node := d.opts.Cluster
	var patience <-chan time.Time
	for {
		changed := node.Changed()
		if leaves := node.Serving(cluster.Leaf, engine); len(leaves) > 0 {
			return leaves, nil
		}
		if patience == nil {
			patience = time.After(2 * node.TTL())
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-patience:
			return nil, fault.New(fault.Unavailable, "engine %s has no leaf that is ready", engine)
		}
	}
}
