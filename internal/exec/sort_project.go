package exec

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
)

// leanSort is a sort that does not carry the columns which only its keys read, such as the vectors that it ranks.
type leanSort struct {
	*plan.Sort
	read []bool // The columns that are wanted. The first key takes the place of each other one.
}

// lean returns a projection that does the same, and lets a sort under it leave columns behind.
func (r *run) lean(n *plan.Project) *plan.Project {
	sort, ok := n.Input.(*plan.Sort)
	if !ok || len(sort.Keys) == 0 || sort.Limit == nil || sort.Keys[0].Expr.Op == expr.Column {
		return n
	}
	key := sort.Keys[0].Expr
	read := make([]bool, sort.Width())
	for _, e := range n.Exprs {
		if e != key {
			expr.MarkColumns(e, read)
		}
	}
	spare := slices.Index(read, false)
	if spare < 0 {
		return n
	}
	exprs := slices.Clone(n.Exprs)
	for i, e := range exprs {
		if e == key {
			exprs[i] = &expr.Node{Op: expr.Column, Index: spare}
		}
	}
	input := &leanSort{sort, read}
	if r.profiles != nil {
		r.profiles[input] = r.profiles[sort]
	}
	return &plan.Project{Input: input, Exprs: exprs}
}
