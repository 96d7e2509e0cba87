package report

import (
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Speedup is a table of some queries' medians in two results of different engines, and how many times faster the second is.
func Speedup(corner string, queries []suite.Query, headings [2]string, slow, fast measure.Result) string {
	both := []measure.Result{slow, fast}
	first, second := queryTimes(queries, both, slow.Engine), queryTimes(queries, both, fast.Engine)
	first.heading, second.heading = headings[0], headings[1]
	return table(corner, queryLabels(queries), withMeans(first, second, ratio("Speed-up", first, second)))
}
