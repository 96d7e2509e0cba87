package startree

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/vector"
)

// A vocabulary is replaced once it has twice the values of all the trees together, and spareValues more.
const spareValues = 4096

// Reader is one query's use of an index. Add the trees, then say what is wanted of them, then Read.
type Reader struct {
	// Records counts the records that Read has looked at.
	Records int

	index      *Index
	vocabulary *vocabulary
	trees      []opened
	grounds    []ground // What trees refer to.
	segments   []*Tree  // Those that were added.
	dicts      []*vector.Vector
	accept     [][]bool // By key and code; empty without a filter.
	kept       []bool   // By key: its values are wanted.
	wanted     []bool   // By call.

	// Of the tree being walked.
	opened
	tested  []bool // By level: some of its key's values fail the filter.
	levels  int    // Below so many, no key matters.
	records []uint32

	columns []vector.Vector // The keys, then the states.
	rows    int
	window  []uint32
	picked  []uint32
	batch   vector.Batch
	view    vector.Vector
}

// opened is a tree as of a snapshot.
type opened struct {
	tree    *Tree
	grounds []ground // By plot.
	global  [][]uint32
	alone   bool // It is a segment's, which a canopy could take in.
}

func (x *Index) newReader() *Reader {
	keys := len(x.Keys)
	return &Reader{
		index: x, accept: make([][]bool, keys), kept: make([]bool, keys), tested: make([]bool, keys),
		wanted: make([]bool, len(x.Calls)), columns: make([]vector.Vector, keys+x.offsets[len(x.Calls)]),
	}
}

// Reader returns a reader, which must be closed.
func (x *Index) Reader() *Reader {
	r := x.readers.Get().(*Reader)
	r.vocabulary = x.vocabulary.Load()
	return r
}

// Close ends the use of r and of its batches.
func (r *Reader) Close() {
	clear(r.trees)
	clear(r.grounds)
	clear(r.segments)
	r.grounds, r.segments = r.grounds[:0], r.segments[:0]
	clear(r.kept)
	clear(r.wanted)
	for k := range r.accept {
		r.accept[k] = r.accept[k][:0]
	}
	r.trees, r.dicts, r.opened, r.Records = r.trees[:0], r.dicts[:0], opened{}, 0
	r.index.readers.Put(r)
}

// Add adds a segment's tree, which must not be declined.
func (r *Reader) Add(t *Tree, table *segment.Table, gone *dead.Set) {
	r.segments = append(r.segments, t)
	r.add(t, ground{table, gone}, true)
}

func (r *Reader) add(t *Tree, g ground, alone bool) {
	r.grounds = append(r.grounds, g)
	r.trees = append(r.trees, opened{tree: t, grounds: r.grounds[len(r.grounds)-1:], alone: alone})
}

// AddTail adds the first rows of a tail, and returns how many. The caller reads the few others itself.
func (r *Reader) AddTail(id uint64, table *segment.Table, gone *dead.Set, pace func() error) (rows int) {
	for _, t := range r.index.tails.find(id).cover(r.index, table, pace) {
		if rows+t.rows() > table.Rows() {
			break
		}
		r.add(t, ground{table, gone}, false)
		rows += t.rows()
	}
	return rows
}

// start is called once all trees are added.
func (r *Reader) start() {
	if len(r.dicts) > 0 {
		return
	}
	r.takeCanopy()
	used, size := 0, 0
	for i := range r.trees {
		m := r.trees[i].tree.mapTo(r.vocabulary)
		r.trees[i].global, used = m.codes, used+m.size
	}
	if r.dicts, size = r.vocabulary.dictionaries(r.dicts); size > 2*used+spareValues {
		r.index.vocabulary.CompareAndSwap(r.vocabulary, newVocabulary(len(r.dicts)))
	}
}

// Filter keeps the records that meet a condition on one key, whose number is that of the only column that it reads.
// It is evaluated for values that no live row may have, so its failure is not the query's.
func (r *Reader) Filter(key int, condition *expr.Program) error {
	r.start()
	dict, first := r.dicts[key], len(r.accept[key]) == 0
	r.accept[key] = vector.Resize(r.accept[key], dict.N)
	for at := 0; at < dict.N; at += vector.Size {
		accept := r.accept[key][at:min(at+vector.Size, dict.N)]
		r.window = vector.Sequence(r.window, at, len(accept))
		r.view.Take(dict, r.window)
		r.batch.Hold(len(accept), slices.Repeat([]*vector.Vector{&r.view}, key+1)...)
		passed, err := condition.Filter(&r.batch)
		if err != nil {
			return err
		}
		for i := range accept {
			passes := len(passed) > 0 && int(passed[0]) == i
			if accept[i] = passes && (first || accept[i]); passes {
				passed = passed[1:]
			}
		}
	}
	return nil
}

// Keep asks for the values of a key. The others may be combined away.
func (r *Reader) Keep(key int) { r.kept[key] = true }

// Want asks for the state of a call, and returns its columns in the batches.
func (r *Reader) Want(call int) (from, to int) {
	r.wanted[call] = true
	return len(r.kept) + r.index.offsets[call], len(r.kept) + r.index.offsets[call+1]
}

// Read gives out records that together stand for each live row that passes the filters, once. The first columns of a
// batch are the keys.
func (r *Reader) Read(each func(*vector.Batch) error) error {
	r.start()
	r.empty()
	avoidable := 0
	defer func() { r.index.canopy.charge(r.index, r.segments, avoidable) }()
	for i := range r.trees {
		before := r.Records
		if r.opened = r.trees[i]; r.plan() {
			r.records = r.records[:0]
			r.walk(&r.tree.nodes[0], 0)
			if err := r.collect(); err != nil {
				return err
			}
		}
		if r.alone {
			avoidable += visitCost + r.Records - before
		}
		if r.rows < vector.Size && i+1 < len(r.trees) {
			continue
		}
		for at := 0; at < r.rows; at += vector.Size {
			r.window = vector.Sequence(r.window, at, min(vector.Size, r.rows-at))
			r.batch.Defer(len(r.window), len(r.columns), r)
			if err := each(&r.batch); err != nil {
				return err
			}
		}
		r.empty()
	}
	return nil
}

func (r *Reader) empty() {
	r.rows = 0
	for i := range r.columns {
		if r.columns[i].N = 0; i < len(r.dicts) {
			r.columns[i].SetCoded(r.dicts[i], 0)
		}
	}
}

// Fill implements [vector.Source].
func (r *Reader) Fill(column int, rows []uint32, out *vector.Vector) {
	out.Take(&r.columns[column], vector.Compose(r.window, rows, &r.picked))
}

// plan finds which levels matter in the present tree, and reports whether any of its records can pass. A filter that
// all its values meet, as a range of times often is, does not matter.
func (r *Reader) plan() bool {
	r.levels = 0
	for level, k := range r.tree.split {
		passes, fails := len(r.accept[k]) == 0, false
		if accept := r.accept[k]; !passes {
			for _, code := range r.global[k] {
				if passes, fails = passes || accept[code], fails || !accept[code]; passes && fails {
					break
				}
			}
		}
		if !passes {
			return false
		}
		if r.tested[level] = fails; fails || r.kept[k] {
			r.levels = level + 1
		}
	}
	return true
}

func (r *Reader) walk(n *node, level int) {
	t := r.tree
	switch {
	case level >= r.levels:
		r.records = append(r.records, n.total)
		r.Records++
	case n.leaf:
		start := len(r.records)
		r.records = append(r.records, t.leaves[n.from:n.to]...)
		r.Records += int(n.to - n.from)
		for ; level < r.levels; level++ {
			if k := t.split[level]; r.tested[level] {
				accept, global, codes, kept := r.accept[k], r.global[k], t.codes[k], r.records[:start]
				for _, record := range r.records[start:] {
					if accept[global[codes[record]]] {
						kept = append(kept, record)
					}
				}
				r.records = kept
			}
		}
	case n.star != 0 && !r.tested[level] && !r.kept[t.split[level]]:
		r.walk(&t.nodes[n.star], level+1)
	default:
		accept, global, tested := r.accept[t.split[level]], r.global[t.split[level]], r.tested[level]
		for i := n.from; i < n.to; i++ {
			switch child := &t.nodes[i]; {
			case tested && !accept[global[child.code]]:
			case level+1 >= r.levels: // Spares a call for most nodes.
				r.records = append(r.records, child.total)
				r.Records++
			default:
				r.walk(child, level+1)
			}
		}
	}
}

// collect copies out the records that the walk found, as they are without the snapshot's dead rows.
func (r *Reader) collect() error {
	t, x := r.tree, r.index
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, g := range r.opened.grounds {
		t.follow(&t.plots[i], g)
	}
	if err := t.refresh(r.opened.grounds, r.records); err != nil {
		return err
	}
	records := slices.DeleteFunc(r.records, t.empty)
	for k, kept := range r.kept {
		if column := &r.columns[k]; kept {
			global, codes := r.global[k], t.codes[k]
			for _, record := range records {
				column.Codes = append(column.Codes, global[codes[record]])
			}
			column.N = len(column.Codes)
		}
	}
	for call, wanted := range r.wanted {
		for i := x.offsets[call]; wanted && i < x.offsets[call+1]; i++ {
			extend(&r.columns[len(r.kept)+i], &t.states[i], records)
		}
	}
	r.rows += len(records)
	return nil
}
