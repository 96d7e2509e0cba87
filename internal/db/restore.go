package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/basalt-db/basalt/internal/backup"
	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/disk"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/store/replicate"
	"github.com/basalt-db/basalt/internal/wal"
)

// Restore makes a data folder from a backup. The folder must be empty or missing, and after an error it is empty.
func Restore(ctx context.Context, from bucket.Bucket, index *backup.Index, dir string) error {
	if entries, err := os.ReadDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if len(entries) > 0 {
		return fault.New(fault.Exists, "%s is not empty; restore to a new folder", dir)
	}
	if err := disk.MakeDir(dir); err != nil {
		return err
	}
	// A folder in the catalog's place keeps a server from starting on half a restore.
	err := os.Mkdir(filepath.Join(dir, metaFile), 0o700)
	if err != nil {
		return err
	}
	if err = restore(ctx, from, index, dir); err != nil {
		made, _ := os.ReadDir(dir)
		for _, entry := range made {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func restore(ctx context.Context, from bucket.Bucket, index *backup.Index, dir string) error {
	to, err := bucket.OpenFolder(filepath.Join(dir, bucketFolder))
	if err != nil {
		return err
	}
	pairs, err := restoreFiles(ctx, from, index, to)
	if err != nil {
		return err
	}
	d := &DB{opts: Options{Dir: dir}}
	for _, c := range index.Collections {
		if c.Offset > 0 {
			if err := wal.Create(d.replicaLogDir(c.ID), c.Offset+1); err != nil {
				return err
			}
		}
	}
	path := filepath.Join(dir, metaFile)
	store, err := meta.Open(path + disk.TempSuffix)
	if err != nil {
		return err
	}
	if err = errors.Join(writePairs(ctx, store, pairs), store.Close()); err != nil {
		return err
	}
	return errors.Join(os.Remove(path), os.Rename(path+disk.TempSuffix, path), disk.SyncDir(dir))
}

// restoreFiles copies the files of every shard, and returns the catalog.
func restoreFiles(ctx context.Context, from bucket.Bucket, index *backup.Index, to bucket.Bucket) (pairs []pair, err error) {
	for _, c := range index.Collections {
		if !filepath.IsLocal(c.ID) {
			return nil, fault.New(fault.Corrupt, "the backup has a collection with the id %q", c.ID)
		}
		for _, file := range c.Files {
			err := backup.Read(ctx, from, file, func(data []byte) error { return backup.Write(ctx, to, file.Name, data) })
			if err != nil {
				return nil, fmt.Errorf("collection %s: %w", c.Name, err)
			}
		}
	}
	err = backup.Read(ctx, from, index.Catalog, func(data []byte) error { return json.Unmarshal(data, &pairs) })
	return pairs, err
}

func writePairs(ctx context.Context, store meta.Store, pairs []pair) error {
	return store.Update(ctx, func(tx meta.Tx) (err error) {
		for i := 0; i < len(pairs) && err == nil; i++ {
			err = tx.Put(string(pairs[i].Key), pairs[i].Value)
		}
		return err
	})
}

// restoringKey names the backup that is being restored to a cluster. No node starts while it is there.
const restoringKey = "restoring"

// RestoreCluster fills the store and the bucket of a cluster in which no node has ever run; opts gives them. After an
// error it can be called again, with the same backup.
func RestoreCluster(ctx context.Context, from bucket.Bucket, index *backup.Index, opts Options) error {
	store := withBulk(opts.Meta, opts.Bucket)
	if begun, err := restoring(ctx, store); err != nil {
		return err
	} else if begun == "" {
		if err := beginRestore(ctx, index, opts); err != nil {
			return err
		}
	} else if begun != index.Name() {
		return errHalfRestored(begun)
	}
	pairs, err := restoreFiles(ctx, from, index, opts.Bucket)
	for len(pairs) > 0 && err == nil {
		const mostPairs, mostBytes = 1000, 512 << 10 // In one transaction of etcd.
		n := 0
		for size := 0; n < min(len(pairs), mostPairs); n++ {
			if size += len(pairs[n].Key) + len(pairs[n].Value); size > mostBytes && n > 0 {
				break
			}
		}
		pairs, err = pairs[n:], writePairs(ctx, store, pairs[:n])
	}
	if err != nil {
		return err
	}
	return store.Update(ctx, func(tx meta.Tx) error { return tx.Delete(restoringKey) })
}

func beginRestore(ctx context.Context, index *backup.Index, opts Options) error {
	// Shards keep their ids, so those of the cluster that the backup is from must not be in the same place.
	for _, c := range index.Collections {
		if stored, err := replicate.Stored(ctx, opts.Bucket, cmp.Or(opts.LogBucket, opts.Bucket), c.ID); err != nil {
			return err
		} else if stored {
			return fault.New(fault.Exists, "the bucket has files of collection %s already; restore to a new bucket, or under a new prefix", c.Name)
		}
	}
	return opts.Meta.Update(ctx, func(tx meta.Tx) error {
		if held, err := tx.List(""); err != nil {
			return err
		} else if len(held) > 0 {
			return fault.New(fault.Exists, "a node has run in this cluster; restore to one that is new, such as under another name in etcd")
		}
		return tx.Put(restoringKey, []byte(index.Name()))
	})
}

func restoring(ctx context.Context, store meta.Store) (name string, err error) {
	err = store.View(ctx, func(r meta.Reader) error {
		stored, err := r.Get(restoringKey)
		name = string(stored)
		return err
	})
	return name, err
}

func errHalfRestored(name string) error {
	return fault.New(fault.Conflict, "backup %s is not yet restored to this cluster; if that has stopped, run it again with --name %[1]s", name)
}

// refuseHalfRestored keeps a node from starting in a cluster that has only part of a backup.
func refuseHalfRestored(ctx context.Context, store meta.Store) error {
	name, err := restoring(ctx, store)
	if name != "" {
		return errHalfRestored(name)
	}
	return err
}
