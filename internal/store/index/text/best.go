package text

import (
	"cmp"
	"container/heap"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/text"
	"github.com/basalt-db/basalt/internal/vector"
)

// leaders is the best scores so far, in all the parts of a scan.
type leaders struct {
	mu     sync.Mutex
	scores lowestFirst
	beat   atomic.Int64 // A row is wanted only if its score is higher.
}

type lowestFirst []text.Score

func (h lowestFirst) Len() int           { return len(h) }
func (h lowestFirst) Less(i, j int) bool { return h[i] < h[j] }
func (h lowestFirst) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (lowestFirst) Push(any)             { panic("the heap is made at its full size") }
func (lowestFirst) Pop() any             { panic("the heap never shrinks") }

// add notes a row's score, and returns the one to beat.
func (l *leaders) add(score text.Score, want *index.Wanted) text.Score {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.scores) < want.K {
		if l.scores = append(l.scores, score); len(l.scores) < want.K {
			return 0
		}
		heap.Init(&l.scores)
	} else if score > l.scores[0] {
		l.scores[0] = score
		heap.Fix(&l.scores, 0)
	}
	beat := l.scores[0]
	if want.Ties {
		beat--
	}
	l.beat.Store(int64(beat))
	return beat
}

// Ranks implements [index.Ranker].
func (s *scores) Ranks(p index.Part, desc bool) *index.Index {
	if x, _ := readerOf(p, s.Path, s.query.Analysis, false); desc {
		return x
	}
	return nil
}

// window is how many rows share one choice of the words to walk.
const window = vector.Size

// contest finds the best rows of one segment, a window at a time, by the method called block-max MaxScore.
//
// Each block of postings bounds what its word can add to a score. The words whose bounds together cannot beat the
// leaders are only probed, for the rows that walking the others finds. If every word is needed, only the rarest is walked.
type contest struct {
	*scores
	part    index.Part
	want    index.Wanted
	lengths []uint16
	runners []*runner
	all     bool // A row must have every word,
	phrases []*phrase
	beat    text.Score

	totals [window]text.Score
	found  [window / 64]uint64
	rows   [window]uint32
	counts [blockRows]uint32
	best   []scored
}

type scored struct {
	row   uint32
	score text.Score
}

// runner is one word in a contest.
type runner struct {
	cursor
	probe  *cursor // The same one, unless the word has a bitmap.
	word   int
	first  int          // The first block that reaches the window.
	bounds []text.Score // Of the blocks from there that may have its rows.
	bound  text.Score   // The greatest of those.
}

var contests = sync.Pool{New: func() any { return new(contest) }}

// Best implements [index.Ranker].
func (s *scores) Best(p index.Part, _ *index.Index, want index.Wanted) (rows []uint32, ok bool, err error) {
	l, c := s.lookups[p.Table], contests.Get().(*contest)
	c.scores, c.part, c.want, c.lengths, c.all, c.phrases, c.runners, c.best = s, p, want, l.rowLengths(), false, nil, nil, c.best[:0]
	for _, w := range s.words {
		r := &runner{word: w}
		r.rewind(l.word(w))
		if r.probe = &r.cursor; r.bits != nil {
			r.probe = r.postings.cursor()
		}
		c.runners = append(c.runners, r)
	}
	if filter, ok := want.Within.(*match); ok {
		c.all = filter.query.Root.Op != text.Or
		for _, n := range operands(filter.query.Root) {
			if len(n.Words) > 1 {
				c.phrases = append(c.phrases, l.phrase(n))
			}
		}
	}
	slices.SortFunc(c.runners, func(a, b *runner) int { return b.rows - a.rows })
	for from := c.nextWindow(0); from != end; from = c.nextWindow(from + window) {
		if from%(16*window) == 0 || len(c.runners) > 4 {
			if err := s.Pace(); err != nil {
				return nil, false, err
			}
		}
		c.beat = text.Score(s.leaders.beat.Load())
		c.run(from)
	}
	beat := text.Score(s.leaders.beat.Load())
	for _, b := range c.best {
		if b.score >= beat {
			rows = append(rows, b.row)
		}
	}
	ok = beat > 0 || want.Within != nil || !want.Ties
	if beat == 0 && want.Within == nil && ok { // Too few rows have any word, and any others will do for the rest.
		for row, more := uint32(0), want.K; more > 0 && int(row) < l.rows; row++ {
			if c.allows(row) {
				rows, more = append(rows, row), more-1
			}
		}
	}
	c.scores, c.part, c.want, c.lengths, c.phrases, c.runners = nil, index.Part{}, index.Wanted{}, nil, nil, nil
	contests.Put(c)
	return rows, ok, nil
}

// nextWindow returns the start of the first window, from one on, in which some row may be found.
func (c *contest) nextWindow(from uint32) uint32 {
	next, walked := uint32(end), c.runners
	if c.all {
		walked = walked[len(walked)-1:]
	}
	for _, r := range walked {
		if r.first = r.blockOf(from, r.first); r.first == len(r.blocks) {
			continue
		}
		if r.rows*window > 4*len(c.lengths) { // It is in most windows, and its blocks may never have to be decoded.
			return from
		}
		next = min(next, r.seek(from)/window*window)
	}
	return next
}

func (c *contest) allows(row uint32) bool {
	if c.want.Allowed != nil {
		return c.want.Allowed[row/64]>>(row%64)&1 != 0
	}
	return !c.part.Dead.Has(row)
}

// run looks at one window.
func (c *contest) run(from uint32) {
	var total text.Score
	for _, r := range c.runners {
		r.first, r.bounds, r.bound = r.blockOf(from, r.first), r.bounds[:0], 0
		if r.block >= 0 && r.block == r.first && r.list[r.at] >= from+window { // It is known to have no row here.
			continue
		}
		for b := r.first; b < len(r.blocks) && (b == r.first || r.blocks[b-1].last < from+window-1); b++ {
			r.bounds = append(r.bounds, r.blocks[b].bound(c.scorer, r.word))
			r.bound = max(r.bound, r.bounds[b-r.first])
		}
		total += r.bound
	}
	if total <= c.beat {
		return
	}
	probed, rest := len(c.runners)-1, total-c.runners[len(c.runners)-1].bound
	if !c.all {
		slices.SortFunc(c.runners, func(a, b *runner) int { return cmp.Compare(a.bound, b.bound) })
		for probed, rest = 0, 0; rest+c.runners[probed].bound <= c.beat; probed++ {
			rest += c.runners[probed].bound
		}
	}
	for _, r := range c.runners[probed:] {
		c.walk(r, from, c.beat-(total-r.bound))
	}
	for _, row := range c.rows[:kernel.Select(c.rows[:], c.found[:], from)] {
		score := c.totals[row%window]
		if c.totals[row%window] = 0; score+rest > c.beat && c.allows(row) {
			c.finish(row, score, rest, c.runners[:probed])
		}
	}
	clear(c.found[:])
}

// walk adds a word's part to the scores of its rows in a window. It skips what adds no more than useless: such a row
// cannot win, so it does no harm that its score is left too low.
func (c *contest) walk(r *runner, from uint32, useless text.Score) {
	for i, bound := range r.bounds {
		if bound <= useless {
			continue
		}
		if r.block != r.first+i {
			r.load(r.first + i)
		}
		counts := c.counts[:r.n]
		kernel.Unpack32(counts, r.counts(), 0, uint(r.blocks[r.block].countBits))
		// Most rows have the word too few times to win at any length, which saves fetching their lengths.
		fewest, shortest := uint32(0), &r.blocks[r.block].shortest
		for fewest < uint32(len(shortest)-1) && (shortest[fewest] == 0 || c.scorer.Of(r.word, fewest+1, uint32(shortest[fewest])) <= useless) {
			fewest++
		}
		at := r.at
		for ; at < len(counts) && r.list[at] < from+window; at++ {
			if row := r.list[at]; counts[at] >= fewest && row >= from {
				if c.all && !c.mayHaveAll(row) {
					continue
				}
				if score := c.scorer.Of(r.word, counts[at]+1, uint32(c.lengths[row])); score > useless {
					c.totals[row%window] += score
					c.found[row%window/64] |= 1 << (row % 64)
				}
			}
		}
		r.at = min(at, r.n-1)
	}
}

// mayHaveAll asks just the bitmaps, which costs less than a score.
func (c *contest) mayHaveAll(row uint32) bool {
	for _, r := range c.runners[:len(c.runners)-1] {
		if r.bits != nil && !r.has(row) {
			return false
		}
	}
	return true
}

// finish probes the other words, the weightiest first, for as long as the row may win. rest is the sum of their bounds.
func (c *contest) finish(row uint32, score, rest text.Score, others []*runner) {
	for _, r := range slices.Backward(others) {
		if r.probe.reach(row) {
			score += c.scorer.Of(r.word, r.probe.count(), uint32(c.lengths[row]))
		} else if c.all {
			return
		}
		if rest -= r.bound; score+rest <= c.beat {
			return
		}
	}
	for _, p := range c.phrases {
		if !p.in(row) {
			return
		}
	}
	c.best, c.beat = append(c.best, scored{row, score}), c.leaders.add(score, &c.want)
}
