package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// groupBy gives sc.aggregate its keys.
func (b *binder) groupBy(s *syntax.Select, outputs []output, sc *scope) {
	if s.GroupAll {
		for _, o := range outputs {
			if !o.value.has(readsAggregate) && !o.value.constant() {
				b.groupKey(sc.aggregate, o.value)
			}
		}
	}
	keyScope := &scope{clause: "GROUP BY", relations: sc.relations, aliases: sc.aliases}
	var add func(keys []syntax.Expr)
	add = func(keys []syntax.Expr) {
		for _, e := range keys {
			if row, ok := e.(*syntax.Row); ok {
				add(row.Elems)
				continue
			}
			var key *scalar
			if i := b.position(e, outputs); i >= 0 {
				key = outputs[i].value
			} else {
				key = b.expr(e, keyScope)
			}
			if key.has(readsAggregate) {
				b.fail(e.Place(), "aggregate functions are not allowed in GROUP BY")
			}
			b.groupKey(sc.aggregate, key)
		}
	}
	add(s.GroupBy)
}

// groupKey returns the column of a key, adding it if it is new.
func (b *binder) groupKey(op *aggregateOp, key *scalar) *column {
	if c := b.grouped(op, key); c != nil {
		return c
	}
	return b.addKey(op, key)
}

func (b *binder) addKey(op *aggregateOp, key *scalar) *column {
	label := "a key of GROUP BY"
	if key.op == expr.Column {
		label = key.column.String()
	}
	c := b.addGrouped(op, key, label)
	op.keys = append(op.keys, computed{c, key})
	return c
}

func (b *binder) addGrouped(op *aggregateOp, s *scalar, label string) *column {
	if op.byID == nil {
		op.byID = map[int]computed{}
	}
	c := b.newColumn(op, label)
	op.byID[b.id(s)] = computed{c, s}
	return c
}

// grouped returns the column of op that holds s, or nil.
func (b *binder) grouped(op *aggregateOp, s *scalar) *column {
	found, ok := op.byID[b.id(s)]
	if ok {
		b.tie(s, found.value)
	}
	return found.column
}

// overGroups restates an expression over the columns of op. The complaint is for a column that it cannot reach.
func (b *binder) overGroups(op *aggregateOp, s *scalar, complaint string) *scalar {
	restated, missing := b.tryOverGroups(op, s)
	if missing != nil {
		b.fail(missing.pos, complaint, missing.column)
	}
	return restated
}

func (b *binder) tryOverGroups(op *aggregateOp, s *scalar) (restated, missing *scalar) {
	restated = b.rewrite(s, func(s *scalar) *scalar {
		if c := b.grouped(op, s); c != nil {
			return b.ref(c, s.pos)
		}
		if s.op != expr.Column {
			return nil
		}
		if s.column.owner == op { // To an outer query, a call's result is a column like any other.
			return b.ref(s.column, s.pos)
		}
		inside := b.insideKey(op, s.column, s.pos)
		if inside == nil && missing == nil {
			missing = s
		}
		return inside
	})
	return restated, missing
}

// insideKey reaches a stored path from a key of op that is a prefix of it, or returns nil.
func (b *binder) insideKey(op *aggregateOp, c *column, pos syntax.Pos) *scalar {
	b.spend(1)
	if key := b.grouped(op, b.ref(c, pos)); key != nil {
		return b.ref(key, pos)
	}
	if c.parent == nil || slices.Contains(op.erased[c.parent], c.step.Key) {
		return nil
	}
	parent := b.insideKey(op, c.parent, pos)
	if parent == nil || c.asTime {
		return parent
	}
	return b.step(parent, c.step)
}

// inReach reports whether an input's value can still be had at the place of sc.
func (b *binder) inReach(sc *scope, s *scalar) bool {
	if sc.aggregate == nil || sc.aggregate.byID == nil {
		return true
	}
	_, missing := b.tryOverGroups(sc.aggregate, s)
	if missing != nil && s.op != expr.Column { // With other literals it might have matched a key.
		b.pinAll(s)
		for _, key := range sc.aggregate.keys {
			b.pinAll(key.value)
		}
	}
	return missing == nil
}

// distinct groups r by all that it shows.
func (b *binder) distinct(pos syntax.Pos, r *result) *aggregateOp {
	op := &aggregateOp{input: r.op, erased: map[*column][]string{}}
	var names []string
	for _, o := range r.outputs {
		if !o.spread && !o.element {
			names = append(names, o.name)
		}
	}
	for i, o := range r.outputs {
		key := o.value
		if o.spread && len(o.except)+len(names) > 0 { // Members that are not shown must not tell rows apart.
			var hidden []value.Value
			op.erased[o.value.column] = slices.Concat(o.except, names)
			for _, name := range op.erased[o.value.column] {
				hidden = append(hidden, value.NewString(name))
			}
			b.spend(len(hidden))
			b.bytes += len(hidden) * 32
			key = b.node(expr.Try, b.borrowed(pos, "DISTINCT with EXCEPT", "erase", key, b.constant(value.NewArray(hidden))))
		}
		var c *column
		if key.has(volatile) {
			c = b.addKey(op, key)
		} else {
			c = b.groupKey(op, key)
		}
		if id := b.id(o.value); key != o.value && o.value.stored() && op.byID[id].column == nil {
			op.byID[id] = computed{c, o.value} // ORDER BY may read the members that are left.
		}
		r.outputs[i].value = b.ref(c, o.value.pos)
	}
	r.op = op
	return op
}

func (b *binder) aggregate(c *syntax.Call, fn *function.Aggregate, sc *scope) *scalar {
	switch {
	case sc.aggregate == nil:
		b.fail(c.Pos, "aggregate functions are not allowed in %s", sc.clause)
	case c.OrderBy != nil || c.Limit != nil || c.Offset != nil || c.IgnoreNulls:
		panic(b.unsupported(c.Pos, "ORDER BY, LIMIT or IGNORE NULLS in an aggregate function"))
	case c.Star && c.Name != "COUNT":
		b.fail(c.Pos, "%s does not take *", c.Name)
	}
	b.checkArguments(c, fn.MinArgs, fn.MaxArgs)
	inner := sc.in("the arguments of another")
	call := aggregateCall{fn: fn, args: b.exprs(c.Args, inner), distinct: c.Distinct}
	if c.Name == "COUNT" && !c.Distinct && len(c.Args) == 1 {
		if _, neverNull := c.Args[0].(*syntax.Literal); neverNull {
			call.args = nil
		}
	}
	filter := b.constant(value.NewBool(true))
	if c.Filter != nil {
		call.filter = b.expr(c.Filter, sc.in("FILTER"))
		filter = call.filter
	}
	// This is never evaluated. It gives the call an id, so that one written twice is computed once.
	whole := &scalar{op: expr.Call, text: c.Name, args: append([]*scalar{filter, b.constant(value.NewBool(c.Distinct))}, call.args...)}
	if call.column = b.grouped(sc.aggregate, whole); call.column == nil {
		call.column = b.addGrouped(sc.aggregate, whole, c.Name+"(...)")
		sc.aggregate.calls = append(sc.aggregate.calls, call)
	}
	s := b.ref(call.column, c.Pos)
	s.traits |= readsAggregate
	return s
}
