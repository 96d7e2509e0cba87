package format

import (
	"bufio"
	"io"

	"github.com/basalt-db/basalt/internal/fault"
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
	if opts.Format != "json" {
		return nil, fault.New(fault.Invalid, "files are written as json, not %.40q", opts.Format)
	}
	return jsonWriter{bufio.NewWriter(w)}, nil
}

type jsonWriter struct{ w *bufio.Writer }

func (j jsonWriter) Write(row value.Value) error {
	_, err := j.w.Write(append(value.AppendJSON(j.w.AvailableBuffer(), row), '\n'))
	return err
}

func (j jsonWriter) Close() error { return j.w.Flush() }
