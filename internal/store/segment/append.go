package segment

import (
	"cmp"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Append copies rows of src, which must ascend, or all of them if rows is nil.
func (b *Builder) Append(src *Table, rows []uint32) {
	picked := Input{src, rows}.slots()
	var c copier
	c.copy(b.root, src.root, picked, uint32(b.rows))
	b.rows += picked.N
}

// copier moves values column by column. Only members that enter or leave a residue are rebuilt.
type copier struct {
	scratch
	arena
	values vector.Vector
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
		case which.At == nil && positions.At == nil && col.words != nil:
			b := dst.claimRun(base+uint32(which.First), which.N, col.Kind)
			b.words = append(vector.Room(b.words, which.N), col.words[positions.First:][:which.N]...)
		case which.At == nil && positions.At == nil && col.Offsets.fresh != nil:
			b := dst.claimRun(base+uint32(which.First), which.N, col.Kind)
			offsets := col.Offsets.fresh[positions.First:][:which.N+1]
			text, shift := col.Text.data[offsets[0]:offsets[which.N]], uint32(len(b.text))-offsets[0]
			b.text, b.offsets = append(vector.Room(b.text, len(text)), text...), vector.Room(b.offsets, which.N)
			for _, offset := range offsets[1:] {
				b.offsets = append(b.offsets, offset+shift)
			}
		case col.Kind.IsWord():
			col.read(positions, &c.values, &c.scratch)
			for i, word := range c.values.Words {
				dst.AddWord(base+which.Get(i), col.Kind, word)
			}
		case col.Kind.IsText():
			col.read(positions, &c.values, &c.scratch)
			for i, text := range c.values.Texts {
				dst.AddText(base+which.Get(i), col.Kind, text)
			}
		default:
			for i := range which.N {
				dst.claim(base+which.Get(i), col.Kind)
			}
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

// claimRun is claim for n slots in a row.
func (n *Node) claimRun(first uint32, count int, kind value.Kind) *buffer {
	b := n.claim(first, kind)
	if n.filled = first + uint32(count); !b.sparse {
		b.count += uint32(count - 1)
		return b
	}
	for slot := first + 1; slot < n.filled; slot++ {
		b.mark(slot)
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
