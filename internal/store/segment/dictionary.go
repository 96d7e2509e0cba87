package segment

import (
	"sync"
	"weak"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Dictionaries lets a [Reader] give codes into whole dictionaries.
type Dictionaries struct {
	// Expected is about how many rows will be read. A dictionary with more entries is not worth decoding whole.
	Expected int
}

// decoded is a column's dictionary as a vector, for as long as anything else holds on to it.
type decoded struct {
	mu      sync.Mutex
	entries weak.Pointer[vector.Vector]
	times   timeOrder
}

// lexicon is the dictionary of a node's only column. Unless that fills every slot, undefined and null follow its entries.
type lexicon struct {
	node   *node
	column *column
}

func (l lexicon) full() bool { return l.column.Present.Count == l.node.slots }

// Len implements [vector.Lexicon].
func (l lexicon) Len() int {
	if l.full() {
		return l.column.Entries
	}
	return l.column.Entries + 2
}

// Read implements [vector.Lexicon].
func (l lexicon) Read(at vector.Picks, out *vector.Vector) {
	s, _ := out.Backing.(*scratch)
	if s == nil {
		s = new(scratch)
		out.Backing = s
	}
	c := l.column
	if at.At == nil && at.First+at.N <= c.Entries || at.At != nil && int(kernel.Max32(at.At)) < c.Entries {
		c.readEntries(Slots(at), out, s)
		return
	}
	s.entries = vector.Resize(s.entries, at.N)
	for i := range s.entries {
		s.entries[i] = min(at.Get(i), uint32(c.Entries-1))
	}
	c.readEntries(listed(s.entries), out, s)
	for i := range at.N {
		if past := int(at.Get(i)) - c.Entries; past >= 0 {
			out.Set(i, [...]value.Value{{}, value.NewNull()}[past])
		}
	}
}

// whole returns all the entries.
func (l lexicon) whole() *vector.Vector {
	c := l.column
	c.decoded.mu.Lock()
	defer c.decoded.mu.Unlock()
	entries := c.decoded.entries.Value()
	if entries == nil {
		entries = c.decodeDictionary(l.full())
		c.decoded.entries = weak.Make(entries)
	}
	return entries
}

// Entries returns the size of the dictionary of strings at a path, which may have [value.AnyElement] steps, or zero.
func (t *Table) Entries(path value.Path) int {
	if n, _, rest := t.root.descend(path); len(rest) == 0 {
		if c := n.codedColumn(); c != nil && c.Kind == value.String {
			return c.Entries
		}
	}
	return 0
}

func (c *column) decodeDictionary(full bool) *vector.Vector {
	entries := &vector.Vector{Texts: make([]string, 0, c.Entries+2)}
	c.readEntries(Slots{N: c.Entries}, entries, new(scratch))
	if !full {
		entries.Push(value.Value{})
		entries.Push(value.NewNull())
	}
	return entries
}
