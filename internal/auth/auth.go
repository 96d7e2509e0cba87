// Package auth decides who may do what: users, their API keys, roles, row policies and quotas. It also keeps the
// identity by which a client can tell this database from any other before it sends a key.
//
// Everything is held in memory and written through to the meta store. A [Principal] caches its [Rights] until the next
// change to anything, so a request pays for one SHA-256 and no lock, and still sees a revocation at once.
//
// Nobody can hand out more than they have. A role can be made, changed or granted only by somebody who may do all that
// it allows, and a key or object carries the limits of the key that made it.
package auth

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// Admin is the user who always exists, and the name of that user's first key.
const Admin = "admin"

const (
	identityEntry = "auth/identity"
	userPrefix    = "auth/user/"
	rolePrefix    = "auth/role/"
	keyPrefix     = "auth/key/"
	quotaPrefix   = "auth/quota/"

	maxKey        = 256
	maxText       = 4096
	maxPrivileges = 2000
	maxPolicies   = 100
	maxLineage    = 16
)

// Keys is a database's credentials and rules of access. It is safe for concurrent use.
type Keys struct {
	store, direct meta.Store
	exclusive     sync.Locker // Taken before writing.
	identity      ed25519.PrivateKey
	public        ed25519.PublicKey // Also the salt.

	version  atomic.Uint64 // Counts changes.
	bySecret sync.Map      // From a digest to its *Principal.
	spaces   sync.Map      // From a workspace's name to its *Meter.

	writing sync.Mutex   // Held throughout a change. Taken before mu.
	mu      sync.RWMutex // Either lock is enough to read what follows.
	users   map[string]*User
	roles   map[string]*Role
	keys    map[string]*Key // By id.
	named   map[[2]string]*Key
	meters  map[Subject]*Meter
}

// Open returns the credentials in a store. A new store gets an identity, and has no admin key yet.
func Open(ctx context.Context, store meta.Store) (*Keys, error) {
	k, err := OpenShared(ctx, store, store, new(sync.Mutex))
	if err != nil {
		return nil, err
	}
	pairs, err := meta.List(ctx, store, Prefix)
	return k, cmp.Or(err, k.Apply(pairs))
}

// OpenShared is [Open] for a store that other processes change too. It loads nothing: the caller must give every entry
// to [Keys.Apply]. A change is made in store while holding exclusive, which must bring the copy up to date. What needs
// no such turn goes to direct, another way to the same entries.
func OpenShared(ctx context.Context, store, direct meta.Store, exclusive sync.Locker) (*Keys, error) {
	var seed []byte
	err := direct.Update(ctx, func(tx meta.Tx) (err error) {
		if seed, err = tx.Get(identityEntry); err != nil || seed != nil {
			return err
		}
		seed = make([]byte, ed25519.SeedSize)
		_, _ = rand.Read(seed) // Documented never to fail.
		admin := &User{Email: Admin, ID: Admin, Roles: []string{AdminRole}, CreatedAt: now()}
		return cmp.Or(tx.Put(identityEntry, seed), meta.Put(tx, userPrefix+Admin, admin))
	})
	if err != nil {
		return nil, err
	}
	if len(seed) != ed25519.SeedSize {
		return nil, fault.New(fault.Corrupt, "the stored credentials are damaged")
	}
	k := &Keys{
		store: store, direct: direct, exclusive: exclusive, identity: ed25519.NewKeyFromSeed(seed), roles: maps.Clone(builtInRoles),
		users: map[string]*User{}, keys: map[string]*Key{}, named: map[[2]string]*Key{}, meters: map[Subject]*Meter{},
	}
	k.public = k.identity.Public().(ed25519.PublicKey)
	return k, nil
}

// change gathers the edits of one transaction.
type change struct {
	*Keys
	by      *Principal
	rights  *Rights
	entries map[string]any
	effects []func()
}

// set stores an entry, or deletes it for nil, and then has effect do the same in memory.
func (c *change) set(entry string, object any, effect func()) {
	c.entries[entry], c.effects = object, append(c.effects, effect)
}

// change checks a global action against the very state that edit reads, and commits what edit sets.
func (k *Keys) change(ctx context.Context, by *Principal, action Action, edit func(*change) error) error {
	k.exclusive.Lock()
	defer k.exclusive.Unlock()
	return k.inspect(ctx, by, action, edit)
}

// inspect is change without the turn, for an edit that sets nothing.
func (k *Keys) inspect(ctx context.Context, by *Principal, action Action, edit func(*change) error) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	c := &change{Keys: k, by: by, rights: k.rightsOf(by), entries: map[string]any{}}
	if err := c.rights.Allow(action, ""); err != nil {
		return err
	}
	if err := edit(c); err != nil || len(c.entries) == 0 {
		return err
	}
	if err := meta.Save(ctx, k.store, c.entries); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, effect := range c.effects {
		effect()
	}
	k.version.Add(1)
	return nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$`)

// CheckName returns an error unless name suits an object of some kind.
func CheckName(kind, name string) error {
	if !validName.MatchString(name) {
		return fault.New(fault.Invalid, "%.120q is not a valid %s name: use up to 100 letters, digits, - and _, "+
			"starting with a letter or digit", name, kind)
	}
	return nil
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func find[T any](objects map[string]*T, kind, name string) (object T, err error) {
	if found := objects[name]; found != nil {
		return *found, nil
	}
	return object, fault.New(fault.NotFound, "%s %.260q does not exist", kind, name)
}

func sorted[T any](objects map[string]*T) []T {
	list := make([]T, 0, len(objects))
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		list = append(list, *objects[name])
	}
	return list
}
