package ingest

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/jsondoc"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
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

	hash      uint64
	piece     shard.Piece
	generated bool    // Some id was made up.
	line      int64   // Where the chunk starts.
	lines     []int64 // Of each change, unless the chunk went straight to columns.
	refused   int
	refusals  []jsondoc.Refusal // The first of those refused.
	err       error
}

func (b *batch) lineOf(change int) int64 {
	if b.lines == nil {
		return b.line
	}
	return b.lines[change]
}

// pipeline shreds chunks on all cores.
type pipeline struct {
	target      Target
	op          shard.Op
	next        func() (jsondoc.Chunk, error)
	hash        bool // Whether batches need their hash.
	chunkSize   int
	maxRefusals int                // To keep for each batch.
	accept      func(*batch) error // Called in input order, by the goroutine that calls run.
}

func (p pipeline) run(ctx context.Context) error {
	var queue []*batch
	queued, ahead := 0, 2*cpu.Cores()
	for more := true; more; {
		if err := ctx.Err(); err != nil {
			return err
		}
		chunk, err := p.next()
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
	b := &batch{size: len(chunk.Data), line: chunk.Line, done: make(chan struct{})}
	go func() {
		defer close(b.done)
		b.err = fault.Guard(func() error { return p.read(w, chunk, now, b) })
		if b.err == nil && b.piece.Changes == nil && b.size <= 2*p.chunkSize { // Changes borrow its memory.
			w.builder.Reset()
			workers.Put(w)
		}
	}()
	return b
}

// read fills in a batch. JSON goes straight to columns unless something must see each document as a value.
func (p pipeline) read(w *worker, chunk jsondoc.Chunk, now time.Time, b *batch) error {
	if len(chunk.Data) >= writeChunkSize/2 {
		cpu.Busy()
	}
	w.shredder.MaxExplained = p.maxRefusals
	if p.hash {
		b.hash = xxh3.Hash(chunk.Data)
	}
	refuse := func(r jsondoc.Refusal) {
		if b.refused++; b.refused <= p.maxRefusals {
			b.refusals = append(b.refusals, r)
		}
	}
	if rules := p.target.Shard.Rules(); p.op == shard.Put && p.target.Hook == nil && len(rules.Merge) == 0 {
		err := w.shredder.Shred(chunk, now, w.builder, refuse)
		if err == nil && w.builder.Rows() > 0 {
			b.generated = w.shredder.Generated()
			b.piece.Rows, err = segment.Decode(w.builder.Encode(nil))
		}
		// The shard refuses a row that has no version, and the refusal needs the row's line.
		if !errors.Is(err, document.ErrHasOp) && (err != nil || rules.Version == "" || versioned(b.piece.Rows, rules.Version)) {
			return err
		}
		b.refused, b.refusals = 0, nil
	}
	changes := p.target.newPreparer(now)
	err := w.shredder.Parse(chunk, refuse, func(doc value.Value, line int64) error {
		err := changes.add(p.op, doc)
		if err == nil {
			b.lines = append(b.lines, line)
		}
		return err
	})
	b.piece, b.generated = changes.piece(), changes.stamper.Generated()
	return err
}

func versioned(rows *segment.Table, field string) bool {
	for row := 0; rows != nil && row < rows.Rows(); row++ {
		if rows.Field(uint32(row), field).IsNull() {
			return false
		}
	}
	return true
}
