package text

import (
	"cmp"
	"container/heap"
	"math"
	"math/bits"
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
	if l := s.lookups[p.Table]; l != nil && desc {
		return l.index
	}
	return nil
}

const (
	// A window is rows that share one choice of the words to walk. The first are short, since the leaders change most then.
	minWindow, maxWindow = vector.Size, 8 * vector.Size
	// Of at most fewWords, one is marked if it is at most markedShare times as common as the word being walked.
	fewWords, markedShare = 8, 6
)

// contest finds the best rows of one segment, a window at a time, by the method called block-max MaxScore.
//
// Each block of postings bounds what its word can add to a score. The words whose bounds together cannot beat the
// leaders are only probed, for the rows that walking the others finds. If every word is needed, only the rarest is walked.
// Knowing just which of the other words a row has rules out most rows before their lengths are fetched.
type contest struct {
	*scores
	part    index.Part
	want    index.Wanted
	lengths []uint16
	runners []*runner
	all     bool // A row must have every word,
	phrases []*phrase
	beat    text.Score

	from, to uint32    // The window.
	known    []*runner // The words, beside the one being walked, whose rows in it are marked.
	totals   [maxWindow]text.Score
	found    [maxWindow / 64]uint64
	marks    [fewWords][maxWindow / 64]uint64
	anyKnown [maxWindow / 64]uint64 // The union of their marks.
	marker   cursor
	counts   [blockRows]uint32
	picks    [blockRows]uint8
	best     []scored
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
	first  int             // The first block that reaches the window.
	bounds [][4]text.Score // Of the blocks from there that may have its rows.
	bound  text.Score      // The greatest of those.
	marks  []uint64        // If set, a bit for each row of the window.
}

var contests = sync.Pool{New: func() any { return new(contest) }}

// Best implements [index.Ranker].
func (s *scores) Best(p index.Part, _ *index.Index, want index.Wanted) (rows []uint32, ok bool, err error) {
	l, c := s.lookups[p.Table], contests.Get().(*contest)
	c.scores, c.part, c.want, c.lengths, c.all, c.phrases, c.runners, c.best = s, p, want, l.rowLengths(), false, nil, nil, c.best[:0]
	c.to = 0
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
	for windows := 0; ; windows++ {
		if c.from = c.nextWindow(c.to); c.from == end {
			break
		}
		if windows%4 == 0 || len(c.runners) > 4 {
			if err := s.Pace(); err != nil {
				return nil, false, err
			}
		}
		c.to, c.beat = c.from+uint32(min(minWindow*(1+windows/2), maxWindow)), text.Score(s.leaders.beat.Load())
		c.run()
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
	c.known, c.marker.postings = nil, nil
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
		if r.rows*maxWindow > 4*len(c.lengths) { // It is in most windows, and its blocks may never have to be decoded.
			return from
		}
		next = min(next, r.seek(from)/minWindow*minWindow)
	}
	return next
}

func (c *contest) allows(row uint32) bool { return c.want.Allows(&c.part, row) }

// run looks at one window.
func (c *contest) run() {
	var total text.Score
	for _, r := range c.runners {
		r.first, r.bounds, r.bound, r.marks = r.blockOf(c.from, r.first), r.bounds[:0], 0, nil
		if r.block >= 0 && r.block == r.first && r.list[r.at] >= c.to { // It is known to have no row here.
			continue
		}
		for b := r.first; b < len(r.blocks) && (b == r.first || r.blocks[b-1].last < c.to-1); b++ {
			best := r.blocks[b].bounds(c.scorer, r.word)
			r.bounds, r.bound = append(r.bounds, best), max(r.bound, best[0], best[1], best[2], best[3])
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
	found := false
	for _, r := range c.runners[probed:] {
		found = c.walk(r, c.beat-(total-r.bound)) || found
	}
	for i := 0; found && i < int(c.to-c.from)/64; i++ {
		for ; c.found[i] != 0; c.found[i] &= c.found[i] - 1 {
			at := uint32(64*i + bits.TrailingZeros64(c.found[i]))
			score := c.totals[at]
			if c.totals[at] = 0; score+rest > c.beat && c.allows(c.from+at) {
				c.finish(c.from+at, score, rest, c.runners[:probed])
			}
		}
	}
}

// markOthers sets known for a word that is about to be walked.
func (c *contest) markOthers(walked *runner) {
	c.known = c.known[:0]
	for i, r := range c.runners {
		switch {
		case r == walked || len(c.runners) > fewWords:
			continue
		case r.marks != nil:
		case r.bits != nil:
			r.marks = r.bits[c.from/64:]
		case r.rows <= markedShare*walked.rows:
			marks, from, size := &c.marks[i], c.from, c.to-c.from
			r.marks, c.marker.postings = marks[:], r.postings
			clear(marks[:size/64])
			for b := range r.bounds {
				for _, row := range c.marker.load(r.first + b) {
					if at := row - from; at < size {
						marks[at%maxWindow/64] |= 1 << (at % 64)
					}
				}
			}
		default:
			continue
		}
		c.known = append(c.known, r)
	}
	if !c.all && len(c.known) > 0 {
		union := c.anyKnown[:min(int(c.to-c.from), len(c.lengths)-int(c.from)+63)/64]
		clear(union)
		for _, r := range c.known {
			kernel.Or(union, r.marks[:len(union)])
		}
	}
}

// walk adds a word's part to the scores of its rows in the window, and reports whether it did to any. It skips a row
// that cannot win, where it does no harm that the score is left too low: one to which the word adds no more than useless,
// plus the bounds of the words that the row is known to lack.
func (c *contest) walk(r *runner, useless text.Score) (found bool) {
	marked := false
	for i := range r.bounds {
		best := &r.bounds[i]
		spare := max(best[0], best[1], best[2], best[3]) - useless
		if spare <= 0 {
			continue
		}
		if !marked {
			c.markOthers(r)
			marked = true
		}
		if r.block != r.first+i {
			r.load(r.first + i)
		}
		picks := c.pick(r, spare)
		if len(picks) == 0 {
			continue
		}
		kernel.Unpack32(c.counts[:r.n], r.counts(), 0, uint(r.blocks[r.block].countBits))
		if !c.all && len(c.known) > 0 && len(picks) > blockRows/8 {
			picks = c.dropLonely(picks, r, best, useless)
		}
		for _, j := range picks {
			row, count, needed := r.list[j%blockRows], c.counts[j%blockRows], useless
			at := (row - c.from) % maxWindow
			for _, other := range c.known {
				needed += other.bound & text.Score(other.marks[at/64]>>(at%64)&1-1)
			}
			if best[min(count, 3)] <= needed {
				continue
			}
			if score := c.scorer.Of(r.word, count+1, uint32(c.lengths[row])); score > needed {
				c.totals[at] += score
				c.found[at/64] |= 1 << (at % 64)
				found = true
			}
		}
	}
	return found
}

// dropLonely leaves out the rows that have none of the known words, and this one too few times to win without them.
//
//go:noinline
func (c *contest) dropLonely(picks []uint8, r *runner, best *[4]text.Score, useless text.Score) []uint8 {
	for _, other := range c.known {
		useless += other.bound
	}
	enough := uint32(math.MaxInt32)
	if i := slices.IndexFunc(best[:], func(s text.Score) bool { return s > useless }); i >= 0 {
		enough = uint32(i)
	}
	n, from := uint32(0), c.from
	for _, j := range picks {
		at := (r.list[j%blockRows] - from) % maxWindow
		c.picks[n%blockRows] = j
		n += uint32(c.anyKnown[at/64]>>(at%64)&1) | (enough-1-c.counts[j%blockRows])>>31
	}
	return c.picks[:n]
}

// inOrder is every place in a block.
var inOrder = func() (places [blockRows]uint8) {
	for i := range places {
		places[i] = uint8(i)
	}
	return places
}()

// pick moves a word past the window's rows in its block. It returns the places of those that have each known word which
// they cannot do without, if they have so much to spare.
func (c *contest) pick(r *runner, spare text.Score) []uint8 {
	lo, hi := r.at, r.n
	if r.list[lo] < c.from {
		lo, _ = slices.BinarySearch(r.list[:hi], c.from)
	}
	if r.list[hi-1] >= c.to {
		hi, _ = slices.BinarySearch(r.list[:hi], c.to)
	}
	r.at = min(hi, r.n-1)
	picks := inOrder[lo:hi]
	for _, other := range c.known {
		if c.all || other.bound >= spare {
			picks = c.picks[:keepMarked(&c.picks, picks, &r.list, c.from, other.marks)]
		}
	}
	return picks
}

// keepMarked is a function of its own so that its loop has the registers.
//
//go:noinline
func keepMarked(dst *[blockRows]uint8, picks []uint8, rows *[blockRows]uint32, from uint32, marks []uint64) (n uint) {
	for _, j := range picks {
		at := rows[j%blockRows] - from
		dst[n%blockRows] = j
		n += uint(marks[at/64] >> (at % 64) & 1)
	}
	return n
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
