package bucket

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/basalt-db/basalt/internal/disk"
)

const (
	cachePage = 64 << 10
	// A longer run of pages is fetched by several requests at once.
	requestPages = 128
	mostRequests = 256
	// The system takes large writes for much less than the pieces that the network gives.
	writeSize = 1 << 20

	fetchTimeout  = 30 * time.Second
	fetchAttempts = 2
)

// Cached is a [File] in an object store, which is read by ranges into a sparse local file.
//
// Readers borrow its bytes, so no page can be taken from it while it is open. The cache makes room by asking the owner of
// the file that was used least lately to open it anew. The old copy goes when its last reader does.
type Cached interface {
	File
	// Prefetch starts to fetch a range, and does not wait.
	Prefetch(offset, n int64)
	// Touch notes a use.
	Touch()
	// OnEvict sets how to replace the file. That reports whether the file will now be closed.
	OnEvict(replace func() bool)
}

// cache bounds the disk that [Cached] files take, but for those that wait to be closed.
type cache struct {
	dir      string
	limit    int64
	requests chan struct{}
	clock    atomic.Int64

	mu       sync.Mutex
	files    map[*cachedFile]int64 // The bytes of each that is not being replaced.
	used     int64                 // Their sum.
	evicting bool
}

func newCache(dir string, limit int64) (*cache, error) {
	return &cache{dir: dir, limit: limit, requests: make(chan struct{}, mostRequests), files: map[*cachedFile]int64{}}, disk.MakeDir(dir)
}

// scratch returns a file with no name, so that a crash leaves nothing behind.
func (c *cache) scratch() (*os.File, error) {
	f, err := os.CreateTemp(c.dir, "")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (c *cache) charge(f *cachedFile, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, counted := c.files[f]; counted {
		c.files[f] += bytes
		c.used += bytes
	}
	if c.limit > 0 && c.used > c.limit && !c.evicting {
		c.evicting = true
		go c.evict()
	}
}

func (c *cache) forget(f *cachedFile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used -= c.files[f]
	delete(c.files, f)
}

// evict has files replaced until the rest fit. It asks each at most once; the next fetch starts it again.
func (c *cache) evict() {
	asked := map[*cachedFile]bool{}
	for f := c.victim(asked); f != nil; f = c.victim(asked) {
		if replace := f.replace.Load(); replace != nil && (*replace)() {
			c.forget(f)
		}
	}
}

func (c *cache) victim(asked map[*cachedFile]bool) (oldest *cachedFile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for f, bytes := range c.files {
		// What opening a file fetches would only be fetched again.
		if c.used > c.limit && !asked[f] && bytes > f.floor.Load() && (oldest == nil || f.used.Load() < oldest.used.Load()) {
			oldest = f
		}
	}
	asked[oldest], c.evicting = true, oldest != nil
	return oldest
}

// origin is where a cached file's pages come from.
type origin struct {
	store *Store
	name  string
	size  int64
	end   []byte // Its last bytes, from the start of a page, if they are at hand.
	held  File   // That has end.
}

func (o *origin) remoteSize() int64 { return o.size - int64(len(o.end)) }

type cachedFile struct {
	mapping
	origin
	cache   *cache
	local   *os.File
	used    atomic.Int64
	floor   atomic.Int64
	replace atomic.Pointer[func() bool]

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	pages []*download // Nil for a page that is neither here nor on its way.
}

// download is one run of pages.
type download struct {
	done chan struct{}
	err  error
}

// open returns a file that has no pages yet, or all of them if there is a copy, which it takes over.
func (c *cache) open(o origin, whole *os.File) (_ File, err error) {
	f := &cachedFile{origin: o, cache: c, local: whole, pages: make([]*download, (o.size+cachePage-1)/cachePage)}
	if whole == nil {
		if f.local, err = c.scratch(); err != nil {
			return nil, err
		}
		err = f.local.Truncate(o.size)
	}
	if err == nil {
		f.data, err = unix.Mmap(int(f.local.Fd()), 0, int(o.size), unix.PROT_READ, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(err, f.local.Close())
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.Touch()
	c.mu.Lock()
	c.files[f] = 0
	c.mu.Unlock()
	if whole != nil {
		d := &download{done: make(chan struct{})}
		close(d.done)
		f.pages = slices.Repeat([]*download{d}, len(f.pages))
		f.floor.Store(-1)
		c.charge(f, o.size)
	}
	return f, nil
}

func (f *cachedFile) Touch() { f.used.Store(f.cache.clock.Add(1)) }

func (f *cachedFile) OnEvict(replace func() bool) {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	f.floor.CompareAndSwap(0, f.cache.files[f])
	f.replace.Store(&replace)
}

func (f *cachedFile) Prefetch(offset, n int64) { f.start(offset, n) }

func (f *cachedFile) Fetch(offset, n int64) (err error) {
	for _, d := range f.start(offset, n) {
		<-d.done
		err = cmp.Or(err, d.err)
	}
	return err
}

// start requests each run of missing pages, and returns the downloads that bring the range.
func (f *cachedFile) start(offset, n int64) (needed []*download) {
	f.mu.Lock()
	defer f.mu.Unlock()
	end := min(int((offset+n+cachePage-1)/cachePage), len(f.pages))
	for page := int(max(offset, 0) / cachePage); page < end; page++ {
		if f.pages[page] == nil {
			d, first, last := &download{done: make(chan struct{})}, page, page
			for ; last < min(end, first+requestPages) && f.pages[last] == nil; last++ {
				f.pages[last] = d
			}
			f.running.Go(func() { f.bring(d, first, last) })
		}
		if len(needed) == 0 || needed[len(needed)-1] != f.pages[page] {
			needed = append(needed, f.pages[page])
		}
	}
	return needed
}

func (f *cachedFile) bring(d *download, first, last int) {
	defer close(d.done)
	from, to, remote := int64(first)*cachePage, min(int64(last)*cachePage, f.size), f.remoteSize()
	for attempt := 0; from < remote && attempt < fetchAttempts; attempt++ {
		if d.err = f.request(from, min(to, remote)); d.err == nil {
			break
		}
	}
	if at := max(from, remote); d.err == nil && at < to {
		_, d.err = f.local.WriteAt(f.end[at-remote:to-remote], at)
	}
	if d.err != nil { // The next reader tries again.
		f.mu.Lock()
		defer f.mu.Unlock()
		clear(f.pages[first:last])
		return
	}
	f.Touch()
	f.cache.charge(f, to-from)
}

func (f *cachedFile) request(from, to int64) error {
	select {
	case f.cache.requests <- struct{}{}:
		defer func() { <-f.cache.requests }()
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
	ctx, cancel := context.WithTimeout(f.ctx, fetchTimeout)
	defer cancel()
	r, err := f.store.blobs.NewRangeReader(ctx, f.name, from, to-from, nil)
	if err != nil {
		return named(f.name, err)
	}
	w := bufio.NewWriterSize(io.NewOffsetWriter(f.local, from), int(min(to-from, writeSize)))
	_, err = io.CopyN(w, r, to-from)
	return errors.Join(err, w.Flush(), r.Close())
}

func (f *cachedFile) Close() error {
	f.cancel()
	f.running.Wait()
	f.cache.forget(f)
	err := errors.Join(f.mapping.Close(), f.local.Close())
	if f.held != nil {
		err = errors.Join(err, f.held.Close())
	}
	return err
}
