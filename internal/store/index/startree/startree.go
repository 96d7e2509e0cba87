// Package startree is the aggregating index: for each segment, the states of some aggregates by some keys.
//
// A record is a value of each key with a state of each aggregate. The lowest records are cells, each of which stands
// for a few rows that agree in all keys. Every other record is the combination of its sources. A [Tree] arranges the
// records by one key at each level, and gives a node with many records one more child, its star, in which that key is
// combined away. So a query reads few records, whichever keys it leaves out.
//
// Nothing is subtracted when a row dies, since a minimum or a sketch cannot be, and a float should not. Its cell and
// all that derives from it become stale, and the first query that needs a stale record works it out again. That costs
// a cell's rows and one combination a level, once for all queries.
//
// Only cells are stored. The rest is derived when a tree is opened. An index that is much used also gets one tree over
// the cells of all its segments, so that a query's work does not grow with their number.
package startree

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// The limits of a definition.
const (
	MaxKeys     = 12
	MaxCalls    = 32
	DefaultLeaf = 16
)

// Definition says what an index holds. Its expressions read Columns, and have no parameters.
type Definition struct {
	Columns []Column
	Keys    []*expr.Node
	Calls   []Call // The first is COUNT(*), which tells when a record has no live rows.
	Leaf    int    // A node with more records is split.
}

// Column is a path of the documents.
type Column struct {
	Path   value.Path
	AsTime bool // It is only ever cast to a timestamp.
}

// Call is one aggregate.
type Call struct {
	Func   *function.Aggregate
	Args   []*expr.Node
	Filter *expr.Node // Nil for every row.
}

// Index is a definition with what its trees share. It is safe for concurrent use.
type Index struct {
	Definition
	offsets []int // Where each call's columns start among a record's states, and then their number.

	vocabulary atomic.Pointer[vocabulary]
	used       atomic.Int64 // Unix seconds.
	evaluators sync.Pool
	readers    sync.Pool
	tails      tails
	canopy     canopy
}

// New returns an index that has no trees yet.
func New(def Definition) *Index {
	x := &Index{Definition: def, offsets: []int{0}}
	for i, c := range def.Calls {
		x.offsets = append(x.offsets, x.offsets[i]+len(c.Func.New().Partial(0, 0)))
	}
	x.vocabulary.Store(newVocabulary(len(def.Keys)))
	x.evaluators.New = func() any { return x.newEvaluator() }
	x.readers.New = func() any { return x.newReader() }
	return x
}

// Touch notes that a query has used the index.
func (x *Index) Touch(now time.Time) {
	if seconds := now.Unix(); x.used.Load() < seconds {
		x.used.Store(seconds)
	}
}

// LastUsed returns when a query last used the index, or the start of Unix time.
func (x *Index) LastUsed() time.Time { return time.Unix(x.used.Load(), 0) }

func (x *Index) newStates(groups int) []function.Accumulator {
	states := make([]function.Accumulator, len(x.Calls))
	for i, c := range x.Calls {
		states[i] = c.Func.New()
		states[i].Grow(groups)
	}
	return states
}

// Rows is a batch whose columns come from some rows of a table.
type Rows struct {
	Columns      []Column
	Dictionaries *segment.Dictionaries // May be nil.

	batch  vector.Batch
	level  segment.Level
	picked []uint32
}

// Load returns the batch for at most [vector.Size] rows.
func (r *Rows) Load(table *segment.Table, rows segment.Slots) *vector.Batch {
	r.level = table.Documents(rows)
	r.batch.Defer(rows.N, len(r.Columns), r)
	return &r.batch
}

// Fill implements [vector.Source].
func (r *Rows) Fill(column int, rows []uint32, out *vector.Vector) {
	level := r.level
	if rows != nil {
		level.Slots = level.Slots.Take(rows, &r.picked)
	}
	level.Read(r.Columns[column].Path, r.Columns[column].AsTime, r.Dictionaries, out)
}

// evaluator is one goroutine's means to fold rows into states.
type evaluator struct {
	rows     Rows
	args     [][]*expr.Program
	filters  []*expr.Program
	results  []*vector.Vector
	partials []*vector.Vector // One for each column of states.
	narrowed vector.Batch
	picked   []uint32
}

func (x *Index) newEvaluator() *evaluator {
	e := &evaluator{rows: Rows{Columns: x.Columns}, args: make([][]*expr.Program, len(x.Calls)), filters: make([]*expr.Program, len(x.Calls))}
	for range x.offsets[len(x.Calls)] {
		e.partials = append(e.partials, new(vector.Vector))
	}
	for i, c := range x.Calls {
		for _, arg := range c.Args {
			e.args[i] = append(e.args[i], expr.Compile(arg, nil))
		}
		if c.Filter != nil {
			e.filters[i] = expr.Compile(c.Filter, nil)
		}
	}
	return e
}

// add folds at most [vector.Size] rows into the states of their groups.
func (e *evaluator) add(states []function.Accumulator, table *segment.Table, rows segment.Slots, allGroups []uint32) error {
	all := e.rows.Load(table, rows)
	for i, state := range states {
		b, groups := all, allGroups
		if e.filters[i] != nil {
			passed, err := e.filters[i].Filter(all)
			if err != nil {
				return err
			} else if len(passed) == 0 {
				continue
			}
			e.narrowed.Select(all, passed)
			b, groups = &e.narrowed, vector.Compose(groups, passed, &e.picked)
		}
		e.results = e.results[:0]
		for _, arg := range e.args[i] {
			v, err := arg.Eval(b)
			if err != nil {
				return err
			}
			e.results = append(e.results, v)
		}
		if err := state.Add(b.N, groups, e.results); err != nil {
			return err
		}
	}
	return nil
}
