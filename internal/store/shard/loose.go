package shard

import (
	"cmp"
	"context"
	"math/rand/v2"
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

// A loose segment can be committed for looseLife after it is begun. If it is not, it is deleted looseGrace later, which
// allows for the nodes' clocks.
const (
	looseLife  = 12 * time.Hour
	looseGrace = time.Hour
)

var errTooSlow = fault.New(fault.TooLarge, "the write was not stored, because it took over %.0f hours; split it up", looseLife.Hours())

func builtAt(id uint64) time.Time { return time.Unix(int64(id&^looseBit>>looseRandom), 0) }

type looseKey struct{}

// loosely returns a context in which segments are built loose.
func loosely(ctx context.Context) context.Context { return context.WithValue(ctx, looseKey{}, true) }

func (s *Shard) newSegmentID(ctx context.Context) uint64 {
	if ctx.Value(looseKey{}) == nil {
		return s.lastID.Add(1)
	}
	// A node never repeats itself, and two that start in one second are unlikely to meet.
	return looseBit | uint64(s.opts.Now().Unix())<<looseRandom | (looseCount.Add(1)+looseStart)%(1<<looseRandom)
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
