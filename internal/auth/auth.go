// Package auth keeps a database's credentials: the admin key, and the identity by which a client can tell this
// database from any other before it sends a key.
//
// Only a salted SHA-256 of a key is stored. A slow password hash would add nothing for a random key, and would be
// paid on every request.
package auth

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// Admin is the user whom the admin key stands for.
const Admin = "admin"

const (
	identityEntry = "auth/identity"
	adminEntry    = "auth/admin"

	maxKey = 256
)

type digest = [sha256.Size]byte

// Keys is a database's credentials. It is safe for concurrent use.
type Keys struct {
	store    meta.Store
	identity ed25519.PrivateKey
	public   ed25519.PublicKey // Also the salt.
	admin    atomic.Pointer[digest]
}

// Open returns the credentials in a store. A new store gets an identity, and has no admin key yet.
func Open(ctx context.Context, store meta.Store) (*Keys, error) {
	var seed, admin []byte
	err := store.Update(ctx, func(tx meta.Tx) (err error) {
		if admin, err = tx.Get(adminEntry); err != nil {
			return err
		}
		if seed, err = tx.Get(identityEntry); err != nil || seed != nil {
			return err
		}
		seed = make([]byte, ed25519.SeedSize)
		_, _ = rand.Read(seed) // Documented never to fail.
		return tx.Put(identityEntry, seed)
	})
	if err != nil {
		return nil, err
	}
	if len(seed) != ed25519.SeedSize || admin != nil && len(admin) != sha256.Size {
		return nil, fault.New(fault.Corrupt, "the stored credentials are damaged")
	}
	k := &Keys{store: store, identity: ed25519.NewKeyFromSeed(seed)}
	k.public = k.identity.Public().(ed25519.PublicKey)
	if admin != nil {
		k.admin.Store((*digest)(admin))
	}
	return k, nil
}

// NewKey returns a random API key.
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

// HasAdmin reports whether there is an admin key.
func (k *Keys) HasAdmin() bool { return k.admin.Load() != nil }

// SetAdmin makes key the admin key, in place of any other.
func (k *Keys) SetAdmin(ctx context.Context, key string) error {
	if err := CheckKey(key); err != nil {
		return err
	}
	sum := k.hash(key)
	if err := k.store.Update(ctx, func(tx meta.Tx) error { return tx.Put(adminEntry, sum[:]) }); err != nil {
		return err
	}
	k.admin.Store(&sum)
	return nil
}

// IsAdmin reports whether key is the admin key, in a time that does not depend on how close it is.
func (k *Keys) IsAdmin(key string) bool {
	want := k.admin.Load()
	if want == nil || len(key) > maxKey {
		return false
	}
	got := k.hash(key)
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (k *Keys) hash(key string) digest {
	var room [ed25519.PublicKeySize + maxKey]byte
	return sha256.Sum256(append(append(room[:0], k.public...), key...))
}
