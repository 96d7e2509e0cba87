package db

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
)

const mountUseMethod = "mount-use"

// Mounts reports whether the engine may read the collection with an ID.
func (e *Engine) Mounts(id string) bool {
	_, listed := e.Listed[id]
	return listed != e.MountAll
}

// MountType returns LIVE or STATIC.
func (e *Engine) MountType() string {
	if e.Static {
		return "STATIC"
	}
	return "LIVE"
}

// ErrNotMounted says that an engine may not read a collection.
func ErrNotMounted(name Name, engine string) error {
	return fault.New(fault.NotFound, "collection %s is not mounted on engine %s", name, engine)
}

// Mount lets an engine read collections, or stops it, and returns them. A static engine gets them as they are now, even
// those that it had.
func (s *Session) Mount(ctx context.Context, engine string, names []Name, mounted bool) (found []Collection, err error) {
	defer s.audit(&err, map[bool]string{true: "mount on engine ", false: "unmount from engine "}[mounted]+engine, names)
	if err := s.allowEngineUpdate(engine); err != nil {
		return nil, err
	}
	for _, name := range names {
		c, err := s.Collection(name)
		if err != nil {
			return nil, err
		}
		found = append(found, c)
	}
	var pool string
	err = s.db.redefineEngine(ctx, engine, func(e *Engine) error {
		listed := map[string]time.Time{}
		maps.Copy(listed, e.Listed)
		e.Listed, pool = listed, e.Pool
		for _, c := range found {
			switch {
			case !mounted && !e.Mounts(c.ID):
				return ErrNotMounted(Name(c.FullName()), e.Name)
			case mounted == e.MountAll:
				delete(listed, c.ID)
			case mounted != e.Mounts(c.ID):
				listed[c.ID] = time.Now().UTC().Truncate(time.Second)
			}
		}
		return nil
	})
	if err != nil || !mounted {
		return found, err
	}
	return found, s.db.takeSnapshots(ctx, pool, func(def *definition) bool {
		return slices.ContainsFunc(found, func(c Collection) bool { return c.ID == def.ID })
	})
}

// definitionsByID returns the present definition of every collection.
func (d *DB) definitionsByID() map[string]*definition {
	d.mu.RLock()
	defer d.mu.RUnlock()
	all := make(map[string]*definition, len(d.collections))
	for _, c := range d.collections {
		all[c.id] = c.definition()
	}
	return all
}

// pruneMounts forgets the collections that were deleted, and the snapshots that the engine no longer reads.
func (d *DB) pruneMounts(e *Engine) {
	known := d.definitionsByID()
	e.Listed, e.Snapshots = maps.Clone(e.Listed), maps.Clone(e.Snapshots)
	maps.DeleteFunc(e.Listed, func(id string, _ time.Time) bool { return known[id] == nil })
	maps.DeleteFunc(e.Snapshots, func(id string, _ MountSnapshot) bool { return known[id] == nil || !e.Static || !e.Mounts(id) })
}

// The states of a mount.
const (
	MountCreating  = "CREATING"
	MountActive    = "ACTIVE"
	MountExpired   = "EXPIRED"
	MountSuspended = "SUSPENDED"
)

// MountStatus is one collection on one engine.
type MountStatus struct {
	Collection
	MountSnapshot // Zero unless the engine is static.
	State         string
	Since         time.Time
	Expires       time.Time // Of a snapshot.
	LastUsed      time.Time
}

// MountedOn returns an engine, and the mounts of those of some collections that it has.
func (s *Session) MountedOn(name string, of []Collection) (e Engine, mounts []MountStatus, err error) {
	d := s.db
	if e, err = d.engine(name); err != nil {
		return e, nil, err
	}
	if e.ID = d.engineID(name); len(of) == 0 {
		return e, nil, nil
	}
	uses := append(askOthers[map[string]time.Time](d, cluster.Aggregator, mountUseMethod, e.Pool), d.useOf(e.Pool).lastReads())
	known := d.definitionsByID()
	for _, c := range of {
		if !e.Mounts(c.ID) || known[c.ID] == nil {
			continue
		}
		m := MountStatus{Collection: c, MountSnapshot: e.Snapshots[c.ID], State: MountActive, Since: cmp.Or(e.Listed[c.ID], c.CreatedAt)}
		for _, use := range uses {
			if use[c.ID].After(m.LastUsed) && s.may(auth.ListVI, "") {
				m.LastUsed = use[c.ID]
			}
		}
		if !m.Taken.IsZero() {
			m.Expires = m.expiry(known[c.ID])
		}
		switch {
		case e.Static && m.Taken.IsZero():
			m.State = MountCreating
		case e.Static && d.stillOf(m.Still).lost():
			m.State = MountExpired
		case e.Clusters == 0:
			m.State = MountSuspended
		}
		mounts = append(mounts, m)
	}
	return e, mounts, nil
}

// lastReads returns when this node's statements last read each collection on the engine, by ID.
func (u *engineUse) lastReads() map[string]time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.read)
}
