package plan

import (
	"cmp"
	"fmt"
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
			if !o.value.has(readsAggregate|readsWindow) && !o.value.constant() {
				b.groupKey(sc.aggregate, o.value)
			}
		}
	}
	keyScope := sc.in("GROUP BY")
	keyScope.aliases = sc.aliases
	sets := b.allSets(s.GroupBy, func(e syntax.Expr) *column {
		var key *scalar
		if i := b.position(e, outputs); i >= 0 {
			key = outputs[i].value
		} else {
			key = b.expr(e, keyScope)
		}
		if key.has(readsAggregate) {
			b.fail(e.Place(), "aggregate functions are not allowed in GROUP BY")
		} else if key.has(readsWindow) {
			b.fail(e.Place(), "window functions are not allowed in GROUP BY")
		}
		if constant := key; key.constant() && slices.ContainsFunc(s.GroupBy, isSets) { // Some set may make it null.
			key = b.compute(&sc.aggregate.input, constant, "a key of GROUP BY")
			for i, o := range outputs {
				if o.value == constant {
					outputs[i].value = key
				}
			}
		}
		return b.groupKey(sc.aggregate, key)
	})
	if len(sets) > 1 {
		sc.aggregate.sets, sc.aggregate.set = sets, b.newColumn(sc.aggregate, "the grouping set")
	}
}

// finishGroups returns the operator for a query's groups, once all their keys and calls are known.
func (b *binder) finishGroups(op *aggregateOp) operator {
	places := scalarsOf(op)
	for _, s := range places {
		*s = b.expand(&op.input, *s)
	}
	if b.expandSets(&op.input, places); op.sets != nil {
		return b.expandGroups(op)
	}
	return op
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
	c.kind, op.keys = key.declaredKind(), append(op.keys, computed{c, key})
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
		if s.op == opGrouping {
			return b.grouping(op, s)
		}
		if s.op != expr.Column {
			return nil
		}
		if s.column.owner == op { // To an outer query, a call's result is a column like any other.
			return b.ref(s.column, s.pos)
		}
		inside := b.insideKey(op, s.column, s.pos)
		if inside == nil && missing == nil && provides(op.input, s.column) { // An enclosing query's column is a constant here.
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
			op.erased[o.value.column] = slices.Concat(o.except, names)
			key = b.erased(pos, key, op.erased[o.value.column])
		}
		var c *column
		if key.has(volatile) {
			c = b.addKey(op, key)
		} else {
			c = b.groupKey(op, key)
		}
		if id := b.id(o.value); key != o.value && o.value.reachable() && op.byID[id].column == nil {
			op.byID[id] = computed{c, o.value} // ORDER BY may read the members that are left.
		}
		r.outputs[i].value = b.ref(c, o.value.pos)
	}
	r.op = op
	return op
}

// erased returns an object without some members.
func (b *binder) erased(pos syntax.Pos, object *scalar, names []string) *scalar {
	if names == nil {
		return object
	}
	hidden := make([]value.Value, len(names))
	for i, name := range names {
		hidden[i] = value.NewString(name)
	}
	b.spend(len(hidden))
	b.bytes += len(hidden) * 32
	return b.node(expr.Try, b.borrowed(pos, "EXCEPT here", "erase", object, b.constant(value.NewArray(hidden))))
}

// aggregate binds a call of an aggregate function. It belongs to the innermost query whose names it reads.
func (b *binder) aggregate(c *syntax.Call, fn *function.Aggregate, sc *scope) *scalar {
	before := b.nearest
	b.nearest = -1
	call, signature := b.aggregateCall(c, fn, sc.in("the arguments of another"))
	level := b.nearest
	b.nearest = max(before, level)
	if level >= 0 && level < sc.level() && sc.outer.aggregate != nil {
		return b.capture(b.aggregate(c, fn, sc.outer), sc.outer)
	}
	if sc.aggregate == nil {
		b.fail(c.Pos, "aggregate functions are not allowed in %s", sc.clause)
	}
	// This is never evaluated. It gives the call an id, so that one written twice is computed once.
	whole := &scalar{op: expr.Call, text: signature, args: append([]*scalar{cmp.Or(call.filter, b.constant(value.NewBool(true)))}, call.args...)}
	if call.column = b.grouped(sc.aggregate, whole); call.column == nil {
		call.column = b.addGrouped(sc.aggregate, whole, c.Name+"(...)")
		sc.aggregate.calls = append(sc.aggregate.calls, call)
	}
	s := b.ref(call.column, c.Pos)
	s.traits |= readsAggregate
	return s
}

// aggregateCall binds the parts of a call. Its signature tells it from any other with the same expressions.
func (b *binder) aggregateCall(c *syntax.Call, fn *function.Aggregate, sc *scope) (call aggregateCall, signature string) {
	if c.Star && c.Name != "COUNT" {
		b.fail(c.Pos, "%s does not take *", c.Name)
	}
	plain, order := *c, c.OrderBy
	if c.WithinGroup {
		if own := function.WithinGroup(fn, order[0].Desc); own != nil {
			if len(order) > 1 {
				b.fail(order[1].Expr.Place(), "%s orders by one value", c.Name)
			}
			plain.Args, signature = append([]syntax.Expr{order[0].Expr}, c.Args...), fmt.Sprint(order[0].Desc)
			fn, order = own, nil
		}
	}
	b.checkArguments(&plain, fn.MinArgs, fn.MaxArgs)
	call = aggregateCall{fn: fn, args: b.exprs(plain.Args, sc), distinct: c.Distinct}
	if c.Name == "COUNT" && !c.Distinct && len(c.Args) == 1 && order == nil {
		if _, neverNull := c.Args[0].(*syntax.Literal); neverNull {
			call.args = nil
		}
	}
	if c.Filter != nil {
		filter := *sc
		filter.clause = "FILTER"
		call.filter = b.expr(c.Filter, &filter)
	}
	if c.IgnoreNulls && len(call.args) > 0 {
		present := b.apply("not", b.apply("is_null", b.repeatable(call.args[0], c.Pos)))
		call.filter = b.node(expr.And, cmp.Or(call.filter, present), present)
	}
	signature = fmt.Sprint(c.Name, " ", signature, c.Distinct, len(call.args))
	if order != nil || c.Limit != nil || c.Offset != nil {
		keys, limit, offset := b.orderKeys(order, sc), b.knownCount(c.Limit, "LIMIT", -1), b.knownCount(c.Offset, "OFFSET", 0)
		signature = fmt.Sprint(signature, b.orderCall(&call, keys, limit, offset), limit, offset)
	}
	return call, signature
}

// orderCall makes a call see its rows in order.
func (b *binder) orderCall(call *aggregateCall, keys []sortKey, limit, offset int) (order []function.OrderKey) {
	args := len(call.args)
	for _, key := range keys {
		order, call.args = append(order, function.OrderKey{Desc: key.desc, NullsFirst: key.nullsFirst}), append(call.args, key.value)
	}
	call.fn, call.distinct = function.Ordered(call.fn, args, order, call.distinct, limit, offset), false
	return order
}

// knownCount returns the LIMIT or OFFSET of a call.
func (b *binder) knownCount(e syntax.Expr, clause string, absent int) int {
	s := b.count(e, clause)
	if s == nil {
		return absent
	}
	v := b.known(s)
	if v.Kind() != value.Int || v.Word() < 0 {
		b.fail(e.Place(), "%s must be an integer that is not negative", clause)
	}
	return int(v.Word())
}
