package function

import (
	"math"
	"strings"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// relation is a comparison operator, as the set of outcomes for which it holds.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
)

func init() {
	const f family = "Comparison and logic"
	operator := func(names string, r relation, description, result string) {
		name, _, _ := strings.Cut(names, " ")
		f.scalar(names, "a "+name+" b", description, "1 "+name+" 1.5", result, loop(r.compare, anyParam, anyParam)).
			infallible().relation = r
	}
	operator("=", equal, "Equal. Numbers compare by exact value, and unlike types give null.", "false")
	operator("<> !=", less|greater, "Not equal.", "true")
	operator("<", less, "Less. Strings compare by bytes; one that meets a date or time is read as one.", "true")
	operator("<=", less|equal, "Less or equal.", "true")
	operator(">", greater, "Greater.", "false")
	operator(">=", greater|equal, "Greater or equal.", "false")

	f.scalar("not", "NOT b", "The opposite. In logic, whatever is not a bool counts as null.", "NOT false", "true",
		loop(not, anyParam)).infallible()
	f.scalar("is_null", "x IS [NOT] NULL", "Whether x is null or undefined.", "UNDEFINED IS NULL", "true",
		hasKind(1<<value.Null|1<<value.Undefined)).infallible().takesNulls()
	f.scalar("is_undefined", "x IS [NOT] UNDEFINED", "Whether x is undefined, as a missing field is.", "NULL IS UNDEFINED", "false",
		hasKind(1<<value.Undefined)).infallible().takesNulls()
	f.scalar("is_true", "x IS [NOT] TRUE", "Whether x is true; never null.", "NULL IS TRUE", "false",
		isBool(true)).infallible().takesNulls()
	f.scalar("is_false", "x IS [NOT] FALSE", "Whether x is false; never null.", "false IS FALSE", "true",
		isBool(false)).infallible().takesNulls()
	f.scalar("is_distinct", "a IS [NOT] DISTINCT FROM b", "Whether a and b differ, where nulls are alike; never null.",
		"1 IS DISTINCT FROM NULL", "true",
		pure2(func(a, b value.Value) truth { return truthOf(!same(a, b)) }).whenAlike((less | greater).compare)).infallible().takesNulls()
	f.scalar("nullif", "(a, b)", "Null if a equals b, else a.", "NULLIF(3, 3)", "null",
		pure2(func(a, b value.Value) value.Value {
			if equals(a, b) {
				return value.NewNull()
			}
			return a
		}).whenAlike(nullIfEqual)).infallible().takesNulls()
	f.scalar("greatest", "(x, ...)", "The greatest argument; null if any is null or two cannot be compared.",
		"GREATEST(1, 2.5, 2)", "2.5", pick(1)).infallible()
	f.scalar("least", "(x, ...)", "The least argument; null if any is null or two cannot be compared.",
		"LEAST('b', 'a')", `"a"`, pick(-1)).infallible()
}

// equals reports whether a = b is true.
func equals(a, b value.Value) bool {
	if kind := a.Kind(); kind == b.Kind() && kind == value.Int {
		return a.Word() == b.Word()
	} else if kind == b.Kind() && kind == value.String {
		return a.Text() == b.Text()
	}
	order, ok := value.CompareSQL(a, b)
	return ok && order == 0
}

// same is equals, except that nulls are alike.
func same(a, b value.Value) bool { return a.IsNull() && b.IsNull() || equals(a, b) }

func (c *Call) allNull() error {
	c.Out.SetConst(value.NewNull(), c.N)
	return nil
}

func not(c *Call) error {
	if c.Args[0].Kind != value.Bool {
		return c.allNull()
	}
	a, out := words(c.Args[0]), results[truth](c)
	for i := range out {
		out[i] = truth(a.at(i) ^ 1)
	}
	return nil
}

func hasKind(kinds kindSet) overload {
	return loop(func(c *Call) error {
		v := c.Args[0]
		if v.Tags == nil {
			c.Out.SetConst(value.NewBool(kinds.has(v.Kind)), c.N)
			return nil
		}
		out := results[truth](c)
		for i, tag := range v.Tags[:len(out)] {
			out[i] = truth(kinds >> (tag & 31) & 1)
		}
		return nil
	}, anyParam)
}

func isBool(want bool) overload {
	return gives[truth](loop(func(c *Call) error {
		v, out, word := c.Args[0], results[truth](c), bit(want)
		if v.Kind != value.Bool && v.Kind != vector.Mixed || len(v.Words) == 0 {
			clear(out)
			return nil
		}
		rows := words(v)
		for i := range out {
			out[i] = truth(bit(rows.at(i) == word) & bit(v.KindAt(i) == value.Bool))
		}
		return nil
	}, anyParam))
}

// holds applies r to an order of -1, 0 or 1.
func (r relation) holds(order int) truth { return truth(r >> (uint(order+1) & 3) & 1) }

// mirror returns the relation with its operands swapped.
func (r relation) mirror() relation { return r&equal | r&less<<2 | r&greater>>2 }

// oriented returns the operands with the constant one, if there is one, second.
func (r relation) oriented(args []*vector.Vector) (relation, *vector.Vector, *vector.Vector) {
	if args[0].Const {
		return r.mirror(), args[1], args[0]
	}
	return r, args[0], args[1]
}

// nearest returns the value of a word kind with nothing of that kind between it and k, and how it compares with k.
func nearest(k value.Value, kind value.Kind) (word int64, order int, ok bool) {
	w, ok := value.TryCast(k, kind)
	if ok {
		order, ok = value.CompareSQL(w, k)
	}
	return w.Word(), order, ok
}

// restate turns "x r k", for x of a word kind, into a comparison with a word of that kind.
func (r relation) restate(k value.Value, kind value.Kind) (relation, int64, bool) {
	word, order, ok := nearest(k, kind)
	return r&^equal | relation(r.holds(order))*equal, word, ok
}

// unlike reports whether no values of two kinds can be compared.
func unlike(a, b value.Kind) bool {
	switch {
	case a.IsNull() || b.IsNull():
		return true
	case a == b, a.IsNumber() && b.IsNumber(), instantKinds.has(a) && instantKinds.has(b):
		return false
	}
	return min(a, b) != value.String || max(a, b) != value.Time
}

func (r relation) compare(c *Call) error {
	r, a, b := r.oriented(c.Args)
	if unlike(a.Kind, b.Kind) {
		return c.allNull()
	}
	if b.Const && a.Kind.IsWord() && a.Kind != b.Kind {
		if restated, word, ok := r.restate(b.Value(0), a.Kind); ok {
			r, b = restated, &c.temp().vector
			b.SetConst(value.NewWord(a.Kind, word), c.N)
		}
	}
	out := results[truth](c)
	if a, b = c.widened(a, b), c.widened(b, a); a.Kind == b.Kind && (a.Kind.IsWord() || a.Kind == value.String || a.Kind == value.Bytes) {
		r.compareAlike(out, a, b)
		return nil
	}
	for i := range out {
		order, ok := value.CompareSQL(a.Value(i), b.Value(i))
		if out[i] = r.holds(order); !ok {
			c.nulls = append(c.nulls, uint32(i))
		}
	}
	return nil
}

// compareAlike compares words, strings or bytes of one kind.
func (r relation) compareAlike(out []truth, a, b *vector.Vector) {
	switch {
	case a.Kind == value.Float:
		r.compareFloats(out, columnOf(a, a.Floats()), columnOf(b, b.Floats()))
	case a.Kind.IsWord():
		r.compareWords(out, words(a), words(b))
	default:
		r.compareTexts(out, columnOf(a, a.Texts), columnOf(b, b.Texts))
	}
}

func (r relation) compareWords(out []truth, x, y column[int64]) {
	if r == r.mirror() {
		for i := range out {
			out[i] = r.holds(int(bit(x.at(i) != y.at(i))))
		}
		return
	}
	if r == greater || r == less|equal {
		x, y = y, x
	}
	negated := bit(r&equal != 0)
	for i := range out {
		out[i] = truth(bit(x.at(i) < y.at(i)) ^ negated)
	}
}

func (r relation) compareFloats(out []truth, x, y column[float64]) {
	for i := range out {
		p, q := x.at(i), y.at(i)
		order := int(bit(p > q) - bit(p < q))
		if math.IsNaN(p + q) {
			order = value.CompareFloats(p, q)
		}
		out[i] = r.holds(order)
	}
}

func (r relation) compareTexts(out []truth, x, y column[string]) {
	if r == r.mirror() { // Equality mostly ends at the lengths.
		for i := range out {
			out[i] = r.holds(int(bit(x.at(i) != y.at(i))))
		}
		return
	}
	for i := range out {
		out[i] = r.holds(strings.Compare(x.at(i), y.at(i)))
	}
}

// Compares reports whether s is one of the six comparison operators.
func (s *Scalar) Compares() bool { return s.relation != 0 }

// Match is the direct way from a comparison to the rows where it is true. It takes c.Args in any form, nulls and mixed
// kinds included, and returns a bitmap that is valid until c's next use. If ok is false the caller must use Run: it
// handles only a flat vector of words, with a constant or with another that is like it.
func (s *Scalar) Match(c *Call) (rows []uint64, ok bool) {
	if s.relation == 0 {
		return nil, false
	}
	r, v, k := s.relation.oriented(c.Args)
	if v.Const || v.Dict != nil {
		return nil, false
	}
	if !k.Const {
		if v, k = c.difference(v, k); v == nil {
			return nil, false
		}
	}
	n := (v.N + 63) / 64
	c.bits = vector.Zeroed(c.bits, 5*n)
	rows, left, ofKind, hits, spare := c.bits[:n], AllRows(c.bits[n:], v.N), c.bits[2*n:3*n], c.bits[3*n:4*n], c.bits[4*n:]
	match := func(kind value.Kind, among []uint64) bool {
		if unlike(kind, k.Kind) {
			return true
		}
		if !kind.IsWord() {
			return false
		}
		r, word, ok := r.restate(k.Value(0), kind)
		if !ok || !r.matchWords(hits, spare, v.Words, kind, word) {
			return false
		}
		kernel.And(hits, among)
		kernel.Or(rows, hits)
		return true
	}
	if v.Tags == nil {
		return rows, match(v.Kind, left)
	}
	for {
		kind, more := NextKind(ofKind, left, v.Tags)
		if !more || !match(kind, ofKind) {
			return rows, !more
		}
	}
}

// difference returns a - b and zero, which compare as they do, if both are flat words of one kind or can be made so.
func (c *Call) difference(a, b *vector.Vector) (difference, zero *vector.Vector) {
	if b.Dict != nil || a.Tags != nil || b.Tags != nil {
		return nil, nil
	}
	c.inUse = 0
	if a, b = c.widened(a, b), c.widened(b, a); a.Kind != b.Kind || !a.Kind.IsWord() {
		return nil, nil
	}
	difference, zero = &c.temp().vector, &c.temp().vector
	zero.SetConst(value.NewInt(0), a.N)
	exact := false
	if difference.Reset(value.Int, a.N); a.Kind == value.Float {
		difference.Kind, exact = value.Float, kernel.Floats('-', difference.Floats(), a.Floats(), b.Floats())
	} else {
		exact = kernel.Ints('-', difference.Words, a.Words, b.Words)
	}
	if !exact {
		return nil, nil
	}
	return difference, zero
}

// widened returns v in the kind of the other operand, if that has more values and holds v's exactly. Otherwise it returns v.
func (c *Call) widened(v, other *vector.Vector) *vector.Vector {
	var limit int64
	switch from, to := v.Kind, other.Kind; {
	case v.Const:
		return v
	case from == value.Int && to == value.Float:
		limit = 1 << 53
	case from == value.Date && (to == value.Datetime || to == value.Timestamp):
		limit = math.MaxInt64 / value.MicrosPerDay
	case from == value.Datetime && to == value.Timestamp:
		limit = math.MaxInt64
	default:
		return v
	}
	if lo, hi := kernel.MinMaxInt64(v.Words); lo < -limit || hi > limit {
		return v
	}
	wide := &c.temp().vector
	wide.Reset(other.Kind, len(v.Words))
	switch copy(wide.Words, v.Words); v.Kind {
	case value.Int:
		kernel.Unscale(wide.Floats(), wide.Words, 1)
	case value.Date:
		mapTimes(wide.Words, func(days int64) int64 { return days * value.MicrosPerDay })
	}
	return wide
}

// matchWords sets in hits the rows for which "row r word" holds. Bits past the last row mean nothing.
func (r relation) matchWords(hits, spare []uint64, rows []int64, kind value.Kind, word int64) bool {
	inverted := r&greater != 0 // So that NaN, the greatest number, needs no range of its own.
	if inverted {
		r ^= less | equal | greater
	}
	k := math.Float64frombits(uint64(word))
	switch {
	case kind == value.Float && (math.IsNaN(k) || math.IsInf(k, 0)):
		return false
	case r == 0 || kind != value.Float && r == less && word == math.MinInt64:
		clear(hits)
	case kind == value.Float:
		lo, hi := k, k
		if r&less != 0 {
			lo = math.Inf(-1)
		}
		if r&equal == 0 {
			hi = math.Nextafter(k, lo)
		}
		rangeFloats(hits, spare, rows, lo, hi)
	case r == equal:
		kernel.RangeInt64(hits, rows, word, word)
	default:
		kernel.RangeInt64(hits, rows, math.MinInt64, word-bit(r == less))
	}
	if inverted {
		for i := range hits {
			hits[i] = ^hits[i]
		}
	}
	return true
}

// rangeFloats finds lo <= row <= hi. The floats of one sign are in order of size when their bits are read as ints.
func rangeFloats(hits, spare []uint64, rows []int64, lo, hi float64) {
	size := func(f float64) int64 { return int64(math.Float64bits(math.Abs(f))) }
	clear(hits)
	if hi >= 0 {
		kernel.RangeInt64(hits, rows, size(max(lo, 0)), size(hi))
	}
	if lo <= 0 {
		kernel.RangeInt64(spare, rows, math.MinInt64|size(min(hi, 0)), math.MinInt64|size(lo))
		kernel.Or(hits, spare)
	}
}
