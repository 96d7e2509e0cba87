package plan

import (
	"fmt"
	"slices"
	"strings"
)

// relational spells the operators that node leaves to it. The inputs of one with several are indented above it.
func (w *printer) relational(node Node) (columns []string) {
	indented := func(input Node) []string {
		first := len(w.lines)
		columns := w.node(input)
		for i := first; i < len(w.lines); i++ {
			w.lines[i] = "| " + w.lines[i]
		}
		return columns
	}
	switch n := node.(type) {
	case *Join:
		probe, build := w.node(n.Probe), indented(n.Build)
		all := slices.Concat(probe, build, []string{"<mark>"})
		var conds []string
		for _, k := range n.Keys {
			conds = append(conds, w.exprs(probe, k.Probe)[0]+" ="+when(k.Same, "=")+" "+w.exprs(build, k.Build)[0])
		}
		kinds := strings.Fields("inner probe-outer build-outer full single probe-semi probe-anti build-semi build-anti mark mark-in")
		w.line(kinds[n.Kind]+" join"+[]string{"", " by hash", " by lookup"}[n.Strategy], append(conds, w.exprs(all, n.Cond)...)...)
		for _, i := range n.Columns {
			columns = append(columns, all[i])
		}
	case *Union:
		for _, input := range n.Inputs {
			columns = stored(indented(input))
		}
		w.line("union")
	case *Shared:
		columns = w.node(n.Input)
		w.line("shared")
	case *Recursive:
		columns = stored(w.node(n.Seed))
		indented(n.Step)
		w.line("recursive" + when(n.Distinct, " distinct"))
	case *Previous:
		columns = slices.Repeat([]string{"<previous>"}, n.Columns)
		w.line("previous")
	case *Expand:
		input := w.node(n.Input)
		for _, row := range slices.Backward(n.Rows) {
			columns = w.exprs(input, row...)
			w.line("expand", columns...)
		}
	case *Window:
		columns = w.node(n.Input)
		parts := w.exprs(columns, n.Partition...)
		for _, k := range n.Order {
			parts = append(parts, "order "+w.exprs(columns, k.Expr)[0]+when(k.Desc, " desc"))
		}
		w.line("window", parts...)
		for i := range n.Calls {
			columns = append(columns, fmt.Sprintf("<window %d>", i))
		}
	}
	return columns
}
