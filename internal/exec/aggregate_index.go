package exec

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/index/startree"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/vector"
)

// matchOf returns how one of the collection's indexes answers an aggregate, or nil.
func (r *run) matchOf(n *plan.Aggregate) *match {
	if scan, ok := n.Input.(*plan.Scan); ok {
		return findMatch(n, LayoutOf(r.Snapshots[scan.Source]).Indexes, &r.Env)
	}
	return nil
}

// TreeOf returns the tree that a segment has for the index, which may be declined, or nil.
func (x *Aggregating) TreeOf(part *shard.Part) *startree.Tree {
	for _, built := range part.Search().Indexes {
		if built.Name == x.Stored.Name {
			tree, _ := built.Reader.(*startree.Tree)
			return tree
		}
	}
	return nil
}

// preaggregate returns the groups of an aggregate from an index, with those of the rows that it lacks, or else nil.
func (r *run) preaggregate(n *plan.Aggregate) (parts []*aggregation, err error) {
	m := r.matchOf(n)
	if m == nil {
		return nil, nil
	}
	reader := m.index.Reader()
	defer reader.Close()
	var indexed, others []shard.Part
	var rests []rest
	snapshot, saved := r.Snapshots[m.scan.Source], 0
	for i := range snapshot.Parts {
		part := &snapshot.Parts[i]
		rows := part.Table.Rows()
		if tree := m.index.TreeOf(part); tree != nil && tree.Declined == "" {
			if reader.Add(tree, part.Table, part.Dead); m.edges.Expr != nil {
				indexed = append(indexed, *part)
			}
		} else if part.Table.Sealed() || m.edges.Expr != nil {
			others, rows = append(others, *part), 0
		} else {
			rows = reader.AddTail(part.Key(), part.Table, part.Dead, r.pace)
			rests = append(rests, rest{part, rows})
		}
		saved += rows
	}
	if saved == 0 {
		return nil, nil
	}

	own := r.newFolder(&grouping{Aggregate: &m.over, distinct: distinctCalls(n, func([]*expr.Node) []*group.Vocabulary { return nil })})
	if err := own.combineFrom(m, reader); err != nil {
		// A condition or a key may have failed for a value that no row which matters has. A scan settles that.
		if r.leases.release(&own.lease); fault.KindOf(err) == fault.Query {
			return nil, nil
		}
		return nil, err
	}
	m.index.Touch(time.UnixMicro(r.Env.Now))
	r.stats.Indexes = append(r.stats.Indexes, m.index.Stored.Name)
	r.stats.Segments += int64(len(snapshot.Parts) - len(others) - len(indexed))
	r.stats.RowsScanned += int64(reader.Records)
	r.stats.RowsSaved += int64(max(saved-reader.Records, 0))
	if p := r.profiles[m.scan]; p != nil {
		p.scan = r.newScan(m.scan, nil)
	}

	raw := &grouping{Aggregate: n, distinct: own.node.distinct}
	own.takeRows(raw)
	parts = []*aggregation{own}
	open := func() sink {
		parts = append(parts, r.newFolder(raw))
		return parts[len(parts)-1].add
	}
	rows := rowReader{run: r, node: m.scan}
	defer rows.close()
	for _, rest := range rests {
		if err := rows.readFrom(rest.part, rest.first, own.add); err != nil {
			return nil, err
		}
	}
	if len(indexed) > 0 {
		edges := *m.scan
		edges.Filters = append([]plan.ScanFilter{m.edges}, edges.Filters...)
		if err := r.scanParts(&edges, indexed, nil, open); err != nil {
			return nil, err
		}
	}
	if len(others) > 0 {
		err = r.scanParts(m.scan, others, nil, open)
	}
	return parts, err
}

// rest is the rows of a tail that no tree covers.
type rest struct {
	part  *shard.Part
	first int
}

// combineFrom takes in the records of an index.
func (a *aggregation) combineFrom(m *match, reader *startree.Reader) error {
	kept := keysRead(m.over.Keys...)
	var sieves []sieve
	for _, f := range m.filters {
		condition := expr.Compile(f, &a.Env)
		if keys := keysRead(f); bits.OnesCount(keys) != 1 {
			kept, sieves = kept|keys, append(sieves, sieve{condition: condition})
		} else if err := reader.Filter(bits.TrailingZeros(keys), condition); err != nil {
			return err
		}
	}
	spans := make([][2]int, len(a.calls))
	for i, c := range m.over.Calls {
		if kept |= keysRead(c.Args...) | keysRead(c.Filter); m.states[i] >= 0 {
			spans[i][0], spans[i][1] = reader.Want(m.states[i])
		}
	}
	for ; kept != 0; kept &= kept - 1 {
		reader.Keep(bits.TrailingZeros(kept))
	}
	partial := make([]*vector.Vector, 0, 8)
	return reader.Read(func(b *vector.Batch) (err error) {
		for i := 0; i < len(sieves) && b != nil; i++ {
			b, _, err = sieves[i].apply(b)
		}
		if b == nil {
			return err
		}
		keys, err := a.keys.eval(b)
		if err != nil {
			return err
		}
		err = a.eachCall(b, keys, func(i int, b *vector.Batch, groups []uint32) error {
			if m.states[i] < 0 {
				return a.addCall(i, b, groups)
			}
			partial = partial[:0]
			for column := spans[i][0]; column < spans[i][1]; column++ {
				partial = append(partial, b.Column(column))
			}
			return a.calls[i].state.Combine(groups, partial)
		})
		if err != nil {
			return err
		}
		return cmp.Or(a.fit(), a.pace())
	})
}

// scanParts scans some parts of a snapshot.
func (r *run) scanParts(n *plan.Scan, parts []shard.Part, ranked *rankedScan, open opener) error {
	if p := r.profiles[n]; p != nil {
		open = p.watch(open)
	}
	whole := r.Snapshots[n.Source]
	defer func() { r.Snapshots[n.Source] = whole }()
	r.Snapshots[n.Source] = &shard.Snapshot{Parts: parts}
	return r.scan(n, ranked, open)
}

// rowReader applies a plain scan to a few rows, in order and on one goroutine.
type rowReader struct {
	*run
	*rowBuffers
	node *plan.Scan
}

type rowBuffers struct {
	rows   startree.Rows
	sieves []sieve
}

var rowBufferPool = sync.Pool{New: func() any { return new(rowBuffers) }}

func (rr *rowReader) close() {
	if rr.rowBuffers != nil {
		rowBufferPool.Put(rr.rowBuffers)
	}
}

// read sends those of at most a batch of live rows that pass the filters.
func (rr *rowReader) read(table *segment.Table, rows segment.Slots, next sink) (err error) {
	if rows.N == 0 {
		return nil
	}
	if rr.rowBuffers == nil {
		rr.rowBuffers = rowBufferPool.Get().(*rowBuffers)
		rr.rows.Columns, rr.sieves = scanColumns(rr.node), vector.Resize(rr.sieves, len(rr.node.Filters))
		for i, f := range rr.node.Filters {
			rr.sieves[i].condition = expr.Compile(f.Expr, &rr.Env)
		}
	}
	rr.stats.RowsScanned += int64(rows.N)
	b := rr.rows.Load(table, rows)
	for i := range rr.sieves {
		if b, _, err = rr.sieves[i].apply(b); b == nil {
			return err
		}
	}
	if p := rr.profiles[rr.node]; p != nil {
		p.rows.Add(int64(b.N))
	}
	return next(b)
}

// readFrom reads the rows of a part from one on.
func (rr *rowReader) readFrom(part *shard.Part, from int, next sink) error {
	return rr.batches(part.Table.Rows()-from, func(first, n int) error {
		live := slices.DeleteFunc(vector.Sequence(nil, from+first, n), part.Dead.Has)
		return rr.read(part.Table, segment.Slots{N: len(live), At: live}, next)
	})
}

func (e *explainer) aggregateDetails(n *plan.Aggregate) {
	m := e.matchOf(n)
	if m == nil || e.Plan.Analyze && !slices.Contains(e.stats.Indexes, m.index.Stored.Name) {
		return
	}
	e.line("aggregating index: %s", m.index.Stored.Name)
}
