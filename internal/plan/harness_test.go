package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// testCatalog maps a collection's full name to its fields, which only grow.
type testCatalog map[CollectionName]*testCollection

type testCollection struct {
	fields     []string
	documents  int64
	definition Definition
}

func (c *testCollection) Version() uint64          { return uint64(len(c.fields)) }
func (c *testCollection) Holds(field string) bool  { return slices.Contains(c.fields, field) }
func (c *testCollection) Fields() []string         { return c.fields }
func (c *testCollection) Definition() Definition   { return c.definition }
func (c *testCollection) Documents() int64         { return c.documents }
func (c *testCollection) Tables() []*segment.Table { return nil }

func (c testCatalog) Collection(name CollectionName) (Collection, error) {
	if c[name] == nil {
		return nil, fault.New(fault.NotFound, "there is no collection %s", name)
	}
	return c[name], nil
}

func newCatalog() testCatalog {
	fields := strings.Fields("_id a b c s ts ok user userId tags items order Id id")
	view := func(sql string) *testCollection {
		return &testCollection{definition: Definition{View: &Stored{SQL: sql}}}
	}
	return testCatalog{
		{"commons", "t"}:       {fields: fields, documents: 100},
		{"shop", "orders"}:     {fields: fields, documents: 1e6},
		{"commons", "typed"}:   {definition: Definition{Columns: []Column{{"n", value.Int}, {"s", value.String}}}},
		{"commons", "private"}: {fields: fields, definition: Definition{Policy: &Stored{SQL: "a + 1 = 2"}}},
		{"commons", "recent"}:  view("SELECT t.a AS x FROM t JOIN shop.orders o USING (id)"),
		{"commons", "totals"}:  view("SELECT SUM(a) AS n FROM t GROUP BY b"),
		{"commons", "circle"}:  view("SELECT * FROM circle"),
	}
}

var testParams = map[string]value.Value{
	"n": value.NewInt(2), "key": value.NewString("user.name"), "1": value.NewString("x"), "table": value.NewString("t"),
}

// show plans a request and spells the outcome, an operator a line from the scan up.
func show(p *Planner, cat Catalog, req Request) string {
	plan, slots, err := p.Plan(cat, req)
	if e, ok := errors.AsType[*fault.Error](err); ok {
		kind := map[fault.Kind]string{fault.Query: "error", fault.Unsupported: "unsupported", fault.NotFound: "not found"}
		return fmt.Sprintf("%s at %d:%d: %s\n", kind[e.Kind], e.Line, e.Column, e.Message)
	}
	w := printer{plan: plan, env: &expr.Env{Params: slots}}
	columns := w.node(plan.Root)
	for i, o := range plan.Outputs {
		switch {
		case o.Spread && o.Except != nil:
			columns[i] = fmt.Sprintf("spread %s except %s", columns[i], strings.Join(o.Except, " "))
		case o.Spread:
			columns[i] = "spread " + columns[i]
		case o.Name != columns[i]:
			columns[i] += " as " + o.Name
		}
	}
	w.lines = w.lines[:len(w.lines)-1] // The last projection is shown with its names.
	w.line("select", columns[:len(plan.Outputs)]...)
	if plan.Explain {
		w.line(fmt.Sprint("explain, analyze ", plan.Analyze))
	}
	for _, warning := range plan.Warnings {
		w.line("warning:", warning)
	}
	return strings.Join(w.lines, "\n") + "\n"
}

// printer names each column after the expression that it holds, so that a wrong position shows.
type printer struct {
	plan  *Plan
	env   *expr.Env
	lines []string
}

func (w *printer) line(head string, items ...string) {
	w.lines = append(w.lines, strings.TrimRight(head+" "+strings.Join(items, ", "), " "))
}

func (w *printer) exprs(columns []string, nodes ...*expr.Node) (texts []string) {
	for _, n := range nodes {
		if n != nil {
			texts = append(texts, n.Format(func(i int) string { return columns[i] }, w.env))
		}
	}
	return texts
}

// stored marks a value that an operator has put in a column. Long ones are cut, lest names grow exponentially.
func stored(texts []string) []string {
	marked := make([]string, len(texts))
	for i, text := range texts {
		marked[i] = fmt.Sprintf("<%.60s>", text)
	}
	return marked
}

func (w *printer) node(node Node) (columns []string) {
	switch n := node.(type) {
	case *Scan:
		columns = w.scan(n)
	case *Values:
		var rows []string
		for _, row := range n.Rows {
			rows = append(rows, "("+strings.Join(w.exprs(nil, row...), ", ")+")")
		}
		w.line("values", rows...)
		for i := range n.Columns {
			columns = append(columns, fmt.Sprint("column", i+1))
		}
	case *Describe:
		w.line(fmt.Sprintf("describe %s to depth %d", w.plan.Collections[n.Source], n.MaxDepth))
		columns = []string{"field", "type", "occurrences", "total"}
	case *Filter:
		columns = w.node(n.Input)
		w.line("filter", w.exprs(columns, n.Cond)...)
	case *Project:
		columns = w.exprs(w.node(n.Input), n.Exprs...)
		if w.line("project", columns...); node != w.plan.Root {
			columns = stored(columns)
		}
	case *Unnest:
		columns = w.node(n.Input)
		w.line("unnest", w.exprs(columns, n.Array)...)
		columns = append(columns, "<element>", "<position>")
	case *Aggregate:
		columns = w.aggregate(n)
	case *Sort:
		columns = w.node(n.Input)
		var parts []string
		for _, k := range n.Keys {
			parts = append(parts, w.exprs(columns, k.Expr)[0]+when(k.Desc, " desc")+when(k.NullsFirst, " nulls first"))
		}
		for _, limit := range w.exprs(nil, n.Limit) {
			parts = append(parts, "limit "+limit)
		}
		for _, offset := range w.exprs(nil, n.Offset) {
			parts = append(parts, "offset "+offset)
		}
		w.line("sort", parts...)
	default:
		columns = w.relational(node)
	}
	if len(columns) != node.Width() {
		panic("the width is wrong")
	}
	return columns
}

func when(cond bool, text string) string {
	if cond {
		return text
	}
	return ""
}

func (w *printer) aggregate(n *Aggregate) []string {
	input := w.node(n.Input)
	keys := w.exprs(input, n.Keys...)
	var calls []string
	for _, c := range n.Calls {
		text := fmt.Sprintf("%s(%s%s)", c.Func.Name, when(c.Distinct, "distinct "), strings.Join(w.exprs(input, c.Args...), ", "))
		calls = append(calls, strings.Join(append([]string{text}, w.exprs(input, c.Filter)...), " where "))
	}
	w.line("group by ("+strings.Join(keys, ", ")+")", calls...)
	return stored(slices.Concat(keys, calls))
}

func (w *printer) scan(n *Scan) (columns []string) {
	levels := []string{""}
	name := func(level int, path value.Path) string {
		return cmp.Or(strings.Trim(levels[level]+"."+path.String(), "."), "doc")
	}
	for _, u := range n.Unnests {
		levels = append(levels, "each("+name(u.Level, u.Path)+")")
	}
	for _, c := range n.Columns {
		columns = append(columns, name(c.Level, c.Path)+when(c.Ordinal, "#")+when(c.AsTime, "@time"))
	}
	w.line("scan "+w.plan.Collections[n.Source].String()+[]string{"", " by index", " by scan"}[n.Access]+":", columns...)
	if len(levels) > 1 {
		w.line("  levels", levels[1:]...)
	}
	for _, f := range n.Filters {
		text := w.exprs(columns, f.Expr)[0]
		for _, t := range f.Terms {
			op := []string{"=", "<>", "<", "<=", ">", ">=", "like", "not null"}[t.Op]
			term := append([]string{t.Path.String() + when(t.Cast, "::timestamp"), op}, w.exprs(nil, t.Args...)...)
			text += " {" + strings.Join(term, " ") + "}"
		}
		w.line("  where", text+when(f.Exact, " exact"))
	}
	return columns
}
