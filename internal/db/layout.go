package db

import (
	"cmp"
	"maps"
	"slices"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/index/startree"
	"github.com/basalt-db/basalt/internal/syntax"
)

func init() { handle((*run).createAggregatingIndex) }

func (r *run) createAggregatingIndex(s *syntax.CreateAggregatingIndex) error {
	on := r.nameOf(s.On)
	options, err := r.indexOptions(s.With)
	if err != nil {
		return err
	}
	for name := range options {
		if name != exec.OptionLeaf {
			return fault.New(fault.Invalid, "an aggregating index has no setting %.100q; it has %s", name, exec.OptionLeaf)
		}
	}
	def := exec.AggregatingOf(mapped(s.Keys, func(k syntax.IndexKey) string { return k.Text }), nil)
	maps.Copy(def.Options, options)
	def.Name = cmp.Or(s.Name.Text, on.Name+"_aggregating")
	err = r.session.maintain(on, func(c *collection) error {
		x, err := exec.CompileAggregating(def)
		if err != nil {
			return err
		}
		return checkFields(&c.definition().Collection, x.Columns)
	})
	if err != nil {
		return err
	}
	r.stats.Tag = "CREATE INDEX"
	return r.excuse(r.session.CreateIndex(&r.ctx, on, def), fault.Exists, s.IfNotExists)
}

// checkOrder refuses a sort order that does not compile.
func checkOrder(entry *catalog.Collection) error {
	if entry.Rules.Order == "" || entry.Rules.OrderTuned {
		return nil
	}
	o, err := exec.CompileOrder(entry.Rules.Order)
	if err != nil {
		return fault.New(fault.KindOf(err), "primary index: %v", err)
	}
	return checkFields(entry, o.Columns)
}

// checkFields refuses a field that is not one of a table's columns, spelt as it was declared.
func checkFields(entry *catalog.Collection, read []startree.Column) error {
	for _, c := range read {
		if len(entry.Columns) == 0 || len(c.Path) == 0 || document.IsSpecial(c.Path[0].Key) {
			continue
		}
		name := c.Path[0].Key
		switch i := slices.IndexFunc(entry.Columns, func(c catalog.Column) bool { return c.Name == name }); {
		case i < 0 && entry.Find(name) >= 0:
			return fault.New(fault.Query, "in an index, %.100q must be spelt as it was declared: %q", name, entry.Columns[entry.Find(name)].Name)
		case i < 0:
			return fault.New(fault.Query, "the table has no column %.100q", name)
		}
	}
	return nil
}
