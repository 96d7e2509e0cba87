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

// Comparison reports how the engines did on one suite.
func Comparison(s *suite.Suite, results []measure.Result) string {
	out := fmt.Sprintf("# %d %s\n\n%s", s.Docs, s.Table, conditions(s, results))
	for _, class := range []suite.Class{suite.Selective, suite.Scan} {
		queries := slices.DeleteFunc(slices.Clone(s.Queries), func(q suite.Query) bool { return q.Class != class })
		if len(queries) > 0 {
			out += fmt.Sprintf("\n## %s\n\n%s", class, queryTable(queries, results))
		}
	}
	out += "\nTimes are medians. A speed-up is the peer's time over Basalt's: above 1, Basalt is faster.\n" +
		"The best is the faster of ClickHouse and DuckDB on that query.\n"
	return out + "\n## Loading\n\n" + loading(s, results)
}

// Growth reports Basalt's times for the same queries on a small and a large data set.
func Growth(small, large *suite.Suite, onSmall, onLarge measure.Result) string {
	times := func(s *suite.Suite, r measure.Result) column {
		c := queryTimes(s.Queries, []measure.Result{r}, suite.Basalt)
		c.heading = fmt.Sprintf("%d documents", s.Docs)
		return c
	}
	before, after := times(small, onSmall), times(large, onLarge)
	return fmt.Sprintf("# Needles as the data grows\n\n%s\n%s", conditions(large, []measure.Result{onLarge}),
		table("Query", queryLabels(large.Queries), withMeans(before, after, ratio("Growth", after, before))))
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
	return table("Query", queryLabels(queries), append(columns, runs))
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
	rate := func(r measure.Result) float64 { return float64(s.Docs) / r.Load.Time.Seconds() }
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

// conditions lists the data, the machine and the versions, leaving out what cannot be read.
func conditions(s *suite.Suite, results []measure.Result) string {
	out := fmt.Sprintf("- Data: `%s`", s.Key)
	if info, err := os.Stat(s.File); err == nil {
		out += fmt.Sprintf(", %d bytes a document", info.Size()/int64(s.Docs))
	}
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
