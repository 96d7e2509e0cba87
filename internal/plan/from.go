package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// maxInlined is the size of the largest expression of a subquery that is evaluated at each use, not once in a column.
const maxInlined = 32

// fromClause is the state of binding FROM, left to right.
type fromClause struct {
	op    operator // Nil before the first relation.
	scope scope
	env   *scope // What a subquery sees unless it is lateral.
}

func newFrom(env *scope) *fromClause {
	return &fromClause{scope: scope{outer: env.outer, ctes: env.ctes}, env: env}
}

// nested returns the clause for one side of a join. If lateral, its UNNESTs and lateral subqueries see f's relations.
func (f *fromClause) nested(lateral bool) *fromClause {
	g := &fromClause{scope: scope{outer: f.scope.outer, ctes: f.scope.ctes}, env: f.env}
	if lateral {
		g.scope.outer = f.scope.in("FROM")
	}
	return g
}

func oneRow() operator { return &valuesOp{rows: [][]*scalar{nil}} }

// from pairs the rows of f with those of one more item.
func (b *binder) from(item syntax.Relation, f *fromClause) {
	firstScan, suffix := len(b.scans), syntax.SuffixOf(item)
	var r *relation
	var op operator // Stays nil if the item joins itself to f.
	lateral := false
	switch item := item.(type) {
	case *syntax.Join:
		b.join(item, f)
		return
	case *syntax.Unnest:
		op, r = b.apart(f, item.Arrays, func(g *fromClause) *relation { return b.unnest(item, g, false) })
	case *syntax.Table:
		if item.Call != nil && item.Call.Name != "TABLE" {
			op, r = b.apart(f, item.Call.Args, func(g *fromClause) *relation { return b.tableFunction(item, g) })
		} else {
			op, r = b.table(item, f.env)
		}
	case *syntax.Derived:
		env := f.env
		if lateral = item.Lateral; lateral {
			env = f.scope.in("FROM").inner()
		}
		bound := b.query(item.Query, env)
		if lateral && f.op != nil && suffix.Sample == nil && b.attachTotals(&f.op, &bound) {
			bound.op = f.op
			f.op, r = b.derived(bound, item.Alias)
		} else {
			op, r = b.derived(bound, item.Alias)
		}
	}
	if suffix.Sample != nil && op != nil {
		op = b.sample(op, r, suffix.Sample)
	} else if suffix.Sample != nil {
		f.op = b.sample(f.op, r, suffix.Sample)
	}
	firstJoin := len(b.joins)
	switch {
	case op == nil:
	case f.op == nil:
		f.op = op
	case lateral:
		f.op = b.lateral(Inner, f.op, op)
	default:
		f.op = b.newJoin(Inner, f.op, op)
	}
	b.addRelations(item.Place(), f, r)
	b.applyHints(suffix.Hints, firstScan, firstJoin)
}

// apart binds an item that may read the rows of f. If its arguments are constant it gets an operator of its own, which
// can be joined by key and not just paired with every row.
func (b *binder) apart(f *fromClause, args []syntax.Expr, bind func(*fromClause) *relation) (operator, *relation) {
	if f.op == nil || slices.ContainsFunc(args, func(arg syntax.Expr) bool { return !b.expr(arg, f.scope.in("FROM")).constant() }) {
		return nil, bind(f)
	}
	g := f.nested(false)
	r := bind(g)
	return g.op, r
}

func (b *binder) addRelations(pos syntax.Pos, f *fromClause, relations ...*relation) {
	for _, r := range relations {
		if len(f.scope.relations) >= maxRelations {
			b.fail(pos, "FROM may have at most %d relations", maxRelations)
		}
		for _, other := range f.scope.relations {
			if r.name != "" && r.name == other.name && (r.workspace == other.workspace || r.workspace == "" || other.workspace == "") {
				b.fail(pos, "two relations are called %q: give one another alias", r.name)
			}
		}
		f.scope.relations = append(f.scope.relations, r)
	}
}

// sample keeps each row by chance. With a seed, the chance is a hash of the seed and the row's key, or else its values.
func (b *binder) sample(op operator, r *relation, s *syntax.Sample) operator {
	percent := b.expr(s.Percent, &scope{clause: "TABLESAMPLE"})
	p, ok := b.known(percent).AsFloat()
	if !ok || !(p >= 0 && p <= 100) {
		b.fail(s.Percent.Place(), "TABLESAMPLE needs a percentage from 0 to 100")
	}
	if s.Seed == nil {
		return b.filtered(op, b.apply("<", b.apply("*", b.apply("rand"), b.integer(100)), percent))
	}
	parts := []*scalar{b.expr(s.Seed, &scope{clause: "REPEATABLE"})}
	if found, how := b.candidates([]*relation{r}, "_id"); how == exactly {
		parts = append(parts, b.choose(found, syntax.Name{Pos: s.Pos, Text: "_id"}))
	} else {
		for _, o := range r.outputs {
			parts = append(parts, o.value)
		}
	}
	if p == 100 {
		return op
	}
	bound := value.NewString(fmt.Sprintf("%08x", uint32(p/100*(1<<32))))
	return b.filtered(op, b.node(expr.Try, b.apply("<", b.apply("md5", b.apply("id_hash", parts...)), b.constant(bound))))
}

// derived makes a relation of a subquery.
func (b *binder) derived(r result, alias syntax.Alias) (operator, *relation) {
	b.rename(r.outputs, alias.Columns)
	b.settle(&r)
	return r.op, newRelation(alias.Name.Text, r.outputs)
}

// settle computes the outputs that must not be evaluated again at each use.
func (b *binder) settle(r *result) {
	for i, o := range r.outputs {
		if o.value.has(volatile) || o.value.size > maxInlined {
			r.outputs[i].value = b.compute(&r.op, o.value, cmp.Or(o.name, "*"))
		}
	}
}

func (b *binder) rename(outputs []output, names []syntax.Name) {
	for i, name := range names {
		if i == len(outputs) || outputs[i].hidden {
			b.fail(name.Pos, "%d names were given for %d columns", len(names), i)
		}
		if outputs[i].spread {
			b.fail(name.Pos, "the fields of * have no order, so a list cannot rename them")
		}
		outputs[i].name, outputs[i].element = name.Text, false
	}
}

func (b *binder) values(v *syntax.Values, env *scope) result {
	if len(v.Rows[0]) > maxColumns {
		b.fail(v.Pos, "a row may have at most %d columns", maxColumns)
	}
	input, sc, computed := oneRow(), env.in("VALUES"), false
	rows := make([][]*scalar, len(v.Rows))
	for i, row := range v.Rows {
		rows[i] = b.exprs(row, sc)
		for j, s := range rows[i] {
			if s.has(deferred | readsColumn) {
				rows[i][j], computed = b.expand(&input, s), true
			}
		}
	}
	columns := make([]*column, len(rows[0]))
	r := result{op: &valuesOp{columns, rows}}
	if computed {
		r.op = &expandOp{input, columns, rows}
	}
	for i := range columns {
		columns[i] = b.newColumn(r.op, "column"+strconv.Itoa(i+1))
		r.outputs = append(r.outputs, output{name: columns[i].label, value: b.ref(columns[i], v.Pos)})
	}
	return r
}
