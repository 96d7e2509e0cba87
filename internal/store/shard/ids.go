package shard

import (
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// keys is a list of ids with their hashes, as [segment.Table.Find] takes them.
type keys struct {
	ids    []string
	hashes []uint64
}

// keysOf returns the ids of every row of unsealed tables, which it borrows.
func keysOf(tables ...*segment.Table) keys {
	n := 0
	for _, t := range tables {
		n += t.Rows()
	}
	ids := make([]string, 0, n)
	for _, t := range tables {
		ids = t.IDs(ids)
	}
	return hashed(ids)
}

func hashed(ids []string) keys {
	k := keys{ids, make([]uint64, len(ids))}
	for i, id := range ids {
		k.hashes[i] = segment.HashID(id)
	}
	return k
}

// copied returns the same keys, with the ids in one new allocation.
func (k keys) copied() keys {
	n := 0
	for _, id := range k.ids {
		n += len(id)
	}
	heap, ids := make([]byte, 0, n), make([]string, len(k.ids))
	for i, id := range k.ids {
		heap = append(heap, id...)
		ids[i] = value.Borrow(heap[len(heap)-len(id):])
	}
	return keys{ids, k.hashes}
}

// without removes, in place, the keys at the given positions, which it sorts.
func (k keys) without(positions []uint32) keys {
	slices.Sort(positions)
	return keys{without(k.ids, positions), without(k.hashes, positions)}
}

// without removes, in place, the items at positions that ascend.
func without[T any](items []T, positions []uint32) []T {
	if len(positions) == 0 {
		return items
	}
	n := int(positions[0])
	for i := n; i < len(items); i++ {
		if len(positions) > 0 && positions[0] == uint32(i) {
			positions = positions[1:]
		} else {
			items[n], n = items[i], n+1
		}
	}
	return items[:n]
}

// An idIndex finds the last position of an id in a growing list. It is a flat table with linear probing, at most half
// full. A slot holds the high half of the hash, which spares most visits to the ids, above the position plus one.
type idIndex struct {
	keys
	slots []uint64
}

const positionMask = 1<<32 - 1

// indexed indexes k, which it keeps. It also returns the positions whose ids come again later.
func indexed(k keys) (x idIndex, superseded []uint32) {
	x.keys = k
	superseded = x.index(0)
	return x, superseded
}

// add appends keys to the list.
func (x *idIndex) add(k keys) {
	from := len(x.ids)
	x.ids, x.hashes = append(x.ids, k.ids...), append(x.hashes, k.hashes...)
	x.index(from)
}

func (x *idIndex) index(from int) (superseded []uint32) {
	if len(x.slots) < max(2*len(x.ids), 1) {
		x.slots, from = make([]uint64, 1<<bits.Len(uint(max(2*len(x.ids)-1, 0)))), 0
	}
	for i := from; i < len(x.ids); i++ {
		slot := x.slot(x.ids[i], x.hashes[i])
		if *slot != 0 {
			superseded = append(superseded, uint32(*slot)-1)
		}
		*slot = x.hashes[i]&^positionMask | uint64(i+1)
	}
	return superseded
}

// slot returns the slot that holds id, or else the empty one where it belongs.
func (x *idIndex) slot(id string, hash uint64) *uint64 {
	for i := hash; ; i++ {
		slot := &x.slots[i&uint64(len(x.slots)-1)]
		if *slot == 0 || (*slot^hash)&^positionMask == 0 && x.ids[uint32(*slot)-1] == id {
			return slot
		}
	}
}

// find is [segment.Table.Find] for the list.
func (x *idIndex) find(ids []string, hashes []uint64, found func(i int, position uint32)) {
	if len(x.ids) == 0 {
		return
	}
	for i, id := range ids {
		if slot := *x.slot(id, hashes[i]); slot != 0 {
			found(i, uint32(slot)-1)
		}
	}
}

// locate returns the rows that p keeps which have one of the ids, and the positions of those ids. Only the writer may call
// it on a tail.
func (p *Part) locate(k keys) (rows, positions []uint32) {
	find := p.Table.Find
	if p.tail != nil {
		find = p.tail.ids.find
	}
	find(k.ids, k.hashes, func(i int, row uint32) {
		if !p.gone.Has(row) {
			rows, positions = append(rows, row), append(positions, uint32(i))
		}
	})
	return rows, positions
}
