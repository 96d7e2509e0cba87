package group

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// Missing is the number of a key that a [Table.Finder] does not hold, and of a dictionary entry not yet looked up.
const Missing = kernel.Missing

// seed keeps data from being chosen to collide.
var seed = rand.Uint64()

// scratch is one goroutine's room for a batch.
type scratch struct {
	codes, places, rows, fresh []uint32
	bitmap                     []uint64
}

// missing returns the rows whose number is [Missing].
func (s *scratch) missing(numbers []uint32) []uint32 {
	if kernel.Max32(numbers) != Missing {
		return nil
	}
	s.bitmap = vector.Resize(s.bitmap, (len(numbers)+63)/64)
	s.rows = vector.Resize(s.rows, 64*len(s.bitmap))
	kernel.Range32(s.bitmap, numbers, Missing, Missing)
	return s.rows[:kernel.Select(s.rows, s.bitmap, 0)]
}

// firsts returns, for each number from first up to end, one of rows that has it. All of rows have such numbers.
func (s *scratch) firsts(numbers, rows []uint32, first, end uint32) []uint32 {
	if len(rows) == int(end-first) {
		return rows
	}
	s.fresh = vector.Resize(s.fresh, int(end-first))
	for _, row := range rows {
		s.fresh[numbers[row]-first] = row
	}
	return s.fresh
}

// index numbers keys by their hashes. Its owner keeps the keys. Rows are taken to be equal if their hashes are, and the
// keys are compared afterwards, all in one loop.
type index struct {
	slots kernel.Slots
	count int
}

// keeper is the owner of an index, with a batch of keys.
type keeper struct {
	next uint32 // The number of the next new key.
	// admit keeps the keys of some rows under the next numbers. It is nil if the index is only to be read.
	admit func(rows []uint32)
	// differs returns the first row in a range whose number is neither Missing nor its key's, or else the range's end.
	differs func(from, to int) int
}

func (x *index) number(hashes, numbers []uint32, s *scratch, k keeper) {
	if k.admit != nil {
		x.reserve(len(hashes))
	}
	s.places = vector.Resize(s.places, len(hashes))
	x.slots.Find(numbers, s.places, hashes)
	admit := func(rows []uint32) {
		x.count, k.next = x.count+len(rows), k.next+uint32(len(rows))
		k.admit(rows)
	}
	if k.admit != nil {
		if rows := s.missing(numbers); rows != nil {
			admit(s.firsts(numbers, rows, k.next, x.slots.Add(numbers, s.places, hashes, rows, k.next)))
		}
	}
	for row := k.differs(0, len(hashes)); row < len(hashes); row = k.differs(row+1, len(hashes)) {
		_, numbers[row] = x.slots.Search(hashes[row], func(number uint32) bool {
			numbers[row] = number
			return k.differs(row, row+1) > row
		})
		if numbers[row] == Missing && k.admit != nil {
			x.slots.Put(hashes[row], k.next)
			numbers[row], s.places[0] = k.next, uint32(row)
			admit(s.places[:1])
		}
	}
}

// reserve makes room for more keys. A table that fits the cache is kept emptier, and so quicker, than a large one.
func (x *index) reserve(coming int) {
	const cachedKeys, cachedSlots = 1 << 13, 1 << 17
	if need := 2*x.count + 2*min(x.count, cachedKeys) + coming + coming/4; need >= x.slots.Len() {
		old := x.slots
		if x.count > 0 && need < cachedSlots/2 { // Larger steps copy less.
			need *= 2
		}
		x.slots = kernel.NewSlots(min(bits.Len(uint(need)), 32))
		old.CopyTo(x.slots)
		old.Free()
	}
}

// put adds keys that are known to be new.
func (x *index) put(hashes, numbers []uint32) {
	x.reserve(len(hashes))
	for i, hash := range hashes {
		x.slots.Put(hash, numbers[i])
	}
	x.count += len(hashes)
}

func (x *index) clear() {
	x.slots.Clear()
	x.count = 0
}

func (x *index) bytes() int { return 8 * x.slots.Len() }

// differing is a [keeper]'s differs for one column of words.
func differing(kept, words []int64, numbers []uint32, from, to int) int {
	words, numbers = words[:to], numbers[:to]
	for from < to && int(numbers[from]) < len(kept) && kept[numbers[from]] == words[from] {
		from++
	}
	// Once a row is Missing, others may be too often for a branch.
	last := uint32(len(kept) - 1)
	for i := from; i < to && len(kept) > 0; i++ {
		if n := numbers[i]; (kept[min(n, last)]^words[i])&((int64(n)-Missing)>>63) != 0 {
			return i
		}
	}
	return to
}

// window numbers small codes: it is an array of the number of each, or [Missing].
type window []uint32

// windowLimit returns how many codes are worth a window, for a table of so many keys that is about to meet more.
func windowLimit(keys, coming int) int {
	const small, spread = 1 << 18, 16
	return min(min(small, 128*(keys+coming))+spread*keys, math.MaxInt32/4)
}

func newWindow(n int) window {
	w := window(kernel.Borrow[uint32](n))
	w.clear()
	return w
}

func (w window) clear() {
	if len(w) > 0 {
		w[0] = Missing
	}
	for done := 1; done < len(w); {
		done += copy(w[done:], w[:min(done, vector.Size)])
	}
}

// add gives the numbers from first on to the codes of the rows that are [Missing], and returns a row for each.
func (w window) add(codes, numbers []uint32, first int, s *scratch) []uint32 {
	rows, next := s.missing(numbers), uint32(first)
	for _, row := range rows {
		held := &w[codes[row]]
		number := min(*held, next)
		next -= uint32((int64(number) - int64(*held)) >> 63) // Whether a row repeats another is too hard to predict for a branch.
		*held, numbers[row] = number, number
	}
	return s.firsts(numbers, rows, uint32(first), next)
}
