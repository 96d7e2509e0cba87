package segment

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Field returns one top-level member of a row, without rebuilding the rest. It borrows the table's memory.
func (t *Table) Field(row uint32, key string) value.Value {
	var a arena
	if child := t.root.child(key); child != nil {
		return child.value(row, &a)
	}
	return value.NewSortedObject(t.root.rareMembers(row, &a)).Field(key)
}

// Times calls visit with the [TimeField] of each row from the given one on, in microseconds.
func (t *Table) Times(from int, visit func(row uint32, micros int64)) {
	n := t.root.child(TimeField)
	if n == nil || n.column(value.Timestamp) == nil {
		return
	}
	var s scratch
	var times vector.Vector
	for c := n.column(value.Timestamp); from < t.rows; from += vector.Size {
		which, positions := c.Present.locate(Slots{First: from, N: min(vector.Size, t.rows-from)}, &s)
		c.read(positions, &times, &s)
		for i, micros := range times.Words {
			visit(uint32(from)+which.Get(i), micros)
		}
	}
}
