package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// transformations keep nearly all of the data, so that they cannot win by storing less. The first is the baseline.
var transformations = []struct{ name, sql string }{
	{"none", ""},
	{"compute and rename", `SELECT * EXCEPT (campaign), campaign AS drive, status / 100 AS class, UPPER(_input.geo.country) AS country FROM _input`},
	{"filter", `SELECT * FROM _input WHERE status <> 500`},
}

func init() {
	commands["transform"] = command{
		summary: "Loading with and without an ingest transformation",
		engines: "basalt", docs: 500_000, build: buildEvents, run: transformed,
	}
}

// transformed loads the events under each transformation in turn, three times, and reports the medians.
func transformed(ctx context.Context, o options, s *suite.Suite) error {
	const rounds = 3
	table, empty := s.Tables[0], *s
	empty.Key, empty.Tables, empty.Queries = s.Key+"-transform", nil, nil
	return measure.With(ctx, &empty, suite.Basalt, o.Options, func(e engine.Engine, _ measure.Result) error {
		b, times := e.(*engine.Basalt), make([][]time.Duration, len(transformations))
		for i := range rounds * len(transformations) {
			which := i % len(transformations)
			with := "field_mapping_query = '" + strings.ReplaceAll(transformations[which].sql, "'", "''") + "'"
			if _, _, err := b.Query(ctx, "CREATE COLLECTION "+table.Name+" WITH ("+with+")", nil); err != nil {
				return err
			}
			start := time.Now()
			if err := b.LoadFile(ctx, table); err != nil {
				return err
			} else if err := b.Settle(ctx); err != nil {
				return err
			}
			times[which] = append(times[which], time.Since(start))
			if _, _, err := b.Query(ctx, "DROP COLLECTION "+table.Name, nil); err != nil {
				return err
			}
		}
		fmt.Println("| Transformation | Documents a second | Speed against none |\n|---|--:|--:|")
		for i, t := range transformations {
			slices.Sort(times[i])
			median := times[i][rounds/2].Seconds()
			fmt.Printf("| %s | %.0f | %.0f%% |\n", t.name, float64(s.Docs())/median, 100*times[0][rounds/2].Seconds()/median)
		}
		return nil
	})
}
