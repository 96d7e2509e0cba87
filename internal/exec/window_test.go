package exec

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// The columns of the tests' rows.
const (
	windowID = iota
	windowPart
	windowKey
	windowX
	windowFlag
	windowWidth
)

func windowConst(x value.Value) *expr.Node { return &expr.Node{Op: expr.Const, Value: x} }

func windowRows(r *rand.Rand, n, partitions int) [][]value.Value {
	rows, style := make([][]value.Value, n), r.IntN(4)
	draw := func(limit int) value.Value {
		switch x := r.IntN(limit) - 3; {
		case style%2 == 1 && r.IntN(5) == 0:
			return value.NewNull()
		case style >= 2 && r.IntN(2) == 0:
			return value.NewFloat(float64(x) + 0.5)
		default:
			return value.NewInt(int64(x))
		}
	}
	for i := range rows {
		rows[i] = []value.Value{value.NewInt(int64(i)), value.NewInt(int64(r.IntN(partitions))), draw(20), draw(9), value.NewBool(r.IntN(3) > 0)}
	}
	return rows
}

func randomWindowCall(r *rand.Rand, total bool) plan.WindowCall {
	one := func(names string) string { list := strings.Fields(names); return list[r.IntN(len(list))] }
	count := func(least int) *expr.Node { return windowConst(value.NewInt(int64(least + r.IntN(1+r.IntN(12))))) }
	c := plan.WindowCall{Args: []*expr.Node{column(windowX)}, Frame: plan.Frame{Unit: plan.FrameGroups}}
	if r.IntN(2) == 0 {
		c.Frame.Unit = plan.FrameRange
		if total {
			c.Frame.Unit = plan.FrameRows
		}
	}
	start := r.IntN(4)
	c.Frame.Start = plan.FrameBound{Kind: plan.BoundKind(start), Offset: count(0)}
	c.Frame.End = plan.FrameBound{Kind: plan.BoundKind(max(start, 1+r.IntN(4))), Offset: count(0)}
	name := one("count sum avg min max max_by median percentile_disc mode var_pop approx_distinct rank dense_rank percent_rank cume_dist")
	if total && r.IntN(2) == 0 {
		name = one("row_number ntile lag lead first_value last_value nth_value array_agg")
	}
	switch name {
	case "max_by":
		c.Args = append(c.Args, column(windowKey))
	case "percentile_disc":
		c.Args = append(c.Args, windowConst(value.NewFloat(r.Float64())))
	case "ntile":
		c.Args[0] = count(1)
	case "nth_value":
		c.Args = append(c.Args, count(1))
	case "lag", "lead":
		c.Args = append(c.Args, count(-2), column(windowID))
	}
	if c.Func, c.Aggregate = function.LookupWindow(name), function.LookupAggregate(name); c.Func != nil {
		c.IgnoreNulls, c.Args = c.Func.SkipsNulls() && r.IntN(2) == 0, c.Args[:c.Func.MaxArgs]
	} else if c.Distinct = len(c.Args) == 1 && r.IntN(3) == 0; r.IntN(3) == 0 {
		c.Filter = column(windowFlag)
	}
	return c
}

// modelPartition is one partition in order, with the number of each row's run of peers.
type modelPartition struct {
	rows  [][]value.Value
	peers []int
	key   plan.SortKey
}

// side says whether row j lies before, at or after a bound of row i's frame.
func (p modelPartition) side(i, j int, unit plan.FrameUnit, b plan.FrameBound) float64 {
	offset := float64(b.Offset.Value.Word()) * float64(int(b.Kind)-int(plan.CurrentRow))
	x, xOK := p.rows[i][windowKey].AsFloat()
	y, yOK := p.rows[j][windowKey].AsFloat()
	switch {
	case b.Kind == plan.UnboundedPreceding:
		return 1
	case b.Kind == plan.UnboundedFollowing:
		return -1
	case unit == plan.FrameRows:
		return float64(j-i) - offset
	case unit == plan.FrameGroups:
		return float64(p.peers[j]-p.peers[i]) - offset
	case !xOK || !yOK:
		return float64(p.peers[j] - p.peers[i])
	case p.key.Desc:
		return x - y - offset
	}
	return y - x - offset
}

func (p modelPartition) result(t *testing.T, c plan.WindowCall, i int) value.Value {
	argument := func(k, row int) value.Value {
		if c.Args[k].Op == expr.Const {
			return c.Args[k].Value
		}
		return p.rows[row][c.Args[k].Index]
	}
	var frame, earlier, later []int
	for j, row := range p.rows {
		if c.IgnoreNulls && row[windowX].IsNull() || c.Filter != nil && !row[windowFlag].Bool() {
			continue
		}
		repeats := func(k int) bool { return c.Distinct && value.Compare(row[windowX], p.rows[k][windowX]) == 0 }
		if p.side(i, j, c.Frame.Unit, c.Frame.Start) >= 0 && p.side(i, j, c.Frame.Unit, c.Frame.End) <= 0 && !slices.ContainsFunc(frame, repeats) {
			frame = append(frame, j)
		}
		if j < i {
			earlier = slices.Insert(earlier, 0, j)
		} else if j > i {
			later = append(later, j)
		}
	}
	if c.Aggregate != nil {
		state, args := c.Aggregate.New(), make([]*vector.Vector, len(c.Args))
		state.Grow(1)
		for k := range args {
			args[k] = new(vector.Vector)
			for _, j := range frame {
				args[k].Push(argument(k, j))
			}
		}
		var out vector.Vector
		if len(frame) > 0 && state.Add(len(frame), nil, args) != nil || state.Result(nil, &out) != nil {
			t.Fatal("the model failed")
		}
		return out.Value(0)
	}
	n, first := len(p.rows), slices.Index(p.peers, p.peers[i])
	nth := func(rows []int, k int64, absent value.Value) value.Value {
		if k < 1 || k > int64(len(rows)) {
			return absent
		}
		return argument(0, rows[k-1])
	}
	switch c.Func.Kind {
	case function.RowNumber:
		return value.NewInt(int64(i + 1))
	case function.Rank:
		return value.NewInt(int64(first + 1))
	case function.DenseRank:
		return value.NewInt(int64(p.peers[i] + 1))
	case function.PercentRank:
		return value.NewFloat(float64(first) / float64(max(n-1, 1)))
	case function.CumeDist:
		end, _ := slices.BinarySearch(p.peers, p.peers[i]+1)
		return value.NewFloat(float64(end) / float64(n))
	case function.Ntile:
		tiles := make([]int64, n)
		for j := range tiles {
			tiles[j] = int64(j)%argument(0, i).Word() + 1
		}
		slices.Sort(tiles)
		return value.NewInt(tiles[i])
	case function.FirstValue:
		return nth(frame, 1, value.NewNull())
	case function.LastValue:
		return nth(frame, int64(len(frame)), value.NewNull())
	case function.NthValue:
		return nth(frame, argument(1, i).Word(), value.NewNull())
	}
	steps := argument(1, i).Word()
	if steps == 0 {
		return argument(0, i)
	}
	if (steps > 0) == (c.Func.Kind == function.Lag) {
		later = earlier
	}
	return nth(later, max(steps, -steps), argument(2, i))
}

// runWindow returns the operator's rows by their ids.
func runWindow(tb testing.TB, n *plan.Window, budget *memory.Budget, results [][]value.Value) (Stats, error) {
	r := &run{Query: Query{Memory: budget, SpillDir: tb.TempDir()}, ctx: tb.Context()}
	keep := serial(func(b *vector.Batch) error {
		columns := allColumns(nil, b)
		for i := 0; i < b.N && results != nil; i++ {
			id := columns[windowID].Value(i).Word()
			for _, v := range columns[windowWidth:] {
				results[id] = append(results[id], v.Value(i).Clone())
			}
		}
		return nil
	})
	err := r.timed(func() error { return r.window(n, keep) })
	if err := r.end(); err != nil {
		tb.Fatal(err)
	}
	return r.stats, err
}

func TestWindowsMatchTheModel(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		size, partitions, budget := 1+r.IntN(60), 1+r.IntN(3), (*memory.Budget)(nil)
		switch seed {
		case 0: // Several stretches.
			size, partitions = 3*stretchRows, stretchRows
		case 1: // Spilling.
			size, partitions, budget = 4*stretchRows, stretchRows, memory.New(600<<10)
		}
		rows, total := windowRows(r, size, partitions), r.IntN(2) == 0
		key := plan.SortKey{Expr: column(windowKey), Desc: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}
		n := &plan.Window{Input: rowsOf(size, windowWidth, func(i int) []value.Value { return rows[i] }), Order: []plan.SortKey{key}}
		if partitions > 1 {
			n.Partition = []*expr.Node{column(windowPart)}
		}
		if total {
			n.Order = append(n.Order, plan.SortKey{Expr: column(windowID)})
		}
		for range 6 {
			n.Calls = append(n.Calls, randomWindowCall(r, total))
		}
		results := make([][]value.Value, size)
		if stats, err := runWindow(t, n, budget, results); err != nil || budget != nil && (stats.Spilled == 0 || budget.Used() != 0) {
			t.Fatalf("seed %d: spilled %d bytes: %v", seed, stats.Spilled, err)
		}

		models := make([]modelPartition, partitions)
		for _, row := range slices.SortedStableFunc(slices.Values(rows), func(a, b []value.Value) int { return compareKey(&key, a[windowKey], b[windowKey]) }) {
			p, peer := &models[row[windowPart].Word()], 0
			if last := len(p.rows) - 1; last >= 0 {
				if peer = p.peers[last]; total || value.Compare(row[windowKey], p.rows[last][windowKey]) != 0 {
					peer++
				}
			}
			p.rows, p.peers, p.key = append(p.rows, row), append(p.peers, peer), key
		}
		for _, p := range models {
			for i, row := range p.rows {
				for k, c := range n.Calls {
					got, want := results[row[windowID].Word()][k], p.result(t, c, i)
					near := got.Kind() == value.Float && want.Kind() == value.Float && max(got.Float()-want.Float(), want.Float()-got.Float()) < 1e-9
					if !near && spell([]value.Value{got}) != spell([]value.Value{want}) {
						t.Fatalf("seed %d, call %d (%v %v), row %v: got %v, want %v", seed, k, c.Func, c.Aggregate, row, got, want)
					}
				}
			}
		}
	}
}

func BenchmarkWindow(b *testing.B) {
	const size = 1 << 18
	r := rand.New(rand.NewPCG(1, 1))
	input := rowsOf(size, windowWidth, func(i int) []value.Value {
		return []value.Value{value.NewInt(int64(i)), value.NewInt(r.Int64N(64)), value.NewInt(r.Int64()), value.NewInt(r.Int64N(1000)), value.NewBool(true)}
	})
	current := plan.FrameBound{Kind: plan.CurrentRow}
	for frameName, frame := range map[string]plan.Frame{
		"whole":   {End: plan.FrameBound{Kind: plan.UnboundedFollowing}},
		"running": {End: current},
		"sliding": {Unit: plan.FrameRows, Start: plan.FrameBound{Kind: plan.Preceding, Offset: windowConst(value.NewInt(1000))}, End: current},
	} {
		for _, name := range []string{"sum", "median"} {
			b.Run(fmt.Sprint(frameName, "/", name), func(b *testing.B) {
				n := &plan.Window{Input: input, Partition: []*expr.Node{column(windowPart)}, Order: []plan.SortKey{{Expr: column(windowKey)}},
					Calls: []plan.WindowCall{{Aggregate: function.LookupAggregate(name), Args: []*expr.Node{column(windowX)}, Frame: frame}}}
				for b.Loop() {
					if _, err := runWindow(b, n, nil, nil); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/row")
			})
		}
	}
}
