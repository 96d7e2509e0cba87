package function

import (
	"math"
	"strings"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	const f = aggregateFamily
	least := func() Accumulator { return &extreme{sign: -1} }
	f.aggregate("min", "(x)", "The least value, in the order of ORDER BY.", "MIN(x) FROM UNNEST([2, 1.5, 'a'] AS x)", "1.5", 1, 1, least)
	f.aggregate("max", "(x)", "The greatest value, in the order of ORDER BY.", "MAX(x) FROM UNNEST([2, 1.5] AS x)", "2", 1, 1,
		func() Accumulator { return &extreme{sign: 1} })
	f.aggregate("arbitrary any_value", "(x)", "One of the values that are not null; the same rows give the same one.",
		"ARBITRARY(x) FROM UNNEST([NULL, 7] AS x)", "7", 1, 1, least)
	f.aggregate("min_by", "(x, key)", "x in the row with the least key. Of several such, the least x.",
		"MIN_BY(x, LENGTH(x)) FROM UNNEST(['abc', 'z'] AS x)", `"z"`, 2, 2, func() Accumulator { return &extremeBy{sign: -1} })
	f.aggregate("max_by", "(x, key)", "x in the row with the greatest key. Of several such, the least x.",
		"MAX_BY(x, LENGTH(x)) FROM UNNEST(['abc', 'z'] AS x)", `"abc"`, 2, 2, func() Accumulator { return &extremeBy{sign: 1} })
}

// slots holds a value for each group, in nine bytes if it is a word. Others are borrowed until settle copies them, so
// that a group whose value keeps changing costs one copy a batch.
type slots struct {
	kinds    []value.Kind
	words    []int64 // For a boxed value: whether it is borrowed.
	boxed    []value.Value
	borrowed []uint32
	owned    int // The bytes of the copies.
}

// Bytes implements [Accumulator].
func (s *slots) Bytes() int { return sizeOf(s.kinds) + sizeOf(s.words) + sizeOf(s.boxed) + s.owned }

func (s *slots) grow(groups int) {
	s.kinds, s.words = enlarged(s.kinds, groups), enlarged(s.words, groups)
}

func boxedKind(kind value.Kind) bool { return kind.IsText() || kind.IsNested() }

func (s *slots) get(g uint32) value.Value {
	if boxedKind(s.kinds[g]) {
		return s.boxed[g]
	}
	return value.NewWord(s.kinds[g], s.words[g])
}

func (s *slots) set(g uint32, x value.Value) {
	if boxedKind(s.kinds[g]) && s.words[g] == 0 {
		s.owned -= footprint(s.boxed[g])
		s.boxed[g] = value.Value{}
	}
	if !boxedKind(x.Kind()) {
		s.kinds[g], s.words[g] = x.Kind(), x.Word()
		return
	}
	if !boxedKind(s.kinds[g]) || s.words[g] == 0 {
		s.borrowed = append(s.borrowed, g)
	}
	s.boxed = grown(s.boxed, len(s.kinds))
	s.kinds[g], s.words[g], s.boxed[g] = x.Kind(), 1, x
}

func (s *slots) settle() {
	for _, g := range s.borrowed {
		if !boxedKind(s.kinds[g]) {
			s.boxed[g] = value.Value{}
		} else if s.words[g] != 0 {
			s.boxed[g], s.words[g] = s.boxed[g].Clone(), 0
			s.owned += footprint(s.boxed[g])
		}
	}
	s.borrowed = s.borrowed[:0]
}

func (s *slots) save(v *vector.Vector, first, n int) *vector.Vector {
	fill(v, n, func(i int) value.Value { return s.get(uint32(first + i)) })
	return v
}

// Result implements [Accumulator].
func (s *slots) Result(groups []uint32, out *vector.Vector) error {
	return finalValues(groups, out, func(g uint32) (value.Value, error) { return s.get(g), nil })
}

// extreme is MIN or MAX. Its typed loops pass over the rows that plainly lose, and offer settles the rest.
type extreme struct {
	slots
	sign          int // Of the comparison with which a new value wins.
	flat, partial vector.Vector
}

func (e *extreme) Grow(groups int) { e.grow(groups) }

func (e *extreme) Clear() { e.slots = slots{kinds: e.kinds[:0], words: e.words[:0]} }

func (e *extreme) Free() { e.slots = slots{kinds: freed(e.kinds), words: freed(e.words)} }

func (e *extreme) offer(g uint32, x value.Value) {
	if !x.IsNull() && (e.kinds[g].IsNull() || value.CompareStrict(x, e.get(g))*e.sign > 0) {
		e.set(g, x)
	}
}

func (e *extreme) Add(n int, groups []uint32, args []*vector.Vector) error {
	if args[0].Kind.IsNull() || n == 0 {
		return nil
	}
	v := args[0].Flat(&e.flat)
	plain := v.Kind.IsWord() && v.Kind != value.Float
	if groups == nil && v.Tags == nil && v.Kind.IsWord() && e.addUngrouped(v) {
		return nil
	}
	groups = groupsOf(groups, n)
	for i := 0; i < n; i++ {
		switch {
		case plain:
			i = e.addWords(groups, v, i)
		case v.Kind == value.String:
			i = e.skipStrings(groups, v, i)
		case len(v.Words) > 0:
			i = e.skipNumbers(groups, v, i)
		}
		if i < n {
			e.offer(groups[i], v.Value(i))
		}
	}
	e.settle()
	return nil
}

// addUngrouped handles words whose bits are in the order of their values: all but negative floats and NaNs.
func (e *extreme) addUngrouped(v *vector.Vector) bool {
	lo, hi := kernel.MinMaxInt64(v.Words)
	if v.Kind == value.Float && (lo < 0 || hi > value.NewFloat(math.Inf(1)).Word()) {
		return false
	}
	e.offer(0, value.NewWord(v.Kind, lo))
	e.offer(0, value.NewWord(v.Kind, hi))
	return true
}

// addWords adds rows from i on, and returns the first whose group holds another kind.
func (e *extreme) addWords(groups []uint32, v *vector.Vector, i int) int {
	kinds, best, kind := e.kinds, e.words[:len(e.kinds)], v.Kind
	rows, tags, flip := v.Words[:len(groups)], v.Tags, -bit(e.sign > 0) // Flipping every bit reverses the order.
	for ; i < len(groups); i++ {
		g, x := groups[i], rows[i]
		switch held := kinds[g]; {
		case held == kind && x^flip >= best[g]^flip, tags != nil && tags[i] != kind:
		case held == kind || held == value.Undefined:
			kinds[g], best[g] = kind, x
		default:
			return i
		}
	}
	return i
}

// skipNumbers returns the first row from i on that may win. Rounding keeps order, so ints may lose as floats.
func (e *extreme) skipNumbers(groups []uint32, v *vector.Vector, i int) int {
	kinds, best, rows, sign := e.kinds, e.words[:len(e.kinds)], v.Words[:len(groups)], float64(e.sign)
	for ; i < len(groups); i++ {
		g, kind := groups[i], v.KindAt(i)
		held := kinds[g]
		if roughly(kind, rows[i])*sign < roughly(held, best[g])*sign || kind.IsNull() {
			continue
		}
		if kind != held || rows[i] != best[g] || !kind.IsWord() {
			break
		}
	}
	return i
}

// roughly returns an int or float as a float, and anything else as NaN.
func roughly(kind value.Kind, word int64) float64 {
	switch kind {
	case value.Float:
		return math.Float64frombits(uint64(word))
	case value.Int:
		return float64(word)
	}
	return math.NaN()
}

// skipStrings returns the first row from i on that may win.
func (e *extreme) skipStrings(groups []uint32, v *vector.Vector, i int) int {
	for ; i < len(groups); i++ {
		if g := groups[i]; e.kinds[g] != value.String || strings.Compare(v.Texts[i], e.boxed[g].Text()) == e.sign {
			break
		}
	}
	return i
}

func (e *extreme) Partial(first, n int) []*vector.Vector {
	return []*vector.Vector{e.save(&e.partial, first, n)}
}

func (e *extreme) Combine(groups []uint32, partial []*vector.Vector) error {
	return e.Add(partial[0].N, groups, partial)
}

// extremeBy is MIN_BY or MAX_BY.
type extremeBy struct {
	slots
	keys    slots
	sign    int
	partial [2]vector.Vector
}

func (e *extremeBy) Grow(groups int) {
	e.grow(groups)
	e.keys.grow(groups)
}

func (e *extremeBy) Bytes() int { return e.slots.Bytes() + e.keys.Bytes() }

func (e *extremeBy) Add(n int, groups []uint32, args []*vector.Vector) error {
	for i, g := range groupsOf(groups, n) {
		key := args[1].Value(i)
		if key.IsNull() {
			continue
		}
		order := 1
		if !e.keys.kinds[g].IsNull() {
			order = value.Compare(key, e.keys.get(g)) * e.sign
		}
		if order > 0 || order == 0 && value.CompareStrict(args[0].Value(i), e.get(g)) < 0 {
			e.keys.set(g, key)
			e.set(g, args[0].Value(i))
		}
	}
	e.settle()
	e.keys.settle()
	return nil
}

func (e *extremeBy) Partial(first, n int) []*vector.Vector {
	return []*vector.Vector{e.save(&e.partial[0], first, n), e.keys.save(&e.partial[1], first, n)}
}

func (e *extremeBy) Combine(groups []uint32, partial []*vector.Vector) error {
	return e.Add(partial[0].N, groups, partial)
}
