package function

import (
	"math/bits"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Span says that a row counts in the frames From up to To, which are not none.
type Span struct{ Row, From, To uint32 }

// Frames is an aggregate to be computed over many overlapping sets of rows. It is described from the side of the rows,
// each of which counts in a run of frames; that covers every kind of frame, and FILTER and DISTINCT too.
type Frames struct {
	Count int
	Spans []Span           // In the order in which an aggregate should see the rows.
	Args  []*vector.Vector // Of any length.
	// Check is called between batches with the bytes in use. An error ends the work.
	Check func(bytes int) error

	held int
}

// carrier is an accumulator that can fold each group of a run into the next, which gives running totals.
type carrier interface{ carry(first, end int) error }

// Aggregate appends the result for each frame to out. It takes O(n log n) time at worst, except that an aggregate that
// builds its result from every row in turn, such as ARRAY_AGG, takes time for each row of each frame.
func (f *Frames) Aggregate(agg *Aggregate, out *vector.Vector) (err error) {
	widest, running := uint32(1), true
	for i, s := range f.Spans {
		widest = max(widest, s.To-s.From)
		running = running && (i == 0 || s.From >= f.Spans[i-1].To || s.To == f.Spans[i-1].To && s.From >= f.Spans[i-1].From)
	}
	state := agg.New()
	switch s := state.(type) {
	case *picker:
		if widest > 1 {
			return f.slide(s.placing, out)
		}
	case *quantiles:
		if widest > 1 {
			return f.slide(placing{rule: discrete}, out)
		}
	case *listing, *ordered:
		return f.list(agg, out)
	}
	if totals, ok := state.(carrier); widest == 1 || ok && running {
		state.Grow(f.Count)
		feed := f.feeder(state)
		for _, s := range f.Spans {
			feed.add(s.Row, s.From)
		}
		err = feed.flush()
		for i, s := range f.Spans {
			if err == nil && s.To-s.From > 1 && (i == 0 || s.To != f.Spans[i-1].To) {
				err = totals.carry(int(s.From), int(s.To))
			}
		}
	} else {
		state, err = f.descend(agg, bits.Len32(widest)-1)
	}
	if err != nil {
		return err
	}
	return f.finish(state, out)
}

// descend runs a segment tree over the frames from the top down. A row is added to the few nodes that make up its span,
// and each level is then combined into the one below, so that all the work is done in batches.
func (f *Frames) descend(agg *Aggregate, top int) (above Accumulator, err error) {
	var children []uint32
	for level := top; level >= 0; level-- {
		state, parents := agg.New(), f.Count>>(level+1)+1
		state.Grow(2 * parents)
		for first := 0; above != nil && first < parents; first += vector.Size {
			n := min(vector.Size, parents-first)
			partial := above.Partial(first, n)
			for side := range 2 {
				children = vector.Resize(children, n)
				for i := range children {
					children[i] = uint32(2*(first+i) + side)
				}
				if err := state.Combine(children, partial); err != nil {
					return nil, err
				}
			}
			if err := f.Check(f.held + above.Bytes() + state.Bytes()); err != nil {
				return nil, err
			}
		}
		feed := f.feeder(state)
		for _, s := range f.Spans {
			from, to := (s.From+1<<level-1)>>level, s.To>>level
			if from < to && from%2 == 1 {
				feed.add(s.Row, from)
			}
			if from < to && to%2 == 1 {
				feed.add(s.Row, to-1)
			}
		}
		if err := feed.flush(); err != nil {
			return nil, err
		}
		above = state
	}
	return above, nil
}

// list adds each row to each of its frames, in order.
func (f *Frames) list(agg *Aggregate, out *vector.Vector) error {
	state := agg.New()
	state.Grow(f.Count)
	feed := f.feeder(state)
	for _, s := range f.Spans {
		for frame := s.From; frame < s.To && feed.err == nil; frame++ {
			feed.add(s.Row, frame)
		}
	}
	if err := feed.flush(); err != nil {
		return err
	}
	return f.finish(state, out)
}

func (f *Frames) finish(state Accumulator, out *vector.Vector) error {
	var groups []uint32
	var results vector.Vector
	for first := 0; first < f.Count; first += vector.Size {
		groups = vector.Sequence(groups, first, min(vector.Size, f.Count-first))
		if err := state.Result(groups, &results); err != nil {
			return err
		}
		for i := 0; !results.Kind.IsWord() && i < results.N; i++ {
			f.held += footprint(results.Value(i))
		}
		if err := f.Check(f.held + state.Bytes()); err != nil {
			return err
		}
		out.Append(&results)
	}
	return nil
}

// feeder hands rows to an accumulator a batch at a time. It keeps the first error.
type feeder struct {
	frames       *Frames
	state        Accumulator
	rows, groups []uint32
	args         []*vector.Vector
	err          error
}

func (f *Frames) feeder(state Accumulator) *feeder {
	feed := &feeder{frames: f, state: state}
	for range f.Args {
		feed.args = append(feed.args, new(vector.Vector))
	}
	return feed
}

func (f *feeder) add(row, group uint32) {
	if f.rows, f.groups = append(f.rows, row), append(f.groups, group); len(f.rows) == vector.Size {
		f.err = f.flush()
	}
}

func (f *feeder) flush() error {
	rows, groups := f.rows, f.groups
	if f.rows, f.groups = rows[:0], groups[:0]; f.err != nil || len(rows) == 0 {
		return f.err
	}
	for i, a := range f.args {
		a.Take(f.frames.Args[i], rows)
	}
	if err := f.state.Add(len(rows), groups, f.args); err != nil {
		return err
	}
	return f.frames.Check(f.state.Bytes())
}

// slide computes percentiles and modes. It sorts the rows once, and keeps those of the current frame in a tree of counts.
func (f *Frames) slide(p placing, out *vector.Vector) error {
	v, fractions := f.Args[0], fractionsOf(f.Args)
	var sorted []uint32
	for _, s := range f.Spans {
		if !v.Value(int(s.Row)).IsNull() {
			sorted = append(sorted, s.Row)
		}
	}
	new(rowSorter).sort(sorted, v)
	nth := func(i int) value.Value { return v.Value(int(sorted[i])) }
	leaves := make([]uint32, v.N) // For each row. Under the mode, equal values share one.
	eachTie(len(sorted), nth, func(first, count int) {
		for i := first; i < first+count; i++ {
			if leaves[sorted[i]] = uint32(i); p.rule == commonest {
				leaves[sorted[i]] = uint32(first)
			}
		}
	})

	// Chains of the spans that start or end at each frame: 2i+1 for the start of span i, and 2i+2 for its end.
	events, next := make([]uint32, f.Count+1), make([]uint32, 2*len(f.Spans)+1)
	fraction := value.NewNull()
	for i, s := range f.Spans {
		if v.Value(int(s.Row)).IsNull() {
			continue
		}
		start, end := uint32(2*i+1), uint32(2*i+2)
		next[start], next[end], events[s.From], events[s.To] = events[s.From], events[s.To], start, end
		if x := fractions.Value(int(s.Row)); fraction.IsNull() {
			fraction = x
		} else if !x.IsNull() && value.Compare(x, fraction) != 0 {
			return asFault(errUnsteady)
		}
	}

	tree := countTree{make([]int32, 2<<bits.Len(uint(len(sorted)))), p.rule == commonest}
	for frame := range f.Count {
		for e := events[frame]; e != 0; e = next[e] {
			tree.add(leaves[f.Spans[(e-1)/2].Row], int32(e%2)*2-1)
		}
		result, err := value.NewNull(), error(nil)
		if n := int(tree.nodes[1]); p.rule != commonest {
			result, err = p.percentile(fraction, n, func(i int) value.Value { return nth(tree.find(int32(i))) })
		} else if n > 0 {
			result = nth(tree.greatest(p.desc))
		}
		if err != nil {
			return asFault(err)
		}
		if out.Push(result); frame%vector.Size == 0 {
			if err := f.Check(sizeOf(tree.nodes) + sizeOf(next) + sizeOf(events) + sizeOf(leaves) + sizeOf(sorted)); err != nil {
				return err
			}
		}
	}
	return nil
}

// countTree is a complete binary tree from node 1, in which a node has the sum of its children's counts, or the greater.
type countTree struct {
	nodes  []int32
	maxima bool
}

func (t countTree) add(leaf uint32, n int32) {
	node := len(t.nodes)/2 + int(leaf)
	for t.nodes[node] += n; node > 1; node /= 2 {
		if t.maxima {
			t.nodes[node/2] = max(t.nodes[node], t.nodes[node^1])
		} else {
			t.nodes[node/2] += n
		}
	}
}

// find returns the leaf at which the running count passes n.
func (t countTree) find(n int32) int {
	node := 1
	for node < len(t.nodes)/2 {
		if node *= 2; n >= t.nodes[node] {
			n, node = n-t.nodes[node], node+1
		}
	}
	return node - len(t.nodes)/2
}

// greatest returns the first or the last of the leaves with the greatest count.
func (t countTree) greatest(last bool) int {
	node := 1
	for node < len(t.nodes)/2 {
		if node = 2*node + int(bit(last)); t.nodes[node] != t.nodes[1] {
			node ^= 1
		}
	}
	return node - len(t.nodes)/2
}

func (c *counter) carry(first, end int) error {
	for g := first + 1; g < end; g++ {
		c.counts[g] += c.counts[g-1]
	}
	return nil
}

func (e *extreme) carry(first, end int) error {
	for g := uint32(first + 1); g < uint32(end); g++ {
		e.offer(g, e.get(g-1))
	}
	return nil
}

func (s *summer) carry(first, end int) error {
	for g := first + 1; g < end; g++ {
		if s.ints != nil {
			s.addWide(uint32(g), s.ints[g-1].sum, at(s.carries, g-1), s.ints[g-1].n)
		}
		if s.floats != nil {
			s.addFloat(uint32(g), s.floats[g-1])
		}
		if before := at(s.decimals, g-1); before.n > 0 {
			if err := s.addDecimal(uint32(g), value.NewDecimal(before.sum), before.n); err != nil {
				return err
			}
		}
	}
	return nil
}
