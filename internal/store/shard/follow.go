package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/wal"
)

// entriesPerTail bounds the entries behind one tail, and between two manifests. In a bucket each costs a request to read
// again, however small.
const entriesPerTail = 2048

// indexPatience is how long opening indexes may take. A new writer builds again those that it could not open.
const indexPatience = time.Minute

var errFollower = fault.New(fault.Unavailable, "this node does not write the collection")

// Sharing is what a shard needs beyond its [Options] to be held by several nodes.
type Sharing struct {
	Log *wal.Shared // Takes the place of the one in the options.
	// History is how long [Shard.SnapshotAt] still gives a snapshot that has been replaced.
	History time.Duration
	Files   Keeper
}

// A Keeper deletes segments and indexes for a shard, which cannot know when the other nodes are done with them.
type Keeper interface {
	// Use is told, by 1 or -1, when a file is opened or closed here.
	Use(name string, change int)
	// Discard has a file deleted once no node has it open.
	Discard(name string)
	// Settle returns once the files that were discarded under a prefix are gone.
	Settle(ctx context.Context, prefix string) error
}

// sharing is the state of a shard that several nodes hold. Methods that a lone shard reaches accept nil.
type sharing struct {
	Sharing
	history  history
	stopped  chan struct{}
	once     sync.Once
	coming   sync.Map                  // Of chan Part, by ID: the segments that are being opened ahead of their entries.
	began    atomic.Pointer[time.Time] // When the append under way did, if there is one.
	unopened atomic.Pointer[error]     // Why an index that was offered is not open.

	// Guarded by the writer.
	feeds []*Feed
	news  []offers // For the next update.
}

func (x *sharing) appending() {
	if x != nil {
		x.began.Store(new(time.Now()))
	}
}

func (x *sharing) appended() {
	if x != nil {
		x.began.Store(nil)
	}
}

func (x *sharing) stop() {
	if x != nil {
		x.once.Do(func() { close(x.stopped) })
	}
}

func (x *sharing) close() {
	if x != nil {
		x.history.close()
	}
}

// OpenFollower opens a shard at the end of its log, as a follower: it refuses writes, does no background work, changes
// nothing in the bucket, and moves on only by [Shard.Follow] and [Shard.CatchUp]. The writer deletes old manifests and
// entries meanwhile, so after any error a second try may succeed.
func OpenFollower(ctx context.Context, opts Options, with Sharing) (*Shard, error) {
	return openFollower(ctx, opts, with, defaultLimits.within(opts.Memory.Limit()))
}

func openFollower(ctx context.Context, opts Options, with Sharing, limits limits) (*Shard, error) {
	opts.Log, limits.entryBytes = with.Log, int(limits.logBytes/entriesPerTail)
	return openShared(ctx, opts, limits, &sharing{Sharing: with, stopped: make(chan struct{})})
}

// Vacant returns an empty shard that has stopped, to stand in for one that cannot be opened yet.
func Vacant(opts Options, why error) *Shard {
	s := newShard(opts, defaultLimits, &sharing{stopped: make(chan struct{})})
	s.refuse(why)
	s.publish()
	return s
}

// Stopped returns a channel that is closed once a shared shard will neither write nor follow again.
func (s *Shard) Stopped() <-chan struct{} { return s.shared.stopped }

// Occupied reports whether a load, a transaction or a job that a caller waits for is running.
func (s *Shard) Occupied() bool { return s.occupied.Load() > 0 }

// CatchUp has a follower apply what the bucket has of the log, through an offset or, for zero, to its end. After
// [wal.ErrTrimmed] or a [fault.Corrupt] error it cannot go on, and a new follower must take its place.
func (s *Shard) CatchUp(ctx context.Context, through uint64) error {
	return s.shared.Log.ReadThrough(ctx, s.Offset()+1, cmp.Or(through, math.MaxUint64), func(offset uint64, data []byte) error {
		return s.follow(ctx, offset, data, nil)
	})
}

// follow applies an entry, unless it has been already, and takes note of the writer's indexes.
func (s *Shard) follow(ctx context.Context, offset uint64, data []byte, news []offers) error {
	if offset <= s.Offset() && len(news) == 0 {
		return nil
	}
	return s.writer.do(ctx, func() error {
		if err := s.refused(); !errors.Is(err, errFollower) {
			return cmp.Or(err, error(errNotFollower))
		}
		if offset > s.state.offset {
			if err := s.applyLogged(ctx, offset, data); err != nil {
				return fmt.Errorf("entry %d in the log of %s: %w", offset, s.opts.Prefix, err)
			}
		}
		s.consider(news)
		s.advance()
		return nil
	})
}

var errNotFollower = fault.New(fault.Unavailable, "this node has become the collection's writer")

// applyLogged applies an entry of another writer's. The caller has the writer's turn.
func (s *Shard) applyLogged(ctx context.Context, offset uint64, data []byte) error {
	e, err := decodeLogged(data)
	if err != nil {
		return err
	}
	if err := s.openParts(ctx, e.add); err != nil {
		e.add.discard()
		return err
	}
	if err := fault.Guard(func() error { return s.state.apply(offset, e, len(data), s.limits) }); err != nil {
		e.add.discard()
		return s.halt(err)
	}
	return nil
}

// Lead makes a follower the writer, and fences every earlier one. After an error it is still a follower.
func (s *Shard) Lead(ctx context.Context) error {
	// What is listed before the claim cannot be a later writer's, however long this one then sleeps.
	names, err := s.opts.Bucket.List(ctx, s.opts.Prefix)
	if err != nil {
		return err
	}
	for {
		if err := s.CatchUp(ctx, 0); err != nil {
			return err
		}
		if err := s.writer.do(ctx, func() error { return s.claim(ctx, names) }); !errors.Is(err, wal.ErrTaken) {
			return err
		}
	}
}

func (s *Shard) claim(ctx context.Context, names []string) error {
	if err := s.refused(); !errors.Is(err, errFollower) {
		return cmp.Or(err, error(errNotFollower))
	}
	offset := s.state.offset + 1
	if err := s.shared.Log.Claim(ctx, offset); err != nil {
		return err
	}
	if err := s.applyLogged(ctx, offset, nil); err != nil {
		return err
	}
	s.state.following, s.manifests = false, s.manifestsAmong(names)
	opening, cancel := context.WithTimeout(s.ctx, indexPatience)
	defer cancel()
	s.takeCharge(opening, names)
	for i := range s.state.parts {
		s.state.parts[i].sides = nil
	}
	s.advance()
	s.announce(nil)

	// Only now may background work begin, which starts from the snapshot.
	s.mu.Lock()
	if errors.Is(s.refusal, errFollower) {
		s.refusal = nil
	}
	s.mu.Unlock()
	s.schedule()
	return nil
}

// discardStrays deletes what earlier writers have stored since they were fenced, given a state that has a manifest. No
// entry can ever name such a file.
func (s *Shard) discardStrays(ctx context.Context, st *state) error {
	if s.shared == nil {
		return nil
	}
	names, err := s.opts.Bucket.List(ctx, s.opts.Prefix)
	kept := make(map[uint64]bool, len(st.parts))
	for _, p := range st.parts {
		kept[p.ID] = true
	}
	for _, name := range names {
		id := s.segmentOf(name)
		if offset, manifest := s.fileNumber(name, manifestSuffix); manifest && offset < st.offset || id != 0 && id>>termShift < st.lastID>>termShift && !kept[id] {
			s.remove(name)
		}
	}
	return err
}

// Resign ends writing, and returns once no entry is being appended. Queries go on, on the last snapshot, until Close.
func (s *Shard) Resign() {
	s.refuse(fault.New(fault.Unavailable, "the write was not stored, because the collection is moving to another node"))
	s.cancel()
	_ = s.writer.do(context.Background(), func() error { return nil }) // It cannot fail.
}

// Head returns the writer's offset. It vouches for it unless writing has ended or an append has been under way for
// longer than doubt: the bucket may then have had a later entry for that long.
func (s *Shard) Head(doubt time.Duration) (offset uint64, sure bool) {
	// In this order, so that an append which ends meanwhile shows in what is read next.
	began := s.shared.began.Load()
	sure = (began == nil || time.Since(*began) < doubt) && s.refused() == nil
	return s.Offset(), sure
}
