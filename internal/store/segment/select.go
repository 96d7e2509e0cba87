package segment

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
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
	f := Filter{table: t, answers: slices.Repeat([]int{-1}, len(predicates)), conditions: make([]condition, 0, len(predicates))}
	// Numbers become codes by arithmetic, which may rule the table out before anything is read.
	var a arena
	for i, p := range predicates {
		if t.onNumbers(p) {
			f.add(i, p, &a)
		}
	}
	if t.distant() && !f.isEmpty() {
		var searches sync.WaitGroup
		defer searches.Wait()
		f.searchAhead(predicates, &searches)
	}
	for i, p := range predicates {
		if !t.onNumbers(p) {
			f.add(i, p, &a)
		}
	}
	f.skim(predicates)
	f.rank()
	return f
}

// onNumbers reports whether a predicate is on one column of numbers, and needs no search beyond the summary to find their codes.
func (t *Table) onNumbers(p Predicate) bool {
	if len(p) != 1 {
		return false
	}
	n, rest := t.root.follow(p[0].Path)
	if len(rest) > 0 || len(n.columns) != 1 {
		return false
	}
	c := n.columns[0]
	return c.Numbers != nil && (c.Dictionary == nil || c.Numbers.Codes.Bits.inSummary())
}

// With returns f with one more predicate.
func (f Filter) With(p Predicate) Filter {
	f.conditions, f.answers = slices.Clone(f.conditions), append(slices.Clip(f.answers), -1)
	f.add(len(f.answers)-1, p, new(arena))
	f.rank()
	return f
}

func (f *Filter) add(source int, p Predicate, a *arena) {
	if p == nil || f.isEmpty() {
		return
	}
	c, ok := f.table.resolve(p, a)
	if !ok {
		return
	}
	c.source = source
	i := slices.IndexFunc(f.conditions, func(o condition) bool { return o.node != nil && o.node == c.node })
	if i >= 0 {
		f.conditions[i] = f.conditions[i].intersect(c)
	} else {
		i, f.conditions = len(f.conditions), append(f.conditions, c)
	}
	if c.exact {
		f.answers[source] = i
	}
	if c := &f.conditions[i]; len(c.clauses) == 0 {
		c.count = len(c.hits)
	}
}

func (f *Filter) isEmpty() bool { return f.Estimate() == 0 }

// rank counts the conditions, until one shows that no row passes.
func (f *Filter) rank() {
	for i := range f.conditions {
		if c := &f.conditions[i]; c.count == uncounted && !f.isEmpty() {
			c.rank()
		}
	}
}

// Expected returns how many rows pass if the conditions are independent.
func (f Filter) Expected() int {
	rows := float64(f.table.rows)
	for i := range f.conditions {
		rows *= float64(min(f.conditions[i].count, f.table.rows)) / float64(f.table.rows)
	}
	return int(rows)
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
	// Elements is set if an index listed rows by way of their arrays.
	Elements *Elements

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
	slices.SortStableFunc(byCount, fewer)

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

	distant, canList := t.distant(), access != ByScan && slices.ContainsFunc(s.tests, (*condition).listable)
	zoned := f.Estimate() > fewRows || !canList && len(listed) == 0 || distant
	left := 1.0
	if zoned {
		if s.findBlocks(canList && !distant); len(s.blocks) == 0 {
			s.Expected = 0
			return s
		}
		left = float64(s.Examined()) / float64(t.rows)
	}
	if canList {
		more, cost := listsFor(s.tests, listed, t.rows, left, distant)
		if len(listed) > 0 || access == ByIndex || !zoned || cost < scanCost(s.tests, t.rows, len(s.blocks)) ||
			distant && more[0].count <= t.rows/distantShare {
			s.tests = slices.DeleteFunc(s.tests, func(c *condition) bool { return slices.Contains(more, c) })
			listed = append(listed, more...)
			slices.SortStableFunc(listed, fewer)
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

func fewer(a, b *condition) int { return a.count - b.count }

// findBlocks keeps the blocks in which the zones allow every test to pass. If roughly, it passes over the tests that
// seem to rule out none.
func (s *Selection) findBlocks(roughly bool) {
	blocks := (s.table.rows + vector.Size - 1) / vector.Size
	var all, some [MaxRows / vector.Size / 64]uint64
	open := all[:(blocks+63)/64]
	copy(open, fill(new([blockWords]uint64), blocks))
	for _, c := range s.tests {
		if roughly && s.seemsEverywhere(c, blocks) {
			continue
		}
		clear(some[:])
		for i := range c.clauses {
			s.markBlocks(&c.clauses[i], open, some[:])
		}
		if !kernel.And(open, some[:]) {
			break
		}
	}
	var found [MaxRows / vector.Size]uint32
	s.blocks = slices.Clone(found[:kernel.Select(found[:], open, 0)])
}

// seemsEverywhere reports whether the zones let a condition hold in each of a few of many blocks.
func (s *Selection) seemsEverywhere(c *condition, blocks int) bool {
	const tried = 6
	if blocks < 8*tried || len(c.clauses) != 1 {
		return false
	}
	for i := range tried {
		if _, extent := c.clauses[0].extent(s.blockRows(uint32(i * (blocks - 2) / (tried - 1)))); extent == noValues {
			return false
		}
	}
	return true
}

// markBlocks sets the bits of at least those open blocks where a clause may hold.
func (s *Selection) markBlocks(cl *clause, open, marks []uint64) {
	if col := cl.column; len(cl.spans) == 1 && col.Present.isPrefix() { // Its zones are the blocks.
		col.Index.Zones.needAll()
		zones, lo, hi := kernel.View[[2]uint64](col.Index.Zones.data), cl.spans[0].lo, cl.spans[0].hi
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
	m := meetings.Get().(*meeting)
	m.rows = conditions[0].list(m.rows)
	if zoned && len(s.blocks)*vector.Size < s.table.rows {
		var open [MaxRows / vector.Size]uint8
		for _, block := range s.blocks {
			open[block] = 1
		}
		rows, kept := m.rows, 0
		for _, row := range rows {
			rows[kept] = row
			kept += int(open[row/vector.Size%uint32(len(open))])
		}
		m.rows = rows[:kept]
	}
	for i, c := range conditions {
		if s.Indexed = append(s.Indexed, c.source); i > 0 && len(m.rows) > 0 {
			m.meet(c)
		}
		s.Elements = cmp.Or(s.Elements, c.elements)
	}
	s.rows = ascending(slices.Clone(m.rows), s.table.rows)
	meetings.Put(m)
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
