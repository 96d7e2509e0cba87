package group

import (
	"math/bits"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// tuples finds the groups of several keys: in a window while their numbers pack into few bits, and after that in an index.
type tuples struct {
	count  int
	window window
	hashed bool
	index  index

	scratch
	groups []uint32
}

// fit readies the window for the numbers that the columns have given, or gives up on it.
func (t *Table) fit(coming int) {
	total, changed := uint(0), t.window == nil
	for i := range t.columns {
		c := &t.columns[i]
		need := uint(bits.Len(uint(c.distinct.N - 1)))
		changed, c.bits = changed || need > c.bits, max(c.bits, need)
		total += c.bits
	}
	switch {
	case total >= 30 || 1<<total > 2*windowLimit(t.count, coming):
		kernel.GiveBack(t.window)
		t.window, t.hashed = nil, true
		for i := range t.columns {
			t.columns[i].unnumber(t.lean)
		}
		t.rehash()
	case changed:
		kernel.GiveBack(t.window)
		t.window = newWindow(1 << total)
		for g := range t.count {
			code := int64(0)
			for i := range t.columns {
				code = code<<t.columns[i].bits | t.columns[i].kept[g]
			}
			t.window[code] = uint32(g)
		}
	}
}

// rehash makes the index anew from what the columns keep.
func (t *Table) rehash() {
	t.index.clear()
	for first := 0; first < t.count; first += vector.Size {
		n := min(vector.Size, t.count-first)
		t.codes, t.fresh = vector.Zeroed(t.codes, n), vector.Sequence(t.fresh, first, n)
		for i := range t.columns {
			kernel.HashWords(t.codes, t.columns[i].kept[first:first+n], seed)
		}
		t.index.put(t.codes, t.fresh)
	}
}

// combine sets t.groups from the numbers or words that each column has for n rows.
func (t *Table) combine(n int) {
	t.groups = vector.Resize(t.groups, n)
	if t.frozen && t.count == 0 {
		window(t.groups).clear()
		return
	}
	if !t.hashed && !t.frozen {
		t.fit(n)
	}
	t.codes = vector.Zeroed(t.codes, n)
	if t.hashed {
		t.combineHashed()
		return
	}
	for i := range t.columns {
		kernel.ShiftIn(t.codes, t.columns[i].numbers, t.columns[i].bits)
	}
	if t.frozen {
		t.findCodes()
		return
	}
	kernel.Lookup32(t.groups, t.window, t.codes)
	t.admit(t.window.add(t.codes, t.groups, t.count, &t.scratch))
}

// findCodes looks up codes some of whose parts may be [Missing].
func (t *Table) findCodes() {
	for i, code := range t.codes {
		t.groups[i] = t.window[code&uint32(len(t.window)-1)]
	}
	for i := range t.columns {
		for _, row := range t.missing(t.columns[i].numbers) {
			t.groups[row] = Missing
		}
	}
}

func (t *Table) combineHashed() {
	for i := range t.columns {
		c := &t.columns[i]
		if !c.raw.IsWord() {
			c.widened = vector.Resize(c.widened, len(c.numbers))
			for row, number := range c.numbers {
				c.widened[row] = int64(number)
			}
			c.batch = c.widened
		}
		kernel.HashWords(t.codes, c.batch, seed)
	}
	k := keeper{next: uint32(t.count), differs: func(from, to int) int {
		for i := range t.columns {
			to = differing(t.columns[i].kept, t.columns[i].batch, t.groups, from, to)
		}
		return to
	}}
	if !t.frozen {
		k.admit = t.admit
	}
	t.index.number(t.codes, t.groups, &t.scratch, k)
}

// admit makes groups of some rows.
func (t *Table) admit(rows []uint32) {
	for i := range t.columns {
		c := &t.columns[i]
		c.kept = kernel.Enlarge(c.kept, len(rows))[:t.count+len(rows)]
		if added := c.kept[t.count:]; t.hashed {
			vector.Gather(added, c.batch, rows)
		} else {
			for j, row := range rows {
				added[j] = int64(c.numbers[row])
			}
		}
	}
	t.count += len(rows)
}
