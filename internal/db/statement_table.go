package db

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// maxColumns is PostgreSQL's limit on a table's columns, and also bounds its checks.
const maxColumns = 1600

func init() {
	handle((*run).createTable)
	handle((*run).alterTable)
	handle((*run).createIndex)
}

func (r *run) createTable(s *syntax.CreateTable) error {
	name := r.nameOf(s.Name)
	if err := r.session.allow(auth.CreateCollection, name.Workspace); err != nil {
		return err
	}
	var entry catalog.Collection
	var source prepared
	err := r.declare(&entry.Schema, s.Elements)
	if err == nil && s.As != nil {
		source, err = r.declareLike(&entry.Schema, s)
	}
	if err != nil {
		return err
	}
	with, err := r.settings(s.With)
	if err == nil {
		err = configure(&entry, with)
	}
	if err != nil {
		return err
	}
	created, err := r.session.createCollection(&r.ctx, name, entry)
	if err != nil || s.As == nil || s.NoData {
		return r.excuse(err, fault.Exists, s.IfNotExists)
	}
	err = r.change(&syntax.Change{Table: s.Name}, "inserted", func(ch *change) error {
		return ch.insertRows(source, outputFields(source.Outputs, s.Names), nil)
	})
	if err != nil {
		return cmp.Or(r.db.abandon(context.WithoutCancel(&r.ctx), name, created.ID), err)
	}
	r.stats.Tag = "SELECT" // As PostgreSQL has it.
	return nil
}

// abandon deletes a collection that could not be filled, unless somebody has put it to use or replaced it.
func (d *DB) abandon(ctx context.Context, name Name, id string) error {
	d.ddl.Lock()
	defer d.ddl.Unlock()
	if c := d.collections[name]; c != nil && c.id == id && d.refuseIfUsed("collection", name, "deleted") == nil {
		return d.drop(ctx, c)
	}
	return nil
}

// declareLike plans the query of CREATE TABLE AS. If its columns are known, they become the table's, without types.
func (r *run) declareLike(schema *catalog.Schema, s *syntax.CreateTable) (source prepared, err error) {
	if err := r.session.allow(auth.WriteData, r.nameOf(s.Name).Workspace); err != nil {
		return source, err
	}
	if source, err = r.prepare(s.As); err != nil {
		return source, err
	}
	spread := slices.ContainsFunc(source.Outputs, isSpread)
	if len(s.Names) > len(source.Outputs) || s.Names != nil && spread {
		return source, r.errorAt(s.Names[0].Pos, fault.Query, "the query does not have %d columns in a fixed order", len(s.Names))
	}
	if spread || s.Words == "CREATE COLLECTION" {
		return source, nil
	}
	for _, name := range outputFields(source.Outputs, s.Names) {
		column := syntax.ColumnDefinition{Name: syntax.Name{Pos: s.As.Pos, Text: name}, Type: syntax.Type{Name: syntax.Name{Text: "any"}}}
		if err := r.declareColumn(schema, column); err != nil {
			return source, err
		}
	}
	return source, nil
}

// outputFields returns the name of each output, or for the first ones, those given. A spread has none.
func outputFields(outputs []plan.Output, given []syntax.Name) []string {
	names := mapped(outputs, func(o plan.Output) string { return o.Name })
	for i, name := range given {
		names[i] = name.Text
	}
	return names
}

// declare adds columns and constraints to a schema, whose slices it replaces rather than changes.
func (r *run) declare(schema *catalog.Schema, e syntax.Elements) error {
	schema.Columns, schema.Checks = slices.Clone(schema.Columns), slices.Clone(schema.Checks)
	for _, c := range e.Columns {
		if err := r.declareColumn(schema, c); err != nil {
			return err
		}
	}
	if e.PrimaryKey != nil && schema.PrimaryKey != nil {
		return r.errorAt(e.PrimaryKey[0].Pos, fault.Query, "the table has a primary key already")
	}
	for _, name := range e.PrimaryKey {
		i := schema.Find(name.Text)
		switch {
		case i < 0:
			return r.errorAt(name.Pos, fault.Query, "the table has no column %.100q", name.Text)
		case slices.Contains(schema.PrimaryKey, schema.Columns[i].Name):
			return r.errorAt(name.Pos, fault.Query, "column %.100q is named twice", name.Text)
		case schema.Columns[i].Holds() == value.Undefined || schema.Columns[i].Holds().IsNested():
			return r.errorAt(name.Pos, fault.Query, "a primary key needs columns that each hold one type of scalar")
		}
		schema.Columns[i].NotNull, schema.PrimaryKey = true, append(schema.PrimaryKey, schema.Columns[i].Name)
	}
	declaresID := slices.ContainsFunc(schema.Columns, func(c catalog.Column) bool { return c.Name == document.ID })
	if declaresID && schema.PrimaryKey != nil && !slices.Equal(schema.PrimaryKey, []string{document.ID}) {
		return fault.New(fault.Query, "the primary key makes the %s, so no other column can have that name", document.ID)
	}
	for _, check := range e.Checks {
		if len(schema.Columns) == 0 || len(schema.Checks) == maxColumns {
			return r.errorAt(check.Pos, fault.Query, "a table needs columns to have checks, and may have at most %d", maxColumns)
		}
		if err := r.checkFormula(check, schema.Columns); err != nil {
			return err
		}
		schema.Checks = append(schema.Checks, check.Text)
	}
	for _, kind := range e.Unenforced {
		r.notice(kind.Text + " is not enforced, and is not recorded")
	}
	return nil
}

func (r *run) checkFormula(written syntax.Source, columns []catalog.Column) error {
	p, _, err := newFormula(written.Text, columns).plan(value.Value{})
	if err == nil && len(p.Warnings) > 0 {
		err = fault.New(fault.Query, "%s", p.Warnings[0])
	}
	if err != nil {
		return r.errorAt(written.Pos, fault.KindOf(err), "%v", err)
	}
	return nil
}

func (r *run) declareColumn(schema *catalog.Schema, written syntax.ColumnDefinition) (err error) {
	name := written.Name
	c := catalog.Column{Name: name.Text, NotNull: written.NotNull || written.Serial, Serial: written.Serial, Default: written.Default.Text}
	if c.Type, err = r.columnType(written.Type); err != nil {
		return err
	}
	holds := c.Holds()
	switch {
	case slices.ContainsFunc(schema.Columns, func(other catalog.Column) bool { return other.Name == c.Name }):
		return r.errorAt(name.Pos, fault.Query, "there is a column %.100q already", c.Name)
	case c.Serial && (holds != value.Int || c.Default != ""):
		return r.errorAt(name.Pos, fault.Query, "a column that numbers its rows is an integer without a default")
	case len(schema.Columns) == maxColumns:
		return r.errorAt(name.Pos, fault.Query, "a table may have at most %d columns", maxColumns)
	case c.Name == "" || c.Name == document.Op || c.Name == document.Meta:
		return r.errorAt(name.Pos, fault.Query, "a column cannot be called %q", c.Name)
	case c.Name == document.ID && holds != value.String && holds != value.Undefined:
		return r.errorAt(name.Pos, fault.Query, "%s is always a string", c.Name)
	case c.Name == document.EventTime && holds != value.Timestamp && holds != value.Undefined:
		return r.errorAt(name.Pos, fault.Query, "%s is always a timestamp", c.Name)
	}
	if c.Default != "" {
		if err := r.checkFormula(written.Default, nil); err != nil {
			return err
		}
		if _, literal := written.DefaultExpr.(*syntax.Literal); literal && (c.Kind == value.Decimal || isJSON(&c)) && !c.Array {
			c.Default += "::" + c.Spelling // As for a literal in VALUES.
		}
		v, err := newFormula(c.Default, nil).eval(value.Value{}, r.started)
		if err == nil {
			_, err = c.Cast(v)
		}
		if err != nil {
			return r.errorAt(written.Default.Pos, fault.Query, "%v", err)
		}
	}
	schema.Columns = append(schema.Columns, c)
	return nil
}

func isJSON(c *catalog.Column) bool { return c.Spelling == "json" || c.Spelling == "jsonb" }

func (r *run) columnType(written syntax.Type) (catalog.Type, error) {
	t := catalog.Type{Spelling: written.Text, Array: written.Array}
	kind, known := value.KindNamed(t.Spelling)
	switch {
	case t.Spelling == "json" || t.Spelling == "jsonb" || t.Spelling == "any":
	case !known || kind.IsNull():
		return t, r.errorAt(written.Pos, fault.Query, "unknown type %.100q", t.Spelling)
	default:
		t.Kind = kind
	}
	var sizes []int
	for _, e := range written.Modifiers {
		literal, ok := e.(*syntax.Literal)
		if !ok || literal.Value.Kind() != value.Int || literal.Value.Word() > document.MaxSize {
			return t, r.errorAt(e.Place(), fault.Query, "expected a size")
		}
		sizes = append(sizes, int(literal.Value.Word()))
	}
	switch {
	case sizes == nil:
	case t.Kind == value.String && len(sizes) == 1 && sizes[0] > 0:
		t.Length = sizes[0]
	case t.Kind == value.Decimal && len(sizes) <= 2:
		t.Length, t.Scale = sizes[0], append(sizes, 0)[1]
		if t.Length == 0 || t.Length > value.DecimalDigits || t.Scale > t.Length {
			return t, r.errorAt(written.Pos, fault.Query, "a decimal has from 1 to %d digits, of which its scale is a part", value.DecimalDigits)
		}
	case len(sizes) == 1 && (t.Kind == value.Float || t.Kind.IsTemporal()): // Values keep their full precision.
	default:
		return t, r.errorAt(written.Pos, fault.Query, "%s does not take these sizes", t.Spelling)
	}
	return t, nil
}

func (r *run) alterTable(s *syntax.AlterTable) (err error) {
	name := r.nameOf(s.Name)
	if s.RenameTo.Pos == 0 && s.Set == nil && s.Reset == nil {
		return r.excuse(r.addToTable(name, s), fault.NotFound, s.IfExists)
	}
	if v, err := r.db.view(Views, name); err == nil && s.RenameTo.Pos != 0 {
		return r.renameView(v, s.RenameTo.Text)
	}
	with, err := r.settings(s.Set)
	if err != nil {
		return err
	}
	for _, name := range s.Reset {
		with = append(with, Setting{Key: strings.ToLower(name.Text), Value: value.NewNull()})
	}
	_, err = r.session.redefine(&r.ctx, name, func(entry *catalog.Collection) error {
		if s.RenameTo.Pos != 0 {
			entry.Name = s.RenameTo.Text
		}
		return configure(entry, with)
	})
	return r.excuse(err, fault.NotFound, s.IfExists)
}

// renameView defines a view again under a new name, and drops the old one. PostgreSQL lets ALTER TABLE do that, and dbt
// relies on it.
func (r *run) renameView(old View, name string) error {
	if err := r.session.allow(auth.DeleteView, old.Workspace); err != nil {
		return err
	}
	if err := r.db.refuseIfInPolicy("view", Name(old.FullName())); err != nil {
		return err
	}
	v := View{Workspace: old.Workspace, SQL: old.SQL, Columns: old.Columns, SearchIn: old.SearchIn}
	v.Name, v.Description = name, old.Description
	if _, err := r.session.SaveView(&r.ctx, v, Saving{}); err != nil {
		return err
	}
	_, err := r.session.DeleteView(&r.ctx, Views, Name(old.FullName()))
	if err != nil {
		_, undone := r.session.DeleteView(context.WithoutCancel(&r.ctx), Views, Name(v.FullName()))
		err = cmp.Or(undone, err)
	}
	return err
}

// addToTable adds columns and constraints. It keeps writers waiting, makes the stored rows fit, and only then changes
// the definition, so a failure or a crash leaves the old one in force.
func (r *run) addToTable(name Name, s *syntax.AlterTable) error {
	if err := r.session.allow(auth.UpdateCollection, name.Workspace); err != nil {
		return err
	}
	return r.db.use(name, func(c *collection) error {
		ctx, resume, err := r.db.holdWriters(&r.ctx, c)
		if err != nil {
			return err
		}
		defer resume()
		schema, added := c.definition().Schema, s.Add
		if len(schema.Columns) == 0 {
			return fault.New(fault.Invalid, "collection %s declares no columns, and takes any field as it is", name)
		}
		added.Columns = slices.DeleteFunc(added.Columns, func(column syntax.ColumnDefinition) bool {
			exists := s.IfNotExists && schema.Find(column.Name.Text) >= 0
			if exists {
				r.notice("column " + syntax.QuoteName(column.Name.Text) + " already exists, so it was not added")
			}
			return exists
		})
		if err := r.declare(&schema, added); err != nil {
			return err
		}
		if added.Columns != nil || added.Checks != nil || added.PrimaryKey != nil {
			ch := &change{run: r, collection: c, table: r.db.newTable(c.id, schema), Change: &syntax.Change{Table: s.Name}}
			ch.target = ingest.Target{Shard: c.shards, Hook: ch.table.hook()}
			if err := r.session.allow(auth.QueryData|auth.WriteData, name.Workspace); err != nil {
				return err
			}
			if _, err := ch.edit(func(tx ingest.Txn) error { return ch.updateRows(tx, nil, nil, nil) }); err != nil {
				return err
			}
		}
		_, err = r.session.redefine(&r.ctx, name, func(entry *catalog.Collection) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if entry.ID != c.id {
				return catalog.Missing("collection", catalog.Name(name))
			}
			entry.Schema = schema
			return nil
		})
		return err
	})
}

func (r *run) createIndex(s *syntax.CreateIndex) error {
	r.stats.Tag = "CREATE INDEX"
	return r.session.maintain(r.nameOf(s.On), func(*collection) error {
		r.notice("every field is indexed already, so nothing was done")
		if s.Unique {
			r.notice("UNIQUE is not enforced, and is not recorded")
		}
		return nil
	})
}
