package segment

import (
	"cmp"
	"slices"
)

// rareShare is the part of the rows, one in so many, below which a path gets no column once the budget binds.
const rareShare = 4096

// reshape returns the inputs' rows with columns for the most frequent paths and the rest in residues. It returns nil
// if the inputs have no residue and all their paths fit the budget, so that their columns can be copied as they are.
func reshape(inputs []Input, rows int) *Table {
	if fitsBudget(inputs) {
		return nil
	}
	var counter Counter
	for _, in := range inputs {
		counter.Add(in.Table, nil)
	}
	b := NewBuilder()
	b.Expect(rows)
	b.shape(&counter.Root, int64(max(2, rows/rareShare)))
	for _, in := range inputs {
		b.Append(in.Table, in.Rows)
	}
	return b.View()
}

func fitsBudget(inputs []Input) bool {
	b := NewBuilder()
	var fits func(union *Node, n *node) bool
	fits = func(union *Node, n *node) bool {
		for _, child := range n.children {
			to := union.children[child.key]
			if to == nil {
				to = union.addChild(child.key)
			}
			if !fits(to, child) {
				return false
			}
		}
		if n.elem != nil {
			if elem, _ := union.Elements(); !fits(elem, n.elem) {
				return false
			}
		}
		return n.residue == nil && b.nodes <= maxNodes
	}
	return !slices.ContainsFunc(inputs, func(in Input) bool { return !fits(b.root, in.Table.root) })
}

// shape gives an empty builder nodes for the most frequent paths that at least minCount documents hold, and no others.
func (b *Builder) shape(root *Census, minCount int64) {
	type candidate struct {
		parent *Node
		key    string
		census *Census
		count  int64
	}
	var queue []candidate // The best last.
	var offer func(n *Node, census *Census)
	offer = func(n *Node, census *Census) {
		n.closed = true
		for key, below := range census.Keys {
			c := candidate{parent: n, key: key, census: below}
			for _, t := range below.Tallies {
				c.count += t.Documents
			}
			if c.count >= minCount {
				queue = append(queue, c)
			}
		}
		if census.Elem != nil {
			elem, _ := n.Elements()
			offer(elem, census.Elem)
		}
	}
	offer(b.root, root)
	for sorted := 0; len(queue) > 0 && b.nodes < maxNodes; {
		if len(queue) != sorted {
			slices.SortStableFunc(queue, func(x, y candidate) int {
				return cmp.Or(cmp.Compare(x.count, y.count), cmp.Compare(y.key, x.key))
			})
			queue = queue[max(len(queue)-maxNodes, 0):]
		}
		best := queue[len(queue)-1]
		queue, sorted = queue[:len(queue)-1], len(queue)-1
		n := best.parent.children[best.key]
		if n == nil {
			n = best.parent.addChild(best.key)
		}
		offer(n, best.census)
	}
}
