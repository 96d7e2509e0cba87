package node

import (
	"context"
	"errors"
	"os"

	"github.com/basalt-db/basalt/internal/backup"
	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/db"
)

// Restore fills a new cluster's etcd and bucket from a backup.
func Restore(ctx context.Context, from bucket.Bucket, index *backup.Index, c ClusterConfig) (err error) {
	var opts db.Options
	if opts.Dir, err = os.MkdirTemp("", "basalt-restore-"); err != nil {
		return err
	}
	var m member
	defer func() { err = errors.Join(err, m.leave(), os.RemoveAll(opts.Dir)) }()
	connecting, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	if _, err := m.connect(connecting, &c, &opts); err != nil {
		return err
	}
	return db.RestoreCluster(ctx, from, index, opts)
}
