package group

import (
	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Hasher hashes rows of keys, for splitting them among tables. Its hashes hold only in this process.
type Hasher struct {
	hashes []uint32
	words  []int64
	flat   vector.Vector
}

// Hash returns a hash of each row, which is the same for equal rows. It is valid until the next call.
func (h *Hasher) Hash(keys []*vector.Vector) []uint32 {
	h.hashes = vector.Zeroed(h.hashes, keys[0].N)
	for _, key := range keys {
		key = key.Flat(&h.flat)
		words := key.Words // A null's is zero.
		if !key.Kind.IsWord() || key.Kind == value.Float {
			h.words = vector.Resize(h.words, key.N)
			words = h.words
			for i := range words {
				words[i] = wordOf(key, i)
			}
		}
		kernel.HashWords(h.hashes, words, ^seed) // Not the tables' seed, or each would use a fraction of its slots.
	}
	return h.hashes
}

func wordOf(key *vector.Vector, row int) int64 {
	switch kind := key.KindAt(row); {
	case kind == value.String:
		return int64(xxh3.HashStringSeed(key.Texts[row], seed))
	case kind.IsNull():
		return 0
	case kind.IsWord() && kind != value.Float:
		return key.Words[row]
	}
	if _, word, ok := asWord(key.Value(row)); ok {
		return word
	}
	return int64(value.Hash(key.Value(row)))
}
