package function

import (
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	const f = arrayFamily
	f.scalar("array_distinct", "(a)", "The first of each different element.", "ARRAY_DISTINCT([2, 1, 2.0])", "[2,1]",
		fnRow(union, paramFor(value.Array)))
	f.scalar("array_union", "(a, b, ...)", "The different elements of the arrays.", "ARRAY_UNION([1, 2], [2, 3])", "[1,2,3]",
		fnRow(union, paramFor(value.Array)).repeated(2))
	f.scalar("array_intersect", "(a, b)", "The different elements of a that b has.", "ARRAY_INTERSECT([1, 2, 2], [2, 3])", "[2]", sifted(true))
	f.scalar("array_except", "(a, b)", "The different elements of a that b lacks.", "ARRAY_EXCEPT([1, 1, 2], [2, 3])", "[1]", sifted(false))
	f.scalar("array_contains_any arrays_overlap", "(a, b)", "Whether they share an element other than null; null if either is no array.",
		"ARRAY_CONTAINS_ANY([1, 2], [2, 3])", "true", loop(overlap, anyParam, anyParam)).infallible()
	f.scalar("array_contains_all", "(a, b)", "Whether a has every element of b.", "ARRAY_CONTAINS_ALL([1, 2], [2, 3])", "false",
		fn2(func(c *Call, a, b array) (truth, error) {
			has := c.setOf(a.Elems(), 0)
			return truthOf(!slices.ContainsFunc(b.Elems(), func(x value.Value) bool { return !has.holds(x) })), nil
		}))
}

// smallSet is the most values that are searched in a line.
const smallSet = 12

// valueSet holds values that differ as the keys of GROUP BY do. A few are searched in a line, and more by hash.
type valueSet struct {
	values []value.Value
	slots  []uint32 // Positions in values, from 1. Empty for a small set.
}

// emptySet returns the call's one set, with room for so many values.
func (c *Call) emptySet(room int) *valueSet {
	s, _ := remember(c, "", func(string) (*valueSet, error) { return new(valueSet), nil })
	if s.values, s.slots = s.values[:0], s.slots[:0]; room > smallSet {
		s.slots = vector.Zeroed(s.slots, 2<<bits.Len(uint(room)))
	}
	return s
}

func (c *Call) setOf(values []value.Value, spare int) *valueSet {
	s := c.emptySet(len(values) + spare)
	for _, x := range values {
		s.add(x)
	}
	return s
}

// find returns the position of x in values or -1, and its slot if there are any.
func (s *valueSet) find(x value.Value) (at int, slot *uint32) {
	if len(s.slots) == 0 {
		return slices.IndexFunc(s.values, func(y value.Value) bool {
			if x.Kind() == value.Int && y.Kind() == value.Int {
				return x.Word() == y.Word()
			}
			return value.Compare(x, y) == 0
		}), nil
	}
	for i := value.Hash(x); ; i++ {
		if slot = &s.slots[i&uint64(len(s.slots)-1)]; *slot == 0 || value.Compare(x, s.values[*slot-1]) == 0 {
			return int(*slot) - 1, slot
		}
	}
}

func (s *valueSet) holds(x value.Value) bool {
	at, _ := s.find(x)
	return at >= 0
}

// add reports whether x is new.
func (s *valueSet) add(x value.Value) bool {
	at, slot := s.find(x)
	if at < 0 {
		if s.values = append(s.values, x); slot != nil {
			*slot = uint32(len(s.values))
		}
	}
	return at < 0
}

func union(c *Call, arrays []value.Value) (array, error) {
	total := 0
	for _, a := range arrays {
		total += len(a.Elems())
	}
	s := c.emptySet(total)
	for _, a := range arrays {
		for _, x := range a.Elems() {
			s.add(x)
		}
	}
	return c.array(append(c.elements(), s.values...))
}

// sifted keeps the different elements of one array that another has, or lacks.
func sifted(shared bool) overload {
	return fn2(func(c *Call, a, b array) (array, error) {
		s, list := c.setOf(b.Elems(), len(a.Elems())), c.elements()
		c.bits = vector.Zeroed(c.bits, len(s.values)/64+1)
		for _, x := range a.Elems() {
			if !shared {
				list = appendIf(list, x, s.add(x))
			} else if at, _ := s.find(x); at >= 0 && c.bits[at/64]>>(at%64)&1 == 0 {
				c.bits[at/64] |= 1 << (at % 64)
				list = append(list, x)
			}
		}
		return c.array(list)
	})
}

func overlap(c *Call) error {
	a, b := c.Args[0], c.Args[1]
	if a.Kind != value.Array || b.Kind != value.Array {
		return c.allNull()
	}
	if a.Const {
		a, b = b, a
	}
	var s *valueSet
	return eachRow(c, func(i int) (truth, error) {
		if s == nil || !b.Const {
			s = c.setOf(b.Value(i).Elems(), 0)
		}
		return truthOf(slices.ContainsFunc(a.Value(i).Elems(), func(x value.Value) bool { return !x.IsNull() && s.holds(x) })), nil
	})
}
