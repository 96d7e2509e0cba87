package format

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/csvdoc"
	"github.com/basalt-db/basalt/internal/ingest/format/parquetdoc"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// WriteOptions say how to write a file.
type WriteOptions struct {
	Format  string   // json (one object a line), csv, tsv or parquet.
	Columns []string // In order. If nil, they are all the fields that the rows have.

	Separator   string // Of CSV.
	NoHeader    bool
	Null        string // By default null is an empty cell, and an empty string is "".
	Spreadsheet bool   // Text that a spreadsheet would take for a formula gets an apostrophe before it.

	TempDir string // Rows wait here until their columns and types are known.
}

// A Writer writes rows as a file.
type Writer interface {
	// Write adds a row, which is an object, and does not keep it.
	Write(row value.Value) error
	// Close finishes the file. It must be called even after an error, and leaves the destination open.
	Close() error
}

// NewWriter starts a file.
func NewWriter(w io.Writer, opts WriteOptions) (Writer, error) {
	switch opts.Format = formats[strings.ToLower(opts.Format)]; opts.Format {
	case "json":
		return jsonWriter{bufio.NewWriter(w)}, nil
	case "csv", "tsv":
		if opts.Format == "tsv" {
			opts.Separator = cmp.Or(opts.Separator, "tab")
		}
		out, err := csvdoc.NewWriter(w, csvdoc.Style{Separator: opts.Separator, Null: opts.Null, Spreadsheet: opts.Spreadsheet})
		if err != nil {
			return nil, err
		}
		c := &csvWriter{out: out, noHeader: opts.NoHeader}
		if opts.Columns != nil {
			return c, c.start(opts.Columns)
		}
		return newWaiting(opts, c.writeAll)
	case "parquet":
		return newWaiting(opts, func(rows *waiting) error { return writeParquet(w, rows) })
	}
	return nil, fault.New(fault.Invalid, "files are written as json, csv, tsv or parquet")
}

type jsonWriter struct{ w *bufio.Writer }

func (j jsonWriter) Write(row value.Value) error {
	_, err := j.w.Write(append(value.AppendJSON(j.w.AvailableBuffer(), row), '\n'))
	return err
}

func (j jsonWriter) Close() error { return j.w.Flush() }

type csvWriter struct {
	out      *csvdoc.Writer
	noHeader bool
	columns  []string
	cells    []value.Value
}

func (c *csvWriter) start(columns []string) error {
	c.columns, c.cells = columns, make([]value.Value, len(columns))
	if c.noHeader || len(columns) == 0 {
		return nil
	}
	for i, name := range columns {
		c.cells[i] = value.NewString(name)
	}
	return c.out.Write(c.cells)
}

func (c *csvWriter) Write(row value.Value) error {
	for i, name := range c.columns {
		c.cells[i] = row.Field(name)
	}
	return c.out.Write(c.cells)
}

func (c *csvWriter) Close() error { return c.out.Flush() }

func (c *csvWriter) writeAll(w *waiting) error {
	if err := c.start(w.columns); err != nil {
		return err
	}
	err := w.groups(func(rows []value.Value) (err error) {
		for i := 0; i < len(rows) && err == nil; i++ {
			err = c.Write(rows[i])
		}
		return err
	})
	return cmp.Or(err, c.Close())
}

func writeParquet(to io.Writer, w *waiting) error {
	if len(w.columns) == 0 { // Other readers refuse a file without columns.
		w.addColumn("_empty")
	}
	out, err := parquetdoc.NewWriter(to, w.columns, w.types)
	if err != nil {
		return err
	}
	err = w.groups(func(rows []value.Value) error {
		return out.WriteGroup(len(rows), func(row, column int) value.Value { return rows[row].Field(w.columns[column]) })
	})
	if err != nil {
		return err
	}
	return out.Close()
}

const (
	// maxColumns limits a file whose size is rows times columns even if each row has keys of its own.
	maxColumns = 10_000
	// groupMemory is about how much the rows of a group take as values, and memberMemory what a field adds to its bytes.
	groupMemory  = 64 << 20
	memberMemory = 48
)

// waiting keeps rows in a temporary file while it learns their columns and types.
type waiting struct {
	columns []string
	types   []parquetdoc.Type
	index   map[string]int
	fixed   bool // The columns were given.

	file   *os.File
	spool  *bufio.Writer
	row    []byte
	finish func(*waiting) error
}

func newWaiting(opts WriteOptions, finish func(*waiting) error) (Writer, error) {
	file, err := record.Temp(opts.TempDir)
	if err != nil {
		return nil, err
	}
	w := &waiting{index: map[string]int{}, fixed: opts.Columns != nil, file: file, finish: finish}
	w.spool = bufio.NewWriterSize(record.Spooled(file), 256<<10)
	for _, name := range opts.Columns {
		if _, ok := w.index[name]; !ok {
			w.addColumn(name)
		}
	}
	return w, nil
}

func (w *waiting) addColumn(name string) int {
	name = strings.Clone(name)
	w.index[name], w.columns, w.types = len(w.columns), append(w.columns, name), append(w.types, parquetdoc.Type{})
	return len(w.columns) - 1
}

func (w *waiting) Write(row value.Value) error {
	for _, m := range row.Members() {
		i, ok := w.index[m.Key]
		if !ok && w.fixed {
			continue
		} else if !ok && len(w.columns) == maxColumns {
			return fault.New(fault.TooLarge, "the rows have more than %d fields among them; select some, or write JSON", maxColumns)
		} else if !ok {
			i = w.addColumn(m.Key)
		}
		w.types[i].See(m.Value)
	}
	w.row = value.AppendBinary(append(w.row[:0], 0, 0, 0, 0), row)
	binary.LittleEndian.PutUint32(w.row, uint32(len(w.row)-4))
	_, err := w.spool.Write(w.row)
	return err
}

func (w *waiting) Close() error {
	err := w.spool.Flush()
	if err == nil {
		err = w.finish(w)
	}
	return cmp.Or(err, w.file.Close())
}

// groups passes the rows to write, as many at a time as fit in memory.
func (w *waiting) groups(write func(rows []value.Value) error) error {
	in := bufio.NewReaderSize(io.NewSectionReader(w.file, 0, 1<<62), 256<<10)
	var rows []value.Value
	for held := 0; ; {
		var size [4]byte
		_, err := io.ReadFull(in, size[:])
		atEnd := err == io.EOF //nolint:errorlint // As readers return it.
		if len(rows) > 0 && (atEnd || held >= groupMemory) {
			if err := write(rows); err != nil {
				return err
			}
			rows, held = rows[:0], 0
		}
		if atEnd {
			return nil
		}
		stored := make([]byte, binary.LittleEndian.Uint32(size[:]))
		_, bodyErr := io.ReadFull(in, stored)
		row, decodeErr := value.DecodeBinary(value.Borrow(stored))
		if err := cmp.Or(err, bodyErr, decodeErr); err != nil {
			return err
		}
		rows, held = append(rows, row), held+len(stored)+memberMemory*(1+len(row.Members()))
	}
}
