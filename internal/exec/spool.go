package exec

import (
	"sync"
	"unsafe"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/exec/spill"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/vector"
)

// spool is rows kept to be read again: in memory while the budget allows, and the rest on disk. It is a plan node, so
// an operator can be run over it. Any number of goroutines may add to it, and then read it.
type spool struct {
	mu      sync.Mutex
	columns []vector.Vector
	n       int // In columns.
	bytes   int
	lease   memory.Lease
	owner   *leases
	runs    []*spill.Run // Only the last may need flushing.
	total   int
	// expected is how many rows the planner thinks will come, or zero. There is room for so many.
	expected, room int
}

// Width implements [plan.Node].
func (s *spool) Width() int { return len(s.columns) }

func (r *run) newSpool(width int) *spool {
	return &spool{columns: make([]vector.Vector, width), lease: r.Memory.Lease(), owner: &r.leases}
}

// free drops the rows.
func (s *spool) free() {
	s.owner.release(&s.lease)
	s.columns = make([]vector.Vector, len(s.columns)) // The old ones may live on as dictionaries.
	s.n, s.bytes, s.runs, s.total = 0, 0, nil, 0
}

// keep copies a batch into a spool. Each row is charged extra bytes besides its own.
func (r *run) keep(s *spool, columns []*vector.Vector, n, extra int) error {
	return r.keepBy(s, columns, n, batchBytes(columns)+n*extra, func(i int) { s.columns[i].Append(columns[i]) })
}

// keepBy calls add for each column if there is room for so many more bytes, and otherwise writes the batch to disk.
func (r *run) keepBy(s *spool, columns []*vector.Vector, n, bytes int, add func(column int)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total += n
	if s.runs == nil && r.hold(&s.lease, s.bytes+bytes) {
		for i := range columns {
			add(i)
		}
		s.n, s.bytes = s.n+n, s.bytes+bytes
		r.makeRoom(s)
		return nil
	}
	if s.runs == nil {
		run, err := r.newRun()
		if err != nil {
			return err
		}
		s.runs = append(s.runs, run)
	}
	return s.runs[0].Write(columns, n)
}

// makeRoom lets the columns of words grow in a few long steps towards the rows that are expected. Doubling would allocate,
// clear and copy each twice over.
func (r *run) makeRoom(s *spool) {
	const step = 8
	if s.n+vector.Size <= s.room || s.n < vector.Size || 2*s.n > s.expected {
		return
	}
	for s.room = s.expected + s.expected/8; s.room > 2*step*s.n; {
		s.room /= step
	}
	if !r.hold(&s.lease, s.bytes+8*len(s.columns)*(s.room-s.n)) {
		return
	}
	for i := range s.columns {
		if v := &s.columns[i]; !v.Const && len(v.Words) > 0 {
			v.Words = append(make([]int64, 0, s.room), v.Words...)
		}
	}
}

// into returns an opener whose sinks keep their rows in s.
func (r *run) into(s *spool) opener {
	return func() sink {
		var columns []*vector.Vector
		return func(b *vector.Batch) error {
			columns = allColumns(columns, b)
			return r.keep(s, columns, b.N, 0)
		}
	}
}

func allColumns(columns []*vector.Vector, b *vector.Batch) []*vector.Vector {
	columns = vector.Resize(columns, b.Width())
	for i := range columns {
		columns[i] = b.Column(i)
	}
	return columns
}

// replay sends a spool's rows.
func (r *run) replay(s *spool, open opener) error {
	err := r.spread(s.n, func() func(first, n int) error {
		t, next := table{columns: s.columns}, open()
		var b vector.Batch
		return func(first, n int) error {
			t.rows = vector.Sequence(t.rows, first, n)
			b.Defer(n, len(s.columns), &t)
			return next(&b)
		}
	})
	if err != nil || s.runs == nil {
		return err
	}
	next := open()
	for _, run := range s.runs {
		if err := run.Flush(); err != nil {
			return err
		}
		if err := r.drain(run.Reader(s.Width()), next); err != nil {
			return err
		}
	}
	return nil
}

// drain sends the batches that a reader has left.
func (r *run) drain(reader *spill.Reader, next sink) error {
	var b vector.Batch
	for {
		if more, err := reader.Next(); err != nil || !more {
			return err
		}
		if err := r.pace(); err != nil {
			return err
		}
		b.Hold(reader.N, reader.Columns...)
		if err := next(&b); err != nil {
			return err
		}
	}
}

// spread shares n rows, a batch at a time, among as many goroutines as repay it. Each first calls start, one at a time.
func (r *run) spread(n int, start func() func(first, n int) error) error {
	const fewBatches = 4
	if n == 0 {
		return nil
	}
	if n <= fewBatches*vector.Size {
		return r.batches(n, start())
	}
	var c crew
	var mu sync.Mutex
	taken := 0
	worker := func() func() error {
		each := start()
		return func() error {
			for !c.stop.Load() {
				mu.Lock()
				first := taken
				taken += vector.Size
				mu.Unlock()
				if first >= n {
					break
				}
				if err := r.pace(); err != nil {
					return err
				}
				if err := each(first, min(vector.Size, n-first)); err != nil {
					return err
				}
			}
			return nil
		}
	}
	own := worker()
	for helpers := n / (fewBatches * vector.Size); helpers > 0 && cpu.Reserve(); helpers-- {
		c.start(worker())
	}
	c.do(own)
	return r.finish(&c)
}

// batchBytes returns about how much memory a copy of some vectors takes.
func batchBytes(columns []*vector.Vector) (bytes int) {
	for _, v := range columns {
		switch {
		case v.Kind.IsWord() || v.Kind.IsNull():
			bytes += 9 * v.N
		case v.Dict != nil && v.Kind.IsText():
			for _, code := range v.Codes {
				bytes += int(unsafe.Sizeof("")) + len(v.Dict.Texts[code])
			}
		case plain(v) && v.Kind.IsText():
			for _, text := range v.Texts {
				bytes += int(unsafe.Sizeof(text)) + len(text)
			}
		default:
			for i := range v.N {
				bytes += v.Value(i).Size()
			}
		}
	}
	return bytes
}
