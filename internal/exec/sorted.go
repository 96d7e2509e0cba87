package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/index/startree"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// sortRows is the [shard.Sorter]. A key that fails for a row counts as null, and ties stay as they came.
func sortRows(ctx context.Context, text string, inputs []segment.Input) ([]uint32, error) {
	o, err := CompileOrder(text)
	if err != nil {
		return nil, err
	}
	var keys []*vector.Vector
	rows := startree.Rows{Columns: o.Columns}
	for _, key := range o.Keys {
		program, all := expr.Compile(&expr.Node{Op: expr.Try, Args: []*expr.Node{key.Expr}}, nil), new(vector.Vector)
		for _, in := range inputs {
			slots := segment.Slots{N: cmp.Or(len(in.Rows), in.Table.Rows()), At: in.Rows}
			for first := 0; first < slots.N; first += vector.Size {
				v, err := program.Eval(rows.Load(in.Table, slots.Slice(first, min(first+vector.Size, slots.N))))
				if err := cmp.Or(err, ctx.Err()); err != nil {
					return nil, err
				}
				all.Append(v)
			}
		}
		keys = append(keys, all)
	}
	n, arrival := keys[0].N, new(vector.Vector)
	arrival.Reset(value.Int, n)
	for i := range arrival.Words {
		arrival.Words[i] = int64(i)
	}
	by := order{keys: append(o.Keys, plan.SortKey{})}
	return by.first(n, vector.Sequence(nil, 0, n), append(keys, arrival)), nil
}

// follows reports whether rows in the order are also in that of a sort over a scan.
func (o *Order) follows(n *plan.Sort, scan *plan.Scan, env *expr.Env) bool {
	l := likeness{scan, env, o.Columns}
	return len(n.Keys) <= len(o.Keys) && plainScan(scan) && scan.Access == segment.Cheapest && (!o.zoned || l.inUTC()) &&
		slices.EqualFunc(n.Keys, o.Keys[:len(n.Keys)], func(a, b plan.SortKey) bool {
			return a.Desc == b.Desc && a.NullsFirst == b.NullsFirst && l.same(a.Expr, b.Expr)
		})
}

// sortInput sends rows among which are the first that a sort wants. Of a segment that is in the sort's order, it reads
// only as far as that takes.
func (r *run) sortInput(n *plan.Sort, wanted int, open opener) error {
	input := rank(n, wanted)
	scan, ok := n.Input.(*plan.Scan)
	var o *Order
	if ok && wanted <= segment.MaxRows/8 {
		o = LayoutOf(r.Snapshots[scan.Source]).Order
	}
	if o == nil || !o.follows(n, scan, &r.Env) {
		if r.profiles != nil {
			r.profiles[input] = r.profiles[n.Input]
		}
		return r.node(input, open)
	}
	var others []shard.Part
	var matcher segment.Matcher
	rows, next, predicates := rowReader{run: r, node: scan}, open(), r.newScan(scan, nil).predicates
	defer rows.close()
	for _, part := range r.Snapshots[scan.Source].Parts {
		if part.Table.Order() != o.Text {
			others = append(others, part)
			continue
		}
		selection, sent := part.Table.Filter(predicates).Select(part.Dead, scan.Access), 0
		for i := 0; i < selection.Pieces() && sent < wanted; i++ {
			piece := selection.Piece(i, &matcher)
			for first := 0; first < piece.N && sent < wanted; {
				end := min(piece.N, 2*first+wanted)
				err := rows.read(part.Table, piece.Slice(first, end), func(b *vector.Batch) error {
					sent += b.N
					return next(b)
				})
				if err := cmp.Or(err, r.pace()); err != nil {
					return err
				}
				first = end
			}
		}
		r.stats.Segments++
	}
	r.stats.Indexes = append(r.stats.Indexes, PrimaryIndex)
	ranked, _ := input.(*rankedScan)
	return r.scanParts(scan, others, ranked, open)
}

// PrimaryIndex is the name by which statistics refer to a collection's sort order.
const PrimaryIndex = "primary index"

// minRun is the fewest rows for which it pays to notice that they are all of one group, as they are where a collection
// is sorted by the keys. They are then folded with no group numbers, which is what vector instructions are good at.
const minRun = 512

func (a *aggregation) isRun(keys []*vector.Vector) bool {
	if len(keys) == 0 || keys[0].N < minRun {
		return false
	}
	return !slices.ContainsFunc(keys, func(v *vector.Vector) bool {
		switch {
		case v.Const:
			return false
		case v.Dict != nil:
			return !uniform(v.Codes)
		}
		return !plain(v) || !v.Kind.IsWord() || !uniform(v.Words)
	}) && !slices.ContainsFunc(a.node.Calls, func(c plan.AggregateCall) bool {
		return c.Distinct || !slices.Contains([]string{"count", "count_if", "sum", "avg", "min", "max"}, c.Func.Name)
	})
}

func uniform[T comparable](s []T) bool {
	return s[0] == s[len(s)-1] && slices.Equal(s[1:], s[:len(s)-1])
}

func (a *aggregation) addRun(keys []*vector.Vector, b *vector.Batch) error {
	if a.single == nil {
		a.single = a.newFolder(&grouping{Aggregate: &plan.Aggregate{Calls: a.node.Calls}})
	}
	defer a.single.clear()
	if err := a.single.eachCall(b, nil, a.single.addCall); err != nil {
		return err
	}
	first := make([]*vector.Vector, len(keys))
	for i, key := range keys {
		first[i] = new(vector.Vector)
		first[i].SetConst(key.Value(0), 1)
	}
	groups := a.find(first)
	for i := range a.calls {
		if err := a.calls[i].state.Combine(groups, a.single.calls[i].state.Partial(0, 1)); err != nil {
			return err
		}
	}
	return a.fit()
}
