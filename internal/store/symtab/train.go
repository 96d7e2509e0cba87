package symtab

import (
	"cmp"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
)

const (
	rounds = 8

	// A token is a piece of parsed text: a byte's value, or 256 plus the code of a longer symbol.
	tokens = 512

	// byteWeight favours one-byte symbols, because a byte without one costs two and slows decoding.
	byteWeight = 4
)

// Train builds a table that suits strings like the sample; about 32 KB is enough. Any table encodes any string.
//
// Each round parses the sample with the table so far, then keeps the tokens, and joins of neighbouring tokens, that
// cover the most text.
func Train(sample []string) *Table {
	tr := trainer{table: &Table{matcher: new(matcher)}, pairs: make([]uint32, tokens*tokens)}
	tr.table.matcher.reset()
	for round := range rounds {
		for _, s := range sample {
			tr.count(s, round < rounds-1)
		}
		tr.choose(tr.candidates())
	}
	return tr.table
}

type trainer struct {
	table *Table
	uses  [tokens]int
	pairs []uint32 // How often token b followed token a, at a*tokens+b.
	seen  []int    // The pairs that are not zero.
}

type candidate struct {
	symbol
	gain int
}

// count parses s and tallies its tokens, and its pairs of tokens if symbols may still grow.
func (tr *trainer) count(s string, grow bool) {
	previous := -1
	for i := uint(0); i < uint(len(s)); {
		found := tr.table.matcher.find(wordAt(s, i))
		token := int(s[i])
		if found.length() > 1 {
			token = 256 + int(found.code())
		}
		tr.uses[token]++
		if grow && previous >= 0 {
			pair := previous*tokens + token
			if tr.pairs[pair]++; tr.pairs[pair] == 1 {
				tr.seen = append(tr.seen, pair)
			}
		}
		previous = token
		i += found.length()
	}
}

func (tr *trainer) symbol(token int) symbol {
	if token < 256 {
		return symbol{uint64(token), 1}
	}
	word, length := tr.table.symbols.Get(uint8(token))
	return symbol{word, length}
}

// candidates turns the tallies into symbols, best first, and resets them.
func (tr *trainer) candidates() []candidate {
	gains := make(map[symbol]int)
	for token, uses := range tr.uses {
		if s := tr.symbol(token); uses > 0 && s.length == 1 {
			gains[s] += uses * byteWeight
		} else if uses > 0 {
			gains[s] += uses * s.length
		}
	}
	for _, pair := range tr.seen {
		a, b, uses := tr.symbol(pair/tokens), tr.symbol(pair%tokens), int(tr.pairs[pair])
		tr.pairs[pair] = 0
		if uses > 1 && a.length < kernel.MaxSymbol && a.word != 0 && b.word != 0 {
			joined := symbol{a.word | b.word<<(8*a.length), min(a.length+b.length, kernel.MaxSymbol)}
			gains[joined] += uses * joined.length
		}
	}
	clear(tr.uses[:])
	tr.seen = tr.seen[:0]

	all := make([]candidate, 0, len(gains))
	for s, gain := range gains {
		all = append(all, candidate{s, gain})
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.gain, a.gain), cmp.Compare(a.word, b.word))
	})
	return all
}

// choose refills the table with the best candidates that fit.
func (tr *trainer) choose(candidates []candidate) {
	t := tr.table
	*t = Table{matcher: t.matcher}
	t.matcher.reset()
	for _, c := range candidates {
		if t.count == maxSymbols {
			break
		}
		if t.matcher.add(c.symbol, t.count) {
			t.symbols.Set(uint8(t.count), c.word, c.length)
			t.count++
		}
	}
}
