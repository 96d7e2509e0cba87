package db

import (
	"slices"
	"strconv"

	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// rowMaker turns the executor's batches into rows with distinct keys. A repeated name gets a numeric suffix (n, n0,
// n1), except that a named output hides a spread member of its name.
type rowMaker struct {
	outputs []plan.Output
	out     Receiver
	names   []string // By output; "" for a spread.
	spreads int
	named   nameSet // The names of the named outputs, when there is also a spread.
	inRow   nameSet // The spread keys of the current row, when there are several spreads.
	fields  []value.Member
	count   int64
}

// nameSet maps each name in use to the next suffix to try for it.
type nameSet map[string]int

// claim adds and returns name, with a suffix if it is in s. A made-up name also avoids those in reserved.
func (s nameSet) claim(name string, reserved nameSet) string {
	claimed := name
	for s.has(claimed) || claimed != name && reserved.has(claimed) {
		claimed = name + strconv.Itoa(s[name])
		s[name]++
	}
	s[claimed] = 0
	return claimed
}

func (s nameSet) has(name string) bool {
	_, ok := s[name]
	return ok
}

// start prepares for a result and returns its [Header.Columns].
func (m *rowMaker) start(outputs []plan.Output, out Receiver) []string {
	m.outputs, m.out = outputs, out
	m.names = make([]string, len(outputs))
	m.fields = make([]value.Member, 0, len(outputs))
	written, claimed := nameSet{}, nameSet{} // Small ones stay on the stack.
	for _, o := range outputs {
		if !o.Spread {
			written[o.Name] = 0
		}
	}
	for i, o := range outputs {
		if o.Spread {
			m.spreads++
		} else {
			m.names[i] = claimed.claim(o.Name, written)
		}
	}
	if m.spreads == 0 {
		return m.names
	}
	if len(claimed) > 0 {
		m.named = make(nameSet, len(claimed))
		for name := range claimed {
			m.named[name] = 0
		}
	}
	if m.spreads > 1 {
		m.inRow = nameSet{}
	}
	return nil
}

func (m *rowMaker) emit(columns []*vector.Vector, n int) error {
	for row := range n {
		m.fields = m.fields[:0]
		clear(m.inRow)
		for i := range m.outputs {
			switch v := columns[i].Value(row); {
			case m.outputs[i].Spread:
				m.spread(v, m.outputs[i].Except)
			case v.Kind() != value.Undefined:
				m.fields = append(m.fields, value.Member{Key: m.names[i], Value: v})
			}
		}
		if err := m.out.Row(m.fields); err != nil {
			return err
		}
		m.count++
	}
	return nil
}

func (m *rowMaker) spread(v value.Value, except []string) {
	if v.Kind() != value.Object {
		return
	}
	m.fields = slices.Grow(m.fields, len(v.Members()))
	for _, member := range v.Members() {
		if m.named.has(member.Key) || slices.Contains(except, member.Key) {
			continue
		}
		if m.inRow != nil {
			member.Key = m.inRow.claim(member.Key, m.named)
		}
		m.fields = append(m.fields, member)
	}
}
