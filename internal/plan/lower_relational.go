package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
)

var buildingLeft = map[JoinKind]JoinKind{
	Inner: Inner, FullOuter: FullOuter, ProbeOuter: BuildOuter, ProbeSemi: BuildSemi, ProbeAnti: BuildAnti,
}

// wanted returns those of columns that were among the first n marked.
func wanted(columns []*column, n int) []*column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.marked == 0 || c.marked > n })
}

func (l *lowering) markAll(op operator) (above int) {
	above = len(l.marked)
	for _, s := range scalarsOf(op) {
		l.mark(*s)
	}
	return above
}

func (op *joinOp) lower(l *lowering) (Node, []*column) {
	above := l.markAll(op)
	node, probe, build := &Join{Kind: op.kind, Strategy: op.hint}, op.left, op.right
	node.Sizes = JoinSizes{Probe: op.rows[0], Build: op.rows[1], Result: op.rows[2]}
	if op.buildLeft {
		node.Sizes.Probe, node.Sizes.Build = op.rows[1], op.rows[0]
		node.Kind, probe, build = buildingLeft[op.kind], build, probe
	}
	var probeColumns, buildColumns []*column
	node.Probe, probeColumns = probe.lower(l)
	node.Build, buildColumns = build.lower(l)

	l.place(probeColumns)
	l.place(buildColumns)
	probed := func(c *column) bool { return c.position < len(probeColumns) && probeColumns[c.position] == c }
	var rest []*scalar
	for _, cond := range op.conds {
		if p, b, same := l.key(cond, probed); p != nil && op.hint != nestedLoop {
			node.Keys = append(node.Keys, JoinKey{l.lowerExpr(p), l.lowerExpr(b), same})
			node.Sizes.Narrows = node.Sizes.Narrows || !same && narrowed(p) != nil
		} else {
			rest = append(rest, cond)
		}
	}
	if op.hint == nestedLoop {
		node.Strategy = Adaptive
	}
	if op.kind == MarkIn {
		node.Keys = append(node.Keys, JoinKey{Probe: l.lowerExpr(op.compared[0]), Build: l.lowerExpr(op.compared[1])})
	}
	all := slices.Concat(probeColumns, buildColumns)
	if op.mark != nil {
		all = append(all, op.mark)
	}
	if l.place(all); rest != nil {
		slices.SortStableFunc(rest, safeFirst)
		node.Cond = l.lowerExpr(l.chain(expr.And, rest))
	}
	columns := wanted(all, above)
	for _, c := range columns {
		node.Columns = append(node.Columns, c.position)
	}
	return node, columns
}

func (op *barrierOp) lower(l *lowering) (Node, []*column) { return op.input.lower(l) }

// project lowers op and computes values from it.
func (l *lowering) project(op operator, values []*scalar) Node {
	l.mark(values...)
	input, _ := l.input(op)
	return &Project{Input: input, Exprs: l.lowerExprs(values)}
}

func sourcesOf(columns []*column, input int) (values []*scalar) {
	for _, c := range columns {
		values = append(values, c.sources[input])
	}
	return values
}

func (op *unionOp) lower(l *lowering) (Node, []*column) {
	node, columns := &Union{}, wanted(op.columns, len(l.marked))
	for i, input := range op.inputs {
		node.Inputs = append(node.Inputs, l.project(input, sourcesOf(columns, i)))
	}
	return node, columns
}

// read returns one reader's values. The shared input is lowered with its last reader, when all their needs are known.
func (op *sharedOp) read(l *lowering, values []*scalar) Node {
	node := &Project{Input: &op.node}
	for _, s := range values {
		l.spend(1 + len(op.values)/8)
		i := slices.IndexFunc(op.values, func(v *scalar) bool { return s.op == expr.Column && v.column == s.column })
		if i < 0 {
			i, op.values = len(op.values), append(op.values, s)
		}
		node.Exprs, l.bytes = append(node.Exprs, &expr.Node{Op: expr.Column, Index: i}), l.bytes+nodeBytes
	}
	if op.waiting--; op.waiting == 0 {
		op.node.Input = l.project(op.input, op.values)
	}
	return node
}

// countReaders tells each shared operator under root how many will read it.
func (l *lowering) countReaders(root operator) {
	l.walk(&barrierOp{root}, func(op operator) {
		if read, ok := op.(*readOp); ok {
			read.shared.waiting++
		}
		for _, input := range inputsOf(op) {
			if shared, ok := (*input).(*sharedOp); ok {
				shared.waiting++
			}
		}
	})
}

func (op *sharedOp) lower(l *lowering) (Node, []*column) {
	var columns []*column
	var values []*scalar
	l.spend(len(l.marked))
	for _, c := range l.marked {
		if provides(op, c) {
			columns, values = append(columns, c), append(values, l.ref(c, 0))
		}
	}
	return op.read(l, values), columns
}

func (op *readOp) lower(l *lowering) (Node, []*column) {
	columns := wanted(op.columns, len(l.marked))
	return op.shared.read(l, sourcesOf(columns, 0)), columns
}

func (op *recursiveOp) lower(l *lowering) (Node, []*column) {
	node := &Recursive{Previous: &Previous{len(op.columns)}, Distinct: op.distinct}
	op.previous = node.Previous
	node.Seed, node.Step = l.project(op.seed, sourcesOf(op.columns, 0)), l.project(op.step, sourcesOf(op.columns, 1))
	return node, op.columns
}

func (op *previousOp) lower(*lowering) (Node, []*column) { return op.of.previous, op.columns }

func (op *expandOp) lower(l *lowering) (Node, []*column) {
	above := l.markAll(op)
	input, available := l.input(op.input)
	node, columns := &Expand{Input: input}, wanted(available, above)
	for _, row := range op.rows {
		var values []*scalar
		for _, c := range columns {
			values = append(values, l.ref(c, 0))
		}
		node.Rows = append(node.Rows, l.lowerExprs(append(values, row...)))
	}
	return node, append(columns, op.columns...)
}

func (op *windowOp) lower(l *lowering) (Node, []*column) {
	if op.calls = slices.DeleteFunc(op.calls, func(c windowCall) bool { return c.column.marked == 0 }); len(op.calls) == 0 {
		return op.input.lower(l)
	}
	l.markAll(op)
	input, columns := l.input(op.input)
	node := &Window{Input: input, Partition: l.lowerExprs(op.partition), Order: l.lowerKeys(op.order)}
	for _, c := range op.calls {
		c.Args, c.Filter = l.lowerExprs(c.args), l.lowerExpr(c.filter)
		c.Frame.Start.Offset, c.Frame.End.Offset = l.lowerExpr(c.start), l.lowerExpr(c.end)
		node.Calls, columns = append(node.Calls, c.WindowCall), append(slices.Clip(columns), c.column)
	}
	return node, columns
}
