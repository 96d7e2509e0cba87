package expr

import (
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// reducer is REDUCE. An element needs the result for the one before, so its batches run across the rows instead: first
// every array's first element, then every second one.
type reducer struct {
	arrays       lister
	initial      step
	fold, finish *lambda // finish may be nil.

	states vector.Values     // Of each row.
	rounds [2]function.Store // Hold the states of odd and of even rounds.
	final  function.Store
	picks  []uint32
	out    vector.Vector
}

func (c compiler) reduce(n *Node) step {
	r := &reducer{arrays: c.list(n.Args[0]), initial: c.compile(n.Args[1]).isolated(), fold: c.compileLambda(n.Args[2])}
	if len(n.Args) > 3 {
		r.finish = c.compileLambda(n.Args[3])
	}
	return r
}

func (r *reducer) eval(s *scope) (*vector.Vector, error) {
	list, err := r.arrays.list(s)
	if err != nil {
		return nil, err
	}
	initial, err := r.initial.eval(s)
	if err != nil {
		return nil, err
	}
	n := s.batch.N
	r.states = vector.Resize(r.states, n)
	for row := range r.states {
		r.states[row] = initial.Value(row)
	}
	r.final.Release()
	if err := r.foldAll(s, list); err != nil {
		return nil, err
	}
	r.states.Read(nil, false, vector.Picks{N: n}, &r.out)
	if l := r.finish; l != nil && len(list.Absent) < n {
		l.begin(s)
		l.owners = without(vector.Sequence(l.owners, 0, n), list.Absent)
		l.pick(0, &r.states, l.owners)
		v, err := l.call()
		if err != nil {
			return nil, err
		}
		r.out.Scatter(v, l.owners)
	}
	nullify(&r.out, list.Absent).Hoist()
	return &r.out, nil
}

// call evaluates the body for the owners and inputs that are set.
func (l *lambda) call() (*vector.Vector, error) {
	if err := l.load(); err != nil {
		return nil, err
	}
	return l.results()
}

func (r *reducer) foldAll(s *scope, list *vector.List) error {
	l := r.fold
	l.begin(s)
	l.owners = vector.Sequence(l.owners, 0, s.batch.N)
	for offset := 0; ; offset++ {
		if l.owners = slices.DeleteFunc(l.owners, func(row uint32) bool { return list.Len(int(row)) <= offset }); len(l.owners) == 0 {
			return nil
		}
		r.picks = vector.Resize(r.picks, len(l.owners))
		for i, row := range l.owners {
			r.picks[i] = list.Element(row, offset)
		}
		l.pick(0, &r.states, l.owners)
		l.pick(1, list.Elements, r.picks)
		v, err := l.call()
		r.rounds[offset%2].Release()
		for i := 0; i < len(l.owners) && err == nil; i++ {
			row, store := l.owners[i], &r.rounds[offset%2]
			if list.Len(int(row)) == offset+1 {
				store = &r.final
			}
			store.Begin()
			r.states[row], err = store.Keep(v.Value(i))
		}
		if err != nil {
			return err
		}
	}
}

// sorter sorts arrays by a lambda that compares two elements. It is a merge sort whose merges advance together, so
// that a batch holds one comparison of each.
type sorter struct {
	elements transform
	*lambda
	reverse bool

	spare       vector.Values
	merges      []merge
	left, right []uint32
}

// merge is what is left of two sorted runs, from left up to middle and from right up to end.
type merge struct{ row, left, middle, right, end, to uint32 }

func (t *sorter) eval(s *scope) (*vector.Vector, error) {
	out, err := t.elements.eval(s)
	if err != nil {
		return nil, err
	}
	t.begin(s)
	values, bounds := t.elements.values, t.elements.bounds
	for width, more := 1, true; more; width *= 2 {
		t.spare, more = append(t.spare[:0], values...), false
		for row := range s.batch.N {
			for left, end := bounds[row], bounds[row+1]; left+width < end; left += 2 * width {
				from, middle := uint32(left), uint32(left+width)
				t.merges, more = append(t.merges, merge{uint32(row), from, middle, middle, uint32(min(left+2*width, end)), from}), true
				if len(t.merges) < vector.Size {
					continue
				}
				if err := t.mergeAll(values); err != nil {
					return nil, err
				}
			}
		}
		if err := t.mergeAll(values); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// mergeAll finishes the waiting merges, from t.spare into values.
func (t *sorter) mergeAll(values vector.Values) error {
	merges := t.merges
	for t.merges = merges[:0]; len(merges) > 0; {
		t.owners, t.left, t.right = t.owners[:0], t.left[:0], t.right[:0]
		for _, m := range merges {
			t.owners, t.left, t.right = append(t.owners, m.row), append(t.left, m.left), append(t.right, m.right)
		}
		t.pick(0, &t.spare, t.left)
		t.pick(1, &t.spare, t.right)
		v, err := t.call()
		if err != nil {
			return err
		}
		open := merges[:0]
		for i, m := range merges {
			swap, err := t.swaps(v.Value(i), m.row)
			if err != nil {
				return err
			}
			next := &m.left
			if swap {
				next = &m.right
			}
			values[m.to] = t.spare[*next]
			*next++
			if m.to++; m.left < m.middle && m.right < m.end {
				open = append(open, m)
			} else { // What is left of the right run is in place.
				copy(values[m.to:], t.spare[m.left:m.middle])
			}
		}
		merges = open
	}
	return nil
}

// swaps reports whether a comparison's result puts its second element first. Null is a tie.
func (t *sorter) swaps(result value.Value, row uint32) (bool, error) {
	order, ok := value.CompareSQL(result, value.NewInt(0))
	switch {
	case ok || result.IsNull():
	case t.outer.lenient():
		t.outer.fail(row)
	default:
		return false, fault.New(fault.Query, "a lambda that compares two elements must give a number, not a value of type %s", result.Kind())
	}
	return ok && order != 0 && order > 0 != t.reverse, nil
}
