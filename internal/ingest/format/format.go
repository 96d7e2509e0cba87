// Package format reads files of every format as chunks of documents, and writes rows as files.
//
// [Open] undoes compression and recognises the format. A package for each format does the rest, to the contract in
// package record.
package format

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
)

type (
	// Options say how to read a file.
	Options = record.Options
	// Chunk is a run of records that can be decoded apart from the rest.
	Chunk = record.Chunk
	// Refusal is a record that was left out.
	Refusal = record.Refusal
)

// Input is one file. Set Reader, or At and Size, or all three: then Reader serves the formats that are read once from
// start to end. Without At, a format that must seek or read twice is copied to a temporary file.
//
// An Input is itself a reader, so it can pass through code that takes a stream and be found again by [Open].
type Input struct {
	io.Reader
	Name    string // Its extensions help to recognise the format.
	At      io.ReaderAt
	Size    int64
	TempDir string // By default, the system's.

	// Earlier, if set, is the start of the same file, whose records were loaded before it grew. They are passed over.
	Earlier *Input
	// Continued says that Earlier ends within a line.
	Continued bool
	// Redo says that the [Unfinished] record of Earlier has been taken back, and so is not passed over.
	Redo bool
	// Ending, if set, is filled in for a file that may grow.
	Ending *Ending
	// Opened, if set, is told the names of the columns, in order, before any record is read. It may change them, if they
	// stay distinct. Only CSV, workbooks and Parquet have them.
	Opened func(columns []string) error
}

// Reader yields the chunks of an input. It is for one goroutine.
type Reader struct {
	// Notes tell the user what was decided about the input and may surprise, such as lines above a header.
	Notes []string
	// Replay are the options that read the Text of a [Refusal] as a file of that one record.
	Replay Options

	ctx     context.Context
	input   Input
	chunks  record.Splitter
	whole   func(text []byte) int // See [Boundary].
	closers []io.Closer
}

// Open starts to read an input. For CSV that means a first pass over all of it.
func Open(ctx context.Context, in Input, opts Options) (*Reader, error) {
	if inner, ok := in.Reader.(Input); ok {
		in = inner
	}
	r := &Reader{ctx: ctx, input: in, Replay: Options{Format: "json"}}
	err := r.guard(func() error { return r.open(opts) })
	if err == nil && in.Opened != nil {
		err = in.Opened(r.columns())
	}
	if err == nil && in.Ending != nil {
		in.Ending.Replay, r.chunks = r.Replay, ending{r.chunks, in.Ending, r.Replay.Format == "csv"}
	}
	if err == nil && in.Earlier != nil {
		err = r.guard(func() error { return r.passEarlier(opts) })
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) columns() []string {
	if f, ok := r.chunks.(interface{ Names() []string }); ok {
		return f.Names()
	}
	return r.Replay.Columns
}

// Next returns the next chunk, or [io.EOF].
func (r *Reader) Next() (chunk Chunk, err error) {
	err = r.guard(func() error {
		if err = r.ctx.Err(); err == nil {
			chunk, err = r.chunks.Next()
		}
		return err
	})
	return chunk, err
}

// Close frees temporary files. The input stays open, and the chunks stay valid.
func (r *Reader) Close() {
	for _, c := range r.closers {
		_ = c.Close() // They are only read by now.
	}
}

// guard blames the sender for input that cannot be read, unless the error has a kind already. Libraries panic on some
// damaged files.
func (r *Reader) guard(read func() error) error {
	switch err := fault.Guard(read); {
	case err == nil || err == io.EOF: //nolint:errorlint // A wrapped EOF is a file that ends early.
		return err
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	case fault.KindOf(err) != fault.Internal:
		return err
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return fault.New(fault.Invalid, "the input is cut short")
	default:
		return fault.New(fault.Invalid, "the input cannot be read: %.300v", err)
	}
}

// Position is how far an input has been read. The zero Position is its start.
type Position struct {
	Chunks int
	Hash   uint64 // Of those chunks.
}

// After returns the position after a chunk with the given hash.
func (p Position) After(chunk uint64) Position {
	return Position{p.Chunks + 1, xxh3.HashSeed(strconv.AppendUint(nil, chunk, 16), p.Hash)}
}

// Skip passes over the chunks before a position, and reports whether they are those that the position was made from.
// If last is set, the input must also end there.
func (r *Reader) Skip(to Position, last bool) (same bool, err error) {
	var at Position
	for at.Chunks < to.Chunks || last {
		chunk, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil || at.Chunks == to.Chunks {
			return false, cmp.Or(err, r.ctx.Err())
		}
		at = at.After(chunk.Hash())
		chunk.Release()
	}
	return at == to, nil
}
