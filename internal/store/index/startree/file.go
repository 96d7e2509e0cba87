package startree

import (
	"encoding/binary"
	"errors"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// A file is a stream of unsigned varints, packed arrays, and values in binary form after their lengths:
//
//	why there is no tree, which then ends the file, or null
//	the numbers of rows and of cells
//	for each key: the key of that level, the number of its values, the values, and each cell's code
//	for each column of states: 1 and its only value, or the number of cells and a value for each
//	starts, members and cellOf

// Build returns the file of a segment's tree. If a tree would not pay, or an expression fails for some row, the file
// holds only the reason, and queries scan the segment. pace is called between small steps, and can end the work.
func (x *Index) Build(table *segment.Table, pace func() error) ([]byte, error) {
	c, err := x.gather(table, 0, table.Rows(), pace)
	why := "the aggregates' states are too large"
	switch {
	case errors.Is(err, errTooManyGroups):
		why = err.Error()
	case err != nil && fault.KindOf(err) == fault.Query: // Its message could quote a document.
		why = "a key or an aggregate fails for some document"
	case err != nil:
		return nil, err
	default:
		if file := c.encode(); int64(len(file)) <= max(table.Size()/sizeShare, smallFile) {
			return file, nil
		}
	}
	var e encoder
	e.value(value.NewString(why))
	return e.file, nil
}

// Measure returns the number of cells in a segment's tree and the bytes of its file, or false if it would have none.
func (x *Index) Measure(table *segment.Table, pace func() error) (cells, bytes int, ok bool) {
	c, err := x.gather(table, 0, table.Rows(), pace)
	if err != nil {
		return 0, 0, false
	}
	return c.count(), len(c.encode()), true
}

type encoder struct{ file, scratch []byte }

func (e *encoder) number(n int) { e.file = binary.AppendUvarint(e.file, uint64(n)) }

func (e *encoder) value(x value.Value) {
	e.scratch = value.AppendBinary(e.scratch[:0], x)
	e.number(len(e.scratch))
	e.file = append(e.file, e.scratch...)
}

func (c *cells) encode() []byte {
	var e encoder
	e.value(value.NewNull())
	e.number(c.rows)
	e.number(c.count())
	for k, values := range c.values {
		e.number(c.split[k])
		e.number(len(values))
		for _, x := range values {
			e.value(x)
		}
		e.file = kernel.Pack(e.file, c.codes[k], widthFor(len(values)))
	}
	for i := range c.states {
		n := c.count()
		if c.states[i].Const {
			n = 1
		}
		e.number(n)
		for row := range n {
			e.value(c.states[i].Value(row))
		}
	}
	return append(append(kernel.Pack(e.file, c.starts, widthFor(c.rows)), c.members...), c.cellOf...)
}

// decoder is the rest of a file. It panics if that is damaged.
type decoder []byte

func (d *decoder) take(n int) (taken []byte) {
	taken, *d = (*d)[:n], (*d)[n:]
	return taken
}

func (d *decoder) number() int {
	n, size := binary.Uvarint(*d)
	d.take(size)
	return int(n)
}

func (d *decoder) value() value.Value {
	encoded := d.take(d.number())
	if value.Kind(encoded[0]) == value.Undefined {
		return value.Value{}
	}
	x, err := value.DecodeBinary(value.Borrow(encoded))
	if err != nil {
		panic(err)
	}
	return x.Clone()
}

func (d *decoder) packed(n, limit int) []byte { return d.take(kernel.PackedSize(n, widthFor(limit))) }

func (d *decoder) numbers(n, limit int) []uint32 {
	numbers := make([]uint32, n)
	kernel.Unpack32(numbers, d.packed(n, limit), 0, widthFor(limit))
	return numbers
}

// Open returns the tree in a file that Build made, and whose checksum is right. The tree borrows the file.
func (x *Index) Open(file []byte) (t *Tree, err error) {
	err = fault.Guard(func() error {
		d := decoder(file)
		if why := d.value(); !why.IsNull() {
			t = &Tree{Declined: why.Text()}
			return nil
		}
		c := &cells{records{states: make([]vector.Vector, x.offsets[len(x.Calls)])}, run{rows: d.number()}}
		count := d.number()
		for range x.Keys {
			c.split = append(c.split, d.number())
			values := make([]value.Value, d.number())
			for i := range values {
				values[i] = d.value()
			}
			c.values, c.codes = append(c.values, values), append(c.codes, d.numbers(count, len(values)))
		}
		for i := range c.states {
			n := d.number()
			c.states[i].SetConst(d.value(), count)
			for row := 1; row < n; row++ {
				store(&c.states[i], row, d.value())
			}
		}
		c.starts, c.members, c.cellOf = d.numbers(count+1, c.rows), d.packed(c.rows, c.rows), d.packed(c.rows, count)
		t = x.plant(c)
		return nil
	})
	if err != nil {
		return nil, fault.New(fault.Corrupt, "an aggregating index is damaged: %v", err)
	}
	return t, nil
}
