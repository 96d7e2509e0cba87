package db

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// sweepEvery is how often old results and audit entries are removed from a cluster's bucket.
const sweepEvery = time.Hour

func init() {
	defineSystem("nodes", func(r *run) ([]nodeRow, error) { return r.session.nodes() })
}

// openMember points the database at the cluster's stores.
func (d *DB) openMember(ctx context.Context) error {
	own, err := meta.List(ctx, d.local, catalog.CollectionPrefix)
	if err != nil {
		return err
	}
	if len(own) > 0 {
		return fault.New(fault.Conflict, "%s holds the data of a single server, and a node of a cluster uses its folder as a cache: "+
			"give it another, and move the data by backup and restore", d.opts.Dir)
	}
	if err := refuseHalfRestored(ctx, d.opts.Meta); err != nil {
		return err
	}
	if d.opts.LogBucket == nil {
		d.opts.LogBucket = d.opts.Bucket
	}
	if d.opts.Sources.SecretKey == "" {
		d.opts.Sources.SecretKey = hex.EncodeToString(d.opts.Cluster.Secret().Key("vault"))
	}
	d.bucket, d.ddl.resteer = d.opts.Bucket, make(chan struct{}, 1)
	d.meta = withBulk(fencedStore{d.opts.Meta, &d.ddl}, d.opts.Bucket)
	d.keys, err = auth.OpenShared(ctx, d.meta, d.opts.Meta, &d.ddl)
	return err
}

// withBulk keeps the keys that outgrow etcd in the bucket.
func withBulk(store meta.Store, objects meta.Objects) meta.Store {
	return &meta.Bulk{Store: store, Objects: objects, Families: []string{"ledger", "rejected", "audit"}}
}

// loadMember opens what is defined. It comes before the node's first note, so that changes do not wait for it.
func (d *DB) loadMember(ctx context.Context) error {
	if err := d.opts.Meta.Sync(ctx); err != nil {
		return err
	}
	d.ddl.applying.Lock()
	defer d.ddl.applying.Unlock()
	return d.ddl.apply(ctx)
}

// has reports whether this node has a role. One that is in no cluster has them all.
func (d *DB) has(role cluster.Role) bool {
	return d.opts.Cluster == nil || d.opts.Cluster.Self().Roles.Has(role)
}

// join starts a node's part in the cluster's common work.
func (d *DB) join(ctx context.Context) error {
	d.serveQueries()
	d.serveSerials()
	d.serveTuning()
	d.lifetime.spawn(d.followDefinitions)
	d.lifetime.spawn(d.watchProgress)
	if err := d.ddl.moved.Until(ctx, d.inStep); err != nil {
		return err
	}
	d.startOutlasting()
	d.startLeaf()
	d.startEngines()
	d.startSources()
	d.lifetime.spawn(d.keepHouse)
	d.lead("sweeper", d.sweep)
	if d.has(cluster.Aggregator) {
		d.lead("schedules", d.runSchedules)
	}
	if d.has(cluster.Leaf) { // It becomes ready once it is warm.
		return nil
	}
	return d.opts.Cluster.SetReady(ctx, true)
}

// lead runs fn on one node of the cluster at a time, for as long as the database is open.
func (d *DB) lead(name string, fn func(context.Context)) {
	d.lifetime.spawn(func() { d.opts.Cluster.Lead(d.lifetime.ctx, name, fn) })
}

// keepHouse does what changes of definitions call for, but what they should not wait for.
func (d *DB) keepHouse() {
	for tick := time.Tick(d.opts.Cluster.TTL()); ; {
		select {
		case <-d.ddl.resteer:
			d.followAll()
		case <-tick:
			d.reopenBroken()
			d.counters.forgetDropped(d)
		case <-d.lifetime.ctx.Done():
			return
		}
	}
}

// sweep removes what nobody needs from the bucket. One node runs it.
func (d *DB) sweep(ctx context.Context) {
	var swept time.Time
	for tick := time.Tick(d.opts.Cluster.TTL() / 2); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		err := d.purgeDropped(ctx)
		if now := time.Now(); now.Sub(swept) > sweepEvery {
			swept, err = now, errors.Join(err, d.sweepResults(ctx, now), d.sweepAudit(ctx))
		}
		if err != nil && ctx.Err() == nil {
			d.opts.Logger.Warn("removing old files from the bucket; it will be tried again", "error", err)
		}
	}
}

// purgeDropped removes the shards that every member knows to be dropped, and has closed.
func (d *DB) purgeDropped(ctx context.Context) error {
	state := d.opts.Meta.State()
	dropped, _ := state.List(catalog.DroppedPrefix) // It never fails.
	version, err := counterAt(state, versionKey)
	if err != nil || len(dropped) == 0 {
		return err
	}
	notes, err := d.opts.Cluster.Notes(ctx, progressTopic)
	if err != nil {
		return err
	}
	all := mapped(notes, func(n cluster.Note) progress { return progressOf(n.Value) })
	for _, pair := range dropped {
		id := pair.Key[len(catalog.DroppedPrefix):]
		if slices.ContainsFunc(all, func(p progress) bool { return p.Version < version || slices.Contains(p.Dropped, id) }) {
			continue
		}
		if err := d.purge(ctx, id); err != nil {
			return err
		}
		if err := d.catalog.Forget(ctx, []string{id}); err != nil {
			return err
		}
	}
	return nil
}

// askOthers asks every other member that has a role, all at once. What lives in a node's memory goes with the node,
// so one that cannot be reached is left out.
func askOthers[Reply any](d *DB, role cluster.Role, method string, request any) []Reply {
	if d.opts.Cluster == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(d.lifetime.ctx, d.opts.Cluster.TTL())
	defer cancel()
	return askOthersIn[Reply](ctx, d, role, method, request)
}

// askOthersIn is askOthers in a cluster, for as long as ctx lasts.
func askOthersIn[Reply any](ctx context.Context, d *DB, role cluster.Role, method string, request any) (replies []Reply) {
	node := d.opts.Cluster
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, m := range node.Members() {
		if m.Roles.Has(role) && m.ID != node.Self().ID {
			asking.Go(func() {
				if reply, err := cluster.Ask[Reply](ctx, node, m, method, request); err == nil {
					mu.Lock()
					defer mu.Unlock()
					replies = append(replies, reply)
				}
			})
		}
	}
	asking.Wait()
	return replies
}

type nodeRow struct {
	ID      string `json:"id"`
	Address string `json:"address"`
	Roles   string `json:"roles"`
	Engine  string `json:"engine"`
	State   string `json:"state"`
}

func (s *Session) nodes() ([]nodeRow, error) {
	if err := s.allow(auth.GetMetrics, ""); err != nil || s.db.opts.Cluster == nil {
		return nil, err
	}
	return mapped(s.db.opts.Cluster.Members(), func(m cluster.Member) nodeRow {
		row := nodeRow{m.ID, m.Addr, m.Roles.String(), s.db.nameOfPool(m.Engine), "not ready"}
		if m.Ready {
			row.State = "ready"
		}
		return row
	}), nil
}
