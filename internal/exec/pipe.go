package exec

import (
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func (r *run) values(n *plan.Values, open opener) error {
	columns := make([]vector.Vector, n.Columns)
	for _, row := range n.Rows {
		for i, e := range row {
			v, err := expr.Constant(e, &r.Env)
			if err != nil {
				return err
			}
			columns[i].Push(v)
		}
	}
	return r.emit(columns, vector.Sequence(nil, 0, len(n.Rows)), open)
}

// sieve narrows batches to the rows that meet a condition.
type sieve struct {
	condition *expr.Program
	narrowed  vector.Batch
}

// apply returns the batch of the rows that pass, which is nil if none does, and those rows, which are nil if all do.
func (s *sieve) apply(b *vector.Batch) (*vector.Batch, []uint32, error) {
	rows, err := s.condition.Filter(b)
	switch {
	case err != nil || len(rows) == 0:
		return nil, nil, err
	case len(rows) == b.N:
		return b, nil, nil
	}
	s.narrowed.Select(b, rows)
	return &s.narrowed, rows, nil
}

func (r *run) filter(n *plan.Filter, open opener) error {
	return r.node(n.Input, func() sink {
		s, next := sieve{condition: expr.Compile(n.Cond, &r.Env)}, open()
		return func(b *vector.Batch) error {
			b, _, err := s.apply(b)
			if b == nil {
				return err
			}
			return next(b)
		}
	})
}

func (r *run) project(n *plan.Project, open opener) error {
	if n = r.lean(n); keepsColumns(n) {
		return r.node(n.Input, open)
	}
	return r.node(n.Input, func() sink {
		exprs, next := r.compile(n.Exprs), open()
		var out vector.Batch
		return func(b *vector.Batch) error {
			columns, err := exprs.eval(b)
			if err != nil {
				return err
			}
			out.Hold(b.N, columns...)
			return next(&out)
		}
	})
}

// keepsColumns reports whether a projection gives its input's columns as they are.
func keepsColumns(n *plan.Project) bool {
	for i, e := range n.Exprs {
		if e.Op != expr.Column || e.Index != i {
			return false
		}
	}
	return len(n.Exprs) == n.Input.Width()
}

// unnester is the rows that some elements of computed arrays give.
type unnester struct {
	input     *vector.Batch
	parents   []uint32
	elements  []value.Value
	positions []int64
	picked    []uint32
}

// Fill implements [vector.Source].
func (u *unnester) Fill(column int, rows []uint32, out *vector.Vector) {
	if column < u.input.Width() {
		out.Take(u.input.Column(column), vector.Compose(u.parents, rows, &u.picked))
		return
	}
	if rows == nil {
		u.picked = vector.Sequence(u.picked, 0, len(u.parents))
		rows = u.picked
	}
	if column > u.input.Width() {
		out.Reset(value.Int, len(rows))
		vector.Gather(out.Words, u.positions, rows)
		return
	}
	out.Blank(len(rows))
	for i, row := range rows {
		out.Set(i, u.elements[row])
	}
	out.Hoist()
}

func (r *run) unnest(n *plan.Unnest, open opener) error {
	return r.node(n.Input, func() sink {
		program, next := expr.Compile(n.Array, &r.Env), open()
		var u unnester
		var out vector.Batch
		flush := func() error {
			if err := r.pace(); err != nil || len(u.parents) == 0 {
				return err
			}
			out.Defer(len(u.parents), n.Width(), &u)
			err := next(&out)
			u.parents, u.elements, u.positions = u.parents[:0], u.elements[:0], u.positions[:0]
			return err
		}
		return func(b *vector.Batch) error {
			arrays, err := program.Eval(b)
			if err != nil {
				return err
			}
			u.input = b
			for row := range b.N {
				array := arrays.Value(row)
				if array.Kind() != value.Array {
					continue
				}
				for i, element := range array.Elems() {
					u.parents, u.elements = append(u.parents, uint32(row)), append(u.elements, element)
					if u.positions = append(u.positions, int64(i+1)); len(u.parents) < vector.Size {
						continue
					}
					if err := flush(); err != nil {
						return err
					}
				}
			}
			return flush()
		}
	})
}
