package function

import (
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	aggregateFamily.aggregate("merge_state", "(state)",
		"The aggregate of all the events behind some rows of a rollup, given the member of their _state that is named after it.",
		"MERGE_STATE(x) IS NULL FROM UNNEST([NULL] AS x)", "true", 1, 1, func() Accumulator { return new(stateMerger) })
}

// A stored state is the binary form of an array: the aggregate's name, and then each value of its partial state in an
// array of its own, which is empty for undefined.

// StateOf returns an aggregate whose result is the stored state of another, which must be [Aggregate.Bounded].
func StateOf(a *Aggregate) *Aggregate {
	return &Aggregate{Name: a.Name + "_state", MinArgs: a.MinArgs, MaxArgs: a.MaxArgs, New: func() Accumulator {
		return &stateKeeper{a.New(), a.Name}
	}}
}

type stateKeeper struct {
	Accumulator
	name string
}

func (k *stateKeeper) Result(groups []uint32, out *vector.Vector) error {
	return finalValues(groups, out, func(g uint32) (value.Value, error) {
		elems := []value.Value{value.NewString(k.name)}
		for _, column := range k.Partial(int(g), 1) {
			var held []value.Value
			if x := column.Value(0); x.Kind() != value.Undefined {
				held = []value.Value{x}
			}
			elems = append(elems, value.NewArray(held))
		}
		return value.NewText(value.Bytes, value.Borrow(value.AppendBinary(nil, value.NewArray(elems)))), nil
	})
}

// MergeStates returns the stored state that combines some, and the aggregate's result for it.
func MergeStates(states ...value.Value) (state, result value.Value, err error) {
	m := stateMerger{groups: 1}
	for _, x := range states {
		if err := m.add(0, x); err != nil {
			return state, result, err
		}
	}
	var out vector.Vector
	if err := m.Result(nil, &out); err != nil {
		return state, result, err
	}
	result = out.Value(0).Clone()
	return m.Partial(0, 1)[0].Value(0), result, nil
}

// stateMerger is MERGE_STATE. The first state that it meets says which aggregate it is.
type stateMerger struct {
	stateKeeper
	groups  int
	columns []*vector.Vector
	partial vector.Vector
}

var errNotState = fault.New(fault.Query, "MERGE_STATE needs the states of one aggregate, from the _state of a rollup")

func (m *stateMerger) Grow(groups int) {
	if m.groups = max(m.groups, groups); m.Accumulator != nil {
		m.Accumulator.Grow(groups)
	}
}

func (m *stateMerger) Bytes() int {
	if m.Accumulator == nil {
		return 0
	}
	return m.Accumulator.Bytes()
}

func (m *stateMerger) Add(n int, groups []uint32, args []*vector.Vector) error {
	for i, g := range groupsOf(groups, n) {
		if err := m.add(g, args[0].Value(i)); err != nil {
			return err
		}
	}
	return nil
}

func (m *stateMerger) add(g uint32, state value.Value) error {
	if state.IsNull() {
		return nil
	} else if state.Kind() != value.Bytes {
		return errNotState
	}
	decoded, _ := value.DecodeBinary(state.Text())
	name := decoded.Element(1)
	if name.Kind() != value.String {
		return errNotState
	}
	if a := aggregates[name.Text()]; m.Accumulator == nil && a != nil && a.Bounded() && a.Name != "merge_state" {
		m.stateKeeper = stateKeeper{a.New(), a.Name}
		m.Accumulator.Grow(m.groups)
		for range m.Accumulator.Partial(0, 0) {
			m.columns = append(m.columns, new(vector.Vector))
		}
	}
	if m.Accumulator == nil || name.Text() != m.name || len(decoded.Elems()) != 1+len(m.columns) {
		return errNotState
	}
	for i, column := range m.columns {
		x := decoded.Elems()[1+i].Element(1)
		column.Reset(x.Kind(), 1)
		column.Set(0, x)
	}
	// An accumulator trusts its partial states, and these bytes may be anybody's.
	var err error
	if fault.Guard(func() error {
		err = m.Accumulator.Combine([]uint32{g}, m.columns)
		return nil
	}) != nil {
		return errNotState
	}
	return err
}

func (m *stateMerger) Partial(first, n int) []*vector.Vector {
	if m.partial.SetConst(value.NewNull(), n); m.Accumulator != nil && n > 0 {
		_ = m.stateKeeper.Result(vector.Sequence(nil, first, n), &m.partial) // It cannot fail.
	}
	return []*vector.Vector{&m.partial}
}

func (m *stateMerger) Combine(groups []uint32, partial []*vector.Vector) error {
	return m.Add(partial[0].N, groups, partial)
}

func (m *stateMerger) Result(groups []uint32, out *vector.Vector) (err error) {
	if out.SetConst(value.NewNull(), len(wanted(groups))); m.Accumulator == nil {
		return nil
	}
	if fault.Guard(func() error {
		err = m.Accumulator.Result(groups, out)
		return nil
	}) != nil {
		return errNotState
	}
	return err
}
