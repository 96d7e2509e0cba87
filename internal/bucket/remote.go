package bucket

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/basalt-db/basalt/internal/disk"
)

const (
	cachePage    = 256 << 10
	fetchTimeout = time.Minute
)

// Remote is a [Store] whose files are read by ranges, into sparse local files that last while they are open.
type Remote struct {
	*Store
	cacheDir string
}

// OpenRemote returns the bucket at a gocloud.dev URL, once [CheckShared] has passed.
func OpenRemote(ctx context.Context, address, cacheDir string, _ int64) (*Remote, error) {
	store, err := OpenStore(ctx, address)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(disk.MakeDir(cacheDir), CheckShared(ctx, store)); err != nil {
		return nil, err
	}
	return &Remote{store, cacheDir}, nil
}

// Open implements [Bucket], and downloads nothing.
func (b *Remote) Open(ctx context.Context, name string) (File, error) {
	about, err := b.blobs.Attributes(ctx, name)
	if err != nil {
		return nil, named(name, err)
	} else if about.Size == 0 {
		return InMemory(nil), nil
	}
	cache, err := os.CreateTemp(b.cacheDir, "")
	if err != nil {
		return nil, err
	}
	f := &remoteFile{bucket: b, name: name, cache: cache, present: make([]bool, (about.Size+cachePage-1)/cachePage)}
	if err = errors.Join(os.Remove(cache.Name()), cache.Truncate(about.Size)); err == nil {
		f.data, err = unix.Mmap(int(cache.Fd()), 0, int(about.Size), unix.PROT_READ, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(err, cache.Close())
	}
	return f, nil
}

type remoteFile struct {
	mapping
	bucket *Remote
	name   string
	cache  *os.File

	mu      sync.Mutex
	present []bool // By page.
}

// Fetch downloads each run of missing pages with one request.
func (f *remoteFile) Fetch(offset, n int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for page := offset / cachePage; page*cachePage < offset+n; page++ {
		end := page
		for end*cachePage < offset+n && !f.present[end] {
			end++
		}
		if end > page {
			if err := f.download(page*cachePage, min(end*cachePage, int64(len(f.data)))); err != nil {
				return err
			}
		}
		for i := page; i < end; i++ {
			f.present[i] = true
		}
	}
	return nil
}

func (f *remoteFile) download(from, to int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	r, err := f.bucket.blobs.NewRangeReader(ctx, f.name, from, to-from, nil)
	if err != nil {
		return named(f.name, err)
	}
	_, err = io.CopyN(io.NewOffsetWriter(f.cache, from), r, to-from)
	return errors.Join(err, r.Close())
}

func (f *remoteFile) Close() error { return errors.Join(f.mapping.Close(), f.cache.Close()) }
