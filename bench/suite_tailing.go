package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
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
		summary: "Reading the events from Kafka, a folder and S3, against loading their file",
		engines: "basalt", docs: 1_000_000, build: buildEvents, run: catchUp,
	}
}

func (f *following) latency(ctx context.Context, o options, s *suite.Suite) error {
	table, last := latencyTable("Changes a second", "Rows copied a second"), measure.Result{}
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
			times, rates, err := tailing.Latency(ctx, basalt, "changes", upstream, f.rate, f.duration, o.seed)
			if last = started; err == nil {
				table.Add(name, latencyFigures(times, rates.Changed, rates.Copied)...)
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

func catchUp(ctx context.Context, o options, s *suite.Suite) (err error) {
	kafka, err := tailing.StartKafka()
	if err != nil {
		return err
	}
	defer kafka.Close()
	storeDir := filepath.Join(o.Dir, s.Key, "store")
	store, err := engine.StartCluster(ctx, o.Config, storeDir, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close(), os.RemoveAll(storeDir)) }()
	events := s.Tables[0]
	o.Reuse, o.Files = false, filepath.Dir(events.File)
	return withBasalt(ctx, o, s, func(basalt *engine.Basalt, loaded measure.Result) error {
		table := report.NewFigures("Way in", "Documents a second", "Share of the load's rate (%)")
		add := func(label string, took time.Duration) {
			table.Add(label, float64(events.Docs)/took.Seconds(), 100*loaded.Load.Time.Seconds()/took.Seconds())
		}
		script := func(statements ...string) (err error) {
			params := suite.Params{"file": filepath.Base(events.File), "folder": o.Files, "endpoint": "http://" + store.Store}
			for i := 0; i < len(statements) && err == nil; i++ {
				_, _, err = basalt.Query(ctx, engine.Inline(statements[i], params), nil)
			}
			return err
		}
		add("basalt load", loaded.Load.Time)
		took, err := kafka.CatchUp(ctx, basalt, "followed", events)
		if err != nil {
			return err
		}
		add("Kafka", took)
		err = script(`DROP COLLECTION followed`, `CREATE INTEGRATION lake TYPE s3 WITH (aws_access_key_id = 'dummy',
			aws_secret_access_key = 'dummysecret', endpoint = :endpoint, is_write_enabled = true)`,
			`COPY (SELECT * EXCEPT (_event_time) FROM events) TO 's3://basalt/events/' INTEGRATION = 'lake' TYPE = JSON`)
		if err != nil {
			return err
		}
		for _, way := range [][2]string{
			{"COPY from a file", `COPY filled FROM :file`},
			{"Folder", `CREATE SOURCE FOR filled TYPE folder WITH (path = :folder, pattern = :file)`},
			{"COPY from S3", `COPY filled FROM 's3://basalt/events/' INTEGRATION = 'lake'`},
			{"S3", `CREATE SOURCE FOR filled TYPE s3 WITH (integration_name = 'lake', bucket = 'basalt', prefix = 'events/')`},
		} {
			took, err := tailing.Fill(ctx, basalt, "filled", events.Docs, func() error { return script(`CREATE COLLECTION filled`, way[1]) })
			if err := errors.Join(err, script(`DROP COLLECTION filled`)); err != nil {
				return fmt.Errorf("%s: %w", way[0], err)
			}
			add(way[0], took)
		}
		fmt.Printf("%s\n%s", report.Heading(s, loaded), table)
		return nil
	})
}
