package db

import (
	"context"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/exec"
)

// In a cluster every node samples its own queries, and one aggregator collects the samples and decides.
const (
	tunerLease     = "tuner"
	evidenceMethod = "tuning-evidence"
	reviewMethod   = "tuning-review"
	adviceMethod   = "tuning-advice"
)

// evidence is what a node has seen of one collection's queries since it was last asked.
type evidence struct {
	Wishes []sentWish
	Used   map[string]time.Time
}

type sentWish struct {
	exec.Wish
	Cost    time.Duration
	Samples int
}

func (d *DB) serveTuning() {
	node := d.opts.Cluster
	cluster.Answer(node, evidenceMethod, func(context.Context, struct{}) (map[string]evidence, error) { return d.takeEvidence(), nil })
	cluster.Answer(node, reviewMethod, func(context.Context, struct{}) (struct{}, error) {
		d.tuner.mu.Lock()
		defer d.tuner.mu.Unlock()
		d.reviewIn(reviewDelay)
		return struct{}{}, nil
	})
	cluster.Answer(node, adviceMethod, func(context.Context, struct{}) ([]Advice, error) { return d.admin.Advice(), nil })
	if d.opts.SelfTuning && d.has(cluster.Aggregator) {
		d.lead(tunerLease, func(ctx context.Context) { <-ctx.Done() })
	}
}

// tunerElsewhere returns the node that tunes, if that is another.
func (d *DB) tunerElsewhere() (cluster.Member, bool) {
	if d.opts.Cluster == nil {
		return cluster.Member{}, false
	}
	holder, held := d.opts.Cluster.Holder(tunerLease)
	return holder, held && holder.ID != d.opts.Cluster.Self().ID
}

// gatherEvidence reports whether this node is the one to review, and if so has added the others' evidence to its own.
func (d *DB) gatherEvidence(ctx context.Context) bool {
	node := d.opts.Cluster
	if node == nil {
		return true
	}
	if holder, elsewhere := d.tunerElsewhere(); elsewhere {
		_, _ = cluster.Ask[struct{}](ctx, node, holder, reviewMethod, struct{}{}) // The evidence keeps.
		return false
	}
	if _, held := node.Holder(tunerLease); !held {
		return false
	}
	replies := askOthers[map[string]evidence](d, 0, evidenceMethod, struct{}{})
	for _, c := range d.acquireAll("") {
		d.tuner.mu.Lock()
		for _, reply := range replies {
			w := d.workloadOf(c)
			for _, wished := range reply[c.id].Wishes {
				w.add(wished.Wish, wished.Cost).samples += wished.Samples - 1
			}
			for name, at := range reply[c.id].Used {
				w.used[name] = slices.MaxFunc([]time.Time{w.used[name], at}, time.Time.Compare)
			}
		}
		d.tuner.mu.Unlock()
		c.release()
	}
	return true
}

// takeEvidence hands over this node's evidence, by the ID of its collection.
func (d *DB) takeEvidence() map[string]evidence {
	all := map[string]evidence{}
	for _, c := range d.acquireAll("") {
		e := evidence{Used: map[string]time.Time{}}
		if c.broken == nil {
			snapshot := c.shards.Local()
			for _, x := range exec.LayoutOf(snapshot).Indexes {
				e.Used[x.Stored.Name] = x.LastUsed()
			}
			snapshot.Release()
		}
		d.tuner.mu.Lock()
		if w := d.tuner.workloads[c]; w != nil {
			for _, wished := range w.wishes {
				e.Wishes = append(e.Wishes, sentWish{wished.Wish, wished.cost, wished.samples})
			}
			clear(w.wishes)
			e.Used[exec.PrimaryIndex] = w.used[exec.PrimaryIndex]
		}
		d.tuner.mu.Unlock()
		all[c.id] = e
		c.release()
	}
	return all
}

// clusterAdvice is [Session.Advice] from the node that tunes.
func (s *Session) clusterAdvice(ctx context.Context) ([]Advice, error) {
	holder, elsewhere := s.db.tunerElsewhere()
	if !elsewhere {
		return s.Advice(), s.Check()
	}
	all, err := cluster.Ask[[]Advice](ctx, s.db.opts.Cluster, holder, adviceMethod, struct{}{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(a Advice) bool { return !s.seesTuning(Name{Workspace: a.Workspace, Name: a.Collection}) }), s.Check()
}
