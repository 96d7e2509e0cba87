package exec

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// An aggregation that runs out of memory writes its groups' keys and partial states to disk, split by key, and starts
// afresh. Each part is then combined on its own. The arguments of a DISTINCT call go to a spool instead, where a
// grouping by keys and arguments removes their repeats before they reach any state.

// fit spills the groups if they have outgrown the budget.
func (a *aggregation) fit() error {
	// A table that doubles holds its old and new arrays at once.
	if bytes := a.bytes(); a.hold(&a.lease, bytes+bytes/2) {
		return nil
	}
	return a.spill()
}

func (a *aggregation) hasSpilled() bool { return a.spilled != nil }

func (a *aggregation) spill() (err error) {
	if a.splits == maxSplits {
		return a.outOfMemory("an aggregate")
	}
	if a.spilled == nil {
		if a.spilled, err = a.newSplitter(a.splits); err != nil {
			return err
		}
	}
	for i := range a.calls {
		if c := &a.calls[i]; c.seen != nil && c.seen.Len() > 0 {
			if err := a.spillSeen(c); err != nil {
				return err
			}
		}
	}
	defer a.reset()
	return a.batches(a.len(), func(first, n int) error {
		var keys []*vector.Vector
		if a.groups != nil {
			keys = a.groups.Keys(first, n)
		}
		columns := slices.Clone(keys)
		for i := range a.calls {
			columns = append(columns, a.calls[i].state.Partial(first, n)...)
		}
		return a.spilled.write(keys, columns, n, value.Hash)
	})
}

func (a *aggregation) spillSeen(c *call) error {
	keys := len(a.node.Keys)
	if c.unseen == nil {
		run, err := a.newRun()
		if err != nil {
			return err
		}
		c.unseen = a.newSpool(keys + len(c.args.compiled))
		c.unseen.runs = append(c.unseen.runs, run)
	}
	columns := make([]*vector.Vector, keys)
	for k := range columns {
		columns[k] = new(vector.Vector)
	}
	return a.eachSeen(c, func(groups []uint32, args []*vector.Vector) error {
		for k := range keys {
			a.groups.Key(k, groups, columns[k])
		}
		return a.keep(c.unseen, append(columns[:keys], args...), args[0].N, 0)
	})
}

func (r *run) concludeSpilled(parts []*aggregation, open opener) error {
	n, splits := parts[0].node, parts[0].splits
	var splitters []*splitter
	for _, a := range parts {
		if err := a.spill(); err != nil {
			return err
		}
		splitters = append(splitters, a.spilled)
	}
	first := parts[0]
	for i := range first.calls {
		var unseen plan.Union
		for _, a := range parts {
			if s := a.calls[i].unseen; s != nil {
				unseen.Inputs = append(unseen.Inputs, s)
			}
		}
		if unseen.Inputs != nil {
			if err := first.addDistinct(&first.calls[i], &unseen); err != nil {
				return err
			}
		}
	}

	widths, width := make([]int, len(n.Calls)), len(n.Keys)
	for i := range widths {
		widths[i] = len(first.calls[i].state.Partial(0, 0))
		width += widths[i]
	}
	spools, err := r.parts(splitters, width)
	out := sinks{open: open}
	for i := 0; i < len(spools) && err == nil; i++ {
		if spools[i].total == 0 {
			continue
		}
		a := r.newAggregation(n, splits+1)
		if err = r.replay(spools[i], serial(a.combiner(widths))); err == nil {
			err = r.conclude([]*aggregation{a}, out.again())
		}
	}
	return err
}

// addDistinct folds each distinct row of keys and arguments into a call's state, and spills the result.
func (a *aggregation) addDistinct(c *call, rows plan.Node) error {
	distinct := &plan.Aggregate{Input: rows}
	for i := range rows.Width() {
		distinct.Keys = append(distinct.Keys, &expr.Node{Op: expr.Column, Index: i})
	}
	var columns []*vector.Vector
	err := a.aggregate(distinct, serial(func(b *vector.Batch) error {
		columns = allColumns(columns, b)
		keys := len(a.node.Keys)
		if err := c.addSeen(a.find(columns[:keys]), columns[keys:]); err != nil {
			return err
		}
		return a.fit()
	}))
	if err != nil {
		return err
	}
	return a.spill()
}

// combiner returns a sink for keys and then partial states, of which each call has so many columns.
func (a *aggregation) combiner(widths []int) sink {
	var columns []*vector.Vector
	return func(b *vector.Batch) error {
		columns = allColumns(columns, b)
		groups, partials := a.find(columns[:len(a.node.Keys)]), columns[len(a.node.Keys):]
		for i, width := range widths {
			if err := a.calls[i].state.Combine(groups, partials[:width]); err != nil {
				return err
			}
			partials = partials[width:]
		}
		return a.fit()
	}
}
