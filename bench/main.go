// Command bench runs suites of queries and writes on Basalt and its peers, checks that the answers
// agree, and prints a Markdown report. See docs/benchmarks.md.
//
// Each suite_*.go file adds its suites to commands.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// command is a suite as the command line knows it.
type command struct {
	summary string
	engines string              // Those that it can run, separated by commas.
	docs    int                 // The default size, if that is a number of documents.
	scale   float64             // The default size, if that is a scale factor.
	flags   func(*flag.FlagSet) // Adds its own; may be nil.
	build   func(context.Context, options) (*suite.Suite, error)
	run     func(context.Context, options, *suite.Suite) error // Nil to compare the engines on the queries.
}

var commands = map[string]command{}

func main() {
	log.SetFlags(log.Ltime)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	name := "events"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	c, ok := commands[name]
	if !ok {
		return fmt.Errorf("there is no suite %q\n%s", name, usage())
	}
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintf(os.Stderr, "%s\nFlags of %s:\n", usage(), name)
		flags.PrintDefaults()
	}
	if c.flags != nil {
		c.flags(flags)
	}
	o, err := parseOptions(flags, c, args)
	if err != nil {
		return err
	}
	if err := ownFolder(o.Cache); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return c.execute(ctx, o)
}

func usage() string {
	out := "Usage: bench [SUITE] [FLAGS]\n\n"
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		out += fmt.Sprintf("  %-10s %s\n", name, commands[name].summary)
	}
	return out
}

func (c command) execute(ctx context.Context, o options) error {
	s, err := c.build(ctx, o)
	if err != nil {
		return err
	}
	if o.generateOnly {
		for _, table := range s.Tables {
			fmt.Println(table.File)
		}
		return nil
	}
	if err := o.choose(s); err != nil {
		return err
	}
	if o.Basalt == "" && slices.Contains(o.engines, suite.Basalt) {
		log.Print("building basalt")
		if o.Basalt, err = engine.BuildBasalt(ctx, "..", o.Dir); err != nil {
			return err
		}
	}
	if o.loadOnly {
		s.Queries = nil
		return compare(ctx, o, s)
	}
	if c.run == nil {
		return compare(ctx, o, s)
	}
	return c.run(ctx, o, s)
}

// choose keeps the queries that --queries names, and their baselines.
func (o options) choose(s *suite.Suite) error {
	had := len(s.Queries)
	wanted := map[string]bool{}
	for _, q := range s.Queries {
		if o.queries.MatchString(q.Name) {
			wanted[q.Name], wanted[q.Baseline] = true, true
		}
	}
	s.Queries = slices.DeleteFunc(s.Queries, func(q suite.Query) bool { return !wanted[q.Name] })
	if len(s.Queries) == 0 && had > 0 {
		return fmt.Errorf("--queries %q matches no query", o.queries)
	}
	return nil
}

// compare times the suite's queries on one engine after another.
func compare(ctx context.Context, o options, s *suite.Suite) error {
	var results []measure.Result
	for _, name := range o.withWays() {
		result, err := measure.Suite(ctx, s, name, o.Options)
		if err != nil {
			return err
		}
		results = append(results, result)
	}
	fmt.Print(report.Comparison(s, results))
	if err := measure.Check(s.Queries, results); err != nil {
		fmt.Println("\n**This run failed: a query returned an error, or the answers differ.**")
		return err
	}
	if len(results) > 1 && len(s.Queries) > 0 {
		fmt.Println("\nThe engines' answers agree.")
	}
	return nil
}

// beside calls use with Basalt and DuckDB both running, for suites that check answers and time nothing.
func beside(ctx context.Context, o options, s *suite.Suite, use func(basalt, duck engine.Engine) error) (err error) {
	var failure error
	err = measure.With(ctx, s, suite.DuckDB, o.Options, func(duck engine.Engine, _ measure.Result) error {
		failure = measure.With(ctx, s, suite.Basalt, o.Options, func(basalt engine.Engine, _ measure.Result) error {
			return use(basalt, duck)
		})
		return nil
	})
	return errors.Join(failure, err)
}
