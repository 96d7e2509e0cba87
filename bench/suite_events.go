package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/basalt-db/basalt/bench/internal/events"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	allEngines = "basalt,clickhouse,duckdb,postgres"
	eventDocs  = 5_000_000
	// growthFactor is how many times larger growth's second data set is than its first.
	growthFactor = 5
)

func init() {
	commands["events"] = command{
		summary: "Selective queries, scans and loading, on nested web events (the default)",
		engines: allEngines + ",opensearch", docs: eventDocs, build: buildEvents,
	}
	commands["growth"] = command{
		summary: "Basalt's needles at a fifth of the size and at full size",
		engines: "basalt", docs: eventDocs, build: buildNeedles, run: growth,
	}
}

var buildEvents = eventsWith(events.Standard)

func eventsWith(set events.Set) func(context.Context, options) (*suite.Suite, error) {
	return func(ctx context.Context, o options) (*suite.Suite, error) {
		return events.New(ctx, o.Dir, o.docs, o.seed, set)
	}
}

func buildNeedles(ctx context.Context, o options) (*suite.Suite, error) {
	s, err := buildEvents(ctx, o)
	if err == nil {
		s.Queries = slices.DeleteFunc(s.Queries, func(q suite.Query) bool { return !q.Needle })
	}
	return s, err
}

func growth(ctx context.Context, o options, large *suite.Suite) error {
	o.docs /= growthFactor
	small, err := buildNeedles(ctx, o)
	if err != nil {
		return err
	}
	if err := o.choose(small); err != nil {
		return err
	}
	onSmall, err := measure.Suite(ctx, small, suite.Basalt, o.Options)
	if err != nil {
		return err
	}
	onLarge, err := measure.Suite(ctx, large, suite.Basalt, o.Options)
	if err != nil {
		return err
	}
	fmt.Print(report.Change(large, [2]string{fmt.Sprint(small.Docs(), " documents"), fmt.Sprint(large.Docs(), " documents")}, onSmall, onLarge))
	return errors.Join(slices.Concat(onSmall.Failed, onLarge.Failed)...)
}
