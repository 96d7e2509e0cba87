package db

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// target returns the way into a collection, for every door.
func (c *collection) target() ingest.Target {
	def := c.definition()
	hook := def.table.hook()
	if def.rollup != nil {
		hook = def.rollup.Fold
	}
	return ingest.Target{Shard: c.shards, Hook: hook}.After(def.transform)
}

// allWriters is the weight of collection.writers.
const allWriters = math.MaxInt32

// admit keeps the collection's columns as they are until done is called. Every write holds it while it uses a target.
func (c *collection) admit() (done func()) {
	_ = c.writers.Acquire(context.Background(), 1) // Whoever changes the columns has a timeout.
	return func() { c.writers.Release(1) }
}

// table makes documents fit a schema.
type table struct {
	catalog.Schema
	sorted  []int // The columns in order of name, which is the order of an object's members.
	checks  []formula
	serials []serialColumn // By column; set for those that are serial.
}

// newTable returns nil for a collection that declares nothing.
func (d *DB) newTable(collectionID string, schema catalog.Schema) *table {
	if len(schema.Columns) == 0 {
		return nil
	}
	t := &table{Schema: schema, serials: make([]serialColumn, len(schema.Columns))}
	for i, c := range schema.Columns {
		if t.sorted = append(t.sorted, i); c.Serial {
			t.serials[i] = d.serial(collectionID, c.Name)
		}
	}
	slices.SortFunc(t.sorted, func(a, b int) int { return cmp.Compare(schema.Columns[a].Name, schema.Columns[b].Name) })
	for _, check := range schema.Checks {
		t.checks = append(t.checks, newFormula(check, schema.Columns))
	}
	return t
}

// hook returns the hook for one request.
func (t *table) hook() ingest.Hook {
	if t == nil {
		return nil
	}
	now := time.Now()
	defaults := make([]func() (value.Value, error), len(t.Columns))
	for i, c := range t.Columns {
		if c.Serial {
			defaults[i] = t.serials[i].next
		} else if c.Default != "" {
			f := newFormula(c.Default, nil)
			defaults[i] = func() (value.Value, error) { return f.eval(value.Value{}, now) }
			if !strings.Contains(c.Default, "(") { // Only a call can differ from row to row.
				defaults[i] = sync.OnceValues(defaults[i])
			}
		}
	}
	return func(doc value.Value, whole bool) (value.Value, error) {
		doc, err := t.fit(doc, whole, defaults)
		for i := 0; i < len(t.checks) && whole && err == nil; i++ {
			var holds value.Value
			if holds, err = t.checks[i].eval(doc, now); err == nil && !holds.IsNull() && (holds.Kind() != value.Bool || !holds.Bool()) {
				err = fault.New(fault.Invalid, "the row does not meet CHECK (%s)", t.Checks[i])
			}
		}
		return doc, err
	}
}

// fit casts a document's columns and makes its _id. If it is whole, it also gets the columns that it lacks. Other
// fields are kept as they are.
func (t *table) fit(doc value.Value, whole bool, defaults []func() (value.Value, error)) (value.Value, error) {
	given := t.respelt(doc).Members()
	members := make([]value.Member, 0, max(len(given), len(t.Columns))+2)
	for _, i := range t.sorted {
		c := &t.Columns[i]
		for len(given) > 0 && given[0].Key < c.Name {
			members, given = append(members, given[0]), given[1:]
		}
		v, err := value.NewNull(), error(nil)
		switch {
		case len(given) > 0 && given[0].Key == c.Name:
			v, given = given[0].Value, given[1:]
		case !whole:
			continue
		case defaults[i] != nil:
			v, err = defaults[i]()
		}
		if err == nil {
			v, err = c.Cast(v)
		}
		if err == nil && c.Serial && v.Kind() == value.Int {
			err = t.serials[i].pass(v.Word())
		}
		switch {
		case err != nil:
			return doc, fault.New(fault.Invalid, "column %q: %v", c.Name, err)
		case v.IsNull() && whole && c.NotNull:
			return doc, fault.New(fault.Invalid, "column %q cannot be null", c.Name)
		case v.IsNull():
			v = value.NewNull()
		}
		members = append(members, value.Member{Key: c.Name, Value: v})
	}
	members = append(members, given...)
	if id, ok := t.key(value.NewSortedObject(members)); ok {
		at, found := slices.BinarySearchFunc(members, document.ID, func(m value.Member, key string) int { return cmp.Compare(m.Key, key) })
		if !found {
			members = slices.Insert(members, at, value.Member{Key: document.ID})
		}
		members[at].Value = value.NewString(id)
	}
	return value.NewSortedObject(members), nil
}

// respelt renames the fields that differ only in case from a column that the document lacks.
func (t *table) respelt(doc value.Value) value.Value {
	var members []value.Member
	next := t.sorted
	for j, m := range doc.Members() {
		for len(next) > 0 && t.Columns[next[0]].Name < m.Key {
			next = next[1:]
		}
		if len(next) > 0 && t.Columns[next[0]].Name == m.Key || document.IsSpecial(m.Key) {
			continue
		}
		if i := t.Find(m.Key); i >= 0 && doc.Field(t.Columns[i].Name).Kind() == value.Undefined {
			if members == nil {
				members = slices.Clone(doc.Members())
			}
			members[j].Key = t.Columns[i].Name
		}
	}
	if members == nil {
		return doc
	}
	return value.NewObject(members)
}

// key returns the _id that a document's primary key makes: the text of one column, or the JSON array of several.
func (t *table) key(doc value.Value) (id string, ok bool) {
	var room [4]value.Value
	parts := room[:0]
	for _, name := range t.PrimaryKey {
		v := doc.Field(name)
		if v.IsNull() {
			return "", false
		}
		parts = append(parts, v)
	}
	if len(parts) == 0 {
		return "", false
	}
	return document.Key(parts...), true
}

// formula is a DEFAULT or a CHECK: a query whose parameters are the columns that it may mention.
type formula struct {
	sql     string
	columns []string
}

var formulas = plan.NewPlanner()

func newFormula(expression string, columns []catalog.Column) formula {
	f := formula{sql: "SELECT (" + expression + ")"}
	var items []string
	for _, c := range columns {
		if strings.Contains(strings.ToLower(expression), strings.ToLower(strings.ReplaceAll(c.Name, `"`, `""`))) {
			f.columns = append(f.columns, c.Name)
			items = append(items, "$"+strconv.Itoa(len(f.columns))+" AS "+syntax.QuoteName(c.Name))
		}
	}
	if items != nil {
		f.sql += " FROM (SELECT " + strings.Join(items, ", ") + ")"
	}
	return f
}

// Collection implements [plan.Catalog].
func (formula) Collection(Name) (plan.Collection, error) {
	return nil, fault.New(fault.Query, "a DEFAULT or CHECK cannot read a collection")
}

func (f formula) plan(doc value.Value) (*plan.Plan, []value.Value, error) {
	params := make(map[string]value.Value, len(f.columns))
	for i, name := range f.columns {
		params[strconv.Itoa(i+1)] = doc.Field(name)
	}
	return formulas.Plan(f, plan.Request{SQL: f.sql, Params: params})
}

func (f formula) eval(doc value.Value, now time.Time) (result value.Value, err error) {
	p, params, err := f.plan(doc)
	if err != nil {
		return result, err
	}
	q := exec.Query{Plan: p, Env: expr.Env{Params: params, Now: now.UnixMicro()}}
	_, err = exec.Run(context.Background(), q, func(columns []*vector.Vector, _ int) error {
		result = columns[0].Value(0).Clone()
		return nil
	})
	return result, err
}
