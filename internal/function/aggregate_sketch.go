package function

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
	"github.com/axiomhq/hyperloglog"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	const f = aggregateFamily
	f.aggregate("approx_distinct approx_count_distinct", "(x[, error])",
		"The number of different values: exact up to 1,024, then with a standard error of 0.8%, or of the given fraction from 0.0021 to 0.26.",
		"APPROX_DISTINCT(x) FROM UNNEST([1, 1.0, 'a'] AS x)", "2", 1, 2, func() Accumulator { return &distinctCounter{estimate: true} })
	f.aggregate("hll_sketch approx_set", "(x[, error])", "The HyperLogLog sketch behind APPROX_DISTINCT, as bytes that can be stored.",
		"HLL_ESTIMATE(HLL_SKETCH(x)) FROM UNNEST([1, 2, 2] AS x)", "2", 1, 2, func() Accumulator { return new(distinctCounter) })
	f.aggregate("hll_merge hll_union_agg", "(sketch)", "The union of sketches that were made with the same error.",
		"HLL_ESTIMATE(HLL_MERGE(s)) FROM (SELECT HLL_SKETCH(x % 3) AS s FROM UNNEST([1, 2, 4] AS x) GROUP BY x) t", "2", 1, 1,
		func() Accumulator { return &distinctCounter{merges: true} })
	f.scalar("hll_estimate hll_cardinality", "(sketch)", "The number of different values in a sketch.",
		"HLL_ESTIMATE(HLL_SKETCH(x)) FROM UNNEST(['a', 'b'] AS x)", "2", fn1(func(_ *Call, saved blob) (int64, error) {
			var s distinctSketch
			err := s.merge(string(saved))
			return s.estimate(), err
		}))
	f.aggregate("approx_percentile", "(x, p)",
		"PERCENTILE_DISC of numbers in bounded memory: exact up to 256 rows, then within 0.5% of the right value.",
		"APPROX_PERCENTILE(x, 0.75) FROM UNNEST([1, 2, 3, 10] AS x)", "3", 2, 2, func() Accumulator { return new(quantiles) })
}

const defaultPrecision = 14

// distinctSketch is a set of hashes until that would be larger than HyperLogLog's registers. The library's own sparse
// form is not used: when it ends depends on the order of the rows, and so would the estimate.
//
// The saved form of the set is a zero, the precision, and the hashes in order. That of the registers is the library's,
// which starts with a version that is not zero, and the precision.
type distinctSketch struct {
	table     []uint64 // Open addressing; zero is free.
	registers *hyperloglog.Sketch
	count     int32
	precision uint8 // Zero while it is empty.
}

func (s *distinctSketch) bytes() int {
	if s.registers != nil {
		return 1 << s.precision
	}
	return sizeOf(s.table)
}

func (s *distinctSketch) insert(hash uint64) {
	if s.registers != nil {
		s.registers.InsertHash(hash)
		return
	}
	if 2*int(s.count) >= len(s.table) {
		s.rebuild(max(4, 2*len(s.table)))
	}
	mask := uint64(len(s.table) - 1)
	hash = max(hash, 1)
	for slot := hash & mask; s.table[slot] != hash; slot = (slot + 1) & mask {
		if s.table[slot] == 0 {
			if s.table[slot], s.count = hash, s.count+1; s.count > 1<<s.precision/16 {
				s.rebuild(0)
			}
			return
		}
	}
}

// rebuild moves the hashes to a table of another size, or if that is zero, to registers.
func (s *distinctSketch) rebuild(size int) {
	old := s.table
	if s.table, s.count = make([]uint64, size), 0; size == 0 {
		s.registers, _ = hyperloglog.NewSketch(s.precision, false)
	}
	for _, hash := range old {
		if hash != 0 {
			s.insert(hash)
		}
	}
}

func (s *distinctSketch) setPrecision(precision uint8) error {
	if s.precision != 0 && s.precision != precision {
		return problem("sketches that were made with different errors cannot be merged")
	}
	s.precision = precision
	return nil
}

func (s *distinctSketch) estimate() int64 {
	if s.registers != nil {
		return int64(s.registers.Estimate())
	}
	return int64(s.count)
}

func (s *distinctSketch) save() value.Value {
	if s.precision == 0 {
		return value.NewNull()
	}
	saved := []byte{0, s.precision}
	if s.registers != nil {
		saved, _ = s.registers.MarshalBinary() // It fails only for a bad precision.
	}
	for _, hash := range slices.Sorted(slices.Values(s.table)) {
		if hash != 0 {
			saved = binary.LittleEndian.AppendUint64(saved, hash)
		}
	}
	return value.NewText(value.Bytes, value.Borrow(saved))
}

func (s *distinctSketch) merge(saved string) error {
	const errSketch problem = "the bytes are not a sketch made by HLL_SKETCH"
	if len(saved) < 2 || saved[1] < 4 || saved[1] > 18 || saved[0] == 0 && len(saved)%8 != 2 {
		return errSketch
	}
	if err := s.setPrecision(saved[1]); err != nil {
		return err
	}
	if saved[0] == 0 {
		for rest := bytesOf(saved[2:]); len(rest) > 0; rest = rest[8:] {
			s.insert(binary.LittleEndian.Uint64(rest))
		}
		return nil
	}
	var other hyperloglog.Sketch
	if other.UnmarshalBinary(bytesOf(saved)) != nil {
		return errSketch
	}
	if s.registers == nil {
		s.rebuild(0)
	}
	return s.registers.Merge(&other)
}

// precisionFor returns the least precision whose standard error is within the given one.
func precisionFor(standardError value.Value) (uint8, error) {
	e, ok := standardError.AsFloat()
	if !ok || !(e >= 0.0021 && e <= 0.26) {
		return 0, problemf("the standard error must be from 0.0021 to 0.26, not %s", standardError.Brief())
	}
	return uint8(math.Ceil(2 * math.Log2(1.04/e))), nil
}

// distinctCounter is the aggregates over a distinctSketch.
type distinctCounter struct {
	estimate bool // The result is the count rather than the sketch.
	merges   bool // The argument is sketches.
	sketches []distinctSketch
	held     int

	hashes  []uint64
	partial vector.Vector
}

func (d *distinctCounter) Grow(groups int) { d.sketches = grown(d.sketches, groups) }
func (d *distinctCounter) Bytes() int      { return sizeOf(d.sketches) + d.held }

func (d *distinctCounter) Add(n int, groups []uint32, args []*vector.Vector) (err error) {
	if d.merges {
		return d.Combine(groups, args)
	}
	v, precision := args[0], uint8(defaultPrecision)
	d.hashes = d.hashes[:0]
	for entry := 0; v.Dict != nil && v.Dict.N < n && entry < v.Dict.N; entry++ {
		d.hashes = append(d.hashes, value.Hash(v.Dict.Value(entry)))
	}
	for i, g := range groupsOf(groups, n) {
		if len(args) > 1 && (i == 0 || !args[1].Const) {
			if precision, err = precisionFor(args[1].Value(i)); err != nil {
				return asFault(err)
			}
		}
		x, s := v.Value(i), &d.sketches[g]
		if x.IsNull() {
			continue
		}
		if err := s.setPrecision(precision); err != nil {
			return asFault(err)
		}
		before := s.bytes()
		if len(d.hashes) > 0 {
			s.insert(d.hashes[v.Codes[i]])
		} else {
			s.insert(value.Hash(x))
		}
		d.held += s.bytes() - before
	}
	return nil
}

func (d *distinctCounter) Partial(first, n int) []*vector.Vector {
	fill(&d.partial, n, func(i int) value.Value { return d.sketches[first+i].save() })
	return []*vector.Vector{&d.partial}
}

func (d *distinctCounter) Combine(groups []uint32, partial []*vector.Vector) error {
	for i, g := range groupsOf(groups, partial[0].N) {
		saved, s := partial[0].Value(i), &d.sketches[g]
		if saved.IsNull() {
			continue
		}
		if saved.Kind() != value.Bytes {
			return wrongKind("hll_merge", "sketches", saved.Kind())
		}
		before := s.bytes()
		if err := s.merge(saved.Text()); err != nil {
			return asFault(err)
		}
		d.held += s.bytes() - before
	}
	return nil
}

func (d *distinctCounter) Result(groups []uint32, out *vector.Vector) error {
	return finalValues(groups, out, func(g uint32) (value.Value, error) {
		if d.estimate {
			return value.NewInt(d.sketches[g].estimate()), nil
		}
		return d.sketches[g].save(), nil
	})
}

const (
	exactQuantiles = 256
	// quantileBytes is what a sketch of values that span four orders of magnitude takes. The library does not tell.
	quantileBytes = 8 << 10
)

var quantileMapping, _ = mapping.NewCubicallyInterpolatedMapping(0.005)

// quantileSketch is a few values, or a DDSketch of many.
type quantileSketch struct {
	few         []float64
	many        *ddsketch.DDSketch
	least, most float64
	fractional  bool // Some value was not an int.
}

func (s *quantileSketch) bytes() int { return sizeOf(s.few) + quantileBytes*int(bit(s.many != nil)) }

func (s *quantileSketch) widen(least, most float64) {
	if s.many == nil && len(s.few) == 0 {
		s.least, s.most = least, most
	}
	s.least, s.most = min(s.least, least), max(s.most, most)
}

func (s *quantileSketch) summarise() {
	few := s.few
	s.few, s.many = nil, ddsketch.NewDDSketchFromStoreProvider(quantileMapping, store.DefaultProvider)
	for _, x := range few {
		s.add(x)
	}
}

// add counts NaN as infinity, and a value beyond the library's range as the end of that range.
func (s *quantileSketch) add(x float64) {
	if math.IsNaN(x) {
		x = math.Inf(1)
	}
	if s.widen(x, x); s.many == nil {
		if s.few = append(s.few, x); len(s.few) > exactQuantiles {
			s.summarise()
		}
	} else if s.many.Add(x) != nil {
		_ = s.many.Add(math.Copysign(quantileMapping.MaxIndexableValue(), x))
	}
}

func (s *quantileSketch) nth(i int) value.Value {
	var x float64
	if s.many == nil {
		x = s.few[i]
	} else {
		place, negative := float64(i), s.many.GetNegativeValueStore()
		switch below := negative.TotalCount(); {
		case place == 0:
			x = s.least
		case place == s.many.GetCount()-1:
			x = s.most
		case place < below:
			x = -s.many.Value(negative.KeyAtRank(below - 1 - place))
		case place >= below+s.many.GetZeroCount():
			x = s.many.Value(s.many.GetPositiveValueStore().KeyAtRank(place - below - s.many.GetZeroCount()))
		}
		x = max(s.least, min(x, s.most))
	}
	if whole, ok := value.NewFloat(math.Round(x)).ExactInt(); ok && !s.fractional {
		return value.NewInt(whole)
	}
	return value.NewFloat(x)
}

// save gives an array: whether it is fractional, the least and greatest values, and the sketch or the few values.
func (s *quantileSketch) save() value.Value {
	saved := []value.Value{value.NewBool(s.fractional), value.NewFloat(s.least), value.NewFloat(s.most)}
	if s.many != nil {
		var encoded []byte
		s.many.Encode(&encoded, true)
		saved = append(saved, value.NewText(value.Bytes, value.Borrow(encoded)))
	}
	for _, x := range s.few {
		saved = append(saved, value.NewFloat(x))
	}
	return value.NewArray(saved)
}

func (s *quantileSketch) merge(saved []value.Value) error {
	s.fractional = s.fractional || saved[0].Bool()
	for _, x := range saved[3:] {
		if x.Kind() == value.Float {
			s.add(x.Float())
			continue
		}
		if s.widen(saved[1].Float(), saved[2].Float()); s.many == nil {
			s.summarise()
		}
		return s.many.DecodeAndMergeWith(bytesOf(x.Text()))
	}
	return nil
}

// quantiles is APPROX_PERCENTILE.
type quantiles struct {
	sketches  []quantileSketch
	fractions setting
	held      int
	partial   vector.Vector
}

func (q *quantiles) Grow(groups int) {
	q.sketches = grown(q.sketches, groups)
	q.fractions.grow(groups)
}

func (q *quantiles) Bytes() int { return sizeOf(q.sketches) + q.fractions.Bytes() + q.held }

func (q *quantiles) Add(n int, groups []uint32, args []*vector.Vector) error {
	groups = groupsOf(groups, n)
	for i, g := range groups {
		x, s := args[0].Value(i), &q.sketches[g]
		if f, ok := x.AsFloat(); ok {
			before := s.bytes()
			s.add(f)
			s.fractional = s.fractional || x.Kind() != value.Int
			q.held += s.bytes() - before
		} else if !x.IsNull() {
			return wrongKind("approx_percentile", "numbers", x.Kind())
		}
	}
	return q.fractions.note(groups, args[1])
}

func (q *quantiles) Partial(first, n int) []*vector.Vector {
	fill(&q.partial, n, func(i int) value.Value { return q.sketches[first+i].save() })
	return []*vector.Vector{&q.partial, q.fractions.save(&q.fractions.partial, first, n)}
}

func (q *quantiles) Combine(groups []uint32, partial []*vector.Vector) error {
	groups = groupsOf(groups, partial[0].N)
	for i, g := range groups {
		s := &q.sketches[g]
		before := s.bytes()
		if err := s.merge(partial[0].Value(i).Elems()); err != nil {
			return asFault(err)
		}
		q.held += s.bytes() - before
	}
	return q.fractions.note(groups, partial[1])
}

func (q *quantiles) Result(groups []uint32, out *vector.Vector) error {
	return finalValues(groups, out, func(g uint32) (value.Value, error) {
		s := &q.sketches[g]
		n := len(s.few)
		if slices.Sort(s.few); s.many != nil {
			n = int(s.many.GetCount())
		}
		return placing{rule: discrete}.percentile(q.fractions.get(g), n, s.nth)
	})
}
