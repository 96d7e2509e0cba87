package expr

import (
	"sync"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// measure compares a column of vectors with a constant one, reading their elements where they are stored.
type measure struct {
	*function.Measure
	arrays arrays
	fixed  step
	other  func() step // For a batch in which something is no vector of the right length.

	probe   function.Probe
	ready   bool
	numbers vector.NumberReader
	out     vector.Vector
}

func (c compiler) measure(n *Node) step {
	stored, fixed := n.Args[0], n.Args[1]
	if stored.isConstant() {
		stored, fixed = fixed, stored
	}
	if !c.isColumn(stored) || !fixed.isConstant() {
		return nil
	}
	m := &measure{Measure: function.MeasureOf(n.Func), arrays: arrays{arg: c.compile(stored).step}, fixed: c.compile(fixed).isolated()}
	// A vector that is written out is hundreds of nodes, too many to compile twice for a case that seldom comes.
	if m.other = sync.OnceValue(func() step { return c.operation(n).isolated() }); c.lambda != nil {
		m.other() // A lambda learns what it reads as it is compiled.
	}
	return m
}

func (m *measure) eval(s *scope) (*vector.Vector, error) {
	if !m.ready {
		v, err := m.fixed.eval(s)
		m.ready = err == nil && m.probe.Set(v.Value(0)) == nil
	}
	list := &m.arrays.stored
	if !m.ready || !m.arrays.enter(s) || list.Others || list.Order != nil {
		return m.other().eval(s)
	}
	m.out.Reset(value.Float, s.batch.N)
	results, absent := m.out.Floats(), list.Absent
	for row := range results {
		var ok bool
		if len(absent) > 0 && int(absent[0]) == row {
			absent = absent[1:]
		} else if x, numeric := m.numbers.Row(list, row); numeric && x.Len() == len(m.probe.Elems) {
			results[row], ok = m.Of(&m.probe, x)
		} else {
			return m.other().eval(s)
		}
		if !ok {
			m.out.Set(row, value.NewNull())
		}
	}
	return &m.out, nil
}
