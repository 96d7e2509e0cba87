package exec

import (
	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/vector"
)

// maxRounds stops a recursive query that never would.
const maxRounds = 1_000_000

// sinks lets several inputs, run one after another, share the sinks of an operator.
type sinks struct {
	open opener
	made []sink
}

// again returns an opener for the next input. The one before must have ended.
func (s *sinks) again() opener {
	used := 0
	return func() sink {
		if used++; used > len(s.made) {
			s.made = append(s.made, s.open())
		}
		return s.made[used-1]
	}
}

func (r *run) union(n *plan.Union, open opener) error {
	out := sinks{open: open}
	for _, input := range n.Inputs {
		if err := r.node(input, out.again()); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) shared(n *plan.Shared, open opener) error {
	rows := r.spools[n]
	if rows == nil {
		rows = r.newSpool(n.Width())
		if err := r.node(n.Input, r.into(rows)); err != nil {
			return err
		}
		r.remember(n, rows)
	}
	return r.replay(rows, open)
}

// remember sets the rows that a node stands for, and frees those it stood for.
func (r *run) remember(n plan.Node, rows *spool) {
	if old := r.spools[n]; old != nil {
		old.free()
	} else if r.spools == nil {
		r.spools = map[plan.Node]*spool{}
	}
	r.spools[n] = rows
}

func (r *run) recursive(n *plan.Recursive, open opener) error {
	var stale []plan.Node
	findReaders(n.Step, n.Previous, map[plan.Node]bool{}, &stale)
	var seen *group.Table
	if n.Distinct {
		seen = group.New(n.Width())
	}
	lease := r.Memory.Lease()
	defer r.leases.release(&lease)
	out, input := sinks{open: open}, n.Seed
	for range maxRounds {
		rows := r.newSpool(n.Width())
		err := r.node(input, r.into(rows))
		if err == nil && seen != nil {
			rows, err = r.unseen(rows, seen)
			if err == nil && !r.hold(&lease, seen.Bytes()) {
				err = r.outOfMemory("a recursive UNION")
			}
		}
		if err != nil || rows.total == 0 {
			return err
		}
		if err := r.replay(rows, out.again()); err != nil {
			return err
		}
		for _, reader := range stale {
			r.remember(reader, nil)
		}
		r.remember(n.Previous, rows)
		input = n.Step
	}
	return fault.New(fault.TooLarge, "the recursive query did not end within %d rounds", maxRounds)
}

// findReaders reports whether a node reads previous, and lists the shared nodes under it that do.
func findReaders(n plan.Node, previous *plan.Previous, known map[plan.Node]bool, shared *[]plan.Node) bool {
	reads, ok := known[n]
	if ok {
		return reads
	}
	reads = n == previous
	for _, input := range inputsOf(n) {
		reads = findReaders(input, previous, known, shared) || reads
	}
	if _, ok := n.(*plan.Shared); ok && reads {
		*shared = append(*shared, n)
	}
	known[n] = reads
	return reads
}

// unseen adds rows to seen, frees them, and returns those that were new to it.
func (r *run) unseen(rows *spool, seen *group.Table) (*spool, error) {
	defer rows.free()
	fresh := r.newSpool(rows.Width())
	keep := r.into(fresh)()
	var columns []*vector.Vector
	var picked []uint32
	var some vector.Batch
	var taken []bool
	return fresh, r.replay(rows, serial(func(b *vector.Batch) error {
		columns, picked = allColumns(columns, b), picked[:0]
		known := seen.Len()
		groups := seen.Add(columns)
		taken = vector.Zeroed(taken, seen.Len()-known)
		for row, g := range groups {
			if i := int(g) - known; i >= 0 && !taken[i] {
				picked, taken[i] = append(picked, uint32(row)), true
			}
		}
		if len(picked) == 0 {
			return nil
		}
		some.Select(b, picked)
		return keep(&some)
	}))
}

func (r *run) expand(n *plan.Expand, open opener) error {
	return r.node(n.Input, func() sink {
		rows, next := make([]programs, len(n.Rows)), open()
		for i, exprs := range n.Rows {
			rows[i] = r.compile(exprs)
		}
		var out vector.Batch
		return func(b *vector.Batch) error {
			for _, row := range rows {
				columns, err := row.eval(b)
				if err != nil {
					return err
				}
				out.Hold(b.N, columns...)
				if err := next(&out); err != nil {
					return err
				}
			}
			return nil
		}
	})
}

var inputsOf = plan.Inputs
