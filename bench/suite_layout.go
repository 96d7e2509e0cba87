package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/updates"
)

// layouts holds the flags of the suites about sort orders and aggregating indexes.
type layouts struct {
	duration, learning time.Duration
	rate, updates      int
}

// byHand is the collection that is loaded with a layout.
const byHand = "by_hand"

func init() {
	l := &layouts{}
	shared := func(flags *flag.FlagSet) {
		flags.DurationVar(&l.duration, "duration", 10*time.Second, "how long each measurement lasts")
		flags.IntVar(&l.updates, "updates", 1000, "documents updated a second")
	}
	commands["dashboard"] = command{
		summary: "Aggregations over heavy filters, with and without an aggregating index, beside updates",
		engines: "basalt", docs: 20_000_000, build: laidOutEvents, run: l.dashboard,
		flags: func(flags *flag.FlagSet) {
			shared(flags)
			flags.IntVar(&l.rate, "rate", 5000, "queries a second, when they are paced")
		},
	}
	commands["tuning"] = command{
		summary: "A collection that tunes itself against one that is tuned by hand",
		engines: "basalt", docs: 20_000_000, build: laidOutEvents, run: l.tuning,
		flags: func(flags *flag.FlagSet) {
			shared(flags)
			flags.DurationVar(&l.learning, "learn", 5*time.Minute, "how long the workload runs before it is measured")
		},
	}
}

func laidOutEvents(ctx context.Context, o options) (*suite.Suite, error) {
	s, err := buildEvents(ctx, o)
	if err == nil {
		s.Key += "-laid-out"
	}
	return s, err
}

// loadByHand loads the events once more, into a collection that has an index from the start.
func loadByHand(ctx context.Context, basalt *engine.Basalt, table suite.Table, clauses string) (time.Duration, error) {
	basalt.HangUp()
	for _, sql := range []string{
		"DROP COLLECTION IF EXISTS " + byHand,
		"CREATE COLLECTION " + byHand + clauses + " WITH (self_tuning = false)",
		"CREATE AGGREGATING INDEX totals ON " + byHand + " (" + updates.DashboardIndex + ")",
	} {
		if _, _, err := basalt.Query(ctx, sql, nil); err != nil {
			return 0, err
		}
	}
	log.Printf("basalt: loading %d documents with a layout", table.Docs)
	table.Name = byHand
	load, err := basalt.Load(ctx, &suite.Suite{Tables: []suite.Table{table}})
	return load.Time, err
}

type runTable struct{ *report.Figures }

func newRunTable() runTable {
	return runTable{latencyTable("Mean (ms)", "Queries a second", "Updates a second")}
}

// measure adds a row for a run, which it returns.
func (t runTable) measure(label string, run func() (updates.Run, error)) (updates.Run, error) {
	log.Print(label)
	r, err := run()
	if seconds := r.Elapsed.Seconds(); err == nil {
		t.Add(label, latencyFigures(r.Latencies, r.Mean().Seconds()*1000, float64(len(r.Latencies))/seconds, float64(r.Updated)/seconds)...)
	}
	return r, err
}

func (l *layouts) dashboard(ctx context.Context, o options, s *suite.Suite) error {
	if l.rate <= 0 {
		return errors.New("--rate must be positive")
	}
	return withBasalt(ctx, o, s, func(basalt *engine.Basalt, loaded measure.Result) error {
		plain, costs := s.Tables[0], ""
		if _, _, missing := basalt.Query(ctx, "SELECT COUNT(*) FROM "+byHand, nil); missing != nil {
			loading, err := loadByHand(ctx, basalt, plain, "")
			if err != nil {
				return err
			}
			costs = fmt.Sprintf("- Load: %.1f s, and %.1f s with the index\n", loaded.Load.Time.Seconds(), loading.Seconds())
		}
		sizes, _, err := basalt.Query(ctx, `SELECT 100.0 * i.bytes / c.bytes AS share FROM _system.indexes i
			JOIN _system.collections c ON c.name = i.collection WHERE i.name = 'totals'`, nil)
		if err != nil {
			return err
		}
		d, err := updates.NewDashboard(ctx, basalt, plain, false, o.seed)
		if err != nil {
			return err
		}
		d.Updates = l.updates
		table, means := newRunTable(), []float64{}
		for _, step := range []struct {
			label string
			run   func() (updates.Run, error)
		}{
			{"Scan, 1 client", func() (updates.Run, error) { return d.Looped(ctx, plain.Name, l.duration, 1) }},
			{"Scan, 4 clients", func() (updates.Run, error) { return d.Looped(ctx, plain.Name, l.duration, 4) }},
			{"Index, 1 client", func() (updates.Run, error) { return d.Looped(ctx, byHand, l.duration, 1) }},
			{"Index, 4 clients", func() (updates.Run, error) { return d.Looped(ctx, byHand, l.duration, 4) }},
			{fmt.Sprintf("Index, paced at %d", l.rate), func() (updates.Run, error) { return d.Paced(ctx, byHand, l.duration, l.rate) }},
		} {
			run, err := table.measure(step.label, step.run)
			if err != nil {
				return err
			}
			means = append(means, run.Mean().Seconds())
		}
		fmt.Printf("%s%s- The index adds %.1f%% to the disk\n- Mean latency is %.0f times lower with it from 1 client, and %.0f times from 4\n\n%s",
			report.Heading(s, loaded), costs, sizes[0][0], means[0]/means[2], means[1]/means[3], table)
		return d.Check(ctx, byHand)
	})
}

func (l *layouts) tuning(ctx context.Context, o options, s *suite.Suite) error {
	o.SelfTuning, o.Reload = true, true
	return withBasalt(ctx, o, s, func(basalt *engine.Basalt, loaded measure.Result) error {
		plain := s.Tables[0]
		d, err := updates.NewDashboard(ctx, basalt, plain, true, o.seed)
		if err != nil {
			return err
		}
		d.Updates = l.updates
		table := newRunTable()
		loop := func(label, name string, duration time.Duration) (updates.Run, error) {
			return table.measure(label, func() (updates.Run, error) { return d.Looped(ctx, name, duration, 1) })
		}
		const steps = 5
		for i := range time.Duration(steps) {
			if _, err := loop(fmt.Sprint("Untuned, until ", (i+1)*l.learning/steps), plain.Name, l.learning/steps); err != nil {
				return err
			}
		}
		tuned, err := loop("Self-tuned", plain.Name, l.duration)
		if err != nil {
			return err
		}
		basalt.HangUp()
		advice, _, err := basalt.Query(ctx, "SELECT action, kind, definition, status FROM _system.advice", nil)
		if err := errors.Join(err, d.Check(ctx, plain.Name), basalt.Settle(ctx)); err != nil {
			return err
		}
		if _, err := loadByHand(ctx, basalt, plain, " PRIMARY INDEX "+updates.AccountOrder); err != nil {
			return err
		}
		best, err := loop("Tuned by hand", byHand, l.duration)
		if err != nil {
			return err
		}
		fmt.Printf("%s- Self-tuned takes %.2f times as long as tuned by hand\n- Advice: %v\n\n%s",
			report.Heading(s, loaded), tuned.Mean().Seconds()/best.Mean().Seconds(), advice, table)
		return d.Check(ctx, byHand)
	})
}
