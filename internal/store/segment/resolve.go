package segment

import (
	"cmp"
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// condition is a predicate as one table can answer it: a row passes if a clause holds or it is among the hits.
type condition struct {
	clauses []clause
	hits    []uint32 // Rows found by key or in the term index.
	count   int      // Of the values that pass, dead rows included.
	exact   bool     // Otherwise the rows are only candidates.

	node     *node     // Set if the predicate is on just this node, outside any array.
	elements *Elements // Set by list, if its one clause is under an array.
	source   int       // Which predicate it answers.
}

// uncounted is the count of a condition whose spans have no ranks yet.
const uncounted = math.MaxInt

// clause is the values of one column that pass.
type clause struct {
	column *column
	arrays []*node // Those that the column lies under, outermost first.
	spans  []span  // Ascending and apart. Nil for every value.
	accept []uint64
}

// span is a range of values: their codes from lo to hi, and their ranks from up to to. In a column without codes, the ranks
// stand in for them.
type span struct {
	lo, hi   uint64
	from, to int
}

// resolve returns false if the table's indexes cannot narrow the predicate at all.
func (t *Table) resolve(p Predicate, a *arena) (c condition, ok bool) {
	c.exact, c.count = true, uncounted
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

// rank finds the ranks of every span, drops those that have none, and counts the rest.
func (c *condition) rank() {
	c.count = len(c.hits)
	clauses := c.clauses[:0]
	for _, cl := range c.clauses {
		if cl.spans == nil {
			c.count, clauses = c.count+cl.column.Present.Count, append(clauses, cl)
			continue
		}
		kept := cl.spans[:0]
		for _, s := range cl.spans {
			if s.from, s.to = int(s.lo), int(s.hi)+1; cl.column.codes() != nil {
				s.from, s.to = cl.column.ranksOf(s.lo, s.hi)
			}
			if c.count += s.to - s.from; len(kept) > 0 && kept[len(kept)-1].to == s.from {
				kept[len(kept)-1].hi, kept[len(kept)-1].to = s.hi, s.to
			} else if s.from < s.to {
				kept = append(kept, s)
			}
		}
		if cl.spans = kept; len(kept) > 0 {
			clauses = append(clauses, cl)
		}
	}
	c.clauses = clauses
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
			from, to, ok := col.findTimes(r, a)
			if !ok {
				return false
			}
			if from < to {
				cl.spans = append(cl.spans, span{lo: uint64(from), hi: uint64(to - 1)})
			}
			continue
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

// unite sorts spans and joins those whose codes touch.
func unite(spans []span) []span {
	if len(spans) < 2 {
		return spans
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	united := spans[:1]
	for _, s := range spans[1:] {
		if last := &united[len(united)-1]; s.lo <= last.hi || s.lo == last.hi+1 {
			last.hi = max(last.hi, s.hi)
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
	c.clauses, c.count = clauses, uncounted
	return c
}

func overlap(a, b []span) (both []span) {
	for len(a) > 0 && len(b) > 0 {
		if s := (span{lo: max(a[0].lo, b[0].lo), hi: min(a[0].hi, b[0].hi)}); s.lo <= s.hi {
			both = append(both, s)
		}
		if a[0].hi < b[0].hi {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return both
}
