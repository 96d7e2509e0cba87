package oracle

import "github.com/basalt-db/basalt/internal/value"

// Describe returns the rows of DESCRIBE, in no order. No document may have the key "*".
func Describe(docs []value.Value) (rows []value.Value) {
	type node struct {
		below     map[string]*node
		documents [value.Kinds]int64
		last      [value.Kinds]int // The document counted last, from 1.
	}
	var count func(n *node, v value.Value, doc int)
	count = func(n *node, v value.Value, doc int) {
		if n.last[v.Kind()] != doc {
			n.last[v.Kind()] = doc
			n.documents[v.Kind()]++
		}
		descend := func(step string, v value.Value) {
			if n.below[step] == nil {
				n.below[step] = &node{below: map[string]*node{}}
			}
			count(n.below[step], v, doc)
		}
		if v.Kind() == value.Object {
			for _, m := range v.Members() {
				descend(m.Key, m.Value)
			}
		} else if v.Kind() == value.Array {
			for _, elem := range v.Elems() {
				descend("*", elem)
			}
		}
	}
	root := &node{below: map[string]*node{}}
	for i, doc := range docs {
		count(root, doc, i+1)
	}

	var list func(n *node, steps []value.Value)
	list = func(n *node, steps []value.Value) {
		for step, child := range n.below {
			field, total := append(steps[:len(steps):len(steps)], value.NewString(step)), n.documents[value.Object]
			if step == "*" {
				total = n.documents[value.Array]
			}
			for kind := range value.Kinds {
				if child.documents[kind] > 0 {
					rows = append(rows, value.NewObject([]value.Member{
						{Key: "field", Value: value.NewArray(field)},
						{Key: "type", Value: value.NewString(kind.String())},
						{Key: "occurrences", Value: value.NewInt(child.documents[kind])},
						{Key: "total", Value: value.NewInt(total)},
					}))
				}
			}
			list(child, field)
		}
	}
	list(root, nil)
	return rows
}
