package db

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/basalt-db/basalt/internal/backup"
	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// What a data folder holds.
const (
	metaFile     = "meta.db"
	bucketFolder = "bucket"
)

// A pair is one entry of the catalog in a backup. Keys need not be UTF-8.
type pair struct{ Key, Value []byte }

func readPairs(ctx context.Context, store meta.Store) (pairs []pair, err error) {
	err = store.View(ctx, func(r meta.Reader) error {
		all, err := r.List("")
		for _, p := range all {
			pairs = append(pairs, pair{[]byte(p.Key), p.Value})
		}
		return err
	})
	return pairs, err
}

// Backup streams the database as it is now, but for the objects that the receiver has, to the writer that begin
// returns. An error after begin is also in the stream. A backup has every row and key, so only an admin may take one.
func (s *Session) Backup(ctx context.Context, have []string, begin func() io.Writer) error {
	if err := s.Check(); err != nil {
		return err
	} else if s.via != nil || !s.who.Rights().Full() {
		return fault.New(fault.Forbidden, "a backup needs the admin role")
	}
	d, index := s.db, &backup.Index{Time: time.Now()}
	d.ddl.Lock() // The catalog must list just the collections that are taken.
	collections := d.acquireAll("")
	releaseLedgers, err := d.holdLedgers(ctx, collections)
	exports := make([][]*shard.Export, len(collections))
	for i, c := range collections {
		defer c.release()
		if err = errors.Join(err, c.broken); err == nil {
			exports[i], err = c.shards.Export(ctx)
		}
		for _, x := range exports[i] {
			defer x.Release()
		}
	}
	// Last, since serial numbers and bad records are stored before the writes that rely on them.
	pairs, failure := readPairs(ctx, d.meta)
	releaseLedgers()
	d.ddl.Unlock()
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	catalog, err := json.Marshal(pairs)
	if err != nil {
		return err
	}

	out := backup.NewSender(begin(), have)
	return out.End(index, fault.Guard(func() (err error) {
		index.Catalog, err = out.Add(metaFile, bucket.InMemory(catalog))
		for i, c := range collections {
			ids := c.definition().ShardIDs()
			for j := 0; j < len(ids) && err == nil; j++ {
				x := exports[i][j]
				taken := backup.Collection{ID: ids[j], Name: c.name().String(), Shard: j, Offset: x.Offset, Documents: x.Documents}
				err = x.Files(ctx, func(name string, data segment.File) error {
					file, err := out.Add(name, data)
					taken.Files = append(taken.Files, file)
					return errors.Join(err, ctx.Err())
				})
				index.Collections = append(index.Collections, taken)
			}
		}
		return err
	}))
}

// Checked is the outcome of checking one collection.
type Checked struct {
	Name     Name
	Segments int
	Bytes    int64
	Err      error
}

// checkOptions open a folder without changing its data or calling out.
func checkOptions(dir string) Options { return Options{Dir: dir, Manual: true, idle: true} }

// Check verifies every checksum in a data folder that no server has open, and reports each collection in turn. Like a
// start, it first recovers from any crash, but it runs no source or schedule.
func Check(ctx context.Context, dir string, cold ColdOptions, report func(Checked)) (err error) {
	if _, err := os.Stat(filepath.Join(dir, metaFile)); err != nil {
		return fmt.Errorf("%s is not a data folder: %w", dir, err)
	}
	opts := checkOptions(dir)
	opts.Cold = cold
	d, err := Open(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	for _, c := range d.acquireAll("") {
		checked := Checked{Name: c.name(), Err: c.broken}
		if c.broken == nil {
			checked.Segments, checked.Bytes, checked.Err = c.shards.Verify(ctx)
		}
		c.release()
		report(checked)
	}
	_, err = readPairs(ctx, d.meta)
	return err
}
