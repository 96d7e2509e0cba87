package text

import (
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/text"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() { index.RegisterSearch("bm25", prepareScores) }

// scores is BM25 of one query, over one snapshot of a collection.
type scores struct {
	*index.Call
	query   *text.Query
	words   []int // Those that count.
	scorer  *text.Scorer
	lookups map[*segment.Table]*lookup // Of the parts that have an index. All the words that count are merged.
	leaders leaders
}

// prepareScores gathers the statistics. The arguments are the query, the field and the options.
func prepareScores(c *index.Call) (index.Search, error) {
	query := c.Args[0]
	if query.IsNull() {
		query = value.NewString("")
	} else if !text.IsText(query) {
		return nil, fault.New(fault.Query, "the query of BM25 must be a string or an array of tokens, not %s", query.Brief())
	}
	q, err := queryOf(query, c.Args[2])
	if err != nil {
		return nil, err
	}
	s := &scores{Call: c, query: q, lookups: map[*segment.Table]*lookup{}}
	for i, w := range q.Words {
		if w.Weight > 0 {
			s.words = append(s.words, i)
		}
	}
	stats := &text.Statistics{Holding: make([]int64, len(q.Words))}
	for _, p := range c.Parts() {
		if err := s.count(p, stats); err != nil {
			return nil, err
		}
	}
	if c.Pool != nil {
		counts := append([]int64{stats.Texts, stats.Length}, stats.Holding...)
		c.Pool(counts)
		stats.Texts, stats.Length, stats.Holding = counts[0], counts[1], counts[2:]
	}
	if c.Restricted {
		stats = nil
	}
	s.scorer = text.NewScorer(q, stats)
	return s, nil
}

func (s *scores) count(p index.Part, stats *text.Statistics) error {
	x, r, err := openFor(s.Call, p, s.query, false)
	if err != nil {
		return err
	}
	if r == nil {
		m, live := text.NewMatcher(s.query), p.Dead.Live(p.Table.Rows())
		return eachValue(p.Table, s.Path, segment.Slots{N: len(live), At: live}, s.Pace, func(_ uint32, v value.Value) {
			m.Read(v)
			stats.Add(m)
		})
	}
	l := r.lookUp(s.Call, x, s.query)
	texts, length := r.live(p.Dead)
	stats.Texts, stats.Length, s.lookups[p.Table] = stats.Texts+texts, stats.Length+length, l
	for _, w := range s.words {
		stats.Holding[w] += r.liveRows(l.word(w), p.Dead)
	}
	return l.err
}

// Values implements [index.Valuer].
func (s *scores) Values(p index.Part) (func(segment.Slots, *vector.Vector), *index.Index) {
	l := s.lookups[p.Table]
	if l == nil {
		m := text.NewMatcher(s.query)
		return func(rows segment.Slots, out *vector.Vector) {
			out.Reset(value.Float, rows.N)
			results := out.Floats()[:0]
			_ = eachValue(p.Table, s.Path, rows, func() error { return nil }, func(_ uint32, v value.Value) {
				m.Read(v)
				results = append(results, s.scorer.Total(m).Float())
			})
		}, nil
	}
	var totals []text.Score
	c, lengths := new(cursor), l.rowLengths()
	return func(rows segment.Slots, out *vector.Vector) {
		totals = vector.Zeroed(totals, rows.N)
		for _, w := range s.words {
			c.rewind(l.word(w))
			for i := range totals {
				row := rows.Get(i)
				if i > 0 && row < rows.Get(i-1) { // A join may pick rows in any order.
					c.rewind(c.postings)
				}
				if c.reach(row) {
					totals[i] += s.scorer.Of(w, c.count(), uint32(lengths[row]))
				}
			}
		}
		out.Reset(value.Float, rows.N)
		for i, results := 0, out.Floats(); i < rows.N; i++ {
			results[i] = totals[i].Float()
		}
	}, s.Ranks(p, true)
}

// Absorbs implements [index.Absorber]. It takes on a filter that asks for any of the words that count, or for all of
// them, perhaps in phrases.
func (s *scores) Absorbs(filter index.Search) bool {
	m, ok := filter.(*match)
	if !ok || m.trigrams || m.query.Analysis != s.query.Analysis || !slices.Equal(m.Path, s.Path) || len(s.words) != len(s.query.Words) ||
		!slices.EqualFunc(m.query.Words, s.query.Words, func(a, b text.Word) bool { return a.Same(b) && a.Placed == b.Placed }) {
		return false
	}
	root := m.query.Root
	return !slices.ContainsFunc(operands(root), func(n *text.Node) bool { return n.Op != text.Phrase || root.Op == text.Or && len(n.Words) > 1 })
}

func operands(n *text.Node) []*text.Node {
	if n.Op == text.And || n.Op == text.Or {
		return n.Args
	}
	return []*text.Node{n}
}
