package expr

import (
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// scope is the rows that a step works on.
//
// Under TRY a scope is lenient: a row that fails is noted, becomes null and goes on with the others, and the TRY
// nulls it again at the end. So failures cost no second pass, however many there are.
type scope struct {
	batch  *vector.Batch
	parent *scope   // Set if this is some of the parent's rows.
	rows   []uint32 // Of the parent.
	failed *[]uint32
}

func (s *scope) lenient() bool { return s.failed != nil }

// fail notes that a row of a lenient scope failed.
func (s *scope) fail(row uint32) {
	for ; s.parent != nil; s = s.parent {
		row = s.rows[row]
	}
	*s.failed = append(*s.failed, row)
}

// forgives reports whether err makes rows null rather than ending the query. A limit always ends it.
func (s *scope) forgives(err error) bool { return s.lenient() && fault.KindOf(err) == fault.Query }

// failAll is the result of a step whose every row failed with err.
func (s *scope) failAll(out *vector.Vector, err error) (*vector.Vector, error) {
	if !s.forgives(err) {
		return nil, err
	}
	for row := range s.batch.N {
		s.fail(uint32(row))
	}
	out.SetConst(value.NewNull(), s.batch.N)
	return out, nil
}

// subscope is the memory for a narrowed scope. Columns fetched in it last until it is narrowed again.
type subscope struct {
	scope
	selected vector.Batch
}

// narrow returns the scope of some rows of s, which ascend and are not none. *sub is made when first needed.
func (s *scope) narrow(sub **subscope, rows []uint32) *scope {
	if len(rows) == s.batch.N {
		return s
	}
	if *sub == nil {
		*sub = new(subscope)
	}
	n := *sub
	n.rows = append(n.rows[:0], rows...)
	n.selected.Select(s.batch, n.rows)
	n.batch, n.parent, n.failed = &n.selected, s, s.failed
	return &n.scope
}

// try is TRY(arg).
type try struct {
	arg    step
	inner  scope
	failed []uint32
	rows   []uint32
	out    vector.Vector
}

func (t *try) eval(s *scope) (*vector.Vector, error) {
	t.failed = t.failed[:0]
	t.inner = scope{batch: s.batch, failed: &t.failed}
	v, err := t.arg.eval(&t.inner)
	if err != nil || len(t.failed) == 0 {
		return v, err
	}
	if v.Const || v.Dict != nil {
		v.Flat(&t.out)
	} else {
		t.rows = vector.Sequence(t.rows, 0, v.N)
		t.out.Take(v, t.rows)
	}
	for _, row := range t.failed {
		t.out.Set(int(row), value.NewNull())
	}
	return &t.out, nil
}
