package segment

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// rowIndex maps a document's key to its row. It is a linear-probing table whose entries hold a row under some bits of
// the key's hash. Those bits are the filter: an absent key nearly always costs one cache line and reads no column.
// It is empty if the keys are in [series].
type rowIndex struct {
	Table part `json:"table"`
}

// probeGroup is how many look-ups have their cache misses overlap.
const probeGroup = 64

// HashID returns the hash of a document's key that [Table.Find] takes.
func HashID(id string) uint64 { return xxh3.HashString(id) }

func homeSlot(hash uint64, slots int) uint32 {
	slot, _ := bits.Mul64(hash, uint64(slots))
	return uint32(slot)
}

// fingerprint is never zero, which marks a free entry.
func fingerprint(hash uint64) uint32 { return max(uint32(hash)&(1<<(32-rowBits)-1), 1) }

// buildRowIndex returns the bytes of the table.
func (e *encoder) buildRowIndex(ids []source) []byte {
	e.gatherValues(ids, ofKind(value.String))
	table := vector.Zeroed(e.table, len(e.texts)*4/3+1)
	e.table, e.keys = table, vector.Resize(e.keys, len(e.texts))
	for i, id := range e.texts {
		e.keys[i] = HashID(id)
	}
	eachHome(table, e.keys, func(i int, slot uint32) {
		for table[slot] != 0 {
			if slot++; int(slot) == len(table) {
				slot = 0
			}
		}
		table[slot] = fingerprint(e.keys[i])<<rowBits | e.slots[i]
	})
	return slices.Clone(kernel.Bytes(table))
}

// eachHome visits each hash with its first slot, prefetched.
func eachHome(table []uint32, hashes []uint64, visit func(i int, slot uint32)) {
	var homes [probeGroup]uint32
	for start := 0; start < len(hashes); start += probeGroup {
		group := homes[:min(probeGroup, len(hashes)-start)]
		for i := range group {
			group[i] = homeSlot(hashes[start+i], len(table))
		}
		kernel.Prefetch(unsafe.Pointer(unsafe.SliceData(table)), group, 2)
		for i, slot := range group {
			visit(start+i, slot)
		}
	}
}

// skipOthers steps over the entries that have another fingerprint, but not past the last.
func skipOthers(table []uint32, slot, want uint32) uint32 {
	for int(slot) < len(table)-1 && table[slot] != 0 && table[slot]>>rowBits != want {
		slot++
	}
	return slot
}

// Find calls found with the row of each of the keys that a sealed table holds, whether or not that row is dead.
func (t *Table) Find(ids []string, hashes []uint64, found func(i int, row uint32)) {
	stored, column := &t.ids.Table, t.idColumn()
	if stored.Length == 0 {
		column.findSerials(ids, found)
		return
	}
	table := kernel.View[uint32](stored.data)
	lazy := stored.lazy()
	var a arena
	var asked, rows []uint32 // Likely matches. Reading their keys together lets the cache misses overlap.
	eachHome(table, hashes, func(i int, slot uint32) {
		for want := fingerprint(hashes[i]); ; {
			if lazy {
				stored.need(4*int(slot), 4*int(slot)+4)
			} else {
				slot = skipOthers(table, slot, want)
			}
			entry := table[slot]
			if entry == 0 {
				return
			}
			switch row := entry & (MaxRows - 1); {
			case entry>>rowBits != want:
			case len(ids) >= probeGroup:
				asked, rows = append(asked, uint32(i)), append(rows, row)
			case column.value(int(row), &a).Text() == ids[i]:
				found(i, row)
				return
			}
			if slot++; int(slot) == len(table) {
				slot = 0
			}
		}
	})
	if len(rows) == 0 {
		return
	}
	keys, s := new(vector.Vector), new(scratch)
	for at := 0; at < len(rows); at += vector.Size {
		column.read(listed(rows[at:min(at+vector.Size, len(rows))]), keys, s)
		for j, key := range keys.Texts {
			if i := asked[at+j]; key == ids[i] {
				found(int(i), rows[at+j])
			}
		}
	}
}
