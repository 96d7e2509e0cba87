package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// PerRow reports each query's time for one row of the suite's table, where a peer may lack many of the queries.
func PerRow(s *suite.Suite, results []measure.Result) string {
	out := Heading(s, results...)
	summary := NewFigures("Family", "Calls", "Median (ns)", "With a peer", "Speed-up on the best (×)", "Worst (×)")
	add := func(label string, queries []suite.Query) {
		times := perRow(s, queries, results, suite.Basalt).values
		ratios := slices.DeleteFunc(speedup(queries, results, suite.Basalt, suite.ClickHouse, suite.DuckDB).values, math.IsNaN)
		slices.Sort(times)
		figures := []float64{float64(len(queries)), times[len(times)/2], float64(len(ratios))}
		if len(ratios) > 0 {
			figures = append(figures, geometricMean(ratios), slices.Min(ratios))
		}
		summary.Add(label, figures...)
	}
	for class, queries := range classes(s) {
		labels := queryLabels(queries)[:len(queries)]
		for i, label := range labels {
			labels[i] = "`" + strings.ReplaceAll(label, "|", `\|`) + "`"
		}
		out += fmt.Sprintf("\n## %s\n\n%s", class, table("Call", labels, []column{
			perRow(s, queries, results, suite.Basalt), perRow(s, queries, results, suite.ClickHouse), perRow(s, queries, results, suite.DuckDB),
			speedup(queries, results, suite.Basalt, suite.ClickHouse, suite.DuckDB),
		}))
		add(string(class), queries)
	}
	if len(s.Queries) > 0 {
		add("**All**", s.Queries)
	}
	return fmt.Sprintf("%s\n## Summary\n\n%s\nA time is a query's median over its rows. A speed-up is a geometric mean.\n", out, summary)
}

func perRow(s *suite.Suite, queries []suite.Query, results []measure.Result, engine suite.Engine) column {
	c := queryTimes(queries, results, engine)
	c.unit = " ns"
	for i := range c.values {
		c.values[i] *= 1e6 / float64(s.Docs())
	}
	return c
}
