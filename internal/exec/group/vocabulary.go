package group

import (
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Vocabulary numbers the strings of one field for all its segments, and remembers the numbers of each dictionary's
// entries. Queries that share it group by small ints, and hash a dictionary's strings only the first time that any of
// them meets it. It is safe for concurrent use.
type Vocabulary struct {
	grow func(bytes int) bool
	// smallest is the fewest entries of a dictionary that is remembered.
	smallest int
	sealed   *vector.Vector

	mu      sync.Mutex
	table   stringTable
	strings vector.Vector
	known   map[*vector.Vector]func() *vector.Vector // By dictionary.
	held    int                                      // By known.
	full    bool                                     // For good, so that a string never has two codings.
}

// NewVocabulary returns an empty vocabulary, which calls grow with its size and takes no new strings once refused.
// It remembers the dictionaries that have at least smallest entries.
func NewVocabulary(smallest int, grow func(bytes int) bool) *Vocabulary {
	return &Vocabulary{grow: grow, smallest: smallest, known: map[*vector.Vector]func() *vector.Vector{}}
}

// Seal says that nothing more will be encoded, which lets strings be decoded as a dictionary's codes.
func (v *Vocabulary) Seal() { v.sealed = &v.strings }

// Coder is one goroutine's use of a vocabulary.
type Coder struct {
	*Vocabulary
	flat, coded vector.Vector
	texts       []string
	numbers     []uint32
}

// Encode returns values that are equal just where those of from are, valid until the next call. A string becomes its
// number, if it has one, and anything else but null is put in an array, out of the numbers' way.
func (c *Coder) Encode(from *vector.Vector) *vector.Vector {
	if from.Dict != nil && from.Dict.N >= c.smallest {
		c.coded.Take(c.dictionary(from.Dict), from.Codes)
	} else {
		c.encode(from.Flat(&c.flat), &c.coded)
	}
	c.coded.Hoist()
	return &c.coded
}

func (c *Coder) dictionary(entries *vector.Vector) *vector.Vector {
	c.mu.Lock()
	coded := c.known[entries]
	if coded == nil {
		coded = sync.OnceValue(func() *vector.Vector {
			all, some := new(vector.Vector), new(vector.Vector)
			var rows []uint32
			for first := 0; first < entries.N; first += vector.Size {
				rows = vector.Sequence(rows, first, min(vector.Size, entries.N-first))
				c.flat.Take(entries, rows)
				c.encode(&c.flat, some)
				all.Append(some)
			}
			return all
		})
		c.known[entries] = coded
		c.held += cap(entries.Heap) + 32*entries.N
	}
	c.mu.Unlock()
	return coded()
}

func (c *Coder) encode(from, out *vector.Vector) {
	c.texts = c.texts[:0]
	for i := range from.N {
		if from.KindAt(i) == value.String {
			c.texts = append(c.texts, from.Texts[i])
		}
	}
	c.numbers = vector.Resize(c.numbers, len(c.texts))
	c.mu.Lock()
	c.full = c.full || !c.grow(c.held+c.table.textBytes+16*cap(c.strings.Texts)+c.table.index.bytes())
	c.table.number(c.texts, c.numbers, &c.strings, c.full)
	c.mu.Unlock()

	out.Reset(value.Int, from.N)
	if len(c.texts) == from.N && kernel.Max32(c.numbers) != Missing {
		for i, number := range c.numbers {
			out.Words[i] = int64(number)
		}
		return
	}
	numbers := c.numbers
	for i := range from.N {
		x := from.Value(i)
		if x.Kind() == value.String {
			if numbers[0] != Missing {
				x = value.NewInt(int64(numbers[0]))
			}
			numbers = numbers[1:]
		} else if !x.IsNull() {
			x = value.NewArray([]value.Value{x})
		}
		out.Set(i, x)
	}
}

// Decode undoes [Coder.Encode].
func (c *Coder) Decode(from, out *vector.Vector) {
	c.mu.Lock()
	strings := c.strings.Texts
	c.mu.Unlock()
	from = from.Flat(&c.flat)
	if c.sealed != nil && from.Kind == value.Int && from.Tags == nil {
		out.SetCoded(c.sealed, from.N)
		kernel.Narrow(out.Codes, from.Words, 0, Missing)
		return
	}
	out.Reset(value.String, from.N)
	if from.Kind == value.Int && from.Tags == nil {
		for i, number := range from.Words {
			out.Texts[i] = strings[number]
		}
		return
	}
	for i := range from.N {
		switch x := from.Value(i); x.Kind() {
		case value.Int:
			out.Texts[i] = strings[x.Word()]
		case value.Array:
			out.Set(i, x.Elems()[0])
		default:
			out.Set(i, x)
		}
	}
	out.Hoist()
}
