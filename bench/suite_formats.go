package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/basalt-db/basalt/bench/internal/formats"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

func init() {
	commands["formats"] = command{
		summary: "Loading the same rows from every file format and compression",
		engines: "basalt,clickhouse,duckdb", docs: 1_000_000, run: loadFormats,
		build: func(ctx context.Context, o options) (*suite.Suite, error) {
			s, err := formats.All[0].Suite(ctx, o.Dir, o.docs, o.seed)
			s.Queries = nil // --queries chooses among the files.
			return s, err
		},
	}
}

func loadFormats(ctx context.Context, o options, first *suite.Suite) error {
	table := report.NewFigures("File", "Size (MB)", "Basalt (/s)", "ClickHouse (/s)", "DuckDB (/s)", "Speed-up on the best (×)",
		"Basalt on disk (MB)", "ClickHouse on disk (MB)", "DuckDB on disk (MB)")
	order := []suite.Engine{suite.Basalt, suite.ClickHouse, suite.DuckDB}
	var all []measure.Result
	var problems []error
	for _, f := range formats.All {
		if !o.queries.MatchString(f.File) {
			continue
		}
		s, err := f.Suite(ctx, o.Dir, o.docs, o.seed)
		if err != nil {
			return err
		}
		info, err := os.Stat(s.Tables[0].File)
		if err != nil {
			return err
		}
		rates, sizes, best := slices.Repeat([]float64{math.NaN()}, len(order)), slices.Repeat([]float64{math.NaN()}, len(order)), math.NaN()
		for _, name := range o.engines {
			if _, reads := s.Setup[name]; !reads && name != suite.Basalt {
				continue
			}
			r, err := measure.Suite(ctx, s, name, o.Options)
			if err != nil {
				return fmt.Errorf("%s: %w", f.File, err)
			}
			at := slices.Index(order, name)
			rates[at], sizes[at] = float64(o.docs)/r.Load.Time.Seconds(), float64(r.Load.Bytes)/1e6
			if name != suite.Basalt && (math.IsNaN(best) || rates[at] > best) {
				best = rates[at]
			}
			// Every file has the same rows, so all answers must be the first one.
			all = append(all, r)
			if err := measure.Check(s.Queries, []measure.Result{all[0], r}); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", f.File, err))
			}
		}
		table.Add(f.File, slices.Concat([]float64{float64(info.Size()) / 1e6}, rates, []float64{rates[0] / best}, sizes)...)
	}
	fmt.Printf("%s\n%s", report.Heading(first, all[:min(len(all), len(o.engines))]...), table)
	return errors.Join(problems...)
}
