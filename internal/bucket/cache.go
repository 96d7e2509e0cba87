package bucket

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/basalt-db/basalt/internal/disk"
)

const (
	cachePage = 4 << 10
	// What is read without having been prefetched comes with its neighbours, in aligned runs of this many pages.
	nearPages = 16
	// A longer run of pages is fetched by several requests at once.
	requestPages = 2048
	mostRequests = 2048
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

	mu     sync.Mutex
	asked  []uint64    // A bit for each page that is here or on its way.
	coming []*download // Those on their way, in order.
}

// download is one run of pages.
type download struct {
	first, end int
	done       chan struct{}
	err        error
}

// open returns a file that has no pages yet, or all of them if there is a copy, which it takes over.
func (c *cache) open(o origin, whole *os.File) (_ File, err error) {
	f := &cachedFile{origin: o, cache: c, local: whole, asked: make([]uint64, (pagesTo(o.size)+63)/64)}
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
		f.note(0, pagesTo(o.size), true)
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

func pagesTo(offset int64) int { return int((offset + cachePage - 1) / cachePage) }

// pagesOf returns the pages of the file that hold a range.
func (f *cachedFile) pagesOf(offset, n int64) (first, end int) {
	return int(max(offset, 0) / cachePage), pagesTo(min(offset+n, f.size))
}

func (f *cachedFile) isAsked(page int) bool { return f.asked[page/64]>>(page%64)&1 != 0 }

func (f *cachedFile) note(first, end int, asked bool) {
	for page := first; page < end; page++ {
		if f.asked[page/64] &^= 1 << (page % 64); asked {
			f.asked[page/64] |= 1 << (page % 64)
		}
	}
}

func (f *cachedFile) Prefetch(offset, n int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.start(f.pagesOf(offset, n))
}

func (f *cachedFile) Fetch(offset, n int64) (err error) {
	first, end := f.pagesOf(offset, n)
	f.mu.Lock()
	for page := first; page < end; page++ {
		if !f.isAsked(page) {
			f.start(f.widen(page, end))
			break
		}
	}
	var needed []*download
	for i := f.comingFrom(first); i < len(f.coming) && f.coming[i].first < end; i++ {
		needed = append(needed, f.coming[i])
	}
	f.mu.Unlock()
	for _, d := range needed {
		<-d.done
		err = cmp.Or(err, d.err)
	}
	return err
}

// widen adds to some missing pages their neighbours, and as many pages after them as came without a gap before.
func (f *cachedFile) widen(first, end int) (int, int) {
	run := 0
	for run < min(first, requestPages/2) && f.isAsked(first-run-1) {
		run++
	}
	if run > 2*nearPages {
		end = max(end, first+run)
	}
	wider := first / nearPages * nearPages
	if remote := pagesTo(f.remoteSize()); first >= remote { // It must not need the store.
		wider = max(wider, remote)
	}
	return wider, min((end+nearPages-1)/nearPages*nearPages, pagesTo(f.size))
}

// comingFrom returns the place of the first download that has a page or a later one.
func (f *cachedFile) comingFrom(page int) int {
	return sort.Search(len(f.coming), func(i int) bool { return f.coming[i].end > page })
}

// start requests each run of missing pages. Those that the origin has at hand make a run of their own.
func (f *cachedFile) start(first, end int) {
	remote := pagesTo(f.remoteSize())
	for page := first; page < end; {
		if f.isAsked(page) {
			page++
			continue
		}
		d := &download{first: page, done: make(chan struct{})}
		for page++; page < min(end, d.first+requestPages) && page != remote && !f.isAsked(page); {
			page++
		}
		d.end = page
		f.note(d.first, d.end, true)
		f.coming = slices.Insert(f.coming, f.comingFrom(d.first), d)
		f.running.Go(func() { f.bring(d) })
	}
}

func (f *cachedFile) bring(d *download) {
	defer close(d.done)
	from, to := int64(d.first)*cachePage, min(int64(d.end)*cachePage, f.size)
	if remote := f.remoteSize(); from >= remote {
		_, d.err = f.local.WriteAt(f.end[from-remote:to-remote], from)
	} else {
		for range fetchAttempts {
			if d.err = f.request(from, to); d.err == nil {
				break
			}
		}
	}
	if d.err == nil {
		f.Touch()
		f.cache.charge(f, to-from)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	i := f.comingFrom(d.first)
	if f.coming = slices.Delete(f.coming, i, i+1); d.err != nil { // The next reader tries again.
		f.note(d.first, d.end, false)
	}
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
