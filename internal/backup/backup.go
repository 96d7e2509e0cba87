// Package backup is the form of a backup, in a bucket and on its way there.
//
// A bucket holds objects, named by their content, and for each backup an index of the objects that make it up. So a
// backup adds only the objects that are new. Its index is written last, and until then it does not exist.
//
// A server sends a backup as a tar stream to a client, which stores it. The server thus writes nowhere itself.
package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
)

const (
	format = 1

	objectPrefix = "objects/"
	indexPrefix  = "backups/"
	indexSuffix  = ".json"
	nameLayout   = "20060102T150405.000000Z"
)

// An Index describes one backup.
type Index struct {
	Format      int          `json:"format"`
	Time        time.Time    `json:"time"`
	Catalog     File         `json:"catalog"`
	Collections []Collection `json:"collections"`
}

// A Collection is the files of one shard; see [shard.Export].
type Collection struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Shard     int    `json:"shard,omitzero"` // Each shard of a collection is listed, from 0.
	Offset    uint64 `json:"offset"`
	Documents int64  `json:"documents"`
	Files     []File `json:"files"`
}

// A File is a name in the database's bucket, and the object that has its bytes.
type File struct {
	Name   string `json:"name"`
	Object string `json:"object"`
	Size   int64  `json:"size"`
}

// Name returns what the backup is called, which sorts by time.
func (x *Index) Name() string { return x.Time.UTC().Format(nameLayout) }

// Files returns every file of the backup.
func (x *Index) Files() []File {
	files := []File{x.Catalog}
	for _, c := range x.Collections {
		files = append(files, c.Files...)
	}
	return files
}

// objectName names a file by its content. For a segment that takes only its footer, unless verify is set.
func objectName(name string, file segment.File, verify bool) (object string, err error) {
	var sum [sha256.Size]byte
	suffix := ""
	if !shard.IsSegment(name) {
		sum = sha256.Sum256(file.Bytes())
	} else {
		t, err := segment.Open(name, file)
		if err == nil && verify {
			err = t.Verify()
		}
		if err != nil {
			return "", err
		}
		sum, suffix = t.Fingerprint(), name[strings.LastIndexByte(name, '.'):]
	}
	return objectPrefix + hex.EncodeToString(sum[:20]) + suffix, nil
}

// verify checks an object against its name.
func verify(object string, file segment.File) error {
	name, err := objectName(object, file, true)
	if err == nil && name != object {
		return fault.New(fault.Corrupt, "%s is damaged: it does not match its name", object)
	}
	return err
}

// read passes fn the bytes of a file in a bucket.
func read(ctx context.Context, b bucket.Bucket, name string, fn func(bucket.File) error) error {
	f, err := b.Open(ctx, name)
	if err != nil {
		return err
	}
	if err = f.Fetch(0, int64(len(f.Bytes()))); err == nil {
		err = fault.Guard(func() error { return fn(f) })
	}
	return errors.Join(err, f.Close())
}

// Read passes fn the bytes of a backup's file, once they are verified.
func Read(ctx context.Context, b bucket.Bucket, file File, fn func([]byte) error) error {
	return read(ctx, b, file.Object, func(f bucket.File) error {
		if err := verify(file.Object, f); err != nil {
			return err
		}
		return fn(f.Bytes())
	})
}

// Write stores a file in a bucket.
func Write(ctx context.Context, b bucket.Bucket, name string, data []byte) error {
	return b.Create(ctx, name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Objects returns the objects in a bucket.
func Objects(ctx context.Context, b bucket.Bucket) ([]string, error) {
	return b.List(ctx, objectPrefix)
}

// Names returns the names of the backups in a bucket, oldest first.
func Names(ctx context.Context, b bucket.Bucket) (names []string, err error) {
	files, err := b.List(ctx, indexPrefix)
	for _, file := range files {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(file, indexPrefix), indexSuffix); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// sealed is an index with the checksum of its text.
type sealed struct {
	Index    *Index `json:"index"`
	Checksum string `json:"sha256"`
}

func (x *Index) checksum() (string, error) {
	text, err := json.Marshal(x)
	return fmt.Sprintf("%x", sha256.Sum256(text)), err
}

func decodeIndex(name string, text []byte) (*Index, error) {
	var s sealed
	if err := json.Unmarshal(text, &s); err != nil || s.Index == nil {
		return nil, fault.New(fault.Corrupt, "%s is damaged: it is no index", name)
	}
	if s.Index.Format != format {
		return nil, fault.New(fault.Unsupported, "%s has format %d; this build reads format %d", name, s.Index.Format, format)
	}
	if sum, err := s.Index.checksum(); err != nil || sum != s.Checksum {
		return nil, fault.New(fault.Corrupt, "%s is damaged: it fails its checksum", name)
	}
	return s.Index, nil
}

// Open returns the index of the backup with a name, or of the newest for "".
func Open(ctx context.Context, b bucket.Bucket, name string) (index *Index, err error) {
	names, err := Names(ctx, b)
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0:
		return nil, fault.New(fault.NotFound, "no backup is there")
	case name == "":
		name = names[len(names)-1]
	case !slices.Contains(names, name):
		return nil, fault.New(fault.NotFound, "no backup is called %q; the newest are %s", name, strings.Join(names[max(len(names)-10, 0):], ", "))
	}
	name = indexPrefix + name + indexSuffix
	err = read(ctx, b, name, func(f bucket.File) error {
		index, err = decodeIndex(name, f.Bytes())
		return err
	})
	return index, err
}

// Prune deletes all but the newest backups, and then the objects that none of those needs. No other backup to the
// bucket may be running, since its objects have no index yet.
func Prune(ctx context.Context, b bucket.Bucket, keep int) error {
	names, err := Names(ctx, b)
	if err != nil {
		return err
	}
	old, needed := max(len(names)-keep, 0), map[string]bool{}
	for _, name := range names[old:] {
		index, err := Open(ctx, b, name)
		if err != nil {
			return err
		}
		for _, file := range index.Files() {
			needed[file.Object] = true
		}
	}
	objects, err := Objects(ctx, b)
	if err != nil {
		return err
	}
	for i := range old {
		names[i] = indexPrefix + names[i] + indexSuffix
	}
	for _, name := range append(names[:old], objects...) {
		if !needed[name] {
			if err := b.Delete(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}
