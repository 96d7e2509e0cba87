package function

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// aggregateArgument draws argument i of an aggregate. A style keeps a run of rows to some kinds.
func aggregateArgument(r *rand.Rand, name string, i, style, spread int) value.Value {
	n := int64(r.IntN(spread))
	switch {
	case i == 1 && (name == "approx_distinct" || name == "hll_sketch"):
		return value.NewFloat(0.05)
	case i == 1 && (name == "approx_percentile" || name == "percentile_cont" || name == "percentile_disc"):
		return value.NewArray([]value.Value{value.NewInt(0), value.NewFloat(0.3), value.NewFloat(0.9)})
	case style%2 == 1 && r.IntN(4) == 0:
		return value.NewNull()
	case name == "bool_and" || name == "bool_or" || name == "count_if":
		return value.NewBool(n > 0 == (name == "bool_and"))
	case name == "map_union":
		return value.NewObject([]value.Member{{Key: fmt.Sprint(n % 7), Value: value.NewInt(n)}})
	case name == "hll_merge":
		s := distinctSketch{precision: 8}
		s.insert(value.Hash(value.NewInt(n)))
		return s.save()
	case name == "merge_state":
		state, x := StateOf(aggregates["avg"]).New(), new(vector.Vector)
		state.Grow(1)
		x.Push(value.NewInt(n))
		if state.Add(1, nil, []*vector.Vector{x}) != nil || state.Result(nil, x) != nil {
			panic("AVG failed on an int")
		}
		return x.Value(0)
	case name[:3] == "bit" || style < 2:
		return value.NewInt(n)
	case style >= 4 && slices.Contains([]string{"min", "max", "min_by", "max_by", "mode", "array_agg", "approx_distinct"}, name):
		return value.NewString(fmt.Sprint(n))
	case style >= 4 && r.IntN(2) == 0:
		return value.NewDecimal(value.DecFromInt(n))
	}
	return value.NewFloat(float64(n) + 0.25)
}

// storedCopy is a vector after a round trip through the stored form of its values.
func storedCopy(t *testing.T, v *vector.Vector) *vector.Vector {
	copied := new(vector.Vector)
	for i := range v.N {
		x, err := value.DecodeBinary(string(value.AppendBinary(nil, v.Value(i))))
		if err != nil {
			t.Fatal(err)
		}
		copied.Push(x)
	}
	return copied
}

// accumulate folds rows in order, splitting them at random and combining the halves as long as depth allows.
func accumulate(t *testing.T, r *rand.Rand, agg *Aggregate, count, depth int, rows, groups []uint32, columns []vector.Vector) Accumulator {
	if depth > 0 {
		cut, numbers := r.IntN(len(rows)+1), vector.Sequence(nil, 0, count)
		state := accumulate(t, r, agg, count, r.IntN(depth), rows[:cut], groups[:cut], columns)
		var partial []*vector.Vector
		for _, v := range accumulate(t, r, agg, count, depth-1, rows[cut:], groups[cut:], columns).Partial(0, count) {
			partial = append(partial, storedCopy(t, v))
		}
		if err := state.Combine(numbers, partial); err != nil {
			t.Fatal(err)
		}
		return state
	}
	state := agg.New()
	state.Grow(count)
	for first, n := 0, 0; first < len(rows); first += n {
		n = min(len(rows)-first, 1+r.IntN(vector.Size))
		args, numbers := make([]*vector.Vector, len(columns)), groups[first:first+n]
		for i := range args {
			if args[i] = new(vector.Vector); r.IntN(3) == 0 {
				args[i].SetCoded(&columns[i], n)
				copy(args[i].Codes, rows[first:])
			} else {
				args[i].Take(&columns[i], rows[first:first+n])
			}
		}
		if count == 1 && r.IntN(2) == 0 {
			numbers = nil
		}
		if err := state.Add(n, numbers, args); err != nil {
			t.Fatal(err)
		}
	}
	return state
}

func TestAggregatesDoNotDependOnHowRowsAreSplit(t *testing.T) {
	all := map[string]*Aggregate{
		"array_agg ordered": Ordered(aggregates["array_agg"], 1, []OrderKey{{Desc: true}}, true, 5, 2),
		"mode descending":   WithinGroup(aggregates["mode"], true),
	}
	for _, agg := range aggregates {
		all[agg.Name] = agg
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			agg := all[name]
			for seed := range 12 {
				r := rand.New(rand.NewPCG(uint64(seed), 1))
				n, count, spread := []int{9, 200, 3000}[seed%3], []int{1, 2, 50}[r.IntN(3)], []int{5, 1e6}[r.IntN(2)]
				columns, groups := make([]vector.Vector, agg.MinArgs+r.IntN(agg.MaxArgs-agg.MinArgs+1)), make([]uint32, n)
				for row := range groups {
					groups[row] = uint32(r.IntN(count))
					for i := range columns {
						columns[i].Push(aggregateArgument(r, agg.Name, i, seed/2, spread))
					}
				}
				var results [2]vector.Vector
				for i, depth := range []int{0, 4} {
					state := accumulate(t, r, agg, count, depth, vector.Sequence(nil, 0, n), groups, columns)
					if err := state.Result(vector.Sequence(nil, 0, count), &results[i]); err != nil || state.Bytes() <= 0 {
						t.Fatalf("seed %d: %d bytes: %v", seed, state.Bytes(), err)
					}
				}
				for g := range count {
					whole, split := results[0].Value(g), results[1].Value(g)
					near := whole.Kind() == value.Float && split.Kind() == value.Float &&
						math.Abs(whole.Float()-split.Float()) <= 1e-7*(1+math.Abs(whole.Float()))
					if !near && value.CompareStrict(whole, split) != 0 {
						t.Fatalf("seed %d, group %d: %s whole, but %s split", seed, g, whole.Brief(), split.Brief())
					}
				}
			}
		})
	}
}

func TestSketchesKeepTheirStatedError(t *testing.T) {
	const n = 100 * vector.Size
	r := rand.New(rand.NewPCG(1, 1))
	columns := make([]vector.Vector, 2)
	for _, i := range r.Perm(n) {
		columns[0].Push(value.NewInt(int64(i - n/4)))
		columns[1].Push(value.NewFloat(0.9))
	}
	for name, c := range map[string]struct {
		args        int
		want, error float64
	}{"approx_distinct": {1, n, 3 * 0.008}, "approx_percentile": {2, 0.65 * n, 0.005}, "percentile_disc": {2, 0.65*n - 1, 0}} {
		var out vector.Vector
		state := accumulate(t, r, aggregates[name], 1, 0, vector.Sequence(nil, 0, n), make([]uint32, n), columns[:c.args])
		if err := state.Result(nil, &out); err != nil || math.Abs(float64(out.Words[0])/c.want-1) > c.error {
			t.Errorf("%s is %v, want about %v: %v", name, out.Words, c.want, err)
		}
		if held := state.Bytes(); (held > 32<<10) != (c.error == 0) {
			t.Errorf("%s holds %d bytes", name, held)
		}
	}
}
