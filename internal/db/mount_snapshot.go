package db

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/backup"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// A static engine reads a snapshot of each collection that it mounts. That is an object in each shard's folder, which
// names the segments and has the unsealed rows, and one with the collection's definition. The engine's definition names
// it, and every node then keeps it open as a [still]. One node renews, expires and deletes snapshots.
const (
	mountsLease = "mounts"
	mountStem   = "/mount-"
	// definitionSuffix ends the name of the object that has the definition.
	definitionSuffix = ".json"
)

// MountSnapshot is the state of a collection that a static mount shows.
type MountSnapshot struct {
	Still  string    `json:"still,omitzero"` // Names its objects. It is empty once the snapshot has expired.
	Taken  time.Time `json:"taken"`
	Offset uint64    `json:"offset"`
}

// expiry returns when the snapshot must go, so that a value which was deleted just after it is still erased in time.
func (m MountSnapshot) expiry(def *definition) time.Time {
	return m.Taken.Add(def.Rules.ErasureDelay())
}

// takeSnapshots gives an engine, if it is static, new snapshots of those of its collections that are chosen.
func (d *DB) takeSnapshots(ctx context.Context, pool string, chosen func(*definition) bool) error {
	e := d.engines.all()[pool]
	if e == nil || !e.Static {
		return nil
	}
	return d.offerSnapshots(ctx, e, chosen, func(_ string, was, next MountSnapshot) bool { return was.Offset <= next.Offset })
}

// replaces says whether a collection's next snapshot is to take the place of the one that an engine has by then.
type replaces func(id string, was, next MountSnapshot) bool

func (d *DB) offerSnapshots(ctx context.Context, e *Engine, chosen func(*definition) bool, wins replaces) (err error) {
	ctx, cancel := context.WithTimeout(ctx, MaxTimeout)
	defer cancel()
	taken := map[string]MountSnapshot{}
	for _, c := range d.acquireAll("") {
		if e.Mounts(c.id) && chosen(c.definition()) {
			m, release, failure := d.takeSnapshot(ctx, c)
			defer release() // Until every node keeps the segments, this does.
			if err = errors.Join(err, failure); failure == nil {
				taken[c.id] = m
			}
		}
		c.release() // Close waits for it under the lock on definitions.
	}
	return errors.Join(err, d.setSnapshots(ctx, e.Pool, taken, wins))
}

func (d *DB) setSnapshots(ctx context.Context, pool string, given map[string]MountSnapshot, wins replaces) error {
	if len(given) == 0 {
		return nil
	}
	err := d.redefinePool(ctx, pool, func(e *Engine) error {
		next := map[string]MountSnapshot{}
		maps.Copy(next, e.Snapshots)
		for id, m := range given {
			if wins(id, next[id], m) {
				next[id] = m
			}
		}
		e.Snapshots = next
		return nil
	})
	// What has lost, or is of a mount that has gone, was never used. After an error it may be.
	used, known := d.usedStills(), d.definitionsByID()
	for id, m := range given {
		if err == nil && m.Still != "" && used[m.Still] == "" {
			err = d.deleteSnapshots(ctx, known[id], func(still string) bool { return still == m.Still })
		}
	}
	return err
}

// takeSnapshot stores a snapshot's objects. Its segments are safe until release is called, as it must be after an error too.
func (d *DB) takeSnapshot(ctx context.Context, c *collection) (m MountSnapshot, release func(), err error) {
	var exports []*shard.Export
	release = func() {
		for _, x := range exports {
			x.Release()
		}
	}
	if c.broken != nil {
		return m, release, c.broken
	}
	m.Taken = time.Now().UTC()
	m.Still = strconv.FormatInt(m.Taken.Unix(), 10) + "-" + strings.ToLower(rand.Text()[:10])
	def := c.definition().Collection
	if exports, err = c.shards.Export(ctx); err != nil {
		return m, release, err
	}
	text, err := json.Marshal(def)
	if err == nil {
		err = backup.Write(ctx, d.opts.Bucket, c.id+mountStem+m.Still+definitionSuffix, text)
	}
	for i, id := range def.ShardIDs() {
		data, failure := exports[i].Still()
		if err = cmp.Or(err, failure); err == nil {
			err = backup.Write(ctx, d.opts.Bucket, id+mountStem+m.Still, data)
		}
		m.Offset += exports[i].Offset
	}
	return m, release, err
}

// tendMounts takes the snapshots that are missing or due, expires those that are too old, and deletes the unused.
func (d *DB) tendMounts(ctx context.Context) {
	var used map[string]string // The collection of each still at the last look.
	var swept time.Time
	for ctx.Err() == nil {
		redefined, changed, pause := d.engines.redefined.Next(), d.opts.Meta.Changed(), controlEvery
		var err error
		for _, e := range d.engines.all() {
			if e.Static {
				err = errors.Join(err, d.renewSnapshots(ctx, e))
				pause = min(pause, max(controlAtMost, cmp.Or(e.Refresh, longestWait)/10))
			}
		}
		was := used
		used = d.usedStills()
		for still, collection := range was {
			if used[still] == "" {
				err = errors.Join(err, d.deleteSnapshots(ctx, d.definitionsByID()[collection], func(name string) bool { return name == still }))
			}
		}
		if now := time.Now(); now.Sub(swept) > sweepEvery {
			swept, err = now, errors.Join(err, d.sweepSnapshots(ctx, now))
		}
		if err != nil && ctx.Err() == nil {
			d.opts.Logger.Warn("tending the snapshots of static mounts; it will be tried again", "error", err)
			redefined, changed = nil, nil
		}
		select {
		case <-redefined:
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (d *DB) renewSnapshots(ctx context.Context, e *Engine) error {
	now, known, expired := time.Now(), d.definitionsByID(), map[string]MountSnapshot{}
	// A snapshot that a user has taken meanwhile stays, or the mount would change after the call that made it.
	unchanged := func(id string, was, _ MountSnapshot) bool { return was.Still == e.Snapshots[id].Still }
	err := d.offerSnapshots(ctx, e, func(def *definition) bool {
		m, has := e.Snapshots[def.ID]
		return !has || e.Refresh > 0 && (now.Sub(m.Taken) >= e.Refresh || !now.Before(m.expiry(def)))
	}, unchanged)
	for id, m := range e.Snapshots {
		if m.Still != "" && (known[id] == nil || !now.Before(m.expiry(known[id]))) {
			m.Still = ""
			expired[id] = m
		}
	}
	return errors.Join(err, d.setSnapshots(ctx, e.Pool, expired, unchanged))
}

// usedStills returns the ID of the collection of each still that some engine reads.
func (d *DB) usedStills() map[string]string {
	used := map[string]string{}
	for _, e := range d.engines.all() {
		for id, m := range e.Snapshots {
			if m.Still != "" {
				used[m.Still] = id
			}
		}
	}
	return used
}

// sweepSnapshots deletes what failures have left: the objects that are unused, and too old to be on their way.
func (d *DB) sweepSnapshots(ctx context.Context, now time.Time) (err error) {
	used := d.usedStills()
	for _, def := range d.definitionsByID() {
		err = errors.Join(err, d.deleteSnapshots(ctx, def, func(still string) bool {
			seconds, _, _ := strings.Cut(still, "-")
			taken, _ := strconv.ParseInt(seconds, 10, 64)
			return used[still] == "" && now.Sub(time.Unix(taken, 0)) > sweepEvery/2
		}))
	}
	return err
}

// deleteSnapshots deletes the objects of the stills that are chosen, of a collection that may be nil.
func (d *DB) deleteSnapshots(ctx context.Context, def *definition, chosen func(still string) bool) error {
	if def == nil { // They go with its folders.
		return nil
	}
	for _, id := range def.ShardIDs() {
		names, err := d.opts.Bucket.List(ctx, id+mountStem)
		for i := 0; i < len(names) && err == nil; i++ {
			if chosen(strings.TrimSuffix(names[i][len(id+mountStem):], definitionSuffix)) {
				err = d.opts.Bucket.Delete(ctx, names[i])
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// erase is [shard.Collection.Purge], with the snapshots. It cannot take one that an engine reads.
func (d *DB) erase(ctx context.Context, c *collection) error {
	if d.opts.Cluster == nil {
		return c.shards.Purge(ctx)
	}
	var engines []string
	for _, e := range d.engines.all() {
		if e.Snapshots[c.id].Still != "" {
			engines = append(engines, e.Name)
		}
	}
	if slices.Sort(engines); len(engines) > 0 {
		return fault.New(fault.Dependent, "a static mount of %s keeps old values; first unmount it from %s, or make the mounts there LIVE",
			c.name(), strings.Join(engines, ", "))
	}
	if err := d.deleteSnapshots(ctx, c.definition(), func(still string) bool { return d.usedStills()[still] == "" }); err != nil {
		return err
	}
	return c.shards.Purge(ctx)
}
