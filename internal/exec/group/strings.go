package group

import (
	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// stringTable finds the numbers of strings.
type stringTable struct {
	index index

	scratch
	some []string
}

// stringKeeper holds strings by number.
type stringKeeper interface {
	len() int
	at(number uint32) string
	// keep copies strings under the next numbers.
	keep(texts []string)
}

const (
	// Strings are read ahead, so many at a time, once a table has more than cachedStrings.
	lookahead     = 128
	cachedStrings = 1 << 12
)

// hashStrings returns hashes resized and filled. Strings that lie scattered are read ahead.
func hashStrings(hashes []uint32, texts []string, scattered bool) []uint32 {
	hashes = vector.Resize(hashes, len(texts))
	for i, text := range texts {
		if scattered && i%lookahead == 0 {
			kernel.Touch(texts[i:min(i+lookahead, len(texts))])
		}
		hashes[i] = max(uint32(xxh3.HashStringSeed(text, seed)), 1)
	}
	return hashes
}

func (t *stringTable) large() bool { return t.index.count > cachedStrings }

// number finds or gives the number of each string. If frozen, a new one is [Missing].
func (t *stringTable) number(texts []string, hashes, numbers []uint32, kept stringKeeper, frozen bool) {
	if len(texts) == 0 || frozen && t.index.count == 0 {
		window(numbers).clear()
		return
	}
	k := keeper{next: uint32(kept.len()), differs: func(from, to int) int {
		for ; from < to; from += lookahead {
			some := numbers[from:min(from+lookahead, to)]
			t.some = append(t.some[:0], texts[from:][:len(some)]...)
			for i, number := range some {
				if number != Missing {
					t.some[i] = kept.at(number)
				}
			}
			if t.large() {
				kernel.Touch(t.some)
			}
			for i, text := range t.some {
				if text != texts[from+i] {
					return from + i
				}
			}
		}
		return to
	}}
	if !frozen {
		k.admit = func(rows []uint32) {
			t.some = vector.Gather(t.some, texts, rows)
			kept.keep(t.some)
		}
	}
	t.index.number(hashes, numbers, &t.scratch, k)
}

// stringStore is a [stringKeeper] that holds no pointer for each string, so it costs the collector nothing to keep.
// A copy of it may be read while it grows.
type stringStore struct {
	chunks [][]byte
	free   int      // In the last chunk.
	size   int      // Of all.
	places []uint64 // A chunk, an offset and a length; the greatest length stands for the whole chunk.
}

const (
	chunkBits = 20
	chunkMask = 1<<chunkBits - 1
)

func (s *stringStore) len() int { return len(s.places) }

func (s *stringStore) bytes() int { return s.size + 8*cap(s.places) }

func (s *stringStore) at(number uint32) string {
	place := s.places[number]
	chunk := s.chunks[place>>(2*chunkBits)]
	if n := place & chunkMask; n < chunkMask {
		chunk = chunk[place>>chunkBits&chunkMask:][:n]
	}
	return value.Borrow(chunk)
}

func (s *stringStore) keep(texts []string) {
	s.places = vector.Room(s.places, len(texts))
	for _, text := range texts {
		if len(text) > s.free || s.chunks == nil {
			s.free = max(len(text), min(s.size+256, chunkMask))
			s.chunks, s.size = append(s.chunks, make([]byte, s.free)), s.size+s.free
		}
		last := len(s.chunks) - 1
		offset := len(s.chunks[last]) - s.free
		s.free -= copy(s.chunks[last][offset:], text)
		s.places = append(s.places, uint64(last)<<(2*chunkBits)|uint64(offset&chunkMask)<<chunkBits|uint64(min(len(text), chunkMask)))
	}
}
