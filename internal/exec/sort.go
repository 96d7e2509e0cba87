package exec

import (
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/vector"
)

// unlimited is a number of rows that no result reaches, and small enough to add to another.
const unlimited = math.MaxInt / 4

// count evaluates LIMIT or OFFSET.
func (r *run) count(e *expr.Node, clause string, absent int) (int, error) {
	if e == nil {
		return absent, nil
	}
	v, err := expr.Constant(e, &r.Env)
	if err != nil || v.IsNull() {
		return absent, err
	}
	n, ok := v.ExactInt()
	if !ok || n < 0 {
		return 0, fault.New(fault.Query, "%s needs a whole number that is not negative, but got %s", clause, v)
	}
	return int(min(n, unlimited)), nil
}

// sort takes a nil read unless it is a [leanSort].
func (r *run) sort(n *plan.Sort, read []bool, open opener) error {
	limit, err := r.count(n.Limit, "LIMIT", unlimited)
	if err != nil {
		return err
	}
	offset, err := r.count(n.Offset, "OFFSET", 0)
	if err != nil || limit == 0 {
		return err
	}
	if n.Early {
		offset, limit = 0, offset+limit
	}
	if len(n.Keys) == 0 {
		return r.cut(n.Input, offset, limit, open)
	}

	var sorters []*sorter
	err = r.sortInput(n, offset+limit, func() sink {
		sorters = append(sorters, r.newSorter(n, offset+limit, read))
		return sorters[len(sorters)-1].add
	})
	if err != nil || len(sorters) == 0 {
		return err
	}
	all, bytes := sorters[0], 0
	for _, s := range sorters {
		bytes += s.bytes
	}
	defer all.retire()
	if slices.ContainsFunc(sorters, func(s *sorter) bool { return s.runs != nil }) || !r.hold(&all.lease, bytes) {
		return r.mergeRuns(sorters, offset, limit, open())
	}
	for _, s := range sorters[1:] {
		all.absorb(s)
	}
	rows, next := all.best(), open()
	rows = rows[min(offset, len(rows)):]
	return r.batches(len(rows), func(first, n int) error {
		all.sending = rows[first : first+n]
		all.out.Defer(n, len(all.places), all)
		return next(&all.out)
	})
}

// cut passes on a window of its input's rows and then stops the input.
func (r *run) cut(input plan.Node, offset, limit int, open opener) error {
	enough := errors.New("enough rows")
	var mu sync.Mutex
	var window vector.Batch
	var rows []uint32
	next := open()
	err := r.node(input, func() sink {
		return func(b *vector.Batch) error {
			mu.Lock()
			defer mu.Unlock()
			skip := min(offset, b.N)
			n := min(limit, b.N-skip)
			offset, limit = offset-skip, limit-n
			if n > 0 {
				rows = vector.Sequence(rows, skip, n)
				if n < b.N {
					window.Select(b, rows)
					b = &window
				}
				if err := next(b); err != nil {
					return err
				}
			}
			if limit == 0 {
				return enough
			}
			return nil
		}
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}
