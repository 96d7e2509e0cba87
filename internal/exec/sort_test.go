package exec

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// sortColumn returns a maker of values of one of the forms that a sort treats differently.
func sortColumn(r *rand.Rand) func() value.Value {
	spread, form, nulls := []int{1, 3, 50, 1 << 30}[r.IntN(4)], r.IntN(4), []int{0, 0, 1, 99}[r.IntN(4)]
	odd := []float64{math.NaN(), math.Copysign(math.NaN(), -1), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}
	shift := r.IntN(spread+1) - r.IntN(2)
	return func() value.Value {
		n, kind := r.IntN(spread)-shift, form
		if form == 3 {
			kind = r.IntN(3)
		}
		switch {
		case r.IntN(100) < nulls:
			return value.NewWord(value.Kind(r.IntN(2)), 0)
		case kind == 0:
			return value.NewInt(int64(n))
		case kind == 1:
			return value.NewString(strconv.Itoa(n))
		case r.IntN(1000) == 0:
			return value.NewFloat(odd[r.IntN(len(odd))])
		}
		return value.NewFloat(float64(n) / 2)
	}
}

// TestSortsMatchTheModel orders by up to three random columns and then by the fourth, which is unique. The fifth is carried.
func TestSortsMatchTheModel(t *testing.T) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 2))
		size := 1 + r.IntN([]int{20, 300, 3 * vector.Size}[r.IntN(3)])
		makers, rows := []func() value.Value{sortColumn(r), sortColumn(r), sortColumn(r)}, make([][]value.Value, size)
		for i, id := range r.Perm(size) {
			rows[i] = []value.Value{makers[0](), makers[1](), makers[2](), value.NewInt(int64(id)), value.NewString(strconv.Itoa(id))}
		}
		limit, offset := 1+r.IntN([]int{3, 40, size}[r.IntN(3)]), r.IntN(2)*r.IntN(10)
		n := &plan.Sort{
			Input: rowsOf(size, 5, func(i int) []value.Value { return rows[i] }),
			Limit: &expr.Node{Op: expr.Const, Value: value.NewInt(int64(limit))}, Offset: &expr.Node{Op: expr.Const, Value: value.NewInt(int64(offset))},
		}
		by := append(r.Perm(3)[:1+r.IntN(3)], 3)
		for _, c := range by {
			key := plan.SortKey{Expr: column(c), Desc: r.IntN(2) == 0, NullsFirst: r.IntN(3) == 0}
			if r.IntN(3) == 0 {
				key.Expr = &expr.Node{Op: expr.Try, Args: []*expr.Node{key.Expr}}
			}
			n.Keys = append(n.Keys, key)
		}
		var got, want []string
		run := &run{ctx: t.Context()}
		err := run.timed(func() error {
			return run.node(n, serial(func(b *vector.Batch) error {
				for i := range b.N {
					got = append(got, spell([]value.Value{b.Column(0).Value(i), b.Column(2).Value(i), b.Column(4).Value(i)}))
				}
				return nil
			}))
		})
		slices.SortFunc(rows, func(a, b []value.Value) (order int) {
			for k := 0; k < len(by) && order == 0; k++ {
				order = compareKey(&n.Keys[k], a[by[k]], b[by[k]])
			}
			return order
		})
		for _, row := range rows[min(offset, size):min(offset+limit, size)] {
			want = append(want, spell([]value.Value{row[0], row[2], row[4]}))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d: %v: got\n%.400s\nwant\n%.400s", seed, err, got[:min(len(got), 20)], want[:min(len(want), 20)])
		}
	}
}
