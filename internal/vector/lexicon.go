package vector

// Lexicon is a dictionary that is read a part at a time, so that a large one passes through the cache and is never held
// whole. It is comparable and never changes, so results may be kept under it.
type Lexicon interface {
	// Len returns the number of entries.
	Len() int
	// Read sets out to at most [Size] entries, flat. A run of texts may come packed.
	Read(at Picks, out *Vector)
}

// Spelling is a column as the entries of a lexicon.
type Spelling struct {
	Lexicon Lexicon
	Codes   []uint32
	// Expected is about how many rows will come with this lexicon.
	Expected int

	// Backing is for whoever fills it.
	Backing any
}

// Speller is a [Source] that can give a column's codes without reading their dictionary.
type Speller interface {
	// Spell is like [Source.Fill]. It reports false if the column must be read.
	Spell(column int, rows []uint32, out *Spelling) bool
}

// Spell sets out to the codes of column i, or reports that the column must be read.
func (b *Batch) Spell(i int, out *Spelling) bool {
	speller, ok := b.source.(Speller)
	return ok && speller.Spell(i, b.sourceRows(), out)
}

// Spelling returns a coded vector as a spelling.
func (v *Vector) Spelling() Spelling {
	return Spelling{Lexicon: entries{v.Dict}, Codes: v.Codes, Expected: v.N}
}

// entries is a dictionary that is in memory.
type entries struct{ *Vector }

func (e entries) Len() int { return e.N }

func (e entries) Read(at Picks, out *Vector) {
	rows := at.At
	if rows == nil {
		rows = Sequence(out.Codes, at.First, at.N)
		out.Codes = rows
	}
	out.Take(e.Vector, rows)
	out.Hoist()
}
