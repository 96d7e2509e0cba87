package expr

import (
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// rowsPerRank is how many rows must have been compared, for each entry of two dictionaries, before those are sorted.
const rowsPerRank = 4

// ranking lets two coded columns of strings be compared as ints: by their entries' ranks in one order of them all.
type ranking struct {
	dicts [2]*vector.Vector
	ranks [2]*vector.Vector // Nil until enough rows have come.
	rows  int
	out   [2]vector.Vector
}

func codedStrings(v *vector.Vector) bool { return v.Dict != nil && v.Kind == value.String }

// replace puts ranks in the place of two vectors of coded strings, once that pays.
func (r *ranking) replace(pair []*vector.Vector) {
	if dicts := [2]*vector.Vector{pair[0].Dict, pair[1].Dict}; dicts != r.dicts {
		*r = ranking{dicts: dicts, out: r.out}
	}
	if r.ranks[0] == nil {
		if r.rows += pair[0].N; r.rows < rowsPerRank*(r.dicts[0].N+r.dicts[1].N) {
			return
		}
		r.rank()
	}
	for i, v := range pair {
		if pair[i] = &r.out[i]; r.ranks[i].Tags != nil {
			pair[i].Take(r.ranks[i], v.Codes)
			pair[i].Hoist()
		} else {
			pair[i].Reset(value.Int, v.N)
			kernel.Lookup64(pair[i].Words, r.ranks[i].Words, v.Codes)
		}
	}
}

func (r *ranking) rank() {
	first := r.dicts[0].N
	texts := make([]string, 0, first+r.dicts[1].N)
	for _, dict := range r.dicts {
		for entry := range dict.N {
			texts = append(texts, dict.Value(entry).Text())
		}
	}
	order, ranks := vector.Sequence(nil, 0, len(texts)), make([]int64, len(texts))
	kernel.SortStrings(order, func(i uint32) string { return texts[i] }, new(kernel.SortScratch))
	for i := 1; i < len(order); i++ {
		if ranks[order[i]] = ranks[order[i-1]]; texts[order[i]] != texts[order[i-1]] {
			ranks[order[i]]++
		}
	}
	for i, words := range [][]int64{ranks[:first], ranks[first:]} {
		r.ranks[i] = &vector.Vector{N: len(words), Kind: value.Int, Words: words}
		for entry, tag := range r.dicts[i].Tags {
			if tag.IsNull() {
				r.ranks[i].Set(entry, value.NewNull())
			}
		}
	}
}
