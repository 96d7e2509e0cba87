package sqltest

import (
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/vector"
)

// BenchmarkFunctions times each scalar function per row, on a batch of the arguments in its example. The first
// argument is a column and the others are constants.
func BenchmarkFunctions(b *testing.B) {
	for _, e := range function.Entries() {
		if function.LookupScalar(e.Names[0]) == nil {
			continue
		}
		p, slots, err := plan.NewPlanner().Plan(nil, plan.Request{SQL: "SELECT " + e.Example})
		if err != nil {
			b.Fatalf("%s: %v", e.Example, err)
		}
		project, ok := p.Root.(*plan.Project)
		if !ok {
			continue
		}
		node := callOf(project.Exprs[0], e.Names)
		if node == nil {
			continue // The example is of an aggregate or a lambda with the same name.
		}
		b.Run(e.Names[0], func(b *testing.B) {
			args := make([]*vector.Vector, len(node.Args))
			for i, arg := range node.Args {
				x, err := expr.Constant(arg, &expr.Env{Params: slots})
				if err != nil {
					b.Fatal(err)
				}
				args[i] = new(vector.Vector)
				if args[i].SetConst(x, vector.Size); i == 0 {
					args[i].Reset(x.Kind(), vector.Size)
					for row := range vector.Size {
						args[i].Set(row, x)
					}
				}
			}
			call := function.Call{N: vector.Size, Out: new(vector.Vector)}
			for b.Loop() {
				call.Release()
				call.Args = append(call.Args[:0], args...)
				if err := node.Func.Run(&call); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/vector.Size, "ns/row")
		})
	}
}

// callOf finds a call of a function with one of the names.
func callOf(n *expr.Node, names []string) *expr.Node {
	if n.Op == expr.Call && slices.Contains(names, n.Func.Name) {
		return n
	}
	for _, arg := range n.Args {
		if found := callOf(arg, names); found != nil {
			return found
		}
	}
	return nil
}
