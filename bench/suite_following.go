package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/updates"
)

// A stream is a pace of writes.
type stream struct {
	rate  float64 // Writes a second.
	batch int
	asked bool // Another engine is asked for each.
}

// warmUp lets the nodes' heaps grow, since a page costs most when it is first touched.
const warmUp = 12 * time.Second

var streams = []stream{{20, 1000, false}, {100, 100, false}, {500, 1, false}, {50, 1, true}, {50, 100, true}}

func init() {
	var duration time.Duration
	commands["following"] = command{
		summary: "What a stream of writes costs a cluster's leaves and its bucket, and how soon another engine sees it",
		engines: "basalt", docs: 1_000_000, build: writableEvents,
		flags: func(flags *flag.FlagSet) {
			flags.DurationVar(&duration, "duration", 30*time.Second, "how long each stream lasts")
		},
		run: func(ctx context.Context, o options, s *suite.Suite) error { return followStreams(ctx, o, s, duration) },
	}
}

// followStreams writes to a tailer that is also the aggregator, so that it parses what it writes, as it does for a source.
// The leaf whose time is taken answers no query.
func followStreams(ctx context.Context, o options, s *suite.Suite, duration time.Duration) (err error) {
	dir := filepath.Join(o.Dir, s.Key, "following")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	c, err := engine.StartCluster(ctx, o.Config, dir, "")
	if err != nil {
		return err
	}
	requests, stop, err := c.CountRequests()
	if err != nil {
		return errors.Join(err, c.Close())
	}
	defer func() {
		if err = errors.Join(err, c.Close(), stop()); err == nil { // Otherwise the nodes' output is of use.
			err = os.RemoveAll(dir)
		}
	}()
	var nodes [3]*engine.Basalt
	for i, n := range []engine.Node{
		{Name: "tailer", Roles: "tailer,aggregator"}, {Name: "leaf", Roles: "leaf"}, {Name: "reader", Roles: "leaf,aggregator", Engine: "app"},
	} {
		if nodes[i], err = c.Add(ctx, n); err != nil {
			return err
		}
	}
	tailer, leaf, reader := nodes[0], nodes[1], nodes[2]
	f, err := updates.NewFollowing(tailer, s.Tables[0], o.seed)
	if err != nil {
		return err
	}
	if _, _, err := tailer.Query(ctx, "CREATE COLLECTION "+s.Tables[0].Name, nil); err != nil {
		return err
	}
	if _, _, err := f.Run(ctx, warmUp, streams[0].rate, streams[0].batch, reader); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	used := func() (figures [5]float64, err error) {
		ofTailer, err := tailer.CPU()
		ofLeaf, failure := leaf.CPU()
		return [5]float64{
			ofTailer.Seconds(), ofLeaf.Seconds(), float64(requests.Writes.Load()), float64(requests.Reads.Load()), float64(requests.Deletes.Load()),
		}, errors.Join(err, failure)
	}
	ms := func(l updates.Latencies, percent int) float64 { return l.At(percent).Seconds() * 1000 }
	cost := report.NewFigures("Writes a second × documents", "Documents a second", "Tailer (cores)", "Leaf (cores)", "Leaf against tailer (%)")
	bill := report.NewFigures("Writes a second × documents", "Puts and lists a second", "Gets a second", "Deletes a second")
	times := report.NewFigures("Writes a second × documents", "Write p50 (ms)", "Write p99 (ms)", "Then visible p50 (ms)", "Then visible p99 (ms)")
	for _, st := range streams {
		label, asked := fmt.Sprintf("%g × %d", st.rate, st.batch), reader
		if log.Printf("writing %s for %v", label, duration); !st.asked {
			asked = nil
		}
		before, err := used()
		if err != nil {
			return err
		}
		began := time.Now()
		writes, visible, err := f.Run(ctx, duration, st.rate, st.batch, asked)
		seconds := time.Since(began).Seconds()
		rates, failure := used()
		if err := errors.Join(err, failure); err != nil {
			return err
		}
		for i := range rates {
			rates[i] = (rates[i] - before[i]) / seconds
		}
		bill.Add(label, rates[2:]...)
		if st.asked {
			times.Add(label, ms(writes, 50), ms(writes, 99), ms(visible, 50), ms(visible, 99))
		} else {
			times.Add(label, ms(writes, 50), ms(writes, 99))
			cost.Add(label, float64(len(writes)*st.batch)/seconds, rates[0], rates[1], 100*rates[1]/rates[0])
		}
	}
	version, err := tailer.Version(ctx)
	fmt.Printf("%s\n%s\n%s\n%s", report.Heading(s, measure.Result{Engine: suite.Basalt, Version: version}), cost, times, bill)
	return err
}
