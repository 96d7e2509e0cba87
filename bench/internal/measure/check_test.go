package measure

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

func TestCheck(t *testing.T) {
	type rows = []answer.Row
	one := func(v any) rows { return rows{{v}} }
	noon := time.Date(2026, 1, 1, 12, 0, 0, 5e6, time.UTC)
	queries := []suite.Query{{Name: "q", Timed: []suite.Params{{}}}}
	for _, c := range []struct {
		a, b  rows
		agree bool
	}{
		{one(1e6), one(1e6 + 1e-4), true},
		{one(1e6), one(1e6 + 1e-2), false},
		{one(1.0), one(math.Inf(1)), false},
		{one(12.0), one(int64(12)), true},
		{one(int64(1e12)), one(int64(1e12 + 1)), false},
		{one("12"), one(12.0), false},
		{one(nil), one(0.0), false},
		{one(0.0), one(1e-13), true},
		{one(0.0), one(1e-6), false},
		{one([]any{1.0}), one([]any{int64(1)}), true},
		{one([]any{1.0}), one("a"), false},
		{one(noon), one("2026-01-01"), false},
		{one("a"), rows{{}}, false},
		{one("a"), nil, false},
		{one(noon), one("2026-01-01T12:00:00.005000Z"), true},
		{one(noon), one("2026-01-01T12:00:00.006Z"), false},
		{rows{{"a"}, {"b"}}, rows{{"b"}, {"a"}}, false},
	} {
		a := Result{Runs: map[string][]Run{"q": {{Rows: c.a}}}}
		b := Result{Runs: map[string][]Run{"q": {{Rows: c.b}}}}
		for _, results := range [][]Result{{a, b}, {b, {}, a}} {
			if err := Check(queries, results); (err == nil) != c.agree {
				t.Errorf("%v against %v: got %v, want agreement %t", c.a, c.b, err, c.agree)
			}
		}
	}
	unlike := Result{Runs: map[string][]Run{"q": {{Rows: one("a")}}, "base": {{Rows: one("b")}}}}
	if Check([]suite.Query{{Name: "q", Timed: []suite.Params{{}}, Baseline: "base", Equivalent: true}}, []Result{unlike}) == nil {
		t.Error("a query that differs from its equivalent passed")
	}
	failure := errors.New("no such function")
	if err := Check(queries, []Result{{Failed: []error{failure}}}); !errors.Is(err, failure) {
		t.Errorf("got %v, want the query's error", err)
	}
}

func TestMediansUseTheSameParameterSets(t *testing.T) {
	medians, n := Medians("q", []Result{
		{Engine: suite.Basalt, Runs: map[string][]Run{"q": {{Time: 9}, {Time: 7}, {Time: 8}, {Time: 1}, {Time: 1}}}},
		{Engine: suite.DuckDB, Runs: map[string][]Run{"q": {{Time: 30}, {Time: 10}, {Time: 20}}}},
		{Engine: suite.Postgres},
	})
	if n != 3 || len(medians) != 2 || medians[suite.Basalt] != 8 || medians[suite.DuckDB] != 20 {
		t.Errorf("got %v of %d runs", medians, n)
	}
}
