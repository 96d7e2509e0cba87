// Package tabular is the suites on flat tables: a web log and a star schema.
//
// A column is declared once, with its type and its formula. DuckDB computes the formulas from hashes of
// the row number and the seed, and writes each table as a Parquet file, which every engine loads.
package tabular

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// kind is a column's type in the peers' dialects.
type kind struct{ clickHouse, duckDB string }

var (
	int8s     = kind{"Int8", "TINYINT"}
	int16s    = kind{"Int16", "SMALLINT"}
	int32s    = kind{"Int32", "INTEGER"}
	int64s    = kind{"Int64", "BIGINT"}
	floats    = kind{"Float64", "DOUBLE"}
	texts     = kind{"String", "VARCHAR"}
	labels    = kind{"LowCardinality(String)", "VARCHAR"}
	dates     = kind{"Date", "DATE"}
	datetimes = kind{"DateTime('UTC')", "TIMESTAMP"}
)

type column struct {
	name string
	kind
	formula string
}

type table struct {
	name    string
	rows    int
	from    string // The relation that the formulas read. In it, numbers has the row numbers, as i.
	order   string // The peers' sort key.
	columns []column
}

// macros serve the formulas. A first argument h is a hash.
var macros = []string{
	`CREATE MACRO draw(x, salt) AS (hash(xor(hash(x), (salt * 1000003 + getvariable('seed'))::UBIGINT)) >> 1)::BIGINT`,
	`CREATE MACRO unit(h) AS (h & 16777215)::DOUBLE / 16777216`,
	// From 0 to n - 1: the small numbers more often, and by Zipf's law.
	`CREATE MACRO skewed(h, n) AS floor(n * unit(h) * unit(h) * unit(h))::BIGINT`,
	`CREATE MACRO zipf(h, n) AS floor(exp(unit(h) * ln(n + 1)))::BIGINT - 1`,
	`CREATE MACRO pick(h, choices) AS choices[1 + skewed(h, len(choices))]`,
	`CREATE MACRO any_of(h, choices) AS choices[1 + h % len(choices)]`,
	`CREATE MACRO chance(h, percent) AS (h & 1023) < percent * 10.24::DOUBLE`,
}

// build returns a suite without its queries, first generating its files under dir unless they are there.
func build(ctx context.Context, dir, name string, seed uint64, prelude []string, tables ...table) (*suite.Suite, error) {
	s := &suite.Suite{Key: fmt.Sprintf("%s-seed%d-%d", name, seed, tables[0].rows)}
	folder := filepath.Join(dir, s.Key, "files")
	var clickHouse, duckDB suite.Setup
	for _, t := range tables {
		s.Tables = append(s.Tables, suite.Table{Name: t.name, File: filepath.Join(folder, t.file()), Docs: t.rows})
		file := `concat(:folder, '/` + t.file() + `')`
		clickHouse.Load = append(clickHouse.Load,
			fmt.Sprintf(`CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY (%s) SETTINGS %s`,
				t.name, t.list(func(c column) string { return c.name + " " + c.clickHouse }), t.order, engine.ClickHouseDurable),
			fmt.Sprintf(`INSERT INTO %s SELECT * FROM file(%s, Parquet) SETTINGS schema_inference_make_columns_nullable = 0`, t.name, file))
		clickHouse.Tidy = append(clickHouse.Tidy, `OPTIMIZE TABLE `+t.name+` FINAL`)
		duckDB.Load = append(duckDB.Load, fmt.Sprintf(`CREATE TABLE %s AS FROM read_parquet(%s) ORDER BY %s`, t.name, file, t.order))
	}
	duckDB.Load = append(duckDB.Load, `CHECKPOINT`)
	duckDB.Warm = []string{`SET integer_division = true`}
	s.Setup = map[suite.Engine]suite.Setup{suite.ClickHouse: clickHouse, suite.DuckDB: duckDB}

	return s, engine.Once(folder, func(partial string) error {
		script := append([]string{fmt.Sprintf(`SET VARIABLE seed = %d`, seed%1000003)}, macros...)
		script = append(script, prelude...)
		files := suite.Params{}
		for _, t := range tables {
			files[t.name] = filepath.Join(partial, t.file())
			script = append(script, fmt.Sprintf(`COPY (WITH numbers AS NOT MATERIALIZED (FROM range(%d) t(i)) SELECT %s FROM %s) TO :%s`,
				t.rows, t.list(func(c column) string { return fmt.Sprintf("(%s)::%s AS %s", c.formula, c.duckDB, c.name) }), t.from, t.name))
		}
		return engine.Script(ctx, files, script...)
	})
}

func (t table) file() string { return t.name + ".parquet" }

func (t table) list(item func(column) string) string {
	var items []string
	for _, c := range t.columns {
		items = append(items, item(c))
	}
	return strings.Join(items, ", ")
}

// question is a query in Basalt's dialect. Its order leaves no tie between rows that differ.
type question struct{ name, sql string }

// forClickHouse respells what means something else there.
var forClickHouse = strings.NewReplacer("LENGTH(", "lengthUTF8(", "SPLIT_PART(url, '/', 4)", "splitByChar('/', url, 4)[4]")

func queries(class suite.Class, questions []question) (out []suite.Query) {
	for _, q := range questions {
		out = append(out, suite.Repeated(suite.Query{
			Name: q.name, Class: class,
			SQL: map[suite.Engine]string{suite.Basalt: q.sql, suite.DuckDB: q.sql, suite.ClickHouse: forClickHouse.Replace(q.sql)},
		}))
	}
	return out
}
