// Package report renders measurements as Markdown.
package report

import (
	"fmt"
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
	suite.Basalt: "Basalt", suite.ClickHouse: "ClickHouse", suite.DuckDB: "DuckDB", suite.Postgres: "PostgreSQL",
}

// Title is an engine's name in prose.
func Title(name suite.Engine) string { return titles[name] }

// Comparison reports how the engines did on one suite.
func Comparison(s *suite.Suite, results []measure.Result) string {
	out := Heading(s, results...)
	var classes []suite.Class
	for _, q := range s.Queries {
		if !slices.Contains(classes, q.Class) {
			classes = append(classes, q.Class)
		}
	}
	for _, class := range classes {
		queries := slices.DeleteFunc(slices.Clone(s.Queries), func(q suite.Query) bool { return q.Class != class })
		out += fmt.Sprintf("\n## %s\n\n%s", class, queryTable(queries, results))
	}
	out += "\nTimes are medians. A speed-up is the peer's time over Basalt's: above 1, Basalt is faster.\n" +
		"The best is the faster of ClickHouse and DuckDB on that query, of those that ran.\n"
	return out + "\n## Loading\n\n" + loading(s, results)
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
	c := column{heading: titles[engines[0]], unit: " ms"}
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

func queryTable(queries []suite.Query, results []measure.Result) string {
	times := func(engines ...suite.Engine) column { return queryTimes(queries, results, engines...) }
	basalt, postgres := times(suite.Basalt), times(suite.Postgres)
	columns := withMeans(basalt, times(suite.ClickHouse), times(suite.DuckDB), postgres,
		ratio("Speed-up on the best", times(suite.ClickHouse, suite.DuckDB), basalt),
		ratio("Speed-up on PostgreSQL", postgres, basalt))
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
	for _, r := range results {
		out += fmt.Sprintf("\n- %s: %s", titles[r.Engine], r.Version)
	}
	return out + "\n"
}
