package exec

import (
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/exec/spill"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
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

	exprs := make([]*expr.Node, len(n.Keys))
	for i, key := range n.Keys {
		exprs[i] = key.Expr
	}
	var sorters []*sorter
	err = r.sortInput(n, offset+limit, func() sink {
		s := &sorter{run: r, lease: r.Memory.Lease(), order: order{keys: n.Keys}, exprs: r.compile(exprs), wanted: offset + limit, read: read}
		s.kept = make([]vector.Vector, len(n.Keys)+n.Width())
		sorters = append(sorters, s)
		return s.add
	})
	if err != nil || len(sorters) == 0 {
		return err
	}
	all, bytes := sorters[0], 0
	for _, s := range sorters {
		bytes += s.bytes
	}
	defer r.leases.release(&all.lease)
	if slices.ContainsFunc(sorters, func(s *sorter) bool { return s.runs != nil }) || !r.hold(&all.lease, bytes) {
		return r.mergeRuns(n, sorters, offset, limit, open())
	}
	for _, s := range sorters[1:] {
		for i := range s.kept {
			all.kept[i].Append(&s.kept[i])
		}
		s.forget()
	}
	rows := all.best()
	return r.emit(all.kept[len(n.Keys):], rows[min(offset, len(rows)):], open)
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

// sorter keeps the rows that may be among the first wanted of those it has seen.
type sorter struct {
	*run
	order
	exprs  programs
	wanted int
	read   []bool

	kept   []vector.Vector // The keys, then the columns.
	spare  []vector.Vector
	cutoff []value.Value // The keys of the last wanted row, once there is one.

	flat   vector.Vector
	rows   []uint32
	picked vector.Batch

	bytes int // That kept holds, and that sorting it takes.
	lease memory.Lease
	runs  []*spill.Run // Of rows in order, shaped like kept.
}

// sortBytes is what sorting takes for each row.
const sortBytes = 32

func (s *sorter) add(b *vector.Batch) error {
	keys, err := s.exprs.eval(b)
	if err != nil {
		return err
	}
	if s.cutoff != nil {
		s.rows = s.before(s.cutoff, keys, s.rows[:0])
	} else {
		s.rows = vector.Sequence(s.rows, 0, b.N)
	}
	if len(s.rows) == 0 {
		return nil
	}
	if len(s.rows) > s.wanted {
		s.rows = s.first(s.wanted, s.rows, keys)
	}
	s.picked.Select(b, s.rows)
	for i := range s.kept {
		column := &s.flat
		if i < len(keys) {
			column.Take(keys[i], s.rows)
		} else if s.read != nil && !s.read[i-len(keys)] {
			column.Take(keys[0], s.rows)
		} else {
			column = s.picked.Column(i - len(keys))
		}
		s.kept[i].Append(column)
		s.bytes += batchBytes([]*vector.Vector{column})
	}
	s.bytes += sortBytes * len(s.rows)
	if n := s.kept[0].N; n >= 2*s.wanted || n >= s.wanted && s.cutoff == nil {
		s.tighten()
	}
	if !s.hold(&s.lease, s.bytes) {
		return s.spill()
	}
	return nil
}

// best returns the wanted rows of s.kept, in order.
func (s *sorter) best() []uint32 {
	keys := make([]*vector.Vector, len(s.keys))
	for i := range keys {
		keys[i] = &s.kept[i]
	}
	s.rows = vector.Sequence(s.rows, 0, s.kept[0].N)
	return s.first(s.wanted, s.rows, keys)
}

// tighten drops the rows that cannot be wanted, and sets the cutoff.
func (s *sorter) tighten() {
	rows := s.best()
	s.cutoff = vector.Resize(s.cutoff, len(s.keys))
	for i := range s.cutoff {
		s.cutoff[i] = s.kept[i].Value(int(rows[len(rows)-1])).Clone()
	}
	if len(rows) == s.kept[0].N {
		return
	}
	s.spare, s.bytes = vector.Resize(s.spare, len(s.kept)), s.bytes/s.kept[0].N*len(rows)
	for i := range s.kept {
		s.flat.Take(&s.kept[i], rows)
		s.spare[i].Reset(value.Undefined, 0)
		s.spare[i].Append(&s.flat)
	}
	s.kept, s.spare = s.spare, s.kept
}
