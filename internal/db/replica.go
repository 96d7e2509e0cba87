package db

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/replicate"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/wal"
)

// A replica is one shard on this node. In a cluster it is the writer or a follower, and changes between the two by
// itself. On one node it is a plain shard on the local log.
type replica struct {
	db     *DB
	id     string
	shared *replicate.Replica // In a cluster.
	alone  *shard.Shard       // Otherwise,
	log    wal.Log            // with this.
}

// openReplica opens a shard, or starts an empty one. Its ID is its folder in the bucket, so none may lie inside another.
func (d *DB) openReplica(ctx context.Context, shardID string, rules shard.Rules, logger *slog.Logger) (_ *replica, err error) {
	r, opts := &replica{db: d, id: shardID}, shard.Options{Logger: logger, Manual: d.opts.Manual, Memory: d.memory, Rules: rules}
	if d.host != nil {
		r.shared, err = d.host.Open(ctx, shardID, opts)
	} else if r.log, err = wal.Open(d.replicaLogDir(shardID)); err == nil {
		opts.Log, opts.Bucket, opts.Prefix = r.log, d.bucket, shardID+"/"
		if r.alone, err = shard.Open(ctx, opts); err != nil {
			err = errors.Join(err, r.log.Close())
		}
	}
	if err != nil {
		return nil, err
	}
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
	if r.shared != nil {
		return r.shared.Writer()
	}
	return r.alone, cluster.Member{}, nil
}

// snapshot returns a snapshot with every write that was acknowledged before the call. The caller must release it.
func (r *replica) snapshot(ctx context.Context) (*shard.Snapshot, error) {
	if r.shared != nil {
		return r.shared.Snapshot(ctx)
	}
	return r.alone.Snapshot(), nil
}

// snapshotAt is [replicate.Replica.SnapshotAt], and only for a cluster.
func (r *replica) snapshotAt(ctx context.Context, offset uint64) (*shard.Snapshot, error) {
	return r.shared.SnapshotAt(ctx, offset)
}

// local returns the shard as it is here, which may lag and may refuse writes. It can be replaced, so do not keep it.
func (r *replica) local() *shard.Shard {
	if r.shared != nil {
		return r.shared.Local()
	}
	return r.alone
}

// setRules changes the rules on this node. Every node calls it when it learns of the change.
func (r *replica) setRules(ctx context.Context, rules shard.Rules) error {
	if r.shared != nil {
		return r.shared.SetRules(ctx, rules)
	}
	return r.alone.SetRules(ctx, rules)
}

// close ends the use of the shard on this node. Snapshots still held stay readable.
func (r *replica) close() error {
	defer r.db.openReplicas.CompareAndDelete(r.id, r) // Its files may be purged from then on.
	if r.shared != nil {
		return r.shared.Close()
	}
	return errors.Join(r.alone.Close(), r.log.Close())
}

// purgeReplica removes the log and files of a shard that was deleted and is open nowhere.
func (d *DB) purgeReplica(ctx context.Context, shardID string) error {
	if d.host != nil {
		return d.host.Purge(ctx, shardID)
	}
	if err := bucket.Empty(ctx, d.bucket, shardID+"/"); err != nil {
		return err
	}
	return os.RemoveAll(d.replicaLogDir(shardID))
}
