package exec

import (
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/exec/spill"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// sorter keeps the rows that may be among the first wanted of those it has seen.
//
// Once it has that many, it compares a batch's first key with the last wanted row's, and each later key only in the
// rows that tie so far. The other columns are fetched only for the rows that it keeps.
type sorter struct {
	*run
	order
	terms   []term // One for each key.
	wanted  int
	carried []int // The columns that are not keys.
	places  []int // Where in kept each column is.

	kept   []vector.Vector // The keys, then the carried columns.
	spare  []vector.Vector
	cutoff []value.Value // The keys of the last wanted row, once there is one.

	// For one batch.
	verdict    verdict
	rows, tied []uint32
	values     []*vector.Vector // Of the keys.
	some, out  vector.Batch
	sending    []uint32

	bytes int // That kept holds, and that sorting it takes.
	lease memory.Lease
	runs  []*spill.Run // Of rows in order, shaped like kept.
}

// term computes one key.
type term struct {
	program           *expr.Program  // Nil for a column.
	volatile          bool           // It must be evaluated only once for a row.
	whole             *vector.Vector // For all the batch's rows, if that is known.
	taken, flat, best vector.Vector
}

// sortBytes is what sorting takes for each row.
const sortBytes = 32

// sorterPool keeps the buffers of short queries' sorts.
var sorterPool = sync.Pool{New: func() any { return new(sorter) }}

// newSorter takes a nil read unless it is for a [leanSort].
func (r *run) newSorter(n *plan.Sort, wanted int, read []bool) *sorter {
	s := sorterPool.Get().(*sorter)
	s.run, s.keys, s.wanted, s.lease, s.bytes, s.runs = r, n.Keys, wanted, r.Memory.Lease(), 0, nil
	s.terms, s.values = vector.Resize(s.terms, len(n.Keys)), vector.Resize(s.values, len(n.Keys))
	for i, key := range n.Keys {
		t := &s.terms[i]
		if t.program, t.volatile = nil, false; key.Expr.Op != expr.Column {
			t.program, t.volatile = expr.Compile(key.Expr, &r.Env), key.Expr.Volatile()
		}
	}
	s.carried, s.places, s.cutoff = s.carried[:0], s.places[:0], s.cutoff[:0]
	for column := range n.Width() {
		place := slices.IndexFunc(n.Keys, func(key plan.SortKey) bool { return key.Expr.Op == expr.Column && key.Expr.Index == column })
		if read != nil && !read[column] {
			place = 0
		} else if place < 0 {
			place, s.carried = len(n.Keys)+len(s.carried), append(s.carried, column)
		}
		s.places = append(s.places, place)
	}
	s.kept = vector.Resize(s.kept, len(n.Keys)+len(s.carried))
	for i := range s.kept {
		s.kept[i].Reset(value.Undefined, 0)
	}
	return s
}

// retire lets go of a sorter. Only a short query's is reused, since whatever that still points to is small.
func (s *sorter) retire() {
	if s.leases.release(&s.lease); s.job.Short() {
		s.run = nil
		sorterPool.Put(s)
	}
}

// key returns the k-th key of some, which is the given rows of b, or for nil rows is b.
func (s *sorter) key(k int, b, some *vector.Batch, rows []uint32) (_ *vector.Vector, err error) {
	t := &s.terms[k]
	switch {
	case t.program == nil:
		return some.Column(s.keys[k].Expr.Index), nil
	case t.whole != nil:
	case rows != nil && !t.volatile:
		return t.program.Eval(some)
	default:
		if t.whole, err = t.program.Eval(b); err != nil {
			return nil, err
		}
	}
	if rows == nil {
		return t.whole, nil
	}
	t.taken.Take(t.whole, rows)
	return &t.taken, nil
}

// pick returns the batch of some rows of b, which are in order, and those rows, or nil if they are all.
func (s *sorter) pick(b *vector.Batch, rows []uint32) (*vector.Batch, []uint32) {
	if len(rows) == b.N {
		return b, nil
	}
	s.some.Select(b, rows)
	return &s.some, rows
}

// contenders returns, in order, the rows that come before the cutoff.
func (s *sorter) contenders(b *vector.Batch) ([]uint32, error) {
	some, tied, found := b, []uint32(nil), &s.verdict
	s.rows = s.rows[:0]
	for k := range s.keys {
		v, err := s.key(k, b, some, tied)
		if err != nil {
			return nil, err
		}
		s.judge(&s.keys[k], v, s.cutoff[k], found)
		if tied != nil {
			kernel.Lookup32(found.before, tied, found.before)
			kernel.Lookup32(found.tied, tied, found.tied)
		}
		if s.rows = append(s.rows, found.before...); len(found.tied) == 0 {
			break
		}
		s.tied, found.tied = found.tied, s.tied
		some, tied = s.pick(b, s.tied)
	}
	slices.Sort(s.rows)
	return s.rows, nil
}

func (s *sorter) add(b *vector.Batch) (err error) {
	for k := range s.terms {
		s.terms[k].whole = nil
	}
	some, rows := b, []uint32(nil)
	if len(s.cutoff) > 0 {
		if rows, err = s.contenders(b); len(rows) == 0 {
			return err
		}
		some, rows = s.pick(b, rows)
	}
	for k := range s.terms {
		if s.values[k], err = s.key(k, b, some, rows); err != nil {
			return err
		}
	}
	if some.N > s.wanted {
		some = s.keepBest(some)
	}
	for _, column := range s.carried {
		s.values = append(s.values, some.Column(column))
	}
	for i, v := range s.values {
		s.kept[i].Append(v)
	}
	s.bytes += batchBytes(s.values) + sortBytes*some.N
	s.values = s.values[:len(s.keys)]
	if n := s.kept[0].N; n >= 2*s.wanted || n >= s.wanted && len(s.cutoff) == 0 && n <= vector.Size {
		s.tighten()
	}
	if !s.hold(&s.lease, s.bytes) {
		return s.spill()
	}
	return nil
}

// keepBest narrows a batch, and s.values with it, to as many rows as are wanted.
func (s *sorter) keepBest(b *vector.Batch) *vector.Batch {
	for k, v := range s.values {
		if v.Dict != nil {
			s.values[k] = v.Flat(&s.terms[k].flat)
		}
	}
	s.tied = vector.Sequence(s.tied, 0, b.N)
	rows := s.first(s.wanted, s.tied, s.values)
	slices.Sort(rows) // Columns are read fastest in order.
	for k, v := range s.values {
		s.terms[k].best.Take(v, rows)
		s.values[k] = &s.terms[k].best
	}
	s.out.Select(b, rows)
	return &s.out
}

// absorb takes over the rows of another goroutine's sorter.
func (s *sorter) absorb(from *sorter) {
	for i := range s.kept {
		if into, v := &s.kept[i], &from.kept[i]; plain(into) && plain(v) && into.Kind == v.Kind && v.Kind.IsText() {
			into.Texts, into.N = append(into.Texts, v.Texts...), into.N+v.N // Their bytes stay where they are.
		} else {
			into.Append(v)
		}
	}
	from.forget()
}

// best returns the wanted rows of s.kept, in order.
func (s *sorter) best() []uint32 {
	for k := range s.values {
		s.values[k] = &s.kept[k]
	}
	s.rows = vector.Sequence(s.rows, 0, s.kept[0].N)
	return s.first(s.wanted, s.rows, s.values)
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

// Fill implements [vector.Source], for the rows being sent.
func (s *sorter) Fill(column int, rows []uint32, out *vector.Vector) {
	out.Take(&s.kept[s.places[column]], vector.Compose(s.sending, rows, &s.tied))
}
