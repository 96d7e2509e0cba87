package startree

import (
	"sync"

	"github.com/basalt-db/basalt/internal/vector"
)

// vocabulary numbers the values of each key across an index's trees. So a query evaluates its filters and groups over
// one dictionary a key, and a tree costs it no hashing. It only grows, and is replaced once most of it is unused.
type vocabulary struct {
	mu     sync.Mutex
	coders []*coder
	dicts  []*vector.Vector // Replaced, never changed.
}

func newVocabulary(keys int) *vocabulary {
	v := &vocabulary{dicts: make([]*vector.Vector, keys)}
	for k := range keys {
		v.coders, v.dicts[k] = append(v.coders, newCoder()), new(vector.Vector)
	}
	return v
}

// mapping is the numbers that a vocabulary gives to a tree's values.
type mapping struct {
	vocabulary *vocabulary
	codes      [][]uint32 // By key.
	size       int
}

func (t *Tree) mapTo(v *vocabulary) *mapping {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.mapping != nil && t.mapping.vocabulary == v {
		return t.mapping
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	m := &mapping{vocabulary: v, codes: make([][]uint32, len(t.values))}
	for k, values := range t.values {
		for _, x := range values {
			m.codes[k] = append(m.codes[k], v.coders[k].code(x))
		}
		m.size += len(values)
	}
	t.mapping = m
	return m
}

// dictionaries appends the values of each key, and returns how many there are in all.
func (v *vocabulary) dictionaries(dst []*vector.Vector) (_ []*vector.Vector, size int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for k, c := range v.coders {
		if size += len(c.values); v.dicts[k].N < len(c.values) {
			dict := new(vector.Vector)
			dict.Blank(len(c.values))
			for i, x := range c.values {
				dict.Set(i, x)
			}
			dict.Hoist()
			v.dicts[k] = dict
		}
	}
	return append(dst, v.dicts...), size
}
