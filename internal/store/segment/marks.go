package segment

import (
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
)

// marks are the numbers at even strides in a packed array that ascends, and its last. They lie in the summary, and bound
// any search or any number of the array before a page of it is read.
type marks struct {
	Values packed `json:"values"`
	Stride int    `json:"stride"`
}

const (
	markStride = 256
	// A part that takes a byte for this many values of its column, or less, is put in the summary.
	summaryShare = 64
)

// mark gives marks to p, which holds the given numbers, unless they are few.
func mark[T uint32 | uint64](e *encoder, p *packed, numbers []T, stride int) {
	last := len(numbers) - 1
	if last <= stride {
		return
	}
	values := make([]T, 0, last/stride+2)
	for i := 0; i < last; i += stride {
		values = append(values, numbers[i])
	}
	p.Marks = &marks{Values: packed{Width: p.Width}, Stride: stride}
	e.putInSummary(&p.Marks.Values.Bits, kernel.Pack(nil, append(values, numbers[last]), p.Width))
}

// putFor stores data as p, a part of a column of so many values. If it is small beside them, p is set only at the end.
func (e *encoder) putFor(values int, p *part, account *int64, data []byte) {
	if len(data) <= values/summaryShare {
		e.putInSummary(p, slices.Clone(data))
	} else {
		*p = e.put(account, data)
	}
}

// packAscending is putFor for numbers that ascend, which it packs and marks.
func packAscending[T uint32 | uint64](e *encoder, values int, p *packed, account *int64, numbers []T, stride int) {
	packCodes(e, values, p, account, numbers, uint64(numbers[len(numbers)-1]))
	mark(e, p, numbers, stride)
}

// stretch returns where, among the n numbers of an ascending array, the first that reaches target is: from lo to hi,
// and probably near guess.
func (p *packed) stretch(n int, target uint64) (lo, hi, guess int) {
	m := p.Marks
	if m == nil {
		return 0, n, -1
	}
	count := (n-2)/m.Stride + 2
	switch i := m.Values.search(count, target); i {
	case 0:
		return 0, 0, 0
	case count:
		return n, n, n
	default:
		below, above := m.Values.at(i-1), m.Values.at(i)
		lo, hi = (i-1)*m.Stride+1, min(i*m.Stride, n-1)
		return lo, hi, lo + int(float64(target-below-1)/float64(above-below)*float64(hi-lo))
	}
}

// search returns the first of the n numbers of an ascending array that reaches target, or n.
func (p *packed) search(n int, target uint64) int {
	lo, hi, at := p.stretch(n, target)
	if lo < hi {
		p.needRun(lo, hi-lo)
	}
	// It gallops away from the guess, which saves cache misses, and halves once it has gone too far.
	for step := 2; lo < hi; step *= 2 {
		if at < lo || at >= hi {
			at, step = (lo+hi)/2, n
		}
		if p.load(at) >= target {
			hi, at = at, at-step
		} else {
			lo, at = at+1, at+step
		}
	}
	return lo
}

// bounds returns at most the number at first and at least that at last, in an array that ascends to limit. It reads only
// the summary.
func (p *packed) bounds(first, last, limit int) (least, most int) {
	switch m := p.Marks; {
	case p.Bits.inSummary():
		return int(p.at(first)), int(p.at(last))
	case m == nil:
		return 0, limit
	default:
		return int(m.Values.at(first / m.Stride)), int(m.Values.at((last + m.Stride - 1) / m.Stride))
	}
}

// putTexts stores a column's entries, given where each starts and the last ends.
func (e *encoder) putTexts(c *column, account *int64, text []byte, offsets []uint32) {
	e.putFor(c.Present.Count, &c.Text, account, text)
	c.Offsets.Sealed = new(packed)
	perPage := max(len(offsets)*pageSize/(len(text)+1), 1)
	packAscending(e, c.Present.Count, c.Offsets.Sealed, account, offsets, perPage)
}
