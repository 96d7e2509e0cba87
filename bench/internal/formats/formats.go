// Package formats writes the same flat rows in every file format and compression that Basalt reads.
package formats

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/prose"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Format is one kind of file.
type Format struct {
	File       string // Its name, which tells the format and the compression.
	write      func(io.Writer, iter.Seq[row]) error
	codec      string // Of Parquet, which DuckDB makes from the CSV that write gives.
	clickHouse string // Its name for the format, if it reads that.
	duckDB     string // Its function for the format, likewise.
}

// All lists them.
var All = []Format{
	{File: "lines.json", write: jsonLines, clickHouse: "JSONEachRow", duckDB: "read_json"},
	{File: "lines.json.gz", write: gzipped(jsonLines), clickHouse: "JSONEachRow", duckDB: "read_json"},
	{File: "lines.json.zst", write: zstandard(jsonLines), clickHouse: "JSONEachRow", duckDB: "read_json"},
	{File: "lines.json.bz2", write: bzipped(jsonLines)},
	{File: "array.json", write: jsonArray, clickHouse: "JSONEachRow", duckDB: "read_json"},
	{File: "extended.json", write: extendedJSON},
	{File: "features.geojson", write: geoJSON},
	{File: "rows.csv", write: separated(','), clickHouse: "CSVWithNames", duckDB: "read_csv"},
	{File: "rows.csv.gz", write: gzipped(separated(',')), clickHouse: "CSVWithNames", duckDB: "read_csv"},
	{File: "rows.tsv", write: separated('\t'), clickHouse: "TSVWithNames", duckDB: "read_csv"},
	{File: "snappy.parquet", write: separated(','), codec: "snappy", clickHouse: "Parquet", duckDB: "read_parquet"},
	{File: "zstd.parquet", write: separated(','), codec: "zstd", clickHouse: "Parquet", duckDB: "read_parquet"},
	{File: "gzip.parquet", write: separated(','), codec: "gzip", clickHouse: "Parquet", duckDB: "read_parquet"},
	{File: "plain.avro", write: avroWith("null"), clickHouse: "Avro"},
	{File: "deflate.avro", write: avroWith("deflate"), clickHouse: "Avro"},
	{File: "snappy.avro", write: avroWith("snappy"), clickHouse: "Avro"},
	{File: "dump.bson", write: bsonDump, clickHouse: "BSONEachRow"},
	{File: "rows.xml", write: xmlRows},
	{File: "sheet.xlsx", write: workbook},
}

type row struct {
	N      int64   `json:"n" xml:"n" avro:"n" bson:"n"`
	Buyer  int64   `json:"buyer" xml:"buyer" avro:"buyer" bson:"buyer"`
	Units  int64   `json:"units" xml:"units" avro:"units" bson:"units"`
	Amount float64 `json:"amount" xml:"amount" avro:"amount" bson:"amount"`
	Kind   string  `json:"kind" xml:"kind" avro:"kind" bson:"kind"`
	City   string  `json:"city" xml:"city" avro:"city" bson:"city"`
	URL    string  `json:"url" xml:"url" avro:"url" bson:"url"`
	Note   string  `json:"note" xml:"note" avro:"note" bson:"note"`
}

var header = []any{"n", "buyer", "units", "amount", "kind", "city", "url", "note"}

func (r row) cells() []any {
	return []any{r.N, r.Buyer, r.Units, r.Amount, r.Kind, r.City, r.URL, r.Note}
}

func rows(n int, seed uint64) iter.Seq[row] {
	return func(yield func(row) bool) {
		random := rand.New(rand.NewPCG(seed, 6))
		word := func(among float64) string { return prose.Between(random, 1, among) }
		for i := range int64(n) {
			if !yield(row{
				i, random.Int64N(1_000_000), 1 + random.Int64N(20), float64(random.IntN(100_000)) / 100, word(8), word(3000),
				"https://example.com/" + word(100) + "/" + word(1e7), strings.Join([]string{word(5e4), word(5e4), word(5e4), word(5e4)}, " "),
			}) {
				return
			}
		}
	}
}

// Suite returns the loading of the format, first writing its file under dir unless it is there. Its one query checks the rows.
func (f Format) Suite(ctx context.Context, dir string, docs int, seed uint64) (*suite.Suite, error) {
	s := &suite.Suite{Key: fmt.Sprintf("formats-seed%d-%d/%s", seed, docs, f.File), Setup: map[suite.Engine]suite.Setup{}}
	folder := filepath.Join(dir, s.Key, "files")
	s.Tables = []suite.Table{{Name: "orders", File: filepath.Join(folder, f.File), Docs: docs}}
	if f.clickHouse != "" {
		s.Setup[suite.ClickHouse] = suite.Setup{Load: []string{
			`CREATE TABLE orders (n Int64, buyer Int64, units Int64, amount Float64, kind LowCardinality(String), city LowCardinality(String),
				url String, note String) ENGINE = MergeTree ORDER BY n SETTINGS ` + engine.ClickHouseDurable,
			`INSERT INTO orders FROM INFILE :file FORMAT ` + f.clickHouse,
		}}
	}
	if f.duckDB != "" {
		s.Setup[suite.DuckDB] = suite.Setup{Load: []string{`CREATE TABLE orders AS FROM ` + f.duckDB + `(:file)`, `CHECKPOINT`}}
	}
	from := "orders"
	if strings.HasSuffix(f.File, ".geojson") {
		from = "(SELECT o.properties.* FROM orders o) t"
	}
	check := `SELECT SUM(CAST(buyer AS BIGINT)) AS buyers, MAX(CAST(amount AS DOUBLE PRECISION)) AS most, SUM(LENGTH(note)) AS notes, MAX(url) AS u FROM ` + from
	s.Queries = []suite.Query{{
		Name: "check", Timed: make([]suite.Params, 1),
		SQL: map[suite.Engine]string{suite.Basalt: check, suite.ClickHouse: check, suite.DuckDB: check},
	}}
	return s, engine.Once(folder, func(partial string) error { return f.create(ctx, filepath.Join(partial, f.File), rows(docs, seed)) })
}

func (f Format) create(ctx context.Context, path string, rows iter.Seq[row]) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	if err := cmp.Or(f.write(w, rows), w.Flush(), file.Close()); err != nil || f.codec == "" {
		return err
	}
	return engine.Script(ctx, suite.Params{"file": path}, `CREATE TABLE t AS FROM read_csv(:file)`, `COPY t TO :file (FORMAT parquet, COMPRESSION `+f.codec+`)`)
}

// bzipped runs the program bzip2, since Go only reads that format.
func bzipped(write writer) writer {
	return func(w io.Writer, rows iter.Seq[row]) error {
		cmd := exec.Command("bzip2")
		cmd.Stdout = w
		in, err := cmd.StdinPipe()
		if err := cmp.Or(err, cmd.Start()); err != nil {
			return err
		}
		return errors.Join(write(in, rows), in.Close(), cmd.Wait())
	}
}
