package db

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

var shardsSetting = setting{
	want: "a whole number from 1 to " + strconv.Itoa(shard.MaxShards),
	get:  func(c *catalog.Collection) value.Value { return orNull(value.NewInt(int64(c.Shards)), c.Shards > 1) },
	set: func(c *catalog.Collection, v value.Value) bool {
		n, whole := v.ExactInt()
		if c.Shards = 0; n > 1 {
			c.Shards = int(n)
		}
		return v.IsNull() || whole && n >= 1 && n <= shard.MaxShards
	},
}

func checkShards(entry *catalog.Collection, before int) error {
	if entry.ID != "" && entry.Shards != before {
		return fault.New(fault.Invalid, "the number of shards is given when a collection is created, and cannot change")
	}
	return nil
}

// member is a replica as a [shard.Member].
type member struct{ *replica }

func (m member) Local() *shard.Shard { return m.local() }

func (m member) Head(ctx context.Context) (*shard.Snapshot, error) { return m.snapshot(ctx) }

func (m member) Writes() bool {
	writer, _, _ := m.writer() // With an error there is none.
	return writer != nil
}

func (m member) SetRules(ctx context.Context, rules shard.Rules) error { return m.setRules(ctx, rules) }

func (d *DB) openShards(ctx context.Context, c *collection) error {
	def := c.definition()
	if def.fault != nil { // Nothing may be stored untransformed.
		return def.fault
	}
	logger := d.opts.Logger.With("collection", c.name().String())
	var members []shard.Member
	for _, id := range def.ShardIDs() {
		r, err := d.openReplica(ctx, id, def.Rules, logger)
		if err != nil {
			return errors.Join(err, c.closeShards())
		}
		c.replicas, members = append(c.replicas, r), append(members, member{r})
	}
	peers := shard.Peers{Check: c.checkOf, Closing: c.listed.Done()}
	if d.opts.Cluster != nil {
		peers.Building = func(ctx context.Context) []uint64 {
			return slices.Concat(askOthersIn[[]uint64](ctx, d, 0, buildingMethod, c.name())...)
		}
		peers.Call = func(ctx context.Context, i int) (shard.Link, error) { return d.callWriter(ctx, c, i) }
	}
	if c.shards = shard.NewCollection(members, peers); peers.Call == nil {
		if err := c.shards.Recover(ctx); err != nil {
			logger.Warn("cannot finish the writes that a crash interrupted; it will be tried again", "error", err)
		}
	}
	if peers.Call != nil || len(members) > 1 {
		c.tending.Go(func() { c.shards.Tend(c.listed) })
	}
	return nil
}

func (c *collection) closeShards() (err error) {
	c.tending.Wait()
	for _, r := range c.replicas {
		err = errors.Join(err, r.close())
	}
	if c.shards == nil {
		c.replicas = nil
	}
	return err
}

// checkOf returns what a shard applies to the merged and patched documents of a write, which may be a source's.
func (c *collection) checkOf(source string) (func(value.Value) (value.Value, error), error) {
	target := c.target()
	for _, def := range c.definition().Sources {
		if def.ID == source && len(target.Transforms) == 0 { // Only the last transformation has a part in it.
			own, err := compileTransformation(def.Transformation)
			return target.After(own).Check(), err
		}
	}
	return target.Check(), nil
}

// catchUp brings what this node has of a collection up to date, for a description. If that takes long, or fails, the
// description is of what is here.
func (d *DB) catchUp(c *collection) {
	if d.opts.Cluster != nil && c.broken == nil {
		ctx, cancel := context.WithTimeout(c.listed, 2*time.Second)
		defer cancel()
		if snapshot, err := c.shards.Snapshot(ctx); err == nil {
			snapshot.Release()
		}
	}
}
