// Package meta stores small values under string keys, with transactions: the catalog, and who may use it.
//
// [Open] gives a store in a local file, and [Twin] wraps a store to fail on demand.
package meta

import "context"

// Store is an ordered map with serializable transactions. Its methods may be called concurrently, but not from within
// a transaction.
type Store interface {
	// View runs fn on one consistent state.
	View(ctx context.Context, fn func(Reader) error) error
	// Update runs fn and, if it returns nil, commits its changes durably and together. If the commit itself fails,
	// they may or may not have been made. A store may run fn again after a conflict.
	Update(ctx context.Context, fn func(Tx) error) error
	// Close waits for running transactions and releases the store.
	Close() error
}

// Reader reads within a transaction. The values it gives belong to the caller.
type Reader interface {
	// Get returns the value of a key, or nil if there is none. An empty value is not nil.
	Get(key string) ([]byte, error)
	// List returns the pairs whose keys start with prefix, in key order.
	List(prefix string) ([]Pair, error)
}

// Tx reads and writes within a transaction, and sees its own changes.
type Tx interface {
	Reader
	// Put sets the value of a key, which must not be empty.
	Put(key string, value []byte) error
	// Delete removes a key, if it exists.
	Delete(key string) error
}

// Pair is a key and its value.
type Pair struct {
	Key   string
	Value []byte
}
