package plan

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// maxInlined is the size of the largest expression of a subquery that is evaluated at each use, not once in a column.
const maxInlined = 32

// cte is one link in the chain of named queries that are visible at some point, innermost first.
type cte struct {
	*syntax.CTE
	outer *cte // Also what its own query sees.
}

func (b *binder) cteNamed(visible *cte, name string) (loose *cte) {
	for c := visible; c != nil; c = c.outer {
		if b.spend(1); c.Name.Text == name {
			return c
		}
		if loose == nil && strings.EqualFold(c.Name.Text, name) {
			loose = c
		}
	}
	return loose
}

// fromClause is the state of binding FROM, left to right.
type fromClause struct {
	op    operator // Nil before the first relation.
	scope scope
	ctes  *cte
}

func oneRow() operator { return &valuesOp{rows: [][]*scalar{nil}} }

// from adds a relation, or each of a join's, to f. Only the first may be anything but an UNNEST.
func (b *binder) from(item syntax.Relation, f *fromClause) {
	firstScan := len(b.scans)
	var r *relation
	var suffix syntax.Suffix
	switch item := item.(type) {
	case *syntax.Join:
		b.join(item, f)
		return
	case *syntax.Unnest:
		r, suffix = b.unnest(item, f, false), item.Suffix
	case *syntax.Table:
		b.refuseJoin(item, f)
		r, suffix = b.table(item, f), item.Suffix
	case *syntax.Derived:
		b.refuseJoin(item, f)
		r, suffix = b.derived(b.query(item.Query, f.ctes), item.Alias, f), item.Suffix
	}
	b.addRelation(item.Place(), r, suffix, f)
	b.applyHints(suffix.Hints, firstScan)
}

func (b *binder) refuseJoin(item syntax.Relation, f *fromClause) {
	if f.op != nil {
		panic(b.unsupported(item.Place(), "a join with anything but UNNEST"))
	}
}

func (b *binder) addRelation(pos syntax.Pos, r *relation, suffix syntax.Suffix, f *fromClause) {
	if suffix.Sample != nil {
		panic(b.unsupported(suffix.Sample.Pos, "TABLESAMPLE"))
	}
	if len(f.scope.relations) == maxRelations {
		b.fail(pos, "FROM may have at most %d relations", maxRelations)
	}
	for _, other := range f.scope.relations {
		if r.name != "" && r.name == other.name {
			b.fail(pos, "two relations are called %q: give one another alias", r.name)
		}
	}
	f.scope.relations = append(f.scope.relations, r)
}

func (b *binder) join(j *syntax.Join, f *fromClause) {
	b.from(j.Left, f)
	unnest, isUnnest := j.Right.(*syntax.Unnest)
	on, isConstant := j.On.(*syntax.Constant)
	switch {
	case j.Kind == "LEFT" && isUnnest && isConstant && on.Value.Bool():
		b.addRelation(unnest.Pos, b.unnest(unnest, f, true), unnest.Suffix, f)
		b.applyHints(unnest.Hints, len(b.scans))
	case j.Kind == "CROSS" && !j.Natural || j.Kind == "INNER" && j.On != nil:
		b.from(j.Right, f)
	case isUnnest:
		panic(b.unsupported(j.Pos, "this kind of join with UNNEST"))
	default:
		b.refuseJoin(j.Right, f)
	}
	if j.On != nil {
		f.op = b.filtered(f.op, b.expr(j.On, f.scope.in("ON")))
	}
	b.applyHints(j.Hints, 0)
}

func (b *binder) table(t *syntax.Table, f *fromClause) *relation {
	name := CollectionName{t.Workspace, t.Name}
	if t.Call != nil {
		name = b.tableCall(t.Call)
	} else if c := b.cteNamed(f.ctes, t.Name); c != nil && t.Workspace == "" {
		r, alias := b.query(c.Query, c.outer), t.Alias
		b.rename(r.outputs, c.Columns)
		alias.Name.Text = cmp.Or(alias.Name.Text, c.Name.Text)
		return b.derived(r, alias, f)
	}
	if t.Alias.Columns != nil {
		b.fail(t.Alias.Columns[0].Pos, "a collection's fields have no order, so a list cannot rename them")
	}
	scan := &scanOp{}
	var collection Collection
	collection, scan.source = b.source(t.Pos, name)
	f.op, b.scans = scan, append(b.scans, scan)
	document := output{spread: true, value: b.ref(b.newColumn(scan, "*"), t.Pos), collection: collection}
	r := newRelation(t.Alias.Name.Text, []output{document})
	if r.name == "" {
		r.name, r.workspace = name.Name, b.plan.Collections[scan.source].Workspace
	}
	return r
}

// tableCall reads TABLE('name') or TABLE(['workspace', 'name']).
func (b *binder) tableCall(c *syntax.Call) CollectionName {
	if c.Name != "TABLE" {
		panic(b.unsupported(c.Pos, "the function "+c.Name+" in FROM"))
	}
	b.checkArguments(c, 1, 1)
	if pair, ok := c.Args[0].(*syntax.Array); ok && len(pair.Elems) == 2 {
		return CollectionName{b.knownName(pair.Elems[0]), b.knownName(pair.Elems[1])}
	}
	return CollectionName{Name: b.knownName(c.Args[0])}
}

// knownName returns a name that is given as a string literal or parameter.
func (b *binder) knownName(e syntax.Expr) string {
	v := b.known(b.expr(e, &scope{clause: "a name"}))
	if v.Kind() != value.String {
		b.fail(e.Place(), "expected a string or a string parameter")
	}
	return v.Text()
}

// derived makes a relation of a subquery.
func (b *binder) derived(r result, alias syntax.Alias, f *fromClause) *relation {
	f.op = r.op
	b.rename(r.outputs, alias.Columns)
	for i, o := range r.outputs {
		if o.value.has(volatile) || o.value.size > maxInlined {
			r.outputs[i].value = b.compute(&f.op, o.value, cmp.Or(o.name, "*"))
		}
	}
	return newRelation(alias.Name.Text, r.outputs)
}

func (b *binder) rename(outputs []output, names []syntax.Name) {
	for i, name := range names {
		if i == len(outputs) {
			b.fail(name.Pos, "%d names were given for %d columns", len(names), len(outputs))
		}
		if outputs[i].spread {
			b.fail(name.Pos, "the fields of * have no order, so a list cannot rename them")
		}
		outputs[i].name, outputs[i].element = name.Text, false
	}
}

// unnest joins f with an array's elements. If outer, a row with none is kept, with nulls.
func (b *binder) unnest(u *syntax.Unnest, f *fromClause, outer bool) *relation {
	if len(u.Arrays) > 1 {
		panic(b.unsupported(u.Arrays[1].Place(), "UNNEST of several arrays"))
	}
	if f.op == nil {
		f.op = oneRow()
	}
	array := b.expr(u.Arrays[0], f.scope.in("UNNEST"))
	null := b.constant(value.NewNull())
	var empty *scalar
	if outer {
		if !array.stored() {
			array = b.compute(&f.op, array, "UNNEST")
		}
		empty = b.apply("is_undefined", b.step(array, value.Step{Index: 1}))
		array = b.node(expr.Case, empty, b.apply("array_create", null), array)
	}
	element, ordinal := b.elements(&f.op, array)
	outputs := []output{{name: u.Element.Text, value: b.ref(element, u.Pos)}}
	if u.Ordinality {
		position := b.ref(ordinal, u.Pos)
		if outer {
			position = b.node(expr.Case, empty, null, position)
		}
		outputs = append(outputs, output{name: cmp.Or(u.Ordinal.Text, "ordinality"), value: position})
		ordinal.label = outputs[1].name
	}
	b.rename(outputs, u.Alias.Columns)
	first := &outputs[0]
	if first.name == "" {
		first.name, first.element = cmp.Or(u.Alias.Name.Text, "unnest"), true
		outputs = append([]output{{spread: true, value: first.value}}, outputs...)
	}
	element.label = first.name
	r := newRelation(u.Alias.Name.Text, outputs)
	r.element = first.value
	return r
}

// elements gives *op a row for each element of array. The scan itself does that for a stored array, unless something
// stands between them.
func (b *binder) elements(op *operator, array *scalar) (element, ordinal *column) {
	if array.stored() && array.column.owner == *op {
		scan := array.column.scan()
		scan.arrays = append(scan.arrays, array.column)
		element, ordinal = b.newColumn(scan, ""), b.newColumn(scan, "")
		element.level, ordinal.level, ordinal.ordinal = len(scan.arrays), len(scan.arrays), true
		return element, ordinal
	}
	unnest := &unnestOp{input: *op, array: array}
	unnest.element, unnest.ordinal, *op = b.newColumn(unnest, ""), b.newColumn(unnest, ""), unnest
	return unnest.element, unnest.ordinal
}

func (b *binder) values(v *syntax.Values) result {
	if len(v.Rows[0]) > maxColumns {
		b.fail(v.Pos, "a row may have at most %d columns", maxColumns)
	}
	op := &valuesOp{rows: make([][]*scalar, len(v.Rows))}
	for i, row := range v.Rows {
		op.rows[i] = b.exprs(row, &scope{clause: "VALUES"})
	}
	r := result{op: op}
	for i := range v.Rows[0] {
		c := b.newColumn(op, "column"+strconv.Itoa(i+1))
		op.columns = append(op.columns, c)
		r.outputs = append(r.outputs, output{name: c.label, value: b.ref(c, v.Pos)})
	}
	return r
}
