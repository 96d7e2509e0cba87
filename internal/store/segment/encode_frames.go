package segment

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
)

const (
	// widestFramed leaves room in a frame's head for its base, which may be negative.
	widestFramed = 54
	// An array is framed if that pays on one frame in trialShare, and on at most mostTrials.
	trialShare, mostTrials = 8, 8
	// More strays than this would save little on a bitmap, which is quicker to read.
	mostStrays = 80
)

// framer builds the frames of one array.
type framer struct {
	frames []frame
	bytes  []byte
	width  uint // Of the array.

	numbers, rest [frameSize]int64
	bitmap        [frameWords]uint64
}

// packCodes stores numbers up to top as p, a part of a column of so many values. Frames take longer to read than a plain
// array does, so they must save a good part of it.
func packCodes[T uint32 | uint64](e *encoder, values int, p *packed, account *int64, numbers []T, top uint64) {
	p.Width = codeWidth(top)
	packFramed(e, values, p, account, numbers, (*framer).addCodes, max(1.5, float64(p.Width)/4))
}

// packOrder stores the positions of an index, which mostly ascend from one rank to the next.
func (e *encoder) packOrder(order []uint32, positions int) *packed {
	p := &packed{Width: widthOf(uint64(positions - 1))}
	packFramed(e, 0, p, &e.sizes.Index, order, (*framer).addGaps, float64(p.Width)/8)
	return p
}

// packCounts stores the first rank of each of a dictionary's entries, most of which have few values.
func (e *encoder) packCounts(p *packed, counts []uint32) {
	values := counts[len(counts)-1]
	p.Width = widthOf(uint64(values))
	packFramed(e, int(values), p, &e.sizes.Index, counts, (*framer).addGaps, float64(p.Width)/2)
	mark(e, p, counts, markStride)
}

// packFramed stores frames if they save so many bits a number, and otherwise a plain array.
func packFramed[T uint32 | uint64](e *encoder, values int, p *packed, account *int64, numbers []T, add func(*framer, []int64), saving float64) {
	f := &e.framer
	build := func(stride int) (count int) {
		f.frames, f.bytes, f.width = f.frames[:0], f.bytes[:0], p.Width
		for first := stride / 2 * frameSize; first < len(numbers); first += stride * frameSize {
			some := numbers[first:min(first+frameSize, len(numbers))]
			for i, n := range some {
				f.numbers[i%frameSize] = int64(n)
			}
			add(f, f.numbers[:len(some)])
			f.bytes = append(f.bytes, make([]byte, -len(f.bytes)&7)...)
			count += len(some)
		}
		return count
	}
	if whole := len(numbers) / frameSize; whole > 0 && p.Width <= widestFramed && saving < float64(p.Width) {
		tried := build(whole / min(whole/trialShare+1, mostTrials))
		if float64(8*len(f.bytes)) <= (float64(p.Width)-saving)*float64(tried) {
			build(1)
			f.begin(line, 0, 0, 0)
			e.putInSummary(&p.Frames, slices.Clone(kernel.Bytes(f.frames)))
			f.bytes = append(f.bytes, make([]byte, kernel.Padding)...)
			e.putFor(values, &p.Bits, account, f.bytes)
			return
		}
	}
	packPlain(e, values, p, account, numbers)
}

func packPlain[T uint32 | uint64](e *encoder, values int, p *packed, account *int64, numbers []T) {
	e.bytes = kernel.Pack(e.bytes[:0], numbers, p.Width)
	e.putFor(values, &p.Bits, account, e.bytes)
}

func (f *framer) begin(form int, base int64, width uint, slope uint32) {
	f.frames = append(f.frames, frame{base<<8 | int64(form)<<6 | int64(width), uint32(len(f.bytes)), slope})
}

func (f *framer) pack(numbers []int64, width uint) {
	if width > 0 {
		f.bytes = kernel.Pack(f.bytes, kernel.View[uint64](kernel.Bytes(numbers)), width)
		f.bytes = f.bytes[:len(f.bytes)-kernel.Padding]
	}
}

// addCodes adds a frame in the smaller of the forms that give any number at once.
func (f *framer) addCodes(numbers []int64) {
	lo, hi := kernel.MinMaxInt64(numbers)
	width, slope := widthOf(uint64(hi-lo)), uint32(0)
	if width > 1 && f.width <= 32 && f.addExceptions(numbers, len(numbers)*int(width)) {
		return
	}
	last := len(numbers) - 1
	if rise := numbers[last] - numbers[0]; width > 1 && width < 32 && 2*rise > hi-lo && rise*frameSize/int64(last) <= math.MaxUint32 {
		tilt, heights := uint32(rise*frameSize/int64(last)), f.rest[:len(numbers)]
		for i, n := range numbers {
			heights[i] = n - int64(kernel.Slope(uint32(i), tilt))
		}
		if least, most := kernel.MinMaxInt64(heights); widthOf(uint64(most-least)) < width {
			numbers, lo, width, slope = heights, least, widthOf(uint64(most-least)), tilt
		}
	}
	if f.begin(line, lo, width, slope); width > 0 {
		for i := range numbers {
			numbers[i] -= lo
		}
		f.pack(numbers, width)
	}
}

// addExceptions adds a frame of exceptions or strays if one number fills much of it, and it takes well under so many bits.
func (f *framer) addExceptions(numbers []int64, limit int) bool {
	usual, lead := int64(0), 0
	for i := 0; i < len(numbers); i += 31 { // A majority vote among a few.
		if lead == 0 {
			usual = numbers[i]
		}
		if lead--; numbers[i] == usual {
			lead += 2
		}
	}
	clear(f.bitmap[:])
	if kernel.RangeInt64(f.bitmap[:], numbers, usual, usual); kernel.Count(f.bitmap[:]) < len(numbers)/2 {
		return false
	}
	all, others := int64(0), f.rest[:0]
	for w, word := range f.bitmap[:(len(numbers)+63)/64] {
		word = ^word & (1<<(len(numbers)-64*w) - 1)
		for f.bitmap[w] = word; word != 0; word &= word - 1 {
			n := numbers[64*w+bits.TrailingZeros64(word)]
			all, others = all|n, append(others, n)
		}
	}
	width := widthOf(uint64(all))
	if min(frameSize, 16*len(others))+len(others)*int(width) > limit*3/4 {
		return false
	}
	if len(others) > mostStrays {
		f.begin(exceptions, usual, width, 0)
		f.bytes = append(f.bytes, kernel.Bytes(f.bitmap[:])...)
	} else {
		f.begin(strays, usual, width, uint32(len(others)))
		for place := range eachBit(f.bitmap[:]) {
			f.bytes = binary.LittleEndian.AppendUint16(f.bytes, uint16(place))
		}
	}
	f.pack(others, width)
	return true
}

// addGaps adds a frame of gaps, or a level line if they save little.
func (f *framer) addGaps(numbers []int64) {
	var runs [frameSize / runSize]gapRun
	start := len(f.bytes)
	f.begin(gaps, 0, 0, 0)
	f.bytes = append(f.bytes, kernel.Bytes(runs[:])...)
	for i := 0; i < len(numbers); i += runSize {
		runs[i/runSize] = f.addRun(numbers[i:min(i+runSize, len(numbers))], start)
	}
	if copy(f.bytes[start:], kernel.Bytes(runs[:])); 8*(len(f.bytes)-start) > len(numbers)*int(f.width-1) {
		f.frames, f.bytes = f.frames[:len(f.frames)-1], f.bytes[:start]
		f.begin(line, 0, f.width, 0)
		f.pack(numbers, f.width)
	}
}

func (f *framer) addRun(numbers []int64, start int) gapRun {
	run := gapRun{before: uint32(numbers[0] - 1), offset: uint16(len(f.bytes) - start)}
	var ofWidth [2][64]uint8 // Neighbours count apart, so that neither waits for the other.
	steps, mask, before, all := (*[runSize]int64)(f.rest[:]), int64(1)<<f.width-1, numbers[0]-1, int64(0)
	for i, n := range numbers {
		gap := (n - before - 1) & mask
		steps[i%runSize], before, all = gap, n, all|gap
		ofWidth[i%2][bits.Len32(uint32(gap))%64]++
	}
	clear(steps[len(numbers):])
	widest := widthOf(uint64(all))
	low, least, wider := widest, runSize*widest, uint(0)
	for width := widest; width > 0; width-- {
		wider += uint(ofWidth[0][width] + ofWidth[1][width])
		// Each gap with high bits is charged one more, for the time that it takes to read.
		if size := runSize*width + wider*(widest-width+2); size < least {
			low, least = width-1, size
		}
	}
	run.low, run.high = uint8(low), uint8(widest-low)
	if low == widest {
		f.pack(steps[:], low)
		return run
	}
	var flags [runSize / 64]uint64
	kernel.RangeInt64(flags[:], steps[:], 1<<low, math.MaxInt64)
	highs := f.rest[runSize:runSize]
	for i := range eachBit(flags[:]) {
		highs = append(highs, steps[i]>>low)
	}
	f.bytes = append(f.bytes, kernel.Bytes(flags[:])...)
	f.pack(steps[:], low)
	f.pack(highs, widest-low)
	return run
}
