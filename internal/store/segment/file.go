package segment

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/fault"
)

// File is the bytes of a sealed segment, wherever they are kept.
type File interface {
	// Bytes returns the whole file's address range, of which only fetched ranges may be read.
	Bytes() []byte
	// Fetch makes a range readable.
	Fetch(offset, n int64) error
}

// pageSize is the span of one checksum, and so the least that is fetched from an object store.
const pageSize = 4 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// file hands out the pages of a [File], each checked on first use.
type file struct {
	name      string
	source    File
	remote    remote // The same, if it is that.
	summary   int    // Where the small parts start that guide searches, which are fetched together.
	data      []byte
	body      int             // The bytes that pages cover.
	checksums []byte          // Four bytes a page.
	checked   []atomic.Uint64 // A bit a page.
	unchecked atomic.Int64
	maxWeight atomic.Int64 // Of its table; zero until it is asked for.
}

func (f *file) damaged(format string, args ...any) *fault.Error {
	return fault.New(fault.Corrupt, "segment %s is damaged: "+format, append([]any{f.name}, args...)...)
}

func (f *file) fetch(lo, hi int) []byte {
	if err := f.source.Fetch(int64(lo), int64(hi-lo)); err != nil {
		panic(fault.New(fault.Unavailable, "segment %s could not be read: %v", f.name, err))
	}
	return f.data[lo:hi]
}

func newFile(name string, source File) *file {
	f := &file{name: name, source: source, data: source.Bytes(), summary: math.MaxInt}
	f.remote, _ = source.(remote)
	return f
}

func (f *file) isChecked(page int) bool { return f.checked[page/64].Load()>>(page%64)&1 != 0 }

// nextUnchecked returns the first such page from one on, or at least end.
func (f *file) nextUnchecked(page, end int) int {
	for ; page < end; page = page&^63 + 64 {
		if unchecked := ^f.checked[page/64].Load() >> (page % 64); unchecked != 0 {
			return page + bits.TrailingZeros64(unchecked)
		}
	}
	return end
}

func pagesTo(offset int) int { return (offset + pageSize - 1) / pageSize }

// has reports whether a range has been checked.
func (f *file) has(lo, hi int) bool { return f.nextUnchecked(lo/pageSize, pagesTo(hi)) >= pagesTo(hi) }

// need fetches and checks a range, and reports whether any of it had to be.
func (f *file) need(lo, hi int) bool {
	end := pagesTo(hi)
	page := f.nextUnchecked(lo/pageSize, end)
	if page >= end {
		return false
	}
	if f.remote != nil && lo >= f.summary {
		f.remote.Prefetch(int64(f.summary), int64(f.body-f.summary))
	}
	f.fetch(page*pageSize, min(end*pageSize, f.body))
	for ; page < end; page = f.nextUnchecked(page+1, end) {
		data := f.data[page*pageSize : min((page+1)*pageSize, f.body)]
		if crc32.Checksum(data, castagnoli) != binary.LittleEndian.Uint32(f.checksums[4*page:]) {
			panic(f.damaged("wrong checksum in the page at byte %d", page*pageSize))
		}
		if bit := uint64(1) << (page % 64); f.checked[page/64].Or(bit)&bit == 0 {
			f.unchecked.Add(-1)
		}
	}
	return true
}

// Verify checks every page of a sealed table now, which also spares later queries that work.
func (t *Table) Verify() error {
	return fault.Guard(func() error {
		t.file.need(0, t.file.body)
		return nil
	})
}

// part is a range of a file, or for fresh rows plain memory.
type part struct {
	Offset int `json:"at"`
	Length int `json:"length"`

	file  *file
	data  []byte
	whole uint32 // Set, atomically, once all its pages are known to be checked.
}

func (p *part) bind(f *file) {
	if p.Length > 0 {
		p.file, p.data = f, f.data[:f.body:f.body][p.Offset:][:p.Length:p.Length]
	}
}

// lazy reports whether some page may not have been checked yet.
func (p *part) lazy() bool { return p.file != nil && atomic.LoadUint32(&p.whole) == 0 }

func (p *part) need(lo, hi int) {
	if p.lazy() && lo < hi {
		p.check(lo, hi)
	}
}

func (p *part) check(lo, hi int) {
	if p.file.need(p.Offset+lo, p.Offset+min(hi, p.Length)) && p.has() || lo == 0 && hi >= p.Length || p.file.unchecked.Load() == 0 {
		atomic.StoreUint32(&p.whole, 1)
	}
}

// has reports whether all of a part of a file has been checked.
func (p *part) has() bool { return p.file.has(p.Offset, p.Offset+p.Length) }

// expect checks a whole local part if so many scattered reads are coming that they would reach much of it anyway.
func (p *part) expect(reads int) {
	if reads > p.Length/pageSize/2 {
		p.needAll()
	}
}

func (p *part) needAll() { p.need(0, p.Length) }

func (p *part) bytes(lo, hi int) []byte {
	p.need(lo, hi)
	return p.data[lo:hi]
}
