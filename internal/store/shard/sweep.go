package shard

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
)

// A sweep deletes the loose files of writes that never committed. It spares those that some node says are on their way,
// but a node that does not answer may still be alive. So before it deletes a segment it bans it in every shard, as a
// position with this prefix, and a shard commits no write that has a banned segment in any of its shares. A ban is
// dropped once the segment is too old to be committed anyway.
const banPrefix = "\x00ban/"

var errSwept = fault.New(fault.Conflict, "the write was not stored, because its node was out of touch and its files were taken for abandoned")

func banOf(id uint64) string { return banPrefix + strconv.FormatUint(id, 10) }

// checkBans fails if any of some segments is banned. The caller holds other writes back.
func (s *Shard) checkBans(ids []uint64) error {
	if slices.ContainsFunc(ids, func(id uint64) bool { return s.Position(banOf(id)) != "" }) {
		return errSwept
	}
	return nil
}

// Recover finishes the writes that a crash interrupted, and deletes the files of those that never committed. It is for
// a collection that no other node has, before its first write.
func (c *Collection) Recover(ctx context.Context) error {
	names, err := c.looseFiles(ctx, anyMember)
	if err == nil {
		err = c.keepOrphans(ctx, names)
	}
	if err != nil {
		return err
	}
	return c.deleteAll(ctx, names)
}

func anyMember(Member) bool { return true }

// sweep sweeps the shards that are chosen.
func (c *Collection) sweep(ctx context.Context, chosen func(Member) bool) error {
	if !slices.ContainsFunc(c.members, chosen) {
		return nil
	}
	names, err := c.looseFiles(ctx, chosen)
	if err != nil {
		return err
	}
	// In this order: a file that was listed, and is not on its way after that, is committed by now or never will be.
	coming := c.Building()
	if c.peers.Building != nil && len(slices.Concat(names...)) > 0 {
		coming = append(coming, c.peers.Building(ctx)...)
	}
	slices.Sort(coming)
	for i := range names {
		names[i] = slices.DeleteFunc(names[i], func(name string) bool {
			_, is := slices.BinarySearch(coming, c.members[i].Local().segmentOf(name))
			return is
		})
	}
	if err := c.keepOrphans(ctx, names); err != nil {
		return err
	}
	if err := c.ban(ctx, names); err != nil {
		return err
	}
	if err := c.keepOrphans(ctx, names); err != nil { // Some may have been committed just before their bans.
		return err
	}
	return c.deleteAll(ctx, names)
}

// looseFiles lists the loose segments and their indexes, by shard.
func (c *Collection) looseFiles(ctx context.Context, chosen func(Member) bool) ([][]string, error) {
	names := make([][]string, len(c.members))
	return names, c.each(func(shard int) error {
		if !chosen(c.members[shard]) {
			return nil
		}
		s := c.members[shard].Local()
		all, err := s.opts.Bucket.List(ctx, s.opts.Prefix)
		names[shard] = slices.DeleteFunc(all, func(name string) bool { return !loose(s.segmentOf(name)) })
		return err
	})
}

// keepOrphans leaves in names only the files that no committed write has.
func (c *Collection) keepOrphans(ctx context.Context, names [][]string) error {
	if err := c.CatchUp(ctx); err != nil {
		return err
	}
	return c.each(func(shard int) error {
		if len(names[shard]) == 0 {
			return nil
		}
		snap, err := c.members[shard].Head(ctx)
		if err != nil {
			return err
		}
		defer snap.Release()
		s, used := c.members[shard].Local(), map[uint64]bool{}
		for i := range snap.Parts {
			used[snap.Parts[i].ID] = true
		}
		s.mu.Lock()
		for _, f := range s.retired { // Queries still read these.
			used[s.segmentOf(f.name)] = true
		}
		s.mu.Unlock()
		names[shard] = slices.DeleteFunc(names[shard], func(name string) bool { return snap.Closed || used[s.segmentOf(name)] })
		return nil
	})
}

// ban bans the segments of some files in every shard, and drops the bans that have served.
func (c *Collection) ban(ctx context.Context, names [][]string) error {
	now := c.first().opts.Now()
	tooOld := func(id uint64) bool { return now.Sub(builtAt(id)) > looseLife+looseGrace }
	return c.each(func(shard int) error {
		s, changes := c.members[shard].Local(), map[string]string{}
		for name := range s.Positions() {
			if number, is := strings.CutPrefix(name, banPrefix); is {
				if id, _ := strconv.ParseUint(number, 10, 64); tooOld(id) {
					changes[name] = ""
				}
			}
		}
		for i, m := range c.members {
			for _, name := range names[i] {
				if id := m.Local().segmentOf(name); !tooOld(id) && s.Position(banOf(id)) == "" {
					changes[banOf(id)] = "1"
				}
			}
		}
		if len(changes) == 0 && len(slices.Concat(names...)) == 0 {
			return nil
		}
		// Even with no change, this shows that the shard's log has no entry that its writer does not know of.
		_, err := c.send(ctx, shard, (&share{Batch: Batch{Mark: Mark{Positions: changes}, resumes: true}}).request(opApply))
		return err
	})
}

func (c *Collection) deleteAll(ctx context.Context, names [][]string) error {
	return c.each(func(shard int) error {
		for _, name := range names[shard] {
			if err := c.members[shard].Local().deleteFile(ctx, name); err != nil {
				return err
			}
		}
		return nil
	})
}
