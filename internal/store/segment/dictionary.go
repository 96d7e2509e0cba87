package segment

import (
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Dictionaries holds the dictionaries that one query has decoded from one table. It is safe for concurrent use.
type Dictionaries struct {
	// Expected is about how many rows will be read. A dictionary with more entries is not worth decoding whole.
	Expected int

	mu      sync.Mutex
	decoded map[*column]func() *vector.Vector
}

// get returns a column's entries, followed by undefined and null unless it fills every slot.
func (d *Dictionaries) get(c *column, full bool) *vector.Vector {
	d.mu.Lock()
	decode := d.decoded[c]
	if decode == nil {
		if d.decoded == nil {
			d.decoded = map[*column]func() *vector.Vector{}
		}
		decode = sync.OnceValue(func() *vector.Vector { return c.decodeDictionary(full) })
		d.decoded[c] = decode
	}
	d.mu.Unlock()
	return decode()
}

func (c *column) decodeDictionary(full bool) *vector.Vector {
	entries := &vector.Vector{Texts: make([]string, 0, c.Entries+2)}
	if c.symbols != nil {
		entries.Heap = make([]byte, 0, c.expandedSize())
	}
	c.readEntries(Slots{N: c.Entries}, entries, new(scratch))
	if packed := entries.Packed; !full {
		entries.Push(value.Value{})
		entries.Push(value.NewNull())
		entries.Packed = packed
	}
	return entries
}

// expandedSize estimates, from a sample and with room to spare, the bytes that compressed entries stand for.
func (c *column) expandedSize() int {
	var a arena
	sampled := 0
	for i := range samples {
		a.reset()
		sampled += len(c.entry(i*c.Entries/samples, &a).Text())
	}
	return min(sampled*c.Entries/samples*5/4, kernel.MaxSymbol*c.Text.Length) + 32<<10
}
