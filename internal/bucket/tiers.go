package bucket

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
)

// A stub stands for a file that has moved. It has the file's last bytes, then its size, then a tag that ends its name in
// the store, so that two databases restored from one backup never share an object.
const (
	stubSuffix = ".cold"
	tagSize    = 16
	stubEnd    = 8 + tagSize
)

// Tiers is a local bucket whose files can move to an object store, and are then [Cached].
//
// A stub is written before the upload and deleted after the object, so no crash orphans an object, and the store is never
// listed. A local file that is still there wins over its stub.
type Tiers struct {
	Bucket
	store *Store // Nil if there is none.
	cache *cache
}

// OpenTiers returns local with the store at a gocloud.dev URL behind it, or with none. It does not reach the store.
func OpenTiers(ctx context.Context, local Bucket, address, cacheDir string, cacheBytes int64) (b *Tiers, err error) {
	if b = (&Tiers{Bucket: local}); address == "" {
		return b, nil
	}
	if b.store, err = OpenStore(ctx, address); err == nil {
		b.cache, err = newCache(cacheDir, cacheBytes)
	}
	return b, err
}

// HasStore reports whether files can move.
func (b *Tiers) HasStore() bool { return b.store != nil }

// Move puts a file in the store, and keeps here only its bytes from an offset on. Those who have it open are not affected.
func (b *Tiers) Move(ctx context.Context, name string, keep int64) error {
	f, err := b.Bucket.Open(ctx, name)
	if fault.KindOf(err) == fault.NotFound { // It has moved already.
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // It is only read.
	data := f.Bytes()
	o, err := b.stub(ctx, name)
	if fault.KindOf(err) == fault.NotFound {
		tag := strings.ToLower(rand.Text()[:tagSize])
		o.name = name + "." + tag
		err = b.Create(ctx, name+stubSuffix, func(w io.Writer) error {
			_, err := w.Write(data[keep/cachePage*cachePage:])
			_, failure := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(data))), tag...))
			return errors.Join(err, failure)
		})
	} else if err == nil {
		err = o.held.Close()
	}
	if err != nil {
		return err
	}
	err = b.store.Create(ctx, o.name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	if about, err := b.store.blobs.Attributes(ctx, o.name); err != nil || about.Size != int64(len(data)) {
		return errors.Join(fault.New(fault.Unavailable, "the cold bucket does not have all of %s after its upload", name), err)
	}
	return b.Bucket.Delete(ctx, name)
}

// stub returns where a file has moved to. The caller must close what is held.
func (b *Tiers) stub(ctx context.Context, name string) (origin, error) {
	f, err := b.Bucket.Open(ctx, name+stubSuffix)
	if err != nil {
		return origin{}, err
	}
	data := f.Bytes()
	if n := len(data) - stubEnd; n >= 0 {
		o := origin{b.store, name + "." + string(data[n+8:]), int64(binary.LittleEndian.Uint64(data[n:])), data[:n], f}
		if b.store == nil {
			return origin{}, errors.Join(fault.New(fault.Unavailable, "%s is in a cold bucket, which --cold-bucket must name", name), f.Close())
		} else if rest := o.remoteSize(); rest >= 0 && rest%cachePage == 0 {
			return o, nil
		}
	}
	return origin{}, errors.Join(fault.New(fault.Corrupt, "%s%s is damaged", name, stubSuffix), f.Close())
}

// Open implements [Bucket].
func (b *Tiers) Open(ctx context.Context, name string) (File, error) {
	f, missing := b.Bucket.Open(ctx, name)
	if fault.KindOf(missing) != fault.NotFound {
		return f, missing
	}
	o, err := b.stub(ctx, name)
	if fault.KindOf(err) == fault.NotFound {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	if f, err = b.cache.open(o, nil); err != nil {
		return nil, errors.Join(err, o.held.Close())
	}
	return f, nil
}

// List implements [Bucket].
func (b *Tiers) List(ctx context.Context, prefix string) ([]string, error) {
	names, err := b.Bucket.List(ctx, prefix)
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], stubSuffix)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Delete implements [Bucket].
func (b *Tiers) Delete(ctx context.Context, name string) error {
	o, err := b.stub(ctx, name)
	if err == nil {
		patient, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		if err = errors.Join(o.held.Close(), b.store.Delete(patient, o.name)); err == nil {
			err = b.Bucket.Delete(ctx, name+stubSuffix)
		}
	} else if fault.KindOf(err) == fault.NotFound {
		err = nil
	}
	return errors.Join(err, b.Bucket.Delete(ctx, name))
}
