package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
)

// joinOp is a join whose kind treats left as the probe side. Ordering may then build on the left instead.
type joinOp struct {
	kind        JoinKind
	left, right operator
	conds       []*scalar
	mark        *column    // Of Mark and MarkIn.
	compared    [2]*scalar // Of MarkIn: over left, and over right.
	hint        JoinStrategy
	buildLeft   bool
	rows        [3]float64 // Estimates: of left, of right and of the result.
}

// nestedLoop is the hint to use no keys.
const nestedLoop = Shuffle + 1

// barrierOp stands over a view or a row policy. Nothing that can fail goes below it, where it might meet a hidden row.
type barrierOp struct{ input operator }

// relayed is the columns of an operator that passes on none of its inputs'. Each has a source in each input.
type relayed struct{ columns []*column }

func (r *relayed) relays() *relayed { return r }

type relayer interface{ relays() *relayed }

type unionOp struct {
	relayed
	inputs []operator
}

// sharedOp runs its input once for all its readOps. It may also stand in the tree itself, where it passes on its
// input's columns; then its readers only look for the values that a subquery will be run for.
type sharedOp struct {
	input operator

	// For lowering.
	node    Shared
	values  []*scalar
	waiting int // Readers not yet lowered.
}

type readOp struct {
	relayed
	shared *sharedOp
}

type recursiveOp struct {
	relayed
	seed, step operator
	distinct   bool
	readers    []*previousOp
	previous   *Previous
}

type previousOp struct {
	of      *recursiveOp
	columns []*column
}

// expandOp repeats each row for each of rows, which give its own columns.
type expandOp struct {
	input   operator
	columns []*column
	rows    [][]*scalar
}

type windowOp struct {
	input     operator
	partition []*scalar
	order     []sortKey
	calls     []windowCall
}

type windowCall struct {
	WindowCall         // Without its expressions.
	column             *column
	args               []*scalar
	filter, start, end *scalar
}

// relay adds a column to op, which is a relayer.
func (b *binder) relay(op operator, label string, sources ...*scalar) *scalar {
	c, r := b.newColumn(op, label), op.(relayer).relays()
	c.sources, r.columns = sources, append(r.columns, c)
	c.kind = sources[0].declaredKind()
	if slices.ContainsFunc(sources, func(s *scalar) bool { return s.declaredKind() != c.kind }) {
		c.kind = 0
	}
	return b.ref(c, sources[0].pos)
}

// inputsOf returns the operators directly under op. A shared one is not under its readers.
func inputsOf(op operator) []*operator {
	switch op := op.(type) {
	case *filterOp:
		return []*operator{&op.input}
	case *computeOp:
		return []*operator{&op.input}
	case *unnestOp:
		return []*operator{&op.input}
	case *aggregateOp:
		return []*operator{&op.input}
	case *sortOp:
		return []*operator{&op.input}
	case *barrierOp:
		return []*operator{&op.input}
	case *sharedOp:
		return []*operator{&op.input}
	case *expandOp:
		return []*operator{&op.input}
	case *windowOp:
		return []*operator{&op.input}
	case *joinOp:
		return []*operator{&op.right, &op.left}
	case *recursiveOp:
		return []*operator{&op.seed, &op.step}
	case *unionOp:
		return pointers(nil, op.inputs)
	}
	return nil
}

func pointers[T any](dst []*T, list []T) []*T {
	for i := range list {
		dst = append(dst, &list[i])
	}
	return dst
}

// scalarsOf returns the places of op's own expressions, but for those that are always constant.
func scalarsOf(op operator) (places []**scalar) {
	switch op := op.(type) {
	case *scanOp:
		places = pointers(nil, op.conds)
	case *filterOp:
		places = pointers(nil, op.conds)
	case *joinOp:
		places = pointers(pointers(nil, op.conds), op.compared[:])
	case *unnestOp:
		places = append(places, &op.array)
	case *computeOp:
		for i := range op.computed {
			places = append(places, &op.computed[i].value)
		}
	case *aggregateOp:
		for i := range op.keys {
			places = append(places, &op.keys[i].value)
		}
		for i := range op.calls {
			places = append(pointers(places, op.calls[i].args), &op.calls[i].filter)
		}
	case *sortOp:
		places = keyValues(nil, op.keys)
	case *expandOp:
		for _, row := range op.rows {
			places = pointers(places, row)
		}
	case *windowOp:
		places = keyValues(pointers(nil, op.partition), op.order)
		for i := range op.calls {
			places = append(pointers(places, op.calls[i].args), &op.calls[i].filter)
		}
	case relayer:
		for _, c := range op.relays().columns {
			places = pointers(places, c.sources)
		}
	}
	return slices.DeleteFunc(places, func(s **scalar) bool { return *s == nil })
}

func keyValues(dst []**scalar, keys []sortKey) []**scalar {
	for i := range keys {
		dst = append(dst, &keys[i].value)
	}
	return dst
}

// provides reports whether c is made by op or by an operator under it.
func provides(op operator, c *column) bool {
	return c.owner == op || slices.ContainsFunc(inputsOf(op), func(input *operator) bool { return provides(*input, c) })
}

// walk visits op and every operator that it reads, once each.
func (b *binder) walk(op operator, visit func(operator)) {
	seen := map[*sharedOp]bool{}
	var walk func(op operator)
	walk = func(op operator) {
		if shared, ok := op.(*sharedOp); ok {
			if seen[shared] {
				return
			}
			seen[shared] = true
		}
		b.spend(1)
		visit(op)
		if read, ok := op.(*readOp); ok {
			walk(read.shared)
		}
		for _, input := range inputsOf(op) {
			walk(*input)
		}
	}
	walk(op)
}

// free returns a use of each column that r reads but does not make: those of enclosing queries.
func (b *binder) free(r result) (uses []*scalar) {
	var all []*scalar
	owners, seen := map[operator]bool{}, map[*column]bool{}
	b.walk(r.op, func(op operator) {
		owners[op] = true
		for _, s := range scalarsOf(op) {
			all = append(all, *s)
		}
	})
	for _, o := range r.outputs {
		all = append(all, o.value)
	}
	for _, s := range all {
		b.eachUse(s, func(use *scalar) {
			if !owners[use.column.owner] && !seen[use.column] {
				seen[use.column], uses = true, append(uses, use)
			}
		})
	}
	return uses
}

// replace substitutes expressions for columns in s.
func (b *binder) replace(s *scalar, with map[*column]*scalar) *scalar {
	return b.rewrite(s, func(s *scalar) *scalar {
		if s.op != expr.Column {
			return nil
		}
		return with[s.column]
	})
}

// split reports whether s reads columns for which in is true, and whether it reads others.
func (b *binder) split(s *scalar, in func(*column) bool) (inside, outside bool) {
	b.eachColumn(s, func(c *column) {
		if in(c) {
			inside = true
		} else {
			outside = true
		}
	})
	return inside, outside
}

func madeBy(op operator) func(*column) bool {
	return func(c *column) bool { return provides(op, c) }
}

// equated returns the operands of "=" or of IS NOT DISTINCT FROM, and whether it is the latter; or else nil.
func equated(s *scalar) (operands []*scalar, same bool) {
	switch {
	case s.has(volatile):
	case s.calls("="):
		return s.args, false
	case s.calls("not") && s.args[0].calls("is_distinct"):
		return s.args[0].args, true
	}
	return nil, false
}

// timeless reports whether s is known never to be a date or time, and makes the plan depend on that. Only among such
// values is "=" transitive: a date equals strings that do not equal one another.
func (b *binder) timeless(s *scalar) bool {
	if b.spend(1); s.op != expr.Column {
		return false
	}
	if !s.stored() {
		sources := s.column.inputs()
		return sources != nil && !slices.ContainsFunc(sources, func(s *scalar) bool { return !b.timeless(s) })
	}
	at := storedPath{s.column.scan().source, documentPath(s.column)}
	if at.mayHoldTimes(b.sources[at.source]) {
		return false
	}
	if !slices.ContainsFunc(b.untimed, func(p storedPath) bool { return p.source == at.source && slices.Equal(p.path, at.path) }) {
		b.untimed, b.bytes = append(b.untimed, at), b.bytes+nodeBytes
	}
	return true
}

// key splits an equality into the operand that reads only columns for which in is true, and the one that reads only
// others. It returns nils if s is no such thing.
func (b *binder) key(s *scalar, in func(*column) bool) (inner, outer *scalar, same bool) {
	operands, same := equated(s)
	for _, operand := range operands {
		switch inside, outside := b.split(operand, in); {
		case inside && !outside:
			inner = operand
		case outside && !inside:
			outer = operand
		}
	}
	if inner == nil || outer == nil {
		return nil, nil, false
	}
	return inner, outer, same
}
