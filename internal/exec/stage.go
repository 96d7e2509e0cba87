package exec

import (
	"sort"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// worker is one goroutine's part in a scan.
type worker struct {
	scan                *scan
	leads               bool // It runs on the query's own goroutine.
	next                sink
	stages              []stage
	matcher             segment.Matcher
	task                *task
	pieces              int // Read so far.
	emitted             int // Rows sent on so far.
	fetching, filtering time.Duration
	since               time.Duration // When it last began to filter.
	gathered            []uint32      // Rows for the next batch.
	buffers             [3][]uint32
	sized               *task                // That expected is for:
	expected            int                  // about how many rows were left when the worker came to it.
	dictionaries        segment.Dictionaries // For the column being read.
	masked              []uint32
	computed            []computed // For each column.
}

// stage is the rows at one level of a scan: documents, or the elements of arrays in the rows of the stage before.
type stage struct {
	*worker
	depth   int
	filters []stageFilter
	level   segment.Level
	batch   vector.Batch
	passed  [2][]uint32
	listed  listedElements

	// The rows are the elements from first on. Those from bounds[i] belong to row holders[which[i]] of the stage before.
	arrays    segment.Reader
	slots     []uint32
	first     int
	bounds    []uint32
	which     segment.Slots
	holders   []uint32
	parents   []uint32 // Worked out from the above when first needed.
	positions []int64
}

type stageFilter struct {
	sieve
	index int
}

// workers keeps the buffers of finished scans, which would otherwise be most of what a look-up allocates.
var workers = sync.Pool{New: func() any { return new(worker) }}

// retire gives a worker back, without its hold on the query.
func (w *worker) retire() {
	w.scan.fetching.Add(int64(w.fetching))
	w.scan.filtering.Add(int64(w.filtering))
	w.filtering = 0
	w.scan, w.next, w.task, w.sized, w.computed = nil, nil, nil, nil, nil
	for i := range w.stages {
		clear(w.stages[i].filters)
		w.stages[i].level = segment.Level{}
	}
	workers.Put(w)
}

func (s *scan) newWorker() *worker {
	w := workers.Get().(*worker)
	w.scan, w.next, w.leads, w.pieces, w.emitted, w.fetching = s, s.open(), false, 0, 0, 0
	w.stages = vector.Resize(w.stages, len(s.node.Unnests)+1)
	for i := range w.stages {
		st := &w.stages[i]
		st.worker, st.depth, st.filters = w, i, st.filters[:0]
	}
	// A filter runs as early as its columns and the filters before it allow.
	depth := 0
	for i, f := range s.node.Filters {
		depth = max(depth, s.depthOf(f.Expr))
		w.stages[depth].filters = append(w.stages[depth].filters, stageFilter{index: i})
	}
	return w
}

func (s *scan) depthOf(e *expr.Node) (depth int) {
	if e.Op == expr.Column {
		return s.node.Columns[e.Index].Level
	}
	for _, arg := range e.Args {
		depth = max(depth, s.depthOf(arg))
	}
	return depth
}

// push filters a batch of the stage's rows and sends the rest on.
func (st *stage) push(level segment.Level) error {
	s := st.scan
	st.level, st.parents = level, st.parents[:0]
	st.batch.Defer(level.Slots.N, len(s.node.Columns), st)
	b, passed := st.narrowToListed()
	if b == nil {
		return nil
	}
	for i := range st.filters {
		f := &st.filters[i]
		if s.answers(st.task, f.index) {
			continue
		}
		if f.condition == nil {
			f.condition = expr.Compile(s.node.Filters[f.index].Expr, &s.Env)
		}
		narrowed, rows, err := f.apply(b)
		if narrowed == nil {
			return err
		}
		if b = narrowed; passed != nil && rows != nil {
			st.passed[0], st.passed[1] = st.passed[1], st.passed[0]
		}
		passed = compose(passed, rows, &st.passed[0])
	}
	if st.depth+1 < len(st.stages) {
		return st.stages[st.depth+1].unnest(passed)
	}
	if st.task.passed != nil {
		st.task.note(level.Slots, passed, &st.buffers[2])
		return nil
	}
	st.emitted += b.N
	return st.next(b)
}

// unnest pushes the elements of the arrays in the given rows of the stage before.
func (st *stage) unnest(holders []uint32) error {
	u := st.scan.node.Unnests[st.depth-1]
	owner, rows := st.stages[st.depth-1].ancestor(u.Level, holders)
	st.arrays.Path, st.holders = u.Path, holders
	var elements segment.Level
	elements, st.which, st.bounds = st.arrays.Unnest(owner.pick(rows, &st.slots))
	return st.scan.batches(elements.Slots.N, func(first, n int) error {
		some := elements
		some.Slots, st.first = elements.Slots.Slice(first, first+n), first
		return st.push(some)
	})
}

// ancestor returns the stage at an earlier depth, and the rows in it that the given rows came from.
func (st *stage) ancestor(depth int, rows []uint32) (*stage, []uint32) {
	for ; st.depth > depth; st = &st.stages[st.depth-1] {
		st.trace()
		rows = compose(st.parents, rows, &st.buffers[st.depth%2])
	}
	return st, rows
}

// trace finds each element's parent row and its position in its array.
func (st *stage) trace() {
	if len(st.parents) > 0 {
		return
	}
	n := st.level.Slots.N
	st.parents, st.positions = vector.Resize(st.parents, n), vector.Resize(st.positions, n)
	array := sort.Search(st.which.N, func(i int) bool { return int(st.bounds[i+1]) > st.first })
	for row := 0; row < n; array++ {
		parent, start := st.which.Get(array), int(st.bounds[array])-st.first
		if st.holders != nil {
			parent = st.holders[parent]
		}
		for end := min(int(st.bounds[array+1])-st.first, n); row < end; row++ {
			st.parents[row], st.positions[row] = parent, int64(row-start+1)
		}
	}
}

func (st *stage) pick(rows []uint32, buf *[]uint32) segment.Level {
	level := st.level
	if rows != nil {
		level.Slots = level.Slots.Take(rows, buf)
	}
	return level
}

// Fill implements [vector.Source].
func (st *stage) Fill(column int, rows []uint32, out *vector.Vector) {
	c := &st.scan.node.Columns[column]
	dictionaries := st.dictionariesFor(rows)
	owner, rows := st.ancestor(c.Level, rows)
	if c.Call != nil {
		st.compute(column, owner.pick(rows, &st.buffers[2]).Slots, out)
		return
	}
	if c.Ordinal {
		owner.trace()
		out.Reset(value.Int, 0)
		if out.Words = append(out.Words, owner.positions...); rows != nil {
			out.Words = vector.Gather(out.Words, owner.positions, rows)
		}
		out.N = len(out.Words)
		return
	}
	began := cpu.Now()
	owner.pick(rows, &st.buffers[2]).Read(c.Path, c.AsTime, dictionaries, out)
	st.fetching += cpu.Now() - began
}

// dictionariesFor says how many rows of the task a column may be read for, if it is read for such rows of each batch.
func (st *stage) dictionariesFor(rows []uint32) *segment.Dictionaries {
	if t := st.task; t.dictionaries.Expected == 0 {
		return &t.dictionaries
	} else if st.sized != t {
		pieces := t.selection.Pieces()
		st.sized, st.expected = t, t.dictionaries.Expected*min(max(t.left(), 0)+maxStride, pieces)/max(pieces, 1)
	}
	if st.dictionaries.Expected = st.expected; rows != nil {
		st.dictionaries.Expected = st.expected * min(len(rows), st.batch.N) / st.batch.N
	}
	return &st.dictionaries
}

// Spell implements [vector.Speller].
func (st *stage) Spell(column int, rows []uint32, out *vector.Spelling) bool {
	c := &st.scan.node.Columns[column]
	if out.Expected = st.dictionariesFor(rows).Expected; out.Expected == 0 || c.Call != nil || c.Ordinal {
		return false
	}
	owner, rows := st.ancestor(c.Level, rows)
	return owner.pick(rows, &st.buffers[2]).Spell(c.Path, out)
}

// Enter implements [vector.Lister].
func (st *stage) Enter(column int, rows []uint32, out *vector.List) bool {
	c := &st.scan.node.Columns[column]
	owner, rows := st.ancestor(c.Level, rows)
	return !c.Ordinal && owner.pick(rows, &st.buffers[2]).Enter(c.Path, &st.task.dictionaries, out)
}
