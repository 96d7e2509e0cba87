// Package report renders measurements as Markdown.
package report

import (
	"fmt"
	"iter"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const meanLabel = "**Geometric mean**"

var titles = map[suite.Engine]string{
	suite.Basalt: "Basalt", suite.ClickHouse: "ClickHouse", suite.DuckDB: "DuckDB", suite.Postgres: "PostgreSQL", suite.OpenSearch: "OpenSearch",
}

var peers = []suite.Engine{suite.ClickHouse, suite.DuckDB, suite.Postgres, suite.OpenSearch}

// Title is an engine's name in prose.
func Title(name suite.Engine) string { return titles[name.Base()] + way(name) }

func way(name suite.Engine) string {
	if ways := name.Ways(); len(ways) > 0 {
		return " (" + strings.Join(ways, ", ") + ")"
	}
	return ""
}

// classes yields each class with its queries, in the suite's order.
func classes(s *suite.Suite) iter.Seq2[suite.Class, []suite.Query] {
	return func(yield func(suite.Class, []suite.Query) bool) {
		for rest := slices.Clone(s.Queries); len(rest) > 0; {
			class := rest[0].Class
			if !yield(class, slices.DeleteFunc(slices.Clone(rest), func(q suite.Query) bool { return q.Class != class })) {
				return
			}
			rest = slices.DeleteFunc(rest, func(q suite.Query) bool { return q.Class == class })
		}
	}
}

// Comparison reports how the engines did on one suite.
func Comparison(s *suite.Suite, results []measure.Result) string {
	out := Heading(s, results...)
	for class, queries := range classes(s) {
		out += fmt.Sprintf("\n## %s\n\n%s", class, queryTable(queries, results))
	}
	out += "\nTimes are medians. A speed-up is the peer's time over Basalt's: above 1, Basalt is faster.\n" +
		"The best is the fastest peer on that query, of those that ran.\n"
	for _, r := range results {
		if r.Updates > 0 {
			out += fmt.Sprintf("%s took %.0f updates a second.\n", Title(r.Engine), r.Updates)
		}
	}
	return out + crowds(results) + "\n## Loading\n\n" + loading(s, loaded(results)) + targets(s, results).String()
}

// loaded leaves out the further ways of running a database.
func loaded(results []measure.Result) []measure.Result {
	return slices.DeleteFunc(slices.Clone(results), func(r measure.Result) bool { return r.Engine != r.Engine.Base() })
}

func crowds(results []measure.Result) string {
	figures, clients := NewFigures("Engine", "Queries a second", "Median (ms)", "p99 (ms)"), 0
	for _, r := range results {
		if c := r.Crowd; c.Rate > 0 {
			clients = c.Clients
			figures.Add(Title(r.Engine), c.Rate, c.Median.Seconds()*1000, c.P99.Seconds()*1000)
		}
	}
	if clients == 0 {
		return ""
	}
	return fmt.Sprintf("\n## Selective queries from %d connections\n\n%s", clients, figures)
}

// Change reports Basalt's times for the suite's queries in two states, and their ratio.
func Change(s *suite.Suite, headings [2]string, before, after measure.Result) string {
	first := queryTimes(s.Queries, []measure.Result{before, peer(after)}, suite.Basalt)
	second := queryTimes(s.Queries, []measure.Result{after, peer(before)}, suite.Basalt)
	first.heading, second.heading = headings[0], headings[1]
	return Heading(s, after) + "\n" + table("Query", queryLabels(s.Queries), withMeans(first, second, ratio("Ratio", second, first)))
}

// peer disguises a result of Basalt's, so that medians cover the parameter sets that it shares with another.
func peer(r measure.Result) measure.Result {
	r.Engine = "other"
	return r
}

// againstBaselines is a column of Basalt's time for each query over its time for that query's baseline.
func againstBaselines(queries []suite.Query, results []measure.Result) column {
	c := column{heading: "Over its baseline", unit: "×"}
	for _, r := range results {
		if r.Engine == suite.Basalt {
			for _, q := range queries {
				c.values = append(c.values, measure.OverBaseline(r.Runs[q.Name]))
			}
		}
	}
	return c
}

func queryLabels(queries []suite.Query) []string {
	var labels []string
	for _, q := range queries {
		labels = append(labels, q.Name)
	}
	return append(labels, meanLabel)
}

// queryTimes is a column of each query's median on the fastest of the given engines.
func queryTimes(queries []suite.Query, results []measure.Result, engines ...suite.Engine) column {
	c := column{heading: Title(engines[0]), unit: " ms"}
	for _, q := range queries {
		medians, _ := measure.Medians(q.Name, results)
		var times []float64
		for _, engine := range engines {
			if median, ok := medians[engine]; ok {
				times = append(times, float64(median)/float64(time.Millisecond))
			}
		}
		best := missing
		if len(times) > 0 {
			best = slices.Min(times)
		}
		c.values = append(c.values, best)
	}
	return c
}

// speedup is a column of the fastest of some peers' time for each query over an engine's.
func speedup(queries []suite.Query, results []measure.Result, engine suite.Engine, peers ...suite.Engine) column {
	return ratio("Speed-up on the best"+way(engine), queryTimes(queries, results, peers...), queryTimes(queries, results, engine))
}

func queryTable(queries []suite.Query, results []measure.Result) string {
	var times, speedups []column
	for _, r := range results {
		if times = append(times, queryTimes(queries, results, r.Engine)); r.Engine.Base() == suite.Basalt {
			speedups = append(speedups, speedup(queries, results, r.Engine, peers...))
		}
	}
	columns := withMeans(append(times, speedups...)...)
	runs := column{heading: "Runs"}
	for _, q := range queries {
		_, n := measure.Medians(q.Name, results)
		runs.values = append(runs.values, float64(n))
	}
	return table("Query", queryLabels(queries), append(columns, againstBaselines(queries, results), runs))
}

func loading(s *suite.Suite, results []measure.Result) string {
	var labels []string
	notes := ""
	basalt := measure.Result{}
	for _, r := range results {
		labels = append(labels, titles[r.Engine])
		if r.Reused {
			notes += fmt.Sprintf("\n%s's load figures are from an earlier run.", titles[r.Engine])
		}
		if r.Engine == suite.Basalt {
			basalt = r
		}
	}
	figures := func(heading, unit string, figure func(measure.Result) float64) column {
		c := column{heading: heading, unit: unit}
		for _, r := range results {
			v := figure(r)
			if v == 0 {
				v = missing
			}
			c.values = append(c.values, v)
		}
		return c
	}
	againstBasalt := func(heading string, figure func(measure.Result) float64) column {
		return figures(heading, "×", func(r measure.Result) float64 {
			if basalt.Engine == "" || r.Engine == suite.Basalt {
				return missing
			}
			return figure(basalt) / figure(r)
		})
	}
	rate := func(r measure.Result) float64 { return float64(s.Docs()) / r.Load.Time.Seconds() }
	size := func(r measure.Result) float64 { return float64(r.Load.Bytes) / 1e6 }
	out := table("Engine", labels, []column{
		figures("Load", " s", func(r measure.Result) float64 { return r.Load.Time.Seconds() }),
		figures("Documents a second", "", rate),
		againstBasalt("Basalt's rate", rate),
		figures("Tidying after", " s", func(r measure.Result) float64 { return r.Load.Tidy.Seconds() }),
		figures("On disk", " MB", size),
		againstBasalt("Basalt's size", size),
		figures("Peak heap", " MiB", func(r measure.Result) float64 { return float64(r.Load.PeakHeap) / (1 << 20) }),
		figures("Peak RSS", " MiB", func(r measure.Result) float64 { return float64(r.Load.PeakRSS) / (1 << 20) }),
	})
	if notes != "" {
		out += notes + "\n"
	}
	return out
}

// Heading lists the data, the machine and the versions, leaving out what cannot be read.
func Heading(s *suite.Suite, results ...measure.Result) string {
	var bytes int64
	for _, table := range s.Tables {
		if info, err := os.Stat(table.File); err == nil {
			bytes += info.Size()
		}
	}
	out := fmt.Sprintf("# %s\n\n- Data: %d documents, %.0f MB", s.Key, s.Docs(), float64(bytes)/1e6)
	out += fmt.Sprintf("\n- Machine: %s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if _, rest, found := strings.Cut(string(info), "model name\t: "); found {
			model, _, _ := strings.Cut(rest, "\n")
			out += " of " + model
		}
	}
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) == nil {
		out += fmt.Sprintf(", %.0f GiB of memory", float64(info.Totalram)*float64(info.Unit)/(1<<30))
	}
	for _, r := range loaded(results) {
		out += fmt.Sprintf("\n- %s: %s", titles[r.Engine], r.Version)
	}
	return out + "\n"
}
