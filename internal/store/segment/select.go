package segment

import (
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Costs, in nanoseconds or so, that choose between an index and a scan.
const (
	listCost  = 2   // Taking a row from an index.
	probeCost = 10  // Putting it in order and testing other columns there.
	blockCost = 150 // Comparing a block of codes.

	// Fewer rows than this are read from the index without weighing a scan.
	fewRows = 128
	// A condition that only an index can answer is left to the caller if it passes more than one row in so many.
	listShare = 4
)

// Filter is predicates resolved against one table, each with its exact count. One goroutine uses it at a time.
type Filter struct {
	table      *Table
	conditions []condition
	// answers[i] is the condition that answers predicate i exactly, or -1.
	answers []int
}

// Filter resolves predicates, all of which a row must pass. A nil predicate is left to the caller.
func (t *Table) Filter(predicates []Predicate) Filter {
	f := Filter{table: t, answers: make([]int, 0, len(predicates)+1)}
	var a arena
	for _, p := range predicates {
		f.add(p, &a)
	}
	return f
}

// With returns f with one more predicate.
func (f Filter) With(p Predicate) Filter {
	f.conditions, f.answers = slices.Clone(f.conditions), slices.Clone(f.answers)
	f.add(p, new(arena))
	return f
}

func (f *Filter) add(p Predicate, a *arena) {
	f.answers = append(f.answers, -1)
	if p == nil || f.Estimate() == 0 {
		return
	}
	c, ok := f.table.resolve(p, a)
	if !ok {
		return
	}
	c.source = len(f.answers) - 1
	i := slices.IndexFunc(f.conditions, func(o condition) bool { return o.node != nil && o.node == c.node })
	if i >= 0 {
		f.conditions[i] = f.conditions[i].intersect(c)
	} else {
		i, f.conditions = len(f.conditions), append(f.conditions, c)
	}
	if c.exact {
		f.answers[c.source] = i
	}
}

// Estimate returns the most rows that can pass.
func (f Filter) Estimate() int {
	rows := f.table.rows
	for i := range f.conditions {
		rows = min(rows, f.conditions[i].count)
	}
	return rows
}

// Selection is a way to find the live rows that pass a filter, cut into pieces that any goroutine may take.
type Selection struct {
	// Answered says, for each predicate, that only rows which pass it are selected.
	Answered []bool
	// Indexed are the predicates whose index gave the rows; without any, blocks are scanned.
	Indexed []int
	// Expected is about how many rows are selected.
	Expected int

	table  *Table
	gone   *dead.Set
	tests  []*condition // Applied to columns, the most selective first.
	rows   []uint32     // From the indexes.
	blocks []uint32     // To scan.
}

// Select chooses the access path. It starts from the most selective condition, if listing its rows is cheaper than
// scanning the blocks that the zones leave, and applies each other one by its index or by probing its column.
func (f Filter) Select(gone *dead.Set, access Access) *Selection {
	t := f.table
	s := &Selection{Answered: make([]bool, len(f.answers)), table: t, gone: gone}
	if f.Estimate() == 0 || gone.Count() == t.rows {
		return s
	}
	byCount := make([]*condition, len(f.conditions))
	for i := range byCount {
		byCount[i] = &f.conditions[i]
	}
	slices.SortStableFunc(byCount, func(a, b *condition) int { return a.count - b.count })

	var listed []*condition
	share := 1.0
	for _, c := range byCount {
		switch {
		case c.scannable():
			s.tests = append(s.tests, c)
		case access == ByScan || !c.listable():
			continue
		case access == ByIndex || c.count <= fewRows ||
			c.count <= t.rows/listShare && c.count <= listShare*byCount[0].count:
			listed = append(listed, c)
		default:
			continue
		}
		share *= min(float64(c.count)/float64(t.rows), 1)
	}
	s.Expected = int(share * float64(t.rows))
	for i, answer := range f.answers {
		if answer >= 0 {
			c := &f.conditions[answer]
			s.Answered[i] = slices.Contains(s.tests, c) || slices.Contains(listed, c)
		}
	}

	lead := slices.IndexFunc(s.tests, (*condition).listable)
	if access == ByScan || lead >= 0 && len(listed) > 0 && listed[0].count <= s.tests[lead].count {
		lead = -1
	}
	zoned := f.Estimate() > fewRows || lead < 0 && len(listed) == 0
	if zoned {
		s.findBlocks()
	}
	if lead >= 0 {
		count, left := s.tests[lead].count, float64(len(s.blocks)*vector.Size)/float64(t.rows)
		if access == ByIndex || !zoned || len(listed) > 0 ||
			float64(count)*(listCost+probeCost*left) < float64(len(s.blocks)*blockCost) {
			listed = append(listed, s.tests[lead])
			s.tests = slices.Delete(s.tests, lead, lead+1)
		}
	}
	if len(listed) > 0 {
		s.listRows(listed, zoned)
	}
	for _, c := range s.tests {
		c.prepare()
	}
	return s
}

// findBlocks keeps the blocks in which the zones allow every test to pass.
func (s *Selection) findBlocks() {
	blocks := (s.table.rows + vector.Size - 1) / vector.Size
	var all, some [MaxRows / vector.Size / 64]uint64
	open := all[:(blocks+63)/64]
	copy(open, fill(new([blockWords]uint64), blocks))
	for _, c := range s.tests {
		clear(some[:])
		for i := range c.clauses {
			s.markBlocks(&c.clauses[i], open, some[:])
		}
		if !kernel.And(open, some[:]) {
			break
		}
	}
	s.blocks = make([]uint32, 64*len(open))
	s.blocks = s.blocks[:kernel.Select(s.blocks, open, 0)]
}

// markBlocks sets the bits of at least those open blocks where a clause may hold.
func (s *Selection) markBlocks(cl *clause, open, marks []uint64) {
	if col := cl.column; len(cl.spans) == 1 && col.Present.isPrefix() { // Its zones are the blocks.
		col.Index.Zones.needAll()
		zones, lo, hi := view[[2]uint64](col.Index.Zones.data), cl.spans[0].lo, cl.spans[0].hi
		for block, zone := range zones {
			_, above := bits.Sub64(hi, zone[0], 0)
			_, below := bits.Sub64(zone[1], lo, 0)
			marks[block/64] |= ((above | below) ^ 1) << (block % 64)
		}
		return
	}
	for block := range eachBit(open) {
		if _, extent := cl.extent(s.blockRows(uint32(block))); extent != noValues {
			marks[block/64] |= 1 << (block % 64)
		}
	}
}

func (s *Selection) blockRows(block uint32) Slots {
	first := int(block) * vector.Size
	return Slots{First: first, N: min(vector.Size, s.table.rows-first)}
}

// listRows takes the live rows that all the conditions list, and if zoned only those in s.blocks.
func (s *Selection) listRows(conditions []*condition, zoned bool) {
	var open [MaxRows / vector.Size]bool
	for _, block := range s.blocks {
		open[block] = true
	}
	for i, c := range conditions {
		rows := c.list()
		if zoned && len(s.blocks)*vector.Size < s.table.rows {
			rows = slices.DeleteFunc(rows, func(row uint32) bool { return !open[row/vector.Size] })
		}
		if rows = ascending(rows, s.table.rows); i > 0 {
			rows = common(rows, s.rows)
		}
		s.rows, s.Indexed = rows, append(s.Indexed, c.source)
	}
	if s.gone.Count() > 0 {
		s.rows = slices.DeleteFunc(s.rows, s.gone.Has)
	}
	s.blocks, s.Expected = nil, min(s.Expected, len(s.rows))
}

// Pieces returns how many pieces there are.
func (s *Selection) Pieces() int { return len(s.blocks) + (len(s.rows)+vector.Size-1)/vector.Size }

// Examined returns how many rows the pieces start from.
func (s *Selection) Examined() int { return min(len(s.blocks)*vector.Size, s.table.rows) + len(s.rows) }

// Piece returns the selected rows of one piece, ascending and at most a batch. They live in m.
func (s *Selection) Piece(i int, m *Matcher) Slots {
	if s.blocks == nil {
		rows := s.rows[i*vector.Size : min((i+1)*vector.Size, len(s.rows))]
		return m.probe(s.tests, rows)
	}
	block := s.blockRows(s.blocks[i])
	gone := s.gone.Page(int(s.blocks[i]))
	if len(s.tests) == 0 && gone == nil {
		return block
	}
	return m.scan(s.tests, block, gone)
}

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
			if _, ok := cl.column.Index.listing(s.from, s.to); !ok {
				return false
			}
		}
	}
	return true
}

// list returns the rows that pass, in any order and perhaps repeated.
func (c *condition) list() []uint32 {
	rows := append(make([]uint32, 0, c.count), c.hits...)
	for _, cl := range c.clauses {
		start, col := len(rows), cl.column
		if cl.spans == nil {
			rows = rows[:start+col.Present.Count]
			vector.Sequence(rows[start:], 0, col.Present.Count)
		}
		for _, s := range cl.spans {
			room := rows[len(rows) : len(rows)+s.to-s.from]
			if first, _ := col.Index.listing(s.from, s.to); col.Index.Order == nil {
				vector.Sequence(room, first, len(room))
			} else {
				col.Index.Order.read(room, Slots{First: first, N: len(room)})
			}
			rows = rows[:len(rows)+len(room)]
		}
		found := rows[start:]
		col.Present.toSlots(found)
		for _, n := range slices.Backward(cl.arrays) {
			found = n.holders(found)
		}
		rows = append(rows[:start], found...)
	}
	return rows
}

func (p *presence) toSlots(positions []uint32) {
	if !p.isPrefix() {
		for i, position := range positions {
			positions[i] = p.slot(position)
		}
	}
}

// holders replaces slots of n's elements by the slots of the arrays that hold them.
func (n *node) holders(elements []uint32) []uint32 {
	arrays, position := n.column(value.Array), 0
	elements = ascending(elements, n.elem.slots)
	for i, element := range elements {
		// Arrays of the mean length put a guess within a few cache lines, where a gallop from the last would miss often.
		for range 2 {
			guess := position + (int(element)-int(arrays.Offsets.at(position)))*arrays.Present.Count/n.elem.slots*31/32
			if guess-position > 64 && guess < arrays.Present.Count && arrays.Offsets.at(guess) <= element {
				position = guess
			}
		}
		position = gallop(position, arrays.Present.Count, func(p int) bool { return arrays.Offsets.at(p+1) > element })
		elements[i] = uint32(position)
	}
	arrays.Present.toSlots(elements)
	return elements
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
	lo, hi := slices.Min(numbers)&^63, slices.Max(numbers)
	bitmap := make([]uint64, (hi-lo)/64+1)
	for _, n := range numbers {
		bitmap[(n-lo)/64] |= 1 << (n % 64)
	}
	var buf [vector.Size]uint32
	numbers = numbers[:0]
	for words := range slices.Chunk(bitmap, blockWords) {
		numbers = append(numbers, buf[:kernel.Select(buf[:], words, lo)]...)
		lo += vector.Size
	}
	return numbers
}

// common keeps the numbers of a that b has too. Both ascend.
func common(a, b []uint32) []uint32 {
	return slices.DeleteFunc(a, func(n uint32) bool {
		for len(b) > 0 && b[0] < n {
			b = b[1:]
		}
		return len(b) == 0 || b[0] != n
	})
}
