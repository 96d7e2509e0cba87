package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/updates"
)

// writing holds the flags of the suites that write.
type writing struct {
	duration        time.Duration
	batch, scanners int
	megabytes       float64
	memory          string
}

func init() {
	w := &writing{}
	timed := func(flags *flag.FlagSet) {
		flags.DurationVar(&w.duration, "duration", 30*time.Second, "how long each measurement lasts")
	}
	batched := func(flags *flag.FlagSet) {
		timed(flags)
		flags.IntVar(&w.batch, "batch", 1000, "documents in each write")
	}
	commands["upserts"] = command{
		summary: "Durable upserts to random ids",
		engines: allEngines, docs: eventDocs, flags: batched, build: writableEvents, run: w.stream(false),
	}
	commands["patches"] = command{
		summary: "One-field patches to documents of 10 KB",
		engines: "basalt,postgres", docs: 100_000, flags: batched, run: w.stream(true),
		build: func(ctx context.Context, o options) (*suite.Suite, error) {
			return updates.Profiles(ctx, o.Dir, o.docs, o.seed)
		},
	}
	commands["replaced"] = command{
		summary: "The events queries before and after a fifth of the documents are replaced",
		engines: "basalt", docs: eventDocs, build: writableEvents, run: replaced,
	}
	commands["freshness"] = command{
		summary: "The time from a write to the query that sees it",
		engines: "basalt", docs: eventDocs, build: writableEvents, run: w.freshness,
		flags: func(flags *flag.FlagSet) {
			timed(flags)
			flags.Float64Var(&w.megabytes, "rate", 20, "megabytes written a second")
		},
	}
	commands["crowded"] = command{
		summary: "Look-ups beside heavy scans and a bulk load",
		engines: "basalt", docs: eventDocs, build: writableEvents, run: w.crowded,
		flags: func(flags *flag.FlagSet) {
			timed(flags)
			flags.IntVar(&w.scanners, "scans", 20, "clients that repeat scans")
		},
	}
	commands["budget"] = command{
		summary: "Loading, and grouping on a unique field, in little memory",
		engines: "basalt", docs: 50_000_000, run: w.budget,
		flags: func(flags *flag.FlagSet) { flags.StringVar(&w.memory, "memory", "1GiB", "Basalt's memory budget") },
		build: func(ctx context.Context, o options) (*suite.Suite, error) { return updates.Small(ctx, o.Dir, o.docs) },
	}
}

func writableEvents(ctx context.Context, o options) (*suite.Suite, error) {
	s, err := buildEvents(ctx, o)
	if err == nil {
		updates.Writable(s)
	}
	return s, err
}

func withBasalt(ctx context.Context, o options, s *suite.Suite, use func(*engine.Basalt, measure.Result) error) error {
	return measure.With(ctx, s, suite.Basalt, o.Options, func(e engine.Engine, loaded measure.Result) error {
		return use(e.(*engine.Basalt), loaded)
	})
}

func (w *writing) stream(patch bool) func(context.Context, options, *suite.Suite) error {
	return func(ctx context.Context, o options, s *suite.Suite) error {
		stream := updates.Stream{Table: s.Tables[0], Patch: patch, Batch: w.batch, Duration: w.duration, Seed: o.seed}
		var results []measure.Result
		parts := map[suite.Engine][]updates.Interval{}
		for _, name := range o.engines {
			err := measure.With(ctx, s, name, o.Options, func(e engine.Engine, loaded measure.Result) (err error) {
				log.Printf("%s: writing for %v", name, w.duration)
				results = append(results, loaded)
				parts[name], err = stream.Run(ctx, name, e)
				return err
			})
			if err != nil {
				return err
			}
		}
		fmt.Printf("%s\nBatches of %d, from one client.\n%s", report.Heading(s, results...), w.batch, streamTables(o.engines, parts))
		if peers := slices.DeleteFunc(slices.Clone(o.engines), func(e suite.Engine) bool { return e == suite.Basalt }); !patch && len(peers) > 0 && parts[suite.Basalt] != nil {
			var fastest float64
			for _, peer := range peers {
				fastest = max(fastest, rate(parts[peer]...))
			}
			targets := report.NewTargets()
			targets.AtLeast("Durable upserts", "the fastest peer", rate(parts[suite.Basalt]...)/fastest, 2)
			fmt.Print(targets)
		}
		return nil
	}
}

func rate(parts ...updates.Interval) float64 {
	var docs, seconds float64
	for _, part := range parts {
		docs, seconds = docs+float64(part.Docs), seconds+part.Time.Seconds()
	}
	return docs / seconds
}

func streamTables(engines []suite.Engine, parts map[suite.Engine][]updates.Interval) (out string) {
	totals := report.NewFigures("Engine", "Documents a second", "Basalt's rate (×)")
	for _, name := range engines {
		totals.Add(report.Title(name), rate(parts[name]...), rate(parts[suite.Basalt]...)/rate(parts[name]...))
		table := report.NewFigures("Until", "Documents a second", "Segments", "Jobs due", "On disk (MB)")
		var elapsed time.Duration
		for _, part := range parts[name] {
			elapsed += part.Time
			figures := []float64{rate(part)}
			if name == suite.Basalt {
				figures = append(figures, float64(part.Storage.Segments), float64(part.Storage.Jobs), float64(part.Storage.Bytes)/1e6)
			}
			table.Add(fmt.Sprintf("%.1f s", elapsed.Seconds()), figures...)
		}
		out += fmt.Sprintf("\n## %s\n\n%s", report.Title(name), table)
	}
	return fmt.Sprintf("\n%s%s", totals, out)
}

func replaced(ctx context.Context, o options, s *suite.Suite) error {
	o.Reload = true // Before must mean freshly loaded.
	return withBasalt(ctx, o, s, func(basalt *engine.Basalt, loaded measure.Result) error {
		before, err := measure.Queries(ctx, basalt, s, loaded)
		if err != nil {
			return err
		}
		if err := updates.Replace(ctx, basalt, s.Tables[0], 5, o.seed); err != nil {
			return err
		}
		after, err := measure.Queries(ctx, basalt, s, loaded)
		if err != nil {
			return err
		}
		fmt.Print(report.Change(s, [2]string{"Before", "After"}, before, after))
		return measure.Check(s.Queries, []measure.Result{before, after})
	})
}

func latencyTable(more ...string) *report.Figures {
	return report.NewFigures("Load", slices.Concat([]string{"Requests", "Median (ms)", "p99 (ms)", "Slowest (ms)"}, more)...)
}

func latencyFigures(times updates.Latencies, more ...float64) []float64 {
	figures := []float64{float64(len(times))}
	for _, percent := range []int{50, 99, 100} {
		figures = append(figures, times.At(percent).Seconds()*1000)
	}
	return append(figures, more...)
}

func (w *writing) freshness(ctx context.Context, o options, s *suite.Suite) error {
	if w.megabytes <= 0 {
		return errors.New("--rate must be positive")
	}
	return withBasalt(ctx, o, s, func(basalt *engine.Basalt, loaded measure.Result) error {
		times, err := updates.Freshness(ctx, basalt, s.Tables[0], w.duration, w.megabytes*1e6, o.seed)
		if err != nil {
			return err
		}
		table := latencyTable()
		table.Add(fmt.Sprintf("%g MB/s", w.megabytes), latencyFigures(times)...)
		fmt.Printf("%s\n%s", report.Heading(s, loaded), table)
		return nil
	})
}

func (w *writing) crowded(ctx context.Context, o options, s *suite.Suite) error {
	o.Reload = true // The load must find the documents as they are in its file.
	return withBasalt(ctx, o, s, func(basalt *engine.Basalt, loaded measure.Result) error {
		table := latencyTable("Scans finished", "Loads finished")
		for i, label := range []string{"Look-ups alone", fmt.Sprintf("Beside %d scans and a load", w.scanners)} {
			times, crowd, err := updates.Lookups(ctx, basalt, s, w.duration, i*w.scanners)
			if err != nil {
				return err
			}
			table.Add(label, latencyFigures(times, float64(crowd.Scans.Load()), float64(crowd.Loads.Load()))...)
		}
		fmt.Printf("%s\n%s", report.Heading(s, loaded), table)
		return nil
	})
}

func (w *writing) budget(ctx context.Context, o options, s *suite.Suite) error {
	o.Memory = w.memory
	return withBasalt(ctx, o, s, func(basalt *engine.Basalt, loaded measure.Result) error {
		rows, elapsed, err := basalt.Query(ctx, `SELECT COUNT(*), MAX(docs), MAX(total)
			FROM (SELECT token, COUNT(*) AS docs, SUM(n) AS total FROM small GROUP BY token)`, nil)
		if err != nil {
			return err
		}
		heap, rss, err := basalt.Peaks(ctx)
		if err != nil {
			return err
		}
		table := report.NewFigures("Step", "Time (s)", "Peak heap (MiB)", "Peak RSS (MiB)")
		if !loaded.Reused {
			table.Add("Load", loaded.Load.Time.Seconds(), float64(loaded.Load.PeakHeap>>20), float64(loaded.Load.PeakRSS>>20))
		}
		table.Add("GROUP BY", elapsed.Seconds(), float64(heap>>20), float64(rss>>20))
		fmt.Printf("%s- Memory budget: %s\n\n%s", report.Heading(s, loaded), w.memory, table)
		return answer.InOrder(rows, []answer.Row{{int64(s.Docs()), int64(1), int64(min(s.Docs()-1, 99))}})
	})
}
