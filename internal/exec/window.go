package exec

import (
	"math"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// stretchRows is about how many rows of whole partitions are worked on together: enough that small partitions cost
	// no more than large ones, and few enough to stay in the cache.
	stretchRows = 2 * vector.Size
	// windowRowBytes is the working memory for a row of a stretch, and windowCallBytes that for each call.
	windowRowBytes, windowCallBytes = 64, 24
)

// windowing is a window operator. Its rows are the input's columns and then whatever else its expressions compute.
type windowing struct {
	*run
	node      *plan.Window
	exprs     []*expr.Node
	partition []int // These and the like are columns of the rows.
	order     []int
	calls     []windowCall
}

type windowCall struct {
	plan.WindowCall
	args       []int
	filter     int         // Or -1.
	start, end value.Value // The frame's offsets.
}

func (r *run) window(n *plan.Window, open opener) (err error) {
	w := &windowing{run: r, node: n, calls: make([]windowCall, len(n.Calls))}
	for i := range n.Input.Width() {
		w.exprs = append(w.exprs, &expr.Node{Op: expr.Column, Index: i})
	}
	for _, e := range n.Partition {
		w.partition = append(w.partition, w.compute(e))
	}
	for _, key := range n.Order {
		w.order = append(w.order, w.compute(key.Expr))
	}
	for i, spec := range n.Calls {
		if w.calls[i], err = w.newCall(spec); err != nil {
			return err
		}
	}
	rows := r.newSpool(len(w.exprs))
	defer rows.free()
	if err := r.node(&plan.Project{Input: n.Input, Exprs: w.exprs}, r.into(rows)); err != nil {
		return err
	}
	return w.over(rows, 0, open)
}

// compute returns the column that will hold an expression.
func (w *windowing) compute(e *expr.Node) int {
	if e.Op == expr.Column {
		return e.Index
	}
	w.exprs = append(w.exprs, e)
	return len(w.exprs) - 1
}

func (w *windowing) newCall(spec plan.WindowCall) (c windowCall, err error) {
	if spec.Aggregate == function.LookupAggregate("approx_distinct") { // A sketch for each frame would cost more.
		spec.Aggregate, spec.Args, spec.Distinct = function.LookupAggregate("count"), spec.Args[:1], true
	}
	c = windowCall{WindowCall: spec, filter: -1}
	if spec.Filter != nil {
		c.filter = w.compute(spec.Filter)
	}
	for _, arg := range spec.Args {
		if spec.Filter != nil && arg.Op != expr.Column { // It must not fail for a row that is left out.
			arg = &expr.Node{Op: expr.Case, Args: []*expr.Node{spec.Filter, arg, {Op: expr.Const, Value: value.NewNull()}}}
		}
		c.args = append(c.args, w.compute(arg))
	}
	if c.start, err = w.frameOffset(spec.Frame.Unit, spec.Frame.Start); err == nil {
		c.end, err = w.frameOffset(spec.Frame.Unit, spec.Frame.End)
	}
	return c, err
}

// over computes the calls for some whole partitions. Those that are partly on disk are first split until they fit.
func (w *windowing) over(rows *spool, splits int, open opener) error {
	lease := w.Memory.Lease()
	defer w.leases.release(&lease)
	const numberingBytes = 24
	if rows.runs == nil && rows.n < math.MaxInt32 && w.hold(&lease, rows.n*numberingBytes) {
		return w.inMemory(rows, open)
	}
	if len(w.partition) == 0 || splits == maxSplits {
		return w.outOfMemory("a window's partition")
	}
	keys := make([]*expr.Node, len(w.partition))
	for i, column := range w.partition {
		keys[i] = &expr.Node{Op: expr.Column, Index: column}
	}
	parts, _, err := w.split(rows, keys, splits, value.Hash)
	rows.free()
	for i := 0; i < len(parts) && err == nil; i++ {
		if err = w.replay(parts[i], w.into(rows)); err == nil {
			err = w.over(rows, splits+1, open)
		}
		rows.free()
	}
	return err
}

func (w *windowing) inMemory(all *spool, open opener) error {
	if all.n == 0 {
		return nil
	}
	rows, starts, err := w.gather(all)
	if err != nil {
		return err
	}
	keys, err := w.sortKeys(all.columns)
	if err != nil {
		return err
	}
	cuts := []int{0} // Of starts.
	for p := 1; p < len(starts); p++ {
		if p == len(starts)-1 || starts[p]-starts[cuts[len(cuts)-1]] >= stretchRows {
			cuts = append(cuts, p)
		}
	}

	var c crew
	var taken atomic.Int64
	worker := func() func() error {
		s := &stretch{windowing: w, columns: all.columns, keys: keys, sorter: order{keys: w.node.Order}, next: open(), lease: w.Memory.Lease()}
		return func() error {
			defer w.leases.release(&s.lease)
			for i := int(taken.Add(1)); i < len(cuts) && !c.stop.Load(); i = int(taken.Add(1)) {
				if err := s.run(rows, starts[cuts[i-1]:cuts[i]+1]); err != nil {
					return err
				}
			}
			return nil
		}
	}
	own := worker()
	for helpers := len(cuts) - 2; helpers > 0 && cpu.Reserve(); helpers-- {
		c.start(worker())
	}
	c.do(own)
	return w.finish(&c)
}

// gather lists the rows partition by partition, with where each starts and the last ends.
func (w *windowing) gather(all *spool) (rows, starts []uint32, err error) {
	rows = vector.Sequence(nil, 0, all.n)
	if len(w.partition) == 0 {
		return rows, []uint32{0, uint32(all.n)}, nil
	}
	numbers, count, err := w.number(all.columns, w.partition, rows)
	if err != nil {
		return nil, nil, err
	}
	starts, rows = listByGroup(numbers, count)
	return rows, starts, nil
}

// number gives some rows one number exactly when they are equal in some columns.
func (w *windowing) number(columns []vector.Vector, which []int, rows []uint32) (numbers []uint32, count int, err error) {
	table, keys := group.New(len(which)), make([]*vector.Vector, len(which))
	for i := range keys {
		keys[i] = new(vector.Vector)
	}
	numbers = make([]uint32, 0, len(rows))
	err = w.batches(len(rows), func(first, n int) error {
		for i, key := range keys {
			key.Take(&columns[which[i]], rows[first:first+n])
		}
		numbers = append(numbers, table.Add(keys)...)
		return nil
	})
	return numbers, table.Len(), err
}

// sortKeys returns the columns of ORDER BY. Where a frame is measured by an interval, text is read as timestamps.
func (w *windowing) sortKeys(columns []vector.Vector) ([]*vector.Vector, error) {
	keys := make([]*vector.Vector, len(w.order))
	for i, column := range w.order {
		keys[i] = &columns[column]
	}
	for _, c := range w.calls {
		if isInterval(c.start) || isInterval(c.end) {
			if key := keys[0]; key.Kind == value.String || key.Kind == vector.Mixed {
				keys[0] = new(vector.Vector)
				for row := range key.N {
					instant, err := value.Cast(key.Value(row), value.Timestamp)
					if err != nil {
						return nil, fault.New(fault.Query, "a RANGE of time needs times to order by: %v", err)
					}
					keys[0].Push(instant)
				}
			}
		}
	}
	return keys, nil
}
