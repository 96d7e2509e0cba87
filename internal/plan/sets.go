package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// maxSets is the most grouping sets of one query.
const maxSets = 4096

func isSets(e syntax.Expr) bool {
	_, ok := e.(*syntax.GroupingSets)
	return ok
}

// separate gives each named value of some relations a column of its own, so that a grouping set can null one without
// another that is the same expression.
func (b *binder) separate(op *operator, relations []*relation) {
	for _, r := range relations {
		seen := map[*column]bool{nil: true}
		for i, o := range r.outputs {
			if o.spread {
				continue
			}
			if seen[o.value.column] {
				r.outputs[i].value = b.compute(op, o.value, o.name)
			}
			seen[o.value.column] = true
		}
	}
}

// groupingSets returns the sets of keys that one item of GROUP BY stands for.
func (b *binder) groupingSets(e syntax.Expr, key func(syntax.Expr) *column) (sets [][]*column) {
	switch e := e.(type) {
	case *syntax.Row:
		return b.allSets(e.Elems, key)
	case *syntax.GroupingSets:
		if e.Kind != "SETS" {
			sets = [][]*column{nil}
		}
		for _, elem := range e.Elems {
			more := b.groupingSets(elem, key)
			switch e.Kind {
			case "SETS":
				sets = append(sets, more...)
			case "ROLLUP":
				sets = append(b.crossSets(e.Pos, sets[:1], more), sets...)
			default:
				sets = b.crossSets(e.Pos, sets, append(more, nil))
			}
			b.spend(len(sets) / 8)
		}
		return sets
	}
	return [][]*column{{key(e)}}
}

// allSets returns every union of one set from each item.
func (b *binder) allSets(items []syntax.Expr, key func(syntax.Expr) *column) [][]*column {
	sets := [][]*column{nil}
	for _, e := range items {
		if more := b.groupingSets(e, key); len(sets) == 1 && len(more) == 1 {
			sets[0] = append(sets[0], more[0]...)
		} else {
			sets = b.crossSets(e.Place(), sets, more)
		}
	}
	return sets
}

func (b *binder) crossSets(pos syntax.Pos, xs, ys [][]*column) (sets [][]*column) {
	if len(xs)*len(ys) > maxSets {
		b.fail(pos, "GROUP BY may have at most %d grouping sets", maxSets)
	}
	for _, x := range xs {
		for _, y := range ys {
			b.spend(1 + (len(x)+len(y))/8)
			sets = append(sets, slices.Concat(x, y))
		}
	}
	return sets
}

// grouping restates GROUPING(...) over the groups of op.
func (b *binder) grouping(op *aggregateOp, s *scalar) *scalar {
	masks := make([]int64, len(op.sets))
	for _, arg := range s.args {
		key := b.grouped(op, arg)
		if key == nil {
			b.fail(s.pos, "the arguments of GROUPING must be keys of GROUP BY")
		}
		b.spend(len(masks))
		for i, set := range op.sets {
			if masks[i] <<= 1; !slices.Contains(set, key) {
				masks[i]++
			}
		}
	}
	if op.sets == nil {
		return b.integer(0)
	}
	values := make([]value.Value, len(masks))
	for i, mask := range masks {
		values[i] = value.NewInt(mask)
	}
	return b.node(expr.Try, b.apply("subscript", b.constant(value.NewArray(values)), b.ref(op.set, s.pos)))
}

// expandGroups repeats the input of op for each grouping set, with nulls for the keys that the set lacks.
func (b *binder) expandGroups(op *aggregateOp) operator {
	rows, totals := &expandOp{rows: make([][]*scalar, len(op.sets))}, &valuesOp{}
	b.spend(len(op.sets) * len(op.keys))
	for i, key := range op.keys {
		if key.value.op != expr.Column {
			key.value = b.compute(&op.input, key.value, key.column.label)
		}
		for j, set := range op.sets {
			s := key.value
			if !slices.Contains(set, key.column) {
				s = b.null()
			}
			rows.rows[j] = append(rows.rows[j], s)
		}
		rows.columns = append(rows.columns, b.newColumn(rows, key.column.label))
		op.keys[i].value = b.ref(rows.columns[i], 0)
	}
	for j, set := range op.sets {
		number := b.integer(int64(j + 1))
		if rows.rows[j] = append(rows.rows[j], number); len(set) == 0 {
			totals.rows = append(totals.rows, []*scalar{number})
		}
	}
	number := b.newColumn(rows, op.set.label)
	rows.input, rows.columns, op.input = op.input, append(rows.columns, number), rows
	op.keys = append(op.keys, computed{op.set, b.ref(number, 0)})
	if totals.rows == nil {
		return op
	}
	// An empty set has its row even when there is no input.
	totals.columns = []*column{b.newColumn(totals, op.set.label)}
	total, join := b.ref(totals.columns[0], 0), b.newJoin(FullOuter, op, totals)
	top := b.orEmpty(op, join)
	op.set = b.takeOver(top, op.set, total)
	op.keys[len(op.keys)-1].column, join.conds = op.set, []*scalar{b.apply("=", b.ref(op.set, 0), total)}
	return top
}
