package segment

import "slices"

// Grow gives every column the room to become so many times as long, which spares it the copies of growing by steps.
func (b *Builder) Grow(times float64) { b.root.grow(times) }

func (n *Node) grow(times float64) {
	for _, b := range n.buffers {
		b.slots, b.words, b.offsets, b.text = grown(b.slots, times), grown(b.words, times), grown(b.offsets, times), grown(b.text, times)
	}
	for _, child := range n.sorted {
		child.grow(times)
	}
	if n.elem != nil {
		n.elem.grow(times)
	}
}

func grown[T any](s []T, times float64) []T {
	return slices.Grow(s, int(float64(len(s))*max(0, times-1)))
}
