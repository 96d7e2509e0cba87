package expr

import (
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// reducer is REDUCE. An element needs the result for the one before, so its batches run across the rows instead: first
// every array's first element, then every second one.
type reducer struct {
	arrays       lister
	initial      step
	fold, finish *lambda // finish may be nil.

	states     states            // Of each row.
	rounds     [2]function.Store // Hold the texts and nested values of odd and of even rounds.
	final      function.Store
	picks      []uint32
	flat, kept vector.Vector
}

// states offers the rows of a flat vector as elements.
type states struct{ vector.Vector }

func (v *states) Read(path value.Path, _ bool, at vector.Picks, out *vector.Vector) {
	if path == nil {
		out.Take(&v.Vector, at.At)
		out.Hoist()
		return
	}
	out.Blank(at.N)
	for i, row := range at.At {
		out.Set(i, v.Value(int(row)).At(path))
	}
	out.Hoist()
}

func (*states) Enter(value.Path, vector.Picks, *vector.List) bool { return false }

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
	n, out := s.batch.N, &r.states.Vector
	r.picks = vector.Sequence(r.picks, 0, n)
	out.Blank(n)
	place(out, initial, r.picks)
	r.final.Release()
	if err := r.foldAll(s, list); err != nil {
		return nil, err
	}
	if l := r.finish; l != nil && len(list.Absent) < n {
		l.begin(s)
		l.owners = without(vector.Sequence(l.owners, 0, n), list.Absent)
		l.pick(0, &r.states, l.owners)
		v, err := l.call()
		if err != nil {
			return nil, err
		}
		out.Scatter(v, l.owners)
	}
	nullify(out, list.Absent).Hoist()
	return out, nil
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
	for offset := uint32(0); ; offset++ {
		owners, picks, left := l.owners, r.picks, 0
		for _, row := range owners {
			at := list.Starts[row] + offset
			owners[left], picks[left] = row, at
			left += int((uint64(at) - uint64(list.Ends[row])) >> 63)
		}
		if l.owners, picks = owners[:left], picks[:left]; left == 0 {
			return nil
		}
		if list.Order != nil {
			kernel.Lookup32(picks, list.Order, picks)
		}
		l.pick(0, &r.states, l.owners)
		l.pick(1, list.Elements, picks)
		v, err := l.call()
		if err == nil && !v.Kind.IsWord() {
			v, err = r.keep(v, list, int(offset))
		}
		if err != nil {
			return err
		}
		r.states.Scatter(v.Flat(&r.flat), l.owners)
	}
}

// keep copies a round's results, which borrow from what the next round overwrites.
func (r *reducer) keep(v *vector.Vector, list *vector.List, offset int) (*vector.Vector, error) {
	r.rounds[offset%2].Release()
	r.kept.Blank(len(r.fold.owners))
	for i, row := range r.fold.owners {
		store := &r.rounds[offset%2]
		if list.Len(int(row)) == offset+1 {
			store = &r.final
		}
		store.Begin()
		x, err := store.Keep(v.Value(i))
		if err != nil {
			return nil, err
		}
		r.kept.Set(i, x)
	}
	return &r.kept, nil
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
