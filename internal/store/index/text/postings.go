package text

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/text"
)

// blockRows is the rows in each block of a term but the last.
const blockRows = 128

// block locates the postings of some rows, and bounds their scores. It is stored as it is in memory.
type block struct {
	last      uint32 // Row.
	data      uint32 // Where its gaps between rows start. Its counts, less one, follow them.
	positions uint32
	// shortest[i] is the least length of a row where the term occurs i+1 times, or for the last at least so often. With
	// most, that bounds the score under any statistics and parameters, which are not known until a query runs.
	shortest [4]uint16
	most     uint16

	gapBits, countBits, positionBits uint8
	_                                [3]byte
}

// bounds returns the most that a word can add to the score of a row in the block, for each count as in shortest.
func (b *block) bounds(s *text.Scorer, word int) (best [4]text.Score) {
	for i, length := range b.shortest {
		if count := uint32(i + 1); length != 0 {
			if i == len(b.shortest)-1 {
				count = uint32(b.most)
			}
			best[i] = s.Of(word, count, uint32(length))
		}
	}
	return best
}

// postings is where one word occurs in a segment.
type postings struct {
	rows   int
	blocks []block
	bits   []uint64 // For a common term, its rows again.
	term   int      // Its number in the dictionary, or -1.

	// The blocks' offsets count from these bases.
	data, positions         []byte
	dataBase, positionsBase uint32
}

// encoder appends the blocks of one term after another.
type encoder struct {
	lengths         []uint16
	blocks          []block
	data, positions []byte
	numbers         []uint32
}

func widthOf(numbers []uint32) uint8 { return uint8(bits.Len32(kernel.Max32(numbers))) }

func packedSize(n int, width uint8) int { return kernel.PackedSize(n, uint(width)) - kernel.Padding }

func pack(dst []byte, numbers []uint32) ([]byte, uint8) {
	width := widthOf(numbers)
	dst = kernel.Pack(dst, numbers, uint(width))
	return dst[:len(dst)-kernel.Padding], width
}

// add appends a term that occurs counts[i] times in rows[i], at the next so many positions if there are any.
func (e *encoder) add(rows, counts, positions []uint32) {
	next := uint32(0)
	for from := 0; from < len(rows); from += blockRows {
		to := min(from+blockRows, len(rows))
		b := block{last: rows[to-1], data: uint32(len(e.data)), positions: uint32(len(e.positions))}
		e.numbers = e.numbers[:0]
		for _, row := range rows[from:to] {
			e.numbers, next = append(e.numbers, row-next), row+1
		}
		e.data, b.gapBits = pack(e.data, e.numbers)
		total := 0
		for i, count := range counts[from:to] {
			e.numbers[i], total = count-1, total+int(count)
			shortest := &b.shortest[min(int(count), len(b.shortest))-1]
			*shortest = min(*shortest-1, e.lengths[rows[from+i]]-1) + 1 // Zero is none.
			b.most = max(b.most, uint16(min(count, text.MaxLength)))
		}
		e.data, b.countBits = pack(e.data, e.numbers)
		if len(positions) > 0 {
			e.positions, b.positionBits = pack(e.positions, positions[:total])
			positions = positions[total:]
		}
		e.blocks = append(e.blocks, b)
	}
}

func (e *encoder) size() int64 {
	return int64(cap(e.data) + cap(e.positions) + len(kernel.Bytes(e.blocks)))
}

// pad ends the data, which kernels read past.
func (e *encoder) pad() {
	e.data, e.positions = append(e.data, make([]byte, kernel.Padding)...), append(e.positions, make([]byte, kernel.Padding)...)
}

// end is the row of a cursor that has passed the last.
const end = math.MaxUint32

// cursor walks postings forwards. It decodes only the blocks that it stops in, and their counts only if asked.
type cursor struct {
	*postings
	block, at, n int  // The block that is decoded, the place in it and its rows.
	counted      bool // starts is decoded too.
	list         [blockRows]uint32
	starts       [blockRows + 1]uint32 // Of each row's positions.
	places       []uint32
	word, rank   int // For reach: a word of the bitmap, and the rows before it.
}

func (p *postings) cursor() *cursor { return &cursor{postings: p, block: -1} }

// load decodes a block, and returns its rows.
func (c *cursor) load(i int) []uint32 {
	b := &c.blocks[i]
	c.block, c.at, c.n, c.counted = i, 0, min(blockRows, c.rows-i*blockRows), false
	list, row := c.list[:c.n], uint32(end)
	kernel.Unpack32(list, c.data[b.data-c.dataBase:], 0, uint(b.gapBits))
	if i > 0 {
		row = c.blocks[i-1].last
	}
	for j, gap := range list {
		row += gap + 1
		list[j] = row
	}
	return list
}

// blockOf returns the first block, from the given one on, that reaches a row.
func (p *postings) blockOf(row uint32, from int) int {
	if from >= len(p.blocks) || p.blocks[from].last >= row {
		return from
	}
	step := 1
	for ; from+step < len(p.blocks) && p.blocks[from+step].last < row; step *= 2 {
		from += step
	}
	i, _ := slices.BinarySearchFunc(p.blocks[from:min(from+step, len(p.blocks))], row, func(b block, row uint32) int { return int(b.last) - int(row) })
	return from + i
}

// seek moves to the first row that is not before the given one, and returns it. It never moves back.
func (c *cursor) seek(row uint32) uint32 {
	if c.block < 0 || c.blocks[c.block].last < row {
		i := c.blockOf(row, c.block+1)
		if i == len(c.blocks) {
			return end
		}
		c.load(i)
	}
	at := c.at
	for at+8 < c.n && c.list[at+7] < row {
		at += 8
	}
	for c.list[at] < row {
		at++
	}
	c.at = at
	return c.list[at]
}

// has is seek for a caller that only asks whether the row is there.
func (c *cursor) has(row uint32) bool {
	if c.bits != nil {
		return c.bits[row/64]>>(row%64)&1 != 0
	}
	return c.seek(row) == row
}

// rewind starts again, on some postings.
func (c *cursor) rewind(p *postings) { c.postings, c.block, c.word, c.rank = p, -1, 0, 0 }

// reach moves to a row, if it is there. With a bitmap it finds the place by counting bits and decodes no rows, so a
// cursor that it has moved cannot seek.
func (c *cursor) reach(row uint32) bool {
	if c.bits == nil {
		return c.seek(row) == row
	}
	word := int(row / 64)
	upTo := c.bits[word] << (63 - row%64)
	if upTo>>63 == 0 {
		return false
	}
	rank := c.rank
	for _, passed := range c.bits[c.word:word] {
		rank += bits.OnesCount64(passed)
	}
	c.word, c.rank = word, rank
	rank += bits.OnesCount64(upTo) - 1
	if c.at = rank % blockRows; c.block != rank/blockRows {
		c.block, c.n, c.counted = rank/blockRows, min(blockRows, c.rows-rank+c.at), false
	}
	return true
}

func (c *cursor) counts() []byte {
	b := &c.blocks[c.block]
	return c.data[int(b.data-c.dataBase)+packedSize(c.n, b.gapBits):]
}

// count returns how often the word occurs in the present row.
func (c *cursor) count() uint32 {
	return uint32(kernel.At(c.counts(), c.at, uint(c.blocks[c.block].countBits))) + 1
}

func (c *cursor) findStarts() {
	ends, total := c.starts[1:c.n+1], uint32(0)
	kernel.Unpack32(ends, c.counts(), 0, uint(c.blocks[c.block].countBits))
	for i, count := range ends {
		total += count + 1
		ends[i] = total
	}
	c.counted = true
}

// whereBits is [cursor.where] as a bit for each position, or zero unless they are few and the block's all below 64.
func (c *cursor) whereBits() (set uint64) {
	b := &c.blocks[c.block]
	if b.positionBits > 6 {
		return 0
	}
	if !c.counted {
		c.findStarts()
	}
	first, width := uint(c.starts[c.at]), uint(b.positionBits)%8
	last := uint(c.starts[c.at+1]) - first - 1
	if last > 8 {
		return 0
	}
	packed, mask := binary.LittleEndian.Uint64(c.positions[uint(b.positions-c.positionsBase)+first*width/8:])>>(first*width%8), uint64(1)<<width-1
	at := func(i uint) uint64 { return 1 << (packed >> (i * width % 64) & mask % 64) }
	set = at(0) | at(last/2) | at((last+1)/2) | at(last) // Up to four need no branch.
	if last > 3 {
		for i := range last {
			set |= at(i)
		}
	}
	return set
}

// where returns its positions there, which are valid until the next call.
func (c *cursor) where() []uint32 {
	b := &c.blocks[c.block]
	if !c.counted {
		c.findStarts()
	}
	packed, places, width := c.positions[b.positions-c.positionsBase:], c.places[:0], uint(b.positionBits)%64
	for i := uint(c.starts[c.at]); i < uint(c.starts[c.at+1]); i++ {
		places = append(places, uint32(binary.LittleEndian.Uint64(packed[i*width/8:])>>(i*width%8)&(1<<width-1)))
	}
	c.places = places
	return places
}

// addTo sets the bit of each row.
func (p *postings) addTo(bitmap []uint64) {
	if p.bits != nil {
		kernel.Or(bitmap, p.bits)
		return
	}
	c := cursor{postings: p}
	for i := range p.blocks {
		index.Rows{List: c.load(i)}.AddTo(bitmap)
	}
}

// ranks numbers the set bits of a bitmap.
type ranks struct {
	bitmap []uint64
	before []uint32 // Each word.
}

func newRanks(bitmap []uint64) ranks {
	r, total := ranks{bitmap, make([]uint32, len(bitmap))}, 0
	for i, word := range bitmap {
		r.before[i], total = uint32(total), total+bits.OnesCount64(word)
	}
	return r
}

func (r ranks) of(row uint32) int {
	return int(r.before[row/64]) + bits.OnesCount64(r.bitmap[row/64]&(1<<(row%64)-1))
}
