package ingest

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/jsondoc"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// worker is the memory that shredding one chunk needs. Reusing it also keeps the builder's guesses at key order.
type worker struct {
	text     []byte
	shredder jsondoc.Shredder
	builder  *segment.Builder
}

var workers = sync.Pool{New: func() any { return &worker{builder: segment.NewBuilder()} }}

// batch is what became of one chunk. The fields after done are set when it closes.
type batch struct {
	size int
	done chan struct{}

	rows     *segment.Table // Nil if there are none.
	refused  int
	refusals []jsondoc.Refusal // The first of those refused.
	err      error
}

// pipeline shreds chunks on all cores.
type pipeline struct {
	chunks      *jsondoc.Splitter
	chunkSize   int
	maxRefusals int                // To keep for each batch.
	accept      func(*batch) error // Called in input order, by the goroutine that calls run.
}

func (p pipeline) run(ctx context.Context) error {
	var queue []*batch
	queued, ahead := 0, 2*runtime.GOMAXPROCS(0)
	for more := true; more; {
		if err := ctx.Err(); err != nil {
			return err
		}
		chunk, err := p.chunks.Next()
		if more = !errors.Is(err, io.EOF); more {
			if err != nil {
				return inputError(ctx, err)
			}
			queue, queued = append(queue, p.start(chunk)), queued+len(chunk.Data)
		}
		for len(queue) > 0 && (!more || len(queue) > ahead || queued > ahead*p.chunkSize) {
			b := queue[0]
			queue[0], queue, queued = nil, queue[1:], queued-b.size
			if <-b.done; b.err != nil {
				return b.err
			}
			if err := p.accept(b); err != nil {
				return err
			}
		}
	}
	return nil
}

// start shreds a copy of the chunk on a goroutine, which needs no one to wait for it.
func (p pipeline) start(chunk jsondoc.Chunk) *batch {
	w, now := workers.Get().(*worker), time.Now()
	w.text = append(w.text[:0], chunk.Data...)
	chunk.Data = w.text
	b := &batch{size: len(chunk.Data), done: make(chan struct{})}
	go func() {
		defer close(b.done)
		b.err = fault.Guard(func() error { return w.shred(chunk, now, b, p.maxRefusals) })
		if b.err == nil && b.size <= 2*p.chunkSize {
			w.builder.Reset()
			workers.Put(w)
		}
	}()
	return b
}

func (w *worker) shred(chunk jsondoc.Chunk, now time.Time, b *batch, maxRefusals int) error {
	err := w.shredder.Shred(chunk, now, w.builder, func(r jsondoc.Refusal) {
		if b.refused++; b.refused <= maxRefusals {
			b.refusals = append(b.refusals, r)
		}
	})
	if err != nil || w.builder.Rows() == 0 {
		return err
	}
	b.rows, err = segment.Decode(w.builder.Encode(nil))
	return err
}
