package measure

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// tolerance is the relative difference allowed between floats. Two integers must be equal.
const tolerance = 1e-9

// Check reports every query that failed, and every one that two engines answered differently.
func Check(queries []suite.Query, results []Result) error {
	var problems []error
	for i, a := range results {
		problems = append(problems, a.Failed...)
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
		if err := compareRows(runsA[i].Rows, runsB[i].Rows); err != nil {
			return fmt.Errorf("%s with %v, %s against %s: %w", q.Name, q.Timed[i], a.Engine, b.Engine, err)
		}
	}
	return nil
}

func compareRows(a, b []engine.Row) error {
	if len(a) != len(b) {
		return fmt.Errorf("%d rows against %d", len(a), len(b))
	}
	for i := range a {
		for _, row := range []engine.Row{a[i], b[i]} {
			for name := range row {
				if !equal(a[i][name], b[i][name]) {
					return fmt.Errorf("row %d differs in %s: %v against %v", i+1, name, a[i], b[i])
				}
			}
		}
	}
	return nil
}

func equal(a, b any) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	if x, ok := a.(float64); ok {
		return near(x, b)
	}
	if y, ok := b.(float64); ok {
		return near(y, a)
	}
	x, okX := instant(a)
	y, okY := instant(b)
	return okX && okY && x.Equal(y)
}

func near(x float64, v any) bool {
	y, ok := v.(float64)
	if n, isInt := v.(int64); isInt {
		y, ok = float64(n), true
	}
	return ok && math.Abs(x-y) <= tolerance*min(math.Abs(x), math.Abs(y))
}

// instant reads a time, or a string that spells one: engines print different numbers of digits.
func instant(v any) (time.Time, bool) {
	if s, ok := v.(string); ok {
		t, err := time.Parse(time.RFC3339Nano, s)
		return t, err == nil
	}
	t, ok := v.(time.Time)
	return t, ok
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
			times := make([]time.Duration, n)
			for i := range times {
				times[i] = runs[i].Time
			}
			slices.Sort(times)
			medians[r.Engine] = (times[(n-1)/2] + times[n/2]) / 2
		}
	}
	return medians, n
}
