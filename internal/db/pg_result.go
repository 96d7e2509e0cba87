package db

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Column is one column of a typed result.
type Column struct {
	Name string
	Type *PGType
}

// Table takes a result whose columns and types are fixed. Its methods are called as a [Receiver]'s are.
type Table interface {
	// Start is called once, before any row, unless the statement has no result.
	Start(columns []Column) error
	// Row gets a value for each column, which is null or fits its type.
	Row(values []value.Value) error
}

// ErrOutgrown says that a result no longer fits the columns that were announced. Drivers know it by its wording.
var ErrOutgrown = fault.New(fault.Unsupported, "cached plan must not change result type")

// layout is how the outputs of a plan become columns. It is immutable.
type layout struct {
	columns []Column
	outputs []plan.Output
	widths  []int    // By output. A spread's columns are in the order of its keys.
	named   []string // The outputs that hide a spread's members.
}

// typeAt returns the type of the values at a path: as declared, or else as they are in all rows.
func (p *pin) typeAt(path value.Path) plan.Type { return p.typeBy(path, p.kindsAt) }

func (p *pin) kindsAt(path value.Path) (kinds value.KindSet) {
	for i := range p.Parts {
		kinds |= p.Parts[i].Table.Kinds(path, p.Parts[i].Dead)
	}
	return kinds
}

// typeBy is typeAt with another way to find the kinds that are stored.
func (p *pin) typeBy(path value.Path, stored func(value.Path) value.KindSet) (t plan.Type) {
	if len(path) == 0 {
		return plan.Type{Kinds: value.Object.Set()}
	}
	var declared catalog.Type
	if p.collection != nil {
		columns := p.collection.definition().Columns
		if i := slices.IndexFunc(columns, func(c catalog.Column) bool { return c.Name == path[0].Key }); i >= 0 {
			declared = columns[i].Type
		}
	} else if i := slices.IndexFunc(p.columns, func(c plan.Column) bool { return c.Name == path[0].Key }); i >= 0 {
		declared = catalog.Type{Kind: p.columns[i].Kind, Array: p.columns[i].Kind == value.Array}
	}
	switch whole := len(path) == 1; {
	case whole && declared.Array:
		elem := p.typeBy(value.Path{path[0], {Index: value.AnyElement}}, stored)
		return plan.Type{Kinds: value.Array.Set(), Elem: &elem}
	case whole && (declared.Spelling == "json" || declared.Spelling == "jsonb"):
		return plan.Type{Kinds: value.AnyKind, Declared: "jsonb"}
	case whole && declared.Spelling == "interval":
		return plan.Type{Kinds: PGInterval.Holds}
	case whole && declared.Kind != value.Undefined:
		return plan.Type{Kinds: declared.Kind.Set(), Declared: declared.Spelling}
	case whole && path[0].Key == document.ID:
		return plan.Type{Kinds: value.String.Set()}
	case whole && path[0].Key == document.EventTime:
		return plan.Type{Kinds: value.Timestamp.Set()}
	case len(path) == 2 && declared.Array && path[1].Index != 0 && declared.Kind != value.Array:
		t = plan.Type{Kinds: declared.Kind.Set(), Declared: declared.Spelling}
	}
	t.Kinds |= stored(path)
	return t
}

func (p prepared) statistics(at plan.Place) plan.Type {
	return p.opened[at.Source].(*pin).typeAt(at.Path)
}

// keys gathers the members of some objects, up to one more than a result may have columns.
type keys map[string]value.KindSet

func (k keys) add(key string, kinds value.KindSet) {
	if old, known := k[key]; known && old|kinds == old || !known && len(k) > maxColumns {
		return
	}
	k[strings.Clone(key)] |= kinds
}

func (k keys) addMembers(v value.Value) {
	if v.Kind() == value.Object {
		for _, m := range v.Members() {
			k.add(m.Key, m.Value.Kind().Set())
		}
	}
}

// spreadKeys finds the members of a spread output. Those of computed objects are known only by running the query.
func (s *sight) spreadKeys(output int, t plan.Type) (keys, error) {
	r, p, found := s.run, s.prepared, keys{}
	places, computed := t.Places()
	for _, at := range places {
		if err := s.storedKeys(at, found); err != nil {
			return nil, err
		}
	}
	if !computed || r.listing {
		return found, nil
	}
	return found, r.each(p, func(row []value.Value) error {
		found.addMembers(row[output])
		return nil
	})
}

// layOut gives a plan's result fixed columns.
func (r *run) layOut(p prepared, params map[string]plan.Type) (*layout, error) {
	l := &layout{columns: []Column{}, outputs: p.Outputs, widths: make([]int, len(p.Outputs))}
	for _, o := range p.Outputs {
		if !o.Spread {
			l.named = append(l.named, o.Name)
		}
	}
	seen := sight{run: r, prepared: p}
	types := p.Types(seen.typeAt, p.params, params)
	if seen.err != nil {
		return nil, seen.err
	}
	for i, t := range types {
		o, before := p.Outputs[i], len(l.columns)
		if !o.Spread {
			l.columns, l.widths[i] = append(l.columns, Column{cmp.Or(o.Label, o.Name), pgTypeFor(t)}), 1
			continue
		}
		found, err := seen.spreadKeys(i, t)
		if err != nil {
			return nil, err
		}
		if len(found) > maxColumns && !r.listing {
			return nil, fault.New(fault.TooLarge, "* stands for more than %d columns here: name some, or select the whole document by its alias", maxColumns)
		}
		for _, key := range slices.Sorted(maps.Keys(found)) {
			if !l.hides(i, key) {
				l.columns = append(l.columns, Column{key, pgTypeFor(plan.TypeOf(found[key]))})
			}
		}
		l.widths[i] = len(l.columns) - before
	}
	return l, nil
}

func (l *layout) hides(output int, key string) bool {
	return slices.Contains(l.named, key) || slices.Contains(l.outputs[output].Except, key)
}

// suits reports whether a plan has the outputs that l was made for.
func (l *layout) suits(outputs []plan.Output) bool {
	return slices.EqualFunc(l.outputs, outputs, func(a, b plan.Output) bool { return a.Name == b.Name && a.Spread == b.Spread })
}

// fill sets row to the values of row i of a batch, and reports whether they all fit.
func (l *layout) fill(row []value.Value, batch []*vector.Vector, i int) bool {
	at := 0
	for output, width := range l.widths {
		v := batch[output].Value(i)
		if !l.outputs[output].Spread {
			if row[at] = v; !l.columns[at].Type.carries(v) {
				return false
			}
		} else if !l.spread(row[at:at+width], l.columns[at:at+width], output, v) {
			return false
		}
		at += width
	}
	return true
}

func (l *layout) spread(row []value.Value, columns []Column, output int, object value.Value) bool {
	if clear(row); object.Kind() != value.Object {
		return true
	}
	at := 0
	for _, m := range object.Members() {
		for at < len(columns) && columns[at].Name < m.Key {
			at++
		}
		if at < len(columns) && columns[at].Name == m.Key {
			if row[at] = m.Value; !columns[at].Type.carries(m.Value) {
				return false
			}
			at++
		} else if !l.hides(output, m.Key) {
			return false
		}
	}
	return true
}

// tabulate runs a plan and gives its rows to out, in the columns that the statement has announced, if it has. With no
// out it only checks that they fit.
func (r *run) tabulate(p prepared, out Table) (err error) {
	if err := r.refuseOwnWrites(p); err != nil {
		return err
	}
	st := r.query.statement
	l := st.layout
	if l == nil {
		if l, err = r.layOut(p, st.paramTypes(r.query.Params)); err != nil {
			return err
		}
	} else if !l.suits(p.Outputs) {
		return ErrOutgrown
	}
	if r.replied = true; out != nil {
		if st.layout == nil && st.kind == selecting { // What RETURNING gives is typed by each run's own rows.
			st.layout = l
		}
		if err := out.Start(l.columns); err != nil {
			return err
		}
	}
	row := make([]value.Value, len(l.columns))
	stats, err := r.execute(p, func(batch []*vector.Vector, n int) error {
		for i := range n {
			if !l.fill(row, batch, i) {
				return ErrOutgrown
			}
			if out == nil {
				continue
			}
			if err := out.Row(row); err != nil {
				return err
			}
			r.stats.Rows++
		}
		return nil
	})
	if st.kind == selecting {
		r.stats.Stats, r.stats.Affected = stats, r.stats.Rows
	}
	return err
}

// commandRows gathers the small result of a command, which is typed by its values.
type commandRows struct {
	names []string
	rows  []value.Value
}

func (c *commandRows) Start(h Header) error {
	if !h.Silent {
		c.names = h.Columns
	}
	return nil
}

func (c *commandRows) Row(fields []value.Member) error {
	if c.names != nil {
		c.rows = append(c.rows, value.NewObject(slices.Clone(fields)).Clone())
	}
	return nil
}

func (c *commandRows) layout() *layout {
	return &layout{columns: mapped(c.names, func(name string) Column {
		var t plan.Type
		for _, row := range c.rows {
			t = t.Or(plan.TypeOfValue(row.Field(name)))
		}
		return Column{name, pgTypeFor(t)}
	})}
}

func (c *commandRows) send(columns []Column, out Table) error {
	err := out.Start(columns)
	for i := 0; i < len(c.rows) && err == nil; i++ {
		row := mapped(columns, func(column Column) value.Value { return c.rows[i].Field(column.Name) })
		for j, v := range row {
			if !columns[j].Type.carries(v) {
				return ErrOutgrown
			}
		}
		err = out.Row(row)
	}
	return err
}
