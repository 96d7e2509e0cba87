package shard

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// A loose segment is one that any node may build, and that a later writer of the shard may commit. So its ID comes from
// no counter: it is this bit, the time in seconds, and random bits. Recovery leaves its file alone, committed or not.
const (
	looseBit    = 1 << 62
	looseRandom = 29
)

func loose(id uint64) bool { return id >= looseBit }

// A loose segment can be committed for looseLife after it is begun. A ban on it lasts looseGrace longer, which allows for
// the nodes' clocks.
const (
	looseLife  = 12 * time.Hour
	looseGrace = time.Hour
)

var errTooSlow = fault.New(fault.TooLarge, "the write was not stored, because it took over %.0f hours; split it up", looseLife.Hours())

func builtAt(id uint64) time.Time { return time.Unix(int64(id&^looseBit>>looseRandom), 0) }

type looseKey struct{}

// building is the loose segments that a collection's writes on this node have begun, and may yet commit.
type building struct {
	mu  sync.Mutex
	ids map[*[]uint64]bool // Of each write.
}

// loosely returns a context in which segments are built loose. They are on their way until done is called.
func (c *Collection) loosely(ctx context.Context) (_ context.Context, done func()) {
	b, ids := c.building, new([]uint64)
	note := func(id uint64) {
		b.mu.Lock()
		defer b.mu.Unlock()
		*ids, b.ids[ids] = append(*ids, id), true
	}
	return context.WithValue(ctx, looseKey{}, note), func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.ids, ids)
	}
}

// Building returns the IDs of the segments that writes on this node have begun, and may yet commit.
func (c *Collection) Building() (all []uint64) {
	c.building.mu.Lock()
	defer c.building.mu.Unlock()
	for ids := range c.building.ids {
		all = append(all, *ids...)
	}
	return all
}

func (s *Shard) newSegmentID(ctx context.Context) uint64 {
	note, loosely := ctx.Value(looseKey{}).(func(uint64))
	if !loosely {
		return s.lastID.Add(1)
	}
	// A node never repeats itself, and two that start in one second are unlikely to meet.
	id := looseBit | uint64(s.opts.Now().Unix())<<looseRandom | (looseCount.Add(1)+looseStart)%(1<<looseRandom)
	note(id)
	return id
}

var (
	looseStart = rand.Uint64()
	looseCount atomic.Uint64
)

// outlive sees to it that the log does not keep for ever the copies of other shards' documents that an entry's intents
// carry: they count as dead rows of the open tail, which pins the log, or else call for a checkpoint.
func (st *state) outlive(e *entry) {
	if len(e.intents) == 0 {
		return
	}
	if open := st.parts.open(); open != nil {
		open.diedAt = cmp.Or(open.diedAt, e.time)
	} else if e.intents[0].shares == "" {
		st.checkpointDue = st.offset
	}
}
