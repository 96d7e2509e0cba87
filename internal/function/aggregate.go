package function

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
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
	Result(groups []uint32, out *vector.Vector) error
}

// With few groups, consecutive rows often update one place in memory and each waits for the last. So the sums of a
// batch are first spread over several lanes for each group.
const (
	lanes     = 4
	fewGroups = 32
)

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

// state is one group's part of an aggregate that has no typed loops. Its zero value is an empty group.
type state[S any] interface {
	*S
	add(args []value.Value) error // The arguments are borrowed.
	save() value.Value            // Null for an empty group.
	merge(saved value.Value) error
}

// states is the accumulator of such an aggregate.
type states[S any, P state[S]] struct {
	groups    []S
	result    func(P) (value.Value, error)
	keepNulls bool // Otherwise a row whose first argument is null is skipped.
	row       []value.Value
	partial   vector.Vector
}

func statesOf[S any, P state[S]](result func(P) (value.Value, error)) func() Accumulator {
	return func() Accumulator { return &states[S, P]{result: result} }
}

func (s *states[S, P]) Grow(groups int) { s.groups = grown(s.groups, groups) }

func (s *states[S, P]) Add(n int, groups []uint32, args []*vector.Vector) error {
	s.row = vector.Resize(s.row, len(args))
	for i, g := range groupsOf(groups, n) {
		for j, a := range args {
			s.row[j] = a.Value(i)
		}
		if s.keepNulls || !s.row[0].IsNull() {
			if err := P(&s.groups[g]).add(s.row); err != nil {
				return asFault(err)
			}
		}
	}
	return nil
}

func (s *states[S, P]) Partial(first, n int) []*vector.Vector {
	fill(&s.partial, n, func(i int) value.Value { return P(&s.groups[first+i]).save() })
	return []*vector.Vector{&s.partial}
}

func (s *states[S, P]) Combine(groups []uint32, partial []*vector.Vector) error {
	for i, g := range groupsOf(groups, partial[0].N) {
		if saved := partial[0].Value(i); !saved.IsNull() {
			if err := P(&s.groups[g]).merge(saved); err != nil {
				return asFault(err)
			}
		}
	}
	return nil
}

func (s *states[S, P]) Result(groups []uint32, out *vector.Vector) error {
	return finalValues(groups, out, func(g uint32) (value.Value, error) { return s.result(&s.groups[g]) })
}
