package meta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/basalt-db/basalt/internal/disk"
	"github.com/basalt-db/basalt/internal/fault"
)

const version = "1"

var (
	formatBucket = []byte("format")
	versionKey   = []byte("version")
	dataBucket   = []byte("data")
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
)

type bolt struct{ db *bbolt.DB }

// Open opens or creates the store in the file at path. The file stays locked until Close, and a second Open fails at
// once, so a server that opens it before anything else has its data folder to itself.
func Open(path string) (Store, error) {
	dir := filepath.Dir(path)
	if err := disk.MakeDir(dir); err != nil {
		return nil, err
	}
	var db *bbolt.DB
	err := fault.Guard(func() (err error) {
		// A zero timeout would wait for the lock for ever; this one tries once.
		if db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Nanosecond}); err != nil {
			return err
		}
		return errors.Join(db.Update(checkFormat), disk.SyncDir(dir))
	})
	switch {
	case err == nil:
		return bolt{db}, nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fault.New(fault.Unavailable, "the data folder %s is in use by another Basalt server", dir)
	case db != nil:
		err = errors.Join(err, db.Close())
	}
	return nil, fmt.Errorf("opening %s: %w", path, err)
}

// checkFormat stamps a new file with the format version, and refuses a file of any other.
func checkFormat(tx *bbolt.Tx) error {
	if format := tx.Bucket(formatBucket); format != nil {
		if found := string(format.Get(versionKey)); found != version {
			return fault.New(fault.Unsupported, "it has format version %s; this build reads version %s", found, version)
		}
		return nil
	}
	format, err := tx.CreateBucket(formatBucket)
	if err != nil {
		return err
	}
	if _, err := tx.CreateBucket(dataBucket); err != nil {
		return err
	}
	return format.Put(versionKey, []byte(version))
}

func (s bolt) View(ctx context.Context, fn func(Reader) error) error {
	return guarded(ctx, s.db.View, func(tx Tx) error { return fn(tx) })
}

func (s bolt) Update(ctx context.Context, fn func(Tx) error) error {
	return guarded(ctx, s.db.Update, fn)
}

func (s bolt) Close() error { return s.db.Close() }

// guarded runs one transaction under a guard, since bbolt panics on a damaged page.
func guarded(ctx context.Context, transact func(func(*bbolt.Tx) error) error, fn func(Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return fault.Guard(func() error {
		return transact(func(tx *bbolt.Tx) error { return fn(boltTx{tx.Bucket(dataBucket)}) })
	})
}

// boltTx stores each value after a checksum of it and its key, because bbolt does not check its data pages.
type boltTx struct{ data *bbolt.Bucket }

func checksum(key, value []byte) []byte {
	h := crc32.New(castagnoli)
	_, _ = h.Write(key) // A hash never fails.
	_, _ = h.Write(value)
	return h.Sum(nil)
}

func (t boltTx) verified(key, stored []byte) ([]byte, error) {
	if len(stored) < crc32.Size || !bytes.Equal(stored[:crc32.Size], checksum(key, stored[crc32.Size:])) {
		return nil, fault.New(fault.Corrupt, "%s is damaged at key %q", t.data.Tx().DB().Path(), key)
	}
	return bytes.Clone(stored[crc32.Size:]), nil
}

func (t boltTx) Get(key string) ([]byte, error) {
	stored := t.data.Get([]byte(key))
	if stored == nil {
		return nil, nil
	}
	return t.verified([]byte(key), stored)
}

func (t boltTx) List(prefix string) ([]Pair, error) {
	var pairs []Pair
	c, start := t.data.Cursor(), []byte(prefix)
	for key, stored := c.Seek(start); key != nil && bytes.HasPrefix(key, start); key, stored = c.Next() {
		value, err := t.verified(key, stored)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, Pair{string(key), value})
	}
	return pairs, nil
}

func (t boltTx) Put(key string, value []byte) error {
	return t.data.Put([]byte(key), append(checksum([]byte(key), value), value...))
}

func (t boltTx) Delete(key string) error { return t.data.Delete([]byte(key)) }
