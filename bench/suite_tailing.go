package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/tailing"
)

// upstreams start the services that the suite "tailing" can follow. Other files may add to them from init.
var upstreams = map[string]func(context.Context, options) (_ tailing.Upstream, stop func(), _ error){
	"kafka": kafkaUpstream(false), "debezium": kafkaUpstream(true),
}

func kafkaUpstream(debezium bool) func(context.Context, options) (tailing.Upstream, func(), error) {
	return func(context.Context, options) (tailing.Upstream, func(), error) {
		k, err := tailing.StartKafka()
		if err != nil {
			return tailing.Upstream{}, nil, err
		}
		return k.Upstream(debezium), k.Close, nil
	}
}

type following struct {
	sources  string
	rate     int
	duration time.Duration
}

func init() {
	f := &following{}
	commands["tailing"] = command{
		summary: "The time from a commit upstream to the query that sees it",
		engines: "basalt", run: f.latency,
		build: func(context.Context, options) (*suite.Suite, error) { return &suite.Suite{Key: "tailing"}, nil },
		flags: func(flags *flag.FlagSet) {
			flags.StringVar(&f.sources, "sources", strings.Join(slices.Sorted(maps.Keys(upstreams)), ","), "what to follow, separated by commas")
			flags.IntVar(&f.rate, "rate", 10_000, "changes a second")
			flags.DurationVar(&f.duration, "duration", 15*time.Second, "how long each measurement lasts")
		},
	}
	commands["catchup"] = command{
		summary: "Reading the events from Kafka, against loading their file",
		engines: "basalt", docs: 1_000_000, build: buildEvents, run: catchUp,
	}
}

func (f *following) latency(ctx context.Context, o options, s *suite.Suite) error {
	table, last := latencyTable("Changes a second"), measure.Result{}
	o.Reuse = false
	for name := range strings.SplitSeq(f.sources, ",") {
		if upstreams[name] == nil {
			return fmt.Errorf("there is no source %q", name)
		}
		upstream, stop, err := upstreams[name](ctx, o)
		if err != nil {
			return err
		}
		err = withBasalt(ctx, o, s, func(basalt *engine.Basalt, started measure.Result) error {
			times, rate, err := tailing.Latency(ctx, basalt, "changes", upstream, f.rate, f.duration, o.seed)
			if last = started; err == nil {
				table.Add(name, latencyFigures(times, rate)...)
			}
			return err
		})
		if stop(); err != nil {
			return err
		}
	}
	fmt.Printf("%s\n%s", report.Heading(s, last), table)
	return nil
}

func catchUp(ctx context.Context, o options, s *suite.Suite) error {
	kafka, err := tailing.StartKafka()
	if err != nil {
		return err
	}
	defer kafka.Close()
	o.Reuse = false
	return withBasalt(ctx, o, s, func(basalt *engine.Basalt, loaded measure.Result) error {
		took, err := kafka.CatchUp(ctx, basalt, "followed", s.Tables[0])
		if err != nil {
			return err
		}
		table, docs := report.NewFigures("Way in", "Documents a second", "Share of the load's rate (%)"), float64(s.Tables[0].Docs)
		table.Add("basalt load", docs/loaded.Load.Time.Seconds(), 100)
		table.Add("Kafka", docs/took.Seconds(), 100*loaded.Load.Time.Seconds()/took.Seconds())
		fmt.Printf("%s\n%s", report.Heading(s, loaded), table)
		return nil
	})
}
