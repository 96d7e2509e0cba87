// Package parquetdoc reads and writes Parquet.
//
// The library decodes pages into levels and physical values, a chunk of rows at a time, so memory does not follow the
// size of a row group. Those go to a builder column by column; only lists, maps and structs are assembled as values.
package parquetdoc

import (
	"cmp"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// maxPending limits the bytes of a page, and of the rows that are read ahead.
	maxPending = 256 << 20
	// chunkSize is larger than that of text, so that even a wide table gives each column thousands of values at a time.
	chunkSize = 4 * record.ChunkSize
)

var (
	errDamaged  = fault.New(fault.Invalid, "the Parquet file is damaged: its columns do not fit together")
	errTooLarge = fault.New(fault.TooLarge, "the Parquet file has a page or a few rows larger than %d MiB", maxPending>>20)
)

// wary refuses the sizes that only a damaged file asks for. An allocator cannot fail, so it panics as [fault.Guard] expects.
type wary struct{ memory.GoAllocator }

func (w *wary) Allocate(size int) []byte {
	if size > 2*maxPending {
		panic(errTooLarge)
	}
	return w.GoAllocator.Allocate(size)
}

func (w *wary) Reallocate(size int, b []byte) []byte {
	if size > 2*maxPending {
		panic(errTooLarge)
	}
	return w.GoAllocator.Reallocate(size, b)
}

// File is a [record.Splitter]. It must be used under [fault.Guard].
type File struct {
	reader  *file.Reader
	fields  []*field
	names   []string
	columns []column

	groups int       // That were started.
	left   int64     // Rows of the present group, by its own count.
	row    int64     // The number of the next.
	last   int       // The rows of the chunk before.
	spare  sync.Pool // The runs of released chunks.
}

// Open reads a file's footer.
func Open(r *io.SectionReader) (*File, error) {
	props := parquet.NewReaderProperties(new(wary))
	props.BufferedStreamEnabled, props.BufferSize, props.PageStreamingEnabled = true, 16<<10, true
	props.MaxCompressedPageSize, props.MaxUncompressedPageSize = min(r.Size(), maxPending), maxPending
	reader, err := file.NewParquetReader(r, file.WithReadProps(props))
	if err != nil {
		return nil, fault.New(fault.Invalid, "the Parquet file is damaged or cut short: %.200v", err)
	}
	layout, root := reader.MetaData().Schema, new(field)
	if err := root.addChildren(layout.Root(), 0); err != nil {
		return nil, err
	} else if root.end != layout.NumColumns() {
		return nil, errDamaged
	}
	f := &File{reader: reader, fields: root.children, columns: make([]column, root.end), row: 1}
	for _, child := range f.fields {
		f.names = append(f.names, child.name)
	}
	f.names = record.Distinct(f.names)
	for i := range f.columns {
		c := layout.Column(i)
		f.columns[i] = column{maxDef: c.MaxDefinitionLevel(), maxRep: c.MaxRepetitionLevel()}
		f.columns[i].convert = converter(c, &f.columns[i].plain)
	}
	return f, nil
}

// Names returns the top-level fields, in order.
func (f *File) Names() []string { return f.names }

func (f *File) nextGroup() error {
	if f.groups == f.reader.NumRowGroups() || len(f.columns) == 0 {
		return io.EOF
	}
	group := f.reader.RowGroup(f.groups)
	f.groups, f.left = f.groups+1, group.NumRows()
	for i := 0; i < len(f.columns) && f.left > 0; i++ {
		reader, err := group.Column(i)
		if err != nil {
			return err
		}
		f.columns[i].start(reader)
	}
	return nil
}

// Next implements [record.Splitter].
func (f *File) Next() (record.Chunk, error) {
	for f.left <= 0 {
		if err := f.nextGroup(); err != nil {
			return nil, err
		}
	}
	c := &chunk{file: f, first: f.row, rows: f.last / 128}
	// Rows may be of any size, so the first few show how many more to read.
	for size := 0; size == 0 || size < chunkSize*7/8 && int64(c.rows) < f.left; {
		c.rows = int(min(f.left, int64(max(c.rows+1, min(16*c.rows, c.rows*chunkSize/max(size, 1))))))
		var err error
		if size, err = f.fill(c.rows, size >= chunkSize/32); err != nil {
			return nil, err
		}
	}
	f.row, f.left, f.last = f.row+int64(c.rows), f.left-int64(c.rows), c.rows
	if spare, ok := f.spare.Get().(*[]run); ok {
		c.runs = *spare
	} else {
		c.runs = make([]run, len(f.columns))
	}
	for i := range f.columns {
		col := &f.columns[i]
		c.runs[i] = col.take(c.rows, c.runs[i])
		if c.size += c.runs[i].size(); f.left > 0 {
			continue
		} else if len(col.pending.defs) > 0 || col.reader.HasNext() {
			return nil, errDamaged
		} else if err := col.reader.Close(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// fill reads until so many rows are pending in every column, and returns their size.
func (f *File) fill(rows int, parallel bool) (int, error) {
	var next, size atomic.Int64
	work := func() error {
		for i := next.Add(1) - 1; i < int64(len(f.columns)); i = next.Add(1) - 1 {
			col := &f.columns[i]
			if err := col.fill(rows); err != nil {
				return err
			} else if col.whole() < rows {
				return errDamaged
			} else if size.Add(int64(col.pending.size())) > maxPending {
				return errTooLarge
			}
		}
		return nil
	}
	var helpers errgroup.Group
	for i := 1; parallel && i < min(cpu.Cores(), len(f.columns)); i++ {
		helpers.Go(func() error { return fault.Guard(work) })
	}
	err := fault.Guard(work)
	err = cmp.Or(err, helpers.Wait())
	return int(size.Load()), err
}

type chunk struct {
	file       *File
	first      int64
	rows, size int
	runs       []run
}

func (c *chunk) Size() int { return c.size }

func (c *chunk) Release() {
	if c.size <= record.MostReused {
		c.file.spare.Put(&c.runs)
	}
}

func (c *chunk) Hash() (hash uint64) {
	for _, r := range c.runs {
		for _, part := range [...][]byte{
			arrow.Int16Traits.CastToBytes(r.defs), arrow.Int16Traits.CastToBytes(r.reps), arrow.Int64Traits.CastToBytes(r.words), r.text,
		} {
			hash = xxh3.HashSeed(part, hash)
		}
	}
	return hash
}

// assemble runs fn, which indexes out of range if the levels of a field's columns disagree.
func (c *chunk) assemble(fn func(*assembler)) error {
	err := fault.Guard(func() error {
		fn(&assembler{c, make([]cursor, len(c.runs))})
		return nil
	})
	if err != nil && fault.KindOf(err) == fault.Internal {
		return errDamaged
	}
	return err
}

func (c *chunk) Columns(b *segment.Builder, now time.Time, _ func(record.Refusal)) (generated int, err error) {
	rows, err := record.NewRows(b, now, c.file.names)
	if err != nil {
		return 0, err
	}
	var ids []value.Value
	err = c.assemble(func(a *assembler) {
		for i, f := range c.file.fields {
			node := rows.Nodes[i]
			if node != nil && f.shape == leaf && !f.repeated {
				c.file.columns[f.first].store(node, &c.runs[f.first])
				continue
			}
			for row := range uint32(c.rows) {
				if v := a.next(f); node != nil {
					node.AddValue(row, v)
				} else {
					ids = append(ids, v)
				}
			}
		}
	})
	for row := 0; row < c.rows && err == nil; row++ {
		var id value.Value
		if ids != nil {
			id = ids[row]
		}
		err = rows.End(id)
	}
	return rows.Generated(), err
}

func (c *chunk) Values(keep record.Keep, refuse func(record.Refusal)) error {
	docs, objects := make([]value.Value, c.rows), record.NewObjects(c.file.names)
	err := c.assemble(func(a *assembler) {
		for row := range docs {
			docs[row] = objects.New(func(i int) value.Value { return a.next(c.file.fields[i]) })
		}
	})
	out := record.Output{Keep: keep, Refuse: refuse}
	for row := 0; row < c.rows && err == nil; row++ {
		out.Put(docs[row], nil, c.first+int64(row), "")
	}
	return err
}
