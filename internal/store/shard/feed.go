package shard

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/index"
)

// A follower that is further behind than this is dropped, and then reads the bucket.
const (
	feedUpdates = 1024
	feedBytes   = 64 << 20
)

// A Feed is the updates that a writer has for one follower, each for [Shard.Follow]. The writer never waits for it.
type Feed struct {
	updates chan []byte // Closed by the writer, when it drops the feed.
	backlog atomic.Int64
	closed  atomic.Bool
	shard   *Shard
}

// Feed begins a feed, whose first update says where the log is. The caller must close it.
func (s *Shard) Feed(ctx context.Context) (*Feed, error) {
	f := &Feed{updates: make(chan []byte, feedUpdates), shard: s}
	return f, s.writer.do(ctx, func() error {
		if err := s.refused(); err != nil {
			return err
		}
		var all []offers
		for _, p := range s.state.parts.segments() {
			all = append(all, offersOf(&p))
		}
		f.put(update{offset: s.state.offset, news: all}.encode())
		s.shared.feeds = append(slices.DeleteFunc(s.shared.feeds, func(f *Feed) bool { return f.closed.Load() }), f)
		return nil
	})
}

func (f *Feed) put(data []byte) bool {
	if f.closed.Load() || len(f.updates) == feedUpdates || f.backlog.Load() > feedBytes {
		close(f.updates)
		return false
	}
	f.backlog.Add(int64(len(data)))
	f.updates <- data
	return true
}

// Next waits for an update, which the caller must not change.
func (f *Feed) Next(ctx context.Context) ([]byte, error) {
	select {
	case data, open := <-f.updates:
		if !open {
			return nil, fault.New(fault.Unavailable, "the follower has fallen behind")
		}
		f.backlog.Add(-int64(len(data)))
		return data, nil
	case <-f.shard.Stopped():
		return nil, f.shard.refused()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close ends the feed.
func (f *Feed) Close() {
	for f.closed.Store(true); len(f.updates) > 0; {
		<-f.updates
	}
}

// announce tells the feeds of the newest entry, unless that is nil, and of changes to indexes. The caller is the writer,
// and has published them: a follower never learns from the writer what the writer would not yet own to.
func (s *Shard) announce(entry []byte) {
	x := s.shared
	if x == nil {
		return
	}
	if len(entry)+len(x.news) > 0 {
		if len(entry) > feedBytes/2 { // Followers fetch it themselves.
			entry = nil
		}
		x.feed(update{offset: s.state.offset, news: x.news, entry: entry})
	}
	x.news = nil
}

func (x *sharing) feed(u update) {
	if len(x.feeds) > 0 {
		data := u.encode()
		x.feeds = slices.DeleteFunc(x.feeds, func(f *Feed) bool { return !f.put(data) })
	}
}

// An update is one message of a feed.
type update struct {
	offset uint64 // The writer's.
	coming uint64 // The ID of a segment that it is about to commit, or zero.
	news   []offers
	entry  []byte // The one at the offset, or empty.
}

// offers are the optional indexes that the writer has of one segment. They are not in the log, because no answer
// depends on them: a follower that is cut off from the writer lacks the newer ones, and is only slower.
type offers struct {
	segment uint64
	indexes []offer
}

// An offer is a [side] by name. With no name and no failure, the segment has no use for the index.
type offer struct{ key, name, failure string }

func (x side) offer() offer {
	o := offer{key: x.key}
	if x.file != nil {
		o.name = x.file.name
	} else if x.err != nil {
		o.failure = x.err.Error()
	}
	return o
}

func offersOf(p *Part) offers {
	all := offers{segment: p.ID}
	for _, x := range p.file.sides {
		all.indexes = append(all.indexes, x.offer())
	}
	return all
}

// offersAmong returns the indexes that a listing of the folder shows, for a follower that has yet to hear from a writer.
func (s *Shard) offersAmong(names []string) (all []offers) {
	for _, p := range s.state.parts.segments() {
		found := offers{segment: p.ID}
		for _, d := range p.file.wanted(s.rules) {
			if i := s.findIndex(names, p.ID, d.Key()); i >= 0 {
				found.indexes = append(found.indexes, offer{key: d.Key(), name: names[i]})
			}
		}
		all = append(all, found)
	}
	return all
}

func (f *file) offers(x side) bool { return slices.Contains(f.offered, x.offer()) }

func (u update) encode() []byte {
	dst := appendNumbers(make([]byte, 0, len(u.entry)+32), u.offset, u.coming, uint64(len(u.news)))
	for _, n := range u.news {
		dst = appendNumbers(dst, n.segment, uint64(len(n.indexes)))
		for _, o := range n.indexes {
			dst = appendTexts(dst, o.key, o.name, o.failure)
		}
	}
	return append(dst, u.entry...)
}

func decodeUpdate(data []byte) (update, error) {
	d := &decoder{rest: data}
	u := update{offset: d.number(), coming: d.number()}
	for n := d.count(); n > 0 && !d.failed; n-- {
		all := offers{segment: d.number()}
		for n := d.count(); n > 0 && !d.failed; n-- {
			all.indexes = append(all.indexes, offer{d.text(), d.text(), d.text()})
		}
		u.news = append(u.news, all)
	}
	u.entry = d.bytes(len(d.rest))
	return u, d.finish()
}

// Follow applies an update of a [Feed], and takes from the bucket any entries before it that are lacking. It returns the
// writer's offset. Errors are as for [Shard.CatchUp]; after one the caller needs a new feed.
func (s *Shard) Follow(ctx context.Context, data []byte) (uint64, error) {
	u, err := decodeUpdate(data)
	if err != nil {
		return 0, err
	} else if u.coming != 0 {
		s.expect(u.coming)
	}
	before := u.offset - bit(len(u.entry) > 0)
	if s.Offset() < before {
		if err := s.CatchUp(ctx, before); err != nil {
			return 0, err
		} else if s.Offset() < before {
			return 0, fault.New(fault.Corrupt, "the log of %s lacks entry %d, which its writer has", s.opts.Prefix, s.Offset()+1)
		}
	}
	if err := s.follow(ctx, u.offset, u.entry, u.news); err != nil {
		return u.offset, err
	}
	if err := s.shared.unopened.Swap(nil); err != nil {
		return u.offset, *err
	}
	return u.offset, nil
}

// consider has the next snapshot follow the writer's indexes.
func (s *Shard) consider(news []offers) {
	changed := map[*Part]bool{}
	for _, n := range news {
		if i := s.state.parts.find(n.segment); i >= 0 && s.state.parts[i].file != nil {
			p := &s.state.parts[i]
			p.file.offered, p.sides, changed[p] = n.indexes, nil, true
		}
	}
	// Publishing would open them one by one, and a node that starts is offered every index at once.
	var group errgroup.Group
	group.SetLimit(openingAtOnce)
	for p := range changed {
		group.Go(func() error { s.reviewIndexes(p); return nil })
	}
	_ = group.Wait() // None fails.
}

// accept opens an index that the writer has offered, if it has.
func (s *Shard) accept(p *Part, d index.Definition) (side, bool) {
	i := slices.IndexFunc(p.file.offered, func(o offer) bool { return o.key == d.Key() })
	if i < 0 {
		return side{}, false
	}
	switch o := p.file.offered[i]; {
	case o.failure != "":
		return side{key: o.key, err: errors.New(o.failure)}, true
	case o.name == "":
		return side{key: o.key}, true
	default:
		ctx, cancel := context.WithTimeout(s.ctx, indexPatience)
		defer cancel()
		x, err := s.openSide(ctx, p, d, o.name)
		if kind := fault.KindOf(err); kind == fault.Corrupt || kind == fault.NotFound {
			s.opts.Logger.Warn("an index is left unused", "file", o.name, "error", err)
		} else if err != nil {
			s.shared.unopened.Store(&err) // A new feed offers it again.
		}
		return x, err == nil
	}
}
