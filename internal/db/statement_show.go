package db

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// listing is the objects of one kind, which SHOW gives and a virtual collection holds.
type listing struct {
	columns []virtualColumn
	rows    func(r *run, workspace string) ([][]value.Value, error)
}

var objectColumns = []virtualColumn{{"description", value.String}, {"created_by", value.String}, {"created_at", value.Timestamp}}

func objectRow(o *catalog.Object, first ...value.Value) []value.Value {
	return append(first, value.NewString(o.Description), value.NewString(o.CreatedBy), timestampOf(o.CreatedAt))
}

func timestampOf(t time.Time) value.Value { return value.NewWord(value.Timestamp, t.UnixMicro()) }

func listingOf[T any](list func(r *run, workspace string) ([]T, error), row func(*T) []value.Value, columns ...virtualColumn) listing {
	return listing{append(columns, objectColumns...), func(r *run, workspace string) ([][]value.Value, error) {
		all, err := list(r, workspace)
		rows := make([][]value.Value, len(all))
		for i := range all {
			rows[i] = row(&all[i])
		}
		return rows, err
	}}
}

func viewListing(kind ViewKind, column virtualColumn, body func(*View) value.Value) listing {
	return listingOf(func(r *run, workspace string) ([]View, error) { return r.session.Views(&r.ctx, kind, workspace) },
		func(v *View) []value.Value {
			return objectRow(&v.Object, value.NewString(v.Workspace), value.NewString(v.Name), body(v))
		}, virtualColumn{"workspace", value.String}, virtualColumn{"name", value.String}, column)
}

func init() {
	workspace, name := virtualColumn{"workspace", value.String}, virtualColumn{"name", value.String}
	listings := map[string]listing{
		"WORKSPACES": listingOf(func(r *run, _ string) ([]Workspace, error) { return r.session.Workspaces(&r.ctx) },
			func(w *Workspace) []value.Value {
				return objectRow(&w.Object, value.NewString(w.Name), value.NewInt(int64(w.Collections)))
			}, name, virtualColumn{"collections", value.Int}),
		"TABLES": listingOf(func(r *run, workspace string) ([]Collection, error) { return r.session.Collections(&r.ctx, workspace) },
			func(c *Collection) []value.Value {
				return objectRow(&c.Object, value.NewString(c.Workspace), value.NewString(c.Name), value.NewInt(c.Documents), value.NewInt(c.Bytes))
			}, workspace, name, virtualColumn{"documents", value.Int}, virtualColumn{"bytes", value.Int}),
		"VIEWS": viewListing(Views, virtualColumn{"query", value.String}, func(v *View) value.Value { return value.NewString(v.SQL) }),
		"ALIASES": viewListing(Aliases, virtualColumn{"collections", value.Array}, func(v *View) value.Value {
			return value.NewArray(mapped(v.Uses, func(n catalog.Name) value.Value { return value.NewString(n.String()) }))
		}),
	}
	for kind, l := range listings {
		collection := strings.ToLower(strings.Replace(kind, "TABLES", "COLLECTIONS", 1))
		defineVirtual(Name{Workspace: SystemWorkspace, Name: collection}, virtual{l.columns, l.documents})
	}
	handle(func(r *run, s *syntax.Show) error {
		l := listings[s.Kind]
		rows, err := l.rows(r, s.Workspace.Text)
		if err != nil {
			return err
		}
		r.stats.Tag = "SHOW"
		return r.reply(mapped(l.columns, func(c virtualColumn) string { return c.name }), rows...)
	})
	handle((*run).showCreate)
}

func mapped[From, To any](items []From, fn func(From) To) []To {
	results := make([]To, len(items))
	for i, item := range items {
		results[i] = fn(item)
	}
	return results
}

func (l listing) documents(r *run, add func(value.Value)) error {
	rows, err := l.rows(r, "")
	members := make([]value.Member, len(l.columns))
	for _, row := range rows {
		for i, v := range row {
			members[i] = value.Member{Key: l.columns[i].name, Value: v}
		}
		add(value.NewObject(members))
	}
	return err
}

func (r *run) showCreate(s *syntax.ShowCreate) error {
	var text string
	if kind, ok := viewKinds[strings.TrimPrefix(s.Words, "SHOW CREATE ")]; ok {
		v, err := r.session.View(kind, r.nameOf(s.Name))
		if err != nil {
			return err
		}
		text = spellView(&v)
	} else {
		c, err := r.session.Collection(r.nameOf(s.Name))
		if err != nil {
			return err
		}
		text = spellCollection(&c.Collection)
	}
	r.stats.Tag = "SHOW"
	return r.reply([]string{"statement"}, []value.Value{value.NewString(text)})
}

func spellView(v *View) string {
	with := spellSettings(&catalog.Collection{Object: v.Object})
	if v.Alias {
		return "CREATE ALIAS " + spellName(v.FullName()) + " FOR " + strings.Join(mapped(v.Uses, spellName), ", ") + with
	}
	return "CREATE VIEW " + spellName(v.FullName()) + spellList(" ", mapped(v.Columns, syntax.QuoteName)) + with + " AS " + v.SQL
}

func spellCollection(c *catalog.Collection) string {
	elements := mapped(c.Columns, spellColumn)
	if c.PrimaryKey != nil {
		elements = append(elements, spellList("PRIMARY KEY ", mapped(c.PrimaryKey, syntax.QuoteName)))
	}
	elements = slices.Concat(elements, mapped(c.Checks, func(check string) string { return "CHECK (" + check + ")" }))
	kind := "TABLE "
	if len(c.Columns) == 0 {
		kind = "COLLECTION "
	}
	return "CREATE " + kind + spellName(c.FullName()) + spellList(" ", elements) + spellSettings(c)
}

func spellColumn(c catalog.Column) string {
	text := syntax.QuoteName(c.Name) + " " + c.Spelling
	switch {
	case c.Length > 0 && c.Kind == value.Decimal:
		text += fmt.Sprintf("(%d, %d)", c.Length, c.Scale)
	case c.Length > 0:
		text += fmt.Sprintf("(%d)", c.Length)
	}
	if c.Array {
		text += "[]"
	}
	if c.Serial {
		text += " GENERATED BY DEFAULT AS IDENTITY"
	}
	if c.NotNull {
		text += " NOT NULL"
	}
	if c.Default != "" {
		text += " DEFAULT " + c.Default
	}
	return text
}

func spellSettings(c *catalog.Collection) string {
	var given []string
	for _, name := range CollectionSettings {
		if v := settings[name].get(c); !v.IsNull() {
			given = append(given, name+" = "+spellValue(v))
		}
	}
	return spellList(" WITH ", given)
}

// spellValue spells a setting's value.
func spellValue(v value.Value) string {
	switch v.Kind() {
	case value.String:
		return syntax.QuoteString(v.Text())
	case value.Array:
		return "[" + strings.Join(mapped(v.Elems(), spellValue), ", ") + "]"
	case value.Object:
		pairs := mapped(v.Members(), func(m value.Member) string { return syntax.QuoteString(m.Key) + ": " + spellValue(m.Value) })
		return "{" + strings.Join(pairs, ", ") + "}"
	}
	return string(value.AppendText(nil, v))
}

// spellList returns items in brackets after a prefix, or nothing if there are none.
func spellList(prefix string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return prefix + "(" + strings.Join(items, ", ") + ")"
}
