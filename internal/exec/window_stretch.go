package exec

import (
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// stretch is one goroutine's work on a few whole partitions. A place is a position in its sorted rows.
type stretch struct {
	*windowing
	columns []vector.Vector
	keys    []*vector.Vector
	sorter  order
	next    sink
	lease   memory.Lease

	rows       []uint32 // For each place.
	partitions []uint32 // The place at which each starts, and the end.
	peers      []uint32 // Likewise for the runs of rows that tie.
	peerOf     []uint32 // For each place; empty until needed.
	results    []vector.Vector

	starts, ends []uint32 // Of each place's frame. Neither ever goes back.
	picks        []uint32
	frameOf      []uint32
	spans        []function.Span
	sorted       []*vector.Vector
	batch        table
	first        int // The batch's first place.
}

// check is called between steps with the bytes that an aggregate holds.
func (s *stretch) check(bytes int) error {
	if !s.hold(&s.lease, bytes+max(0, len(s.rows)-2*stretchRows)*(windowRowBytes+windowCallBytes*len(s.calls))) {
		return s.outOfMemory("a window's partition")
	}
	return s.pace()
}

func (s *stretch) run(rows, starts []uint32) (err error) {
	s.rows, s.partitions, s.peerOf = rows[starts[0]:starts[len(starts)-1]], s.partitions[:0], s.peerOf[:0]
	if err := s.check(0); err != nil {
		return err
	}
	for _, start := range starts {
		s.partitions = append(s.partitions, start-starts[0])
	}
	for lo, hi := range s.eachPartition {
		if len(s.keys) > 0 && hi-lo > 1 {
			s.sorter.first(int(hi-lo), s.rows[lo:hi], s.keys)
		}
	}
	s.results = vector.Resize(s.results, len(s.calls))
	for i := range s.calls {
		switch c, out := &s.calls[i], &s.results[i]; {
		case c.Aggregate != nil:
			err = s.fold(c, out)
		case c.Func.Kind >= function.Lag:
			err = s.pick(c, out)
		default:
			err = s.rank(c, out)
		}
		if err != nil {
			return err
		}
	}
	var b vector.Batch
	return s.batches(len(s.rows), func(first, n int) error {
		s.first, s.batch.columns, s.batch.rows = first, s.columns, s.rows[first:first+n]
		b.Defer(n, s.node.Width(), s)
		return s.next(&b)
	})
}

// Fill implements [vector.Source].
func (s *stretch) Fill(column int, rows []uint32, out *vector.Vector) {
	width := s.node.Input.Width()
	if column < width {
		s.batch.Fill(column, rows, out)
		return
	}
	s.picks = vector.Sequence(s.picks, s.first, len(s.batch.rows))
	out.Take(&s.results[column-width], vector.Compose(s.picks, rows, &s.batch.picked))
}

func (s *stretch) eachPartition(yield func(lo, hi uint32) bool) {
	for p := 1; p < len(s.partitions); p++ {
		if !yield(s.partitions[p-1], s.partitions[p]) {
			return
		}
	}
}

// findPeers fills peers and peerOf.
func (s *stretch) findPeers() {
	if len(s.peerOf) > 0 {
		return
	}
	differs := vector.Zeroed(s.peerOf, len(s.rows))
	for lo := range s.eachPartition {
		differs[lo] = 1
	}
	for _, key := range s.keys {
		words := plain(key) && key.Kind.IsWord()
		for at := 1; at < len(s.rows); at++ {
			a, b := s.rows[at-1], s.rows[at]
			switch {
			case words && key.Words[a] == key.Words[b]:
			case words && key.Kind != value.Float, differs[at] == 0 && value.Compare(key.Value(int(a)), key.Value(int(b))) != 0:
				differs[at] = 1
			}
		}
	}
	s.peers, s.peerOf = s.peers[:0], differs
	for at, starts := range differs {
		if starts != 0 {
			s.peers = append(s.peers, uint32(at))
		}
		s.peerOf[at] = uint32(len(s.peers) - 1)
	}
	s.peers = append(s.peers, uint32(len(s.rows)))
}

// argument returns one of a call's arguments, by place.
func (s *stretch) argument(c *windowCall, i int) *vector.Vector {
	for len(s.sorted) <= i {
		s.sorted = append(s.sorted, new(vector.Vector))
	}
	s.sorted[i].Take(&s.columns[c.args[i]], s.rows)
	return s.sorted[i]
}

// wholeArgument reads a count for a window function, which must be at least least. It is clamped to a harmless size.
func wholeArgument(c *windowCall, x value.Value, least int64) (int64, error) {
	n, ok := x.ExactInt()
	if !ok || n < least && least > 0 {
		return 0, fault.New(fault.Query, "%s is not a count that %s can take", x.Brief(), strings.ToUpper(c.Func.Name))
	}
	return max(least, min(n, unlimited)), nil
}

// rank computes the functions of a row's position.
func (s *stretch) rank(c *windowCall, out *vector.Vector) error {
	kind := c.Func.Kind
	if out.Reset(value.Int, len(s.rows)); kind == function.Ntile {
		return s.tiles(c, out)
	}
	if kind != function.RowNumber {
		s.findPeers()
	}
	if kind == function.PercentRank || kind == function.CumeDist {
		out.Kind = value.Float
	}
	ints, floats := out.Words, out.Floats()
	for lo, hi := range s.eachPartition {
		for at := lo; at < hi; at++ {
			switch kind {
			case function.RowNumber:
				ints[at] = int64(at-lo) + 1
			case function.Rank:
				ints[at] = int64(s.peers[s.peerOf[at]]-lo) + 1
			case function.DenseRank:
				ints[at] = int64(s.peerOf[at]-s.peerOf[lo]) + 1
			case function.PercentRank:
				floats[at] = float64(s.peers[s.peerOf[at]]-lo) / float64(max(hi-lo-1, 1))
			default:
				floats[at] = float64(s.peers[s.peerOf[at]+1]-lo) / float64(hi-lo)
			}
		}
	}
	return nil
}

// tiles computes NTILE, whose larger tiles come first.
func (s *stretch) tiles(c *windowCall, out *vector.Vector) error {
	counts := s.argument(c, 0)
	for lo, hi := range s.eachPartition {
		for at := int(lo); at < int(hi); at++ {
			if counts.KindAt(at).IsNull() {
				out.Set(at, value.NewNull())
				continue
			}
			count, err := wholeArgument(c, counts.Value(at), 1)
			if err != nil {
				return err
			}
			i, size, larger := int64(at)-int64(lo), int64(hi-lo)/count, int64(hi-lo)%count
			if out.Words[at] = i/(size+1) + 1; i >= larger*(size+1) {
				out.Words[at] = (i-larger)/size + 1
			}
		}
	}
	return nil
}

// candidates is the places that a function may pick from: all of them, unless it ignores nulls.
type candidates struct{ places, counts []uint32 }

func notNull(v *vector.Vector) (c candidates) {
	c.counts = make([]uint32, v.N+1)
	for at := range v.N {
		if !v.KindAt(at).IsNull() {
			c.places = append(c.places, uint32(at))
		}
		c.counts[at+1] = uint32(len(c.places))
	}
	return c
}

// before returns how many lie before a place.
func (c candidates) before(at uint32) int64 {
	if c.counts != nil {
		at = c.counts[at]
	}
	return int64(at)
}

// nth returns the place of the nth, from 1, of those from lo up to hi. A negative n counts from the end.
func (c candidates) nth(lo, hi uint32, n int64) (at uint32, ok bool) {
	first, end := c.before(lo), c.before(hi)
	i := first + n - 1
	if n < 0 {
		i = end + n
	}
	if ok = i >= first && i < end; ok && c.counts != nil {
		return c.places[i], true
	}
	return uint32(i), ok
}

// pick computes the functions that take a value from another row.
func (s *stretch) pick(c *windowCall, out *vector.Vector) (err error) {
	kind, x := c.Func.Kind, s.argument(c, 0)
	var from candidates
	if c.IgnoreNulls {
		from = notNull(x)
	}
	if kind >= function.FirstValue {
		if err := s.findFrames(c); err != nil {
			return err
		}
	}
	var counts, defaults *vector.Vector
	if len(c.args) > 1 {
		counts = s.argument(c, 1)
	}
	if len(c.args) > 2 {
		defaults = s.argument(c, 2)
	}
	least := int64(-unlimited)
	if kind == function.NthValue {
		least = 1
	}
	s.picks = vector.Resize(s.picks, len(s.rows))
	var missing []uint32
	for lo, hi := range s.eachPartition {
		for at := lo; at < hi; at++ {
			n, found := int64(1), counts == nil || !counts.KindAt(int(at)).IsNull()
			if counts != nil && found {
				if n, err = wholeArgument(c, counts.Value(int(at)), least); err != nil {
					return err
				}
			}
			if kind == function.Lag || kind == function.LastValue {
				n = -n
			}
			switch {
			case !found:
			case kind >= function.FirstValue:
				s.picks[at], found = from.nth(s.starts[at], s.ends[at], n)
			case n == 0:
				s.picks[at] = at
			case n < 0:
				s.picks[at], found = from.nth(lo, at, n)
			default:
				s.picks[at], found = from.nth(at+1, hi, n)
			}
			if !found {
				s.picks[at], missing = at, append(missing, at)
			}
		}
	}
	out.Take(x, s.picks)
	for _, at := range missing {
		if defaults == nil || counts.KindAt(int(at)).IsNull() {
			out.Set(int(at), value.NewNull())
		} else {
			out.Set(int(at), defaults.Value(int(at)))
		}
	}
	return nil
}

// fold computes an aggregate, once for each different frame: so once in all for a frame that is the whole partition.
func (s *stretch) fold(c *windowCall, out *vector.Vector) error {
	if err := s.findFrames(c); err != nil {
		return err
	}
	s.frameOf = vector.Resize(s.frameOf, len(s.rows))
	starts, ends := s.starts[:0], s.ends[:0]
	for at, start := range s.starts {
		if last := len(starts) - 1; last < 0 || start != starts[last] || s.ends[at] != ends[last] {
			starts, ends = append(starts, start), append(ends, s.ends[at])
		}
		s.frameOf[at] = uint32(len(starts) - 1)
	}

	// With DISTINCT, a row counts only in the frames that its last equal does not reach.
	var numbers, reached []uint32
	if c.Distinct && len(c.args) > 0 {
		var count int
		var err error
		if numbers, count, err = s.number(s.columns, c.args, s.rows); err != nil {
			return err
		}
		reached = make([]uint32, count)
	}
	s.spans = s.spans[:0]
	from, to := 0, 0
	for at, row := range s.rows {
		for from < len(ends) && ends[from] <= uint32(at) {
			from++
		}
		for to < len(starts) && starts[to] <= uint32(at) {
			to++
		}
		if c.filter >= 0 {
			if passes := s.columns[c.filter].Value(int(row)); passes.Kind() != value.Bool || !passes.Bool() {
				continue
			}
		}
		span := function.Span{Row: uint32(at), From: uint32(from), To: uint32(to)}
		if numbers != nil {
			span.From, reached[numbers[at]] = max(span.From, reached[numbers[at]]), span.To
		}
		if span.From < span.To {
			s.spans = append(s.spans, span)
		}
	}

	frames := function.Frames{Count: len(starts), Spans: s.spans, Check: s.check}
	for i := range c.args {
		frames.Args = append(frames.Args, s.argument(c, i))
	}
	if frames.Count == len(s.rows) {
		out.Reset(value.Undefined, 0)
		return frames.Aggregate(c.Aggregate, out)
	}
	var results vector.Vector
	if err := frames.Aggregate(c.Aggregate, &results); err != nil {
		return err
	}
	out.Take(&results, s.frameOf)
	return nil
}
