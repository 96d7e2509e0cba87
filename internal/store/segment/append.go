package segment

import (
	"cmp"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Append copies rows of src, which must ascend, or all of them if rows is nil.
func (b *Builder) Append(src *Table, rows []uint32) {
	picked := Input{Table: src, Rows: rows}.slots()
	c := copier{ahead: max(1, 1.1*float64(b.expected-b.rows)/float64(max(picked.N, 1)))}
	c.copy(b.root, src.root, picked, uint32(b.rows))
	b.rows += picked.N
}

// copier moves values column by column. Only members that enter or leave a residue are rebuilt.
type copier struct {
	scratch
	arena
	values vector.Vector
	ahead  float64 // A column that is full gets room for so many times what is being added.
}

func reserve[T any](s []T, n int, ahead float64) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return vector.Room(s, int(float64(n)*ahead))
}

// copy adds the values in src's given slots to dst's slots from base on.
func (c *copier) copy(dst *Node, src *node, slots Slots, base uint32) {
	for _, col := range src.columns {
		which, positions := col.Present.locate(slots, &c.scratch)
		switch {
		case which.N == 0:
		case col.Kind == value.Array:
			elem, first := dst.Elements()
			elements, bounds := col.Offsets.flatten(positions, new([]uint32), &c.scratch)
			for i := range which.N {
				dst.AddArray(base+which.Get(i), int(bounds[i+1]-bounds[i]))
			}
			c.copy(elem, src.elem, elements, first)
		case positions.At == nil && col.words != nil:
			b := dst.claimAll(base, which, col.Kind)
			b.words = append(vector.Room(b.words, which.N), col.words[positions.First:][:which.N]...)
		case positions.At == nil && col.Offsets.fresh != nil:
			b := dst.claimAll(base, which, col.Kind)
			offsets := col.Offsets.fresh[positions.First:][:which.N+1]
			text, shift := col.Text.data[offsets[0]:offsets[which.N]], uint32(len(b.text))-offsets[0]
			b.text, b.offsets = append(vector.Room(b.text, len(text)), text...), vector.Room(b.offsets, which.N)
			for _, offset := range offsets[1:] {
				b.offsets = append(b.offsets, offset+shift)
			}
		case col.Kind.IsWord():
			col.read(positions, &c.values, &c.scratch)
			b := dst.claimAll(base, which, col.Kind)
			b.words = append(reserve(b.words, which.N, c.ahead), c.values.Words...)
		case col.Kind.IsText():
			col.read(positions, &c.values, &c.scratch)
			b, size := dst.claimAll(base, which, col.Kind), 0
			for _, text := range c.values.Texts {
				size += len(text)
			}
			b.text, b.offsets = reserve(b.text, size, c.ahead), reserve(b.offsets, which.N, c.ahead)
			for _, text := range c.values.Texts {
				b.text = append(b.text, text...)
				b.offsets = append(b.offsets, uint32(len(b.text)))
			}
		default:
			dst.claimAll(base, which, col.Kind)
		}
	}

	var demoted []*node
	for _, child := range src.children {
		if to := dst.Child(child.key); to != nil {
			c.copy(to, child, slots, base)
		} else {
			demoted = append(demoted, child)
		}
	}
	if demoted != nil || src.residue != nil {
		c.copyRare(dst, src, demoted, slots, base)
	}
}

// claimAll is claim for one or more slots, counted from base.
func (n *Node) claimAll(base uint32, which Slots, kind value.Kind) *buffer {
	b := n.claim(base+which.Get(0), kind)
	if n.filled = base + which.Get(which.N-1) + 1; which.At == nil && !b.sparse {
		b.count += uint32(which.N - 1)
		return b
	}
	for i := 1; i < which.N; i++ {
		b.mark(base + which.Get(i))
	}
	return b
}

// copyRare moves the members that are in src's residue or are bound for dst's.
func (c *copier) copyRare(dst *Node, src *node, demoted []*node, slots Slots, base uint32) {
	// Visiting just the slots that each child fills keeps many rare keys from costing keys times slots.
	type find struct {
		index uint32
		child *node
	}
	var finds []find
	for _, child := range demoted {
		for _, col := range child.columns {
			which, _ := col.Present.locate(slots, &c.scratch)
			for i := range which.N {
				finds = append(finds, find{which.Get(i), child})
			}
		}
	}
	slices.SortFunc(finds, func(a, b find) int { return cmp.Compare(a.index, b.index) })

	var members []value.Member
	for i := range slots.N {
		c.reset()
		members = append(members[:0], src.rareMembers(slots.Get(i), &c.arena)...)
		for ; len(finds) > 0 && finds[0].index == uint32(i); finds = finds[1:] {
			child := finds[0].child
			members = append(members, value.Member{Key: child.key, Value: child.value(slots.Get(i), &c.arena)})
		}
		dst.addMembers(base+uint32(i), members)
	}
}
