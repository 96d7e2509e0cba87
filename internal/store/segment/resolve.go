package segment

import (
	"cmp"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// condition is a predicate as one table can answer it: a row passes if a clause holds or it is among the hits.
type condition struct {
	clauses []clause
	hits    []uint32 // Rows found by key or in the term index.
	count   int      // Of the values that pass, dead rows included.
	exact   bool     // Otherwise the rows are only candidates.

	node   *node // Set if the predicate is on just this node, outside any array.
	source int   // Which predicate it answers.
}

// clause is the values of one column that pass.
type clause struct {
	column *column
	arrays []*node // Those that the column lies under, outermost first.
	spans  []span  // Ascending and apart. Nil for every value.
	accept []uint64
}

// span is a range of values: their codes, if the column has any, from lo to hi, and their ranks from up to to.
type span struct {
	lo, hi   uint64
	from, to int
}

// resolve returns false if the table's indexes cannot narrow the predicate at all.
func (t *Table) resolve(p Predicate, a *arena) (c condition, ok bool) {
	c.exact = true
	for _, term := range p {
		n, arrays, rest := t.root.descend(term.Path)
		switch {
		case len(rest) > 0 && (rest[0].Index != 0 || n.residue == nil): // No document has the path.
		case t.file == nil:
			return c, false
		case len(rest) > 0 && t.terms == nil: // The residues hold only nulls.
		case len(rest) > 0:
			for _, run := range t.terms.find(term) {
				c.hits = append(c.hits, t.terms.Rows.read(nil, run)...)
			}
			c.exact = false
		case t.findKeys(term, &c):
		default:
			if len(p) == 1 && arrays == nil {
				c.node = n
			}
			c.exact = c.exact && !slices.ContainsFunc(term.Path, func(s value.Step) bool { return s.Index > 0 })
			for _, col := range n.columns {
				if !c.addClause(clause{column: col, arrays: arrays}, term, a) {
					return c, false
				}
			}
		}
	}
	c.recount()
	return c, true
}

// findKeys answers a term from the row index, if it asks for particular keys.
func (t *Table) findKeys(term Term, c *condition) bool {
	other := func(r Range) bool { return r.Lo.Kind() != value.String || !r.isPoint() }
	if len(term.Path) != 1 || term.Path[0].Key != IDField || term.NotNull || term.Cast || slices.ContainsFunc(term.Ranges, other) {
		return false
	}
	ids, hashes := make([]string, len(term.Ranges)), make([]uint64, len(term.Ranges))
	for i, r := range term.Ranges {
		ids[i], hashes[i] = r.Lo.Text(), HashID(r.Lo.Text())
	}
	t.Find(ids, hashes, func(_ int, row uint32) { c.hits = append(c.hits, row) })
	return true
}

func (c *condition) recount() {
	c.count = len(c.hits)
	for _, cl := range c.clauses {
		if cl.spans == nil {
			c.count += cl.column.Present.Count
		}
		for _, s := range cl.spans {
			c.count += s.to - s.from
		}
	}
}

// addClause adds the values of a column that pass a term, and returns false if the index cannot tell which they are.
func (c *condition) addClause(cl clause, term Term, a *arena) bool {
	col := cl.column
	switch {
	case col.Kind == value.Null || term.OnlyString && col.Kind != value.String:
		return true
	case col.Unlisted, term.Cast && col.entryKind() != value.Timestamp:
		return false
	case term.NotNull:
		c.clauses = append(c.clauses, cl)
		return true
	}
	for _, r := range term.Ranges {
		bounds := [2]value.Kind{r.Lo.Kind(), r.Hi.Kind()}
		asTime := term.Cast || col.Times != nil && slices.Contains(bounds[:], value.Timestamp)
		switch {
		case col.Kind.IsNested():
			if slices.Contains(bounds[:], col.Kind) {
				return false
			}
			continue
		case col.Kind == value.String && !asTime && (bounds[0].IsTemporal() || bounds[1].IsTemporal()):
			return false // The order of strings is not that of the times they spell.
		case col.Times != nil && !asTime && len(col.Times.Layouts) > 1:
			var ok bool
			if r, ok = instantsAround(r); !ok {
				return false
			}
			asTime, c.exact = true, false
		}
		if s, ok := col.find(r, asTime, a); ok {
			cl.spans = append(cl.spans, s)
		}
	}
	if cl.spans = unite(cl.spans); cl.spans != nil {
		c.clauses = append(c.clauses, cl)
	}
	return true
}

// instantsAround returns instants that cover every time whose text, in any zone, lies in a range of strings.
func instantsAround(r Range) (around Range, ok bool) {
	const dateLength, day = len("2006-01-02"), 24 * 3600 * 1_000_000
	widen := func(bound value.Value, days int64) value.Value {
		if bound.Kind() != value.String || len(bound.Text()) < dateLength {
			return value.Value{}
		}
		midnight, _, isDate := value.ParseTimeText(bound.Text()[:dateLength] + "T00:00:00")
		if !isDate {
			return value.Value{}
		}
		ok = true
		return value.NewWord(value.Timestamp, midnight+days*day)
	}
	around = Range{Lo: widen(r.Lo, -1), Hi: widen(r.Hi, 2)}
	return around, ok
}

// find returns the values of an indexed column that lie in a range, and false if there are none.
func (c *column) find(r Range, asTime bool, a *arena) (s span, ok bool) {
	var at func(i uint64) value.Value
	x, codes, top := c.Index, c.codes(), c.Index.Top
	if codes != nil {
		at = func(code uint64) value.Value { return c.decode(code, asTime, a) }
	} else {
		top = uint64(c.Present.Count - 1)
		at = func(rank uint64) value.Value {
			a.reset()
			return c.entry(x.position(int(rank)), a)
		}
	}
	// first returns the first code, or rank, whose value is above the bound or, if orEqual, equals it.
	first := func(bound value.Value, orEqual bool, near int) (uint64, bool) {
		passes := func(v value.Value) bool {
			order, _ := value.CompareSQL(v, bound)
			return order > 0 || order == 0 && orEqual
		}
		if c.Numbers != nil && c.Dictionary == nil {
			return searchCodes(top, func(code uint64) bool { return passes(at(code)) })
		}
		n, entryPasses := int(top)+1, func(i int) bool { return passes(at(uint64(i))) }
		if near >= 0 {
			near = gallop(near, n, entryPasses)
		} else if c.Numbers != nil {
			near = c.search(n, len(x.CodeSamples), func(i int) bool {
				return passes(c.spell(value.NewWord(c.entryKind(), c.Numbers.word(c.Kind, x.CodeSamples[i])), asTime, a))
			}, entryPasses)
		} else {
			near = c.search(n, len(x.TextSamples),
				func(i int) bool { return passes(value.NewText(c.Kind, value.Borrow(x.TextSamples[i]))) }, entryPasses)
		}
		return uint64(near), near < n
	}

	// A bound compares with all of a column's values or with none.
	for _, bound := range [...]value.Value{r.Lo, r.Hi} {
		if bound.Kind() != value.Undefined && (asTime || bound.Kind() != c.Kind) {
			if _, alike := value.CompareSQL(at(0), bound); !alike {
				return s, false
			}
		}
	}
	s.hi = top
	if r.Lo.Kind() != value.Undefined {
		if s.lo, ok = first(r.Lo, !r.LoOpen, -1); !ok {
			return s, false
		}
	}
	if r.Hi.Kind() != value.Undefined {
		near := -1
		if r.isPoint() {
			near = int(s.lo)
		}
		if past, ok := first(r.Hi, r.HiOpen, near); ok {
			if past <= s.lo {
				return s, false
			}
			s.hi = past - 1
		}
	}
	if s.from, s.to = int(s.lo), int(s.hi)+1; codes != nil {
		s.from, s.to = c.ranksOf(s.lo, s.hi)
	}
	return s, s.from < s.to
}

// decode returns the value that a code stands for, valid until the next use of a. Text stored as instants must have
// one layout unless it is wanted asTime.
func (c *column) decode(code uint64, asTime bool, a *arena) (v value.Value) {
	a.reset()
	if c.Dictionary != nil {
		v = c.entry(int(code), a)
	} else {
		v = value.NewWord(c.entryKind(), c.Numbers.word(c.Kind, code))
	}
	return c.spell(v, asTime, a)
}

// spell returns an entry as a search compares it.
func (c *column) spell(v value.Value, asTime bool, a *arena) value.Value {
	if c.Times != nil && !asTime {
		return c.Times.print(v, 0, a)
	}
	return v
}

// unite sorts spans and joins those that touch.
func unite(spans []span) []span {
	if len(spans) < 2 {
		return spans
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	united := spans[:1]
	for _, s := range spans[1:] {
		if last := &united[len(united)-1]; s.from <= last.to {
			last.hi, last.to = max(last.hi, s.hi), max(last.to, s.to)
		} else {
			united = append(united, s)
		}
	}
	return united
}

// intersect returns the condition that both c and other, which are on one node, hold.
func (c condition) intersect(other condition) condition {
	var clauses []clause
	for _, cl := range c.clauses {
		i := slices.IndexFunc(other.clauses, func(o clause) bool { return o.column == cl.column })
		switch {
		case i < 0:
			continue
		case cl.spans == nil:
			cl = other.clauses[i]
		case other.clauses[i].spans != nil:
			if cl.spans = overlap(cl.spans, other.clauses[i].spans); cl.spans == nil {
				continue
			}
		}
		cl.accept = nil
		clauses = append(clauses, cl)
	}
	c.clauses = clauses
	c.recount()
	return c
}

func overlap(a, b []span) (both []span) {
	for len(a) > 0 && len(b) > 0 {
		s := span{max(a[0].lo, b[0].lo), min(a[0].hi, b[0].hi), max(a[0].from, b[0].from), min(a[0].to, b[0].to)}
		if s.from < s.to {
			both = append(both, s)
		}
		if a[0].to < b[0].to {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return both
}

// Ranked returns the value that is k-th from the least, or from the greatest, at a path. It returns false unless every
// row has a value of one kind there and a range of them is always answered exactly.
func (t *Table) Ranked(path value.Path, asTime, greatest bool, k int) (value.Value, bool) {
	n, rest := t.root.follow(path)
	if len(rest) > 0 || len(n.columns) != 1 {
		return value.Value{}, false
	}
	c := n.columns[0]
	if c.codes() == nil || c.Unlisted || c.Present.Count != t.rows ||
		asTime && c.entryKind() != value.Timestamp || !asTime && c.Times != nil && len(c.Times.Layouts) > 1 {
		return value.Value{}, false
	}
	if k = min(k, t.rows-1); greatest {
		k = t.rows - 1 - k
	}
	return c.decode(c.codeAt(k), asTime, new(arena)), true
}
