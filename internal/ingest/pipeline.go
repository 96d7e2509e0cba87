package ingest

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// builders are reused for their memory, and for their guesses at key order.
var builders = sync.Pool{New: func() any { return segment.NewBuilder() }}

// batch is what became of one chunk. The fields after done are set when it closes.
type batch struct {
	size int
	done chan struct{}

	hash      uint64
	piece     shard.Piece
	generated bool    // Some id was made up.
	lines     []int64 // Of each change, unless the chunk went straight to columns.
	refused   int
	refusals  []record.Refusal // The first of those refused.
	err       error
}

// lineOf returns zero if the line is not known.
func (b *batch) lineOf(change int) int64 {
	if b.lines == nil {
		return 0
	}
	return b.lines[change]
}

// pipeline shreds chunks on all cores.
type pipeline struct {
	target      Target
	op          shard.Op
	next        func() (record.Chunk, error)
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
				return err
			}
			queued += chunk.Size()
			queue = append(queue, p.start(chunk))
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

// start decodes a chunk on a goroutine, which needs no one to wait for it.
func (p pipeline) start(chunk record.Chunk) *batch {
	b, now := &batch{size: chunk.Size(), done: make(chan struct{})}, time.Now()
	go func() {
		defer close(b.done)
		b.err = fault.Guard(func() error { return p.read(chunk, now, b) })
		if b.err == nil && b.piece.Changes == nil { // Changes borrow its memory.
			chunk.Release()
		}
	}()
	return b
}

// read fills in a batch. Records go straight to columns unless something must see each as a value.
func (p pipeline) read(chunk record.Chunk, now time.Time, b *batch) error {
	if b.size >= writeChunkSize/2 {
		cpu.Busy()
	}
	if p.hash {
		b.hash = chunk.Hash()
	}
	refuse := func(r record.Refusal) {
		if b.refused++; b.refused <= p.maxRefusals {
			r.Text = strings.Clone(r.Text)
			b.refusals = append(b.refusals, r)
		}
	}
	columnar, ok := chunk.(record.Columnar)
	if rules := p.target.Shard.Rules(); ok && p.op == shard.Put && p.target.Hook == nil && len(rules.Merge) == 0 {
		builder := builders.Get().(*segment.Builder)
		var err error
		if b.generated, err = columnar.Columns(builder, now, refuse); err == nil && builder.Rows() > 0 {
			b.piece.Rows, err = segment.Decode(builder.Encode(nil))
		}
		if b.size <= 2*record.ChunkSize {
			builder.Reset()
			builders.Put(builder)
		}
		// The shard refuses a row that has no version, and the refusal needs the row's line.
		if !errors.Is(err, record.ErrNeedsValues) && (err != nil || rules.Version == "" || versioned(b.piece.Rows, rules.Version)) {
			return err
		}
		b.refused, b.refusals = 0, nil
	}
	changes := p.target.newPreparer(now)
	err := chunk.Values(func(doc value.Value, line int64) error {
		err := changes.add(p.op, doc)
		if err == nil {
			b.lines = append(b.lines, line)
		}
		return err
	}, refuse)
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
