package plan

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	maxCachedPlans = 4096
	maxCachedBytes = 32 << 20
	maxEntryBytes  = maxCachedBytes / 32 // A larger plan would push out too many others.
	maxVariants    = 8                   // Plans of one shape, which differ in their pins.
)

// entry is a plan with the conditions under which it may be reused. It is immutable.
type entry struct {
	plan     *Plan
	params   []syntax.Name
	versions []uint64 // One for each of plan.Collections.
	pins     []pin
	ties     [][2]int     // Pairs of literals that must be written alike, whatever they are.
	untimed  []storedPath // Paths that must hold no date or time.
	uniques  []*uniquePath
	bytes    int

	// What the order of its joins rests on, if it has any.
	sizes  []int64 // One for each of plan.Collections.
	counts []counted
}

type storedPath struct {
	source int
	path   value.Path
}

func (p storedPath) mayHoldTimes(c Collection) bool {
	return slices.ContainsFunc(c.Tables(), func(t *segment.Table) bool { return t.MayHoldTimes(p.path) })
}

// counted is how many rows of a collection some filters let through.
type counted struct {
	source  int
	filters []ScanFilter
	rows    int64
}

// A plan is made again once a collection's size has changed by one factor, and another is made for literals that change
// a count by the other. Sizes and counts below the floors are all alike.
const (
	sizeFactor  = 2
	smallSize   = 64
	countFactor = 8
	smallCount  = 1024
)

func near(x, y, factor, floor int64) bool { return max(x, y) <= factor*max(min(x, y), floor/factor) }

// pin is a slot whose value shaped the plan.
type pin struct {
	slot  int
	text  string      // A literal as written, since 0.1 and 0.10000000000000001 are one float but two decimals.
	value value.Value // A parameter's value.
}

func (e *entry) fits(literals []syntax.Literal, slots []value.Value) bool {
	for _, p := range e.pins {
		if p.slot < len(literals) {
			if literals[p.slot].Text != p.text {
				return false
			}
		} else if value.CompareStrict(slots[p.slot], p.value) != 0 {
			return false
		}
	}
	for _, t := range e.ties {
		if literals[t[0]].Text != literals[t[1]].Text {
			return false
		}
	}
	return true
}

// check reports whether the plan is still right for the catalog, and whether it is a good one for these slots.
func (e *entry) check(cat Catalog, slots []value.Value) (current, suits bool) {
	var room [4]Collection
	opened, err := e.plan.Open(room[:0], cat)
	if err != nil {
		return false, false
	}
	for i, c := range opened {
		if c.Version() != e.versions[i] || e.sizes != nil && !near(c.Documents(), e.sizes[i], sizeFactor, smallSize) {
			return false, false
		}
	}
	for _, p := range e.untimed {
		if p.mayHoldTimes(opened[p.source]) {
			return false, false
		}
	}
	for _, p := range e.uniques {
		if !p.holds(opened[p.source]) {
			return false, false
		}
	}
	for _, c := range e.counts {
		env := &expr.Env{Params: slots, Now: time.Now().UnixMicro()}
		if !near(indexCount(opened[c.source].Tables(), c.filters, env), c.rows, countFactor, smallCount) {
			return true, false
		}
	}
	return true, true
}

// cache holds plans by the shape of their text. When full it drops shapes not used since it last looked at them.
type cache struct {
	mu     sync.RWMutex
	shapes map[string]*shape
	plans  int
	bytes  int
}

type shape struct {
	entries []*entry // Newest first. Replaced, never changed, so that readers need no lock.
	used    atomic.Bool
}

func (c *cache) get(key []byte) []*entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.shapes[string(key)]
	if s == nil {
		return nil
	}
	if !s.used.Load() { // Spares the cache line a write.
		s.used.Store(true)
	}
	return s.entries
}

// put adds e in place of stale, which may be nil.
func (c *cache) put(key string, e, stale *entry) {
	if e.bytes += len(key); e.bytes > maxEntryBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &shape{entries: []*entry{e}}
	if old := c.shapes[key]; old != nil {
		c.count(old, -1)
		delete(c.shapes, key)
		for _, kept := range old.entries {
			if kept != stale && len(s.entries) < maxVariants {
				s.entries = append(s.entries, kept)
			}
		}
	}
	c.count(s, 1)
	for c.full() {
		c.evict()
	}
	c.shapes[key] = s
}

func (c *cache) full() bool { return c.plans > maxCachedPlans || c.bytes > maxCachedBytes }

func (c *cache) count(s *shape, sign int) {
	for _, e := range s.entries {
		c.plans += sign
		c.bytes += sign * e.bytes
	}
}

// evict drops at most one shape. A map's iteration starts at a random place, which stands in for a clock's hand.
func (c *cache) evict() {
	for key, s := range c.shapes {
		if !s.used.Swap(false) {
			c.count(s, -1)
			delete(c.shapes, key)
			return
		}
	}
}
