package value

import (
	"cmp"
	"math"
	"strings"
)

// Compare is the total order of sorting, grouping and indexes. Kinds sort in their own order, except that all numbers
// sort together by exact value, and null and undefined are equal and last. NaN equals itself and is the greatest number.
func Compare(a, b Value) int {
	if a.kind != b.kind {
		if a.kind.IsNumber() && b.kind.IsNumber() {
			return compareNumbers(a, b)
		}
		return cmp.Compare(a.kind.rank(), b.kind.rank())
	}
	switch a.kind {
	case Undefined, Null:
		return 0
	case Float:
		return CompareFloats(a.Float(), b.Float())
	case Decimal:
		return a.Dec().Cmp(b.Dec())
	case String, Bytes, U256, Geography:
		return strings.Compare(a.Text(), b.Text())
	case Array, Object:
		return compareNested(a, b, Compare)
	}
	return cmp.Compare(a.word, b.word)
}

func (k Kind) rank() Kind {
	if k.IsNull() {
		return Kinds
	}
	return k
}

// CompareFloats is [Compare] for two floats.
func CompareFloats(a, b float64) int {
	return cmp.Compare(-b, -a) // cmp.Compare puts NaN first; the mirror image puts it last.
}

func compareNested(a, b Value, compare func(a, b Value) int) int {
	for i := range min(a.word, b.word) {
		var order int
		if a.kind == Array {
			order = compare(a.Elems()[i], b.Elems()[i])
		} else if order = strings.Compare(a.Members()[i].Key, b.Members()[i].Key); order == 0 {
			order = compare(a.Members()[i].Value, b.Members()[i].Value)
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Compare(a.word, b.word)
}

// compareNumbers orders two numbers of different kinds.
func compareNumbers(a, b Value) int {
	if a.kind > b.kind {
		return -compareNumbers(b, a)
	}
	switch {
	case a.kind == Int && b.kind == Float:
		return compareIntFloat(a.word, b.Float())
	case a.kind == Int && b.kind == Decimal:
		return DecFromInt(a.word).Cmp(b.Dec())
	case a.kind == Float:
		// Rounding keeps order, so only a tie needs exact arithmetic.
		rounded, _ := b.AsFloat()
		if order := CompareFloats(a.Float(), rounded); order != 0 {
			return order
		}
		if _, equal := b.exactFloat(); equal {
			return 0
		}
	}
	return a.rat().Cmp(b.rat())
}

func compareIntFloat(i int64, f float64) int {
	if order := CompareFloats(float64(i), f); order != 0 {
		return order
	}
	if f == 1<<63 {
		return -1
	}
	return cmp.Compare(i, int64(f))
}

// CompareStrict refines [Compare] by representation, so that zero means identical: int sorts before an equal float
// and float before decimal, 0 before -0, a short scale before a long one, and null before undefined.
func CompareStrict(a, b Value) int {
	if order := Compare(a, b); order != 0 {
		return order
	}
	return compareForms(a, b)
}

// compareForms orders two values that [Compare] finds equal.
func compareForms(a, b Value) int {
	switch {
	case a.IsNull():
		return cmp.Compare(b.kind, a.kind)
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	case a.kind == Float:
		return cmp.Compare(uint64(a.word), uint64(b.word))
	case a.kind == Decimal:
		return cmp.Compare(a.Dec().scale, b.Dec().scale)
	case a.kind.IsNested():
		return compareNested(a, b, compareForms)
	}
	return 0
}

// CompareSQL is the comparison of SQL's operators; ok is false where they give null: for a null operand or unlike
// types. A string is read as the date or time that it meets, and date, datetime and timestamp compare as UTC.
func CompareSQL(a, b Value) (order int, ok bool) {
	switch {
	case a.IsNull() || b.IsNull():
		return 0, false
	case a.kind == b.kind || a.kind.IsNumber() && b.kind.IsNumber():
		return Compare(a, b), true
	case a.kind > b.kind:
		order, ok = CompareSQL(b, a)
		return -order, ok
	case a.kind == String && b.kind.IsTemporal():
		if w, ok := ParseTemporal(a.Text(), b.kind); ok {
			return cmp.Compare(w, b.word), true
		}
	case a.kind == Date && (b.kind == Datetime || b.kind == Timestamp):
		days, micros := SplitDays(b.word)
		return cmp.Or(cmp.Compare(a.word, days), cmp.Compare(0, micros)), true
	case a.kind == Datetime && b.kind == Timestamp:
		return cmp.Compare(a.word, b.word), true
	}
	return 0, false
}

// ExactInt returns the int64 that a number equals, if there is one.
func (v Value) ExactInt() (int64, bool) {
	switch v.kind {
	case Int:
		return v.word, true
	case Float:
		if f := v.Float(); f >= -1<<63 && f < 1<<63 && f == math.Trunc(f) {
			return int64(f), true
		}
	case Decimal:
		return v.Dec().trim().int64()
	case U256:
		if d, ok := v.u256Dec(); ok {
			return d.int64()
		}
	}
	return 0, false
}
