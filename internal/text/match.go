package text

import (
	"html"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// Matcher applies a query to one text after another. One goroutine uses it.
type Matcher struct {
	*Query
	// Of the text that was last read:
	Positions [][]uint32 // For each word.
	Length    uint32     // In tokens.

	analyzer *Analyzer
	visit    func(Token)
	seen     []int // The words that have positions.
	lists    [][]uint32
	spans    [][2]int
	marked   []bool
}

// NewMatcher returns a matcher for a query.
func NewMatcher(q *Query) *Matcher {
	m := &Matcher{Query: q, Positions: make([][]uint32, len(q.Words)), analyzer: NewAnalyzer(q.Analysis)}
	m.visit = m.add
	return m
}

// Read finds the query's words in a text.
func (m *Matcher) Read(v value.Value) { m.read(v, m.visit) }

func (m *Matcher) read(v value.Value, visit func(Token)) {
	for _, i := range m.seen {
		m.Positions[i] = m.Positions[i][:0]
	}
	m.seen, m.Length = m.seen[:0], 0
	m.analyzer.Each(v, visit)
}

func (m *Matcher) add(t Token) {
	m.Length++
	if m.starts[firstByte(t.Text)]>>(len(t.Text)%8)&1 != 0 {
		if i, ok := m.exact[t.Text]; ok {
			m.note(i, t.Position)
		}
	}
	for _, i := range m.patterns {
		if m.Words[i].Matches(t.Text) {
			m.note(i, t.Position)
		}
	}
}

func (m *Matcher) note(word int, position uint32) {
	if len(m.Positions[word]) == 0 {
		m.seen = append(m.seen, word)
	}
	m.Positions[word] = append(m.Positions[word], position)
}

// Matches reports whether a text matches the query.
func (m *Matcher) Matches(v value.Value) bool {
	m.Read(v)
	return m.holds(m.Root)
}

func (m *Matcher) holds(n *Node) bool {
	switch n.Op {
	case Phrase:
		return FindPhrase(m.listsOf(n), n.Slop, nil)
	case Not:
		return !m.holds(n.Args[0])
	}
	for _, arg := range n.Args {
		if m.holds(arg) != (n.Op == And) {
			return n.Op == Or
		}
	}
	return n.Op == And
}

func (m *Matcher) listsOf(phrase *Node) [][]uint32 {
	m.lists = m.lists[:0]
	for _, i := range phrase.Words {
		m.lists = append(m.lists, m.Positions[i])
	}
	return m.lists
}

// mark notes the tokens that the query looks for. A word of a phrase counts only where the whole phrase is.
func (m *Matcher) mark(n *Node) {
	if n.Op == Phrase {
		FindPhrase(m.listsOf(n), n.Slop, func() {
			for _, list := range m.lists {
				m.marked[list[0]] = true
			}
		})
	} else if n.Op != Not {
		for _, arg := range n.Args {
			m.mark(arg)
		}
	}
}

// Highlight appends s with its matches marked. In HTML, nothing of s can become markup. It stops early, with a result
// that is too long, once dst passes limit bytes.
func (m *Matcher) Highlight(dst []byte, s string, limit int) []byte {
	m.spans = m.spans[:0]
	m.read(value.NewString(s), func(t Token) {
		m.spans = append(m.spans, [2]int{t.Start, t.End})
		m.add(t)
	})
	m.marked = slices.Grow(m.marked[:0], len(m.spans))[:len(m.spans)]
	clear(m.marked)
	m.mark(m.Root)

	first, last := m.excerpt()
	done, end := 0, len(s)
	if first > 0 {
		dst, done = append(dst, "…"...), m.spans[first][0]
	}
	if last < len(m.spans) {
		end = m.spans[last-1][1]
	}
	copyUpTo := func(to int) {
		if part := s[done:to]; m.HTML {
			dst = append(dst, html.EscapeString(part)...)
		} else {
			dst = append(dst, part...)
		}
		done = to
	}
	for i := first; i < last && len(dst) <= limit; i++ {
		if !m.marked[i] || m.spans[i][0] < done {
			continue
		}
		copyUpTo(m.spans[i][0])
		dst = append(dst, m.Before...)
		for i+1 < last && m.marked[i+1] && m.spans[i+1][0] <= m.spans[i][1] { // Characters with nothing between them.
			i++
		}
		copyUpTo(m.spans[i][1])
		dst = append(dst, m.After...)
	}
	if copyUpTo(end); last < len(m.spans) {
		dst = append(dst, "…"...)
	}
	return dst
}

// excerpt returns the run of tokens to show: the one with the most matches, which it puts in the middle.
func (m *Matcher) excerpt() (first, last int) {
	width := m.Options.Words
	if width == 0 || width >= len(m.marked) {
		return 0, len(m.marked)
	}
	count, most := 0, 0
	for i, marked := range m.marked {
		if i >= width && m.marked[i-width] {
			count--
		}
		if marked {
			if count++; count > most {
				most, last = count, i+1
			}
		}
	}
	if most > 0 {
		first = max(last-width, 0)
		first += slices.Index(m.marked[first:], true)
		first = min(max(first-(width-(last-first))/2, 0), len(m.marked)-width)
	}
	return first, first + width
}
