package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Targets is a table of ratios beside the project's targets for them.
type Targets struct{ rows string }

// NewTargets starts one.
func NewTargets() *Targets { return &Targets{} }

// AtLeast adds a ratio that should be high. One that was not measured is left out.
func (t *Targets) AtLeast(work, against string, ratio, target float64) {
	t.add(work, against, ratio, fmt.Sprintf("at least %g×", target), ratio >= target)
}

// AtMost adds a ratio that should be low.
func (t *Targets) AtMost(work, against string, ratio, target float64) {
	t.add(work, against, ratio, fmt.Sprintf("at most %g×", target), ratio <= target)
}

func (t *Targets) add(work, against string, ratio float64, target string, met bool) {
	if math.IsNaN(ratio) {
		return
	}
	outcome := "**Missed**"
	if met {
		outcome = "Met"
	}
	t.rows += fmt.Sprintf("| %s | %s | %s | %s | %s |\n", work, against, column{unit: "×", values: []float64{ratio}}.format(0), target, outcome)
}

func (t *Targets) String() string {
	if t.rows == "" {
		return ""
	}
	return "\n## Targets\n\n| Work | Against | Ratio | Target | |\n|---|---|--:|---|---|\n" + t.rows
}

// queryTargets has the least speed-ups wanted for a class: in the geometric mean, and for its worst query.
var queryTargets = map[suite.Class]struct{ mean, worst float64 }{
	suite.Selective: {2, 0}, suite.Scan: {2, 0.7}, "TPC-H": {1.5, 0.7},
}

// targets judges each way in which Basalt ran against the peers that ran.
func targets(s *suite.Suite, results []measure.Result) *Targets {
	t := NewTargets()
	for _, r := range results {
		if r.Engine.Base() != suite.Basalt {
			continue
		}
		for class, queries := range classes(s) {
			want, ok := queryTargets[class]
			if !ok {
				continue
			}
			work, ratios := string(class)+way(r.Engine), speedup(queries, results, r.Engine, peers...).values
			t.AtLeast(work, "the fastest peer for each", geometricMean(ratios), want.mean)
			if worst := slices.Index(ratios, slices.Min(ratios)); worst >= 0 && want.worst > 0 {
				t.AtLeast(work+": the worst, "+queries[worst].Name, "the same", ratios[worst], want.worst)
			}
			if class == suite.Selective {
				t.AtLeast(work, "ClickHouse", geometricMean(speedup(queries, results, r.Engine, suite.ClickHouse).values), 10)
			}
		}
		if r.Crowd.Rate > 0 {
			work := fmt.Sprintf("%d connections%s", r.Crowd.Clients, way(r.Engine))
			servers := func(figure func(measure.Crowd) float64) float64 {
				return overLeast(r, results, func(r measure.Result) float64 { return figure(r.Crowd) }, suite.Postgres, suite.OpenSearch)
			}
			t.AtLeast(work+": queries a second", "the faster of PostgreSQL and OpenSearch", 1/servers(func(c measure.Crowd) float64 { return 1 / c.Rate }), 2)
			t.AtMost(work+": p99", "the lower of theirs", servers(func(c measure.Crowd) float64 { return c.P99.Seconds() }), 1)
		}
		if r.Engine == suite.Basalt {
			t.AtLeast("Bulk load", "the fastest peer", 1/overLeast(r, results, func(r measure.Result) float64 { return r.Load.Time.Seconds() }, peers...), 2)
			size := func(r measure.Result) float64 { return float64(r.Load.Bytes) }
			t.AtMost("Disk", "the smaller of ClickHouse and DuckDB", overLeast(r, results, size, suite.ClickHouse, suite.DuckDB), 1.25)
		}
	}
	return t
}

// overLeast is own's figure over the least that any of some engines has.
func overLeast(own measure.Result, results []measure.Result, figure func(measure.Result) float64, engines ...suite.Engine) float64 {
	var figures []float64
	for _, r := range results {
		if slices.Contains(engines, r.Engine) && figure(r) > 0 {
			figures = append(figures, figure(r))
		}
	}
	if len(figures) == 0 {
		return missing
	}
	return figure(own) / slices.Min(figures)
}
