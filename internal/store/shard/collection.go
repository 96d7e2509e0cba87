package shard

import (
	"context"
	"errors"
)

// A Member is one shard of a [Collection], as this node holds it.
type Member interface {
	// Local returns what is here: the writer, or a follower that may lag.
	Local() *Shard
	// Head returns a snapshot that has every acknowledged write. The caller must release it.
	Head(ctx context.Context) (*Snapshot, error)
}

// Collection is the shards of one collection. Its methods may be called concurrently.
type Collection struct {
	members []Member
}

// NewCollection returns the collection of some shards, whose number and order must never change.
func NewCollection(members ...Member) *Collection { return &Collection{members: members} }

// CollectionOf returns the collection of shards that are all written on this node.
func CollectionOf(shards ...*Shard) *Collection {
	members := make([]Member, len(shards))
	for i, s := range shards {
		members[i] = here{s}
	}
	return NewCollection(members...)
}

type here struct{ shard *Shard }

func (h here) Local() *Shard { return h.shard }

func (h here) Head(context.Context) (*Snapshot, error) { return h.shard.Snapshot(), nil }

func (c *Collection) first() *Shard { return c.members[0].Local() }

// Snapshot returns a snapshot that has every acknowledged write. The caller must release it.
func (c *Collection) Snapshot(ctx context.Context) (*Snapshot, error) {
	if len(c.members) == 1 {
		return c.members[0].Head(ctx)
	}
	each := make([]*Snapshot, len(c.members))
	for i, m := range c.members {
		var err error
		if each[i], err = m.Head(ctx); err != nil {
			for _, taken := range each[:i] {
				taken.Release()
			}
			return nil, err
		}
	}
	return Join(each...), nil
}

// Local returns a snapshot of what this node has, without asking any other. The caller must release it.
func (c *Collection) Local() *Snapshot {
	each := make([]*Snapshot, len(c.members))
	for i, m := range c.members {
		each[i] = m.Local().Snapshot()
	}
	return Join(each...)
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

// Apply is [Shard.Apply].
func (c *Collection) Apply(ctx context.Context, b Batch) (Result, error) {
	return c.first().Apply(ctx, b)
}

// Delete is [Shard.Delete].
func (c *Collection) Delete(ctx context.Context, ids []string) (uint64, error) {
	return c.first().Delete(ctx, ids)
}

// Truncate is [Shard.Truncate].
func (c *Collection) Truncate(ctx context.Context) (uint64, error) { return c.first().Truncate(ctx) }

// Transact is [Shard.Transact].
func (c *Collection) Transact(ctx context.Context, fn func(*Txn) error) (Result, error) {
	return c.first().Transact(ctx, fn)
}

// Edit is [Shard.Edit].
func (c *Collection) Edit(ctx context.Context, fn func(*Txn) error) (Result, error) {
	return c.first().Edit(ctx, fn)
}

// NewLoad is [Shard.NewLoad].
func (c *Collection) NewLoad(ctx context.Context) *Load { return c.first().NewLoad(ctx) }

// Position is [Shard.Position].
func (c *Collection) Position(source string) string { return c.first().Position(source) }

// Positions is [Shard.Positions].
func (c *Collection) Positions() map[string]string { return c.first().Positions() }

// Receipt is [Shard.Receipt].
func (c *Collection) Receipt(key string) (Receipt, bool) { return c.first().Receipt(key) }

// Reserve is [Shard.Reserve].
func (c *Collection) Reserve(name string) (release func(), err error) { return c.first().Reserve(name) }

// Seal is [Shard.Seal].
func (c *Collection) Seal(ctx context.Context) error { return c.first().Seal(ctx) }

// Merge is [Shard.Merge].
func (c *Collection) Merge(ctx context.Context) error { return c.first().Merge(ctx) }

// Purge is [Shard.Purge].
func (c *Collection) Purge(ctx context.Context) error { return c.first().Purge(ctx) }

// BuildIndexes is [Shard.BuildIndexes].
func (c *Collection) BuildIndexes(ctx context.Context) error { return c.first().BuildIndexes(ctx) }

// SetRules is [Shard.SetRules].
func (c *Collection) SetRules(ctx context.Context, rules Rules) error {
	return c.first().SetRules(ctx, rules)
}

// Export is [Shard.Export].
func (c *Collection) Export() *Export { return c.first().Export() }
