package db

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
)

const (
	// What it costs, for each document, to build an index and to sort. Queries must have spent as much.
	indexCost = 100 * time.Nanosecond
	orderCost = time.Microsecond
	// minSamples keeps a query that is run once or twice from changing anything.
	minSamples = 5

	maxTunedIndexes = 4
	diskShare       = 5        // Tuned indexes together take at most one part in so many of their collection's size,
	diskFloor       = 64 << 20 // or so many bytes if that is more, since narrow rows can be stored in a few bits each.
	minRowsPerCell  = 16       // An index with more cells would be little quicker than a scan.
	maxTrials       = 12       // Indexes that one review builds for one segment, to measure them.
	trialRest       = 3        // After each, it rests so many times as long.
)

// review is one weighing of a collection's workload.
type review struct {
	db         *DB
	ctx        context.Context
	collection *collection
	now        time.Time

	wishes    []weighed // The costliest first.
	documents int64
	room      float64 // The share of the collection's size that new indexes may take.
	indexes   int     // Those that are tuned.
	trials    int
}

// weighed is a copy of a wish, which can be read without the lock.
type weighed struct {
	wish
	live *wish
}

func (v *review) locked(fn func(*workload)) {
	v.db.tuner.mu.Lock()
	defer v.db.tuner.mu.Unlock()
	fn(v.db.workloadOf(v.collection))
}

func (v *review) run() error {
	snapshot := v.collection.shards.Local()
	defer snapshot.Release()
	v.locked(func(w *workload) {
		halvings := v.now.Sub(w.aged) / evidenceLife
		w.aged = w.aged.Add(halvings * evidenceLife)
		for _, wished := range w.wishes {
			wished.cost >>= max(halvings, 0)
			v.wishes = append(v.wishes, weighed{*wished, wished})
		}
	})
	slices.SortFunc(v.wishes, func(a, b weighed) int {
		return cmp.Or(cmp.Compare(b.cost, a.cost), slices.Compare(a.Keys, b.Keys), slices.Compare(a.Calls, b.Calls))
	})

	var size int64
	for _, part := range snapshot.Parts {
		size += part.Table.Size()
	}
	v.documents, v.room = snapshot.Documents(), max(1.0/diskShare, diskFloor/float64(max(size, 1)))
	for _, state := range snapshot.Indexes() {
		if state.Tuned {
			v.room -= float64(state.Bytes) / float64(max(size, 1))
		}
		if state.Tuned && state.Built < state.Segments { // One thing at a time, and its size is not known yet.
			return nil
		}
	}
	for _, x := range exec.LayoutOf(snapshot).Indexes {
		if x.Stored.Tuned {
			if err := v.keepOrDrop(x); err != nil {
				return err
			}
		}
	}
	if largest := exec.Largest(snapshot); largest != nil {
		if made, err := v.chooseIndex(largest); made || err != nil {
			return err
		}
	}
	return v.chooseOrder()
}

// lastUse returns when something was last of use, given a time at which it was. What happened before the server started
// is not known.
func (v *review) lastUse(name string, used time.Time) (last time.Time) {
	v.locked(func(w *workload) {
		last = slices.MaxFunc([]time.Time{w.used[name], used, v.db.started}, time.Time.Compare)
		w.used[name] = last
	})
	return last
}

func (v *review) keepOrDrop(x *exec.Aggregating) error {
	if v.now.Sub(v.lastUse(x.Stored.Name, x.LastUsed())) < tenure {
		v.indexes++
		return nil
	}
	if err := v.db.admin.DropIndex(v.ctx, exec.AggregatingKind, Name{Workspace: v.collection.name().Workspace, Name: x.Stored.Name}); err != nil {
		return err
	}
	v.advise("dropped", x.Stored, "no query used it for %d days", tenure/(24*time.Hour))
	return nil
}

// chooseIndex makes an index for the costliest wish that has paid for one, and for as many others as it can take in.
func (v *review) chooseIndex(largest *segment.Table) (made bool, err error) {
	open := slices.DeleteFunc(slices.Clone(v.wishes), func(w weighed) bool { return w.Calls == nil || v.now.Before(w.settled) })
	var total wish
	for _, w := range open {
		total.cost += w.cost
	}
	price := time.Duration(v.documents) * indexCost
	if total.cost < price {
		return false, nil
	}
	total.cost = 0
	var served []weighed
	for _, w := range open {
		if served == nil && w.samples < minSamples || v.trials == maxTrials {
			continue
		}
		keys, calls := union(total.Keys, w.Keys), union(total.Calls, w.Calls)
		if len(keys) > len(total.Keys) || len(calls) > len(total.Calls) {
			if why := v.try(exec.AggregatingOf(keys, calls), largest); v.ctx.Err() != nil {
				return false, v.ctx.Err()
			} else if why != "" {
				if served == nil {
					v.settle(w)
					v.advise("declined", exec.AggregatingOf(keys, calls), "%s", why)
				}
				continue
			}
		}
		total.Keys, total.Calls, total.cost, served = keys, calls, total.cost+w.cost, append(served, w)
	}
	if served == nil {
		return false, nil
	}
	def := exec.AggregatingOf(total.Keys, total.Calls)
	def.Name, def.Tuned = fmt.Sprintf("tuned_%.8s_%.8s", v.collection.id, def.Key()), true
	v.settle(served...)
	if err := v.db.admin.CreateIndex(v.ctx, v.collection.name(), def); err != nil {
		return false, err
	}
	v.lastUse(def.Name, v.now)
	v.advise("created", def, "%d kinds of query that it answers took about %v of CPU time", len(served), total.cost.Round(time.Millisecond))
	v.locked(func(*workload) {
		for _, w := range served {
			w.live.cost = 0 // So that they do not ask for an order too.
		}
		v.db.reviewIn(reviewDelay)
	})
	return true, nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (v *review) settle(wishes ...weighed) {
	v.locked(func(*workload) {
		for _, w := range wishes {
			w.live.settled = v.now.Add(tenure)
		}
	})
}

// try builds an index for one segment, and returns why it would not do, if so.
func (v *review) try(def index.Definition, table *segment.Table) (why string) {
	x, err := exec.CompileAggregating(def)
	switch {
	case v.indexes >= maxTunedIndexes:
		return fmt.Sprintf("the collection has %d tuned indexes already", maxTunedIndexes)
	case err != nil:
		return err.Error()
	}
	v.trials++
	var job cpu.Job
	began := time.Now()
	job.Start()
	cells, bytes, ok := x.Measure(table, func() error { return job.Pace(v.ctx) })
	if worked := time.Since(began) - job.End(); !v.db.opts.Manual {
		select {
		case <-time.After(trialRest * worked):
		case <-v.ctx.Done():
		}
	}
	switch {
	case !ok || cells*minRowsPerCell > table.Rows():
		return "its keys have too many combinations, or fail for some document"
	case float64(bytes) > v.room*float64(table.Size()):
		return fmt.Sprintf("tuned indexes would take more than both %d MiB and %d%% of the collection's size", diskFloor>>20, 100/diskShare)
	}
	return ""
}

// chooseOrder sorts by the field that scattered filters have cost the most. An order that is in use stays, whatever else
// is wished for: its own queries are cheap by now, so comparing costs would only swap the two back and forth.
func (v *review) chooseOrder() error {
	rules := v.collection.definition().Rules
	var held time.Time
	v.locked(func(w *workload) { held = w.orderHeld })
	if v.now.Before(held) || rules.Order != "" && (!rules.OrderTuned || v.now.Sub(v.lastUse(exec.PrimaryIndex, time.Time{})) < tenure) {
		return nil
	}
	first, cost := costliest(v.wishes, func(w *weighed) []string { return slices.Concat(w.Equal, w.Ranged) })
	if first == "" || cost < time.Duration(v.documents)*orderCost {
		return nil
	}
	order := first
	if second, _ := costliest(v.wishes, func(w *weighed) []string {
		if !slices.Contains(w.Equal, first) {
			return nil
		}
		return slices.DeleteFunc(slices.Concat(w.Equal, w.Ranged), func(field string) bool { return field == first })
	}); second != "" {
		order += ", " + second
	}
	changed := false
	_, err := v.db.admin.redefine(v.ctx, v.collection.name(), func(entry *catalog.Collection) error {
		if r := &entry.Rules; entry.ID == v.collection.id && !r.Untuned && (r.Order == "" || r.OrderTuned) {
			r.Order, r.OrderTuned, changed = order, true, true
		}
		return nil
	})
	if err == nil && changed {
		v.locked(func(w *workload) { w.orderHeld = v.now.Add(tenure) })
		v.advise("created", orderDefinition(order), "queries that filter on its first field took about %v of CPU time", cost.Round(time.Millisecond))
	}
	return err
}

// costliest returns the field whose wishes have cost the most, among those that were wished for often enough.
func costliest(wishes []weighed, fields func(*weighed) []string) (best string, cost time.Duration) {
	totals := map[string]wish{}
	for i := range wishes {
		for _, field := range fields(&wishes[i]) {
			totals[field] = wish{cost: totals[field].cost + wishes[i].cost, samples: totals[field].samples + wishes[i].samples}
		}
	}
	for _, field := range slices.Sorted(maps.Keys(totals)) {
		if total := totals[field]; total.samples >= minSamples && total.cost > cost {
			best, cost = field, total.cost
		}
	}
	return best, cost
}

func (v *review) advise(action string, def index.Definition, reason string, args ...any) {
	a := newAdvice(action, def, fmt.Sprintf(reason, args...))
	a.At = v.now
	v.db.opts.Logger.Info("self-tuning", "collection", v.collection.name().String(), "action", action, "kind", a.Kind)
	v.locked(func(w *workload) { w.advice = append(w.advice[max(len(w.advice)+1-maxAdvice, 0):], a) })
}
