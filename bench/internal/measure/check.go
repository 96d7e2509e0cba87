package measure

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Check reports every query that failed, and every one that two engines answered differently
// or that one engine answered differently from its equivalent.
func Check(queries []suite.Query, results []Result) error {
	var problems []error
	for i, a := range results {
		problems = append(problems, a.Failed...)
		for _, q := range queries {
			if q.Equivalent {
				baseline := Result{Engine: suite.Engine(q.Baseline), Runs: map[string][]Run{q.Name: a.Runs[q.Baseline]}}
				problems = append(problems, compareRuns(q, a, baseline))
			}
		}
		for _, b := range results[i+1:] {
			for _, q := range queries {
				problems = append(problems, compareRuns(q, a, b))
			}
		}
	}
	return errors.Join(problems...)
}

func compareRuns(q suite.Query, a, b Result) error {
	runsA, runsB := a.Runs[q.Name], b.Runs[q.Name]
	for i := range min(len(runsA), len(runsB)) {
		if err := answer.InOrder(runsA[i].Rows, runsB[i].Rows); err != nil {
			return fmt.Errorf("%s with %v, %s against %s: %w", q.Name, q.Timed[i], a.Engine, b.Engine, err)
		}
	}
	return nil
}

// Medians returns each engine's median time for a query, and the number of runs behind each. It
// counts only the parameter sets that all of them reached, since some sets cost more than others.
// An engine that did not run the query is left out.
func Medians(query string, results []Result) (map[suite.Engine]time.Duration, int) {
	n := 0
	for _, r := range results {
		if runs := len(r.Runs[query]); runs > 0 && (n == 0 || runs < n) {
			n = runs
		}
	}
	medians := map[suite.Engine]time.Duration{}
	for _, r := range results {
		if runs := r.Runs[query]; len(runs) > 0 {
			medians[r.Engine] = median(runs[:n], func(r Run) time.Duration { return r.Time })
		}
	}
	return medians, n
}

// OverBaseline is a query's median time over its baseline's, or NaN if it has none.
func OverBaseline(runs []Run) float64 {
	if len(runs) == 0 || runs[0].Baseline == 0 {
		return math.NaN()
	}
	return float64(median(runs, func(r Run) time.Duration { return r.Time })) / float64(median(runs, func(r Run) time.Duration { return r.Baseline }))
}

func median(runs []Run, of func(Run) time.Duration) time.Duration {
	times := make([]time.Duration, len(runs))
	for i, run := range runs {
		times[i] = of(run)
	}
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}
