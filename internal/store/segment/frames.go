package segment

import (
	"math/bits"
	"slices"
	"sort"
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// A frame says how frameSize numbers of a [packed] array are stored. A number's place is its index in its frame.
type frame struct {
	head   int64  // From the top: base, 2 bits of form and 6 of width.
	offset uint32 // Of its bytes in Bits.
	slope  uint32 // Of a line. For strays, their number.
}

// The forms of a frame.
const (
	// line packs each number's height above the line that starts at base and has the slope.
	line = iota
	// exceptions has a bit for each number that is not base, and then packs those numbers.
	exceptions
	// strays has the place of each number that is not base, in 16 bits, and then packs those numbers.
	strays
	// gaps has a [gapRun] for each runSize numbers, and then their bytes.
	gaps
)

const (
	frameSize  = 1 << kernel.SlopeBits
	frameWords = frameSize / 64
	runSize    = 128

	// Fewer listed numbers of one frame than this are read one at a time.
	fewInFrame = 16
)

// A gapRun stores numbers by how far each lies past the one before, wrapping at the array's width. Every gap's low bits are
// packed. If some have high bits too, a bit for each gap comes first to say which, and those bits are packed last.
type gapRun struct {
	before    uint32
	offset    uint16 // In the frame's bytes.
	low, high uint8
}

func (f *frame) base() int64 { return f.head >> 8 }
func (f *frame) form() int   { return int(f.head >> 6 & 3) }
func (f *frame) width() uint { return uint(f.head & 63) }

func (p *packed) isFramed() bool { return p.Frames.Length > 0 }

// frames returns the frames, and then one that has only the offset of their end.
func (p *packed) frames() []frame {
	p.Frames.needAll()
	return kernel.View[frame](p.Frames.data)
}

// framedExtent is [packed.extent] for frames. The run may stick out of the array.
func (p *packed) framedExtent(first, end int) (lo, hi int) {
	frames := p.frames()
	if first, end = max(first, 0), min(end, (len(frames)-1)*frameSize); first >= end {
		return 0, 0
	}
	head, tail := &frames[first/frameSize], &frames[(end-1)/frameSize]
	lo, hi = int(head.offset), int(frames[(end-1)/frameSize+1].offset)
	if head.form() == line {
		lo += first % frameSize * int(head.width()) / 8
	}
	if tail.form() == line {
		hi = int(tail.offset) + (((end-1)%frameSize+1)*int(tail.width())+7)/8
	}
	return lo, hi
}

// loadFramed is [packed.load] for frames.
func (p *packed) loadFramed(frames []frame, i uint32) uint64 {
	f, place := &frames[i/frameSize], i%frameSize
	data := p.Bits.data[f.offset:]
	switch f.form() {
	case line:
		return uint64(f.base()) + uint64(kernel.Slope(place, f.slope)) + kernel.At(data, int(place), f.width())
	case exceptions:
		if data[place/8]>>(place%8)&1 == 0 {
			return uint64(f.base())
		}
		return kernel.At(data[8*frameWords:], bitsBefore(kernel.View[uint64](data), int(place)), f.width())
	case strays:
		if i, ok := slices.BinarySearch(kernel.View[uint16](data)[:f.slope], uint16(place)); ok {
			return kernel.At(data[2*f.slope:], i, f.width())
		}
		return uint64(f.base())
	}
	var run [runSize]uint32
	p.readGaps(run[:place%runSize+1], data, int(place/runSize))
	return uint64(run[place%runSize])
}

// others returns a bit for each number that is not the frame's base, perhaps in room, which must be clear, and those numbers.
func (f *frame) others(data []byte, room *[frameWords]uint64) (bitmap []uint64, numbers []byte) {
	if f.form() == exceptions {
		return kernel.View[uint64](data)[:frameWords], data[8*frameWords:]
	}
	for _, place := range kernel.View[uint16](data)[:f.slope] {
		room[place/64%frameWords] |= 1 << (place % 64)
	}
	return room[:], data[2*f.slope:]
}

func bitsBefore(bitmap []uint64, n int) int {
	count := kernel.Count(bitmap[:n/64])
	if n%64 != 0 {
		count += bits.OnesCount64(bitmap[n/64] << (-n & 63))
	}
	return count
}

// readGaps fills dst with the first numbers of one run of a frame.
func (p *packed) readGaps(dst []uint32, data []byte, index int) {
	run := kernel.View[gapRun](data)[index]
	low, high := uint(run.low), uint(run.high)
	if data = data[run.offset:]; high == 0 {
		kernel.Unpack32(dst, data, 0, low)
	} else {
		kernel.Unpack32(dst, data[runSize/8:], 0, low)
		highs, taken := data[runSize/8*(1+low):], 0
		for w, word := range kernel.View[uint64](data)[:(len(dst)+63)/64] {
			for word &= 1<<(len(dst)-64*w) - 1; word != 0; word &= word - 1 {
				dst[64*w+bits.TrailingZeros64(word)] |= uint32(kernel.At(highs, taken, high)) << (low % 32)
				taken++
			}
		}
	}
	kernel.AddGaps(dst, run.before, 1<<p.Width-1)
}

// frameRoom is the memory for one read of frames.
type frameRoom struct {
	dense, places [frameSize]uint32                    // Loads near the end of dense must not reach an untouched page, which is very slow.
	whole, narrow [frameSize + kernel.Padding/4]uint32 // These serve as packed arrays.
}

var (
	frameRooms = sync.Pool{New: func() any { return new(frameRoom) }}
	allPlaces  = vector.Sequence(nil, 0, frameSize)
)

// nextStretch returns how many of the first picks are best read together. If they lie in one frame it returns that and
// their places, and otherwise nil.
func (r *frameRoom) nextStretch(frames []frame, at Slots) (f *frame, places Slots) {
	if at.At == nil {
		place := at.First % frameSize
		return &frames[at.First/frameSize], Slots{First: place, N: min(at.N, frameSize-place)}
	}
	n, list := 0, at.At[:at.N]
	for n < len(list) && (n+fewInFrame > len(list) || (list[n]^list[n+fewInFrame-1]) >= frameSize) {
		n++
	}
	if n > 0 {
		return nil, Slots{N: n}
	}
	index := list[0] / frameSize
	if n = min(len(list), frameSize); list[n-1]/frameSize != index { // Most lists ascend.
		n = max(sort.Search(n, func(i int) bool { return list[i]/frameSize != index }), fewInFrame)
	}
	kernel.AddSlope(r.places[:n], list, list, -index*frameSize, 0)
	if f = &frames[index]; kernel.Max32(r.places[:n]) >= frameSize {
		return nil, Slots{N: n}
	}
	return f, listed(r.places[:n])
}

func (p *packed) readFramed(dst []uint32, at Slots) {
	frames, room := p.frames(), frameRooms.Get().(*frameRoom)
	for at.N > 0 {
		f, places := room.nextStretch(frames, at)
		if f != nil {
			p.readFrame(dst[:places.N], f, places, uint32(f.base()), room)
		} else {
			for i, index := range at.At[:places.N] {
				dst[i] = uint32(p.loadFramed(frames, index))
			}
		}
		dst, at = dst[places.N:], at.Slice(places.N, at.N)
	}
	frameRooms.Put(room)
}

func (p *packed) readFramedWords(dst []int64, at Slots, base, step int64) {
	frames, room := p.frames(), frameRooms.Get().(*frameRoom)
	for at.N > 0 {
		f, places := room.nextStretch(frames, at)
		switch words := dst[:places.N]; {
		case f == nil:
			for i, index := range at.At[:places.N] {
				words[i] = base + step*int64(p.loadFramed(frames, index))
			}
		case f.form() == line && f.slope == 0:
			unpackWords(words, p.Bits.data[f.offset:], places, f.width(), base+step*f.base(), step)
		default: // What is added to a frame's base fits 32 bits.
			start := int64(0)
			if f.form() == line {
				start = f.base()
			}
			p.readFrame(room.narrow[:places.N], f, places, uint32(f.base()-start), room)
			kernel.Unpack64(words, kernel.Bytes(room.narrow[:]), 0, 32, base+step*start, step)
		}
		dst, at = dst[places.N:], at.Slice(places.N, at.N)
	}
	frameRooms.Put(room)
}

// readFrame fills dst with the numbers at some places of a frame, as if it had the given base.
func (p *packed) readFrame(dst []uint32, f *frame, at Slots, base uint32, room *frameRoom) {
	switch data := p.Bits.data[f.offset:]; {
	case f.form() == line:
		if unpack(dst, data, at, f.width()); at.At == nil {
			at.At = allPlaces[at.First:]
		}
		kernel.AddSlope(dst, dst, at.At, base, f.slope)
	case at.At != nil:
		whole := room.whole[:kernel.Max32(at.At)+1]
		if p.readFrame(whole, f, Slots{N: len(whole)}, base, room); 3*at.N > 2*len(whole) { // Only then is it quicker.
			kernel.Gather32(dst, kernel.Bytes(room.whole[:]), at.At, 32)
		} else {
			kernel.Lookup32(dst, whole, at.At)
		}
	case at.First%runSize != 0:
		skip := at.First % runSize
		p.readFrame(room.whole[:skip+at.N], f, Slots{First: at.First - skip, N: skip + at.N}, base, room)
		copy(dst, room.whole[skip:])
	case f.form() != gaps:
		bitmap, others := f.others(data, new([frameWords]uint64))
		dense := room.dense[:bitsBefore(bitmap[at.First/64:], at.N)]
		kernel.Unpack32(dense, others, bitsBefore(bitmap, at.First), f.width())
		kernel.Spread32(dst, bitmap[at.First/64:], dense, base)
	default:
		for i := 0; i < at.N; i += runSize {
			p.readGaps(dst[i:min(i+runSize, at.N)], data, (at.First+i)/runSize)
		}
	}
}

// comparesInPlace reports whether [packed.within] takes the picked numbers.
func (p *packed) comparesInPlace(at Slots) bool {
	if at.At != nil || !p.isFramed() {
		return at.At == nil && (p.Width <= kernel.MaxNarrow || p.Width == 32)
	}
	f := &p.frames()[at.First/frameSize]
	return at.First%frameSize == 0 && at.N <= frameSize && f.width() <= kernel.MaxNarrow &&
		f.form() != gaps && (f.form() != line || f.slope == 0)
}

// within sets a bit of dst for each picked number that is from lo to hi.
func (p *packed) within(dst []uint64, at Slots, lo, hi uint64) {
	compare := func(dst []uint64, data []byte, at Slots, width uint, base uint64) {
		if top := base + 1<<width - 1; lo > top || hi < base {
			clear(dst)
		} else {
			kernel.RangePacked(dst, data, at.First, at.N, width, uint32(max(lo, base)-base), uint32(min(hi, top)-base))
		}
	}
	if p.need(at); !p.isFramed() {
		compare(dst, p.Bits.data, at, p.Width, 0)
		return
	}
	f := &p.frames()[at.First/frameSize]
	data, base := p.Bits.data[f.offset:], uint64(f.base())
	if f.form() == line {
		compare(dst, data, Slots{N: at.N}, f.width(), base)
		return
	}
	var dense [frameWords]uint64
	bitmap, others := f.others(data, new([frameWords]uint64))
	bitmap = bitmap[:len(dst)]
	compare(dense[:], others, Slots{N: bitsBefore(bitmap, at.N)}, f.width(), 0)
	if kernel.Deposit(dst, bitmap, dense[:]); lo <= base && base <= hi {
		for i, word := range bitmap {
			dst[i] |= ^word
		}
		dst[len(dst)-1] &= 1<<(at.N-64*(len(dst)-1)) - 1
	}
}
