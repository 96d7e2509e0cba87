package stream

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/ingest/source"
)

// Sharded is a stream whose shards close and are followed by others, as in Kinesis and DynamoDB. It is safe for concurrent use.
type Sharded interface {
	// Shards lists every shard that is retained.
	Shards(ctx context.Context) ([]Shard, error)
	// Iterator points after a sequence number, or without one, at the first record wanted.
	Iterator(ctx context.Context, shard, after string) (string, error)
	// Read adds a page of records to w, and does not commit.
	Read(ctx context.Context, shard, iterator string, w *source.Writer) (Page, error)
}

// A Shard holds the changes to some keys that follow those in its parents.
type Shard struct {
	ID      string
	Parents []string
	Closed  bool
}

// A Page describes the records that were read.
type Page struct {
	Last   string        // The last one's sequence number, or "" if there were none,
	Time   time.Time     // and when it arrived.
	Next   string        // The iterator to go on with, or "" after the end of a closed shard.
	Behind time.Duration // How long ago the records that follow began to arrive, if that is known.
	AtTip  bool          // The service says that none follow. An empty page alone does not.
}

const (
	// shardPrefix starts the name of a shard's position.
	shardPrefix = "shard/"
	finished    = "finished"
	// A listing can lag behind a split, so a shard is gone only if this many in a row lack it.
	doubts = 4
	// mostReading is how many pages, of up to 10 MiB each, are in memory at once.
	mostReading = 16
	// heartbeat is how often the position of an idle shard is renewed.
	heartbeat = 5 * time.Minute
	// reportInterval is how often status is renewed.
	reportInterval = 250 * time.Millisecond
)

// A cursor is a shard's position.
type cursor struct {
	after string    // A sequence number, or "" before the first, or finished.
	time  time.Time // No unread record is older.
}

func (c cursor) String() string { return c.after + "@" + strconv.FormatInt(c.time.Unix(), 10) }

func parseCursor(text string) cursor {
	after, digits, _ := strings.Cut(text, "@")
	seconds, _ := strconv.ParseInt(digits, 10, 64) // String wrote it.
	return cursor{after, time.Unix(seconds, 0)}
}

// FirstPositions returns the positions from which to follow some shards. With onlyOpen the closed ones count as read.
func FirstPositions(shards []Shard, onlyOpen bool) map[string]string {
	positions := map[string]string{}
	for _, s := range shards {
		c := cursor{time: time.Now()}
		if onlyOpen && s.Closed {
			c.after = finished
		}
		positions[shardPrefix+s.ID] = c.String()
	}
	return positions
}

// A Follower reads the shards of a stream side by side, but each only after its parents, which keeps the changes to a key in
// order. Set its exported fields, commit [FirstPositions] if there are none, and call Run once.
type Follower struct {
	Stream    Sharded
	Name      string // For messages.
	Retention time.Duration
	Pace      time.Duration                  // The least time from one read of a shard to the next,
	Idle      time.Duration                  // and the least if the first found nothing more.
	Relist    time.Duration                  // How often shards are listed while none ends.
	Detail    func(shards []ShardStatus) any // Returns the source's [source.Progress] detail.

	feed    *source.Feed
	reading chan struct{} // Holds a token for each read under way.
	ended   chan struct{} // Some shard has.

	mu     sync.Mutex
	shards map[string]*followed
	absent map[string]int // How many listings in a row have lacked a shard that is followed, or is a parent.
}

type followed struct {
	cursor
	closed, started bool
	caughtUp        bool
	behind          time.Duration
}

// ShardStatus describes a shard that is not finished.
type ShardStatus struct {
	ID       string `json:"shard_id"`
	Sequence string `json:"sequence_number,omitzero"`
	Behind   int64  `json:"millis_behind"`
}

// Run follows the stream until it fails.
func (f *Follower) Run(ctx context.Context, feed *source.Feed) error {
	f.feed, f.reading, f.ended = feed, make(chan struct{}, mostReading), make(chan struct{}, 1)
	f.shards, f.absent = map[string]*followed{}, map[string]int{}
	for name, position := range feed.Positions() {
		if id, ok := strings.CutPrefix(name, shardPrefix); ok {
			f.shards[id] = &followed{cursor: parseCursor(position)}
		}
	}
	group, ctx := NewGroup(ctx)
	group.Go(func() error {
		for w := feed.Writer(); ; {
			listed, err := f.Stream.Shards(ctx)
			if err != nil {
				return err
			}
			ready, changed, unsettled, err := f.reconcile(listed)
			if err == nil && len(changed) > 0 {
				err = w.Commit(source.Mark{Positions: changed})
			}
			if err != nil {
				return err
			}
			for _, id := range ready {
				group.Go(func() error { return f.follow(ctx, id) })
			}
			if err := f.await(ctx, unsettled); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

// await reports status until it is time to list the shards again.
func (f *Follower) await(ctx context.Context, soon bool) error {
	wait := f.Relist
	if soon {
		wait = min(wait, time.Second)
	}
	for until := time.Now().Add(wait); time.Now().Before(until); {
		if err := Sleep(ctx, min(wait, reportInterval)); err != nil {
			return err
		}
		f.report()
		select {
		case <-f.ended:
			return nil
		default:
		}
	}
	return nil
}

// reconcile takes in a listing. It returns the shards to start on, the positions that changed, and whether the listing
// looks incomplete.
func (f *Follower) reconcile(listed []Shard) (ready []string, changed map[string]string, unsettled bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	present, parents, absent := map[string]bool{}, map[string]bool{}, map[string]int{}
	for _, s := range listed {
		present[s.ID] = true
		for _, parent := range s.Parents {
			parents[parent] = true
		}
	}
	changed = map[string]string{}
	gone := func(id string) bool {
		absent[id], unsettled = f.absent[id]+1, true
		return absent[id] >= doubts
	}
	needed := map[string]bool{} // As the parent of a shard that has no position yet.
	for _, s := range listed {
		own, may, since := f.shards[s.ID], true, time.Now()
		for _, id := range s.Parents {
			needed[id] = needed[id] || own == nil
			if parent := f.shards[id]; parent != nil {
				may, since = may && parent.after == finished, time.Unix(min(since.Unix(), parent.time.Unix()), 0)
			} else if may = may && own != nil; own == nil && !present[id] && gone(id) {
				return nil, nil, false, source.Expired("shard %s of %s was removed before it was read", id, f.Name)
			}
		}
		if own == nil && may {
			own = &followed{cursor: cursor{time: since}}
			f.shards[s.ID], changed[shardPrefix+s.ID] = own, own.String()
		}
		if own == nil {
			continue
		} else if own.closed = s.Closed; own.after == finished {
			unsettled = unsettled || !parents[s.ID] && time.Since(own.time) < time.Minute // Its children are on their way.
		} else if may && !own.started {
			own.started, ready = true, append(ready, s.ID)
		}
	}
	for id, own := range f.shards {
		if present[id] || needed[id] && own.after == finished || !gone(id) {
			continue
		} else if own.after != finished {
			return nil, nil, false, source.Expired("shard %s of %s was removed before it was read to its end", id, f.Name)
		}
		delete(f.shards, id)
		changed[shardPrefix+id] = ""
	}
	f.absent = absent
	return ready, changed, unsettled, nil
}

func (f *Follower) report() {
	f.mu.Lock()
	defer f.mu.Unlock()
	shards, lagging := []ShardStatus{}, int64(0)
	for id, s := range f.shards {
		if s.after != finished {
			if shards = append(shards, ShardStatus{id, s.after, s.behind.Milliseconds()}); !s.caughtUp {
				lagging++ // Neither service counts what is unread, so this is the least that it may be.
			}
		}
	}
	slices.SortFunc(shards, func(a, b ShardStatus) int { return cmp.Compare(a.ID, b.ID) })
	f.feed.Report(source.Progress{LagRecords: lagging, Detail: f.Detail(shards)})
}

func (f *Follower) locked(id string, change func(*followed)) (now followed) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.shards[id]; change != nil {
		change(s)
	}
	return *f.shards[id]
}

// follow reads a shard to its end.
func (f *Follower) follow(ctx context.Context, id string) error {
	w, iterator := f.feed.Writer(), ""
	for {
		was, began := f.locked(id, nil), time.Now()
		page, err := f.read(ctx, id, iterator, was.cursor, w)
		if Code(err) == "ExpiredIteratorException" && iterator != "" { // The collection kept it waiting.
			iterator = ""
			continue
		} else if Code(err) == "TrimmedDataAccessException" {
			return f.trimmed(id, was.cursor)
		} else if err != nil {
			return err
		}
		now, drained := was.cursor, page.AtTip || page.Last == ""
		if page.Last != "" {
			now = cursor{page.Last, page.Time}
		} else if reached := began.Add(-page.Behind); (page.AtTip || !was.closed && page.Next != "") && reached.Sub(now.time) > heartbeat {
			now.time = reached
		}
		if iterator = page.Next; iterator == "" || was.closed && page.AtTip && page.Last == "" {
			now.after = finished
		}
		if now != was.cursor {
			if err := w.Commit(source.Mark{Positions: map[string]string{shardPrefix + id: now.String()}, Time: page.Time}); err != nil {
				return err
			}
		}
		// Its children commit after this, so they cannot be durable before it.
		f.locked(id, func(s *followed) { s.cursor, s.behind, s.caughtUp = now, page.Behind, drained && page.Behind == 0 })
		pause := f.Pace
		if now.after == finished {
			select {
			case f.ended <- struct{}{}:
			default:
			}
			return nil
		} else if drained && page.Behind == 0 && !was.closed {
			pause = max(pause, f.Idle)
		}
		if err := Sleep(ctx, pause-time.Since(began)); err != nil {
			return err
		}
	}
}

func (f *Follower) read(ctx context.Context, id, iterator string, at cursor, w *source.Writer) (_ Page, err error) {
	select {
	case f.reading <- struct{}{}:
		defer func() { <-f.reading }()
	case <-ctx.Done():
		return Page{}, ctx.Err()
	}
	// Kinesis passes over trimmed records without a word.
	if time.Since(at.time) > f.Retention && (iterator == "" || time.Since(at.time) > f.Retention+heartbeat) {
		return Page{}, f.trimmed(id, at)
	} else if iterator == "" {
		if iterator, err = f.Stream.Iterator(ctx, id, at.after); err != nil {
			return Page{}, err
		}
	}
	return f.Stream.Read(ctx, id, iterator, w)
}

func (f *Follower) trimmed(id string, at cursor) error {
	return source.Expired("shard %s of %s was read up to %s (sequence number %s), and records since then are past its retention of %v",
		id, f.Name, at.time.UTC().Format(time.RFC3339), cmp.Or(at.after, "none"), f.Retention)
}
