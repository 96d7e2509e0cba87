package format

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// A column of JSON has nulls of two origins, which must stay in their rows.
func TestParquetJSONWithNulls(t *testing.T) {
	column := must(schema.NewPrimitiveNodeLogical("j", parquet.Repetitions.Optional, schema.JSONLogicalType{}, parquet.Types.ByteArray, -1, -1))
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, must(schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{column}, -1)))
	group := must(w.AppendRowGroupChecked())
	values := must(group.NextColumn()).(*file.ByteArrayColumnChunkWriter)
	must(values.WriteBatch([]parquet.ByteArray{[]byte("1"), []byte("null"), []byte("[2]"), []byte("null")}, []int16{0, 1, 1, 0, 1, 1, 0}, nil))
	must(0, values.Close())
	must(0, group.Close())
	must(0, w.Close())
	expect(t, "x.parquet", out.String(), "", "{j:null} {j:1} {j:null} {j:null} {j:[2]} {j:null} {j:null}")
}
