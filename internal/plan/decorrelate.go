package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// decorrelator rewrites a subquery that reads columns of left into an operator that does not, and conditions on which
// to join the two.
//
// Conditions on those outer columns rise through the subquery; an equality passes an aggregate, a window or a limit by
// becoming one more of its keys. Where an operator needs the outer values themselves, its input is joined with their
// distinct combinations, the domain, and from there up the rows carry the combination that they are for.
type decorrelator struct {
	*binder
	left    operator
	outer   map[*column]int // Where each outer column is in keys.
	keys    []*scalar       // Each outer column and then its type, since 1 and 1.0 are one group but divide differently.
	domain  *sharedOp
	columns []*scalar              // Of domain, one for each key.
	carried map[operator][]*scalar // The domain's columns in shared and recursive operators that now have them.
}

// pulled is a part of the subquery that no longer reads outer columns. Its rows are for the outer rows that meet conds
// or, if domain is set, for those whose keys are the same as domain.
type pulled struct {
	op     operator
	conds  []*scalar
	domain []*scalar
}

func (b *binder) newDecorrelator(left, right operator) *decorrelator {
	d := &decorrelator{binder: b, left: left, outer: map[*column]int{}, carried: map[operator][]*scalar{}}
	for _, use := range b.free(result{op: right}) {
		if provides(left, use.column) {
			d.outer[use.column], d.keys = len(d.keys), append(d.keys, use, b.apply("typeof", use))
		}
	}
	return d
}

// lateral joins left with an operator that may read its columns.
func (b *binder) lateral(kind JoinKind, left, right operator, conds ...*scalar) *joinOp {
	d := b.newDecorrelator(left, right)
	p := d.pull(right)
	return b.newJoin(kind, d.left, p.op, append(d.outerConds(p), conds...)...)
}

func (d *decorrelator) outerConds(p pulled) []*scalar {
	return append(p.conds, d.allSame(p.domain, d.keys)...)
}

// attachTotals joins r to *left if r aggregates without keys, and reports whether it did. Such a query has a row even
// for the outer rows that nothing matches.
func (b *binder) attachTotals(left *operator, r *result) bool {
	op, ok := r.op.(*aggregateOp)
	if !ok || op.keys != nil {
		return false
	}
	d := b.newDecorrelator(*left, op)
	if d.keys == nil {
		*left = b.newJoin(Inner, *left, op)
		return true
	}
	p := d.group(op)
	*left = b.newJoin(ProbeOuter, d.left, op, d.outerConds(p)...)
	orEmpty := map[*column]*scalar{}
	for _, call := range op.calls {
		if empty := emptyResult(call.fn); !empty.IsNull() {
			orEmpty[call.column] = b.node(expr.Coalesce, b.ref(call.column, 0), b.constant(empty))
		}
	}
	for i, o := range r.outputs {
		r.outputs[i].value = b.replace(o.value, orEmpty)
	}
	return true
}

// emptyResult returns what an aggregate gives for no rows.
func emptyResult(fn *function.Aggregate) value.Value {
	var out vector.Vector
	state := fn.New()
	state.Grow(1)
	if err := state.Result(nil, &out); err != nil {
		panic(failure{err})
	}
	return out.Value(0).Clone()
}

// orEmpty makes the calls of op give their results for no rows where join, which is above op, has made them null.
func (b *binder) orEmpty(op *aggregateOp, join operator) *computeOp {
	top := &computeOp{input: join}
	for i, call := range op.calls {
		if empty := emptyResult(call.fn); !empty.IsNull() {
			op.calls[i].column = b.takeOver(top, call.column, b.constant(empty))
		}
	}
	return top
}

// takeOver makes top the owner of c, and fills in its nulls. It returns the column that the old owner must now make.
func (b *binder) takeOver(top *computeOp, c *column, otherwise *scalar) *column {
	inner := b.newColumn(c.owner, c.label)
	c.owner, top.computed = top, append(top.computed, computed{c, b.node(expr.Coalesce, b.ref(inner, 0), otherwise)})
	return inner
}

func (d *decorrelator) isOuter(c *column) bool {
	_, ok := d.outer[c]
	return ok
}

func (d *decorrelator) readsOuter(s *scalar) bool {
	reads, _ := d.split(s, d.isOuter)
	return reads
}

// needsOuter reports whether op's own expressions read outer columns.
func (d *decorrelator) needsOuter(op operator) bool {
	return slices.ContainsFunc(scalarsOf(op), func(s **scalar) bool { return d.readsOuter(*s) })
}

func (d *decorrelator) correlated(op operator) (found bool) {
	if d.keys != nil {
		d.walk(op, func(op operator) { found = found || d.carried[op] != nil || d.needsOuter(op) })
	}
	return found
}

// readDomain returns one more reader of the domain.
func (d *decorrelator) readDomain() pulled {
	if d.domain == nil {
		rows := &sharedOp{input: d.left}
		read := &readOp{shared: rows}
		distinct := &aggregateOp{input: read}
		for i := 0; i < len(d.keys); i += 2 {
			s := d.relay(read, d.keys[i].column.String(), d.keys[i])
			d.columns = append(d.columns, d.ref(d.addKey(distinct, s), 0), d.ref(d.addKey(distinct, d.apply("typeof", s)), 0))
		}
		d.left, d.domain = rows, &sharedOp{input: distinct}
	}
	return d.read(&readOp{shared: d.domain}, d.columns)
}

func (d *decorrelator) read(op *readOp, domain []*scalar) pulled {
	p := pulled{op: op}
	for _, s := range domain {
		p.domain = append(p.domain, d.relay(op, "", s))
	}
	return p
}

// over restates s with the domain's columns in place of the outer ones.
func (d *decorrelator) over(domain []*scalar, s *scalar) *scalar {
	return d.rewrite(s, func(s *scalar) *scalar {
		i, ok := d.outer[s.column]
		if !ok {
			return nil
		}
		undefined := d.apply("=", domain[i+1], d.constant(value.NewString(value.Undefined.String()))) // Grouping made it null.
		return d.node(expr.Case, undefined, d.constant(value.Value{}), domain[i])
	})
}

func (d *decorrelator) restate(domain []*scalar, places []**scalar) {
	for _, s := range places {
		*s = d.over(domain, *s)
	}
}

// link returns the conditions under which the rows of p are for a combination of the domain.
func (d *decorrelator) link(domain []*scalar, p pulled) []*scalar {
	d.restate(domain, pointers(nil, p.conds))
	return append(p.conds, d.allSame(p.domain, domain)...)
}

// carry makes the rows of p carry the domain.
func (d *decorrelator) carry(p pulled) pulled {
	if p.domain != nil {
		return p
	}
	all := d.readDomain()
	if lone, ok := p.op.(*valuesOp); ok && lone.columns == nil {
		all.op = d.filtered(all.op, d.node(expr.And, d.link(all.domain, p)...))
	} else {
		all.op = d.newJoin(Inner, p.op, all.op, d.link(all.domain, p)...)
	}
	return all
}

// restrict adds conditions that read outer columns.
func (d *decorrelator) restrict(p pulled, conds ...*scalar) pulled {
	if p.domain == nil {
		p.conds = append(p.conds, conds...)
	} else {
		p.op = d.filtered(p.op, d.over(p.domain, d.node(expr.And, conds...)))
	}
	return p
}

// take removes the conditions that read outer columns from a list, and returns them.
func (d *decorrelator) take(conds *[]*scalar) (taken []*scalar) {
	*conds = slices.DeleteFunc(*conds, func(s *scalar) bool {
		reads := d.readsOuter(s)
		if reads && s.guarded() == nil {
			taken = append(taken, s)
		}
		return reads
	})
	return taken
}

func (d *decorrelator) pull(op operator) pulled {
	if !d.correlated(op) {
		return pulled{op: op}
	}
	switch op := op.(type) {
	case *scanOp:
		return pulled{op: op, conds: d.take(&op.conds)}
	case *filterOp:
		p, conds := d.pull(op.input), d.take(&op.conds)
		if len(op.conds) > 0 {
			op.input, p.op = p.op, op
		}
		return d.restrict(p, conds...)
	case *joinOp:
		return d.pullJoin(op)
	case *aggregateOp:
		total := op.keys == nil
		p := d.group(op)
		if total {
			all := d.readDomain()
			return pulled{op: d.orEmpty(op, d.newJoin(ProbeOuter, all.op, op, d.link(all.domain, p)...)), domain: all.domain}
		}
		return p
	case *windowOp:
		return d.partition(op, func(key *scalar) *scalar { op.partition = append(op.partition, key); return key })
	case *sortOp:
		return d.pullLimit(op)
	case *unionOp, *recursiveOp:
		return d.pullBranches(op)
	case *previousOp:
		return pulled{op: op, domain: slices.Clone(d.carried[op])}
	case *sharedOp:
		return pulled{op: op, domain: d.pullShared(op)}
	case *readOp:
		return d.read(op, d.pullShared(op.shared))
	}
	return d.through(op, func(*scalar) bool { return true })
}

// through pulls the input of op past it, given which conditions can rise. Where op's expressions can fail, they must
// meet only rows that some outer row wants.
func (d *decorrelator) through(op operator, rises func(cond *scalar) bool) pulled {
	input := inputsOf(op)[0]
	p := d.pull(*input)
	if d.needsOuter(op) || slices.ContainsFunc(scalarsOf(op), func(s **scalar) bool { return (*s).canFail() }) ||
		slices.ContainsFunc(p.conds, func(s *scalar) bool { return !rises(s) }) {
		p = d.carry(p)
		d.restate(p.domain, scalarsOf(op))
	}
	*input, p.op = p.op, op
	return p
}

// partition pulls past an operator that works on groups of rows. addKey splits those by one more expression, and
// returns its value above the operator.
func (d *decorrelator) partition(op operator, addKey func(*scalar) *scalar) pulled {
	p := d.through(op, func(cond *scalar) bool {
		_, inner := d.split(cond, d.isOuter)
		if outer, key, same := d.key(cond, d.isOuter); outer != nil {
			return same || d.timeless(outer) && d.timeless(key)
		}
		return !inner && !cond.has(volatile)
	})
	for i, s := range p.domain {
		p.domain[i] = addKey(s)
	}
	for i, cond := range p.conds {
		if outer, inner, same := d.key(cond, d.isOuter); same {
			p.conds[i] = d.allSame([]*scalar{addKey(inner)}, []*scalar{outer})[0]
		} else if outer != nil {
			p.conds[i] = d.apply("=", addKey(inner), outer)
		}
	}
	return p
}

func (d *decorrelator) group(op *aggregateOp) pulled {
	return d.partition(op, func(key *scalar) *scalar { return d.ref(d.addKey(op, key), 0) })
}

// pullLimit numbers the rows that are for each outer row.
func (d *decorrelator) pullLimit(op *sortOp) pulled {
	if op.limit == nil && op.offset == nil {
		return d.pull(op.input)
	}
	var keys []*scalar
	p := d.partition(op, func(key *scalar) *scalar { keys = append(keys, key); return key })
	p.op = op.input
	number := d.rowNumber(&p.op, keys, op.keys)
	var conds []*scalar
	if op.offset != nil {
		number = d.apply("-", number, d.node(expr.Coalesce, op.offset, d.integer(0)))
		conds = append(conds, d.apply(">", number, d.integer(0)))
	}
	if op.limit != nil {
		conds = append(conds, d.node(expr.Or, d.apply("<=", number, op.limit), d.apply("is_null", op.limit)))
	}
	p.op = &filterOp{p.op, conds}
	return p
}

func (d *decorrelator) pullJoin(op *joinOp) pulled {
	needs := d.correlated(op.right) || d.needsOuter(op)
	left, right := d.pull(op.left), d.pull(op.right)
	if op.kind == Inner {
		conds := slices.Concat(left.conds, right.conds, d.take(&op.conds))
		if op.left, op.right = left.op, right.op; left.domain == nil {
			left.domain = right.domain
		} else {
			op.conds = append(op.conds, d.allSame(right.domain, left.domain)...)
		}
		return d.restrict(pulled{op: op, domain: left.domain}, conds...)
	}
	if op.kind == FullOuter {
		needs, right = true, d.carry(right)
	}
	if needs {
		left = d.carry(left)
		d.restate(left.domain, scalarsOf(op))
		op.conds = append(op.conds, d.link(left.domain, right)...)
	}
	if op.kind == FullOuter {
		for i := range left.domain {
			left.domain[i] = d.node(expr.Coalesce, left.domain[i], right.domain[i])
		}
	}
	op.left, op.right, left.op = left.op, right.op, op
	return left
}

// pullBranches makes every input of a union or recursion carry the domain.
func (d *decorrelator) pullBranches(op operator) pulled {
	if round, ok := op.(*recursiveOp); ok {
		for _, reader := range round.readers {
			for range d.keys {
				c := d.newColumn(reader, "")
				reader.columns, d.carried[reader] = append(reader.columns, c), append(d.carried[reader], d.ref(c, 0))
			}
		}
	}
	sources := make([][]*scalar, len(d.keys))
	for i, input := range inputsOf(op) {
		p := d.carry(d.pull(*input))
		*input = p.op
		for _, c := range op.(relayer).relays().columns {
			c.sources[i] = d.over(p.domain, c.sources[i])
		}
		for j, s := range p.domain {
			sources[j] = append(sources[j], s)
		}
	}
	p := pulled{op: op}
	for _, s := range sources {
		p.domain = append(p.domain, d.relay(op, "", s...))
	}
	return p
}

func (d *decorrelator) pullShared(op *sharedOp) []*scalar {
	if d.carried[op] == nil {
		p := d.carry(d.pull(op.input))
		op.input, d.carried[op] = p.op, p.domain
	}
	return slices.Clone(d.carried[op])
}
