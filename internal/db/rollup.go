package db

import (
	"errors"
	"maps"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/transform"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/syntax"
)

var rollupRules = map[string]patch.Rule{transform.StateField: patch.Append}

// compile compiles the collection's transformation, which may be a rollup.
func (def *definition) compile() error {
	sql, _ := syntax.CutClusterBy(def.Transformation)
	var err error
	if def.transform, err = compileTransformation(sql); !errors.Is(err, transform.ErrRollup) {
		return err
	}
	rollup, err := transform.CompileRollup(sql)
	if err != nil {
		return err
	}
	def.transform, def.rollup = rollup, rollup
	for _, name := range rollup.Fields() {
		def.columns = append(def.columns, plan.Column{Name: name})
	}
	return nil
}

// checkTransformation compiles an entry's transformation, and gives the entry the rules that it calls for.
func checkTransformation(entry *catalog.Collection, before string) error {
	def, rules := definition{Collection: *entry}, &entry.Rules
	if err := def.compile(); err != nil {
		return err
	}
	if _, keys := syntax.CutClusterBy(entry.Transformation); keys != "" && entry.Transformation != before {
		rules.Order, rules.OrderTuned = keys, false
	}
	switch exists := entry.ID != ""; {
	case exists && entry.Transformation != before && (rules.AppendOnly || def.rollup != nil):
		return fault.New(fault.Invalid, "a rollup's query is given when its collection is created, and cannot change")
	case def.rollup == nil:
		return nil
	case len(entry.Columns) > 0 || rules.Version != "" || rules.KeepFirst || len(rules.Merge) > 0 && !maps.Equal(rules.Merge, rollupRules):
		return fault.New(fault.Invalid, "a rollup cannot have declared columns, a version field, keep_first or merge rules")
	}
	rules.AppendOnly, rules.Merge = true, rollupRules
	return nil
}
