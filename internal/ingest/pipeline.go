package ingest

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/patch"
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
	dropped   int     // Records that a transformation left out.
	kept      []kept  // The records that could be read, unless the chunk went straight to columns,
	from      []int32 // and the one that each change came from.
	refused   int
	refusals  []record.Refusal // The first of those refused.
	err       error
}

// kept is a record that could be read.
type kept struct {
	doc  value.Value
	line int64
	err  error // Why it was refused after all.
}

// refusalOf describes the record of a change that the shard refused. Its line is zero if that is not known.
func (b *batch) refusalOf(skip shard.Skip) record.Refusal {
	if b.from == nil {
		return record.Refusal{Err: skip.Err}
	}
	k := b.kept[b.from[skip.Index]]
	k.err = skip.Err
	return k.refusal()
}

func (k kept) refusal() record.Refusal {
	r := record.Refusal{Line: k.line, Err: k.err, Text: string(value.AppendJSON(nil, k.doc))}
	if id := k.doc.Field(document.ID); id.Kind() == value.String {
		r.ID = strings.Clone(id.Text())
	}
	return r
}

// pipeline shreds chunks on all cores.
type pipeline struct {
	target      Target
	op          shard.Op
	next        func() (record.Chunk, error)
	hash        bool // Whether batches need their hash.
	statuses    bool // Whether each record must be accounted for.
	pack        bool // Whether large chunks go through [segment.Table.Pack].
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
	read := func() {
		defer close(b.done)
		b.err = fault.Guard(func() error { return p.read(chunk, now, b) })
		if b.err == nil && b.kept == nil { // Values borrow its memory.
			chunk.Release()
		}
	}
	switch {
	case b.size >= 2*writeChunkSize:
		cpu.Background(read)
	case b.size >= writeChunkSize/2:
		cpu.Busy()
		fallthrough
	default:
		go read()
	}
	return b
}

// read fills in a batch. Records go straight to columns unless something must see each as a value.
func (p pipeline) read(chunk record.Chunk, now time.Time, b *batch) error {
	if p.hash {
		b.hash = chunk.Hash()
	}
	refuse := func(r record.Refusal) {
		if b.refused++; b.refused <= p.maxRefusals {
			r.Text = strings.Clone(r.Text)
			b.refusals = append(b.refusals, r)
		}
	}
	t := p.target
	if columnar, ok := chunk.(record.Columnar); ok && p.op == shard.Put && t.columnar() {
		if done, err := p.readColumns(columnar, now, b, refuse); done || err != nil {
			return err
		}
		b.piece.Rows, b.dropped, b.refused, b.refusals = nil, 0, 0, nil
	}
	var items []Item
	err := chunk.Values(func(doc value.Value, line int64) error {
		items, b.kept = append(items, Item{Doc: doc, Op: p.op, From: len(items)}), append(b.kept, kept{doc: doc, line: line})
		return nil
	}, refuse)
	if p.op != shard.Put { // These name stored documents.
		for i := 0; i < len(items) && p.op == shard.Patch; i++ {
			t.transformPatch(&items[i], now)
		}
		t.Transforms = nil
	}
	out := t.prepare(items, nil, now)
	for _, r := range out.Refused {
		if b.kept[r.Record].err = r.Err; !p.statuses {
			refuse(b.kept[r.Record].refusal())
		}
	}
	b.piece, b.generated, b.from, b.dropped = out.Piece, out.generated, out.From, out.Dropped
	return err
}

func (t Target) transformPatch(item *Item, now time.Time) {
	for _, x := range t.Transforms {
		if item.Err == nil && item.Doc.Kind() == value.Object {
			var steps value.Value
			steps, item.Err = x.Patch(item.Doc.Field("patch"), now)
			item.Doc = patch.With(item.Doc, "patch", steps)
		}
	}
}

// readColumns reports false if the chunk must be read again, as values.
func (p pipeline) readColumns(chunk record.Columnar, now time.Time, b *batch, refuse func(record.Refusal)) (done bool, err error) {
	builder, t := builders.Get().(*segment.Builder), p.target
	if b.size <= record.MostReused {
		defer builders.Put(builder)
		defer builder.Reset()
	}
	transforms := len(t.Transforms) > 0
	generated, err := chunk.Columns(builder, now, refuse)
	if errors.Is(err, record.ErrNeedsValues) {
		return false, nil
	} else if err != nil || transforms && b.refused > 0 { // The transformation may mend a special field.
		return false, err
	}
	b.piece.Rows, done, err = t.finish(builder, now, p.pack && b.size >= record.ChunkSize/2)
	b.dropped, b.generated = builder.Rows()-b.piece.Len(), generated > 0 || transforms
	b.piece.Novel = generated == builder.Rows() && !slices.ContainsFunc(t.Transforms, func(x Transform) bool { return !x.Keeps(document.ID) })
	// The shard refuses a row that has no version, and the refusal needs the row's line.
	version := t.Shard.Rules().Version
	return done && (!p.statuses || b.dropped == 0) && (version == "" || versioned(b.piece.Rows, version)), err
}

func versioned(rows *segment.Table, field string) bool {
	for row := 0; rows != nil && row < rows.Rows(); row++ {
		if rows.Field(uint32(row), field).IsNull() {
			return false
		}
	}
	return true
}
