package segment

import (
	"slices"
	"unsafe"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// vectorLength is the mean length from which arrays of floats are taken for vectors. Nobody looks up one element
	// of a vector, and putting them all in order would double the file.
	vectorLength = 32
	// sketchedFloats is how many elements of vectors stand for all in a sketch.
	sketchedFloats = 1 << 16
)

// writeElements is writeNode for the elements of some arrays.
func (w *writer) writeElements(arrays *column, sources []source) *node {
	others, slots, floats := slices.Clone(sources), 0, false
	for i, s := range sources {
		if slots += s.slots.N; s.node.column(value.Float) != nil {
			rest := *s.node
			rest.columns = slices.DeleteFunc(slices.Clone(rest.columns), func(c *column) bool { return c.Kind == value.Float })
			others[i].node, floats = &rest, floats || s.node.column(value.Float).Present.holdsAny(s.slots)
		}
	}
	if !floats || slots < vectorLength*arrays.Present.Count {
		return w.writeNode(sources, false)
	}
	n, c := w.writeNode(others, false), &column{Kind: value.Float, Unlisted: true, Index: new(index)}
	n.columns = append(n.columns, c)
	w.start(func(e *encoder) { e.writeVectors(c, slots, sources) })
	return n
}

// writeVectors stores floats in 32 bits if that changes none of them, and otherwise as codes.
func (e *encoder) writeVectors(c *column, slots int, sources []source) {
	narrow := make([]float32, 0, slots)
	c.Float32, e.slots = true, slices.Grow(e.slots[:0], slots)
	e.gather(sources, ofKind(value.Float), func(_ *node, from *column, positions Slots) {
		for first := 0; first < positions.N && c.Float32; first += vector.Size {
			from.read(positions.Slice(first, min(first+vector.Size, positions.N)), &e.values, &e.scratch)
			for _, x := range e.values.Floats() {
				if narrow = append(narrow, float32(x)); float64(float32(x)) != x {
					c.Float32 = false
				}
			}
		}
	})
	c.Present = e.writePresence(e.slots, slots)
	sampled := min(c.Present.Count, sketchedFloats)
	if c.Float32 {
		c.Text = e.put(&e.sizes.Columns, unsafe.Slice((*byte)(unsafe.Pointer(&narrow[0])), 4*len(narrow)))
		e.writeSketch(c, sampled, func(i int) (value.Value, bool) { return value.NewFloat(float64(narrow[i])), true })
		return
	}
	e.gatherValues(sources, ofKind(value.Float))
	e.writeSketch(c, sampled, func(i int) (value.Value, bool) { return value.NewWord(value.Float, e.words[i]), true })
	divisor := floatsToIntegers(e.words)
	lo, hi := kernel.MinMaxInt64(e.words)
	for i := range e.words {
		e.words[i] -= lo
	}
	codes := pack(e, &e.sizes.Columns, kernel.View[uint64](kernel.Bytes(e.words)), widthOf(uint64(hi-lo)))
	c.Numbers = &numbers{Codes: *codes, Base: lo, Step: 1, Divisor: divisor}
}

// narrow returns a run of a Float32 column.
func (c *column) narrow(first, n int) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(c.Text.bytes(4*first, 4*(first+n))))), n)
}

func (c *column) widen(dst []float64, at Slots) {
	if at.At == nil {
		vector.Numbers{Narrow: c.narrow(at.First, at.N)}.Append(dst[:0])
	}
	for i, position := range at.At {
		dst[i] = float64(c.narrow(int(position), 1)[0])
	}
}

// floats returns the node's column if every slot holds a float, and otherwise nil.
func (n *node) floats() *column {
	if len(n.columns) == 1 && n.columns[0].Kind == value.Float && n.columns[0].Present.Count == n.slots {
		return n.columns[0]
	}
	return nil
}

// Numbers implements [vector.InPlace].
func (e *storedElements) Numbers(first, n int) (x vector.Numbers, ok bool) {
	switch c := e.node.floats(); {
	case c == nil || c.Numbers != nil:
		return x, false
	case c.Float32:
		x.Narrow = c.narrow(first, n)
	default:
		x.Wide = (&vector.Vector{Words: c.words[first : first+n]}).Floats()
	}
	return x, true
}
