// Package tpc is the suites derived from TPC-H and TPC-DS. DuckDB supplies the data and the texts.
package tpc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Benchmark is one of DuckDB's extensions.
type Benchmark struct{ name, title, generator string }

// The benchmarks.
var (
	H  = Benchmark{"tpch", "TPC-H", "dbgen"}
	DS = Benchmark{"tpcds", "TPC-DS", "dsdgen"}
)

// New returns the suite, first generating its files under dir unless they are there.
func (b Benchmark) New(ctx context.Context, dir string, scale float64) (*suite.Suite, error) {
	s := &suite.Suite{Key: fmt.Sprintf("%s-sf%g", b.name, scale)}
	folder := filepath.Join(dir, s.Key, "files")
	var err error
	s.Tables, err = engine.Generate(ctx, folder, fmt.Sprintf(`CALL %s(sf = %g)`, b.generator, scale),
		fmt.Sprintf(`COPY (SELECT query_nr AS Number, query AS Text FROM %s_queries() ORDER BY 1) TO :queries (FORMAT json, ARRAY)`, b.name))
	if err != nil {
		return nil, err
	}
	setup := engine.Import
	// The standard's integer division truncates, as Basalt's does.
	setup.Warm = []string{`SET integer_division = true`}
	s.Setup = map[suite.Engine]suite.Setup{suite.DuckDB: setup}
	if b == H {
		s.Setup[suite.ClickHouse] = clickHouseSetup()
	}

	list, err := os.ReadFile(filepath.Join(folder, engine.QueriesFile))
	if err != nil {
		return nil, err
	}
	var queries []struct {
		Number int
		Text   string
	}
	err = json.Unmarshal(list, &queries)
	for _, q := range queries {
		texts := map[suite.Engine]string{suite.Basalt: q.Text, suite.DuckDB: q.Text}
		if b == H {
			texts[suite.ClickHouse] = cmp.Or(clickHouseTexts[q.Number], q.Text)
		}
		s.Queries = append(s.Queries, suite.Repeated(suite.Query{Name: fmt.Sprintf("q%02d", q.Number), Class: suite.Class(b.title), SQL: texts}))
	}
	return s, err
}
