// Package text is the text index: for each word of a field the rows that have it and where, or for each trigram just the
// rows. It serves TEXT_MATCH and BM25, or LIKE and regular expressions. docs/search.md describes the file.
package text

import (
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/text"
	"github.com/basalt-db/basalt/internal/value"
)

const kind = "text"

func init() {
	index.Register(index.Kind{Name: kind, Version: 1, Define: define, Build: build, Open: open})
}

// define leaves only the options that differ from the defaults.
func define(d *index.Definition) error {
	options := map[string]string{}
	for name, given := range d.Options {
		switch on, err := strconv.ParseBool(given); {
		case name == "language":
			var a text.Analysis
			if err := a.SetLanguage(given); err != nil {
				return err
			}
			options[name] = a.Language
		case name != "keep_accents" && name != "tokens" && name != "trigrams":
			return fault.New(fault.Invalid, "a text index has no option %.100q; it has language, keep_accents, tokens and trigrams", name)
		case err != nil:
			return fault.New(fault.Invalid, "%s must be true or false, not %.100q", name, given)
		case on:
			options[name] = "true"
		}
	}
	if d.Options = options; options["trigrams"] != "" && len(options) > 1 {
		return fault.New(fault.Invalid, "an index of trigrams takes no other option; make a second index for words")
	}
	return nil
}

func settingsOf(d *index.Definition) (a text.Analysis, trigrams bool) {
	o := d.Options
	return text.Analysis{Language: o["language"], KeepAccents: o["keep_accents"] != "", Tokens: o["tokens"] != ""}, o["trigrams"] != ""
}

// header locates the parts of a file.
type header struct {
	Texts  int64 `json:"texts"`  // Rows that have a token.
	Length int64 `json:"length"` // The sum of their lengths.

	Special   segment.Extent `json:"special"`
	Lengths   segment.Extent `json:"lengths"`
	Entries   segment.Extent `json:"entries"`
	Spellings segment.Extent `json:"spellings"`
	Blocks    segment.Extent `json:"blocks"`
	Bitmaps   segment.Extent `json:"bitmaps"`
	Data      segment.Extent `json:"data"`
	Positions segment.Extent `json:"positions"`
}

// entry is a term of the dictionary, stored as it is in memory. Each of its ranges ends where the next term's starts.
type entry struct{ spelling, block, bitmap, rows uint32 }

// reader is an open index.
type reader struct {
	header
	analysis text.Analysis
	trigrams bool
	rows     int
	terms    int

	// special has a bit for each row whose value is text. With trigrams, for each whose value is neither null nor a string.
	special, lengths, entries, spellings, blocks, bitmaps, data, positions *segment.SidePart

	census census
}

func open(f *index.File) (any, error) {
	r := &reader{rows: f.Table.Rows()}
	if err := f.Header(&r.header); err != nil {
		return nil, err
	}
	r.analysis, r.trigrams = settingsOf(&f.Definition)
	r.bind(f.Part)
	return r, nil
}

// bind finds the parts that the header names.
func (r *reader) bind(part func(segment.Extent) *segment.SidePart) {
	r.special, r.lengths, r.entries, r.spellings = part(r.Special), part(r.Lengths), part(r.Entries), part(r.Spellings)
	r.blocks, r.bitmaps, r.data, r.positions = part(r.Blocks), part(r.Bitmaps), part(r.Data), part(r.Positions)
	r.terms = r.Entries.Length/len(kernel.Bytes(make([]entry, 1))) - 1
}

// readerOf returns the index of a path that has trigrams or else the words of an analysis, or nil.
func readerOf(p index.Part, path value.Path, a text.Analysis, trigrams bool) (*index.Index, *reader) {
	for _, x := range p.Indexes {
		if r, ok := x.Reader.(*reader); ok && r.trigrams == trigrams && r.analysis == a && slices.Equal(x.Path, path) {
			return x, r
		}
	}
	return nil, nil
}

func (r *reader) spelling(term int) string {
	e := index.Range[entry](r.entries, term, term+2)
	return value.Borrow(r.spellings.Bytes(int(e[0].spelling), int(e[1].spelling)))
}

// first returns the first term that is not before s.
func (r *reader) first(s string) int {
	return sort.Search(r.terms, func(i int) bool { return r.spelling(i) >= s })
}

// past returns the first term after the given one that does not start with a prefix, as that one does.
func (r *reader) past(term int, prefix string) int {
	step := 1
	for ; term+step < r.terms && strings.HasPrefix(r.spelling(term+step), prefix); step *= 2 {
		term += step
	}
	return term + sort.Search(min(step, r.terms-term), func(i int) bool { return !strings.HasPrefix(r.spelling(term+i), prefix) })
}

// expand returns the terms that a word stands for.
func (r *reader) expand(w *text.Word) (terms []int) {
	if w.Edits == 0 {
		for i := r.first(w.Text); i < r.terms && w.Matches(r.spelling(i)); i++ {
			terms = append(terms, i)
		}
		return terms
	}
	for i := 0; i < r.terms; {
		spelling := r.spelling(i)
		near, hopeless := w.Near(spelling)
		if near {
			terms = append(terms, i)
		}
		if i++; hopeless > 0 {
			i = r.past(i-1, spelling[:hopeless])
		}
	}
	return terms
}

// postings reads a term. Its positions are left unread unless they are asked for.
func (r *reader) postings(term int, placed bool) *postings {
	e := index.Range[entry](r.entries, term, term+2)
	blocks := index.Range[block](r.blocks, int(e[0].block), int(e[1].block)+1)
	first, next := &blocks[0], &blocks[len(blocks)-1]
	p := &postings{rows: int(e[0].rows), term: term, blocks: blocks[:len(blocks)-1], dataBase: first.data, positionsBase: first.positions}
	p.data = r.data.Bytes(int(first.data), int(next.data)+kernel.Padding)
	if placed {
		p.positions = r.positions.Bytes(int(first.positions), int(next.positions)+kernel.Padding)
	}
	if e[1].bitmap > e[0].bitmap {
		p.bits = index.Range[uint64](r.bitmaps, int(e[0].bitmap), int(e[1].bitmap))
	}
	return p
}
