package plan

import (
	"math/bits"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// maxUnique is the most documents that planning reads a field of, to see whether it is unique.
const maxUnique = 1 << 21

// uniquePath is a path at which a plan relies on every live document having a different int, or every one a different
// string. No schema promises that, so it is looked into again whenever the collection has changed.
type uniquePath struct {
	storedPath
	proven atomic.Pointer[[]tableState] // What it last held for.
}

// tableState identifies the live rows of a table, and does not keep them from being freed.
type tableState struct {
	table weak.Pointer[segment.Table]
	gone  weak.Pointer[dead.Set]
}

// unique reports whether a path is a [uniquePath], and makes the plan depend on that.
func (b *binder) unique(at storedPath) bool {
	p, c := &uniquePath{storedPath: at}, b.sources[at.source].Collection
	if c.Definition().Policy != nil || !p.holds(c) { // The plan must tell nothing of hidden rows.
		return false
	}
	b.uniques, b.bytes = append(b.uniques, p), b.bytes+nodeBytes+16*len(c.Tables())
	return true
}

func (p *uniquePath) holds(c Collection) bool {
	keyed, ok := c.(Keyed)
	if !ok {
		return false
	}
	tables, gone := c.Tables(), keyed.Dead()
	if gone == nil || p.path.String() == segment.IDField {
		return gone != nil
	}
	states := make([]tableState, len(tables))
	for i, t := range tables {
		states[i] = tableState{weak.Make(t), weak.Make(gone[i])}
	}
	if proven := p.proven.Load(); proven != nil && slices.Equal(*proven, states) {
		return true
	}
	if c.Documents() > maxUnique || slices.ContainsFunc(tables, (*segment.Table).Distant) {
		return false
	}
	if words, ok := p.fingerprints(tables, gone, int(c.Documents())); !ok || !allDifferent(words) {
		return false
	}
	p.proven.Store(&states)
	return true
}

// fingerprints returns each live row's int, or the hash of each one's string, or else false.
func (p *uniquePath) fingerprints(tables []*segment.Table, gone []*dead.Set, documents int) (words []int64, ok bool) {
	reader, kind := segment.Reader{Path: p.path}, value.Undefined
	var v vector.Vector
	var live []uint32
	words = make([]int64, 0, documents)
	for i, t := range tables {
		for first := 0; first < t.Rows(); first += vector.Size {
			rows := segment.Slots{First: first, N: min(vector.Size, t.Rows()-first)}
			if gone[i].Page(first/vector.Size) != nil {
				live = slices.DeleteFunc(vector.Sequence(live, first, rows.N), gone[i].Has)
				if rows = (segment.Slots{N: len(live), At: live}); rows.N == 0 {
					continue
				}
			}
			reader.Read(t.Documents(rows), &v)
			if v.Hoist(); len(words) == 0 {
				kind = v.Kind
			}
			switch {
			case v.Kind != kind || v.Tags != nil || v.Const:
				return nil, false
			case kind == value.Int:
				words = append(words, v.Words...)
			case kind == value.String:
				for _, text := range v.Texts {
					words = append(words, int64(value.Hash(value.NewString(text))))
				}
			default:
				return nil, false
			}
		}
	}
	return words, true
}

// allDifferent sets a bit for each word, and looks closer only at the words that find theirs set: none, if they are dense.
func allDifferent(words []int64) bool {
	const bitsPerWord = 32
	seen := kernel.NewMembers(uint64(bitsPerWord * len(words)))
	shift := bits.Len(uint(64*len(seen) - 1))
	place := func(w int64) (word *uint64, bit uint64) {
		at := uint64(w)
		at += at >> shift * 0x9e3779b97f4a7c15 >> 32
		return &seen[at/64&uint64(len(seen)-1)], 1 << (at % 64)
	}
	var suspects []int64
	for _, w := range words {
		word, bit := place(w)
		if *word&bit != 0 {
			suspects = append(suspects, w)
		}
		*word |= bit
	}
	if suspects == nil {
		return true
	}
	clear(seen)
	for _, w := range suspects {
		word, bit := place(w)
		*word |= bit
	}
	words = slices.DeleteFunc(words, func(w int64) bool {
		word, bit := place(w)
		return *word&bit == 0
	})
	slices.Sort(words)
	return len(slices.Compact(words)) == len(words)
}
