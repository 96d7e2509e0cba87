package segment

import (
	"slices"

	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/value"
)

// MayHoldTimes reports whether some value at a path may be a date or time. A string that spells one is not.
func (t *Table) MayHoldTimes(path value.Path) bool {
	n, _, rest := t.root.descend(path)
	if len(rest) > 0 {
		return n.residue != nil
	}
	return slices.ContainsFunc(n.columns, func(c *column) bool { return c.Kind.IsTemporal() })
}

// Kinds returns the kinds that the rows outside gone hold at a path, in which any subscript stands for every element.
func (t *Table) Kinds(path value.Path, gone *dead.Set) (kinds value.KindSet) {
	t.survey(path, gone, func(n *node, live func(*column) bool) { kinds |= n.kinds(live) },
		func(v value.Value) { kinds |= v.Kind().Set() }, false)
	return kinds
}

// Members calls add with the keys of the objects at such a path and the kinds under them, perhaps several times for a
// key. The keys borrow the table's memory.
func (t *Table) Members(path value.Path, gone *dead.Set, add func(key string, kinds value.KindSet)) {
	t.survey(path, gone, func(n *node, live func(*column) bool) {
		for _, child := range n.children {
			if slices.ContainsFunc(child.columns, live) {
				add(child.key, child.kinds(live))
			}
		}
	}, func(v value.Value) {
		if v.Kind() == value.Object {
			for _, m := range v.Members() {
				add(m.Key, m.Value.Kind().Set())
			}
		}
	}, true)
}

func (n *node) kinds(live func(*column) bool) (kinds value.KindSet) {
	for _, c := range n.columns {
		if live(c) {
			kinds |= c.Kind.Set()
		}
	}
	return kinds
}

// survey visits the node at a path, or else the live values there that lie in a residue. If inside is set, the node's
// own residue is visited too.
func (t *Table) survey(path value.Path, gone *dead.Set, onNode func(*node, func(*column) bool), onValue func(value.Value), inside bool) {
	n, arrays, rest := t.root.descend(path)
	rows, counter := Slots{N: t.rows}, Counter{gone: gone}
	if gone.Count() > 0 {
		for _, array := range arrays {
			rows = array.elementRows(rows)
		}
	}
	if len(rest) == 0 {
		onNode(n, func(c *column) bool { return counter.anyLive(c, rows) })
	}
	if n.residue == nil || len(rest) == 0 && !inside {
		return
	}
	var a arena
	for position, slot := range n.residue.Present.all {
		if !gone.Has(rows.Get(int(slot))) {
			a.reset()
			value.NewSortedObject(n.residue.members(position, &a)).Each(rest, onValue)
		}
	}
}
