package expr

import (
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// filterer is a step that can find its true rows without computing a value for each.
type filterer interface {
	filter(s *scope, into *selection) ([]uint32, error)
}

// condition is a step with the memory to list its true rows.
type condition struct {
	step
	selection selection
}

func conditions(steps []step) []condition {
	list := make([]condition, len(steps))
	for i, s := range steps {
		list[i].step = s
	}
	return list
}

// rows returns the rows where the step is true. The caller may change them.
func (c *condition) rows(s *scope) ([]uint32, error) {
	if f, ok := c.step.(filterer); ok {
		return f.filter(s, &c.selection)
	}
	return c.selection.whereTrue(c.eval(s))
}

// selection is the memory for one list of rows.
type selection struct {
	rows  []uint32
	bits  []uint64
	words []int64
}

// list returns the rows of a bitmap.
func (l *selection) list(bits []uint64) []uint32 {
	l.rows = vector.Resize(l.rows, 64*len(bits))
	return l.rows[:kernel.Select(l.rows, bits, 0)]
}

// all returns the rows of a whole batch.
func (l *selection) all(n int) []uint32 {
	l.bits = function.AllRows(l.bits, n)
	return l.list(l.bits)
}

// whereTrue takes the result of an evaluation and returns its true rows.
func (l *selection) whereTrue(v *vector.Vector, err error) ([]uint32, error) {
	if err != nil || v.Kind != value.Bool && v.Kind != vector.Mixed {
		return nil, err
	}
	words := v.Words // A null row holds false.
	switch {
	case v.Const && words[0] == 0:
		return nil, nil
	case v.Const:
		return l.all(v.N), nil
	case v.Kind == vector.Mixed:
		l.words = vector.Zeroed(l.words, v.N)
		words = l.words
		for i := range words {
			if x := v.Value(i); x.Kind() == value.Bool {
				words[i] = x.Word()
			}
		}
	case v.Dict != nil:
		l.words = vector.Resize(l.words, v.N)
		words = l.words
		kernel.Lookup64(words, v.Dict.Words, v.Codes)
	}
	l.bits = vector.Resize(l.bits, (v.N+63)/64)
	kernel.RangeInt64(l.bits, words, 1, 1)
	return l.list(l.bits), nil
}

// resolve turns positions in the list of open rows, in place, into those rows. n is the size of the batch.
func resolve(positions, open []uint32, n int) []uint32 {
	if len(open) < n {
		kernel.Lookup32(positions, open, positions)
	}
	return positions
}

// without removes from open, in place, the rows at some ascending positions.
func without(open, positions []uint32) []uint32 {
	const gone = ^uint32(0)
	spread(open, positions, gone)
	kept := 0
	for _, row := range open {
		open[kept] = row
		if row != gone {
			kept++
		}
	}
	return open[:kept]
}

// logic is AND or OR as a value.
type logic struct {
	terms    []condition
	decisive int64 // The value of a term that settles the row.
	open     selection
	sub      *subscope
	flat     *vector.Vector
	out      *vector.Vector
}

func (l *logic) eval(s *scope) (*vector.Vector, error) {
	if l.out == nil {
		l.out, l.flat = new(vector.Vector), new(vector.Vector)
	}
	open := l.open.all(s.batch.N)
	startLogic(l.out, len(open), l.decisive)
	for i := 0; i < len(l.terms) && len(open) > 0; i++ {
		v, err := l.terms[i].eval(s.narrow(&l.sub, open))
		if err != nil {
			return nil, err
		}
		open = foldLogic(l.out, v.Flat(l.flat), open, l.decisive)
	}
	return l.out, nil
}

// startLogic makes out the result of an AND or OR of no terms.
func startLogic(out *vector.Vector, n int, decisive int64) {
	out.Reset(value.Bool, n)
	for i := range out.Words {
		out.Words[i] = 1 - decisive
	}
}

// foldLogic folds a flat term, with a row for each open row, into out. It returns the rows still open, in place.
func foldLogic(out, term *vector.Vector, open []uint32, decisive int64) []uint32 {
	kept := 0
	if term.Kind == value.Bool && term.Tags == nil && out.Tags == nil {
		for i, word := range term.Words[:len(open)] {
			row := open[i]
			out.Words[row], open[kept] = word, row
			kept += int(word ^ decisive)
		}
		return open[:kept]
	}
	out.Admit(value.Null)
	for i, row := range open {
		switch {
		case term.KindAt(i) != value.Bool:
			out.Tags[row], out.Words[row] = value.Null, 0
		case term.Words[i] == decisive:
			out.Tags[row], out.Words[row] = value.Bool, decisive
			continue
		}
		open[kept] = row
		kept++
	}
	return open[:kept]
}

type conjunction struct{ logic }

// filter also drops the rows where a term is null, since they cannot become true. Under TRY they must go on, because
// the failure of a later term shows in the value.
func (c *conjunction) filter(s *scope, into *selection) ([]uint32, error) {
	if s.lenient() || len(c.terms) == 0 {
		return into.whereTrue(c.eval(s))
	}
	open, err := c.terms[0].rows(s)
	for i := 1; i < len(c.terms) && len(open) > 0 && err == nil; i++ {
		var hits []uint32
		hits, err = c.terms[i].rows(s.narrow(&c.sub, open))
		open = resolve(hits, open, s.batch.N)
	}
	return open, err
}

type disjunction struct {
	logic
	narrows int // The last term that is no plain comparison. Only for those up to it are the true rows left out.
}

func newDisjunction(n *Node, args []step) *disjunction {
	d := &disjunction{logic: logic{terms: conditions(args), decisive: 1}}
	for i, term := range n.Args {
		if !term.plainComparison() {
			d.narrows = i
		}
	}
	return d
}

func (d *disjunction) filter(s *scope, into *selection) ([]uint32, error) {
	open := d.open.all(s.batch.N)
	into.bits = vector.Zeroed(into.bits, len(d.open.bits))
	for i := 0; i < len(d.terms) && len(open) > 0; i++ {
		hits, err := d.terms[i].rows(s.narrow(&d.sub, open))
		if err != nil {
			return nil, err
		}
		for _, at := range hits {
			into.bits[open[at]/64] |= 1 << (open[at] % 64)
		}
		if i < d.narrows {
			open = without(open, hits)
		}
	}
	return into.list(into.bits), nil
}

type coalesce struct {
	args   []step
	scopes []*subscope
	open   selection
	flat   vector.Vector
	out    vector.Vector
}

func (c *coalesce) eval(s *scope) (*vector.Vector, error) {
	n := s.batch.N
	open := c.open.all(n)
	c.out.Reset(value.Null, n)
	c.out.Admit(value.Null)
	for i := 0; i < len(c.args) && len(open) > 0; i++ {
		v, err := c.args[i].eval(s.narrow(&c.scopes[i], open))
		switch {
		case err != nil:
			return nil, err
		case v.Kind.IsNull():
			continue
		case len(open) == n && v.Tags == nil && (v.Dict == nil || v.Dict.Tags == nil):
			return v, nil
		case v.Dict != nil:
			v = v.Flat(&c.flat)
		}
		open = c.fill(v, open)
	}
	c.out.Hoist()
	return &c.out, nil
}

// fill stores the rows of v that are not null, and returns the rows that stay open, in place.
func (c *coalesce) fill(v *vector.Vector, open []uint32) []uint32 {
	if v.Tags == nil {
		place(&c.out, v, open)
		return nil
	}
	kept := 0
	if v.Kind.IsWord() {
		c.out.Admit(v.Kind)
		for i, row := range open {
			open[kept], c.out.Words[row], c.out.Tags[row] = row, v.Words[i], max(v.Tags[i], value.Null)
			if v.Tags[i].IsNull() {
				kept++
			}
		}
		return open[:kept]
	}
	for i, row := range open {
		if v.Tags[i].IsNull() {
			open[kept] = row
			kept++
		} else {
			c.out.Set(int(row), v.Value(i))
		}
	}
	return open[:kept]
}
