package text

import (
	"sync"

	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/text"
	"github.com/basalt-db/basalt/internal/value"
)

// fresh stands in for an index of rows that are not yet sealed. Each query inverts the rows that have come since the last,
// so a row is analysed once and writes do none of the work. It goes when the rows do.
type fresh struct {
	mu sync.Mutex // Never held while pacing: those who wait for it keep their turns.
	*inverter
}

// freshKey tells apart the indexes of the same rows.
type freshKey struct{ definition string }

// openFor returns the index that serves a query in a part, and its reader, or nil. For fresh rows that is the index which
// the collection's segments have, with a reader of just the query's terms.
func openFor(c *index.Call, p index.Part, q *text.Query, trigrams bool) (*index.Index, *reader, error) {
	memo := p.Table.Memo()
	if memo == nil {
		x, r := readerOf(p, c.Path, q.Analysis, trigrams)
		return x, r, nil
	}
	for _, other := range c.Parts() {
		if x, like := readerOf(other, c.Path, q.Analysis, trigrams); x != nil {
			held, _ := memo.LoadOrStore(freshKey{x.Key()}, &fresh{inverter: newInverter(like.analysis, trigrams)})
			f := held.(*fresh)
			for !f.extend(p.Table, c.Path) {
				if err := c.Pace(); err != nil {
					return nil, nil, err
				}
			}
			r, err := f.extract(q, p.Table.Rows(), c.Pace)
			return x, r, err
		}
	}
	return nil, nil, nil
}

// extend inverts a few more of a table's rows, or reports that there are none.
func (f *fresh) extend(t *segment.Table, path value.Path) (done bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	first := len(f.lengths)
	if first < t.Rows() {
		_ = eachValue(t, path, segment.Slots{First: first, N: min(stepRows, t.Rows()-first)}, func() error { return nil }, f.add)
	}
	return first >= t.Rows()
}

// extract returns an index of the first rows that has the terms of a query.
func (f *fresh) extract(q *text.Query, rows int, pace func() error) (*reader, error) {
	// What is taken here is only appended to, and so can be read without the lock.
	some := inverter{terms: map[string]*occurrences{}, analysis: f.analysis, trigrams: f.trigrams}
	f.mu.Lock()
	spellings := f.spellings
	some.lengths, some.special = f.lengths[:rows], f.special
	f.mu.Unlock()

	var terms []string
	for i := range q.Words {
		w := &q.Words[i]
		if w.Exact() {
			terms = append(terms, w.Text)
			continue
		}
		if err := pace(); err != nil {
			return nil, err
		}
		for _, term := range spellings {
			if w.Matches(term) {
				terms = append(terms, term)
			}
		}
	}
	f.mu.Lock()
	for _, term := range terms {
		if o := f.terms[term]; o != nil {
			some.terms[term] = new(*o)
		}
	}
	f.mu.Unlock()

	r := &reader{analysis: f.analysis, trigrams: f.trigrams, rows: rows}
	var parts [][]byte
	err := some.write(&r.header, func(int64) error { return pace() }, func(pieces ...[]byte) segment.Extent {
		parts = append(parts, pieces[0])
		return segment.Extent{Offset: len(parts) - 1, Length: len(pieces[0])}
	})
	if err != nil {
		return nil, err
	}
	r.bind(func(e segment.Extent) *segment.SidePart { return segment.HeldPart(parts[e.Offset][:e.Length]) })
	return r, nil
}
