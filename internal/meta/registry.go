package meta

import (
	"context"
	"time"
)

// Registry is what a cluster needs of etcd: keys with revisions, guarded commits, watches and leases. [DialEtcd] gives
// the real one and [Memory] its twin. Its methods may be called concurrently.
type Registry interface {
	// Load returns the latest entries whose keys start with prefix, in key order, and the revision that they are of.
	Load(ctx context.Context, prefix string) ([]Entry, int64, error)
	// Watch calls each with the changes under prefix that follow a revision, whole commits at a time. It returns when
	// ctx ends or it can no longer give them all.
	Watch(ctx context.Context, prefix string, after int64, each func([]Entry)) error
	// Commit makes the changes together and returns their revision, or zero if a guard does not hold. After an error
	// they may or may not have been made.
	Commit(ctx context.Context, guards []Guard, changes ...Entry) (int64, error)
	// Grant makes a lease that lasts for at least ttl after each renewal. Its entries are deleted when it ends.
	Grant(ctx context.Context, ttl time.Duration) (int64, error)
	// Renew extends a lease, and reports whether it still existed.
	Renew(ctx context.Context, lease int64) (bool, error)
	// Revoke ends a lease now, if it exists.
	Revoke(ctx context.Context, lease int64) error
	// Close releases the connection.
	Close() error
}

// Entry is a key of a [Registry], or a change to one.
type Entry struct {
	Key      string
	Value    []byte // Nil for a deletion.
	Revision int64  // Of the commit that last changed it.
	Lease    int64  // Zero if it lasts.
}

// Guard holds if Key was last changed at Revision, which is zero for an absent key.
type Guard struct {
	Key      string
	Revision int64
}
