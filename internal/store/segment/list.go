package segment

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Read sets out to the value at a path from each slot. What it returns borrows the memory of a reader, and one path
// may be read into several vectors that are all in use, so each vector keeps a reader of its own.
func (l Level) Read(path value.Path, asTime bool, dictionaries *Dictionaries, out *vector.Vector) {
	r, _ := out.Backing.(*Reader)
	if r == nil {
		r = new(Reader)
		out.Backing = r
	}
	r.Path, r.AsTime, r.Dictionaries = path, asTime, dictionaries
	r.Read(l, out)
}

// Enter sets out to the arrays at a path from each slot, reading only their offsets. It reports false if they have no
// column.
func (l Level) Enter(path value.Path, dictionaries *Dictionaries, out *vector.List) bool {
	if l.node == nil {
		return false
	}
	n, rest := l.node.follow(path)
	if len(rest) > 0 || n.elem == nil {
		return false
	}
	e, _ := out.Backing.(*storedElements)
	if e == nil {
		e = new(storedElements)
		out.Backing = e
	}
	e.node, e.dictionaries = n.elem, dictionaries
	arrays := n.column(value.Array)
	which, positions := arrays.Present.locate(l.Slots, &e.scratch)
	out.Starts, out.Ends = arrays.Offsets.spans(positions, &e.scratch)
	out.Order, out.Elements, out.Absent, out.Others = nil, e, out.Absent[:0], false
	if which.N < l.Slots.N {
		e.widen(out, which, l.Slots.N)
		out.Others = slices.ContainsFunc(n.columns, func(c *column) bool { return c != arrays && c.Kind != value.Null })
	}
	return true
}

// storedElements is the slots of the node below an array.
type storedElements struct {
	node         *node
	dictionaries *Dictionaries
	scratch      scratch
	starts, ends []uint32
}

// widen turns a list of the rows that have arrays into one of all n. The empty spans keep a run of elements a run.
func (e *storedElements) widen(list *vector.List, which Slots, n int) {
	e.starts, e.ends = vector.Resize(e.starts, n), vector.Resize(e.ends, n)
	next, end := 0, uint32(0)
	if which.N > 0 {
		end = list.Starts[0]
	}
	for row := range uint32(n) {
		start := end
		if next < which.N && which.Get(next) == row {
			start, end = list.Starts[next], list.Ends[next]
			next++
		} else {
			list.Absent = append(list.Absent, row)
		}
		e.starts[row], e.ends[row] = start, end
	}
	list.Starts, list.Ends = e.starts, e.ends
}

func (e *storedElements) Read(path value.Path, asTime bool, at vector.Picks, out *vector.Vector) {
	Level{Slots: Slots(at), node: e.node}.Read(path, asTime, e.dictionaries, out)
}

func (e *storedElements) Enter(path value.Path, at vector.Picks, out *vector.List) bool {
	return Level{Slots: Slots(at), node: e.node}.Enter(path, e.dictionaries, out)
}
