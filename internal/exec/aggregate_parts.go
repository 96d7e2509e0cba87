package exec

import (
	"runtime"
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// A table of very many groups misses the cache at every row, is copied as it grows, and must be merged with the other
// goroutines' at the end. So once new groups keep coming, an aggregation puts its rows on a shelf instead. Each part of
// the shelves is then grouped on its own, on any core, in a small table that is used again for the next.

// Rows are shelved once there are manyGroups, if one row in newGroupShare has been making another. Tests lower the first.
var manyGroups = 1 << 16

const (
	newGroupShare = 8

	// One goroutine's shelf takes at most maxShelved, and all together one part in shelvedShare of the query's memory.
	// Rows after that go to the table.
	maxShelved   = 512 << 20
	shelvedShare = 4
)

// shelving is what the shelves of one aggregate share.
type shelving struct {
	once sync.Once
	// vocabularies turn the keys that come as a dictionary's strings into ints, which are quicker to copy and to hash.
	vocabularies []*group.Vocabulary
}

// backlog is what one goroutine has shelved.
type backlog struct {
	coders  coders
	rows    shelf // Keys and arguments.
	states  shelf // Keys and partial states.
	columns []*vector.Vector
	full    bool
	lease   memory.Lease
}

// openBacklog makes a's backlog if it has none, given some keys as a sample.
func (a *aggregation) openBacklog(keys []*vector.Vector) *backlog {
	if a.backlog != nil {
		return a.backlog
	}
	shared := &a.node.shelving
	shared.once.Do(func() {
		shared.vocabularies = make([]*group.Vocabulary, len(keys))
		for i, key := range keys {
			if lease := a.Memory.Lease(); key.Dict != nil && key.Kind == value.String && (i >= len(a.coders) || a.coders[i] == nil) {
				shared.vocabularies[i] = group.NewVocabulary(true, func(bytes int) bool { return a.hold(&lease, bytes) })
			}
		}
	})
	a.backlog = &backlog{coders: newCoders(shared.vocabularies), lease: a.Memory.Lease()}
	return a.backlog
}

// put shelves keys and some other columns.
func (l *backlog) put(on *shelf, keys, others []*vector.Vector) {
	l.columns = append(l.coders.encode(append(l.columns[:0], keys...)), others...)
	on.add(l.columns, len(keys))
}

// shelves reports whether the next batch should go to the shelf.
func (a *aggregation) shelves(rows int) bool {
	if a.backlog != nil {
		return !a.backlog.full
	}
	if a.groups == nil || a.splits > 0 {
		return false
	}
	groups, lately := a.groups.Len(), a.lately
	if a.lately.rows += rows; groups < manyGroups/2 {
		a.lately = growth{groups: groups}
	}
	if groups < manyGroups || groups < 3*lately.groups/2 {
		return false
	}
	a.lately = growth{groups: groups}
	return (groups-lately.groups)*newGroupShare > lately.rows && !a.groups.Dense() &&
		!slices.ContainsFunc(a.node.Calls, func(c plan.AggregateCall) bool { return c.Filter != nil && !c.Distinct })
}

// growth is how many groups there were, so many rows ago.
type growth struct{ groups, rows int }

// shelve puts a batch on the shelf, unless an argument would be slow to copy.
func (a *aggregation) shelve(keys []*vector.Vector, b *vector.Batch) (done bool, err error) {
	args := a.args[:0]
	for i := range a.calls {
		if c := &a.calls[i]; c.seen == nil {
			some, err := c.args.eval(b)
			if err != nil {
				return false, err
			}
			args = append(args, some...)
		}
	}
	if a.args = args; slices.ContainsFunc(args, func(v *vector.Vector) bool { return !v.Kind.IsWord() && !v.Kind.IsNull() && v.Kind != vector.Mixed }) {
		return false, nil
	}
	l := a.openBacklog(keys)
	l.put(&l.rows, keys, args)
	limit := min(maxShelved, int(a.Memory.Limit()/shelvedShare)/runtime.GOMAXPROCS(0))
	l.full = !a.charge(&l.lease, l.rows.bytes) || l.rows.bytes > limit
	return true, nil
}

// addShelved folds in a page of keys and arguments.
func (a *aggregation) addShelved(columns []*vector.Vector) error {
	groups, args := a.find(columns[:len(a.node.Keys)]), columns[len(a.node.Keys):]
	for i, spec := range a.node.Calls {
		if spec.Distinct {
			continue
		}
		if err := a.calls[i].state.Add(len(groups), groups, args[:len(spec.Args)]); err != nil {
			return err
		}
		args = args[len(spec.Args):]
	}
	return a.pace()
}

// unshelve moves a's rows from the shelf to its table, from which they can spill.
func (a *aggregation) unshelve() error {
	l := a.backlog
	if l == nil {
		return nil
	}
	a.backlog = nil
	defer a.leases.release(&l.lease)
	l.rows.close()
	decoded := make([]vector.Vector, len(a.node.Keys))
	for part := range shelfParts {
		err := l.rows.take(part, func(columns []*vector.Vector) error {
			l.columns = append(l.columns[:0], columns...)
			for i := range decoded {
				l.columns[i] = l.coders.decode(i, columns[i], &decoded[i])
			}
			if err := a.addShelved(l.columns); err != nil {
				return err
			}
			return a.fit()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// shelveGroups moves a's groups to the shelf.
func (a *aggregation) shelveGroups() error {
	err := a.eachState(func(keys, states []*vector.Vector) error {
		l := a.openBacklog(keys)
		l.put(&l.states, keys, states)
		return nil
	})
	if l := a.backlog; l != nil {
		l.rows.close()
		l.states.close()
	}
	a.forget()
	return err
}

// concludeInParts groups and sends each part of the goroutines' shelves.
func (r *run) concludeInParts(all []*aggregation, open opener) error {
	err := r.share(len(all), func() func(int) error { return func(i int) error { return all[i].shelveGroups() } })
	if err != nil {
		return err
	}
	var backlogs []*backlog
	for _, a := range all {
		if a.backlog != nil {
			backlogs = append(backlogs, a.backlog)
			defer r.leases.release(&a.backlog.lease)
		}
	}
	n := all[0].node
	whole := &grouping{Aggregate: n.Aggregate, keys: slices.Clone(n.shelving.vocabularies), partial: n.partial}
	for i, v := range whole.keys {
		if v != nil {
			v.Seal()
		} else if i < len(n.keys) {
			whole.keys[i] = n.keys[i]
		}
	}
	var workers []*aggregation
	defer func() {
		for _, a := range workers {
			a.free()
			r.leases.release(&a.lease)
		}
	}()
	return r.share(shelfParts, func() func(int) error {
		a, next := r.newAggregation(whole, 0), open()
		workers = append(workers, a)
		return func(part int) error {
			a.clear()
			for _, l := range backlogs {
				if err := l.states.take(part, a.addStates); err != nil {
					return err
				}
				if err := l.rows.take(part, a.addShelved); err != nil {
					return err
				}
			}
			a.charge(&a.lease, a.bytes())
			return a.finish(next)
		}
	})
}
