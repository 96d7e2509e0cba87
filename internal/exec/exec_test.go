package exec

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func column(i int) *expr.Node { return &expr.Node{Op: expr.Column, Index: i} }

func apply(name string, args ...*expr.Node) *expr.Node {
	return &expr.Node{Op: expr.Call, Func: function.LookupScalar(name), Args: args}
}

// rowsOf returns a node that gives n rows.
func rowsOf(n, width int, row func(i int) []value.Value) plan.Node {
	s := &spool{columns: make([]vector.Vector, width), n: n, total: n}
	for i := range n {
		for c, v := range row(i) {
			s.columns[c].Push(v)
		}
	}
	return s
}

func spell(row []value.Value) string {
	var parts []string
	for _, v := range row {
		if v.IsNull() {
			v = value.NewNull()
		}
		parts = append(parts, fmt.Sprint(v.Kind(), " ", v))
	}
	return strings.Join(parts, ", ")
}

// execute runs a plan within a limit of memory, or for zero without, and checks that it gives all of it back.
func execute(t *testing.T, root plan.Node, limit int64) (rows []string, stats Stats, err error) {
	q := Query{Plan: &plan.Plan{Root: root}, SpillDir: t.TempDir()}
	if limit > 0 {
		q.Memory = memory.New(limit)
	}
	stats, err = Run(t.Context(), q, func(columns []*vector.Vector, n int) error {
		row := make([]value.Value, len(columns))
		for i := range n {
			for c, v := range columns {
				row[c] = v.Value(i)
			}
			rows = append(rows, spell(row))
		}
		return nil
	})
	if q.Memory.Used() != 0 {
		t.Errorf("%d bytes are still leased", q.Memory.Used())
	}
	return rows, stats, err
}

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }
