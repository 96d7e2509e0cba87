package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

func init() {
	commands["files"] = command{
		summary: "Loading TPC-H's lineitem from CSV and from Parquet, at a quarter of the size and at full size",
		engines: "basalt,clickhouse,duckdb", scale: 0.5, run: loadFiles,
		build: func(ctx context.Context, o options) (*suite.Suite, error) {
			return lineitem(ctx, o.Dir, o.scale, "csv")
		},
	}
}

const lineitemTable = `CREATE TABLE lineitem (l_orderkey Int64, l_partkey Int64, l_suppkey Int64, l_linenumber Int32,
	l_quantity Float64, l_extendedprice Float64, l_discount Float64, l_tax Float64,
	l_returnflag LowCardinality(String), l_linestatus LowCardinality(String), l_shipdate Date, l_commitdate Date, l_receiptdate Date,
	l_shipinstruct LowCardinality(String), l_shipmode LowCardinality(String), l_comment String)
	ENGINE = MergeTree ORDER BY (l_shipdate, l_orderkey) SETTINGS fsync_after_insert = 1`

const lineitemCheck = `SELECT l_shipmode AS m, COUNT(*) AS n, SUM(l_partkey) AS parts, MAX(l_extendedprice) AS price, MAX(l_comment) AS remark
	FROM lineitem WHERE l_shipdate < DATE '1995-01-01' GROUP BY 1 ORDER BY 1`

// lineitem returns the suite for one format, first having DuckDB write both files unless they are there.
func lineitem(ctx context.Context, dir string, scale float64, format string) (s *suite.Suite, err error) {
	folder := filepath.Join(dir, fmt.Sprintf("files-sf%g", scale))
	file := func(format string) string { return filepath.Join(folder, "lineitem."+format) }
	quoted := func(format string) string { return "'" + strings.ReplaceAll(file(format), "'", "''") + "'" }
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := os.Stat(file("parquet")); err != nil {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return nil, err
		}
		rows := `(SELECT * REPLACE (l_quantity::double AS l_quantity, l_extendedprice::double AS l_extendedprice,
			l_discount::double AS l_discount, l_tax::double AS l_tax) FROM lineitem)`
		script := fmt.Sprintf(`CALL dbgen(sf = %g); COPY %s TO %s; COPY %[2]s TO %[4]s (USE_TMP_FILE)`, scale, rows, quoted("csv"), quoted("parquet"))
		if _, err := db.ExecContext(ctx, script); err != nil {
			return nil, err
		}
	}
	table := suite.Table{Name: "lineitem", File: file(format)}
	err = db.QueryRowContext(ctx, `SELECT count(*) FROM `+quoted("parquet")).Scan(&table.Docs)
	reader := map[string]string{"csv": "SETTINGS input_format_csv_trim_whitespaces = 0 FORMAT CSVWithNames", "parquet": "FORMAT Parquet"}[format]
	return &suite.Suite{
		Key: fmt.Sprintf("files-sf%g-%s", scale, format), Tables: []suite.Table{table},
		Setup: map[suite.Engine]suite.Setup{
			suite.ClickHouse: {Load: []string{lineitemTable, `INSERT INTO lineitem FROM INFILE :file ` + reader}},
			suite.DuckDB:     {Load: []string{`CREATE TABLE lineitem AS FROM read_` + format + `(:file) ORDER BY l_shipdate, l_orderkey`, `CHECKPOINT`}},
		},
		Queries: []suite.Query{{
			Name: "check", Timed: make([]suite.Params, 1),
			SQL: map[suite.Engine]string{suite.Basalt: lineitemCheck, suite.ClickHouse: lineitemCheck, suite.DuckDB: lineitemCheck},
		}},
	}, err
}

func loadFiles(ctx context.Context, o options, _ *suite.Suite) error {
	fmt.Println("| Format | Rows | Engine | Seconds | Rows a second | On disk, MB | Peak heap, MiB | Peak resident, MiB |\n|---|--:|---|--:|--:|--:|--:|--:|")
	for _, format := range []string{"csv", "parquet"} {
		for _, scale := range []float64{o.scale / 4, o.scale} {
			s, err := lineitem(ctx, o.Dir, scale, format)
			if err != nil {
				return err
			}
			var results []measure.Result
			for _, name := range o.engines {
				r, err := measure.Suite(ctx, s, name, o.Options)
				if err != nil {
					return err
				}
				peaks, seconds := " | ", r.Load.Time.Seconds()
				if results = append(results, r); name == suite.Basalt {
					peaks = fmt.Sprintf("%d | %d", r.Load.PeakHeap>>20, r.Load.PeakRSS>>20)
				}
				fmt.Printf("| %s | %d | %s | %.2f | %.0f | %.1f | %s |\n", format, s.Docs(), name, seconds, float64(s.Docs())/seconds, float64(r.Load.Bytes)/1e6, peaks)
			}
			if err := measure.Check(s.Queries, results); err != nil {
				return err
			}
		}
	}
	return nil
}
