package auth

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/meta"
)

// Prefix starts the key of every entry that this package stores.
const Prefix = "auth/"

// flushBatch keeps a flush within what etcd takes in one transaction.
const flushBatch = 64

// Apply takes in entries that have changed in the store, with a nil value for one that was deleted. It may be given k's
// own changes again.
func (k *Keys) Apply(pairs []meta.Pair) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, pair := range pairs {
		if err := k.apply(pair); err != nil {
			return err
		}
	}
	return nil
}

func (k *Keys) apply(pair meta.Pair) error {
	if name, ok := strings.CutPrefix(pair.Key, userPrefix); ok {
		return take(k, pair, func(u *User) { k.users[u.Email] = u }, func() { delete(k.users, name) })
	} else if name, ok := strings.CutPrefix(pair.Key, rolePrefix); ok {
		return take(k, pair, func(r *Role) { r.compile(); k.roles[r.Name] = r }, func() { delete(k.roles, name) })
	} else if id, ok := strings.CutPrefix(pair.Key, keyPrefix); ok {
		return take(k, pair, k.addKey, func() { k.removeKey(id) })
	} else if subject, ok := strings.CutPrefix(pair.Key, quotaPrefix); ok {
		kind, name, _ := strings.Cut(subject, "/")
		return take(k, pair, k.addMeter, func() { k.removeMeter(Subject{kind, name}) })
	}
	return nil
}

func take[T any](k *Keys, pair meta.Pair, put func(*T), remove func()) error {
	k.version.Add(1)
	if pair.Value == nil {
		remove()
		return nil
	}
	object, err := meta.Decode[T](pair)
	if err == nil {
		put(&object)
	}
	return err
}

// Flush stores what changes too often to be written through: when each key was last used, and the day's CPU time. It
// amends the stored entries, which another process may have changed or deleted.
func (k *Keys) Flush(ctx context.Context) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	amendments := map[string]func(meta.Pair) (object any, done func(), err error){}
	for id, key := range k.keys {
		if used := key.shown().LastUsed; used.After(key.LastUsed) {
			amendments[keyPrefix+id] = amend(func(stored *Key) func() {
				stored.LastUsed = slices.MaxFunc([]time.Time{stored.LastUsed, used}, time.Time.Compare)
				flushed := *key
				flushed.LastUsed = used
				return func() { k.addKey(&flushed) }
			})
		}
	}
	for subject, m := range k.meters {
		if today, unstored := m.unstored(); unstored > 0 {
			amendments[subject.entry()] = amend(func(stored *storedQuota) func() {
				if stored.Day < today {
					stored.Day, stored.CPU = today, 0
				}
				stored.CPU += unstored
				return func() { m.storedCPU += unstored }
			})
		}
	}
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(amendments)), flushBatch) {
		var effects []func()
		err := k.direct.Update(ctx, func(tx meta.Tx) error {
			effects = nil
			for _, entry := range batch {
				stored, err := tx.Get(entry)
				if err != nil {
					return err
				} else if stored == nil {
					continue
				}
				object, done, err := amendments[entry](meta.Pair{Key: entry, Value: stored})
				if err != nil {
					return err
				}
				if err := meta.Put(tx, entry, object); err != nil {
					return err
				}
				effects = append(effects, done)
			}
			return nil
		})
		if err != nil {
			return err
		}
		k.mu.Lock()
		for _, effect := range effects {
			effect()
		}
		k.mu.Unlock()
	}
	return nil
}

func amend[T any](edit func(*T) (done func())) func(meta.Pair) (any, func(), error) {
	return func(stored meta.Pair) (any, func(), error) {
		object, err := meta.Decode[T](stored)
		return &object, edit(&object), err
	}
}
