package auth

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

type digest = [sha256.Size]byte

// Key is an API key, without its secret. A stored one is replaced, never changed.
//
// Only a salted SHA-256 of the secret is kept, and SCRAM's two hashes. A slow password hash would add nothing for a
// random key, and would be paid on every request.
type Key struct {
	ID        string    `json:"id"` // No secret.
	Name      string    `json:"name"`
	User      string    `json:"user"`
	UserID    string    `json:"user_id"`
	Role      string    `json:"role"` // Empty for all of its user's.
	Policies  []Policy  `json:"policies"`
	Suspended bool      `json:"suspended"`
	Expires   time.Time `json:"expires"` // Zero is never.
	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	LastUsed  time.Time `json:"last_used"`

	Limits    []string `json:"limits"`    // Role, and the limits of the key that made it.
	Inherited []Policy `json:"inherited"` // The policies of the key that made it.
	Makers    []string `json:"makers"`    // Ids of the key that made it, and of that key's makers.

	Digest    []byte `json:"digest"`
	StoredKey []byte `json:"scram_stored_key"`
	ServerKey []byte `json:"scram_server_key"`

	principal *Principal
}

// NewKey returns a random secret.
func NewKey() string { return "basalt_" + rand.Text() }

// CheckKey returns an error unless key could travel in a header unchanged.
func CheckKey(key string) error {
	valid := key != "" && len(key) <= maxKey
	for _, c := range []byte(key) {
		valid = valid && c > ' ' && c <= '~'
	}
	if !valid {
		return fault.New(fault.Invalid, "an API key must be 1 to %d printable ASCII characters, without spaces", maxKey)
	}
	return nil
}

func (k *Keys) hash(secret string) digest {
	var room [ed25519.PublicKeySize + maxKey]byte
	return sha256.Sum256(append(append(room[:0], k.public...), secret...))
}

// seal gives a key a new id and the hashes of a secret.
func (k *Keys) seal(key *Key, secret string) (err error) {
	sum := k.hash(secret)
	key.ID, key.Digest, key.CreatedAt = rand.Text()[:16], sum[:], now()
	key.StoredKey, key.ServerKey, err = k.scramKeys(secret)
	return err
}

func (k *Keys) lookUp(secret string) *Principal {
	if len(secret) > maxKey {
		return nil
	}
	// The time that this takes tells only of the salted hash, which a caller cannot steer.
	found, _ := k.bySecret.Load(k.hash(secret))
	p, _ := found.(*Principal)
	return p
}

// Authenticate returns the principal of a valid key.
func (k *Keys) Authenticate(secret string) (*Principal, error) { return admit(k.lookUp(secret)) }

// KeyPrincipal returns the principal of the valid key with an id.
func (k *Keys) KeyPrincipal(id string) (*Principal, error) {
	k.mu.RLock()
	key := cmp.Or(k.keys[id], &Key{})
	k.mu.RUnlock()
	return admit(key.principal)
}

func admit(p *Principal) (*Principal, error) {
	if p == nil {
		return nil, errBadKey
	}
	if err := p.Rights().Check(); err != nil {
		return nil, err
	}
	if second := time.Now().Unix(); p.used.Load() != second { // Spares the cache line a write.
		p.used.Store(second)
	}
	return p, nil
}

func (key *Key) isAdmin() bool { return key.User == Admin && key.Name == Admin }

// HasAdmin reports whether there is an admin key.
func (k *Keys) HasAdmin() bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.named[[2]string{Admin, Admin}] != nil
}

// IsAdmin reports whether secret is the admin key's.
func (k *Keys) IsAdmin(secret string) bool {
	p := k.lookUp(secret)
	return p != nil && p.maker.User == Admin && p.maker.Key == Admin
}

// SetAdmin makes secret the admin key's, in place of any other.
func (k *Keys) SetAdmin(ctx context.Context, secret string) error {
	key := &Key{Name: Admin, User: Admin, UserID: Admin, CreatedBy: Admin}
	if err := cmp.Or(CheckKey(secret), k.seal(key, secret)); err != nil {
		return err
	}
	return k.change(ctx, k.Owner(), 0, func(c *change) error {
		if k.IsAdmin(secret) { // It keeps its id, and so its schedules.
			return nil
		}
		if k.lookUp(secret) != nil {
			return fault.New(fault.Conflict, "the new admin key is already in use as another key")
		}
		if old := k.named[[2]string{Admin, Admin}]; old != nil {
			c.dropKey(old)
		}
		c.putKey(key)
		return nil
	})
}

// CreateKey makes a key from the name, user, role, policies and expiry in spec, and returns its secret. The key is
// bound by all that binds the caller's.
func (k *Keys) CreateKey(ctx context.Context, by *Principal, spec Key) (key Key, secret string, err error) {
	key = Key{Name: spec.Name, User: by.resolve(spec.User), Role: spec.Role, Expires: spec.Expires, CreatedBy: by.maker.User}
	secret = NewKey()
	err = k.change(ctx, by, CreateAPIKey, func(c *change) error {
		if err := cmp.Or(c.reach(key.User), CheckName("key", key.Name), k.seal(&key, secret)); err != nil {
			return err
		}
		if k.named[[2]string{key.User, key.Name}] != nil || key.isAdmin() {
			return fault.New(fault.Exists, "user %s already has a key named %s", key.User, key.Name)
		}
		key.UserID, key.Limits, key.Inherited = k.users[key.User].ID, by.maker.Limits, c.rights.policies
		if key.Role != "" {
			if _, err := find(k.roles, "role", key.Role); err != nil {
				return err
			}
			key.Limits = union(key.Limits, []string{key.Role})
		}
		key.Makers = slices.DeleteFunc(slices.Clone(by.maker.Lineage), func(id string) bool { return k.keys[id] == nil })
		if len(key.Makers) >= maxLineage {
			return fault.New(fault.Invalid, "a key may descend from at most %d others that still exist", maxLineage-1)
		}
		if m := k.meters[Subject{KeyQuota, by.keyID}]; m != nil { // It must outlast its maker.
			c.putQuota(Subject{KeyQuota, key.ID}, *m.quota.Load())
		}
		key.Expires, key.Policies = cmp.Or(key.Expires, c.rights.expires), spec.Policies
		return c.checkAndPut(&key, time.Time{})
	})
	return key, secret, err
}

// ListKeys returns the keys of a user, or for "" of all, that the caller may manage, by user and name.
func (k *Keys) ListKeys(by *Principal, user string) ([]Key, error) {
	list := []Key{}
	err := k.inspect(context.Background(), by, CreateAPIKey, func(c *change) error {
		for _, key := range k.keys {
			if (user == "" || key.User == by.resolve(user)) && c.reaches(key.User) && c.manages(key) {
				list = append(list, key.shown())
			}
		}
		return c.reach(by.resolve(cmp.Or(user, Self)))
	})
	slices.SortFunc(list, func(a, b Key) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name)) })
	return list, err
}

// Key returns a key that the caller may manage.
func (k *Keys) Key(by *Principal, user, name string) (key Key, err error) {
	err = k.inspect(context.Background(), by, CreateAPIKey, func(c *change) error {
		key, err = c.key(user, name)
		return err
	})
	return key, err
}

// UpdateKey changes a key's state, expiry or policies by calling edit on a copy.
func (k *Keys) UpdateKey(ctx context.Context, by *Principal, user, name string, edit func(*Key) error) (key Key, err error) {
	err = k.change(ctx, by, CreateAPIKey, func(c *change) error {
		if key, err = c.ordinaryKey(user, name); err != nil {
			return err
		}
		old := key
		key.Policies = slices.Clone(key.Policies)
		if err := edit(&key); err != nil {
			return err
		}
		// The maker of a key must not undo what an administrator did to it.
		if old.Suspended && !key.Suspended || len(union(key.Policies, old.Policies)) > len(key.Policies) {
			if err := c.rights.Allow(GrantRevokeRole, ""); err != nil && c.bounded() {
				return err
			}
		}
		return c.checkAndPut(&key, old.Expires)
	})
	return key, err
}

// DeleteKey deletes a key. The keys and objects that it made stay.
func (k *Keys) DeleteKey(ctx context.Context, by *Principal, user, name string) (key Key, err error) {
	err = k.change(ctx, by, CreateAPIKey, func(c *change) error {
		if key, err = c.ordinaryKey(user, name); err == nil {
			c.dropKey(&key)
		}
		return err
	})
	return key, err
}

// reach returns an error unless the caller may handle a user's keys. A key follows its user's future roles, so only
// somebody who may do everything may handle another's.
func (c *change) reach(user string) error {
	if !c.reaches(user) {
		return fault.New(fault.Forbidden, "only an admin may manage another user's keys")
	}
	_, err := find(c.users, "user", user)
	return err
}

func (c *change) reaches(user string) bool {
	return user == c.by.maker.User || c.rights.full && !c.bounded()
}

// bounded reports whether the caller's key may do less than another of its user's could.
func (c *change) bounded() bool {
	r := c.rights
	return len(r.policies) > 0 || !r.expires.IsZero() ||
		slices.ContainsFunc(c.by.maker.Limits, func(role string) bool { return role != AdminRole }) ||
		slices.ContainsFunc(r.meters, func(m *Meter) bool { return m.subject.Kind == KeyQuota })
}

// manages keeps a bounded key to the keys that descend from it.
func (c *change) manages(key *Key) bool {
	return !c.bounded() || slices.Contains(key.Makers, c.by.keyID)
}

func (c *change) key(user, name string) (Key, error) {
	user = c.by.resolve(user)
	if err := c.reach(user); err != nil {
		return Key{}, err
	}
	if key := c.named[[2]string{user, name}]; key != nil && c.manages(key) {
		return key.shown(), nil
	}
	return Key{}, fault.New(fault.NotFound, "user %s has no key named %.120q that you may manage", user, name)
}

func (c *change) ordinaryKey(user, name string) (Key, error) {
	key, err := c.key(user, name)
	if key.isAdmin() {
		return key, fault.New(fault.Invalid, "the admin key can only be replaced: start the server with a new BASALT_ADMIN_KEY")
	}
	return key, err
}

func (key *Key) shown() Key {
	shown := *key
	if used := key.principal.used.Load(); used > max(0, key.LastUsed.Unix()) {
		shown.LastUsed = time.Unix(used, 0).UTC()
	}
	return shown
}

func (c *change) checkAndPut(key *Key, oldExpiry time.Time) (err error) {
	key.Expires = key.Expires.UTC()
	switch own := c.rights.expires; {
	case !own.IsZero() && (key.Expires.IsZero() || key.Expires.After(own)):
		return fault.New(fault.Forbidden, "a key cannot outlast the one in use, which expires at %s", own.Format(time.RFC3339))
	case !key.Expires.IsZero() && !key.Expires.Equal(oldExpiry) && key.Expires.Before(time.Now()):
		return fault.New(fault.Invalid, "the expiry time has passed")
	}
	key.Policies, err = tidyPolicies(key.Policies)
	c.putKey(key)
	return err
}

func (c *change) putKey(key *Key) {
	stored := *key
	c.set(keyPrefix+key.ID, key, func() { c.addKey(&stored) })
}

func (k *Keys) addKey(key *Key) {
	if old := k.keys[key.ID]; old != nil {
		key.principal = old.principal
	} else {
		m := Maker{User: key.User, UserID: key.UserID, Key: key.Name, Limits: key.Limits, Policies: key.Inherited}
		if !key.isAdmin() {
			m.Lineage = append(slices.Clip(key.Makers), key.ID)
		}
		key.principal = &Principal{keys: k, maker: m, keyID: key.ID}
		k.bySecret.Store(digest(key.Digest), key.principal)
	}
	k.keys[key.ID], k.named[[2]string{key.User, key.Name}] = key, key
}

func (c *change) dropKey(key *Key) {
	c.dropQuota(Subject{KeyQuota, key.ID})
	c.set(keyPrefix+key.ID, nil, func() { c.removeKey(key.ID) })
}

// removeKey leaves the name and the secret to a key that has taken them over.
func (k *Keys) removeKey(id string) {
	if key := k.keys[id]; key != nil {
		k.bySecret.CompareAndDelete(digest(key.Digest), key.principal)
		delete(k.keys, id)
		if name := [2]string{key.User, key.Name}; k.named[name] == key {
			delete(k.named, name)
		}
	}
}
