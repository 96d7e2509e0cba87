package segment

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// File is the bytes of a sealed segment, wherever they are kept.
type File interface {
	// Bytes returns the whole file's address range, of which only fetched ranges may be read.
	Bytes() []byte
	// Fetch makes a range readable.
	Fetch(offset, n int64) error
}

// pageSize is the span of one checksum.
const pageSize = 64 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// file hands out the pages of a [File], each checked on first use.
type file struct {
	name      string
	source    File
	remote    remote // The same, if it is that.
	summary   int    // Where the zones and sketches start, which are fetched together.
	data      []byte
	body      int    // The bytes that pages cover.
	checksums []byte // Four bytes a page.
	checked   []atomic.Bool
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

func (f *file) need(lo, hi int) {
	requested := f.remote == nil
	for page := lo / pageSize; page*pageSize < hi; page++ {
		if f.checked[page].Load() {
			continue
		}
		if !requested && lo >= f.summary {
			f.remote.Prefetch(int64(f.summary), int64(f.body-f.summary))
		} else if !requested {
			f.remote.Prefetch(int64(lo), int64(hi-lo))
		}
		requested = true
		data := f.fetch(page*pageSize, min((page+1)*pageSize, f.body))
		if crc32.Checksum(data, castagnoli) != binary.LittleEndian.Uint32(f.checksums[4*page:]) {
			panic(f.damaged("wrong checksum in the page at byte %d", page*pageSize))
		}
		if !f.checked[page].Swap(true) {
			f.unchecked.Add(-1)
		}
	}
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
	if p.lazy() {
		p.check(lo, hi)
	}
}

func (p *part) check(lo, hi int) {
	if p.file.remote != nil {
		p.readAhead(hi)
	}
	p.file.need(p.Offset+lo, p.Offset+min(hi, p.Length))
	if lo == 0 && hi >= p.Length || p.file.unchecked.Load() == 0 {
		atomic.StoreUint32(&p.whole, 1)
	}
}

// expect checks the whole part if so many scattered reads are coming that they would reach most of its pages anyway.
func (p *part) expect(reads int) {
	if reads > 2*p.Length/pageSize {
		p.needAll()
	}
}

func (p *part) needAll() { p.need(0, p.Length) }

func (p *part) bytes(lo, hi int) []byte {
	p.need(lo, hi)
	return p.data[lo:hi]
}

// packed is an array of unsigned numbers of Width bits each.
type packed struct {
	Bits  part `json:"bits"`
	Width uint `json:"width"`
}

func (p *packed) needRun(first, n int) {
	p.Bits.need(first*int(p.Width)/8, ((first+n)*int(p.Width)+7)/8)
}

func (p *packed) need(at Slots) {
	if at.At == nil {
		p.needRun(at.First, at.N)
	} else if p.Bits.expect(at.N); p.Bits.lazy() {
		p.request(at, 0)
		for _, i := range at.At {
			p.needRun(int(i), 1)
		}
	}
}

func (p *packed) at(i int) uint64 {
	if p.Bits.lazy() {
		p.needRun(i, 1)
	}
	return kernel.At(p.Bits.data, i, p.Width)
}

// read returns dst resized and filled with the picked numbers, which must fit 32 bits.
func (p *packed) read(dst []uint32, at Slots) []uint32 {
	p.need(at)
	dst = vector.Resize(dst, at.N)
	if at.At != nil {
		kernel.Gather32(dst, p.Bits.data, at.At, p.Width)
	} else {
		kernel.Unpack32(dst, p.Bits.data, at.First, p.Width)
	}
	return dst
}

// readWords fills dst with base plus step times each picked number.
func (p *packed) readWords(dst []int64, at Slots, base, step int64) {
	p.need(at)
	if at.At != nil {
		kernel.Gather64(dst, p.Bits.data, at.At, p.Width, base, step)
	} else {
		kernel.Unpack64(dst, p.Bits.data, at.First, p.Width, base, step)
	}
}

type number interface {
	uint8 | uint16 | uint32 | uint64 | int64 | [2]uint64
}

// view sees bytes as numbers. Files are little-endian, like every processor that Basalt is built for.
func view[T number](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(*new(T))))
}

func bytesOf[T number](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(*new(T))))
}
