package text

import (
	"sync"

	"github.com/basalt-db/basalt/internal/store/dead"
)

// mostTallies bounds what an index remembers of its terms' dead rows.
const mostTallies = 512

// census keeps sums over a segment's dead rows, which statistics must leave out. A sum is brought from one snapshot to
// another by looking at just the rows that died between them, so a stream of updates does not make queries slow.
type census struct {
	mu      sync.Mutex
	tallies map[int]tally // By term, or under the keys below.
}

const (
	deadTexts = -1 - iota
	deadLength
)

type tally struct {
	of  *dead.Set
	sum int64
}

// sum adds up a number for each dead row. start returns the function that gives them, for rows that ascend.
func (c *census) sum(key int, gone *dead.Set, start func() func(row uint32) int64) int64 {
	c.mu.Lock()
	t := c.tallies[key]
	c.mu.Unlock()
	if t.of == gone {
		return t.sum
	}
	of := start()
	for row := range gone.Since(t.of) {
		t.sum += of(row)
	}
	of = start()
	for row := range t.of.Since(gone) { // The query is older than the last.
		t.sum -= of(row)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tallies == nil || len(c.tallies) >= mostTallies {
		c.tallies = map[int]tally{deadTexts: c.tallies[deadTexts], deadLength: c.tallies[deadLength]}
	}
	c.tallies[key] = tally{gone, t.sum}
	return t.sum
}

// live returns the number of live rows that have a token, and the sum of their lengths.
func (r *reader) live(gone *dead.Set) (texts, length int64) {
	upTo := func(most uint16) func() func(uint32) int64 {
		return func() func(uint32) int64 {
			lengths := r.rowLengths()
			return func(row uint32) int64 { return int64(min(lengths[row], most)) }
		}
	}
	return r.Texts - r.census.sum(deadTexts, gone, upTo(1)), r.Length - r.census.sum(deadLength, gone, upTo(1<<16-1))
}

// liveRows returns how many of the rows of some postings are live.
func (r *reader) liveRows(p *postings, gone *dead.Set) int64 {
	const fewBlocks = 8
	live := int64(p.rows)
	if gone.Count() == 0 {
		return live
	}
	if p.term >= 0 && len(p.blocks) > fewBlocks {
		return live - r.census.sum(p.term, gone, func() func(uint32) int64 {
			c := p.cursor()
			return func(row uint32) int64 {
				if c.has(row) {
					return 1
				}
				return 0
			}
		})
	}
	c := cursor{postings: p}
	for b := range p.blocks {
		for _, row := range c.load(b) {
			if gone.Has(row) {
				live--
			}
		}
	}
	return live
}
