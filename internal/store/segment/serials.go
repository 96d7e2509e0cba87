package segment

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// A series is UUIDs that differ only in their last 32 bits, as those do that are made by counting. A column's series ascend
// and are numbered through, so that it can store a UUID as a number that sorts as its text does.
type series struct {
	high, low uint64 // Of the first UUID.
	first     int64  // Its number.
}

// minSeries is the fewest values that a column has for each series.
const minSeries = 32

func (c *column) isSerial() bool { return c.Series.Length > 0 }

// series returns the column's series, and then one that has only the number after the last.
func (c *column) series() []series {
	c.Series.needAll()
	return kernel.View[series](c.Series.data)
}

func parseHalves(text string) (high, low uint64, ok bool) {
	id, ok := value.ParseUUID(text)
	return binary.BigEndian.Uint64(id[:]), binary.BigEndian.Uint64(id[8:]), ok
}

func (s series) compare(other series) int {
	return cmp.Or(cmp.Compare(s.high, other.high), cmp.Compare(s.low, other.low))
}

// writeSerials stores strings as numbers, if they are UUIDs of few series.
func (e *encoder) writeSerials(c *column, texts []string) bool {
	type extent struct {
		series
		last  uint64
		index int
	}
	var found []extent
	var current *extent
	known := map[[2]uint64]int{}
	e.words = vector.Resize(e.words, len(texts))
	for i, text := range texts {
		high, low, ok := parseHalves(text)
		if !ok {
			return false
		}
		if current == nil || high != current.high || (low^current.low)>>32 != 0 {
			key := [2]uint64{high, low >> 32}
			if _, ok := known[key]; !ok {
				if len(found) >= len(texts)/minSeries {
					return false
				}
				known[key], found = len(found), append(found, extent{series{high: high, low: low}, low, len(found)})
			}
			current = &found[known[key]]
		}
		current.low, current.last = min(current.low, low), max(current.last, low)
		e.words[i] = int64(current.index)<<32 | int64(uint32(low))
	}

	slices.SortFunc(found, func(a, b extent) int { return a.compare(b.series) })
	all, shifts := make([]series, len(found)+1), make([]int64, len(found))
	for i, s := range found {
		all[i].high, all[i].low, all[i+1].first = s.high, s.low, all[i].first+int64(s.last-s.low)+1
		shifts[s.index] = all[i].first - int64(uint32(s.low))
	}
	for i, word := range e.words {
		e.words[i] = shifts[word>>32] + int64(uint32(word))
	}
	c.UUID = true
	e.putFor(len(texts), &c.Series, &e.sizes.Columns, kernel.Bytes(all))
	e.writeWords(c, e.words)
	e.writeTextSketch(c, texts)
	return true
}

// seriesOf returns the series from that of a number on.
func seriesOf(all []series, number int64) []series {
	return all[sort.Search(len(all)-1, func(i int) bool { return all[i+1].first > number }):]
}

func (s *series) appendUUID(dst []byte, number int64) []byte {
	var id [uuidBytes]byte
	binary.BigEndian.PutUint64(id[:], s.high)
	binary.BigEndian.PutUint64(id[8:], s.low+uint64(number-s.first))
	return value.AppendUUID(dst, id)
}

// serial returns the UUID that a code in Numbers stands for.
func (c *column) serial(code uint64, a *arena) value.Value {
	number := c.Numbers.word(c.Kind, code)
	return a.keep(c.Kind, seriesOf(c.series(), number)[0].appendUUID(a.room(), number))
}

func (c *column) readSerials(at Slots, out *vector.Vector, s *scratch) {
	s.words = vector.Resize(s.words, at.N)
	c.Numbers.Codes.readWords(s.words, at, c.Numbers.Base, c.Numbers.Step)
	s.ends, out.Heap = vector.Resize(s.ends, at.N), vector.Resize(out.Heap, at.N*uuidText)[:0]
	all := c.series()
	from := all
	for i, number := range s.words {
		if number < from[0].first || number >= from[1].first {
			from = seriesOf(all, number)
		}
		out.Heap = from[0].appendUUID(out.Heap, number)
		s.ends[i] = uint32(len(out.Heap))
	}
	cutHeap(out, s.ends)
}

// findSerials is [Table.Find] for keys that are stored as numbers, which the column's own index finds.
func (c *column) findSerials(ids []string, found func(i int, row uint32)) {
	all, step := c.series(), uint64(c.Numbers.Step)
	for i, id := range ids {
		high, low, ok := parseHalves(id)
		if !ok || high < all[0].high || high > all[len(all)-2].high {
			continue
		}
		next := sort.Search(len(all)-1, func(i int) bool { return all[i].compare(series{high: high, low: low}) > 0 })
		if next == 0 {
			continue
		}
		s := all[next-1]
		number := uint64(s.first) + low - s.low // Numbers start from zero, so the codes have no base.
		if s.high != high || low-s.low >= uint64(all[next].first-s.first) || number%step != 0 {
			continue
		}
		if from, to := c.ranksOf(number/step, number/step); from < to {
			found(i, uint32(c.Index.position(from)))
		}
	}
}
