package segment

import (
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// packed is an array of unsigned numbers of up to Width bits. Without Frames, each takes just so many.
type packed struct {
	Bits   part   `json:"bits"`
	Width  uint   `json:"width"`
	Frames part   `json:"frames,omitzero"` // In the summary.
	Marks  *marks `json:"marks,omitzero"`
}

// extent returns the bytes that hold the numbers from first up to end.
func (p *packed) extent(first, end int) (lo, hi int) {
	if p.isFramed() {
		return p.framedExtent(first, end)
	}
	return first * int(p.Width) / 8, (end*int(p.Width) + 7) / 8
}

func (p *packed) needRun(first, n int) {
	if lo, hi := p.extent(first, first+n); lo < hi {
		p.Bits.need(lo, hi)
	}
}

func (p *packed) need(at Slots) {
	switch part := &p.Bits; {
	case !part.lazy():
	case at.At == nil:
		p.needRun(at.First, at.N)
	case part.distant():
		for _, page := range p.request(at, 0) {
			part.check(int(page)*pageSize-part.Offset, int(page+1)*pageSize-part.Offset)
		}
	default:
		if part.expect(at.N); part.lazy() {
			for _, i := range at.At {
				p.needRun(int(i), 1)
			}
		}
	}
}

func (p *packed) at(i int) uint64 {
	if p.Bits.lazy() {
		p.needRun(i, 1)
	}
	return p.load(i)
}

// load is at, for a number whose bytes have been asked for.
func (p *packed) load(i int) uint64 {
	if p.isFramed() {
		return p.loadFramed(p.frames(), uint32(i))
	}
	return kernel.At(p.Bits.data, i, p.Width)
}

// read returns dst resized and filled with the picked numbers, which must fit 32 bits.
func (p *packed) read(dst []uint32, at Slots) []uint32 {
	p.need(at)
	if dst = vector.Resize(dst, at.N); p.isFramed() {
		p.readFramed(dst, at)
	} else {
		unpack(dst, p.Bits.data, at, p.Width)
	}
	return dst
}

// readWords fills dst with base plus step times each picked number.
func (p *packed) readWords(dst []int64, at Slots, base, step int64) {
	if p.need(at); p.isFramed() {
		p.readFramedWords(dst, at, base, step)
	} else {
		unpackWords(dst, p.Bits.data, at, p.Width, base, step)
	}
}

func unpack(dst []uint32, data []byte, at Slots, width uint) {
	if at.At != nil {
		kernel.Gather32(dst, data, at.At, width)
	} else {
		kernel.Unpack32(dst, data, at.First, width)
	}
}

func unpackWords(dst []int64, data []byte, at Slots, width uint, base, step int64) {
	if at.At != nil {
		kernel.Gather64(dst, data, at.At, width, base, step)
	} else {
		kernel.Unpack64(dst, data, at.First, width, base, step)
	}
}
