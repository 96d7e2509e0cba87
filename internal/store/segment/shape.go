package segment

import (
	"cmp"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// rareShare is the part of the rows, one in so many, below which a path gets no column once the budget binds.
const rareShare = 4096

// reshape gives columns to the most frequent paths, and puts the rest in residues. It copies only the subtrees in which
// that moves something: it returns a table of those, and for each of the inputs' nodes that heads one, the node that takes
// its place. The table is nil if the inputs have no residue and all their paths fit the budget.
func reshape(inputs []Input, rows int) (_ *Table, grafts map[*node]source) {
	if fitsBudget(inputs) {
		return nil, nil
	}
	var counter Counter
	for _, in := range inputs {
		counter.Add(in.Table, nil)
	}
	b := NewBuilder()
	b.Expect(rows)
	b.shape(&counter.Root, int64(max(2, rows/rareShare)))
	moves := map[*Node]bool{}
	for _, in := range inputs {
		findMoves(b.root, in.Table.root, moves)
	}
	for _, in := range inputs {
		b.Append(&Table{root: moving(b.root, in.Table.root, moves), rows: in.Table.rows}, in.Rows)
	}
	reshaped := b.View()
	grafts = map[*node]source{}
	var graft func(shape *Node, n, copied *node)
	graft = func(shape *Node, n, copied *node) {
		if whole, moved := moves[shape]; whole {
			grafts[n] = source{copied, Slots{N: rows}}
		} else if moved {
			for _, child := range n.children {
				graft(shape.children[child.key], child, cmp.Or(copied, new(node)).child(child.key))
			}
		}
	}
	for _, in := range inputs {
		graft(b.root, in.Table.root, reshaped.root)
	}
	return reshaped, grafts
}

// findMoves enters as true the nodes that must be copied whole, and as false those above them. The slots of elements are
// not rows, so a move among them takes the whole array.
func findMoves(shape *Node, n *node, moves map[*Node]bool) (moved bool) {
	whole := n.residue != nil || n.elem != nil && n.elem.slots > 0 && (shape.elem == nil || findMoves(shape.elem, n.elem, moves))
	for _, child := range n.children {
		to := shape.children[child.key]
		whole = whole || to == nil
		moved = !whole && findMoves(to, child, moves) || moved
	}
	if whole || moved {
		moves[shape] = moves[shape] || whole
	}
	return whole || moved
}

// moving returns the part of a tree that is to be copied, with the objects that lead there.
func moving(shape *Node, n *node, moves map[*Node]bool) *node {
	if moves[shape] {
		return n
	}
	way := &node{key: n.key, slots: n.slots}
	if objects := n.column(value.Object); objects != nil {
		way.columns = []*column{objects}
	}
	for _, child := range n.children {
		to := shape.children[child.key]
		if _, moved := moves[to]; moved {
			way.children = append(way.children, moving(to, child, moves))
		}
	}
	return way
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
