package group

import (
	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// stringTable finds the numbers of strings.
type stringTable struct {
	index     index
	textBytes int

	scratch
	admitted vector.Vector
	known    []string
}

const (
	// Strings are read ahead, so many at a time, once a table has more than cachedStrings.
	lookahead     = 128
	cachedStrings = 1 << 12
)

// number finds or gives the number of each string, which is its row in distinct. If frozen, a new one is [Missing].
func (t *stringTable) number(texts []string, numbers []uint32, distinct *vector.Vector, frozen bool) {
	if frozen && t.index.count == 0 {
		window(numbers).clear()
		return
	}
	large := t.index.count > cachedStrings
	t.codes = vector.Resize(t.codes, len(texts))
	for i, text := range texts {
		if large && i%lookahead == 0 {
			kernel.Touch(texts[i:min(i+lookahead, len(texts))])
		}
		t.codes[i] = max(uint32(xxh3.HashStringSeed(text, seed)), 1)
	}
	k := keeper{next: uint32(distinct.N), differs: func(from, to int) int {
		for ; from < to; from += lookahead {
			some := numbers[from:min(from+lookahead, to)]
			t.known = append(t.known[:0], texts[from:][:len(some)]...)
			for i, number := range some {
				if number != Missing {
					t.known[i] = distinct.Texts[number]
				}
			}
			if large {
				kernel.Touch(t.known)
			}
			for i, text := range t.known {
				if text != texts[from+i] {
					return from + i
				}
			}
		}
		return to
	}}
	if !frozen {
		k.admit = func(rows []uint32) {
			t.admitted.Reset(value.String, len(rows))
			for _, text := range vector.Gather(t.admitted.Texts, texts, rows) {
				t.textBytes += len(text)
			}
			distinct.Append(&t.admitted)
		}
	}
	t.index.number(t.codes, numbers, &t.scratch, k)
}
