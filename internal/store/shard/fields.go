package shard

import (
	"maps"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/store/segment"
)

// fieldLimit bounds the names kept, and their bytes, since some collections use data as keys.
var fieldLimit = amount{10_000, 1 << 20}

// A fieldSet is an immutable set of top-level field names.
type fieldSet struct {
	names    []string // Ascending.
	overflow bool     // Names were left out, so any name may be held.
}

func (f fieldSet) holds(name string) bool {
	_, found := slices.BinarySearch(f.names, name)
	return found || f.overflow
}

func (f fieldSet) version() uint64 {
	if f.overflow {
		return uint64(len(f.names)) + 1
	}
	return uint64(len(f.names))
}

// missing returns the names in tables that f does not hold. The result borrows nothing.
func (f fieldSet) missing(tables []*segment.Table) fieldSet {
	if f.overflow {
		return fieldSet{}
	}
	names := map[string]bool{}
	var total amount
	for _, t := range tables {
		t.Fields(func(name string) bool {
			if !f.holds(name) && !names[name] && name != tombstoneField {
				if total = total.plus(amount{1, int64(len(name))}); total.within(fieldLimit) {
					names[strings.Clone(name)] = true
				}
			}
			return total.within(fieldLimit)
		})
	}
	return fieldSet{slices.Sorted(maps.Keys(names)), !total.within(fieldLimit)}
}

// with returns the union of two sets. A name once kept is never left out.
func (f fieldSet) with(more fieldSet) fieldSet {
	if f.overflow || more.version() == 0 {
		return f
	}
	next := fieldSet{slices.Clone(f.names), more.overflow}
	total := amount{rows: len(f.names)}
	for _, name := range f.names {
		total.bytes += int64(len(name))
	}
	for _, name := range more.names {
		if f.holds(name) {
			continue
		}
		if total = total.plus(amount{1, int64(len(name))}); !total.within(fieldLimit) {
			next.overflow = true
			break
		}
		next.names = append(next.names, name)
	}
	slices.Sort(next.names)
	return next
}
