package segment

import (
	"cmp"
	"sync"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Reading from an object store costs a round trip for each step that depends on the last. So what is certain to be needed
// is requested together, and what is likely is requested a step early. None of this changes what is read.

// remote is a [File] whose pages take long to come.
type remote interface {
	// Prefetch starts to fetch a range, and does not wait.
	Prefetch(offset, n int64)
	// Touch notes a use, for a cache.
	Touch()
}

const (
	// smallDictionary is the bytes up to which a dictionary is requested along with the codes that lead into it.
	smallDictionary = pageSize
	// guessMargin is how many bytes are requested on each side of a guess.
	guessMargin = 4 << 10
	// mostAhead is how many pages are requested beyond a run that is being read in order.
	mostAhead = 64
)

// Distant reports whether reading the table may have to wait for an object store. It counts as a use of the table.
func (t *Table) Distant() bool {
	if t.file == nil || t.file.remote == nil {
		return false
	}
	t.file.remote.Touch()
	return t.file.unchecked.Load() > 0
}

// Essentials returns where the bytes start that are needed to open a sealed table, to plan on it and to find its ids.
func (t *Table) Essentials() int64 { return int64(t.ids.Table.Offset) }

func (p *part) distant() bool { return p.lazy() && p.file.remote != nil }

// request starts to fetch some bytes of the part.
func (p *part) request(lo, hi int) {
	if lo, hi = max(lo, 0), min(hi, p.Length); lo < hi && p.distant() {
		p.file.remote.Prefetch(int64(p.Offset+lo), int64(hi-lo))
	}
}

// readAhead requests as many pages after a byte as have been read without a gap before it.
func (p *part) readAhead(at int) {
	page, run := (p.Offset+at)/pageSize, 0
	if page >= len(p.file.checked) || p.file.checked[page].Load() {
		return
	}
	for run < mostAhead && page-run > p.Offset/pageSize && p.file.checked[page-run-1].Load() {
		run++
	}
	if run > 2 {
		p.request(at, at+run*pageSize)
	}
}

// requestEach requests the picked items, whose bytes locate gives, with a margin.
func (p *part) requestEach(at Slots, margin int, locate func(item int) int) {
	if !p.distant() || at.N == 0 {
		return
	}
	if at.At == nil {
		p.request(locate(at.First)-margin, locate(at.First+at.N)+1+margin)
		return
	}
	lo, hi := 0, 0 // Neighbours share a request.
	for _, item := range at.At {
		from, to := locate(int(item))-margin, locate(int(item)+1)+1+margin
		if from < lo || from > hi+pageSize {
			p.request(lo, hi)
			lo, hi = from, to
		}
		hi = max(hi, to)
	}
	p.request(lo, hi)
}

func (p *packed) request(at Slots, margin int) {
	if p != nil {
		p.Bits.requestEach(at, margin, func(i int) int { return i * int(p.Width) / 8 })
	}
}

func (c *column) entryCount() int {
	if c.Dictionary != nil {
		return c.Entries
	}
	return c.Present.Count
}

// guessText returns about where an entry's text starts.
func (c *column) guessText(entry int) int {
	n := c.entryCount()
	if entry = min(entry, n); len(c.Marks) == 0 {
		return entry * c.Text.Length / n
	}
	steps := len(c.Marks) - 1
	i := min(entry*steps/n, steps-1)
	first, last := i*n/steps, (i+1)*n/steps
	return int(c.Marks[i]) + (entry-first)*int(c.Marks[i+1]-c.Marks[i])/(last-first)
}

// requestEntries requests entries, and guesses where their texts are.
func (c *column) requestEntries(at Slots, margin int) {
	if c.Numbers != nil {
		c.Numbers.Codes.request(at, margin)
	}
	c.Offsets.Sealed.request(at, margin+8)
	if c.Offsets.Sealed != nil {
		margin += guessMargin
	}
	c.Text.requestEach(at, margin, c.guessText)
}

// requestPositions requests what can be located from positions alone.
func (c *column) requestPositions(at Slots, margin int) {
	if c.Times != nil {
		c.Times.Of.request(at, margin)
	}
	if c.Dictionary == nil {
		c.requestEntries(at, margin)
	} else if c.Dictionary.request(at, margin); at.At == nil || c.Text.Length <= smallDictionary {
		c.requestEntries(Slots{N: c.Entries}, 0)
	}
}

// requestRanks requests what a search among some entries, or ranks, will read.
func (c *column) requestRanks(lo, hi int) {
	switch run, x := (Slots{First: lo, N: hi - lo + 1}), c.Index; {
	case c.Dictionary != nil:
		c.requestEntries(run, 0)
		x.Counts.request(run, 8)
	case x.Order != nil && c.Numbers != nil && c.Numbers.Codes.Bits.distant():
		// A search would take a round for each halving. The candidates are on a few pages if the column is nearly in
		// order, and otherwise on all, which are still few enough.
		run.N = min(run.N, c.Present.Count-lo)
		candidates := ascending(x.Order.read(nil, run), c.Present.Count)
		if n := len(candidates); n > 0 && int(candidates[n*3/4]-candidates[n/4]) > c.Present.Count/4 {
			c.Numbers.Codes.Bits.needAll() // Which later searches then know.
		} else {
			c.requestEntries(listed(candidates), 0)
		}
	case x.Order != nil:
		x.Order.request(run, 0)
	default:
		c.requestEntries(run, 0)
	}
}

// A Prefetch requests the columns of a distant table for some rows, all at once.
type Prefetch struct{ steps sync.WaitGroup }

// Add starts on the values at a path and below it. The rows must not change before Wait.
func (f *Prefetch) Add(t *Table, path value.Path, rows Slots) {
	n := t.root
	for _, step := range path {
		if step.Index != 0 {
			break
		}
		child := n.child(step.Key)
		if child == nil {
			f.column(n, n.residue, rows)
			return
		}
		n = child
	}
	f.node(n, rows)
}

// Wait returns once everything has been requested. After that the table may be closed.
func (f *Prefetch) Wait() { f.steps.Wait() }

func (f *Prefetch) node(n *node, slots Slots) {
	for _, c := range n.columns {
		f.column(n, c, slots)
	}
	f.column(n, n.residue, slots)
	for _, child := range n.children {
		f.node(child, slots)
	}
}

func (f *Prefetch) column(n *node, c *column, slots Slots) {
	if c == nil || slots.N == 0 {
		return
	}
	f.steps.Go(func() {
		_ = fault.Guard(func() error { // The real read meets any failure again.
			f.follow(n, c, slots)
			return nil
		})
	})
}

func (f *Prefetch) follow(n *node, c *column, slots Slots) {
	if c.Present.Stored.distant() && slots.At != nil { // Values are probably spread evenly.
		guesses := make([]uint32, slots.N)
		for i, slot := range slots.At {
			guesses[i] = uint32(int(slot) * c.Present.Count / n.slots)
		}
		c.requestPositions(listed(guesses), guessMargin)
	}
	s := new(scratch)
	_, at := c.Present.locate(slots, s)
	if at.N == 0 {
		return
	}
	c.requestPositions(at, 0)
	if c.Kind == value.Array {
		elements, _ := c.Offsets.flatten(at, new([]uint32), new(scratch))
		f.node(n.elem, elements)
		return
	}
	if c.Dictionary != nil && at.At != nil {
		at = listed(ascending(c.Dictionary.read(nil, at), c.Entries))
		c.requestEntries(at, 0)
	}
	if c.Offsets.Sealed != nil && at.At != nil {
		c.Offsets.Sealed.need(at)
		c.Text.requestEach(at, 0, func(entry int) int { return int(c.Offsets.at(entry)) })
	}
}

// Runs returns the rows that the selection starts from: those that an index listed, or else each run of blocks.
func (s *Selection) Runs() (runs []Slots) {
	if len(s.rows) > 0 {
		return []Slots{listed(s.rows)}
	}
	for i, block := range s.blocks {
		if rows := s.blockRows(block); i > 0 && block-s.blocks[i-1] <= pageSize/vector.Size {
			last := &runs[len(runs)-1]
			last.N = rows.First + rows.N - last.First
		} else {
			runs = append(runs, rows)
		}
	}
	return runs
}

// TimeSpan returns the first and last [TimeField] of a sealed table, in microseconds, without reading any page.
func (t *Table) TimeSpan() (first, last int64, ok bool) {
	if n := t.root.child(TimeField); n != nil {
		if c := n.column(value.Timestamp); c != nil && c.Numbers != nil && c.Index != nil {
			return c.Numbers.word(c.Kind, 0), c.Numbers.word(c.Kind, cmp.Or(c.Numbers.Top, c.Index.Top)), true
		}
	}
	return 0, 0, false
}
