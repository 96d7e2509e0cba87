package exec

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// minRadix is the fewest rows that are sorted by radix.
const minRadix = 96

// order compares and sorts rows by the terms of an ORDER BY.
type order struct {
	keys    []plan.SortKey
	words   []uint64
	scratch *kernel.SortScratch
}

func compareKey(key *plan.SortKey, a, b value.Value) int {
	order := value.Compare(a, b)
	if null := a.IsNull() || b.IsNull(); null && key.NullsFirst || !null && key.Desc {
		return -order
	}
	return order
}

// plain reports whether v is flat and of one kind.
func plain(v *vector.Vector) bool { return !v.Const && v.Dict == nil && v.Tags == nil }

// sortWord maps a word to a number in the order that the key asks for.
func sortWord(key *plan.SortKey, kind value.Kind, w int64) uint64 {
	if kind == value.Float {
		switch f := math.Float64frombits(uint64(w)); {
		case math.IsNaN(f):
			w = math.MaxInt64
		case w < 0:
			w = -(w & math.MaxInt64)
		}
	}
	if key.Desc {
		w = ^w
	}
	return uint64(w) ^ 1<<63
}

// before appends the rows whose keys come before the cutoff.
func (o *order) before(cutoff []value.Value, keys []*vector.Vector, rows []uint32) []uint32 {
	precedes := func(row int) bool {
		for i := range o.keys {
			if order := compareKey(&o.keys[i], keys[i].Value(row), cutoff[i]); order != 0 {
				return order < 0
			}
		}
		return false
	}
	if first := keys[0]; plain(first) && first.Kind.IsWord() && first.Kind == cutoff[0].Kind() {
		limit := sortWord(&o.keys[0], first.Kind, cutoff[0].Word())
		for row, w := range first.Words {
			if word := sortWord(&o.keys[0], first.Kind, w); word < limit || word == limit && precedes(row) {
				rows = append(rows, uint32(row))
			}
		}
		return rows
	}
	for row := range keys[0].N {
		if precedes(row) {
			rows = append(rows, uint32(row))
		}
	}
	return rows
}

// first reorders rows and returns the first n of them.
func (o *order) first(n int, rows []uint32, keys []*vector.Vector) []uint32 {
	o.sort(0, n, rows, keys)
	return rows[:min(n, len(rows))]
}

// sort puts the first n rows in place, by the keys from the k-th on.
func (o *order) sort(k, n int, rows []uint32, keys []*vector.Vector) {
	key, v := &o.keys[k], keys[k]
	if len(rows) < minRadix || !plain(v) || !v.Kind.IsWord() && v.Kind != value.String {
		slices.SortFunc(rows, func(a, b uint32) int {
			for i := k; i < len(keys); i++ {
				if order := compareKey(&o.keys[i], keys[i].Value(int(a)), keys[i].Value(int(b))); order != 0 {
					return order
				}
			}
			return 0
		})
		return
	}

	if o.scratch == nil {
		o.scratch = new(kernel.SortScratch)
	}
	if v.Kind == value.String {
		kernel.SortStrings(rows, func(row uint32) string { return v.Texts[row] }, o.scratch)
		if key.Desc {
			slices.Reverse(rows)
		}
	} else {
		o.words = vector.Resize(o.words, len(rows))
		for i, row := range rows {
			o.words[i] = sortWord(key, v.Kind, v.Words[row])
		}
		kernel.SortPairs(o.words, rows, o.scratch)
	}
	for start, end := 0, 0; k+1 < len(keys) && start < min(n, len(rows)); start = end {
		tied := v.Value(int(rows[start]))
		for end = start + 1; end < len(rows) && value.Compare(tied, v.Value(int(rows[end]))) == 0; {
			end++
		}
		if end-start > 1 {
			o.sort(k+1, n-start, rows[start:end], keys)
		}
	}
}
