package segment

import (
	"sync"
	"weak"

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
}

// get returns a column's entries, followed by undefined and null unless it fills every slot.
func (*Dictionaries) get(c *column, full bool) *vector.Vector {
	c.decoded.mu.Lock()
	defer c.decoded.mu.Unlock()
	entries := c.decoded.entries.Value()
	if entries == nil {
		entries = c.decodeDictionary(full)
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
	if packed := entries.Packed; !full {
		entries.Push(value.Value{})
		entries.Push(value.NewNull())
		entries.Packed = packed
	}
	return entries
}
