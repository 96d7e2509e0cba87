package exec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
)

// manyRows has a key of mixed kinds that mostly comes twice, a unique text and a small int.
func manyRows(n int, nulls bool) plan.Node {
	return rowsOf(n, 3, func(i int) []value.Value {
		key := value.NewInt(int64(i * 7919 % (n / 2) * 1001))
		switch {
		case i%11 == 0:
			key = value.NewString(key.String())
		case i%13 == 0:
			key = value.NewArray([]value.Value{key})
		case i%1000 == 1 && nulls:
			key = value.NewNull()
		}
		return []value.Value{key, value.NewString(fmt.Sprintf("row %d", i*31%n)), value.NewInt(int64(i % 5))}
	})
}

func aggregateCall(name string, distinct bool, args ...*expr.Node) plan.AggregateCall {
	return plan.AggregateCall{Func: function.LookupAggregate(name), Args: args, Distinct: distinct}
}

func TestSpillingChangesNoAnswer(t *testing.T) {
	rows, others := manyRows(24_000, true), manyRows(14_000, true)
	number := func(n int64) *expr.Node { return &expr.Node{Op: expr.Const, Value: value.NewInt(n)} }
	order := []plan.SortKey{{Expr: column(0), Desc: true}, {Expr: column(1)}}
	shared := &plan.Shared{Input: rows}
	plans := map[string]plan.Node{
		"sort":        &plan.Sort{Input: rows, Keys: order},
		"sort window": &plan.Sort{Input: rows, Keys: order, Offset: number(9000), Limit: number(5000)},
		"shared":      &plan.Union{Inputs: []plan.Node{shared, shared}},
		"keys only":   &plan.Aggregate{Input: rows, Keys: []*expr.Node{column(1), column(0)}},
		"groups": &plan.Aggregate{Input: rows, Keys: []*expr.Node{column(0)}, Calls: []plan.AggregateCall{
			aggregateCall("count", false), aggregateCall("max", false, column(1)), aggregateCall("sum", true, column(2)),
		}},
		"distinct": &plan.Aggregate{Input: rows, Calls: []plan.AggregateCall{
			aggregateCall("count", true, column(0)), aggregateCall("count", true, column(1)), aggregateCall("avg", false, column(2)),
		}},
	}
	for kind := range plan.MarkIn + 1 {
		if kind != plan.Single {
			plans[joinNames[kind]+" join"] = joinOf(kind, others, rows, 1)
		}
	}
	for name, root := range plans {
		want, _, err := execute(t, root, 0)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, stats, err := execute(t, root, 500<<10)
		if !strings.HasPrefix(name, "sort") {
			got, want = sorted(got), sorted(want)
		}
		if err != nil || stats.Spilled == 0 || len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: %d rows, %d bytes spilled, error %v; want %d rows", name, len(got), stats.Spilled, err, len(want))
		}
	}
}

func TestWhatCannotBeSplitNamesTheLimit(t *testing.T) {
	rows := manyRows(24_000, false)
	oneKey := joinOf(plan.ProbeSemi, rows, rows, 0)
	_, _, err := execute(t, oneKey, 1<<20)
	if fault.KindOf(err) != fault.Exhausted || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}
