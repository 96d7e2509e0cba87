package formats

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/hamba/avro/v2/ocf"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/xuri/excelize/v2"
	"go.mongodb.org/mongo-driver/v2/bson"
)

type writer = func(io.Writer, iter.Seq[row]) error

func each(rows iter.Seq[row], write func(row) error) error {
	for r := range rows {
		if err := write(r); err != nil {
			return err
		}
	}
	return nil
}

// records writes what encode gives for each row, with text before, between and after them.
func records(before, between, after string, encode func(row) ([]byte, error)) writer {
	return func(w io.Writer, rows iter.Seq[row]) error {
		err := each(rows, func(r row) error {
			text := between
			if r.N == 0 {
				text = before
			}
			record, err := encode(r)
			if err == nil {
				_, err = w.Write(append([]byte(text), record...))
			}
			return err
		})
		_, failure := io.WriteString(w, after)
		return errors.Join(err, failure)
	}
}

func toJSON(r row) ([]byte, error) { return json.Marshal(r) }

var (
	jsonLines    = records("", "\n", "\n", toJSON)
	jsonArray    = records("[", ",\n", "]\n", toJSON)
	extendedJSON = records("", "\n", "\n", func(r row) ([]byte, error) { return bson.MarshalExtJSON(r, true, false) })
	bsonDump     = records("", "", "", func(r row) ([]byte, error) { return bson.Marshal(r) })
	xmlRows      = records("<rows>\n", "\n", "\n</rows>\n", func(r row) ([]byte, error) { return xml.Marshal(r) })
	geoJSON      = records(`{"type":"FeatureCollection","features":[`, ",\n", "]}\n", func(r row) ([]byte, error) {
		properties, err := toJSON(r)
		return fmt.Appendf(nil, `{"type":"Feature","geometry":{"type":"Point","coordinates":[%.4f,%.4f]},"properties":%s}`,
			float64(r.Buyer)/1e4, r.Amount/20, properties), err
	})
)

func separated(comma rune) writer {
	return func(w io.Writer, rows iter.Seq[row]) error {
		out := csv.NewWriter(w)
		out.Comma = comma
		line := func(cells []any) error {
			texts := make([]string, len(cells))
			for i, cell := range cells {
				texts[i] = fmt.Sprint(cell)
			}
			return out.Write(texts)
		}
		err := errors.Join(line(header), each(rows, func(r row) error { return line(r.cells()) }))
		out.Flush()
		return errors.Join(err, out.Error())
	}
}

const avroSchema = `{"type": "record", "name": "row", "fields": [{"name": "n", "type": "long"}, {"name": "buyer", "type": "long"},
	{"name": "units", "type": "long"}, {"name": "amount", "type": "double"}, {"name": "kind", "type": "string"},
	{"name": "city", "type": "string"}, {"name": "url", "type": "string"}, {"name": "note", "type": "string"}]}`

func avroWith(codec ocf.CodecName) writer {
	return func(w io.Writer, rows iter.Seq[row]) error {
		out, err := ocf.NewEncoder(avroSchema, w, ocf.WithCodec(codec), ocf.WithBlockLength(1000))
		if err != nil {
			return err
		}
		return errors.Join(each(rows, func(r row) error { return out.Encode(r) }), out.Close())
	}
}

func workbook(w io.Writer, rows iter.Seq[row]) error {
	book := excelize.NewFile()
	sheet, err := book.NewStreamWriter("Sheet1")
	if err != nil {
		return err
	}
	return errors.Join(sheet.SetRow("A1", header), each(rows, func(r row) error { return sheet.SetRow(fmt.Sprint("A", r.N+2), r.cells()) }),
		sheet.Flush(), book.Write(w), book.Close())
}

func gzipped(write writer) writer {
	return func(w io.Writer, rows iter.Seq[row]) error {
		packer := gzip.NewWriter(w)
		return errors.Join(write(packer, rows), packer.Close())
	}
}

func zstandard(write writer) writer {
	return func(w io.Writer, rows iter.Seq[row]) error {
		packer, err := zstd.NewWriter(w)
		if err != nil {
			return err
		}
		return errors.Join(write(packer, rows), packer.Close())
	}
}
