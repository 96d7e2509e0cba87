package segment

import (
	"slices"
	"strings"
)

// Project returns a fresh table of t's top-level members under the names that names gives each, which may be none or
// several, and of all the members of extra, which has as many rows. No name may come twice. The tables' memory is shared.
// It returns nil if a member of either has no column.
func (t *Table) Project(names func(key string) []string, extra *Table) *Table {
	if t.root.residue != nil || extra != nil && extra.root.residue != nil {
		return nil
	}
	root := &node{slots: t.root.slots, columns: t.root.columns}
	out := &Table{root: root, rows: t.rows, rawSize: t.rawSize}
	for _, child := range t.root.children {
		for _, name := range names(child.key) {
			renamed := *child
			renamed.key, root.children = name, append(root.children, &renamed)
		}
	}
	if extra != nil {
		root.children, out.rawSize = append(root.children, extra.root.children...), out.rawSize+extra.rawSize
	}
	slices.SortFunc(root.children, func(a, b *node) int { return strings.Compare(a.key, b.key) })
	return out
}
