package db

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/wal"
)

// A replica is one shard on this node. In a cluster it is the writer or a follower, and changes between the two by
// itself. On one node it is a plain shard on the local log.
type replica struct {
	db      *DB
	id      string
	current atomic.Pointer[shard.Shard]
	log     wal.Log
}

// replicas is what a [DB] keeps for its shards.
type replicas struct {
	openReplicas sync.Map // Each *replica, by its shard's ID.
}

// openReplica opens a shard, or starts an empty one. Its ID is its folder in the bucket, so none may lie inside another.
func (d *DB) openReplica(ctx context.Context, shardID string, rules shard.Rules, logger *slog.Logger) (*replica, error) {
	log, err := wal.Open(d.replicaLogDir(shardID))
	if err != nil {
		return nil, err
	}
	s, err := shard.Open(ctx, shard.Options{
		Log: log, Bucket: d.bucket, Prefix: shardID + "/", Logger: logger, Manual: d.opts.Manual, Memory: d.memory, Rules: rules,
	})
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	r := &replica{db: d, id: shardID, log: log}
	r.current.Store(s)
	d.openReplicas.Store(shardID, r)
	return r, nil
}

func (d *DB) replicaLogDir(shardID string) string { return filepath.Join(d.opts.Dir, "log", shardID) }

// replicaOf returns an open replica. It may be closed at any time, and its calls then fail.
func (d *DB) replicaOf(shardID string) (*replica, error) {
	if r, ok := d.openReplicas.Load(shardID); ok {
		return r.(*replica), nil
	}
	return nil, fault.New(fault.Unavailable, "shard %s is not open on this node", shardID)
}

// writer returns the shard if this node writes it, and otherwise nil and the node that does. While none does, the error
// is [fault.Unavailable] and nothing has been tried.
func (r *replica) writer() (*shard.Shard, cluster.Member, error) {
	return r.local(), cluster.Member{}, nil
}

// snapshot returns a snapshot with every write that was acknowledged before the call. The caller must release it.
func (r *replica) snapshot(context.Context) (*shard.Snapshot, error) {
	return r.local().Snapshot(), nil
}

// snapshotAt returns the snapshot at exactly an offset that another node's snapshot has, and waits for it if need be.
// If that is too long ago the error is [fault.Unavailable]. The caller must release it.
func (r *replica) snapshotAt(_ context.Context, offset uint64) (*shard.Snapshot, error) {
	snap := r.local().Snapshot()
	if snap.Offset != offset {
		snap.Release()
		return nil, fault.New(fault.Unavailable, "shard %s has no snapshot at entry %d", r.id, offset)
	}
	return snap, nil
}

// local returns the shard as it is here, which may lag and may refuse writes. It can be replaced, so do not keep it.
func (r *replica) local() *shard.Shard { return r.current.Load() }

// setRules changes the rules on this node. Every node calls it when it learns of the change.
func (r *replica) setRules(ctx context.Context, rules shard.Rules) error {
	return r.local().SetRules(ctx, rules)
}

// close ends the use of the shard on this node. Snapshots still held stay readable.
func (r *replica) close() error {
	r.db.openReplicas.CompareAndDelete(r.id, r)
	return errors.Join(r.local().Close(), r.log.Close())
}

// purgeReplica removes the log and files of a shard that was deleted and is not open here.
func (d *DB) purgeReplica(ctx context.Context, shardID string) error {
	names, err := d.bucket.List(ctx, shardID+"/")
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := d.bucket.Delete(ctx, name); err != nil {
			return err
		}
	}
	return os.RemoveAll(d.replicaLogDir(shardID))
}
