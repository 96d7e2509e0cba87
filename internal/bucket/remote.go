package bucket

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
)

// mostWritten is how many files that were just created wait locally to be opened.
const mostWritten = 16

// Remote is a [Store] whose files are [Cached].
type Remote struct {
	*Store
	cache *cache

	mu      sync.Mutex
	written []written // The oldest first.
}

// written is the local copy of a file that this process created.
type written struct {
	name string
	copy *os.File
}

// OpenRemote returns the bucket at a gocloud.dev URL, once [CheckShared] has passed. Zero bytes is a cache of any size.
func OpenRemote(ctx context.Context, address, cacheDir string, cacheBytes int64) (*Remote, error) {
	store, err := OpenStore(ctx, address)
	if err != nil {
		return nil, err
	}
	cache, err := newCache(cacheDir, cacheBytes)
	if err = errors.Join(err, CheckShared(ctx, store)); err != nil {
		return nil, err
	}
	return &Remote{Store: store, cache: cache}, nil
}

// Create implements [Bucket]. It keeps a copy for an Open that follows at once.
func (b *Remote) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	local, err := b.cache.scratch()
	if err != nil {
		return err
	}
	closeIfAny(b.take(name))
	if err := b.Store.Create(ctx, name, func(w io.Writer) error { return write(io.MultiWriter(w, local)) }); err != nil {
		return errors.Join(err, local.Close())
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.written = append(b.written, written{name, local}); len(b.written) > mostWritten {
		closeIfAny(b.written[0].copy)
		b.written = slices.Delete(b.written, 0, 1)
	}
	return nil
}

func closeIfAny(f *os.File) {
	if f != nil {
		_ = f.Close() // Nobody wants what it holds.
	}
}

func (b *Remote) take(name string) (local *os.File) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.written, func(w written) bool { return w.name == name }); i >= 0 {
		local = b.written[i].copy
		b.written = slices.Delete(b.written, i, i+1)
	}
	return local
}

// Open implements [Bucket], and downloads nothing.
func (b *Remote) Open(ctx context.Context, name string) (File, error) {
	local := b.take(name)
	about, err := b.blobs.Attributes(ctx, name)
	if err != nil || about.Size == 0 {
		closeIfAny(local)
		return InMemory(nil), named(name, err)
	}
	return b.cache.open(origin{store: b.Store, name: name, size: about.Size}, local)
}

// Delete implements [Bucket].
func (b *Remote) Delete(ctx context.Context, name string) error {
	closeIfAny(b.take(name))
	return b.Store.Delete(ctx, name)
}
