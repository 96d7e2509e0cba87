package expr

import (
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// lister is a compiled node whose arrays are wanted for their elements, and so need not be built.
type lister interface {
	// list returns the arrays of each row of the scope. The caller must not change them.
	list(s *scope) (*vector.List, error)
}

func (c compiler) list(n *Node) lister {
	if captured := c.captured(n); captured != nil {
		return &capturedList{capture: capture{lambda: c.lambda}, inner: c.lambda.enclosing.list(captured)}
	}
	if n.Op == Apply && n.Higher.Name == "filter" && !n.isConstant() {
		return &sifter{walk: c.walk(n)}
	}
	return &arrays{arg: c.compile(n).isolated()}
}

// arrays lists the value of any step.
type arrays struct {
	arg    step
	stored vector.List
	built  builtList
}

func (a *arrays) list(s *scope) (*vector.List, error) {
	if a.enter(s) {
		return &a.stored, nil
	}
	v, err := a.arg.eval(s)
	if err != nil {
		return nil, err
	}
	return a.built.of(v)
}

func (a *arrays) enter(s *scope) bool {
	c, ok := a.arg.(column)
	return ok && s.batch.Enter(int(c), &a.stored)
}

// builtList is the memory for listing arrays that are values already.
type builtList struct {
	out    vector.List
	values vector.Values
}

func (b *builtList) of(v *vector.Vector) (*vector.List, error) {
	l := &b.out
	l.Starts, l.Ends, l.Absent = vector.Resize(l.Starts, v.N), vector.Resize(l.Ends, v.N), l.Absent[:0]
	l.Elements, l.Others, b.values = &b.values, true, b.values[:0]
	var last []value.Value
	for row := range v.N {
		var elems []value.Value
		if x := v.Value(row); x.Kind() == value.Array {
			elems = x.Elems()
		} else {
			l.Absent = append(l.Absent, uint32(row))
		}
		// A constant, or a row that a join repeats, is listed once.
		if len(elems) > 0 && (len(elems) != len(last) || &elems[0] != &last[0]) {
			if err := function.FitsBatch(len(b.values) + len(elems)); err != nil {
				return nil, err
			}
			b.values, last = append(b.values, elems...), elems
		}
		l.Starts[row], l.Ends[row] = uint32(len(b.values)-len(elems)), uint32(len(b.values))
	}
	return l, nil
}

// nullify makes some rows of a flat vector null.
func nullify(v *vector.Vector, rows []uint32) *vector.Vector {
	for _, row := range rows {
		v.Set(int(row), value.NewNull())
	}
	return v
}

// length is LENGTH or CARDINALITY of a column. Of stored arrays it reads only the offsets.
type length struct {
	arrays arrays
	other  step // For a column that holds something else.
	out    vector.Vector
}

func (c compiler) length(n *Node) step {
	switch arg := n.Args[0]; {
	case arg.Op == Apply && arg.Higher.Name == "filter" && !arg.isConstant():
		return &count{walk: c.walk(arg)}
	case c.isColumn(arg):
		return &length{arrays: arrays{arg: c.compile(arg).step}, other: c.operation(n).isolated()}
	}
	return nil
}

func (l *length) eval(s *scope) (*vector.Vector, error) {
	list := &l.arrays.stored
	if !l.arrays.enter(s) || list.Others {
		return l.other.eval(s)
	}
	l.out.Reset(value.Int, s.batch.N)
	lengths := l.out.Words
	starts, ends := list.Starts[:len(lengths)], list.Ends[:len(lengths)]
	for row := range lengths {
		lengths[row] = int64(ends[row] - starts[row])
	}
	return nullify(&l.out, list.Absent), nil
}

// contains is ARRAY_CONTAINS of a column and a constant, which compares elements as stored.
type contains struct {
	wanted step
	search step
}

func (c compiler) contains(n *Node) step {
	if !c.isColumn(n.Args[0]) || !n.Args[1].isConstant() {
		return nil
	}
	equal := &Node{Op: Call, Func: function.LookupScalar("="), Args: []*Node{identity.Args[0], n.Args[1]}}
	call := &Node{Args: []*Node{n.Args[0], {Op: Lambda, Index: 1, Args: []*Node{equal}}}}
	return &contains{c.compile(n.Args[1]).isolated(), &search{walk: c.walk(call), decisive: 1, twoValued: true}}
}

func (c *contains) eval(s *scope) (*vector.Vector, error) {
	v, err := c.wanted.eval(s)
	switch {
	case err != nil || v.Kind == value.Null:
		return v, err
	case v.Kind == value.Undefined:
		null := new(vector.Vector)
		null.SetConst(value.NewNull(), v.N)
		return null, nil
	}
	return c.search.eval(s)
}
