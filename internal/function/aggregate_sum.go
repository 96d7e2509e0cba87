package function

import (
	"math"
	"math/bits"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	const f = aggregateFamily
	f.aggregate("sum", "(x)", "The sum: a float if any x is, else an int, or a decimal if any x is or the sum passes 64 bits.",
		"SUM(x) FROM UNNEST([1, 2, 3] AS x)", "6", 1, 1, func() Accumulator { return &summer{name: "sum"} })
	f.aggregate("avg", "(x)", "The mean, as a float.",
		"AVG(x) FROM UNNEST([1, 2] AS x)", "1.5", 1, 1, func() Accumulator { return &summer{name: "avg", mean: true} })
}

// tally is a sum with the number of its terms, side by side so that a group touches one cache line.
type tally[T any] struct {
	sum T
	n   int64
}

// summer sums ints, floats and decimals apart. Each array stays empty until a value needs it.
type summer struct {
	name   string
	mean   bool
	groups int

	ints     []tally[int64]
	carries  []int64 // The exact sum of the ints is sum + carry<<64.
	floats   []tally[float64]
	decimals []tally[value.Dec]

	flat    vector.Vector
	masked  []int64
	partial [7]vector.Vector
}

func (s *summer) Grow(groups int) { s.groups = max(s.groups, groups) }

func (s *summer) Clear() {
	s.groups, s.carries, s.decimals = 0, nil, nil
	s.ints, s.floats = s.ints[:0], s.floats[:0]
}

func (s *summer) Free() {
	s.Clear()
	s.ints, s.floats = freed(s.ints), freed(s.floats)
}

func (s *summer) Bytes() int {
	return sizeOf(s.ints) + sizeOf(s.carries) + sizeOf(s.floats) + sizeOf(s.decimals)
}

// at returns a group's element of an array that is grown only when written.
func at[T any](s []T, g int) (x T) {
	if g < len(s) {
		return s[g]
	}
	return x
}

func (s *summer) Add(n int, groups []uint32, args []*vector.Vector) error {
	if args[0].Kind.IsNull() || n == 0 {
		return nil
	}
	v := args[0].Flat(&s.flat)
	kinds := kindSet(1) << v.Kind
	if v.Kind == vector.Mixed {
		kinds = 0
		for _, tag := range v.Tags {
			kinds |= 1 << (tag & 31)
		}
	}
	if kinds.has(value.Int) {
		s.ints = enlarged(s.ints, s.groups)
		s.addInts(groups, s.only(v, value.Int))
		uncount(s.ints, groups, v.Tags, value.Int)
	}
	if kinds.has(value.Float) {
		s.floats = enlarged(s.floats, s.groups)
		s.addFloats(groups, recast[float64](s.only(v, value.Float)))
		uncount(s.floats, groups, v.Tags, value.Float)
	}
	if kinds&^(1<<value.Undefined|1<<value.Null|1<<value.Int|1<<value.Float) == 0 {
		return nil
	}
	for i, g := range groupsOf(groups, n) {
		if x := v.Value(i); x.Kind() > value.Float || x.Kind() == value.Bool {
			if err := s.addDecimal(g, x, 1); err != nil {
				return err
			}
		}
	}
	return nil
}

// only returns v's words, with zero in the rows that are not of one kind.
func (s *summer) only(v *vector.Vector, kind value.Kind) []int64 {
	if v.Kind == kind {
		return v.Words
	}
	s.masked = vector.Resize(s.masked, v.N)
	masked, rows := s.masked[:len(v.Tags)], v.Words[:len(v.Tags)]
	for i, tag := range v.Tags {
		masked[i] = rows[i] & -bit(tag == kind)
	}
	return masked
}

// uncount takes back the rows that were added as zeros because they are of another kind.
func uncount[T any](tallies []tally[T], groups []uint32, tags []value.Kind, kind value.Kind) {
	var others [vector.Size / 64]uint64
	for len(tags) > 0 {
		part := tags[:min(len(tags), vector.Size)]
		bitmap := others[:(len(part)+63)/64]
		kernel.Range8(bitmap, recast[uint8](part), uint8(kind), uint8(kind))
		if tags = tags[len(part):]; groups == nil {
			tallies[0].n -= int64(len(part) - kernel.Count(bitmap))
			continue
		}
		for i, word := range bitmap {
			for word = ^word << max(0, 64*(i+1)-len(part)) >> max(0, 64*(i+1)-len(part)); word != 0; word &= word - 1 {
				tallies[groups[64*i+bits.TrailingZeros64(word)]].n--
			}
		}
		groups = groups[len(part):]
	}
}

// addWide adds sum + carry<<64, the total of n ints, to a group.
func (s *summer) addWide(g uint32, sum, carry, n int64) {
	t := &s.ints[g]
	total := t.sum + sum
	if (t.sum^total)&(sum^total) < 0 {
		carry += sum>>63 | 1
	}
	t.sum, t.n = total, t.n+n
	if carry != 0 {
		s.carries = grown(s.carries, s.groups)
		s.carries[g] += carry
	}
}

func (s *summer) addInts(groups []uint32, rows []int64) {
	if groups == nil {
		hi, lo := kernel.SumInt64(rows)
		s.addWide(0, int64(lo), hi+int64(lo>>63), int64(len(rows)))
		return
	}
	groups = groups[:len(rows)]
	if s.groups <= kernel.FewGroups {
		limit := math.MaxInt64 / int64(len(rows)) // Within it, no sum can overflow.
		if lo, hi := kernel.MinMaxInt64(rows); lo >= -limit && hi <= limit {
			sumFew(groups, rows, s.groups, func(g uint32, t tally[int64]) { s.addWide(g, t.sum, 0, t.n) })
			return
		}
	}
	for i := 0; i < len(rows); i++ {
		if i += sumUntilOverflow(s.ints, groups[i:], rows[i:]); i < len(rows) {
			s.addWide(groups[i], rows[i], 0, 1)
		}
	}
}

// sumUntilOverflow returns how many rows it added. It calls nothing, so that its loop stays in registers.
func sumUntilOverflow(tallies []tally[int64], groups []uint32, rows []int64) int {
	rows = rows[:len(groups)]
	for i, g := range groups {
		t, x := &tallies[g], rows[i]
		total := t.sum + x
		if (t.sum^total)&(x^total) < 0 {
			return i
		}
		t.sum = total
		t.n++
	}
	return len(groups)
}

// sumFew sums the rows of few groups and hands over each group's total.
func sumFew[T int64 | float64](groups []uint32, rows []T, count int, add func(g uint32, t tally[T])) {
	var sums [kernel.FewGroups]T
	var counts [kernel.FewGroups]int64
	kernel.SumGroups(sums[:count], groups, rows)
	kernel.CountGroups(counts[:count], groups)
	for g := range count {
		add(uint32(g), tally[T]{sums[g], counts[g]})
	}
}

func (s *summer) addFloat(g uint32, t tally[float64]) {
	s.floats[g].sum += t.sum
	s.floats[g].n += t.n
}

func (s *summer) addFloats(groups []uint32, rows []float64) {
	switch {
	case groups == nil:
		s.addFloat(0, tally[float64]{kernel.SumFloat64(rows), int64(len(rows))})
	case s.groups <= kernel.FewGroups:
		sumFew(groups[:len(rows)], rows, s.groups, s.addFloat)
	default:
		tallies := s.floats
		for i, g := range groups[:len(rows)] {
			t := &tallies[g]
			t.sum += rows[i]
			t.n++
		}
	}
}

func (s *summer) addDecimal(g uint32, x value.Value, n int64) (err error) {
	if !x.Kind().IsNumber() {
		return wrongKind(s.name, "numbers", x.Kind())
	}
	d, ok := x.AsDec()
	if !ok {
		return asFault(problem("a u256 is too large to sum"))
	}
	s.decimals = grown(s.decimals, s.groups)
	t := &s.decimals[g]
	t.n += n
	t.sum, err = t.sum.Add(d)
	return err
}

// The columns of the partial state. Those of an array that was never needed are constant.
const (
	partIntSum = iota
	partIntCount
	partCarry
	partFloatSum
	partFloatCount
	partDecimalSum
	partDecimalCount
)

func (s *summer) Partial(first, n int) []*vector.Vector {
	partial := make([]*vector.Vector, len(s.partial))
	for i := range partial {
		partial[i] = &s.partial[i]
		partial[i].SetConst(value.NewInt(0), n)
	}
	column := func(part int) []int64 {
		partial[part].Reset(value.Int, n)
		return partial[part].Words
	}
	if len(s.ints) > 0 {
		saveTallies(s.ints, first, column(partIntSum), column(partIntCount))
	}
	if len(s.floats) > 0 { // The sums travel as their bits.
		saveTallies(s.floats, first, recast[float64](column(partFloatSum)), column(partFloatCount))
	}
	if s.carries != nil {
		s.carries = grown(s.carries, s.groups)
		copy(column(partCarry), s.carries[first:])
	}
	if s.decimals != nil {
		sums := make([]value.Dec, n)
		saveTallies(s.decimals, first, sums, column(partDecimalCount))
		fill(partial[partDecimalSum], n, func(i int) value.Value { return value.NewDecimal(sums[i]) })
	}
	return partial
}

func saveTallies[T any](tallies []tally[T], first int, sums []T, counts []int64) {
	for i := range sums {
		t := at(tallies, first+i)
		sums[i], counts[i] = t.sum, t.n
	}
}

func (s *summer) Combine(groups []uint32, partial []*vector.Vector) error {
	groups = groupsOf(groups, partial[0].N)
	read := func(part int) column[int64] {
		v := partial[part]
		if v.Dict != nil {
			v = v.Flat(new(vector.Vector))
		}
		return words(v)
	}
	used := func(counts int) bool { return !partial[counts].Const || partial[counts].Words[0] != 0 }
	if used(partIntCount) {
		s.ints = enlarged(s.ints, s.groups)
		sums, carries, counts := read(partIntSum), read(partCarry), read(partIntCount)
		for i, g := range groups {
			s.addWide(g, sums.at(i), carries.at(i), counts.at(i))
		}
	}
	if used(partFloatCount) {
		s.floats = enlarged(s.floats, s.groups)
		sums, counts := read(partFloatSum), read(partFloatCount)
		for i, g := range groups {
			s.addFloat(g, tally[float64]{math.Float64frombits(uint64(sums.at(i))), counts.at(i)})
		}
	}
	if used(partDecimalCount) {
		counts := read(partDecimalCount)
		for i, g := range groups {
			if counts.at(i) == 0 {
				continue
			}
			if err := s.addDecimal(g, partial[partDecimalSum].Value(i), counts.at(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *summer) Result(groups []uint32, out *vector.Vector) error {
	if groups = wanted(groups); s.carries == nil && s.decimals == nil && (len(s.ints) == 0 || len(s.floats) == 0) {
		if len(s.floats) > 0 && plainSums(s.floats, groups, s.mean, value.Float, out) || len(s.ints) > 0 && plainSums(s.ints, groups, s.mean, value.Int, out) {
			return nil
		}
	}
	return finalValues(groups, out, s.result)
}

// plainSums gives the results from one array, unless a group is empty.
func plainSums[T int64 | float64](tallies []tally[T], groups []uint32, mean bool, kind value.Kind, out *vector.Vector) bool {
	if mean {
		kind = value.Float
	}
	out.Reset(kind, len(groups))
	sums, means := recast[T](out.Words), out.Floats()
	for i, g := range groups {
		switch t := at(tallies, int(g)); {
		case t.n == 0:
			return false
		case mean:
			means[i] = float64(t.sum) / float64(t.n)
		default:
			sums[i] = t.sum
		}
	}
	return true
}

func (s *summer) result(g uint32) (total value.Value, err error) {
	ints, floats, decimals := at(s.ints, int(g)), at(s.floats, int(g)), at(s.decimals, int(g))
	n := ints.n + floats.n + decimals.n
	if n == 0 {
		return value.NewNull(), nil
	}
	total = value.NewInt(ints.sum)
	if carry := at(s.carries, int(g)); carry != 0 {
		if total, err = value.DecimalFromInt128(carry+ints.sum>>63, uint64(ints.sum)); err != nil {
			return total, err
		}
	}
	if decimals.n > 0 {
		d, _ := total.AsDec()
		if d, err = d.Add(decimals.sum); err != nil {
			return total, err
		}
		total = value.NewDecimal(d)
	}
	if floats.n == 0 && !s.mean {
		return total, nil
	}
	f, _ := total.AsFloat()
	if f += floats.sum; s.mean {
		f /= float64(n)
	}
	return value.NewFloat(f), nil
}
