package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/calls"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/tabular"
)

func init() {
	commands["functions"] = command{
		summary: "The time that every function takes for a row",
		engines: "basalt,clickhouse,duckdb", docs: 1_000_000, run: timeFunctions,
		build: func(ctx context.Context, o options) (*suite.Suite, error) {
			return tabular.Arguments(ctx, o.Dir, o.docs, o.seed)
		},
	}
}

// timeFunctions always runs Basalt, and first, since a query's form depends on the type of the call's result.
func timeFunctions(ctx context.Context, o options, s *suite.Suite) error {
	manual, err := os.ReadFile("../docs/functions.md")
	if err != nil {
		return err
	}
	var own measure.Result
	err = withBasalt(ctx, o, s, func(basalt *engine.Basalt, loaded measure.Result) (err error) {
		for _, c := range calls.FromManual(string(manual)) {
			if o.queries.MatchString(c.Family + ": " + c.Name) {
				resultType := ""
				if rows, _, _ := basalt.Query(ctx, c.Probe(), nil); len(rows) > 0 { // A call that fails is reported when it is timed.
					resultType = fmt.Sprint(rows[0][0])
				}
				s.Queries = append(s.Queries, c.Query(resultType))
			}
		}
		own, err = measure.Queries(ctx, basalt, s, loaded)
		return err
	})
	if err != nil {
		return err
	}
	results := []measure.Result{own}
	for _, name := range slices.DeleteFunc(o.engines, func(name suite.Engine) bool { return name == suite.Basalt }) {
		peer, err := measure.Suite(ctx, s, name, o.Options)
		if err != nil {
			return err
		}
		// A peer has the same function only if it takes the call and gives the same answer.
		for query, runs := range peer.Runs {
			if len(own.Runs[query]) == 0 || answer.InOrder(own.Runs[query][0].Rows, runs[0].Rows) != nil {
				delete(peer.Runs, query)
			}
		}
		results = append(results, peer)
	}
	fmt.Print(report.PerRow(s, results))
	return errors.Join(own.Failed...)
}
