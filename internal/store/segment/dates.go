package segment

import (
	"sort"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/value"
)

// maxDates is the largest dictionary that is read through to see whether it holds dates.
const maxDates = 1 << 16

// timeOrder has a bit for each kind of time that a dictionary has been read as, and for those in whose order it is.
type timeOrder struct{ examined, ascending atomic.Uint32 }

// findTimes returns the entries of a column of strings that spell the times in a range, which may be none. It returns false
// if they cannot be searched for: the order of strings is that of the times they spell only in forms like 2026-01-31.
func (c *column) findTimes(r Range, a *arena) (from, to int, ok bool) {
	if c.Dictionary == nil || c.Numbers != nil || c.Entries > maxDates || c.distant() {
		return 0, 0, false
	}
	ends := [2]int{0, c.Entries}
	for i, bound := range [...]value.Value{r.Lo, r.Hi} {
		if bound.Kind() == value.Undefined {
			continue
		}
		if !bound.Kind().IsTemporal() || !c.ascendsAs(bound.Kind(), a) {
			return 0, 0, false
		}
		passes := reaches(bound, [...]bool{!r.LoOpen, r.HiOpen}[i])
		ends[i] = sort.Search(c.Entries, func(entry int) bool { return passes(c.text(entry, a)) })
	}
	return ends[0], ends[1], true
}

// ascendsAs reports whether the dictionary's entries all spell times of some kind, in order. It reads them once.
func (c *column) ascendsAs(kind value.Kind, a *arena) bool {
	known, bit := &c.decoded.times, uint32(1)<<kind
	if known.examined.Load()&bit != 0 {
		return known.ascending.Load()&bit != 0
	}
	ascends, last := true, int64(0)
	for i := 0; i < c.Entries && ascends; i++ {
		w, ok := value.ParseTemporal(c.text(i, a).Text(), kind)
		ascends, last = ok && (i == 0 || last <= w), w
	}
	if ascends {
		known.ascending.Or(bit)
	}
	known.examined.Or(bit)
	return ascends
}
