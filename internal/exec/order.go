package exec

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// minNarrowed is how many times more rows than are wanted it takes for dropping most of them first to pay.
const minNarrowed = 8

// order compares and sorts rows by the terms of an ORDER BY.
type order struct {
	keys    []plan.SortKey
	words   []uint64
	texts   []string
	bits    []uint64
	near    []uint32
	flat    vector.Vector
	scratch kernel.SortScratch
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

// typed reports whether values of a kind are ordered as their words or their bytes are.
func typed(kind value.Kind) bool { return kind.IsWord() || kind == value.String }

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

// verdict is the rows that come before a value, and those that tie with it.
type verdict struct{ before, tied []uint32 }

func (v *verdict) add(row uint32, order int) {
	if order < 0 {
		v.before = append(v.before, row)
	} else if order == 0 {
		v.tied = append(v.tied, row)
	}
}

// judge compares each row of v with a value of the same key.
func (o *order) judge(key *plan.SortKey, v *vector.Vector, with value.Value, out *verdict) {
	out.before, out.tied = out.before[:0], out.tied[:0]
	if v = v.Flat(&o.flat); v.Kind != with.Kind() || !typed(v.Kind) {
		for row := range v.N {
			out.add(uint32(row), compareKey(key, v.Value(row), with))
		}
		return
	}
	null, sign, limit := compareKey(key, value.Value{}, with), 1, uint64(0)
	if key.Desc {
		sign = -1
	}
	if v.Kind != value.String {
		limit = sortWord(key, v.Kind, with.Word())
	}
	for _, row := range o.candidates(key, v, with) {
		switch {
		case v.Tags != nil && v.Tags[row] != v.Kind:
			out.add(row, null)
		case v.Kind == value.String:
			out.add(row, sign*strings.Compare(v.Texts[row], with.Text()))
		default:
			out.add(row, cmp.Compare(sortWord(key, v.Kind, v.Words[row]), limit))
		}
	}
}

// candidates returns rows of a flat vector, among which are all that do not come after a value of its kind.
func (o *order) candidates(key *plan.SortKey, v *vector.Vector, with value.Value) []uint32 {
	if v.Kind == value.String || v.Tags != nil && key.NullsFirst || v.Kind == value.Float && !(with.Float() > 0) {
		o.near = vector.Sequence(o.near, 0, v.N)
		return o.near
	}
	lo, hi := int64(math.MinInt64), with.Word() // The words of positive floats are in order, above all others.
	if key.Desc {
		lo, hi = hi, math.MaxInt64
	}
	n := (v.N + 63) / 64
	o.bits, o.near = vector.Resize(o.bits, 2*n), vector.Resize(o.near, 64*n)
	kernel.RangeInt64(o.bits, v.Words, lo, hi)
	if key.Desc && v.Kind == value.Float { // A NaN is the greatest even with its sign set.
		kernel.RangeInt64(o.bits[n:], v.Words, int64(math.Float64bits(math.Inf(-1)))+1, -1)
		kernel.Or(o.bits[:n], o.bits[n:])
	}
	return o.near[:kernel.Select(o.near, o.bits[:n], 0)]
}

// first reorders rows and returns the first n of them. It is quickest with flat keys.
func (o *order) first(n int, rows []uint32, keys []*vector.Vector) []uint32 {
	o.sort(0, n, rows, keys)
	return rows[:min(n, len(rows))]
}

// sort puts the first n rows in place, by the keys from the k-th on.
func (o *order) sort(k, n int, rows []uint32, keys []*vector.Vector) {
	if len(rows) < 2 || n <= 0 || k == len(keys) {
		return
	}
	key, v := &o.keys[k], keys[k]
	switch {
	case v.Const || v.Kind.IsNull():
		o.sort(k+1, n, rows, keys)
		return
	case v.Dict != nil || !typed(v.Kind):
		slices.SortFunc(rows, func(a, b uint32) int {
			for i := k; i < len(keys); i++ {
				if order := compareKey(&o.keys[i], keys[i].Value(int(a)), keys[i].Value(int(b))); order != 0 {
					return order
				}
			}
			return 0
		})
		return
	case v.Tags != nil:
		front := moveToFront(rows, func(i int) bool { return v.Tags[rows[i]].IsNull() == key.NullsFirst })
		if key.NullsFirst {
			o.sort(k+1, n, rows[:front], keys)
			rows, n = rows[front:], n-front
		} else {
			o.sort(k+1, n-front, rows[front:], keys)
			rows = rows[:front]
		}
		if n <= 0 {
			return
		}
	}
	rows = o.sortBy(key, v, n, rows)
	for start, end := 0, 0; k+1 < len(keys) && start < min(n, len(rows)); start = end {
		for end++; end < len(rows) && ties(key, v, rows[start], rows[end]); {
			end++
		}
		o.sort(k+1, n-start, rows[start:end], keys)
	}
}

func ties(key *plan.SortKey, v *vector.Vector, a, b uint32) bool {
	if v.Kind == value.String {
		return v.Texts[a] == v.Texts[b]
	}
	return sortWord(key, v.Kind, v.Words[a]) == sortWord(key, v.Kind, v.Words[b])
}

// sortBy sorts, by one typed key that is not null in them, at least the first n rows and all that tie with those. It
// returns the sorted ones.
func (o *order) sortBy(key *plan.SortKey, v *vector.Vector, n int, rows []uint32) []uint32 {
	many := len(rows)/minNarrowed >= n
	if v.Kind == value.String {
		if many {
			o.texts = vector.Gather(o.texts, v.Texts, rows)
			rows = narrow(rows, o.texts, n, key.Desc)
		}
		if kernel.SortStrings(rows, func(row uint32) string { return v.Texts[row] }, &o.scratch); key.Desc {
			slices.Reverse(rows)
		}
		return rows
	}
	if many {
		rows = narrow(rows, o.sortWords(key, v, rows), n, false)
	}
	kernel.SortPairs(o.sortWords(key, v, rows), rows, &o.scratch)
	return rows
}

func (o *order) sortWords(key *plan.SortKey, v *vector.Vector, rows []uint32) []uint64 {
	o.words = vector.Resize(o.words, len(rows))
	for i, row := range rows {
		o.words[i] = sortWord(key, v.Kind, v.Words[row])
	}
	return o.words
}

// narrow moves a few rows, among which are the first n and their ties, to the front, and returns them. It deals the keys
// into n piles: the best of each pile is at least as good as the worst of those.
func narrow[T uint64 | string](rows []uint32, keys []T, n int, desc bool) []uint32 {
	precedes := func(a, b T) bool { return !desc && a < b || desc && a > b }
	var bound T
	for pile := range n {
		best := keys[pile]
		for i := pile + n; i < len(keys); i += n {
			if precedes(keys[i], best) {
				best = keys[i]
			}
		}
		if pile == 0 || precedes(bound, best) {
			bound = best
		}
	}
	return rows[:moveToFront(rows, func(i int) bool { return !precedes(bound, keys[i]) })]
}

// moveToFront swaps the wanted rows to the front and counts them. It asks about each place once, before it changes it.
func moveToFront(rows []uint32, wanted func(i int) bool) (n int) {
	for i := range rows {
		if wanted(i) {
			rows[n], rows[i] = rows[i], rows[n]
			n++
		}
	}
	return n
}
