package main

import (
	"context"

	"github.com/basalt-db/basalt/bench/internal/events"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/zones"
)

func init() {
	commands["lambdas"] = command{
		summary: "Lambdas over arrays against the same queries by UNNEST",
		engines: "basalt", docs: eventDocs, build: eventsWith(events.Lambdas),
	}
	commands["filters"] = command{
		summary: "Selective queries with a further filter, swept over its selectivity",
		engines: "basalt,duckdb", docs: eventDocs, build: eventsWith(events.Filters),
	}
	commands["zones"] = command{
		summary: "Monthly spending in each customer's time zone",
		engines: "basalt,duckdb", docs: eventDocs,
		build: func(ctx context.Context, o options) (*suite.Suite, error) {
			return zones.New(ctx, o.Dir, o.docs, o.seed)
		},
	}
}
