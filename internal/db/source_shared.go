package db

import (
	"context"
	"errors"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

// In a cluster a source has no lease of its own. It runs on the tailer that writes one of its collection's shards, so it
// moves when that does, and with one shard its records take no second hop.

const (
	sourceMethod = "source"
	// statusPatience is how long a listing waits for a tailer, before it shows the stored counts alone.
	statusPatience = 500 * time.Millisecond
	// settlePatience is how long a change to a source waits for a tailer to act on it. It allows for a take-over.
	settlePatience = 10 * time.Second
)

// A sourceCall asks the tailer that runs a source for its status.
type sourceCall struct {
	ID     string
	Settle bool // First start and stop sources to match their definitions.
	Resync bool
}

// sourceWriter returns the tailer that should run a source, and whether that is this node.
func (d *DB) sourceWriter(c *collection, id string) (_ cluster.Member, here bool, _ error) {
	shards := c.definition().ShardIDs()
	r, err := d.replicaOf(shards[xxh3.HashString(id)%uint64(len(shards))])
	if err != nil {
		return cluster.Member{}, false, err
	}
	local, tailer, err := r.writer()
	return tailer, local != nil, err
}

func (d *DB) runsSource(c *collection, id string) bool {
	if d.opts.Cluster == nil {
		return true
	}
	_, here, _ := d.sourceWriter(c, id) // If no node writes the shard, this one does not.
	return here
}

// shareSources is startSources for a cluster.
func (d *DB) shareSources() {
	ctx, node := d.lifetime.ctx, d.opts.Cluster
	changed := d.host.RolesChanged()
	if d.steer(nil); !node.Self().Roles.Has(cluster.Tailer) {
		return
	}
	d.lifetime.spawn(func() {
		for {
			select {
			case <-changed:
				changed = d.host.RolesChanged()
				d.steer(nil)
			case <-ctx.Done():
				return
			}
		}
	})
	d.lifetime.spawn(func() { node.Lead(ctx, "sources", d.keepTidy) })
}

// keepTidy cleans up after deleted sources, each once no tailer can be running it.
func (d *DB) keepTidy(ctx context.Context) {
	node := d.opts.Cluster
	for fresh := false; ctx.Err() == nil; {
		untidy, wait := d.untidy.Next(), time.Minute
		if retired, err := d.catalog.RetiredSources(ctx); len(retired) > 0 {
			for _, tailer := range node.Serving(cluster.Tailer, "") {
				for _, def := range retired {
					_, failure := cluster.Ask[source.Status](ctx, node, tailer, sourceMethod, sourceCall{ID: def.ID, Settle: true})
					if fault.KindOf(failure) != fault.NotFound {
						err = errors.Join(err, errNotRunning) // It has not heard of the deletion, or cannot be asked.
					}
				}
			}
			if err == nil {
				d.cleanUp(fresh)
			} else {
				wait = time.Second
			}
		}
		select {
		case <-untidy:
			fresh = true
		case <-time.After(wait):
			fresh = false
		case <-ctx.Done():
		}
	}
}

func (d *DB) answerForSources() {
	if d.opts.Cluster == nil {
		return
	}
	cluster.Answer(d.opts.Cluster, sourceMethod, func(ctx context.Context, call sourceCall) (status source.Status, err error) {
		if call.Settle || call.Resync {
			d.steer(nil)
		}
		if call.Resync {
			if err := d.resync(ctx, call.ID); err != nil {
				return status, err
			}
		}
		found, ok := d.following.Load(call.ID)
		if !ok {
			return status, fault.New(fault.NotFound, "the source does not exist")
		}
		f := found.(*follower)
		if !f.here {
			return status, errNotRunning
		}
		if call.Settle {
			select {
			case <-f.begun:
			case <-ctx.Done():
			}
		}
		return f.status(), nil
	})
}

// askRunner calls the tailer that runs a source.
func (d *DB) askRunner(ctx context.Context, c *collection, call sourceCall) (source.Status, error) {
	tailer, _, err := d.sourceWriter(c, call.ID)
	if err != nil {
		return source.Status{}, err
	}
	return cluster.Ask[source.Status](ctx, d.opts.Cluster, tailer, sourceMethod, call)
}

// settleSource waits, for a time, until a source's tailer has acted on a change to it. It will in any case.
func (d *DB) settleSource(name Name, id string) {
	if d.opts.Cluster == nil {
		return
	}
	ctx, cancel := context.WithTimeout(d.lifetime.ctx, settlePatience)
	defer cancel()
	_ = d.use(name, func(c *collection) error {
		for wait := 5 * time.Millisecond; ctx.Err() == nil; wait = min(2*wait, statusPatience) {
			if _, err := d.askRunner(ctx, c, sourceCall{ID: id, Settle: true}); fault.KindOf(err) != fault.Unavailable {
				break
			}
			time.Sleep(wait)
		}
		return nil
	})
}

// statusOf returns a source's status, wherever it runs.
func (d *DB) statusOf(f *follower) source.Status {
	if !f.here {
		ctx, cancel := context.WithTimeout(d.lifetime.ctx, statusPatience)
		defer cancel()
		if status, err := d.askRunner(ctx, f.collection, sourceCall{ID: f.def.ID}); err == nil {
			return status
		}
	}
	return f.status()
}

// checkIfNew repeats the check that another node made of a new source, because that notes where a stream ends: what is
// sent once the source has been created must not be missed.
func (f *follower) checkIfNew(ctx context.Context) {
	if f.collection.shards.Position(f.def.ID) == "" {
		ctx, cancel := context.WithTimeout(ctx, upstreamPatience)
		defer cancel()
		_ = fault.Guard(func() error { return f.runner.Source.Check(ctx) }) // Running it will report the failure.
	}
}
