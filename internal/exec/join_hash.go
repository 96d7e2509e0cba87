package exec

import (
	"math/bits"

	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
)

// A string equals the date, the time of day and the instant that it spells, so one hash cannot both spread such keys and
// keep equal ones together. Rows are therefore split as if no string met a time, and split again if one turns out to.

// timesMet returns the kinds of time that meet a string, given the kinds that each key has on the two sides of a join.
func timesMet(a, b []kindSet) (met kindSet) {
	for k := range min(len(a), len(b)) {
		if a[k]&setOf(value.String) != 0 {
			met |= b[k] & timeKinds
		}
		if b[k]&setOf(value.String) != 0 {
			met |= a[k] & timeKinds
		}
	}
	return met
}

// joinHash returns a hash that is the same for values that SQL finds equal, if strings meet only some kinds of time. With
// several kinds it cannot tell times apart, nor their spellings.
func joinHash(met kindSet) func(value.Value) uint64 {
	several, kind := bits.OnesCount32(uint32(met)) > 1, value.Kind(bits.TrailingZeros32(uint32(met)))
	return func(v value.Value) uint64 {
		if v.Kind() == value.String && met != 0 {
			read := readAs(v, kind)
			if several && read.IsNull() {
				read = readAs(v, value.Time)
			}
			if several && read.IsNull() {
				read = readAs(v, value.Date)
			}
			if !read.IsNull() {
				v = read
			}
		}
		switch {
		case !v.Kind().IsTemporal():
			return value.Hash(v)
		case several:
			return 0
		}
		return value.Hash(readAs(v, value.Timestamp))
	}
}

// addKinds adds to the kinds of each key those of more rows.
func addKinds(kinds, more []kindSet) []kindSet {
	kinds = append(kinds, make([]kindSet, max(0, len(more)-len(kinds)))...)
	for k := range more {
		kinds[k] |= more[k]
	}
	return kinds
}

func unionOf(parts []*spool) plan.Node {
	u := new(plan.Union)
	for _, part := range parts {
		u.Inputs = append(u.Inputs, part)
	}
	return u
}
