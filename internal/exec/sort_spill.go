package exec

import (
	"container/heap"
	"slices"

	"github.com/basalt-db/basalt/internal/exec/spill"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// maxMerged is the most runs read at once, each of which holds a piece in memory.
	maxMerged = 128
	// pieceBytes is about the size of a run's batches, however wide its rows are.
	pieceBytes = 64 << 10
)

func (s *sorter) forget() {
	clear(s.kept)
	s.spare, s.bytes = nil, 0
	s.leases.release(&s.lease)
}

// spill writes the kept rows to a run, in order.
func (s *sorter) spill() error {
	if s.kept[0].N == 0 {
		return nil
	}
	run, err := s.newRun()
	if err != nil {
		return err
	}
	defer s.forget()
	s.runs = append(s.runs, run)
	source := table{columns: s.kept}
	var b vector.Batch
	var columns []*vector.Vector
	for source.rows = range slices.Chunk(s.best(), min(1+pieceBytes*s.kept[0].N/s.bytes, vector.Size)) {
		b.Defer(len(source.rows), len(s.kept), &source)
		columns = allColumns(columns, &b)
		if err := run.Write(columns, b.N); err != nil {
			return err
		}
	}
	return run.Flush()
}

// mergeRuns spills what the sorters still hold, and sends a window of all their rows in order.
func (r *run) mergeRuns(sorters []*sorter, offset, limit int, next sink) error {
	var runs []*spill.Run
	for _, s := range sorters {
		if err := s.spill(); err != nil {
			return err
		}
		runs = append(runs, s.runs...)
	}
	for len(runs) > maxMerged {
		longer, err := r.newRun()
		if err == nil {
			err = sorters[0].merge(runs[:maxMerged], 0, offset+limit, longer.Write)
		}
		if err == nil {
			err = longer.Flush()
		}
		if err != nil {
			return err
		}
		runs = append(runs[maxMerged:], longer)
	}
	var b vector.Batch
	columns := make([]*vector.Vector, len(sorters[0].places))
	return sorters[0].merge(runs, offset, limit, func(kept []*vector.Vector, rows int) error {
		for i, place := range sorters[0].places {
			columns[i] = kept[place]
		}
		b.Hold(rows, columns...)
		return next(&b)
	})
}

// cursor is the next row of a run.
type cursor struct {
	*spill.Reader
	row int
}

// cursors is a heap with the first row on top.
type cursors struct {
	keys []plan.SortKey
	all  []*cursor
}

func (h *cursors) Len() int      { return len(h.all) }
func (h *cursors) Swap(i, j int) { h.all[i], h.all[j] = h.all[j], h.all[i] }
func (h *cursors) Push(c any)    { h.all = append(h.all, c.(*cursor)) }

func (h *cursors) Pop() (last any) {
	last, h.all = h.all[len(h.all)-1], h.all[:len(h.all)-1]
	return last
}

func (h *cursors) Less(i, j int) bool {
	a, b := h.all[i], h.all[j]
	for k := range h.keys {
		if order := compareKey(&h.keys[k], a.Columns[k].Value(a.row), b.Columns[k].Value(b.row)); order != 0 {
			return order < 0
		}
	}
	return false
}

// advance moves the top cursor on, and drops it at its run's end.
func (h *cursors) advance() error {
	top := h.all[0]
	if top.row++; top.row == top.N {
		more, err := top.Next()
		if top.row = 0; !more {
			heap.Pop(h)
			return err
		}
	}
	heap.Fix(h, 0)
	return nil
}

func (s *sorter) merge(runs []*spill.Run, offset, limit int, send func([]*vector.Vector, int) error) error {
	h, out := &cursors{keys: s.keys}, make([]*vector.Vector, len(s.kept))
	for _, run := range runs {
		c := &cursor{Reader: run.Reader(len(out))}
		if _, err := c.Next(); err != nil {
			return err
		}
		heap.Push(h, c)
	}
	for i := range out {
		out[i] = new(vector.Vector)
	}
	for h.Len() > 0 && limit > 0 {
		if err := s.pace(); err != nil {
			return err
		}
		for _, v := range out {
			v.Reset(value.Undefined, 0)
		}
		for tried, bytes := 0, 0; h.Len() > 0 && limit > 0 && tried < vector.Size && bytes < pieceBytes; tried++ {
			if offset--; offset < 0 {
				for i, v := range h.all[0].Columns {
					x := v.Value(h.all[0].row)
					out[i].Push(x)
					bytes += x.Size()
				}
				limit--
			}
			if err := h.advance(); err != nil {
				return err
			}
		}
		if out[0].N > 0 {
			if err := send(out, out[0].N); err != nil {
				return err
			}
		}
	}
	return nil
}
