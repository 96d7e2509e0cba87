package exec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
)

// keyPools are values that are equal across kinds in every way that SQL allows.
var keyPools = [][]value.Value{
	{value.NewInt(-1), value.NewInt(0), value.NewInt(1), value.NewInt(2), value.NewInt(62), value.NewInt(63), value.NewInt(700)},
	{value.NewInt(1), value.NewInt(2), value.NewInt(3)},
	{value.NewInt(2), value.NewInt(70), value.NewInt(-1), value.NewNull()},
	{value.NewInt(0), value.NewInt(1), value.NewInt(2), value.NewInt(1 << 40)},
	{value.NewInt(math.MaxInt64), value.NewInt(math.MaxInt64 - 1)},
	{value.NewInt(math.MinInt64), value.NewInt(math.MinInt64 + 2)},
	{value.NewFloat(1), value.NewFloat(1.5), value.NewDecimal(value.DecFromInt(2))},
	{value.NewString("1970-01-02"), value.NewString("1970-01-02T00:00:00Z"), value.NewString("x")},
	{value.NewWord(value.Date, 1), value.NewWord(value.Date, 2)},
	{value.NewWord(value.Timestamp, value.MicrosPerDay), value.NewWord(value.Timestamp, 5)},
	{value.NewNull(), {}},
	{value.NewArray([]value.Value{value.NewInt(1)}), value.NewBool(true)},
}

// randomSide returns rows of two keys and a small int.
func randomSide(rng *rand.Rand) (rows [][]value.Value) {
	var pools [2][]value.Value
	for i := range pools {
		among := []int{4, len(keyPools)}[rng.IntN(2)] // Ints alone have an index of their own.
		for range 1 + rng.IntN(3) {
			pools[i] = append(pools[i], keyPools[rng.IntN(among)]...)
		}
	}
	for range []int{0, 1, 3, 12, 70}[rng.IntN(5)] {
		rows = append(rows, []value.Value{
			pools[0][rng.IntN(len(pools[0]))], pools[1][rng.IntN(len(pools[1]))], value.NewInt(rng.Int64N(4)),
		})
	}
	return rows
}

// naiveJoin tries every pair, and returns false where a scalar subquery has too many rows.
func naiveJoin(n *plan.Join, probes, builds [][]value.Value) (rows []string, ok bool) {
	nulls, matched, kind := make([]value.Value, 3), make([]bool, len(builds)), n.Kind
	give := func(probe, build []value.Value, mark value.Value) {
		rows = append(rows, spell(slices.Concat(probe, build, []value.Value{mark})[:len(n.Columns)]))
	}
	for _, probe := range probes {
		matches, unknown := 0, false
		for b, build := range builds {
			equal, null := n.Cond == nil || probe[2].Word() < build[2].Word(), false
			for k, key := range n.Keys {
				order, known := value.CompareSQL(probe[k], build[k])
				if key.Same {
					order, known = value.Compare(probe[k], build[k]), true
				}
				null, equal = equal && !known, equal && known && order == 0
			}
			if unknown = unknown || null; equal {
				if matches, matched[b] = matches+1, true; kind <= plan.Single {
					give(probe, build, value.Value{})
				}
			}
		}
		switch {
		case kind == plan.Single && matches > 1:
			return nil, false
		case kind == plan.MarkIn && matches == 0 && unknown:
			give(probe, nulls, value.NewNull())
		case kind == plan.Mark || kind == plan.MarkIn:
			give(probe, nulls, value.NewBool(matches > 0))
		case matches > 0 && kind == plan.ProbeSemi,
			matches == 0 && slices.Contains([]plan.JoinKind{plan.ProbeOuter, plan.FullOuter, plan.Single, plan.ProbeAnti}, kind):
			give(probe, nulls, value.Value{})
		}
	}
	for b, build := range builds {
		if matched[b] && kind == plan.BuildSemi ||
			!matched[b] && slices.Contains([]plan.JoinKind{plan.BuildOuter, plan.FullOuter, plan.BuildAnti}, kind) {
			give(nulls, build, value.Value{})
		}
	}
	return rows, true
}

func joinOf(kind plan.JoinKind, probe, build plan.Node, keys int) *plan.Join {
	n := &plan.Join{Kind: kind, Probe: probe, Build: build, Columns: []int{0, 1, 2, 3, 4, 5}}
	if kind >= plan.Mark {
		n.Columns = append(n.Columns, 6)
	}
	for k := range keys {
		n.Keys = append(n.Keys, plan.JoinKey{Probe: column(k), Build: column(k)})
	}
	return n
}

func TestJoinsAgainstNestedLoops(t *testing.T) {
	for seed := range uint64(6000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		probes, builds := randomSide(rng), randomSide(rng)
		kind, keys := plan.JoinKind(rng.IntN(len(joinKinds))), rng.IntN(3)
		if kind == plan.MarkIn {
			keys = max(keys, 1)
		}
		n := joinOf(kind, rowsOf(len(probes), 3, func(i int) []value.Value { return probes[i] }),
			rowsOf(len(builds), 3, func(i int) []value.Value { return builds[i] }), keys)
		if keys == 2 {
			n.Keys[0].Same = rng.IntN(3) == 0
		}
		if rng.IntN(2) == 0 {
			n.Cond = apply("<", column(2), column(5))
		}
		want, ok := naiveJoin(n, probes, builds)
		got, _, err := execute(t, n, 0)
		if ok != (err == nil) || ok && !slices.Equal(sorted(got), sorted(want)) {
			t.Fatalf("seed %d, %s join on %d keys: got %v\n%q\nwant\n%q", seed, joinNames[kind], keys, err, sorted(got), sorted(want))
		}
	}
}
