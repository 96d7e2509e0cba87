package shard

import (
	"context"
	"errors"
	"math/bits"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// MaxShards is the most shards in a collection.
const MaxShards = 64

// A Member is one shard of a [Collection], as this node holds it.
type Member interface {
	// Local returns what is here: the writer, or a follower that may lag.
	Local() *Shard
	// Head returns a snapshot that has every acknowledged write, as Local then has. The caller must release it.
	Head(ctx context.Context) (*Snapshot, error)
	// Writes reports whether this node is the shard's writer.
	Writes() bool
	// SetRules is [Shard.SetRules] on this node.
	SetRules(ctx context.Context, rules Rules) error
}

// Peers is how a collection's writes reach its shards.
type Peers struct {
	// Call, unless every shard is always written here, starts a call that [Collection.Serve] answers on the shard's
	// writer. An error of the kind [fault.Unavailable], from it or its link, is tried again.
	Call func(ctx context.Context, shard int) (Link, error)
	// Closing ends such tries.
	Closing <-chan struct{}
	// Building, with Call, returns what [Collection.Building] does on the other nodes that answer.
	Building func(ctx context.Context) []uint64
	// Check stands in for [Batch.Check], which cannot travel. It is given the name of the write's claim, if it has one.
	Check func(claimant string) (func(value.Value) (value.Value, error), error)
}

// Collection is the shards of one collection. A document's shard follows from its _id.
//
// A write is stored whole or not at all, whatever shards it spans and whichever node fails. It becomes visible shard by
// shard, and in all of them before it returns. Its methods may be called concurrently.
type Collection struct {
	members  []Member
	peers    Peers
	doubts   []doubt // By shard.
	building *building

	// These are set by [Collection.Claim].
	claimant string
	claim    Receipt
	home     int // The shard that leads its writes.
}

// NewCollection returns the collection of some shards, whose number and order must never change. Unless it has one
// shard and no Call, somebody must run [Collection.Tend].
func NewCollection(members []Member, peers Peers) *Collection {
	return &Collection{members: members, peers: peers, doubts: newDoubts(len(members)), building: &building{ids: map[*[]uint64]bool{}}}
}

// CollectionOf returns a collection of one shard, which is written here.
func CollectionOf(s *Shard) *Collection { return NewCollection([]Member{here{s}}, Peers{}) }

type here struct{ *Shard }

func (h here) Local() *Shard { return h.Shard }

func (h here) Head(context.Context) (*Snapshot, error) { return h.Snapshot(), nil }

func (here) Writes() bool { return true }

func (c *Collection) first() *Shard { return c.members[0].Local() }

// direct returns the shard if it is the only one and is always written here. Writes then go straight to it.
func (c *Collection) direct() *Shard {
	if len(c.members) == 1 && c.peers.Call == nil {
		return c.first()
	}
	return nil
}

// shardOf returns the shard of an _id or a key. The seed keeps the choice apart from the hash that a shard's own
// indexes use. Stored data depends on both.
func (c *Collection) shardOf(id string) int {
	const seed = 0x626173616c74
	shard, _ := bits.Mul64(xxh3.HashStringSeed(id, seed), uint64(len(c.members)))
	return int(shard)
}

// each calls fn for every shard: all at once if that may mean waiting for other nodes.
func (c *Collection) each(fn func(shard int) error) (err error) {
	if len(c.members) == 1 || c.peers.Call == nil {
		for i := 0; i < len(c.members) && err == nil; i++ {
			err = fn(i)
		}
		return err
	}
	var group errgroup.Group
	for i := range c.members {
		group.Go(func() error { return fault.Guard(func() error { return fn(i) }) })
	}
	return group.Wait()
}

// Snapshot returns a snapshot that has every acknowledged write. The caller must release it.
func (c *Collection) Snapshot(ctx context.Context) (*Snapshot, error) {
	if len(c.members) == 1 {
		return c.members[0].Head(ctx)
	}
	return c.joinedHeads(ctx)
}

// Local returns a snapshot of what this node has, without asking any other. The caller must release it.
func (c *Collection) Local() *Snapshot {
	each := make([]*Snapshot, len(c.members))
	for i, m := range c.members {
		each[i] = m.Local().Snapshot()
	}
	return Join(each...)
}

func (c *Collection) joinedHeads(ctx context.Context) (*Snapshot, error) {
	each := make([]*Snapshot, len(c.members))
	err := c.each(func(shard int) (err error) {
		each[shard], err = c.members[shard].Head(ctx)
		return err
	})
	if err == nil {
		return Join(each...), nil
	}
	for _, taken := range each {
		if taken != nil {
			taken.Release()
		}
	}
	return nil, err
}

// head brings a shard on this node up to date.
func (c *Collection) head(ctx context.Context, shard int) error {
	if c.peers.Call == nil {
		return nil
	}
	snap, err := c.members[shard].Head(ctx)
	if err == nil {
		snap.Release()
	}
	return err
}

func (c *Collection) heads(ctx context.Context) error {
	return c.each(func(shard int) error { return c.head(ctx, shard) })
}

// Offset returns the offset of what this node has: the sum of the shards'.
func (c *Collection) Offset() (sum uint64) {
	for _, m := range c.members {
		sum += m.Local().Offset()
	}
	return sum
}

// Rules returns the rules in force, which the caller must not change.
func (c *Collection) Rules() *Rules { return c.first().Rules() }

// SetRules changes the rules of every shard on this node.
func (c *Collection) SetRules(ctx context.Context, rules Rules) (err error) {
	for _, m := range c.members {
		err = errors.Join(err, m.SetRules(ctx, rules))
	}
	return err
}

// Jobs counts the seals and merges that are running or due on this node.
func (c *Collection) Jobs() (jobs int) {
	for _, m := range c.members {
		jobs += m.Local().Jobs()
	}
	return jobs
}

// Verify is [Shard.Verify] for every shard.
func (c *Collection) Verify(ctx context.Context) (files int, size int64, err error) {
	for _, m := range c.members {
		n, bytes, failure := m.Local().Verify(ctx)
		files, size, err = files+n, size+bytes, errors.Join(err, failure)
	}
	return files, size, err
}

// Apply is [Shard.Apply]. After an error of the kind [fault.Unavailable], or if ctx ends, it may yet be stored.
func (c *Collection) Apply(ctx context.Context, b Batch) (Result, error) {
	if s := c.direct(); s != nil {
		return s.Apply(ctx, b)
	}
	return c.applySpread(ctx, b, false)
}

// applySpread writes a batch. In bulk it is rows, which become segments on this node.
func (c *Collection) applySpread(ctx context.Context, b Batch, bulk bool) (Result, error) {
	w := c.newSpread(ctx)
	return w.run(ctx, func(tx *Txn) error {
		if tx.Batch = b; b.marker != nil {
			tx.Settle = func(skips []Skip) error {
				tx.Mark = b.marker(skips)
				return nil
			}
		}
		var size amount
		for _, p := range b.Pieces {
			if size = size.plus(p.measure()); !bulk && c.first().checkSize(size) != nil {
				return c.first().checkSize(size)
			} else if err := w.route(p); err != nil {
				return err
			}
		}
		if bulk {
			return w.build()
		}
		return nil
	})
}

// Delete is [Shard.Delete].
func (c *Collection) Delete(ctx context.Context, ids []string) (offset uint64, err error) {
	result, err := c.Apply(ctx, deletion(ids))
	return result.Offset, err
}

// Truncate deletes every document and tombstone, in one small entry for each shard. Positions and receipts stay.
func (c *Collection) Truncate(ctx context.Context) (offset uint64, err error) {
	result, err := c.Apply(ctx, Batch{truncate: true})
	return result.Offset, err
}

// Transact is [Shard.Transact]. Errors are as for [Collection.Apply].
func (c *Collection) Transact(ctx context.Context, fn func(*Txn) error) (Result, error) {
	if s := c.direct(); s != nil {
		return s.Transact(ctx, fn)
	}
	return c.newSpread(ctx).run(ctx, fn)
}

// Edit is [Shard.Edit]. fn is also called again if a shard's writer changes before the commit.
func (c *Collection) Edit(ctx context.Context, fn func(*Txn) error) (result Result, err error) {
	if s := c.direct(); s != nil {
		return s.Edit(ctx, fn)
	}
	begin := opWatch
	err = c.persist(ctx, func() (repeatable bool, err error) {
		for {
			w := c.newSpread(ctx)
			w.reads = true
			result, err = w.run(ctx, func(tx *Txn) error {
				if err := w.begin(begin); err != nil {
					return err
				}
				repeatable = true
				return fn(tx)
			})
			if !errors.Is(err, errConflict) || begin == opOwn {
				return repeatable && !w.decided, err
			}
			begin = opOwn
		}
	})
	return result, err
}

// NewLoad is [Shard.NewLoad]. The segments are built on this node.
func (c *Collection) NewLoad(ctx context.Context) *Load {
	l := c.first().NewLoad(ctx)
	if c.direct() == nil {
		// Each shard gets its part of the rows, so more of them make segments of a good size.
		n := max(1, len(c.members)*3/4)
		l.spread, l.most = c, amount{l.most.rows * n, l.most.bytes * int64(n)}
	}
	return l
}

// Claim makes the caller the only one to move some mark on: a source's or a load's. key is the key of its receipts, if
// it has any. The collection that is returned has that mark as it is now, and refuses to write once another node has
// claimed the name. On this node the name is taken until release is called.
func (c *Collection) Claim(ctx context.Context, name, key string) (claimed *Collection, release func(), err error) {
	if release, err = c.first().Reserve(name); err != nil {
		return nil, nil, err
	}
	if c.claimant != "" { // Its own claim covers the name.
		return c, release, nil
	}
	claimed = &Collection{members: c.members, peers: c.peers, doubts: c.doubts, building: c.building, claimant: name}
	if key != "" {
		claimed.home = c.shardOf(key)
	}
	if c.peers.Call != nil {
		claimed.claim = Receipt{Key: claimPrefix + name, Note: newOnce()}
		h := share{Batch: Batch{Mark: Mark{Receipt: claimed.claim}, resumes: true}}
		_, err = c.send(ctx, claimed.home, h.request(opApply))
	}
	if err == nil {
		err = c.CatchUp(ctx)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return claimed, release, nil
}

// Position is [Shard.Position], as this node has it. The first shard keeps all positions.
func (c *Collection) Position(source string) string { return c.first().Position(source) }

// Positions is [Shard.Positions], as this node has them.
func (c *Collection) Positions() map[string]string { return c.first().Positions() }

// Receipt is [Shard.Receipt], as this node has it.
func (c *Collection) Receipt(key string) (Receipt, bool) {
	return c.members[c.shardOf(key)].Local().Receipt(key)
}

// chore has the writer of every shard do a job.
func (c *Collection) chore(ctx context.Context, o op) error {
	if s := c.direct(); s != nil {
		return chores[o](s, ctx)
	}
	return c.each(func(shard int) error {
		if _, err := c.send(ctx, shard, new(share).request(o)); err != nil {
			return err
		}
		return c.head(ctx, shard)
	})
}

// Seal is [Shard.Seal] for every shard.
func (c *Collection) Seal(ctx context.Context) error { return c.chore(ctx, opSeal) }

// Merge is [Shard.Merge] for every shard.
func (c *Collection) Merge(ctx context.Context) error { return c.chore(ctx, opMerge) }

// BuildIndexes is [Shard.BuildIndexes] for every shard.
func (c *Collection) BuildIndexes(ctx context.Context) error { return c.chore(ctx, opIndex) }

// Purge is [Shard.Purge] for every shard, for the copies of documents that intents have, and for the files of writes that
// never committed.
func (c *Collection) Purge(ctx context.Context) error {
	if err := c.CatchUp(ctx); err != nil {
		return err
	}
	if err := c.forgetFinished(ctx, anyMember); err != nil {
		return err
	}
	if err := c.chore(ctx, opPurge); err != nil {
		return err
	}
	if err := c.sweep(ctx, anyMember); err != nil {
		return err
	}
	return c.each(func(shard int) error { return c.members[shard].Local().awaitDeletions(ctx) })
}
