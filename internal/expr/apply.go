package expr

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// apply compiles a call of a function of lambdas.
func (c compiler) apply(n *Node) step {
	switch n.Higher.Name {
	case "transform":
		return &transform{walk: c.walk(n)}
	case "filter":
		return &transform{walk: c.over(&sifter{walk: c.walk(n)})}
	case "any_match":
		return c.anyMatch(n)
	case "all_match":
		return &search{walk: c.walk(n)}
	case "none_match":
		return &search{walk: c.walk(n), decisive: 1, negated: true}
	case "array_first":
		return &first{search: search{walk: c.walk(n), decisive: 1, twoValued: true}}
	case "array_first_index":
		return &first{search: search{walk: c.walk(n), decisive: 1, twoValued: true}, position: true}
	case "array_count":
		return &count{walk: c.walk(n)}
	case "array_sum":
		return &sum{walk: c.walk(n)}
	case "reduce":
		return c.reduce(n)
	}
	if compares := n.Args[len(n.Args)-1]; n.Higher.Spread == nil && compares.Index > len(n.Args)-1 {
		return &sorter{elements: transform{walk: c.over(c.list(n.Args[0]))}, lambda: c.compileLambda(compares), reverse: n.Higher.Name != "array_sort"}
	}
	return c.compose(n)
}

// over returns the walk whose results are the elements of l.
func (c compiler) over(l lister) walk {
	return walk{lambda: c.compileLambda(identity), listers: []lister{l}}
}

// transform makes an array of the lambda's results.
type transform struct {
	walk
	store  function.Store
	values vector.Values
	out    vector.Vector
}

func (t *transform) eval(s *scope) (*vector.Vector, error) {
	if err := t.start(s); err != nil {
		return nil, err
	}
	if err := function.FitsBatch(t.total()); err != nil {
		return nil, err
	}
	t.store.Release()
	t.values = vector.Resize(t.values, t.total())
	row := ^uint32(0)
	err := t.each(func() error {
		v, err := t.results()
		if err == nil && v.Kind.IsWord() && v.Tags == nil && v.Dict == nil && !v.Const && t.total() <= function.MaxElements {
			for i, values := 0, t.values[t.first:]; i < v.N; i++ {
				values[i] = value.NewWord(v.Kind, v.Words[i])
			}
			return nil
		}
		for i := 0; i < len(t.owners) && err == nil; i++ {
			if t.owners[i] != row {
				row = t.owners[i]
				t.store.Begin()
			}
			x := v.Value(i)
			if x.IsNull() {
				x = value.NewNull()
			}
			t.values[t.first+i], err = t.store.Keep(x)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	t.out.Reset(value.Array, s.batch.N)
	for row := range t.out.Nested {
		t.out.Nested[row] = value.NewArray(t.values[t.bounds[row]:t.bounds[row+1]])
	}
	return nullify(&t.out, t.absent), nil
}

// sifter is FILTER. It lists the elements that pass, so that a function of its result still reads only what it needs.
type sifter struct {
	walk
	offsets []uint32
	out     vector.List
}

func (f *sifter) list(s *scope) (*vector.List, error) {
	if err := f.start(s); err != nil {
		return nil, err
	}
	n, kept := s.batch.N, vector.Resize(f.out.Order, 1)[:0]
	f.offsets = vector.Zeroed(f.offsets, n+1)
	err := f.each(func() error {
		hits, err := f.hits()
		if err != nil {
			return err
		}
		for _, hit := range hits {
			kept = append(kept, f.inputs[0].picks.Get(int(hit)))
			f.offsets[f.owners[hit]+1]++
		}
		return function.FitsBatch(len(kept))
	})
	for row := range n {
		f.offsets[row+1] += f.offsets[row]
	}
	f.out = vector.List{Starts: f.offsets[:n], Ends: f.offsets[1:], Order: kept, Elements: f.lists[0].Elements, Absent: f.absent}
	return &f.out, err
}

type count struct {
	walk
	out vector.Vector
}

func (c *count) eval(s *scope) (*vector.Vector, error) {
	if err := c.start(s); err != nil {
		return nil, err
	}
	c.out.Reset(value.Int, s.batch.N)
	counts := c.out.Words
	clear(counts)
	err := c.each(func() error {
		hits, err := c.hits()
		for _, hit := range hits {
			counts[c.owners[hit]]++
		}
		return err
	})
	return nullify(&c.out, c.absent), err
}

func (c *count) addends(s *scope, add func(*vector.Vector) error) error {
	if err := c.start(s); err != nil || len(c.absent) == s.batch.N {
		return err
	}
	total := 0
	err := c.batches(false, func() error {
		hits, err := c.hits()
		total += len(hits)
		return err
	})
	if err != nil {
		return err
	}
	c.out.SetConst(value.NewInt(int64(total)), 1)
	return add(&c.out)
}

type sum struct {
	walk
	sums      function.Sums
	flat, out vector.Vector
}

func (m *sum) eval(s *scope) (*vector.Vector, error) {
	if err := m.start(s); err != nil {
		return nil, err
	}
	m.sums.Reset(s.batch.N, s.lenient())
	err := m.each(func() error {
		v, err := m.results()
		if err != nil {
			return err
		}
		return m.sums.Add(m.owners, v.Flat(&m.flat))
	})
	if err == nil {
		err = m.sums.Result(&m.out)
	}
	if err != nil {
		return nil, err
	}
	for _, row := range m.sums.Failed {
		s.fail(row)
	}
	return nullify(&m.out, m.absent), nil
}

func (m *sum) addends(s *scope, add func(*vector.Vector) error) error {
	if err := m.start(s); err != nil || len(m.absent) == s.batch.N {
		return err
	}
	m.out.SetConst(value.NewInt(0), 1) // What arrays with no numbers come to.
	if err := add(&m.out); err != nil {
		return err
	}
	return m.batches(false, func() error {
		v, err := m.results()
		if err != nil {
			return err
		}
		return add(v)
	})
}

// search finds in each array the first element whose result is decisive. It is as if it stopped there: the failure of
// a later element does not count.
type search struct {
	walk
	decisive  int64
	negated   bool
	twoValued bool // A null result counts as false.

	found     []int    // For each row, that element's number, or notFound.
	unknown   []uint32 // The rows that have a null result.
	single    *subscope
	flat, out vector.Vector
}

const notFound = math.MaxInt

func (m *search) run(s *scope, twoValued bool) error {
	if err := m.start(s); err != nil {
		return err
	}
	m.found, m.unknown = vector.Resize(m.found, s.batch.N), m.unknown[:0]
	for row := range m.found {
		m.found[row] = notFound
	}
	return m.each(func() error {
		err := m.note(m.open(s.lenient()), twoValued)
		if err != nil && fault.KindOf(err) == fault.Query {
			err = m.note(m.open(true), twoValued)
		}
		if err != nil {
			return err
		}
		return m.raise(s, twoValued)
	})
}

// note records the results for a batch of elements.
func (m *search) note(elements *scope, twoValued bool) error {
	if twoValued {
		hits, err := m.body.rows(elements)
		for _, hit := range hits {
			found := &m.found[m.owners[hit]]
			*found = min(*found, m.first+int(hit))
		}
		return err
	}
	v, err := m.body.eval(elements)
	if err != nil {
		return err
	}
	v = v.Flat(&m.flat)
	for i, owner := range m.owners {
		if v.KindAt(i) == value.Bool {
			m.found[owner] = min(m.found[owner], (m.first+i)|int(-(v.Words[i]^m.decisive))&notFound)
		} else if last := len(m.unknown) - 1; last < 0 || m.unknown[last] != owner {
			m.unknown = append(m.unknown, owner)
		}
	}
	return nil
}

// raise deals with the elements that failed before their array's search was over.
func (m *search) raise(s *scope, twoValued bool) (err error) {
	slices.Sort(m.failed)
	strict := scope{batch: &m.batch}
	for i, element := range m.failed {
		switch owner := m.owners[element]; {
		case m.found[owner] < m.first+int(element):
		case s.lenient():
			s.fail(owner)
		case twoValued:
			_, err = m.body.rows(strict.narrow(&m.single, m.failed[i:i+1]))
		default:
			_, err = m.body.eval(strict.narrow(&m.single, m.failed[i:i+1]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *search) eval(s *scope) (*vector.Vector, error) { return m.decide(s, m.twoValued) }

// filter need not tell null from false where one true element is enough.
func (m *search) filter(s *scope, into *selection) ([]uint32, error) {
	return into.whereTrue(m.decide(s, m.decisive == 1 && !m.negated))
}

func (m *search) decide(s *scope, twoValued bool) (*vector.Vector, error) {
	if err := m.run(s, twoValued); err != nil {
		return nil, err
	}
	ifNone := 1 - m.decisive
	if m.negated {
		ifNone = m.decisive
	}
	m.out.Reset(value.Bool, s.batch.N)
	for row, found := range m.found {
		m.out.Words[row] = ifNone ^ int64(uint64(found-notFound)>>63)
	}
	m.unknown = slices.DeleteFunc(m.unknown, func(row uint32) bool { return m.found[row] != notFound })
	return nullify(nullify(&m.out, m.unknown), m.absent), nil
}

// first is the first element that meets a condition, or its position.
type first struct {
	search      search
	position    bool
	rows, picks []uint32
	elements    vector.Vector
}

func (f *first) eval(s *scope) (*vector.Vector, error) {
	m := &f.search
	if err := m.run(s, true); err != nil {
		return nil, err
	}
	m.out.Reset(value.Null, s.batch.N)
	m.out.Admit(value.Null)
	f.rows, f.picks = f.rows[:0], f.picks[:0]
	for row, found := range m.found {
		switch offset := found - m.bounds[row]; {
		case found == notFound:
		case f.position:
			m.out.Set(row, value.NewInt(int64(offset)+1))
		default:
			f.rows, f.picks = append(f.rows, uint32(row)), append(f.picks, m.lists[0].Element(uint32(row), offset))
		}
	}
	if len(f.rows) > 0 {
		m.lists[0].Elements.Read(nil, false, vector.Picks{N: len(f.picks), At: f.picks}, &f.elements)
		m.out.Scatter(&f.elements, f.rows)
	}
	m.out.Hoist()
	return &m.out, nil
}

// composed is a function that is a TRANSFORM between plain functions: see [function.HigherOrder.Spread].
type composed struct {
	values    []step
	transform transform
	finish    *call
}

// ready is the value that a step has just computed.
type ready struct{ v **vector.Vector }

func (r ready) eval(*scope) (*vector.Vector, error) { return *r.v, nil }

func (c compiler) compose(n *Node) step {
	h, last := n.Higher, len(n.Args)-1
	if body := n.Args[last].Args[0]; last == 1 && h.Spread == nil && body.Op == Local && body.Index == 0 {
		return c.composeIdentity(n)
	}
	if h.InStep {
		return newCall(h.Finish, []step{&transform{walk: c.walk(n)}}, c.env)
	}
	// The values are needed both before and after, and must be computed once.
	f := &composed{finish: newCall(h.Finish, make([]step, last+1), c.env)}
	values := make([]step, last)
	for i, arg := range n.Args[:last] {
		f.values, values[i] = append(f.values, c.compile(arg).isolated()), ready{&f.finish.inputs[i]}
	}
	w := walk{lambda: c.compileLambda(n.Args[last]), name: h.Name}
	for i := range n.Args[last].Index {
		if h.Spread != nil {
			w.listers = append(w.listers, &arrays{arg: newCall(h.Spread[i], values, c.env)})
		} else {
			w.listers = append(w.listers, &arrays{arg: values[i]})
		}
	}
	f.transform.walk = w
	return f
}

// composeIdentity compiles a call whose lambda gives each element as it is, and so need not run.
func (c compiler) composeIdentity(n *Node) step {
	own := &arraysOnly{arg: c.compile(n.Args[0]).isolated()}
	if n.Higher.InStep {
		return newCall(n.Higher.Finish, []step{own}, c.env)
	}
	finish := newCall(n.Higher.Finish, []step{own, nil}, c.env)
	finish.args[1] = ready{&finish.inputs[0]}
	return finish
}

// arraysOnly makes null whatever is not an array.
type arraysOnly struct {
	arg step
	out vector.Vector
}

func (a *arraysOnly) eval(s *scope) (*vector.Vector, error) {
	v, err := a.arg.eval(s)
	if err != nil || v.Kind == value.Array {
		return v, err
	}
	a.out.Reset(value.Null, v.N)
	for row := range v.N {
		if x := v.Value(row); x.Kind() == value.Array {
			a.out.Set(row, x)
		}
	}
	return &a.out, nil
}

func (f *composed) eval(s *scope) (_ *vector.Vector, err error) {
	for i, arg := range f.values {
		if f.finish.inputs[i], err = arg.eval(s); err != nil {
			return nil, err
		}
	}
	if f.finish.inputs[len(f.values)], err = f.transform.eval(s); err != nil {
		return nil, err
	}
	return f.finish.apply(s)
}
