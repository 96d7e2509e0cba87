package function

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const aggregateFamily family = "Aggregates"

// Accumulator holds an aggregate's state for many groups, in arrays indexed by group number. One goroutine uses it.
// The state borrows nothing from what it is given. Where groups is nil, every row is of group 0.
type Accumulator interface {
	// Grow says how many groups now exist. Its cost is amortised.
	Grow(groups int)
	// Add folds row i of args, which are in any form and have n rows, into groups[i].
	Add(n int, groups []uint32, args []*vector.Vector) error
	// Partial returns the mergeable state of the n groups from first, at most [vector.Size]. The vectors are always as
	// many, may be constant, and are valid until the accumulator is next used.
	Partial(first, n int) []*vector.Vector
	// Combine folds row i of another accumulator's partial state, in any form, into groups[i].
	Combine(groups []uint32, partial []*vector.Vector) error
	// Result sets out to the final values of at most [vector.Size] groups, in any order. It borrows from the state.
	// Out is valid until the accumulator is next used.
	Result(groups []uint32, out *vector.Vector) error
	// Bytes estimates the memory held, in constant time.
	Bytes() int
}

// Clearer is an [Accumulator] that can start again with no groups, in the memory that it has.
type Clearer interface {
	Clear()
	// Free is Clear that gives the memory back.
	Free()
}

// enlarged is [grown] in borrowed memory, for elements that [kernel.Borrow] takes.
func enlarged[T any](s []T, n int) []T {
	if known := len(s); n > known {
		s = kernel.Enlarge(s, n-known)[:n]
		clear(s[known:])
	}
	return s
}

// freed gives back what [enlarged] took.
func freed[T any](s []T) []T {
	kernel.GiveBack(s)
	return nil
}

var groupZero [vector.Size]uint32

// groupsOf returns the group of each of n rows.
func groupsOf(groups []uint32, n int) []uint32 {
	switch {
	case groups != nil:
		return groups[:n]
	case n > len(groupZero):
		return make([]uint32, n)
	}
	return groupZero[:n]
}

// wanted returns the groups whose results are asked for.
func wanted(groups []uint32) []uint32 {
	if groups == nil {
		return groupZero[:1]
	}
	return groups
}

// grown returns s with at least n elements; new ones are zero.
func grown[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	if n > cap(s) {
		s = slices.Grow(s, max(n, 2*len(s))-len(s))
	}
	return s[:n]
}

// finalValues sets out to the result of each group.
func finalValues(groups []uint32, out *vector.Vector, result func(g uint32) (value.Value, error)) (err error) {
	groups = wanted(groups)
	fill(out, len(groups), func(i int) value.Value {
		x, failure := result(groups[i])
		if failure != nil {
			err = failure
			return value.NewNull()
		}
		return defined(x)
	})
	return asFault(err)
}

func wrongKind(name, want string, got value.Kind) error {
	return fault.New(fault.Query, "%s needs %s, but met a value of type %s", strings.ToUpper(name), want, got)
}

// sizeOf returns the bytes that a slice's own array takes.
func sizeOf[T any](s []T) int {
	var element T
	return cap(s) * int(unsafe.Sizeof(element))
}

// collecting names the aggregates that keep every value.
var collecting = strings.Fields(`array_agg string_agg object_agg multimap_agg histogram map_union
	percentile_cont percentile_disc mode median`)

// Bounded reports whether the aggregate's state stays small however many rows it takes in, and so is worth storing.
// One with an ORDER BY of its own is not.
func (a *Aggregate) Bounded() bool {
	return aggregates[a.Name] == a && !slices.Contains(collecting, a.Name)
}

// SharesState reports whether the partial states of two aggregates are the same.
func (a *Aggregate) SharesState(b *Aggregate) bool {
	sums := func(a *Aggregate) bool { return a.Bounded() && (a.Name == "sum" || a.Name == "avg") }
	return a == b || sums(a) && sums(b)
}

// IgnoresRepeats reports whether taking in a value again changes nothing.
func (a *Aggregate) IgnoresRepeats() bool {
	return (a.Name == "min" || a.Name == "max" || a.Name == "approx_distinct") && a.Bounded()
}
