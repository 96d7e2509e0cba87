package db

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// maxParameters is the most that the protocol can count.
const maxParameters = 1<<16 - 1

// Statement is a prepared statement of one [Conn].
type Statement struct {
	SQL     string
	Control *syntax.Control // Set if it is about the connection.
	Params  []Placeholder

	kind      statementKind // Its tree is not kept, being many times the size of its text.
	returning bool
	layout    *layout // Nil until it is known.
	announced bool    // The client has been told its types, and may rely on them for every run.
	typed     bool    // Every parameter has been given a type by the data.
	outgrown  bool
}

type statementKind uint8

const (
	selecting statementKind = iota // Or about the connection.
	showing
	choosing // An engine.
	changing
	defining
)

// Placeholder is one of $1, $2 and so on.
type Placeholder struct {
	Name string
	Type *PGType

	stated bool
	wanted value.KindSet // What it is compared with or stored as.
}

// Adapt returns a value that was sent as p.Type as the kind that it will meet. Floats and decimals compare exactly, so
// a numeric 0.1 would otherwise never equal the float 0.1.
func (p *Placeholder) Adapt(v value.Value) value.Value {
	if v.Kind() != value.Decimal || p.wanted.Has(value.Decimal) || p.wanted == value.AnyKind {
		return v
	}
	if i, whole := v.ExactInt(); whole && p.wanted.Has(value.Int) {
		return value.NewInt(i)
	}
	if p.wanted.Has(value.Float) && (v.Dec().Scale() > 0 || !p.wanted.Has(value.Int)) {
		return value.NewFloat(v.Dec().Float())
	}
	return v
}

// Prepare parses a statement, whose first parameters have the types with the given OIDs; zero leaves one open.
func (c *Conn) Prepare(sql string, oids []uint32) (st *Statement, err error) {
	st = &Statement{SQL: sql}
	if st.Control, err = syntax.ParseControl(sql); err != nil {
		return nil, err
	}
	if st.Control == nil && syntax.IsCommand(sql) {
		script, err := syntax.Parse(sql)
		if err != nil {
			return nil, err
		}
		command, isCommand := script.Statement.(interface{ Tag() string })
		switch change := changeOf(script.Statement); {
		case change != nil:
			st.kind, st.returning = changing, change.Returning != nil
		case isCommand && strings.HasPrefix(command.Tag(), "SHOW"):
			st.kind = showing
		case isCommand && command.Tag() == "USE ENGINE":
			if st.kind = choosing; script.Statement.(*syntax.UseEngine).Then > 0 {
				return nil, fault.New(fault.Query, "a prepared statement is one statement, and USE ENGINE is followed by a second")
			}
		case isCommand:
			st.kind = defining
		}
	}
	n := int64(len(oids))
	if strings.Contains(sql, "$") {
		n = max(n, syntax.Parameters(sql))
	}
	if n > maxParameters {
		return nil, fault.New(fault.TooLarge, "a statement may have at most %d parameters", maxParameters)
	}
	st.Params, st.typed = make([]Placeholder, n), n == 0
	for i := range st.Params {
		p := &st.Params[i]
		if p.Name, p.Type = strconv.Itoa(i+1), PGText; i < len(oids) && pgTypes[oids[i]] != nil {
			p.Type, p.stated = pgTypes[oids[i]], true
		}
	}
	return st, nil
}

// Inner returns the query of a DECLARE or a COPY TO, with the same parameters.
func (st *Statement) Inner() *Statement {
	control := st.Control
	inner := &Statement{SQL: control.Query, Params: st.Params, typed: true}
	if control.Table != nil {
		items := "*"
		if control.Columns != nil {
			items = strings.Join(mapped(control.Columns, func(n syntax.Name) string { return syntax.QuoteName(n.Text) }), ", ")
		}
		inner.SQL = "SELECT " + items + " FROM " + syntax.QuoteName(control.Table.Name)
		if ws := control.Table.Workspace; ws != "" {
			inner.SQL = "SELECT " + items + " FROM " + syntax.QuoteName(ws) + "." + syntax.QuoteName(control.Table.Name)
		}
	}
	return inner
}

// paramTypes returns the types of the parameters. A parameter of JSON has that of its value, if that is given.
func (st *Statement) paramTypes(values map[string]value.Value) map[string]plan.Type {
	if len(st.Params) == 0 {
		return nil
	}
	types := make(map[string]plan.Type, len(st.Params))
	for _, p := range st.Params {
		t := p.Type.planType()
		if v := values[p.Name]; v.Kind() == value.Array && p.Type.Elem == nil {
			t = plan.TypeOf(value.AnyKind)
		}
		types[p.Name] = t
	}
	return types
}

// standIns returns values with which the statement can be planned before its parameters are known.
func (st *Statement) standIns() map[string]value.Value {
	values := make(map[string]value.Value, len(st.Params))
	for _, p := range st.Params {
		values[p.Name] = function.Sample(p.Type.Holds.Only())
	}
	return values
}

// examine plans what a statement reads, without running it, and calls fn with the plan. That of a change has the
// outputs of its RETURNING, if returning is set, and otherwise its new values.
func (c *Conn) examine(ctx context.Context, st *Statement, params map[string]value.Value, returning bool, fn func(*run, prepared) error) error {
	return c.session.aside(ctx, func(r *run) error {
		r.query = c.query(st, params)
		if st.Control != nil {
			r.query.SQL = st.Control.Query
		}
		return r.steadily(func() (err error) {
			var p prepared
			if st.kind == selecting {
				p, err = r.planQuery()
			} else if r.script, err = syntax.Parse(st.SQL); err == nil {
				p, err = r.planChange(returning)
			}
			if err != nil || p.Plan == nil {
				return err
			}
			return fn(r, p)
		})
	})
}

// planChange plans a query with the expressions of a command. In it each new value is compared with its field, so that a
// parameter takes the field's type.
func (r *run) planChange(returning bool) (prepared, error) {
	target := changeOf(r.script.Statement)
	var items []syntax.Item
	var where syntax.Expr
	var other syntax.Relation
	compare := func(path []syntax.Name, e syntax.Expr) {
		var field syntax.Expr = new(syntax.Ident(target.Table.Alias.Name))
		for _, name := range path {
			field = &syntax.Field{Of: field, Name: name}
		}
		if _, isDefault := e.(*syntax.Default); !isDefault {
			items = append(items, syntax.Item{Expr: &syntax.Operator{Op: "=", Args: []syntax.Expr{field, e}}})
		}
	}
	switch s := r.script.Statement.(type) {
	case *syntax.Update:
		where, other = s.Where, s.From
	case *syntax.Delete:
		where, other = s.Where, s.Using
	case *syntax.CreateTable:
		if s.As != nil && !returning {
			return r.prepare(s.As)
		}
	}
	if target == nil {
		return prepared{}, nil
	}
	ch := &change{run: r, Change: target}
	target.Table.Alias.Name = ch.alias()
	from, err := ch.ownTarget()
	if err != nil {
		return prepared{}, err
	}
	if returning {
		return r.prepare(&syntax.Query{Body: &syntax.Select{Items: target.Returning, From: from}})
	}
	var set []syntax.Assignment
	switch s := r.script.Statement.(type) {
	case *syntax.Update:
		set = s.Set
	case *syntax.Insert:
		if s.Query == nil {
			break
		}
		values, isValues := s.Query.Body.(*syntax.Values)
		if !isValues {
			return r.prepare(s.Query)
		}
		names := s.Columns
		if names == nil {
			names = mapped(r.resolver.pins[len(r.resolver.pins)-1].columns, func(c plan.Column) syntax.Name { return syntax.Name{Text: c.Name} })
		}
		var all []syntax.Expr // One array, since a select list is shorter than VALUES may be.
		for _, row := range values.Rows {
			for i, e := range row {
				if items = items[:0]; i < len(names) {
					compare(names[i:i+1], e)
				} else {
					items = append(items, syntax.Item{Expr: &syntax.Cast{Expr: e, Type: syntax.Type{Name: syntax.Name{Text: "object"}}}})
				}
				all = append(all, mapped(items, func(item syntax.Item) syntax.Expr { return item.Expr })...)
			}
		}
		if items = []syntax.Item{{Expr: &syntax.Array{Elems: all}}}; s.Conflict != nil {
			excluded := *from
			excluded.Alias.Name.Text = "excluded"
			set, where, other = s.Conflict.Set, s.Conflict.Where, &excluded
		}
	}
	for _, a := range set {
		compare(a.Path, a.Value)
	}
	block := &syntax.Select{Items: append(items, syntax.Item{Expr: idOf(ch.alias())}), From: from, Where: where}
	if other != nil {
		block.From = &syntax.Join{Kind: "CROSS", Left: from, Right: other}
	}
	return r.prepare(&syntax.Query{Body: block})
}

// ownTarget makes the collection that a statement changes visible to its planning, which needs no right to read.
func (ch *change) ownTarget() (from *syntax.Table, err error) {
	err = ch.write(ch.Table, func(c *collection) error {
		found, err := ch.relation(c.name())
		if err == nil {
			from = ch.own(*found, ch.alias())
		}
		return err
	})
	return from, err
}

// TypeParameters gives each parameter that the client left open the type of what it meets. One that meets nothing yet
// is text, and is looked at again before the next run.
func (c *Conn) TypeParameters(ctx context.Context, st *Statement) error {
	needed := func(p Placeholder) bool { return !p.stated || p.Type == PGNumeric }
	if st.typed || !slices.ContainsFunc(st.Params, needed) || st.Control != nil && st.Control.Query == "" {
		st.typed = true
		return nil
	}
	err := c.examine(ctx, st, st.standIns(), false, func(r *run, p prepared) error {
		known := map[string]plan.Type{}
		for _, param := range st.Params {
			if param.stated {
				known[param.Name] = param.Type.planType()
			}
		}
		seen := sight{run: r, prepared: p}
		wants, settled := p.Wants(seen.typeAt, p.params, known), true
		if seen.err != nil {
			return seen.err
		}
		for i := range st.Params {
			param, wanted := &st.Params[i], wants[st.Params[i].Name]
			if param.wanted = wanted.Kinds; param.stated {
				continue
			}
			t := pgTypeFor(wanted)
			if t == PGJSONB && wanted.Declared == "" && wanted.Kinds&^(value.Array.Set()|value.Object.Set()) != 0 {
				t = PGText // Among values of several types, text is a string.
			}
			if st.announced && t != param.Type {
				return ErrOutgrown
			}
			param.Type, settled = t, settled && wanted.Kinds != 0 && (wanted.Elem == nil || wanted.Elem.Kinds != 0)
		}
		st.typed = settled
		return nil
	})
	if kind := fault.KindOf(err); err != nil && (kind == fault.Query || kind == fault.NotFound) {
		return nil // It may be the stand-ins' fault. If not, running it says the same.
	}
	return err
}

// Announce returns the columns of a statement, or nil if it has no result. From then on they and the types of its
// parameters are fixed.
func (c *Conn) Announce(ctx context.Context, st *Statement) ([]Column, error) {
	if err := c.TypeParameters(ctx, st); err != nil {
		return nil, err
	}
	columns, err := c.Describe(ctx, st, st.standIns())
	st.announced = err == nil
	return columns, err
}

// Refresh lets a statement whose result has outgrown its columns take new ones. Call it when the client is about to be
// told them again.
func (st *Statement) Refresh() {
	if st.outgrown && !st.announced {
		st.layout, st.outgrown = nil, false
	}
}

// Describe returns the columns of a statement with these parameters, or nil if it has no result.
func (c *Conn) Describe(ctx context.Context, st *Statement, params map[string]value.Value) (_ []Column, err error) {
	st.Refresh()
	switch {
	case st.layout != nil:
	case st.Control != nil && st.Control.Words == "SHOW":
		rows, err := c.show(st.Control.Name)
		return rows.layout().columns, err
	case st.Control != nil:
	case st.kind == showing:
		var rows commandRows
		if _, err = c.session.Query(ctx, c.query(st, params), &rows); err == nil {
			st.layout = rows.layout()
		}
	case st.kind == selecting || st.returning:
		describe := func(r *run, p prepared) (err error) {
			if st.kind != selecting {
				err = r.session.allow(auth.QueryData, p.opened[0].(*pin).name.Workspace)
			} else if c.tx.implicit {
				err = r.refuseOwnWrites(p)
			}
			if err == nil {
				st.layout, err = r.layOut(p, st.paramTypes(params))
			}
			return err
		}
		err = c.unhindered(ctx, func() error { return c.examine(ctx, st, params, true, describe) })
	}
	if st.layout == nil {
		return nil, err
	}
	return st.layout.columns, err
}

// changeOf returns what an INSERT, UPDATE and DELETE have in common, or nil.
func changeOf(s syntax.Statement) *syntax.Change {
	switch s := s.(type) {
	case *syntax.Insert:
		if s.Export == nil {
			return &s.Change
		}
	case *syntax.Update:
		return &s.Change
	case *syntax.Delete:
		return &s.Change
	}
	return nil
}

// Run runs a statement that is not about portals or COPY, and gives its result to out. If patient is set, the client
// takes the rows at its own pace, so the statement gets more time.
func (c *Conn) Run(ctx context.Context, st *Statement, params map[string]value.Value, out Table, patient bool) (stats Stats, err error) {
	if st.Control != nil {
		stats.Tag, err = c.control(ctx, st.Control, out)
		return stats, err
	}
	q := c.query(st, params)
	if q.table = out; patient {
		q.Timeout = MaxAsyncTimeout
	}
	err = c.unhindered(ctx, func() (err error) {
		if st.kind == selecting {
			stats, err = c.session.Query(ctx, q, nil)
		} else {
			stats, err = c.command(ctx, q)
		}
		return err
	})
	if err != nil && errors.Is(err, ErrOutgrown) {
		st.outgrown = true
	}
	return stats, err
}

func (c *Conn) command(ctx context.Context, q Query) (stats Stats, err error) {
	st := q.statement
	if st.Writes() {
		if err := c.beforeWrite(ctx, st.kind == defining); err != nil {
			return stats, err
		}
	}
	var rows commandRows
	if stats, err = c.session.Query(ctx, q, &rows); err != nil {
		return stats, err
	}
	c.tx.defined = c.tx.defined || c.tx.open && st.kind == defining
	switch {
	case len(rows.names) == 0:
	case st.layout != nil:
		err = rows.send(st.layout.columns, q.table)
	case st.announced: // Only running it could tell that it has a result, and the client expects none.
		stats.Notices = append(stats.Notices, mapped(rows.rows, value.Value.String)...)
	default:
		err = rows.send(rows.layout().columns, q.table)
	}
	return stats, err
}

// CopyColumns returns the columns that a COPY FROM fills. A field of a collection has the type of its present values.
func (c *Conn) CopyColumns(ctx context.Context, s *syntax.Control) (params []Placeholder, err error) {
	err = c.session.aside(ctx, func(r *run) error {
		r.query = c.query(&Statement{}, nil)
		return r.write(&syntax.Table{Workspace: s.Table.Workspace, Name: s.Table.Name}, func(col *collection) error {
			found, err := r.relation(col.name())
			if err != nil {
				return err
			}
			names := mapped(s.Columns, func(n syntax.Name) syntax.Name { return syntax.Name{Text: n.Text} })
			if s.Columns == nil {
				names = mapped(found.columns, func(c plan.Column) syntax.Name { return syntax.Name{Text: c.Name} })
			}
			if len(names) == 0 {
				return fault.New(fault.Query, "COPY needs a list of fields, because the collection declares no columns")
			}
			ch := &change{run: r, collection: col, table: col.definition().table}
			for _, name := range names {
				field, _, err := ch.column(name)
				if err != nil {
					return err
				}
				if slices.ContainsFunc(params, func(p Placeholder) bool { return p.Name == field }) {
					return fault.New(fault.Query, "%.100q is named twice", field)
				}
				t := (&pin{relation: found}).typeAt(value.Path{{Key: field}})
				params = append(params, Placeholder{Name: field, Type: pgTypeFor(t), wanted: t.Kinds})
			}
			return nil
		})
	})
	if err == nil {
		err = c.beforeWrite(ctx, false)
	}
	if err == nil && c.tx.implicit { // Its rows cannot be read a second time.
		err = c.commitEarly(ctx)
	}
	return params, err
}

// CopyFrom inserts, as one statement, the documents that feed gives to add. They need last only during that call.
func (c *Conn) CopyFrom(ctx context.Context, st *Statement, feed func(add func(docs []value.Value) error) error) (Stats, error) {
	q := c.query(st, nil)
	q.Timeout = MaxAsyncTimeout
	q.work = func(r *run) error {
		r.stats.Tag = "COPY"
		return r.change(&syntax.Change{Table: st.Control.Table}, "inserted", func(ch *change) error {
			ch.given = feed
			return ch.insertRows(prepared{}, nil, nil)
		})
	}
	return c.session.Query(ctx, q, new(commandRows))
}
