package segment

import (
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// scannable reports whether the condition can be tested on columns.
func (c *condition) scannable() bool {
	return c.hits == nil && !slices.ContainsFunc(c.clauses, func(cl clause) bool {
		return cl.arrays != nil || cl.spans != nil && cl.column.codes() == nil
	})
}

// listable reports whether indexes can list the condition's rows.
func (c *condition) listable() bool {
	for _, cl := range c.clauses {
		for _, s := range cl.spans {
			if !cl.column.Index.lists(s.from, s.to) {
				return false
			}
		}
	}
	return true
}

// meeting is the memory for listing rows, and for finding those that two lists share.
type meeting struct {
	has          [MaxRows / 64]uint64 // Empty between uses.
	rows, others []uint32
}

var meetings = sync.Pool{New: func() any { return new(meeting) }}

// meet leaves in m.rows those that a condition lists too. They are in any order, and perhaps repeated.
func (m *meeting) meet(c *condition) {
	m.others = c.list(m.others)
	for _, row := range m.rows {
		m.has[row%MaxRows/64] |= 1 << (row % 64)
	}
	var found [blockWords]uint64
	shared := m.others[:0]
	for rows := range slices.Chunk(m.others, vector.Size) {
		words := found[:(len(rows)+63)/64]
		kernel.Members(words, rows, m.has[:], 0, 1)
		for i := range eachBit(words) {
			shared = append(shared, rows[i])
		}
	}
	if len(m.rows) > len(m.has)/4 {
		clear(m.has[:])
	} else {
		for _, row := range m.rows {
			m.has[row%MaxRows/64] = 0
		}
	}
	m.rows, m.others = shared, m.rows
}

// list returns the rows that pass, in any order and perhaps repeated. It may keep them in room.
func (c *condition) list(room []uint32) []uint32 {
	rows := append(vector.Resize(room, c.count)[:0], c.hits...)
	for _, cl := range c.clauses {
		start, col := len(rows), cl.column
		if cl.spans == nil {
			rows = rows[:start+col.Present.Count]
			vector.Sequence(rows[start:], 0, col.Present.Count)
		}
		for _, s := range cl.spans {
			room := rows[len(rows) : len(rows)+s.to-s.from]
			if first := col.Index.listedBefore(s.from); col.Index.Order == nil {
				vector.Sequence(room, first, len(room))
			} else {
				col.Index.Order.read(room, Slots{First: first, N: len(room)})
			}
			rows = rows[:len(rows)+len(room)]
		}
		found := rows[start:]
		col.Present.toSlots(found)
		for i, n := range slices.Backward(cl.arrays) {
			if found = ascending(found, n.elem.slots); i == len(cl.arrays)-1 && len(c.clauses) == 1 && c.hits == nil {
				c.elements = &Elements{Predicate: c.source, node: n.elem, slots: slices.Clone(found)}
			}
			found = n.holders(found)
		}
		rows = append(rows[:start], found...)
	}
	return rows
}

// holders replaces ascending slots of n's elements by the slots of the arrays that hold them.
func (n *node) holders(elements []uint32) []uint32 {
	arrays := n.column(value.Array)
	offsets, count := arrays.Offsets.Sealed, arrays.Present.Count
	if offsets.Bits.distant() {
		offsets.Bits.requestEach(len(elements), func(i int) (lo, hi int) {
			lo, hi, _ = offsets.stretch(count+1, uint64(elements[i])+1)
			return offsets.extent(lo-1, hi+1)
		})
		for i, element := range elements {
			elements[i] = uint32(offsets.search(count+1, uint64(element)+1) - 1)
		}
	} else {
		for batch := range slices.Chunk(elements, probeGroup) {
			offsets.holders(count, batch)
		}
	}
	arrays.Present.toSlots(elements)
	return elements
}

// holders replaces at most a probeGroup of ascending elements by the positions of their arrays, of which p has the offsets.
func (p *packed) holders(count int, elements []uint32) {
	var room, touched [probeGroup]uint32
	guesses, apart := room[:0], elements[len(elements)-1]-elements[0] > 16*uint32(len(elements))
	for i, element := range elements {
		if i == 0 || apart {
			_, _, guess := p.stretch(count+1, uint64(element)+1)
			guesses = append(guesses, uint32(max(guess-1, 0)))
		}
	}
	p.read(touched[:], listed(guesses)) // So that the cache misses overlap.
	position := 0
	for i, element := range elements {
		if i < len(guesses) {
			position = int(guesses[i])
		}
		for step := 4; p.at(position) > uint64(element); step *= 2 {
			position = max(position-step, 0)
		}
		position = gallop(position, count, func(at int) bool { return p.at(at+1) > uint64(element) })
		elements[i] = uint32(position)
	}
}

// ascending sorts numbers below limit and drops repeats.
func ascending(numbers []uint32, limit int) []uint32 {
	if slices.IsSorted(numbers) {
		return slices.Compact(numbers)
	}
	if len(numbers) < limit/2048+fewRows {
		slices.Sort(numbers)
		return slices.Compact(numbers)
	}
	var bitmap []uint64
	if top := kernel.Max32(numbers); top < MaxRows {
		m := meetings.Get().(*meeting)
		defer meetings.Put(m)
		bitmap = m.has[:top/64+1]
	} else {
		bitmap = make([]uint64, top/64+1)
	}
	for _, n := range numbers {
		bitmap[n/64] |= 1 << (n % 64)
	}
	var buf [vector.Size]uint32
	numbers, first := numbers[:0], uint32(0)
	for words := range slices.Chunk(bitmap, blockWords) {
		numbers = append(numbers, buf[:kernel.Select(buf[:], words, first)]...)
		first += vector.Size
	}
	clear(bitmap)
	return numbers
}
