package segment

import (
	"cmp"

	"github.com/basalt-db/basalt/internal/value"
)

// find returns the codes of an indexed column, or if it has none the ranks, whose values lie in a range. It returns false
// if there are none.
func (c *column) find(r Range, asTime bool, a *arena) (s span, ok bool) {
	// A bound compares with all of a column's values or with none.
	for _, bound := range [...]value.Value{r.Lo, r.Hi} {
		if bound.Kind() == value.Undefined || !asTime && bound.Kind() == c.Kind {
			continue
		}
		var least value.Value
		if c.Numbers != nil {
			least = c.number(0, asTime, a)
		} else if c.Kind != value.String && c.Kind != value.Bytes {
			least = c.text(0, a)
		}
		if _, alike := value.CompareSQL(least, bound); !alike {
			return s, false
		}
	}
	if c.Numbers != nil {
		return c.findNumbers(r, asTime, a)
	}

	from, to := 0, c.entryCount()
	if r.Hi.Kind() != value.Undefined && c.distant() {
		c.sampled(reaches(r.Hi, r.HiOpen)) // So that both searches share a round.
	}
	if r.Lo.Kind() != value.Undefined {
		from = c.searchTexts(reaches(r.Lo, !r.LoOpen), a)
	}
	if past := reaches(r.Hi, r.HiOpen); r.isPoint() {
		to = gallop(from, to, func(i int) bool { return past(c.text(i, a)) })
	} else if r.Hi.Kind() != value.Undefined {
		to = c.searchTexts(past, a)
	}
	return span{lo: uint64(from), hi: uint64(to - 1)}, from < to
}

// looksPast is how many texts, from the one that a search finds, the gallop for a single equal one reads.
const looksPast = 3

// reaches returns a test for the values that are above a bound or, if orEqual, equal it.
func reaches(bound value.Value, orEqual bool) func(value.Value) bool {
	return func(v value.Value) bool {
		order, _ := value.CompareSQL(v, bound)
		return order > 0 || order == 0 && orEqual
	}
}

func (c *column) findNumbers(r Range, asTime bool, a *arena) (s span, ok bool) {
	top := c.topNumber()
	if s.hi = top; r.Lo.Kind() != value.Undefined {
		if s.lo, ok = c.firstNumber(r.Lo, !r.LoOpen, asTime, a); !ok {
			return s, false
		}
	}
	if r.Hi.Kind() != value.Undefined {
		if past, ok := c.firstNumber(r.Hi, r.HiOpen, asTime, a); ok && past <= s.lo {
			return s, false
		} else if ok {
			s.hi = past - 1
		}
	}
	if c.Dictionary == nil {
		return s, true
	}
	entries := &c.Numbers.Codes
	if c.distant() {
		c.requestNumbers(s.lo, s.hi)
	}
	from, to := entries.search(c.Entries, s.lo), c.Entries
	if s.lo == s.hi && entries.at(from) == s.lo {
		to = from + 1
	} else if s.lo == s.hi {
		to = from
	} else if s.hi < top {
		to = entries.search(c.Entries, s.hi+1)
	}
	return span{lo: uint64(from), hi: uint64(to - 1)}, from < to
}

// topNumber returns the greatest of the codes in Numbers.
func (c *column) topNumber() uint64 { return cmp.Or(c.Numbers.Top, c.Index.Top) }

// firstNumber returns the least code in Numbers that [reaches] a bound, or false if even the greatest does not.
func (c *column) firstNumber(bound value.Value, orEqual, asTime bool, a *arena) (uint64, bool) {
	n, lo, hi := c.Numbers, uint64(0), c.topNumber()
	if bound.Kind() == c.entryKind() && c.Kind != value.Float && !c.isSerial() {
		if bound.Word() < n.Base {
			return 0, true
		}
		distance := uint64(bound.Word() - n.Base)
		if lo = distance / uint64(n.Step); orEqual && distance%uint64(n.Step) == 0 {
			return lo, lo <= hi
		}
		return lo + 1, lo < hi
	}
	passes := reaches(bound, orEqual)
	if !passes(c.number(hi, asTime, a)) {
		return 0, false
	}
	for lo < hi {
		if mid := lo + (hi-lo)/2; passes(c.number(mid, asTime, a)) {
			hi = mid
		} else {
			lo = mid + 1
		}
	}
	return lo, true
}

// number returns the value that a code in Numbers stands for, valid until the next use of a. Text stored as instants must
// have one layout unless it is wanted asTime.
func (c *column) number(code uint64, asTime bool, a *arena) value.Value {
	if c.isSerial() {
		a.reset()
		return c.serial(code, a)
	}
	v := value.NewWord(c.entryKind(), c.Numbers.word(c.Kind, code))
	if c.Times != nil && !asTime {
		a.reset()
		return c.Times.print(v, 0, a)
	}
	return v
}

// Ranked returns the value that is k-th from the least, or from the greatest, at a path. It returns false unless every
// row has a value of one kind there and a range of them is always answered exactly.
func (t *Table) Ranked(path value.Path, asTime, greatest bool, k int) (value.Value, bool) {
	n, rest := t.root.follow(path)
	if len(rest) > 0 || len(n.columns) != 1 {
		return value.Value{}, false
	}
	c := n.columns[0]
	if c.codes() == nil || c.Unlisted || c.Present.Count != t.rows ||
		asTime && c.entryKind() != value.Timestamp || !asTime && c.Times != nil && len(c.Times.Layouts) > 1 {
		return value.Value{}, false
	}
	if k = min(k, t.rows-1); greatest {
		k = t.rows - 1 - k
	}
	code, a := c.codeAt(k), new(arena)
	if c.Numbers == nil {
		return c.entry(int(code), a), true
	}
	if c.Dictionary != nil {
		code = c.Numbers.Codes.at(int(code))
	}
	return c.number(code, asTime, a), true
}
