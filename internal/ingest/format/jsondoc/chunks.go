package jsondoc

import (
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// Chunks makes a [record.Splitter] of a [Splitter].
type Chunks struct {
	Splitter     *Splitter
	MaxExplained int // As in a [Shredder].
}

// owned is a chunk with the memory that reading it needs.
type owned struct {
	Chunk
	shredder Shredder
}

var spare = sync.Pool{New: func() any { return new(owned) }}

// Next implements [record.Splitter].
func (c Chunks) Next() (record.Chunk, error) {
	chunk, err := c.Splitter.Next()
	if err != nil {
		return nil, err
	}
	o := spare.Get().(*owned)
	chunk.Data = append(o.Data[:0], chunk.Data...)
	o.Chunk, o.shredder.MaxExplained = chunk, c.MaxExplained
	return o, nil
}

func (o *owned) Size() int { return len(o.Data) }

func (o *owned) Hash() uint64 { return xxh3.Hash(o.Data) }

// Unfinished implements [record.Open].
func (o *owned) Unfinished() (first, last int64) {
	if !o.last {
		return 0, 0
	}
	return record.LinesAfter(o.Data, o.Line, Whole(o.Data), '\n')
}

func (o *owned) Values(keep record.Keep, refuse func(Refusal)) error {
	return o.shredder.Parse(o.Chunk, refuse, keep)
}

func (o *owned) Columns(b *segment.Builder, now time.Time, refuse func(Refusal)) (generated int, err error) {
	err = o.shredder.Shred(o.Chunk, now, b, refuse)
	return o.shredder.Generated(), err
}

func (o *owned) Release() {
	if len(o.Data) <= 2*record.ChunkSize {
		spare.Put(o)
	}
}
