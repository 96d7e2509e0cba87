package function

import (
	"math/bits"
	"math/rand/v2"
)

// shortList is the most constants that are searched in a line rather than by hash.
const shortList = 3

// wordSet is a list, and for a longer one a table with open addressing, in whose free slots is the list's first word.
type wordSet struct {
	list   []int64
	table  []int64
	factor uint64
	shift  int
}

func (s *wordSet) add(x int64) { s.list = append(s.list, x) }

func (s *wordSet) slot(x int64) int {
	h := uint64(x) * s.factor
	return int((h ^ h>>32) * s.factor >> (s.shift & 63))
}

// build leaves a small table nearly empty, so that a search mostly ends where it starts.
func (s *wordSet) build() {
	size := max(bits.Len(uint(len(s.list)))+1, min(bits.Len(uint(len(s.list)))+5, 12))
	s.table, s.factor, s.shift = make([]int64, 1<<size), rand.Uint64()|1, 64-size
	free := s.list[0]
	for i := range s.table {
		s.table[i] = free
	}
	for _, x := range s.list {
		at := s.slot(x)
		for s.table[at] != free && s.table[at] != x {
			at = (at + 1) & (len(s.table) - 1)
		}
		s.table[at] = x
	}
}

// test may be given out as the rows.
func (s *wordSet) test(out []truth, rows column[int64]) {
	if len(s.list) == 0 {
		clear(out)
		return
	}
	if last := len(s.list) - 1; last < shortList {
		a, b, c := s.list[0], s.list[last/2], s.list[last]
		for i := range out {
			x := rows.at(i)
			out[i] = truth(bit(x == a) | bit(x == b) | bit(x == c))
		}
		return
	}
	if s.table == nil {
		s.build()
	}
	table, free := s.table, s.list[0]
	for i := range out {
		x := rows.at(i)
		at := s.slot(x)
		for bit(table[at] != x)&bit(table[at] != free) != 0 {
			at = (at + 1) & (len(table) - 1)
		}
		out[i] = truthOf(table[at] == x)
	}
}

// textSet keeps short texts as words.
type textSet struct {
	short   wordSet
	long    map[string]struct{}
	lengths uint64 // Has a bit for the length of each long text, modulo 64.
}

const longText = 8

// textWord packs a short text with its length. It is -1 for a long one.
func textWord(s string) int64 {
	if len(s) >= longText {
		return -1
	}
	word := int64(len(s))
	for i := range len(s) {
		word = word<<8 | int64(s[i])
	}
	return word
}

func (s *textSet) add(x string) {
	if len(x) < longText {
		s.short.add(textWord(x))
		return
	}
	if s.long == nil {
		s.long = map[string]struct{}{}
	}
	s.long[x], s.lengths = struct{}{}, s.lengths|1<<(len(x)&63)
}

func (s *textSet) test(out []truth, rows column[string]) {
	words := recast[int64](out)
	for i := 0; i < len(words) && len(s.short.list) > 0; i++ {
		words[i] = textWord(rows.at(i))
	}
	s.short.test(out, column[int64]{words, -1})
	for i := 0; i < len(out) && s.long != nil; i++ {
		if x := rows.at(i); len(x) >= longText && s.lengths>>(len(x)&63)&1 != 0 {
			_, found := s.long[x]
			out[i] = truthOf(found)
		}
	}
}
