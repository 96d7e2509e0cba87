package segment

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// Outline is what a table's footer tells of one path.
type Outline struct{ node *node }

// Outlines yields the paths that have columns and lie in no array.
func (t *Table) Outlines(yield func(value.Path, Outline) bool) { t.root.outlines(nil, yield) }

func (n *node) outlines(path value.Path, yield func(value.Path, Outline) bool) bool {
	for _, child := range n.children {
		below := append(slices.Clip(path), value.Step{Key: child.key})
		if !yield(below, Outline{child}) || !child.outlines(below, yield) {
			return false
		}
	}
	return true
}

// Count returns how many rows hold a kind of value at the path.
func (o Outline) Count(kind value.Kind) int {
	if o.node == nil || o.node.column(kind) == nil {
		return 0
	}
	return o.node.column(kind).Present.Count
}

// Member returns the outline of one key of the path's objects.
func (o Outline) Member(key string) Outline { return Outline{o.node.child(key)} }

// Samples returns some of the path's strings, at even steps in their order, if there are many different ones.
func (o Outline) Samples() [][]byte {
	if c := o.node.column(value.String); c != nil && c.Index != nil {
		return c.Index.Examples
	}
	return nil
}
