package segment

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// A tail has no index, and evaluating filters over its rows would take many times as long as the rest of a selective query.
// So it is skimmed first, by comparing integers: words as they are, and strings by a digest. The rows that are left are
// candidates, on which the caller evaluates every filter.

const (
	// minSkimmed is the fewest rows that repay skimming.
	minSkimmed = 256
	// maxSkims is the most ranges in a term that are skimmed for, a pass each.
	maxSkims = 16
	// fewCandidates are not worth another pass.
	fewCandidates = 8
)

// skimmer is the memory for skimming: bitmaps of rows, and then of positions in a column.
type skimmer struct{ left, passed, dense, part []uint64 }

var skimmers = sync.Pool{New: func() any { return new(skimmer) }}

// skim adds a condition with the candidates among a tail's rows, if they are few.
func (f *Filter) skim(predicates []Predicate) {
	t := f.table
	if t.memo == nil || t.rows < minSkimmed || f.isEmpty() {
		return
	}
	s := skimmers.Get().(*skimmer)
	defer skimmers.Put(s)
	c, words := condition{count: t.rows, source: -1}, (t.rows+63)/64
	for i, p := range predicates {
		if len(p) == 0 || c.count <= fewCandidates {
			continue
		}
		s.passed = vector.Zeroed(s.passed, words)
		if slices.ContainsFunc(p, func(term Term) bool { return !s.mark(t, term) }) {
			continue
		}
		if c.source < 0 {
			c.source, s.left, s.passed = i, s.passed, s.left
		} else {
			kernel.And(s.left, s.passed)
		}
		c.count = kernel.Count(s.left)
	}
	if c.count <= t.rows/listShare {
		c.hits = make([]uint32, 0, c.count)
		for row := range eachBit(s.left) {
			c.hits = append(c.hits, uint32(row))
		}
		f.conditions = append(f.conditions, c)
	}
}

// mark adds to s.passed at least the rows that pass a term, or returns false.
func (s *skimmer) mark(t *Table, term Term) bool {
	n, arrays, rest := t.root.descend(term.Path)
	if len(rest) > 0 || term.NotNull || len(term.Ranges) > maxSkims || slices.ContainsFunc(term.Path, func(s value.Step) bool { return s.Index > 0 }) {
		return false
	}
	for _, c := range n.columns {
		if c.Kind == value.Null || c.Present.Count == 0 {
			continue
		}
		words := (c.Present.Count + 63) / 64
		s.dense, s.part = vector.Zeroed(s.dense, words), vector.Resize(s.part, words)
		for _, r := range term.Ranges {
			if !compareFresh(s.part, t, c, term, r) {
				return false
			}
			kernel.Or(s.dense, s.part)
		}
		if arrays == nil && c.Present.isPrefix() {
			kernel.Or(s.passed[:words], s.dense)
			continue
		}
		for position := range eachBit(s.dense) {
			slot := c.Present.slot(uint32(position))
			for _, holder := range slices.Backward(arrays) {
				lists := holder.column(value.Array)
				after, _ := slices.BinarySearch(lists.Offsets.fresh[:lists.Present.Count+1], slot+1)
				slot = lists.Present.slot(uint32(after - 1))
			}
			s.passed[slot/64] |= 1 << (slot % 64)
		}
	}
	return true
}

// compareFresh sets a bit for at least each value of a column that lies in one of a term's ranges, or returns false.
func compareFresh(dst []uint64, t *Table, c *column, term Term, r Range) bool {
	words, kind := c.words, c.Kind
	switch {
	case kind == value.String && term.Cast:
		words, kind = digests(t, c, term, instantOf), value.Timestamp
	case kind == value.String && r.Lo.Kind() == kind && r.isPoint():
		hash, _ := shortHash(r.Lo.Text())
		kernel.Range16(dst, digests(t, c, term, shortHash), hash, hash)
		return true
	case !kind.IsWord() || kind == value.Float || term.Cast && kind != value.Timestamp:
		return false
	}
	bounds := [2]int64{math.MinInt64, math.MaxInt64}
	for i, bound := range [2]value.Value{r.Lo, r.Hi} {
		if bound.Kind() == kind {
			bounds[i] = bound.Word()
		} else if bound.Kind() != value.Undefined {
			return false
		}
	}
	if len(words) < c.Present.Count || bounds[0] > bounds[1] {
		return false
	}
	kernel.RangeInt64(dst, words[:c.Present.Count], bounds[0], bounds[1])
	return true
}

func shortHash(text string) (uint16, bool) { return uint16(HashID(text)), true }

func instantOf(text string) (int64, bool) {
	micros, _, ok := value.ParseTimeText(text)
	return micros, ok
}

// digested is a number for each string of a growing column. The first query that meets a string works it out.
type digested[T any] struct {
	mu      sync.Mutex
	numbers []T
}

// digestKey names one in a table's memo.
type digestKey struct {
	path string
	cast bool
}

// digests returns the digest of each string in the column that a term is on, as far as the first that has none.
func digests[T any](t *Table, c *column, term Term, digest func(string) (T, bool)) []T {
	path := make([]byte, 0, 64)
	for _, step := range term.Path {
		path = append(binary.AppendVarint(binary.AppendVarint(path, int64(step.Index)), int64(len(step.Key))), step.Key...)
	}
	key := digestKey{string(path), term.Cast}
	kept, ok := t.memo.Load(key)
	if !ok {
		kept, _ = t.memo.LoadOrStore(key, new(digested[T]))
	}
	d := kept.(*digested[T])
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, at := len(d.numbers), c.Offsets.fresh; i < c.Present.Count; i++ {
		number, ok := digest(value.Borrow(c.Text.data[at[i]:at[i+1]]))
		if !ok {
			break
		}
		d.numbers = append(d.numbers, number)
	}
	return d.numbers[:min(len(d.numbers), c.Present.Count)]
}
