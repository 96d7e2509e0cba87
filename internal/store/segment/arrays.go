package segment

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// manyArrays is the fewest arrays whose elements are worth reading as one column.
const manyArrays = 16

// arrayReader is the memory for that.
type arrayReader struct {
	Reader
	flat vector.Vector
}

// readArrays builds, in the rows which of out, the arrays at some positions of a node's column.
func (r *Reader) readArrays(n *node, c *column, which, positions Slots, out *vector.Vector) {
	if r.arrays == nil {
		r.arrays = new(arrayReader)
	}
	a := r.arrays
	slots, bounds := c.Offsets.flatten(positions, &r.slots, &r.scratch)
	elems := carve(&r.elems, slots.N)
	if slots.N > 0 {
		a.Read(Level{Slots: slots, node: n.elem}, &a.flat)
	}
	switch flat := &a.flat; {
	case slots.N == 0:
	case flat.Tags == nil && !flat.Const && flat.Kind.IsWord():
		for i, word := range flat.Words[:len(elems)] {
			elems[i] = value.NewWord(flat.Kind, word)
		}
	default:
		for i := range elems {
			elems[i] = flat.Value(i)
		}
	}
	out.Admit(value.Array)
	for i := range which.N {
		row := which.Get(i)
		out.Tags[row], out.Nested[row] = value.Array, value.NewArray(elems[bounds[i]:bounds[i+1]])
	}
}
