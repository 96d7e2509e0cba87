package main

import (
	"context"
	"fmt"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/tpc"
)

func init() {
	commands["tpch"] = command{
		summary: "TPC-H's 22 queries, timed and checked against ClickHouse and DuckDB",
		engines: "basalt,clickhouse,duckdb", scale: 1,
		build: func(ctx context.Context, o options) (*suite.Suite, error) { return tpc.H.New(ctx, o.Dir, o.scale) },
	}
	commands["tpcds"] = command{
		summary: "TPC-DS's 99 queries, checked against DuckDB",
		engines: "basalt,duckdb", scale: 0.1, run: checkTPC,
		build: func(ctx context.Context, o options) (*suite.Suite, error) { return tpc.DS.New(ctx, o.Dir, o.scale) },
	}
}

func checkTPC(ctx context.Context, o options, s *suite.Suite) error {
	return beside(ctx, o, s, func(basalt, duck engine.Engine) error {
		failed, empty := 0, 0
		for _, q := range s.Queries {
			outcome, err := tpc.Check(ctx, basalt, duck, q.SQL[suite.Basalt])
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case err != nil:
				failed++
				fmt.Printf("- %s **fails**: %v\n", q.Name, err)
				continue
			case outcome.Rows == 0:
				empty++
			}
			fmt.Printf("- %s: %d rows; Basalt %v, DuckDB %v\n", q.Name, outcome.Rows, outcome.Basalt, outcome.DuckDB)
		}
		fmt.Printf("\n%d of %d queries give DuckDB's answer; %d of those have no rows.\n", len(s.Queries)-failed, len(s.Queries), empty)
		if failed > 0 {
			return fmt.Errorf("%d queries failed", failed)
		}
		return nil
	})
}
