package exec

import (
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// evaluateCost is about how many rows an optional index lists while its function is evaluated for one.
	evaluateCost = 256
	// A search's rows are weighed against the other indexes if they are at most one in so many. More are only a mask.
	sparseShare = 32
	// A filter that keeps more than one row in so many is tried on just the rows that a ranker likes.
	siftedShare = 8
)

// finder is a filter restated for optional indexes: one search, or an AND or OR of others.
type finder struct {
	search  index.Finder
	any     bool
	parts   []*finder
	partial bool // The AND has other operands too.
}

// swappedComparisons gives the operator that compares the same two values in the other order.
var swappedComparisons = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// prepareSearches finds the filters and the sort key that optional indexes can serve.
func (s *scan) prepareSearches() {
	if s.node.Access == segment.ByScan || !slices.ContainsFunc(s.waiting, func(p shard.Part) bool { return p.Search().Indexes != nil }) {
		return
	}
	s.finders = make([]*finder, len(s.node.Filters))
	for i, f := range s.node.Filters {
		s.finders[i] = s.finderOf(f.Expr)
	}
	if s.ranked != nil && s.ranked.key != nil {
		s.rankBy(s.searchOf(s.ranked.key, "", value.Value{}))
	}
}

// rankBy lets a search choose the first rows, if it can. The largest parts go first, since their best rows spare the others most.
func (s *scan) rankBy(search index.Search) {
	if s.ranker, _ = search.(index.Ranker); s.ranker == nil {
		return
	}
	s.waiting = slices.Clone(s.waiting)
	slices.SortStableFunc(s.waiting, func(a, b shard.Part) int { return b.Table.Rows() - b.Dead.Count() - a.Table.Rows() + a.Dead.Count() })
	if s.ranked.desc { // They are taken from the end.
		slices.Reverse(s.waiting)
	}
}

// prepareColumns readies the columns that depend on the whole collection.
func (s *scan) prepareColumns() (err error) {
	for i, c := range s.node.Columns {
		if c.Call == nil {
			continue
		}
		call := s.newCall(len(c.Call.Args))
		call.Path, call.Arg, call.Restricted = c.Call.Path, slices.Index(c.Call.Args, nil), c.Call.Restricted
		call.Pool = s.pools[c.Call]
		for j := 0; j < len(call.Args) && err == nil; j++ {
			if j != call.Arg {
				call.Args[j], err = expr.Constant(c.Call.Args[j], &s.Env)
			}
		}
		var search index.Search
		if err == nil {
			search, err = index.LookupSearch(c.Call.Function)(call)
		}
		if err != nil {
			return err
		}
		if s.valuers == nil {
			s.valuers = make([]index.Valuer, len(s.node.Columns))
		}
		s.valuers[i] = search.(index.Valuer)
		if k := s.ranked; s.finders != nil && k != nil && k.key != nil && k.key.Op == expr.Column && k.key.Index == i {
			s.rankBy(search)
		}
	}
	return nil
}

// computed is how one worker gets a column of one part from a valuer.
type computed struct {
	of     *segment.Table
	values func(segment.Slots, *vector.Vector)
}

func (w *worker) compute(column int, rows segment.Slots, out *vector.Vector) {
	if w.computed == nil {
		w.computed = make([]computed, len(w.scan.valuers))
	}
	c, part := &w.computed[column], &w.task.part
	if c.of != part.Table {
		values, x := w.scan.valuers[column].Values(part.Search())
		if *c = (computed{part.Table, values}); x != nil {
			w.scan.mu.Lock()
			w.scan.access.use(x)
			w.scan.mu.Unlock()
		}
	}
	c.values(rows, out)
}

func (s *scan) finderOf(e *expr.Node) *finder {
	if e.Op == expr.And || e.Op == expr.Or {
		f := &finder{any: e.Op == expr.Or}
		for _, arg := range e.Args {
			if part := s.finderOf(arg); part != nil {
				f.parts = append(f.parts, part)
			}
		}
		if f.partial = len(f.parts) < len(e.Args); f.parts == nil || f.any && f.partial {
			return nil
		}
		return f
	}
	var search index.Search
	if e.Op != expr.Call || swappedComparisons[e.Func.Name] == "" {
		search = s.searchOf(e, "", value.Value{})
	} else if bound, ok := s.constant(e.Args[1]); ok {
		search = s.searchOf(e.Args[0], e.Func.Name, bound)
	} else if bound, ok := s.constant(e.Args[0]); ok {
		search = s.searchOf(e.Args[1], swappedComparisons[e.Func.Name], bound)
	}
	if found, ok := search.(index.Finder); ok {
		return &finder{search: found}
	}
	return nil
}

// constant returns the value of an expression, if it is the same for every row and does not fail.
func (s *scan) constant(e *expr.Node) (value.Value, bool) {
	if varies(e) {
		return value.Value{}, false
	}
	v, err := expr.Constant(e, &s.Env)
	return v, err == nil
}

func varies(e *expr.Node) bool {
	return e.Op == expr.Column || e.Op == expr.Call && e.Func.Volatile || slices.ContainsFunc(e.Args, varies)
}

// searchOf returns nil unless e calls a registered function on one field of the document and on constants.
func (s *scan) searchOf(e *expr.Node, compare string, bound value.Value) index.Search {
	if e.Op != expr.Call || index.LookupSearch(e.Func.Name) == nil {
		return nil
	}
	call := s.newCall(len(e.Args))
	call.Arg, call.Compare, call.Bound = slices.IndexFunc(e.Args, varies), compare, bound
	if call.Arg < 0 || e.Args[call.Arg].Op != expr.Column {
		return nil
	}
	column := &s.node.Columns[e.Args[call.Arg].Index]
	if call.Path = column.Path; column.Level != 0 || column.Ordinal {
		return nil
	}
	for i, arg := range e.Args {
		var ok bool
		if call.Args[i], ok = s.constant(arg); !ok && i != call.Arg {
			return nil
		}
	}
	search, err := index.LookupSearch(e.Func.Name)(call)
	if err != nil {
		return nil
	}
	return search
}

func (s *scan) newCall(args int) *index.Call {
	if s.searches == nil {
		s.searches = &searchMemory{run: s.run, lease: s.Memory.Lease()}
	}
	return &index.Call{Args: make([]value.Value, args), Pace: s.pace, Hold: s.searches.hold, Parts: func() []index.Part {
		parts := s.Snapshots[s.node.Source].Parts
		all := make([]index.Part, len(parts))
		for i := range parts {
			all[i] = parts[i].Search()
		}
		return all
	}}
}

// searchMemory is what the searches of one scan hold.
type searchMemory struct {
	run   *run
	mu    sync.Mutex
	bytes int
	lease memory.Lease
}

func (m *searchMemory) hold(bytes int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if bytes > 0 && !m.run.hold(&m.lease, m.bytes+bytes) {
		return m.run.outOfMemory("a search")
	}
	m.bytes += bytes
	return nil
}

// find returns the zero value if the part's indexes do not help. It adds those that it uses to the task.
func (f *finder) find(t *task) index.Hits {
	if f.search != nil {
		hits := f.search.Find(t.part.Search())
		if list := hits.Rows; list != nil {
			hits.Rows = func() (index.Rows, error) {
				t.searched = append(t.searched, hits.Index)
				return list()
			}
		}
		return hits
	}
	all := index.Hits{Exact: !f.partial}
	var found []index.Hits
	for _, part := range f.parts {
		hits := part.find(t)
		if all.Exact = all.Exact && hits.Exact; hits.Rows != nil {
			found, all.Count = append(found, hits), all.Count+hits.Count
		}
	}
	if found == nil || f.any && len(found) < len(f.parts) {
		return index.Hits{}
	}
	if slices.SortFunc(found, func(a, b index.Hits) int { return a.Count - b.Count }); !f.any {
		all.Count = found[0].Count
	}
	all.Rows = func() (index.Rows, error) {
		rows, err := found[0].Rows()
		for i := 1; i < len(found) && err == nil; i++ {
			var more index.Rows
			if more, err = found[i].Rows(); f.any {
				rows = rows.Or(more, t.part.Table.Rows())
			} else {
				rows = rows.And(more)
			}
		}
		return rows, err
	}
	return all
}

// search narrows a task by each optional index that repays its listing, the most selective first. It leaves out the
// filters that are marked as answered.
func (s *scan) search(t *task) error {
	if s.finders == nil {
		return nil
	}
	hits, order := make([]index.Hits, len(s.finders)), []int(nil)
	for i, f := range s.finders {
		if f != nil && !t.answered[i] {
			if hits[i] = f.find(t); hits[i].Rows != nil {
				order = append(order, i)
			}
		}
	}
	slices.SortFunc(order, func(a, b int) int { return hits[a].Count - hits[b].Count })
	left := t.filter.Estimate()
	for _, i := range order {
		if left == 0 || left*evaluateCost < hits[i].Count {
			break
		}
		rows, err := hits[i].Rows()
		if err != nil {
			return err
		}
		if t.mask != nil {
			rows = rows.And(*t.mask)
		}
		t.mask, t.answered[i], t.masked = &rows, hits[i].Exact, rows.Len()
		left = min(left, t.masked)
	}
	if t.mask != nil && t.masked <= t.part.Table.Rows()/sparseShare {
		t.mask = &index.Rows{List: t.mask.Listed()}
		t.filter = t.filter.Among(t.mask.List)
	} else if t.mask != nil && t.mask.Bits == nil {
		bits := index.NewBits(t.part.Table.Rows())
		t.mask.AddTo(bits)
		t.mask = &index.Rows{Bits: bits}
	}
	return nil
}

// readBest reads the rows of a part that an optional index puts first. It returns false, having sent on nothing, if
// there is none that can.
func (w *worker) readBest(part shard.Part) (bool, error) {
	s := w.scan
	x := s.ranker.Ranks(part.Search(), s.ranked.desc)
	if x == nil {
		return false, nil
	}
	t := s.newTask(part)
	want := index.Wanted{K: s.ranked.wanted, Ties: s.ranked.ties, Count: part.Table.Rows() - part.Dead.Count()}
	if absorber, ok := s.ranker.(index.Absorber); ok && len(s.finders) == 1 && s.finders[0] != nil && absorber.Absorbs(s.finders[0].search) {
		want.Within = s.finders[0].search
	} else if len(s.finders) > 0 {
		if err := s.search(t); err != nil {
			return true, err
		}
		t.choose(t.filter, s.node.Access)
		if selection := t.selection; s.sifts(t) {
			want.Count, want.Sift = min(want.Count, selection.Expected), func(rows []uint32) []uint32 { return selection.Sift(rows, &w.matcher) }
		} else {
			t.passed = index.NewBits(part.Table.Rows())
			if err := w.readTask(t); err != nil {
				return true, err
			}
			want.Allowed, want.Count = t.passed, index.Rows{Bits: t.passed}.Len()
		}
	}
	var rows []uint32
	var ok bool
	if want.Allowed == nil || want.Count > want.K {
		var err error
		if rows, ok, err = s.ranker.Best(part.Search(), x, want); err != nil {
			return false, err
		}
	}
	if ok {
		slices.Sort(rows)
		rows, t.searched = slices.Compact(rows), append(t.searched, x)
	} else if want.Allowed != nil {
		rows = index.Rows{Bits: want.Allowed}.Listed()
	} else {
		return false, nil
	}
	t = &task{part: part, searched: t.searched, mask: &index.Rows{List: rows}, masked: len(rows), answered: t.answered}
	for i := range t.answered {
		t.answered[i] = true
	}
	s.record(t)
	w.task = t
	return true, s.batches(len(rows), func(first, n int) error {
		return w.stages[0].push(part.Table.Documents(segment.Slots{N: n, At: rows[first : first+n]}))
	})
}

// sifts reports whether a task's filters are better tried on the ranker's candidates than on every row.
func (s *scan) sifts(t *task) bool {
	_, ok := s.ranker.(index.Sifter)
	for i := range s.node.Filters {
		ok = ok && s.answers(t, i)
	}
	return ok && t.mask == nil && s.filterers == nil && t.selection.Scans() && t.selection.Expected > t.part.Table.Rows()/siftedShare
}

// note adds rows that passed every filter to those that a ranker may choose from.
func (t *task) note(rows segment.Slots, passed []uint32, buf *[]uint32) {
	if passed != nil {
		rows = rows.Take(passed, buf)
	}
	if rows.At == nil {
		*buf = vector.Sequence(*buf, rows.First, rows.N)
		rows.At = *buf
	}
	index.Rows{List: rows.At}.AddTo(t.passed)
}
