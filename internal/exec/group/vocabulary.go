package group

import (
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Vocabulary numbers the strings of one field for all its segments, and remembers the numbers of each dictionary's
// entries. Queries that share it group by small ints, and read and hash an entry only the first time that any of them
// meets it. It is safe for concurrent use.
type Vocabulary struct {
	grow func(bytes int) bool
	// private says that one query has it, so it may hold on to that query's dictionaries.
	private bool
	sealed  *vector.Vector

	mu      sync.Mutex
	table   stringTable
	strings stringStore
	known   map[vector.Lexicon]*translation
	held    int  // By known.
	full    bool // For good, so that a string never has two codings.
}

// translation is the numbers of a dictionary's entries.
type translation struct {
	sync.RWMutex
	numbers window
}

// Besides [Missing], until it is read, an entry may have one of these in place of a number.
const (
	unnumbered = Missing - 1 // It is no string, or came when the vocabulary was full.
	nullEntry  = Missing - 2
)

// NewVocabulary returns an empty vocabulary, which calls grow with its size and takes no new strings once refused.
// A private one is for a single query.
func NewVocabulary(private bool, grow func(bytes int) bool) *Vocabulary {
	return &Vocabulary{grow: grow, private: private, known: map[vector.Lexicon]*translation{}}
}

// Seal says that nothing more will be encoded, which lets strings be decoded as a dictionary's codes.
func (v *Vocabulary) Seal() {
	v.sealed = new(vector.Vector)
	v.sealed.Reset(value.String, v.strings.len())
	for i := range v.sealed.Texts {
		v.sealed.Texts[i] = v.strings.at(uint32(i))
	}
}

// translation returns that of a dictionary, or nil if it has none and too few rows are coming to repay one.
func (v *Vocabulary) translation(s *vector.Spelling) *translation {
	const entriesPerRow = 64
	v.mu.Lock()
	defer v.mu.Unlock()
	t, n := v.known[s.Lexicon], s.Lexicon.Len()
	if t == nil && (v.private || n <= entriesPerRow*s.Expected) && v.fits(4*n) {
		t, v.held = &translation{numbers: newWindow(n)}, v.held+4*n
		v.known[s.Lexicon] = t
	}
	return t
}

func (v *Vocabulary) fits(more int) bool {
	v.full = v.full || !v.grow(v.held+v.strings.bytes()+v.table.index.bytes()+more)
	return !v.full
}

// Coder is one goroutine's use of a vocabulary.
type Coder struct {
	*Vocabulary
	flat, coded vector.Vector
	scratch
	texts                    []string
	numbers, ofRows, entries []uint32
}

// Encode returns values that are equal just where those of from are, valid until the next call. A string becomes its
// number, if it has one, and anything else but null is put in an array, out of the numbers' way.
func (c *Coder) Encode(from *vector.Vector) *vector.Vector {
	if from.Dict != nil && c.private {
		spelling := from.Spelling()
		return c.EncodeSpelling(&spelling)
	}
	return c.encodeFlat(from.Flat(&c.flat))
}

// EncodeSpelling is [Coder.Encode] for a column that has not been read.
func (c *Coder) EncodeSpelling(s *vector.Spelling) *vector.Vector {
	if t := c.translation(s); t != nil {
		c.ofRows = vector.Resize(c.ofRows, len(s.Codes))
		t.RLock()
		kernel.Lookup32(c.ofRows, t.numbers, s.Codes)
		t.RUnlock()
		most := kernel.Max32(c.ofRows)
		if most == Missing {
			c.translate(t, s)
			most = kernel.Max32(c.ofRows)
		}
		if most != unnumbered {
			return c.ints(c.ofRows, most == nullEntry)
		}
	}
	s.Lexicon.Read(vector.Picks{N: len(s.Codes), At: s.Codes}, &c.flat)
	return c.encodeFlat(&c.flat)
}

// translate finds the numbers of the entries that a batch needs, or in one pass those of all if it soon would.
func (c *Coder) translate(t *translation, s *vector.Spelling) {
	t.Lock()
	defer t.Unlock()
	read := func(at vector.Picks) {
		s.Lexicon.Read(at, &c.flat)
		for i, number := range c.number(&c.flat) {
			t.numbers[at.Get(i)] = number
		}
	}
	kernel.Lookup32(c.ofRows, t.numbers, s.Codes)
	switch rows := c.missing(c.ofRows); {
	case len(rows) == 0:
	case s.Expected >= len(t.numbers):
		for first := 0; first < len(t.numbers); first += vector.Size {
			read(vector.Picks{First: first, N: min(vector.Size, len(t.numbers)-first)})
		}
	default:
		c.entries = vector.Gather(c.entries, s.Codes, rows)
		read(vector.Picks{N: len(rows), At: c.entries})
	}
	kernel.Lookup32(c.ofRows, t.numbers, s.Codes)
}

// number returns, for each row of a flat vector, its number, nullEntry or unnumbered.
func (c *Coder) number(from *vector.Vector) []uint32 {
	c.texts = c.texts[:0]
	for i := range from.N {
		if from.KindAt(i) == value.String {
			c.texts = append(c.texts, from.Texts[i])
		}
	}
	c.codes, c.numbers = hashStrings(c.codes, c.texts, false), vector.Resize(c.numbers, from.N)
	c.mu.Lock()
	c.table.number(c.texts, c.codes, c.numbers[:len(c.texts)], &c.strings, !c.fits(0))
	c.mu.Unlock()
	for i, left := from.N-1, len(c.texts); i >= 0; i-- {
		switch kind := from.KindAt(i); {
		case kind == value.String:
			left--
			c.numbers[i] = min(c.numbers[left], unnumbered)
		case kind.IsNull():
			c.numbers[i] = nullEntry
		default:
			c.numbers[i] = unnumbered
		}
	}
	return c.numbers
}

// ints returns numbers as a vector, in which any that are none are null.
func (c *Coder) ints(numbers []uint32, nulls bool) *vector.Vector {
	out := &c.coded
	out.Reset(value.Int, len(numbers))
	for i, number := range numbers {
		out.Words[i] = int64(number)
	}
	if nulls {
		out.Admit(value.Null)
		for i, number := range numbers {
			if number >= nullEntry {
				out.Tags[i], out.Words[i] = value.Null, 0
			}
		}
	}
	return out
}

func (c *Coder) encodeFlat(from *vector.Vector) *vector.Vector {
	numbers := c.number(from)
	most := kernel.Max32(numbers)
	out := c.ints(numbers, most >= nullEntry)
	for i := 0; i < len(numbers) && most == unnumbered; i++ {
		if x := from.Value(i); numbers[i] != unnumbered {
			continue
		} else if x.Kind() == value.String {
			out.Set(i, x)
		} else {
			out.Set(i, value.NewArray([]value.Value{x}))
		}
	}
	out.Hoist()
	return out
}

// Decode undoes [Coder.Encode].
func (c *Coder) Decode(from, out *vector.Vector) {
	c.mu.Lock()
	strings := c.strings
	c.mu.Unlock()
	from = from.Flat(&c.flat)
	if c.sealed != nil && from.Kind == value.Int && from.Tags == nil {
		out.SetCoded(c.sealed, from.N)
		kernel.Narrow(out.Codes, from.Words, 0, Missing)
		return
	}
	out.Reset(value.String, from.N)
	for i := range from.N {
		switch from.KindAt(i) {
		case value.Int:
			if out.Texts[i] = strings.at(uint32(from.Words[i])); out.Tags != nil {
				out.Tags[i] = value.String
			}
		case value.Array:
			out.Set(i, from.Value(i).Elems()[0])
		default:
			out.Set(i, from.Value(i))
		}
	}
	out.Hoist()
}
