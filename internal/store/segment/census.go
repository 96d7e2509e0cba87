package segment

import (
	"maps"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/value"
)

// Census counts, for a path and every path below it, the documents that hold each kind of value there.
type Census struct {
	Tallies []Tally
	Keys    map[string]*Census
	Elem    *Census
	// Cut says that keys from some point on in byte order were left out. The counts of the others are whole.
	Cut bool

	cutFrom string
}

// Tally is the number of documents with one kind of value at a path.
type Tally struct {
	Kind      value.Kind
	Documents int64

	last int64 // The number of the document counted last, from 1.
}

// Counter takes a census of tables.
type Counter struct {
	Root Census
	// MaxDepth, if not zero, is the most steps in a path that is counted.
	MaxDepth int
	// MaxKeys, if not nil, returns how many keys to keep of the objects that are depth steps down.
	MaxKeys func(depth int) int

	rows int64
	gone *dead.Set
}

// Add counts the rows of t that are not dead.
func (c *Counter) Add(t *Table, gone *dead.Set) {
	c.gone = gone
	c.node(&c.Root, t.root, Slots{N: t.rows}, 0)
	c.rows += int64(t.rows)
}

func (c *Counter) node(census *Census, n *node, rows Slots, depth int) {
	for _, col := range n.columns {
		if rows.At == nil && c.gone.Count() == 0 {
			census.tally(col.Kind).Documents += int64(col.Present.Count)
			continue
		}
		for _, slot := range col.Present.all {
			if row := rows.Get(int(slot)); !c.gone.Has(row) {
				c.count(census, col.Kind, row)
			}
		}
	}
	if depth == c.MaxDepth && depth > 0 {
		return
	}
	for _, child := range n.children {
		// A key whose values are all dead must not take the place of a live one.
		if !slices.ContainsFunc(child.columns, func(col *column) bool { return c.anyLive(col, rows) }) {
			continue
		}
		if below := c.key(census, child.key, depth); below != nil {
			c.node(below, child, rows, depth+1)
		}
	}
	if n.residue != nil {
		var a arena
		for position, slot := range n.residue.Present.all {
			if row := rows.Get(int(slot)); !c.gone.Has(row) {
				a.reset()
				c.members(census, n.residue.members(position, &a), row, depth)
			}
		}
	}
	if n.elem != nil && n.elem.slots > 0 {
		c.node(census.elem(), n.elem, n.elementRows(rows), depth+1)
	}
}

func (c *Counter) anyLive(col *column, rows Slots) bool {
	for _, slot := range col.Present.all {
		if !c.gone.Has(rows.Get(int(slot))) {
			return true
		}
	}
	return false
}

func (c *Counter) members(census *Census, members []value.Member, row uint32, depth int) {
	for _, m := range members {
		if below := c.key(census, m.Key, depth); below != nil {
			c.value(below, m.Value, row, depth+1)
		}
	}
}

func (c *Counter) value(census *Census, v value.Value, row uint32, depth int) {
	c.count(census, v.Kind(), row)
	switch {
	case depth == c.MaxDepth:
	case v.Kind() == value.Object:
		c.members(census, v.Members(), row, depth)
	case v.Kind() == value.Array:
		for _, elem := range v.Elems() {
			c.value(census.elem(), elem, row, depth+1)
		}
	}
}

func (c *Counter) count(census *Census, kind value.Kind, row uint32) {
	if t, document := census.tally(kind), c.rows+int64(row)+1; t.last != document {
		t.Documents, t.last = t.Documents+1, document
	}
}

// key returns the census of a member, or nil if it is left out.
func (c *Counter) key(census *Census, key string, depth int) *Census {
	if below := census.Keys[key]; below != nil {
		return below
	}
	if c.MaxKeys != nil && len(census.Keys) >= 2*c.MaxKeys(depth) {
		census.SortedKeys(c.MaxKeys(depth))
	}
	if census.Cut && key >= census.cutFrom {
		return nil
	}
	if census.Keys == nil {
		census.Keys = map[string]*Census{}
	}
	below := new(Census)
	census.Keys[strings.Clone(key)] = below
	return below
}

// SortedKeys returns the first keys in byte order, up to a limit, and leaves out the rest.
func (c *Census) SortedKeys(limit int) []string {
	keys := slices.Sorted(maps.Keys(c.Keys))
	if len(keys) <= limit {
		return keys
	}
	for _, key := range keys[limit:] {
		delete(c.Keys, key)
	}
	c.Cut, c.cutFrom = true, keys[limit]
	return keys[:limit]
}

func (c *Census) elem() *Census {
	if c.Elem == nil {
		c.Elem = new(Census)
	}
	return c.Elem
}

func (c *Census) tally(kind value.Kind) *Tally {
	for i := range c.Tallies {
		if c.Tallies[i].Kind == kind {
			return &c.Tallies[i]
		}
	}
	c.Tallies = append(c.Tallies, Tally{Kind: kind})
	return &c.Tallies[len(c.Tallies)-1]
}

// Documents returns the count for one kind.
func (c *Census) Documents(kind value.Kind) int64 {
	if i := slices.IndexFunc(c.Tallies, func(t Tally) bool { return t.Kind == kind }); i >= 0 {
		return c.Tallies[i].Documents
	}
	return 0
}
