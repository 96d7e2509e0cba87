package db

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// A still is a [MountSnapshot], open on this node.
type still struct {
	opened chan struct{} // Closed once what follows is set.
	def    *definition   // Of the collection, as it was.
	shards []*shard.Shard
	err    error // Why it will never open.

	same atomic.Pointer[definition] // The last of the collection's definitions that was found to equal def.
}

// stillOf returns nil for a name that no engine has had lately.
func (d *DB) stillOf(name string) *still {
	st, _ := d.engines.stills.Load(name)
	found, _ := st.(*still)
	return found
}

// lost reports whether a still, which may be nil, cannot be read now or later.
func (st *still) lost() bool {
	if st == nil {
		return true
	}
	select {
	case <-st.opened:
		return st.err != nil
	default:
		return false
	}
}

func (st *still) await(ctx context.Context) error {
	select {
	case <-st.opened:
		return st.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// addStills adds the new snapshots of an engine, which may be nil, and keeps their segments from deletion. Each function
// that it returns opens one, and closes it once the engine, which must be published by then, has it no more.
func (d *DB) addStills(e *Engine) (keep []func()) {
	if e == nil || len(e.Snapshots) == 0 {
		return nil
	}
	known := d.definitionsByID()
	for id, m := range e.Snapshots {
		if m.Still == "" || known[id] == nil || d.stillOf(m.Still) != nil {
			continue
		}
		st, shardIDs := &still{opened: make(chan struct{})}, known[id].ShardIDs()
		spared := mapped(shardIDs, d.host.Spare)
		d.engines.stills.Store(m.Still, st)
		keep = append(keep, func() {
			wanted := func() bool {
				latest := d.engines.all()[e.Pool]
				return latest != nil && latest.Snapshots[id].Still == m.Still
			}
			st.err = d.openStill(st, m.Still, shardIDs, wanted)
			for i := 0; i < len(spared) && d.lifetime.ctx.Err() == nil; i++ { // A node that is closing may not have opened it.
				spared[i]()
			}
			close(st.opened)
			_ = d.engines.redefined.Until(d.lifetime.ctx, func() bool { return !wanted() }) // It ends with the database too.
			select {
			case <-time.After(d.opts.Cluster.TTL()): // Queries that began just before may still ask a leaf for it.
			case <-d.lifetime.ctx.Done():
			}
			d.engines.stills.Delete(m.Still)
			closeAll(st.shards)
		})
	}
	return keep
}

func closeAll(shards []*shard.Shard) {
	for _, s := range shards {
		_ = s.Close() // A follower's cannot fail.
	}
}

// openStill goes on trying while the bucket is away.
func (d *DB) openStill(st *still, name string, shardIDs []string, wanted func() bool) error {
	ctx := d.lifetime.ctx
	for {
		err := d.readStill(ctx, st, name, shardIDs)
		if kind := fault.KindOf(err); err == nil || kind == fault.NotFound || kind == fault.Corrupt || kind == fault.Unsupported || !wanted() {
			return err
		}
		select {
		case <-time.After(d.opts.Cluster.TTL() / 8):
		case <-ctx.Done():
			return errClosed
		}
	}
}

func (d *DB) readStill(ctx context.Context, st *still, name string, shardIDs []string) error {
	text, err := d.opts.Bucket.Read(ctx, shardIDs[0]+mountStem+name+definitionSuffix)
	if err != nil {
		return err
	}
	var entry catalog.Collection
	if err := json.Unmarshal(text, &entry); err != nil {
		return fault.New(fault.Corrupt, "a snapshot's definition is damaged: %v", err)
	}
	opts := shard.Options{Logger: d.opts.Logger.With("snapshot", name), Memory: d.memory, Rules: entry.Rules}
	var shards []*shard.Shard
	for _, id := range shardIDs {
		var s *shard.Shard
		data, err := d.opts.Bucket.Read(ctx, id+mountStem+name)
		if err == nil {
			s, err = d.host.OpenStill(ctx, id, opts, name, data)
		}
		if err != nil {
			closeAll(shards)
			return err
		}
		shards = append(shards, s)
	}
	st.def, st.shards = d.define(entry), shards
	return nil
}

// snapshot returns the collection and its definition, or nil if the still has just been closed. While the present
// definition is the same it returns that, so that both kinds of mount share their plans.
func (st *still) snapshot(present *definition) (*shard.Snapshot, *definition) {
	s := shard.Join(mapped(st.shards, (*shard.Shard).Snapshot)...)
	if s.Closed {
		s.Release()
		return nil, nil
	}
	if st.same.Load() == present {
		return s, present
	}
	if was, _ := json.Marshal(st.def.Collection); !sameJSON(present.Collection, was) { // It has been stored.
		return s, st.def
	}
	st.same.Store(present)
	return s, present
}

// stillShard is [exec.Station.SnapshotAt] for a still.
func (d *DB) stillShard(ctx context.Context, at shard.At) (*shard.Snapshot, error) {
	if st := d.stillOf(at.Still); st != nil {
		if err := st.await(ctx); err != nil {
			return nil, err
		}
		if i := slices.Index(st.def.ShardIDs(), at.Shard); i >= 0 {
			if s := st.shards[i].SnapshotAt(at.Offset); s != nil {
				return s, nil
			}
		}
	}
	return nil, fault.New(fault.Unavailable, "the snapshot %s is not open on this node", at.Still)
}

// mounted returns a collection as an engine reads it, and the definition that goes with that. The caller must release
// the snapshot. It waits for a static mount that is being made.
func (d *DB) mounted(ctx context.Context, pool string, c *collection) (*shard.Snapshot, *definition, error) {
	for {
		def, e := c.definition(), d.engines.all()[pool]
		if e == nil || !e.Static || !e.Mounts(c.id) {
			s, err := c.shards.Snapshot(ctx)
			return s, def, err
		}
		m, has := e.Snapshots[c.id]
		if st := d.stillOf(m.Still); has && (m.Still == "" || !time.Now().Before(m.expiry(def))) && e.Refresh == 0 {
			return nil, nil, fault.New(fault.Conflict, "the static mount of %s on engine %s has expired; mount it again", c.name(), e.Name)
		} else if st != nil {
			if err := st.await(ctx); ctx.Err() != nil {
				return nil, nil, ctx.Err()
			} else if err != nil && d.engines.all()[pool] == e {
				return nil, nil, fault.New(fault.Conflict, "the static mount of %s on engine %s is lost; mount it again: %v", c.name(), e.Name, err)
			} else if err == nil {
				if s, def := st.snapshot(def); s != nil {
					return s, def, nil
				}
			}
		}
		waiting, cancel := context.WithCancelCause(ctx)
		stop := context.AfterFunc(c.listed, func() { cancel(context.Cause(c.listed)) })
		err := d.engines.redefined.Until(waiting, func() bool { return d.engines.all()[pool] != e })
		stop()
		if cancel(nil); err != nil {
			return nil, nil, err
		}
	}
}

// read returns a collection as the run is to read it. Only statements run on engines.
func (r *run) read(c *collection) (*shard.Snapshot, *definition, error) {
	pool := ""
	if r.stopper.Context != nil && len(r.db.engines.all()) > 0 {
		pool = r.db.poolOf(r.engineName())
	}
	return r.db.mounted(&r.ctx, pool, c)
}
