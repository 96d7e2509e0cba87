package plan

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// text is SQL being bound: the request's, or a view's or policy's.
type text struct {
	sql       string
	workspace string
	cat       Catalog
	origin    origin
	lambdas   lambdaScope

	// An error in stored SQL points at the name in the request that led to it.
	at   syntax.Pos
	what string // Empty for the request.
}

// source is one of the plan's collections.
type source struct {
	Collection
	view reused
}

// source returns the index of a collection in the plan.
func (b *binder) source(pos syntax.Pos, name CollectionName) int {
	switch lower := strings.ToLower(name.Workspace); {
	case lower == "pg_catalog" || lower == "information_schema":
		name = CollectionName{lower, strings.ToLower(name.Name)}
	case lower == "" && len(name.Name) > 3 && strings.EqualFold(name.Name[:3], "pg_"): // As in PostgreSQL, the catalog comes first.
		system := CollectionName{"pg_catalog", strings.ToLower(name.Name)}
		if _, err := b.cat.Collection(system); err == nil {
			name = system
		}
	}
	name.Workspace = cmp.Or(name.Workspace, b.workspace)
	p := b.plan
	b.spend(len(p.Collections) / 8)
	for i := range p.Collections {
		if p.Collections[i] == name && p.origins[i] == b.origin {
			return i
		}
	}
	c, err := b.cat.Collection(name)
	if e, ok := errors.AsType[*fault.Error](err); ok {
		panic(b.failure(pos, e.Kind, "%s", e.Message))
	} else if err != nil {
		panic(failure{err})
	}
	p.Collections, p.origins = append(p.Collections, name), append(p.origins, b.origin)
	b.sources, b.versions = append(b.sources, &source{Collection: c}), append(b.versions, c.Version())
	return len(b.sources) - 1
}

// inStored parses the query sql, which is or holds stored SQL, and binds it with bind.
func (b *binder) inStored(pos syntax.Pos, o origin, stored *Stored, sql string, bind func(*syntax.Query)) {
	outer, name := b.text, b.plan.Collections[o.owner-1]
	b.text = text{sql: sql, workspace: cmp.Or(stored.Workspace, name.Workspace), cat: cmp.Or(stored.Catalog, b.cat), origin: o, at: pos}
	if b.what = "the view " + name.String(); o.policy {
		b.what = "the row policy of " + name.String()
	}
	if outer.what != "" {
		b.at = outer.at
	}
	b.spend(len(sql) / 16)
	b.bytes += len(sql)
	script, err := syntax.Parse(sql)
	q, ok := script.Statement.(*syntax.Query)
	if err != nil || !ok || script.Params != nil {
		b.fail(0, "its text is not a valid query without parameters")
	}
	b.enter(0)
	bind(q)
	b.depth--
	b.text = outer
}

// table binds a name in FROM, or TABLE(...).
func (b *binder) table(t *syntax.Table, env *scope) (operator, *relation) {
	name, alias := CollectionName{t.Workspace, t.Name}, t.Alias
	if t.Call != nil {
		name = b.tableCall(t.Call)
	} else if c := b.cteNamed(env.ctes, t.Name); c != nil && t.Workspace == "" {
		alias.Name.Text = cmp.Or(alias.Name.Text, c.Name.Text)
		return b.derived(b.readCTE(c, t.Pos), alias)
	}
	i := b.source(t.Pos, name)
	definition := b.sources[i].Definition()
	var r result
	if definition.View != nil {
		r = b.view(i, definition, t.Pos)
	} else {
		r = b.scan(i, definition.Columns, t.Pos)
	}
	workspace := b.plan.Collections[i].Workspace
	if definition.Policy != nil {
		b.applyPolicy(i, definition.Policy, &r, t.Pos)
	}
	if definition.View != nil || definition.Policy != nil {
		r.op = fenced(r.op)
	}
	if alias.Name.Text != "" {
		workspace = ""
	}
	alias.Name.Text = cmp.Or(alias.Name.Text, name.Name)
	op, relation := b.derived(r, alias)
	relation.workspace, relation.loose = workspace, definition.Columns != nil
	return op, relation
}

// specialFields can be named in a table with declared columns, though * leaves them out.
var specialFields = []string{"_id", "_event_time", "_meta", "_state"}

func (b *binder) scan(source int, declared []Column, pos syntax.Pos) result {
	scan := &scanOp{source: source}
	b.scans = append(b.scans, scan)
	document, r := b.ref(b.newColumn(scan, "*"), pos), result{op: scan}
	if declared == nil {
		r.outputs = []output{{spread: true, value: document, fields: b.sources[source]}}
		return r
	}
	b.spend(len(declared))
	for _, c := range declared {
		s := b.step(document, value.Step{Key: c.Name})
		s.column.kind = c.Kind
		r.outputs = append(r.outputs, output{name: c.Name, value: s})
	}
	for _, name := range specialFields {
		if !slices.ContainsFunc(declared, func(c Column) bool { return c.Name == name }) {
			r.outputs = append(r.outputs, output{name: name, value: b.step(document, value.Step{Key: name}), hidden: true})
		}
	}
	return r
}

func (b *binder) view(source int, definition Definition, pos syntax.Pos) result {
	view := definition.View
	return b.reuse(&b.sources[source].view, definedAt{view.SQL, -1}, func() (r result) {
		b.inStored(pos, origin{owner: source + 1}, view, view.SQL, func(q *syntax.Query) {
			r = b.query(q, &scope{})
			names := make([]syntax.Name, len(definition.Columns))
			for i, c := range definition.Columns {
				names[i].Text = c.Name
			}
			b.rename(r.outputs, names)
		})
		return r
	})
}

// applyPolicy filters r. The policy sees no other names, and hides a row rather than fail on it.
func (b *binder) applyPolicy(source int, policy *Stored, r *result, pos syntax.Pos) {
	name, warnings := b.plan.Collections[source], len(b.plan.Warnings)
	b.inStored(pos, origin{source + 1, true}, policy, "SELECT 1 WHERE ("+policy.SQL+"\n)", func(q *syntax.Query) {
		s, ok := q.Body.(*syntax.Select)
		if !ok {
			b.fail(0, "it is not a condition")
		}
		var own *relation
		r.op, own = b.derived(*r, syntax.Alias{Name: syntax.Name{Text: name.Name}})
		own.workspace = name.Workspace
		conds := b.conjuncts(b.expr(s.Where, &scope{clause: "a policy", relations: []*relation{own}}))
		for i, cond := range conds {
			if cond.has(fallible) {
				conds[i] = b.node(expr.Try, cond)
			}
		}
		r.op = b.where(r.op, b.node(expr.And, conds...))
	})
	b.plan.Warnings = b.plan.Warnings[:warnings]
	for i, o := range r.outputs {
		if o.fields != nil {
			r.outputs[i].fields = unlisted{o.fields}
		}
	}
}

// unlisted keeps the names in hidden rows out of suggestions.
type unlisted struct{ fieldSet }

func (unlisted) Fields() []string { return nil }

// fenced puts a barrier over op, unless it is a scan that already tries its own conditions before any that can fail.
func fenced(op operator) operator {
	if scan, ok := op.(*scanOp); ok && !slices.ContainsFunc(scan.conds, (*scalar).canFail) {
		return op
	}
	return &barrierOp{op}
}

// tableCall reads TABLE('name') or TABLE(['workspace', 'name']).
func (b *binder) tableCall(c *syntax.Call) CollectionName {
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

func (b *binder) describe(d *syntax.Describe) result {
	op := &describeOp{}
	op.node.Source = b.source(d.Table.Pos, CollectionName{d.Table.Workspace, d.Table.Name})
	switch definition := b.sources[op.node.Source].Definition(); {
	case definition.View != nil:
		panic(b.unsupported(d.Table.Pos, "DESCRIBE of a view"))
	case definition.Policy != nil: // It would count hidden rows.
		panic(b.unsupported(d.Table.Pos, "DESCRIBE under a row policy"))
	}
	for _, o := range d.Options {
		if !strings.EqualFold(o.Name.Text, "max_field_depth") {
			b.fail(o.Name.Pos, "unknown option %q: expected max_field_depth", o.Name.Text)
		}
		depth := b.setting(o)
		if depth.Kind() != value.Int || depth.Word() < 1 {
			b.fail(o.Name.Pos, "max_field_depth must be an integer above zero")
		}
		op.node.MaxDepth = int(depth.Word())
	}
	r := result{op: op}
	for _, name := range []string{"field", "type", "occurrences", "total"} {
		c := b.newColumn(op, name)
		op.columns = append(op.columns, c)
		r.outputs = append(r.outputs, output{name: name, value: b.ref(c, d.Table.Pos)})
	}
	return r
}
