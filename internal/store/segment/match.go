package segment

import (
	"math"
	"math/bits"
	"sort"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	blockWords = vector.Size / 64
	// Up to this many spans are compared one after another; more go through a table or a search.
	fewSpans = 4
	// Once a block is down to this many rows, probing them beats comparing all its codes, or looking them all up.
	fewLeft         = 48
	fewLeftToLookUp = vector.Size / 4
)

// Matcher is the memory with which one goroutine tests rows. The zero Matcher is ready.
type Matcher struct {
	scratch
	rows, picks []uint32

	left, passed, spread, dense, part [blockWords]uint64
}

// extent is how many of a run's values can pass, as far as the zones tell.
type extent uint8

const (
	noValues extent = iota
	someValues
	allValues
)

// extent returns the positions of a run of rows, and how many of them pass.
func (cl *clause) extent(rows Slots) (Slots, extent) {
	from, _ := cl.column.Present.rank(uint32(rows.First))
	to, _ := cl.column.Present.rank(uint32(rows.First + rows.N))
	positions := Slots{First: from, N: to - from}
	switch {
	case positions.N == 0:
		return positions, noValues
	case cl.spans == nil:
		return positions, allValues
	}
	lo, hi := cl.column.Index.zone(positions)
	switch s := cl.spanFrom(lo); {
	case s == nil || s.lo > hi:
		return positions, noValues
	case s.lo <= lo && hi <= s.hi:
		return positions, allValues
	}
	return positions, someValues
}

// spanFrom returns the first span that reaches a code, or nil.
func (cl *clause) spanFrom(code uint64) *span {
	i := 0
	if cl.spans[0].hi < code {
		i = sort.Search(len(cl.spans), func(i int) bool { return cl.spans[i].hi >= code })
	}
	if i == len(cl.spans) {
		return nil
	}
	return &cl.spans[i]
}

// prepare gives clauses of many spans a bit for each code, where there are not too many codes.
func (c *condition) prepare() {
	for i := range c.clauses {
		cl := &c.clauses[i]
		if len(cl.spans) <= fewSpans || cl.column.Index.Top >= MaxRows || cl.accept != nil {
			continue
		}
		cl.accept = kernel.NewMembers(cl.column.Index.Top)
		for _, s := range cl.spans {
			for code := s.lo; code <= s.hi; code++ {
				cl.accept[code/64] |= 1 << (code % 64)
			}
		}
	}
}

// fewLeft returns up to how many rows of a block are probed rather than tested along with the others.
func (c *condition) fewLeft() int {
	if len(c.clauses) > 0 && len(c.clauses[0].spans) > fewSpans {
		return fewLeftToLookUp
	}
	return fewLeft
}

// fill returns the words for n bits, with those set.
func fill(bitmap *[blockWords]uint64, n int) []uint64 {
	words := bitmap[:(n+63)/64]
	for i := range words {
		words[i] = math.MaxUint64
	}
	words[len(words)-1] >>= -n & 63
	return words
}

// scan returns the live rows of a block that pass the tests.
func (m *Matcher) scan(tests []*condition, block Slots, gone []uint64) Slots {
	left, count := fill(&m.left, block.N), block.N
	if gone != nil {
		kernel.AndNot(left, gone[:len(left)])
		count = kernel.Count(left)
	}
	for ; len(tests) > 0 && count > tests[0].fewLeft(); tests = tests[1:] {
		if passed := m.scanCondition(tests[0], block); passed != nil {
			kernel.And(left, passed)
			count = kernel.Count(left)
		}
	}
	switch {
	case count == 0:
		return Slots{}
	case count == block.N && len(tests) == 0:
		return block
	}
	m.rows = vector.Resize(m.rows, 64*len(left))
	return m.probe(tests, m.rows[:kernel.Select(m.rows, left, uint32(block.First))])
}

// scanCondition returns a bit for each row of a block that passes, or nil if all do.
func (m *Matcher) scanCondition(c *condition, block Slots) []uint64 {
	passed := m.passed[:(block.N+63)/64]
	clear(passed)
	for i := range c.clauses {
		cl := &c.clauses[i]
		positions, extent := cl.extent(block)
		var dense []uint64
		switch {
		case extent == noValues:
			continue
		case extent == someValues:
			dense = m.compare(cl, positions)
		case positions.N == block.N:
			return nil
		default:
			dense = fill(&m.dense, positions.N)
		}
		if positions.N < block.N {
			spread := m.spread[:len(passed)]
			cl.column.Present.spread(spread, dense, block.First, positions)
			dense = spread
		}
		if len(c.clauses) == 1 {
			return dense
		}
		kernel.Or(passed, dense)
	}
	return passed
}

// probe returns those of the rows that pass the tests. They may live in m.rows, as may those given.
func (m *Matcher) probe(tests []*condition, rows []uint32) Slots {
	for _, c := range tests {
		if len(rows) == 0 {
			break
		}
		passed := m.passed[:(len(rows)+63)/64]
		clear(passed)
		for i := range c.clauses {
			m.probeClause(&c.clauses[i], rows, passed)
		}
		m.picks = vector.Resize(m.picks, 64*len(passed))
		picks := m.picks[:kernel.Select(m.picks, passed, 0)]
		kernel.Lookup32(picks, rows, picks)
		m.rows, m.picks, rows = picks, m.rows, picks
	}
	return listed(rows)
}

func (m *Matcher) probeClause(cl *clause, rows []uint32, passed []uint64) {
	which, positions := cl.column.Present.locate(listed(rows), &m.scratch)
	if which.N == 0 {
		return
	}
	dense := fill(&m.dense, which.N)
	if cl.spans != nil {
		dense = m.compare(cl, positions)
	}
	if which.N == len(rows) {
		kernel.Or(passed, dense)
		return
	}
	for i := range eachBit(dense) {
		row := which.Get(i)
		passed[row/64] |= 1 << (row % 64)
	}
}

func eachBit(bitmap []uint64) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for w, word := range bitmap {
			for ; word != 0; word &= word - 1 {
				if !yield(64*w + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// compare returns a bit for each of the positions whose code lies in one of the clause's spans.
func (m *Matcher) compare(cl *clause, at Slots) []uint64 {
	codes, dense := cl.column.codes(), m.dense[:(at.N+63)/64]
	if cl.accept != nil {
		m.entries = codes.read(m.entries, at)
		kernel.Members(dense, m.entries, cl.accept, 0, 1)
		return dense
	}
	if len(cl.spans) > fewSpans || codes.Width == 64 {
		m.words = vector.Resize(m.words, at.N)
		codes.readWords(m.words, at, 0, 1)
		cl.lookUp(dense, kernel.View[uint64](kernel.Bytes(m.words)))
		return dense
	}

	inPlace := codes.comparesInPlace(at)
	switch {
	case inPlace:
	case codes.Width <= 32:
		m.entries = codes.read(m.entries, at)
	default:
		m.words = vector.Resize(m.words, at.N)
		codes.readWords(m.words, at, 0, 1)
	}
	dst := dense
	for i, s := range cl.spans {
		switch {
		case inPlace:
			codes.within(dst, at, s.lo, s.hi)
		case codes.Width <= 32:
			kernel.Range32(dst, m.entries, uint32(s.lo), uint32(s.hi))
		default:
			kernel.RangeInt64(dst, m.words, int64(s.lo), int64(s.hi))
		}
		if i > 0 {
			kernel.Or(dense, dst)
		}
		dst = m.part[:len(dense)]
	}
	return dense
}

// lookUp tests codes one at a time.
func (cl *clause) lookUp(dst, codes []uint64) {
	clear(dst)
	switch {
	case len(cl.spans) <= fewSpans:
		for _, s := range cl.spans {
			for i, code := range codes {
				_, outside := bits.Sub64(s.hi-s.lo, code-s.lo, 0)
				dst[i/64] |= (outside ^ 1) << (i % 64)
			}
		}
	default:
		for i, code := range codes {
			if s := cl.spanFrom(code); s != nil && s.lo <= code {
				dst[i/64] |= 1 << (i % 64)
			}
		}
	}
}
