package exec

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
)

// leanSort is a sort that does not carry the columns which only its keys or its input read, such as the vectors that it ranks.
type leanSort struct {
	*plan.Sort
	read []bool // The columns that are wanted. The first key takes the place of each other one.
}

// lean returns a projection that does the same, and lets a sort under it leave columns behind.
func (r *run) lean(n *plan.Project) *plan.Project {
	sort, ok := n.Input.(*plan.Sort)
	if !ok || len(sort.Keys) == 0 {
		return n
	}
	key := sort.Keys[0].Expr
	if key.Op == expr.Column {
		key = nil
	}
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
	exprs := n.Exprs
	for i := slices.Index(exprs, key); i >= 0; i = slices.Index(exprs, key) {
		exprs = slices.Clone(exprs)
		exprs[i] = &expr.Node{Op: expr.Column, Index: spare}
	}
	input := &leanSort{sort, read}
	if r.profiles != nil {
		r.profiles[input] = r.profiles[sort]
	}
	return &plan.Project{Input: input, Exprs: exprs}
}
