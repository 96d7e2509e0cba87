package text

import (
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/text"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	index.RegisterSearch("text_match", func(c *index.Call) (index.Search, error) {
		if c.Arg != 0 || c.Compare != "" || c.Args[1].Kind() != value.String || len(c.Args) > 2 && c.Args[2].Kind() != value.Object {
			return nil, nil
		}
		q, err := queryOf(c.Args[1], c.Args[len(c.Args)-1])
		return &match{Call: c, query: q}, err
	})
}

// queryOf reads a query that is a string or an array of tokens.
func queryOf(query, options value.Value) (*text.Query, error) {
	o, err := text.ParseOptions(options)
	switch {
	case err != nil:
		return nil, err
	case query.Kind() == value.Array:
		return text.Terms(query.Elems(), o)
	}
	return text.Parse(query.Text(), o)
}

// match is a query as a filter.
type match struct {
	*index.Call
	query    *text.Query
	trigrams bool // Its words are trigrams, so it gives only candidates.
}

// Find implements [index.Finder].
func (m *match) Find(p index.Part) index.Hits {
	x, r, err := openFor(m.Call, p, m.query, m.trigrams)
	if x == nil || err != nil { // The scan will meet the error again.
		return index.Hits{}
	}
	l := r.lookUp(m.Call, x, m.query)
	return index.Hits{Index: x, Count: l.estimate(m.query.Root), Exact: !m.trigrams, Rows: func() (index.Rows, error) {
		defer func() { l.hold(-l.held) }()
		rows := l.evaluate(m.query.Root, nil)
		if m.trigrams && kernel.Count(r.specialRows()) > 0 { // The function may fail for these, which must not go unseen.
			rows = rows.Or(index.Rows{Bits: r.specialRows()}, r.rows)
		}
		return rows, l.err
	}}
}

func (r *reader) specialRows() []uint64 { return kernel.View[uint64](r.special.All()) }

// lookup is the words of a query in one index. After an error it does little, and its results mean nothing.
type lookup struct {
	*reader
	query  *text.Query
	call   *index.Call
	index  *index.Index
	held   int // Bytes.
	err    error
	terms  [][]int     // For each word.
	counts []int       // The sum of their rows.
	merged []*postings // Made when first needed.
}

func (r *reader) lookUp(c *index.Call, x *index.Index, q *text.Query) *lookup {
	n := len(q.Words)
	l := &lookup{reader: r, query: q, call: c, index: x, terms: make([][]int, n), counts: make([]int, n), merged: make([]*postings, n)}
	for i := range q.Words {
		if !q.Words[i].Exact() && !l.proceed() {
			break
		}
		l.terms[i] = r.expand(&q.Words[i])
		for _, term := range l.terms[i] {
			l.counts[i] += int(index.Range[entry](r.entries, term, term+1)[0].rows)
		}
	}
	return l
}

func (l *lookup) proceed() bool {
	if l.err == nil {
		l.err = l.call.Pace()
	}
	return l.err == nil
}

// hold draws bytes on the query's budget, or if negative gives them back. It reports whether to go on.
func (l *lookup) hold(bytes int) bool {
	if err := l.call.Hold(bytes); err == nil {
		l.held += bytes
	} else if l.err == nil {
		l.err = err
	}
	return l.err == nil
}

// word returns the postings of a word. Those of several terms are merged, and then look like one's.
func (l *lookup) word(i int) *postings {
	switch placed := l.query.Words[i].Placed; {
	case l.merged[i] != nil:
	case len(l.terms[i]) == 0:
		l.merged[i] = &postings{term: -1}
	case len(l.terms[i]) == 1:
		l.merged[i] = l.postings(l.terms[i][0], placed)
	default:
		l.merged[i] = l.merge(i, placed)
	}
	return l.merged[i]
}

// eachPosting calls visit with a cursor at each row of each term of a word.
func (l *lookup) eachPosting(word int, placed bool, visit func(row uint32, c *cursor)) {
	var c cursor
	for _, term := range l.terms[word] {
		c.postings = l.postings(term, placed)
		for b := 0; b < len(c.blocks) && (b%64 != 0 || l.proceed()); b++ {
			for at, row := range c.load(b) {
				c.at = at
				visit(row, &c)
			}
		}
	}
}

// merge sorts by counting, among just the rows that have the word.
func (l *lookup) merge(word int, placed bool) *postings {
	before, kept := l.held, 0
	defer func() { l.hold(before + kept - l.held) }()
	if !l.hold(l.rows/4 + 16*min(l.counts[word], l.rows)) {
		return &postings{term: -1}
	}
	found := index.Rows{Bits: index.NewBits(l.rows)}
	for _, term := range l.terms[word] {
		l.postings(term, false).addTo(found.Bits)
	}
	rank := newRanks(found.Bits)
	rows := found.Listed()
	counts := make([]uint32, len(rows))
	l.eachPosting(word, false, func(row uint32, c *cursor) { counts[rank.of(row)] += c.count() })
	var positions []uint32
	if placed {
		next, total := make([]uint32, len(rows)), uint32(0)
		for i, count := range counts {
			next[i], total = total, total+count
		}
		if !l.hold(8 * int(total)) {
			return &postings{term: -1}
		}
		positions = make([]uint32, total)
		l.eachPosting(word, true, func(row uint32, c *cursor) {
			at := &next[rank.of(row)]
			*at += uint32(copy(positions[*at:], c.where()))
		})
		for i := 0; i < len(next) && l.err == nil; i++ {
			slices.Sort(positions[next[i]-counts[i] : next[i]])
		}
	}
	if l.err != nil {
		return &postings{term: -1}
	}
	e := encoder{lengths: l.rowLengths()}
	e.add(rows, counts, positions)
	e.pad()
	kept = int(e.size())
	return &postings{rows: len(rows), term: -1, blocks: e.blocks, data: e.data, positions: e.positions}
}

func (r *reader) rowLengths() []uint16 { return kernel.View[uint16](r.lengths.All()) }

// estimate returns the most rows that can match.
func (l *lookup) estimate(n *text.Node) int {
	count := l.rows
	switch n.Op {
	case text.Phrase:
		for _, w := range n.Words {
			count = min(count, l.counts[w])
		}
	case text.And:
		for _, arg := range n.Args {
			count = min(count, l.estimate(arg))
		}
	case text.Or:
		sum := 0
		for _, arg := range n.Args {
			sum += l.estimate(arg)
		}
		count = min(count, sum)
	}
	return count
}

// evaluate returns the rows that match. If among is set they are some of those, and it may be changed.
func (l *lookup) evaluate(n *text.Node, among *index.Rows) index.Rows {
	if among != nil && among.Bits == nil && len(among.List) == 0 || !l.proceed() {
		return index.Rows{}
	}
	// Each level has a result and a copy of among, as bitmaps or as lists. What merged words hold outlasts it.
	bytes := l.rows/4 + 4*l.estimate(n)
	if !l.hold(bytes) {
		return index.Rows{}
	}
	defer l.hold(-bytes)
	switch n.Op {
	case text.Phrase:
		for _, w := range slices.SortedFunc(slices.Values(n.Words), func(a, b int) int { return l.counts[a] - l.counts[b] }) {
			among = new(l.holding(w, among))
		}
		if len(n.Words) > 1 {
			return l.inOrder(n, among.Listed())
		}
		return *among
	case text.And:
		for _, arg := range slices.SortedFunc(slices.Values(n.Args), func(a, b *text.Node) int { return l.estimate(a) - l.estimate(b) }) {
			among = new(l.evaluate(arg, among))
		}
		return *among
	case text.Or:
		var rows index.Rows
		for _, arg := range n.Args {
			rows = rows.Or(l.evaluate(arg, clone(among)), l.rows)
		}
		return rows
	}
	if among == nil {
		among = &index.Rows{Bits: slices.Clone(l.specialRows())}
	}
	return among.AndNot(l.evaluate(n.Args[0], clone(among)))
}

func clone(rows *index.Rows) *index.Rows {
	if rows == nil {
		return nil
	}
	return &index.Rows{List: slices.Clone(rows.List), Bits: slices.Clone(rows.Bits)}
}

// holding is evaluate for one word.
func (l *lookup) holding(word int, among *index.Rows) (rows index.Rows) {
	switch terms := l.terms[word]; {
	case len(terms) == 0:
		return rows
	case len(terms) > 1:
		rows.Bits = index.NewBits(l.rows)
		for _, term := range terms {
			l.postings(term, false).addTo(rows.Bits)
		}
	case among != nil && among.Bits == nil:
		c, kept := l.word(word).cursor(), among.List[:0]
		for _, row := range among.List {
			if c.has(row) {
				kept = append(kept, row)
			}
		}
		return index.Rows{List: kept}
	case l.word(word).bits != nil:
		if rows.Bits = l.word(word).bits; among == nil {
			return index.Rows{Bits: slices.Clone(rows.Bits)}
		}
	default:
		c := l.word(word).cursor()
		rows.List = make([]uint32, 0, c.rows)
		for b := range c.blocks {
			rows.List = append(rows.List, c.load(b)...)
		}
	}
	if among != nil {
		return among.And(rows)
	}
	return rows
}

// inOrder keeps the rows that have a phrase, of some that have all its words.
func (l *lookup) inOrder(n *text.Node, rows []uint32) index.Rows {
	p, kept := l.phrase(n), rows[:0]
	for i, row := range rows {
		if i%vector.Size == 0 && !l.proceed() {
			break
		}
		if p.in(row) {
			kept = append(kept, row)
		}
	}
	return index.Rows{List: kept}
}

// phrase tests ascending rows.
type phrase struct {
	cursors []*cursor
	lists   [][]uint32
	slop    int
}

func (l *lookup) phrase(n *text.Node) *phrase {
	p := &phrase{lists: make([][]uint32, len(n.Words)), slop: n.Slop}
	for _, w := range n.Words {
		p.cursors = append(p.cursors, l.word(w).cursor())
	}
	return p
}

func (p *phrase) in(row uint32) bool {
	starts, short := ^uint64(0), p.slop == 0
	for i, c := range p.cursors {
		if !c.reach(row) {
			return false
		}
		if short {
			set := c.whereBits()
			starts, short = starts&(set>>i), set != 0
		}
	}
	if short {
		return starts != 0
	}
	for i, c := range p.cursors {
		p.lists[i] = c.where()
	}
	return text.FindPhrase(p.lists, p.slop, nil)
}
