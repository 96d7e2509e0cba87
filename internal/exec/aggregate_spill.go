package exec

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// An aggregation that runs out of memory writes its groups' keys and partial states to disk, split by key, and starts
// afresh. Each part is then combined on its own.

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
	defer a.leases.release(&a.lease)
	defer a.forget()
	return a.eachState(func(keys, states []*vector.Vector) error {
		columns := slices.Concat(keys, states)
		return a.spilled.write(keys, columns, columns[0].N, value.Hash)
	})
}

func (r *run) concludeSpilled(parts []*aggregation, open opener) error {
	n, splits := parts[0].node, parts[0].splits
	var splitters []*splitter
	for _, a := range parts {
		if err := a.unshelve(); err != nil {
			return err
		}
		if err := a.spill(); err != nil {
			return err
		}
		splitters = append(splitters, a.spilled)
	}
	width := len(n.Keys)
	for _, columns := range parts[0].stateWidths() {
		width += columns
	}
	spools, err := r.parts(splitters, width)
	out := sinks{open: open}
	for i := 0; i < len(spools) && err == nil; i++ {
		if spools[i].total == 0 {
			continue
		}
		a := r.newAggregation(n, splits+1)
		var columns []*vector.Vector
		err = r.replay(spools[i], serial(func(b *vector.Batch) error {
			columns = allColumns(columns, b)
			if err := a.addStates(columns); err != nil {
				return err
			}
			return a.fit()
		}))
		if err == nil {
			err = r.conclude([]*aggregation{a}, out.again())
		}
	}
	return err
}
