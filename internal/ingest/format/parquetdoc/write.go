package parquetdoc

import (
	"cmp"
	"io"
	"math/big"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/basalt-db/basalt/internal/value"
)

// A Type is the narrowest that holds all the values it has seen. The zero Type has seen none.
type Type struct {
	kinds        uint32
	whole, scale int  // The most digits before and after the point.
	wideInt      bool // Some int is not exact as a float.
}

// See widens the type to hold v.
func (t *Type) See(v value.Value) {
	if v.IsNull() {
		return
	}
	switch t.kinds |= 1 << v.Kind(); v.Kind() {
	case value.Int:
		t.whole, t.wideInt = max(t.whole, 19), t.wideInt || v.Word() > 1<<53 || v.Word() < -1<<53
	case value.Decimal:
		t.whole, t.scale = max(t.whole, v.Dec().WholeDigits()), max(t.scale, v.Dec().Scale())
	}
}

// kind returns undefined if only JSON holds all the values.
func (t *Type) kind() value.Kind {
	switch {
	case t.kinds == 0:
		return value.String
	case t.kinds == 1<<value.Int|1<<value.Float && !t.wideInt:
		return value.Float
	case t.kinds&^(1<<value.Int) == 1<<value.Decimal && t.whole+t.scale <= value.DecimalDigits:
		return value.Decimal
	}
	for _, kind := range [...]value.Kind{
		value.Bool, value.Int, value.Float, value.String, value.Bytes, value.Date, value.Time, value.Datetime, value.Timestamp,
	} {
		if t.kinds == 1<<kind {
			return kind
		}
	}
	return value.Undefined
}

const decimalBytes = 16

func (t *Type) node(name string) (schema.Node, error) {
	var logical schema.LogicalType = schema.NoLogicalType{}
	physical, length := parquet.Types.Int64, -1
	switch kind := t.kind(); kind {
	case value.Bool:
		physical = parquet.Types.Boolean
	case value.Float:
		physical = parquet.Types.Double
	case value.Decimal:
		physical, length = parquet.Types.FixedLenByteArray, decimalBytes
		logical = schema.NewDecimalLogicalType(value.DecimalDigits, int32(t.scale))
	case value.String:
		physical, logical = parquet.Types.ByteArray, schema.StringLogicalType{}
	case value.Bytes:
		physical = parquet.Types.ByteArray
	case value.Date:
		physical, logical = parquet.Types.Int32, schema.DateLogicalType{}
	case value.Time:
		logical = schema.NewTimeLogicalType(false, schema.TimeUnitMicros)
	case value.Datetime, value.Timestamp:
		logical = schema.NewTimestampLogicalType(kind == value.Timestamp, schema.TimeUnitMicros)
	case value.Undefined:
		physical, logical = parquet.Types.ByteArray, schema.JSONLogicalType{}
	}
	return schema.NewPrimitiveNodeLogical(name, parquet.Repetitions.Optional, logical, physical, length, -1)
}

// Writer writes a file whose types are known beforehand.
type Writer struct {
	file  *file.Writer
	types []Type
}

// NewWriter starts a file of these columns, of which there must be at least one.
func NewWriter(w io.Writer, names []string, types []Type) (*Writer, error) {
	fields := make(schema.FieldList, len(names))
	for i, name := range names {
		var err error
		if fields[i], err = types[i].node(name); err != nil {
			return nil, err
		}
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1)
	if err != nil {
		return nil, err
	}
	props := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy))
	f, err := file.NewParquetWriterWithError(struct{ io.Writer }{w}, root, file.WithWriterProps(props)) // It would close w.
	return &Writer{f, types}, err
}

// WriteGroup writes a row group. Cell returns its values, a column at a time.
func (w *Writer) WriteGroup(rows int, cell func(row, column int) value.Value) error {
	group, err := w.file.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	values, defs := make([]value.Value, 0, rows), make([]int16, rows)
	for i := range w.types {
		values = values[:0]
		for row := range rows {
			if v := cell(row, i); v.IsNull() {
				defs[row] = 0
			} else {
				defs[row], values = 1, append(values, v)
			}
		}
		out, err := group.NextColumn()
		if err == nil {
			err = cmp.Or(w.types[i].write(out, values, defs), out.Close())
		}
		if err != nil {
			return err
		}
	}
	return group.Close()
}

func writeAs[T any](write func([]T, []int16, []int16) (int64, error), values []value.Value, defs []int16, convert func(value.Value) T) error {
	converted := make([]T, len(values))
	for i, v := range values {
		converted[i] = convert(v)
	}
	_, err := write(converted, defs, nil)
	return err
}

func (t *Type) write(out file.ColumnChunkWriter, values []value.Value, defs []int16) error {
	switch out := out.(type) {
	case *file.BooleanColumnChunkWriter:
		return writeAs(out.WriteBatch, values, defs, value.Value.Bool)
	case *file.Int32ColumnChunkWriter:
		return writeAs(out.WriteBatch, values, defs, func(v value.Value) int32 { return int32(v.Word()) })
	case *file.Int64ColumnChunkWriter:
		return writeAs(out.WriteBatch, values, defs, value.Value.Word)
	case *file.Float64ColumnChunkWriter:
		return writeAs(out.WriteBatch, values, defs, func(v value.Value) float64 {
			f, _ := v.AsFloat()
			return f
		})
	case *file.FixedLenByteArrayColumnChunkWriter:
		return writeAs(out.WriteBatch, values, defs, t.unscaled)
	}
	asJSON := t.kind() == value.Undefined
	return writeAs(out.(*file.ByteArrayColumnChunkWriter).WriteBatch, values, defs, func(v value.Value) parquet.ByteArray {
		if asJSON {
			return value.AppendJSON(nil, v)
		}
		return []byte(v.Text())
	})
}

var wrapAround = new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes)

// unscaled returns a number at the column's scale, in two's complement.
func (t *Type) unscaled(v value.Value) parquet.FixedLenByteArray {
	d, _ := v.AsDec()
	n, _ := new(big.Int).SetString(strings.Replace(d.String(), ".", "", 1)+strings.Repeat("0", t.scale-d.Scale()), 10)
	return n.Mod(n, wrapAround).FillBytes(make([]byte, decimalBytes))
}

// Close writes the footer.
func (w *Writer) Close() error { return w.file.Close() }
