package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
)

// maxEarlyLimit is the largest limit that is worth applying twice.
const maxEarlyLimit = 1 << 16

// limitEarly cuts the left side of the joins under a limit, where they keep all its rows and the order reads only those.
// The other sides then need be read only for the rows that are left.
func (e *estimator) limitEarly(op *sortOp) {
	if e.limit(op) > maxEarlyLimit {
		return
	}
	left := &op.input
	for {
		join, ok := (*left).(*joinOp)
		if !ok || !slices.Contains([]JoinKind{ProbeOuter, Single, Mark, MarkIn}, join.kind) || slices.ContainsFunc(op.keys, func(key sortKey) bool {
			right, _ := e.sides(join, key.value)
			return right || key.value.has(volatile)
		}) {
			break
		}
		left = &join.left
	}
	if left == &op.input {
		return
	}
	if shared, ok := (*left).(*sharedOp); ok { // Its readers are on the right of the joins.
		left = &shared.input
	}
	*left = &sortOp{input: *left, keys: slices.Clone(op.keys), limit: op.limit, offset: op.offset, early: true}
}

// aggregateEarly counts the rows of a collection by their join keys before they are joined, where that leaves few. It
// applies only calls that cannot fail, since they now meet rows that the join would have dropped.
func (e *estimator) aggregateEarly(op *aggregateOp) {
	const leastGain = 4
	join, ok := op.input.(*joinOp)
	if !ok || join.kind != Inner && join.kind != ProbeOuter || op.keys == nil || op.calls == nil || join.conds == nil {
		return
	}
	scan, ok := join.right.(*scanOp)
	if !ok || slices.ContainsFunc(op.keys, func(key computed) bool { return e.reads(key.value, scan) || key.value.has(volatile) }) {
		return
	}
	for _, c := range op.calls {
		if mergedBy[c.fn] == nil || c.distinct || c.filter != nil || len(c.args) > 0 && (c.args[0].op != expr.Column || !e.reads(c.args[0], scan)) {
			return
		}
	}
	var keys []*scalar
	for _, cond := range join.conds {
		key, _, _ := e.key(cond, madeBy(scan))
		if key == nil || key.op != expr.Column {
			return
		}
		keys = append(keys, key)
	}
	if e.optimize(&join.right).rows < max(leastGain*e.combinations(keys...), smallCount) {
		return
	}
	early, grouped := &aggregateOp{input: scan}, map[*column]*scalar{}
	for i, key := range keys {
		grouped[key.column] = e.ref(e.groupKey(early, key), 0)
		join.conds[i] = e.replace(join.conds[i], grouped)
	}
	for i, c := range op.calls {
		c.column = e.newColumn(early, c.column.label)
		part := e.ref(c.column, 0)
		if early.calls = append(early.calls, c); c.fn != mergedBy[c.fn] { // A row without a match counts only for COUNT(*).
			part = e.node(expr.Coalesce, part, e.integer(int64(1-len(c.args))))
		}
		op.calls[i].fn, op.calls[i].args = mergedBy[c.fn], []*scalar{part}
	}
	join.right = early
}

// mergedBy has, for some aggregates, the one that puts their results together.
var mergedBy = map[*function.Aggregate]*function.Aggregate{
	function.LookupAggregate("count"): function.LookupAggregate("sum"),
	function.LookupAggregate("min"):   function.LookupAggregate("min"),
	function.LookupAggregate("max"):   function.LookupAggregate("max"),
}
