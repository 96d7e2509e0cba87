package main

import (
	"context"

	"github.com/basalt-db/basalt/bench/internal/nested"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/tabular"
)

func init() {
	commands["weblog"] = scans("40 queries on a flat web log of 100 columns", tabular.Weblog)
	commands["star"] = scans("13 queries on a star schema", tabular.Star)
	commands["nested"] = scans("Scans and selective queries on deep, irregular JSON", nested.New)
}

func scans(summary string, build func(ctx context.Context, dir string, docs int, seed uint64) (*suite.Suite, error)) command {
	return command{
		summary: summary, engines: "basalt,clickhouse,duckdb", docs: 10_000_000,
		build: func(ctx context.Context, o options) (*suite.Suite, error) { return build(ctx, o.Dir, o.docs, o.seed) },
	}
}
