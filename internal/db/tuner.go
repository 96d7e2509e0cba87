package db

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// Self-tuning samples queries by the CPU time that they take, and adds up that time for each layout that would have
// saved it. A layout is built once it would have paid for itself, so a mistake costs no more than was already spent.
const (
	// sampleEvery is how much CPU time passes, on average, between two queries that are looked at.
	sampleEvery = 10 * time.Millisecond
	// reviewDelay is how long evidence collects before it is weighed.
	reviewDelay = 5 * time.Second
	// evidenceLife is the time in which evidence loses half its weight.
	evidenceLife = 24 * time.Hour
	// tenure is how long an unused layout is kept, and how long one that was refused or dropped by hand stays away.
	tenure = 7 * 24 * time.Hour

	minTunedDocuments = 50_000
	maxWishes         = 256 // Of one collection.
	maxAdvice         = 64  // Likewise.
)

// tuner is the state of self-tuning. It has a goroutine only during a review.
type tuner struct {
	mu        sync.Mutex
	workloads map[*collection]*workload
	timer     *time.Timer
	due       time.Time

	reviewing sync.Mutex
}

// workload is what is known of one collection's queries. It is guarded by tuner.mu.
type workload struct {
	wishes    map[string]*wish
	used      map[string]time.Time // When each tuned index, and the order, was last known to be of use.
	orderHeld time.Time            // No order is chosen before then.
	aged      time.Time
	advice    []Advice
}

// wish is a layout that some queries would have liked, with the time that they took.
type wish struct {
	exec.Wish
	cost    time.Duration
	samples int
	settled time.Time // It asks for no index before then.
}

func (d *DB) startTuner() {
	d.tuner.workloads = map[*collection]*workload{}
	if d.opts.SelfTuning {
		d.tuner.mu.Lock()
		defer d.tuner.mu.Unlock()
		d.reviewIn(tenure)
	}
}

// reviewIn arranges for a review, unless one comes sooner. The caller holds d.tuner.mu.
func (d *DB) reviewIn(delay time.Duration) {
	t, due := &d.tuner, time.Now().Add(delay)
	if d.opts.Manual || !t.due.IsZero() && t.due.Before(due) {
		return
	}
	if t.due = due; t.timer != nil {
		t.timer.Reset(delay)
		return
	}
	t.timer = time.AfterFunc(delay, func() { d.lifetime.spawn(func() { d.review(d.lifetime.ctx, time.Now()) }) })
	context.AfterFunc(d.lifetime.ctx, func() { t.timer.Stop() })
}

// workloadOf is called with d.tuner.mu held.
func (d *DB) workloadOf(c *collection) *workload {
	t := &d.tuner
	if t.workloads[c] == nil {
		t.workloads[c] = &workload{wishes: map[string]*wish{}, used: map[string]time.Time{}, aged: time.Now()}
		context.AfterFunc(c.listed, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.workloads, c)
		})
	}
	return t.workloads[c]
}

// observe tells self-tuning of a query that has run. For most, it costs one random number.
func (r *run) observe(p prepared, snapshots []*shard.Snapshot, env expr.Env, spent time.Duration, err error) {
	d := r.db
	if !d.opts.SelfTuning || spent < sampleEvery && !d.opts.Manual && rand.N(sampleEvery) >= spent ||
		p.Explain || err != nil && fault.KindOf(err) != fault.Timeout {
		return
	}
	wishes := exec.Wishes(p.Plan, snapshots, new(env))
	d.tuner.mu.Lock()
	defer d.tuner.mu.Unlock()
	for _, wished := range wishes {
		c := p.opened[wished.Source].(*pin).collection
		if c == nil || c.definition().Rules.Untuned || snapshots[wished.Source].Documents() < minTunedDocuments {
			continue
		}
		w := d.workloadOf(c)
		if wished.UsesOrder {
			w.used[exec.PrimaryIndex] = r.started
		}
		if wished.Calls != nil || wished.Equal != nil || wished.Ranged != nil {
			w.add(wished, max(spent, sampleEvery)/time.Duration(len(wishes)))
			d.reviewIn(reviewDelay)
		}
	}
}

func (w *workload) add(wished exec.Wish, cost time.Duration) *wish {
	key := strings.Join(slices.Concat(wished.Keys, wished.Calls, []string{"="}, wished.Equal, []string{"<"}, wished.Ranged), "\x00")
	found := w.wishes[key]
	if found == nil {
		if len(w.wishes) == maxWishes {
			delete(w.wishes, slices.MinFunc(slices.Collect(maps.Keys(w.wishes)), func(a, b string) int {
				return cmp.Compare(w.wishes[a].cost, w.wishes[b].cost)
			}))
		}
		found = &wish{Wish: wished}
		w.wishes[key] = found
	}
	found.cost += cost
	found.samples++
	return found
}

// Tune weighs now what self-tuning has seen, as if it were the given time.
func (s *Session) Tune(ctx context.Context, now time.Time) error {
	if err := s.allow(auth.UpdateCollection, ""); err != nil {
		return err
	}
	if s.db.opts.SelfTuning {
		s.db.review(ctx, now)
	}
	return ctx.Err()
}

func (d *DB) review(ctx context.Context, now time.Time) {
	t := &d.tuner
	t.reviewing.Lock()
	defer t.reviewing.Unlock()
	t.mu.Lock()
	t.due = time.Time{}
	d.reviewIn(tenure / 7)
	t.mu.Unlock()
	if !d.gatherEvidence(ctx) {
		return
	}
	for _, c := range d.acquireAll("") {
		if c.broken == nil && ctx.Err() == nil && !c.definition().Rules.Untuned {
			err := fault.Guard((&review{db: d, ctx: ctx, collection: c, now: now}).run)
			if err != nil && ctx.Err() == nil {
				d.opts.Logger.Warn("self-tuning failed", "collection", c.name().String(), "error", err)
			}
		}
		c.release()
	}
}
