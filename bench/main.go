// Command bench runs the same queries on Basalt, ClickHouse, DuckDB and PostgreSQL, checks that
// the answers agree, and prints a Markdown report. See docs/benchmarks.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/events"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// growthFactor is how many times larger the second data set of --growth is than the first.
const growthFactor = 5

func main() {
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	o, err := parseOptions(os.Args[1:])
	if err != nil {
		return err
	}
	if err := ownFolder(o.Cache); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	s, err := o.suite(ctx, o.docs)
	if err != nil {
		return err
	}
	if o.generateOnly {
		fmt.Println(s.File)
		return nil
	}
	if o.Basalt == "" && (o.growth || slices.Contains(o.engines, suite.Basalt)) {
		log.Print("building basalt")
		if o.Basalt, err = engine.BuildBasalt(ctx, "..", o.Dir); err != nil {
			return err
		}
	}
	if o.growth {
		return growth(ctx, o, s)
	}
	return compare(ctx, o, s)
}

// suite returns the workload at the given size, with only the chosen queries.
func (o options) suite(ctx context.Context, docs int) (*suite.Suite, error) {
	s, err := events.New(ctx, o.Dir, docs, o.seed)
	if err != nil {
		return nil, err
	}
	s.Queries = slices.DeleteFunc(s.Queries, func(q suite.Query) bool {
		return !o.queries.MatchString(q.Name) || o.growth && !q.Needle
	})
	if len(s.Queries) == 0 {
		return nil, fmt.Errorf("--queries %q matches no query", o.queries)
	}
	return s, nil
}

func compare(ctx context.Context, o options, s *suite.Suite) error {
	var results []measure.Result
	for _, name := range o.engines {
		result, err := measure.Suite(ctx, s, name, o.Options)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		results = append(results, result)
	}
	fmt.Print(report.Comparison(s, results))
	if err := measure.Check(s.Queries, results); err != nil {
		fmt.Println("\n**This run failed: a query returned an error, or the answers differ.**")
		return err
	}
	if len(results) > 1 {
		fmt.Println("\nThe engines' answers agree.")
	}
	return nil
}

func growth(ctx context.Context, o options, large *suite.Suite) error {
	small, err := o.suite(ctx, large.Docs/growthFactor)
	if err != nil {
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
	fmt.Print(report.Growth(small, large, onSmall, onLarge))
	return errors.Join(slices.Concat(onSmall.Failed, onLarge.Failed)...)
}
