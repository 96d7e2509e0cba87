package segment

import (
	"sync"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Reading from an object store costs a round trip for each step that depends on the last. So what is certain to be needed
// is requested together, and what the summary can locate is requested a step early. None of this changes what is read.

// remote is a [File] whose pages take long to come.
type remote interface {
	// Prefetch starts to fetch a range, and does not wait.
	Prefetch(offset, n int64)
	// Touch notes a use, for a cache.
	Touch()
}

const (
	// Pages that lie this close share a request. The gap doubles until a part takes no more than mostRequests.
	sharedGap    = 2
	mostRequests = 64
	// mostBounded is the most text that is requested for one entry whose offsets are not yet known.
	mostBounded = 16 * pageSize
	// distantShare is the part of a column, one in so many, up to which a list of rows is requested as soon as it is found.
	distantShare = 16
	// mostSearches is how many searches in one table wait for the store at once.
	mostSearches = 64
)

// Distant reports whether reading the table may have to wait for an object store. It counts as a use of the table.
func (t *Table) Distant() bool {
	if t.file == nil || t.file.remote == nil {
		return false
	}
	t.file.remote.Touch()
	return t.distant()
}

func (t *Table) distant() bool { return t.file != nil && t.file.distant() }

func (f *file) distant() bool { return f.remote != nil && f.unchecked.Load() > 0 }

func (c *column) distant() bool { return c.file != nil && c.file.distant() }

func (p *part) distant() bool { return p.lazy() && p.file.remote != nil }

func (p *part) inSummary() bool { return p.file != nil && p.Offset >= p.file.summary }

// Essentials returns where the bytes start that are needed to open a sealed table, to plan on it and to find its ids.
func (t *Table) Essentials() int64 { return int64(t.ids.Table.Offset) }

// TimeSpan returns the first and last [TimeField] of a sealed table, in microseconds, without reading any page.
func (t *Table) TimeSpan() (first, last int64, ok bool) {
	if n := t.root.child(TimeField); n != nil {
		if c := n.column(value.Timestamp); c != nil && c.Numbers != nil && c.Index != nil {
			return c.Numbers.word(c.Kind, 0), c.Numbers.word(c.Kind, c.topNumber()), true
		}
	}
	return 0, 0, false
}

// request starts to fetch some bytes of the part.
func (p *part) request(lo, hi int) {
	if lo, hi = max(lo, 0), min(hi, p.Length); lo < hi && p.distant() && !p.file.has(p.Offset+lo, p.Offset+hi) {
		p.file.remote.Prefetch(int64(p.Offset+lo), int64(hi-lo))
	}
}

// requestEach starts to fetch n ranges of a distant part, in any order, and returns the pages that they lack.
func (p *part) requestEach(n int, locate func(i int) (lo, hi int)) (pages []uint32) {
	for i := range n {
		lo, hi := locate(i)
		for page := (p.Offset + max(lo, 0)) / pageSize; lo < hi && page*pageSize < p.Offset+min(hi, p.Length); page++ {
			if !p.file.isChecked(page) && (pages == nil || pages[len(pages)-1] != uint32(page)) {
				pages = append(pages, uint32(page))
			}
		}
	}
	pages = ascending(pages, 0)
	gap := uint32(sharedGap)
	apart := func(i int) bool { return i == len(pages) || pages[i]-pages[i-1] > gap+1 }
	for ; len(pages) > mostRequests; gap *= 2 {
		requests := 0
		for i := range pages {
			if apart(i + 1) {
				requests++
			}
		}
		if requests <= mostRequests {
			break
		}
	}
	first := 0
	for i, page := range pages {
		if apart(i + 1) {
			p.file.remote.Prefetch(int64(pages[first])*pageSize, int64(page+1-pages[first])*pageSize)
			first = i + 1
		}
	}
	return pages
}

// requestPicks is requestEach for picked items, given the bytes that hold those from one up to another.
func (p *part) requestPicks(at Slots, locate func(first, end int) (lo, hi int)) (pages []uint32) {
	if !p.distant() || at.N == 0 {
		return nil
	}
	if at.At == nil {
		p.request(locate(at.First, at.First+at.N))
		return nil
	}
	return p.requestEach(at.N, func(i int) (lo, hi int) { return locate(int(at.At[i]), int(at.At[i])+1) })
}

// request starts to fetch the picked numbers, each with so many of those that follow it.
func (p *packed) request(at Slots, following int) (pages []uint32) {
	if p == nil {
		return nil
	}
	return p.Bits.requestPicks(at, func(first, end int) (lo, hi int) { return p.extent(first, end+following) })
}

// requestStretch requests what a search for target will read, and the number before that. It returns the stretch.
func (p *packed) requestStretch(n int, target uint64) (lo, hi int) {
	if lo, hi, _ = p.stretch(n, target); lo < hi {
		p.Bits.request(p.extent(lo-1, hi+1))
	}
	return lo, hi
}

func (c *column) entryCount() int {
	if c.Dictionary != nil {
		return c.Entries
	}
	return c.Present.Count
}

// requestEntries requests entries, and the texts among which the marks show theirs to be.
func (c *column) requestEntries(at Slots) {
	if c.Numbers != nil {
		c.Numbers.Codes.request(at, 0)
		c.Series.request(0, c.Series.Length)
	}
	offsets := c.Offsets.Sealed
	offsets.request(at, 1)
	c.Text.requestPicks(at, func(first, end int) (lo, hi int) {
		if offsets == nil {
			size := c.Text.Length / c.entryCount()
			return first * size, end * size
		}
		if lo, hi = offsets.bounds(first, end, c.Text.Length); end == first+1 && hi-lo > mostBounded {
			return 0, 0
		}
		return lo, hi
	})
}

// expectEntries prepares for the reading of listed entries.
func (c *column) expectEntries(at Slots) {
	if !c.Text.distant() {
		c.Text.expect(at.N)
		return
	}
	if c.requestEntries(at); c.Offsets.Sealed != nil {
		c.Offsets.Sealed.need(at)
		c.Text.requestPicks(at, func(first, end int) (lo, hi int) { return int(c.Offsets.at(first)), int(c.Offsets.at(end)) })
	}
}

// requestValues requests the values of runs of ranks, in a column that has no dictionary.
func (c *column) requestValues(ranks ...Slots) {
	var positions []uint32
	for _, run := range ranks {
		for i := range run.N {
			positions = append(positions, uint32(c.Index.position(run.First+i)))
		}
	}
	c.requestEntries(listed(positions))
}

// requestRanks requests the positions of some ranks, and reports whether they were few enough for that.
func (c *column) requestRanks(from, to int) bool {
	x := c.Index
	first, end := x.listedBefore(from), x.listedBefore(to)
	few := end-first <= max(c.Present.Count/distantShare, 2*fencedSampleStride)
	if few {
		x.Order.request(Slots{First: first, N: end - first}, 0)
	}
	return few
}

// requestCounted requests what leads from the items of Counts, or of Steps, to positions. The first item that is wanted
// lies in one stretch and the last in another. Each gives scale times its rank.
func (c *column) requestCounted(counts *packed, scale int, first, last [2]int) {
	if counts == nil {
		return
	}
	ranks := func(lo, hi int) bool {
		from, to := counts.bounds(lo, hi, scale*c.Present.Count)
		return c.requestRanks(from/scale, to/scale)
	}
	together := ranks(first[0], last[1])
	for _, items := range [...][2]int{first, last} {
		if counts.request(Slots{First: items[0], N: items[1] - items[0]}, 1); !together && scale > 1 && items[1]-items[0] > 1 {
			ranks(items[0], items[1]) // A step's positions are needed to search it.
		}
	}
}

// requestCodes requests what is needed to find the ranks of the codes from lo to hi.
func (c *column) requestCodes(lo, hi uint64) {
	switch x := c.Index; {
	case x.Counts != nil:
		c.requestCounted(x.Counts, 1, [2]int{int(lo), int(lo)}, [2]int{int(hi), int(hi) + 1})
	case x.Steps != nil:
		first, last := x.Steps.Codes.requestEnds(x.Steps.Count, lo, hi, x.Top)
		c.requestCounted(&x.Steps.Ranks, 2, first, last)
	default:
		c.codes().requestEnds(c.Present.Count, lo, hi, x.Top)
	}
}

// requestNumbers requests what is needed to find, in a dictionary of numbers, the entries from one to another.
func (c *column) requestNumbers(lo, hi uint64) {
	first, last := c.Numbers.Codes.requestEnds(c.Entries, lo, hi, c.Numbers.Top)
	c.requestCounted(c.Index.Counts, 1, first, last)
}

// requestEnds requests the stretches in which the numbers from lo to hi start and end, and returns them with a margin.
func (p *packed) requestEnds(n int, lo, hi, top uint64) (first, last [2]int) {
	first[0], first[1] = p.requestStretch(n, lo)
	if last = [2]int{n, n}; hi < top {
		last[0], last[1] = p.requestStretch(n, hi+1)
	}
	first[0], last[0] = max(first[0]-1, 0), max(last[0]-1, 0)
	return first, last
}

// requestSearch requests what a search among the texts from lo up to hi, in order, will read first.
func (c *column) requestSearch(lo, hi int) {
	x, end := c.Index, min(hi+looksPast, c.entryCount())
	if c.Dictionary != nil || x.Order == nil {
		c.requestEntries(Slots{First: lo, N: end - lo})
		c.requestCounted(x.Counts, 1, [2]int{lo, end}, [2]int{lo, end})
		return
	}
	if c.requestRanks(lo, end); x.Fences != nil {
		x.Fences.Texts.requestEntries(x.Fences.within(lo, hi))
	}
}

// searchAhead makes all the searches at once that the filter's conditions and the predicates that it lacks will need.
func (f *Filter) searchAhead(predicates []Predicate, running *sync.WaitGroup) {
	var searches []func()
	for _, c := range f.conditions {
		for _, cl := range c.clauses {
			for _, s := range cl.spans {
				searches = append(searches, func() { cl.column.ranksOf(s.lo, s.hi) })
			}
		}
	}
	t := f.table
	for _, p := range predicates {
		for i := 0; i < len(p) && !t.onNumbers(p); i++ {
			for j := range p[i].Ranges {
				term := p[i]
				term.Ranges = term.Ranges[j : j+1]
				searches = append(searches, func() {
					c, _ := t.resolve(Predicate{term}, new(arena))
					c.rank()
				})
			}
		}
	}
	for first := 0; first < min(len(searches), mostSearches) && len(searches) > 1; first++ {
		ahead(running, func() {
			for i := first; i < len(searches); i += mostSearches {
				searches[i]()
			}
		})
	}
}

// ahead runs reads whose only purpose is to fetch pages. The real read meets any failure again.
func ahead(running *sync.WaitGroup, read func()) {
	running.Go(func() {
		_ = fault.Guard(func() error {
			read()
			return nil
		})
	})
}
