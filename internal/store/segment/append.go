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
	c := copier{growth: min(mostGrowth, 1.1*float64(b.expected)/float64(max(b.rows+picked.N, 1)))}
	c.copy(b.root, src.root, picked, uint32(b.rows))
	b.rows += picked.N
}

// copier moves values column by column. Only members that enter or leave a residue are rebuilt.
type copier struct {
	scratch
	arena
	values vector.Vector
	direct vector.Vector // Over the end of a buffer.
	growth float64       // How many times as long the columns are expected to become.
}

// mostGrowth limits the trust that is put in a few rows, which may be unlike the rest.
const mostGrowth = 18

// reserve returns s with room for n more, and if it must move, for what is expected after them.
func reserve[T any](s []T, n int, growth float64) []T {
	if len(s)+n <= cap(s) {
		return s
	} else if growth <= 1 {
		return vector.Room(s, n)
	}
	return slices.Grow(s, int(float64(len(s)+n)*growth)-len(s))
}

// AddWords is [Node.AddWord] for each of some slots, of which there must be one or more.
func (n *Node) AddWords(slots Slots, kind value.Kind, words []int64) {
	b := n.claimAll(0, slots, kind)
	b.words = append(b.words, words...)
}

// AddTexts is [Node.AddText] likewise. The texts lie one after another, from offsets[0] on.
func (n *Node) AddTexts(slots Slots, kind value.Kind, text []byte, offsets []uint32) {
	n.claimAll(0, slots, kind).addTexts(text, offsets)
}

// AddNulls is [Node.AddNull] likewise.
func (n *Node) AddNulls(slots Slots) { n.claimAll(0, slots, value.Null) }

func (b *buffer) addTexts(text []byte, offsets []uint32) {
	shift, had := uint32(len(b.text))-offsets[0], len(b.offsets)
	b.text, b.offsets = append(b.text, text[offsets[0]:offsets[len(offsets)-1]]...), append(b.offsets, offsets[1:]...)
	for i := had; i < len(b.offsets) && shift != 0; i++ {
		b.offsets[i] += shift
	}
}

// runs yields the stretches of the picks that follow each other.
func (s Slots) runs(yield func(first, n int) bool) {
	if s.At == nil {
		yield(s.First, s.N)
	}
	for start, end := 0, 1; start < len(s.At); start, end = end, end+1 {
		for end < len(s.At) && s.At[end] == s.At[end-1]+1 {
			end++
		}
		if !yield(int(s.At[start]), end-start) {
			return
		}
	}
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
		case col.Kind.IsWord():
			b := dst.claimAll(base, which, col.Kind)
			had := len(b.words)
			b.words = reserve(b.words, which.N, c.growth)[:had+which.N]
			c.direct = vector.Vector{Words: b.words[had:]}
			col.read(positions, &c.direct, &c.scratch)
		case col.Offsets.fresh != nil && col.Dictionary == nil:
			b, offsets, size := dst.claimAll(base, which, col.Kind), col.Offsets.fresh, 0
			for first, n := range positions.runs {
				size += int(offsets[first+n] - offsets[first])
			}
			b.text, b.offsets = reserve(b.text, size, c.growth), reserve(b.offsets, which.N, c.growth)
			for first, n := range positions.runs {
				b.addTexts(col.Text.data, offsets[first:][:n+1])
			}
		case col.Kind.IsText():
			col.read(positions, &c.values, &c.scratch)
			b, size := dst.claimAll(base, which, col.Kind), 0
			for _, text := range c.values.Texts {
				size += len(text)
			}
			b.text, b.offsets = reserve(b.text, size, c.growth), reserve(b.offsets, which.N, c.growth)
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
	filled := max(n.filled, base+which.Get(which.N-1)+1)
	b := n.claim(base+which.Get(0), kind)
	if n.filled = filled; which.At == nil && !b.sparse {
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
