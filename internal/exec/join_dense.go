package exec

import (
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// Ints are ranked by a bitmap if it needs no more than so many bits for each, or is small anyway.
	denseBitsPerKey = 512
	denseBits       = 1 << 14
	// maxDenseBits bounds the bitmaps of few keys for their size: larger ones may have only sparseBitsPerKey.
	maxDenseBits     = 1 << 25
	sparseBitsPerKey = 64
	// maxChecked is the most rows with one value of a key for which the other keys are compared, and not indexed.
	maxChecked = 8
)

// intSet has a bit for each of some ints' distance from lo, wrapped to the bitmap's length.
type intSet struct {
	lo, hi int64
	bitmap []uint64
}

// fill makes a bitmap with bits up to top, and sets those of the ints, which lie within s's bounds.
func (s *intSet) fill(ints []int64, top uint64) {
	bitmap, lo := kernel.NewMembers(top), s.lo
	mask := uint64(len(bitmap) - 1)
	for _, w := range ints {
		at := uint64(w - lo)
		bitmap[at/64&mask] |= 1 << (at % 64)
	}
	s.bitmap = bitmap
}

// ranking numbers ints that lie close together, in their order. Nothing is hashed, and at a bit and a half for each int
// in the range it stays in the cache where a table would not. The bitmap does not wrap.
type ranking struct {
	intSet
	before []uint32 // For each word of the bitmap, the bits set in those before it.
	count  int
}

// newRanking returns nil if the ints are none, or too far apart.
func newRanking(ints []int64) *ranking {
	r := new(ranking)
	r.lo, r.hi = kernel.MinMaxInt64(ints)
	top, n := uint64(r.hi-r.lo), uint64(len(ints))
	if n == 0 || top > min(max(denseBits, min(denseBitsPerKey*n, maxDenseBits), sparseBitsPerKey*n), 1<<31) {
		return nil
	}
	r.fill(ints, top)
	r.before = make([]uint32, top/64+1)
	for i := range r.before {
		r.before[i] = uint32(r.count)
		r.count += bits.OnesCount64(r.bitmap[i])
	}
	return r
}

// full reports whether there are no gaps between the ints.
func (r *ranking) full() bool { return uint64(r.count-1) == uint64(r.hi-r.lo) }

// rank sets each int's number, or [group.Missing].
func (r *ranking) rank(ranks []uint32, ints []int64) {
	ranks = ranks[:len(ints)]
	lo, top := r.lo, uint64(r.hi-r.lo)
	if r.full() {
		for i, w := range ints {
			rank := uint32(w - lo)
			if uint64(w-lo) > top {
				rank = group.Missing
			}
			ranks[i] = rank
		}
		return
	}
	before := r.before
	bitmap := r.bitmap[:len(before)]
	for i, w := range ints {
		rank, at := uint32(group.Missing), uint64(w-lo)
		if at/64 < uint64(len(before)) {
			word := bitmap[at/64] << (^at % 64) // The int's own bit is now the highest, above those before it.
			rank = (before[at/64] + uint32(bits.OnesCount64(word)) - 1) | ^uint32(int64(word)>>63)
		}
		ranks[i] = rank
	}
}

// ints lists the ranked ints, given those that were ranked.
func (r *ranking) ints(given []int64) *vector.Vector {
	if len(given) > r.count {
		given = make([]int64, 0, r.count)
		for i, word := range r.bitmap[:len(r.before)] {
			for ; word != 0; word &= word - 1 {
				given = append(given, r.lo+int64(64*i+bits.TrailingZeros64(word)))
			}
		}
	}
	return &vector.Vector{N: r.count, Kind: value.Int, Words: given}
}

// denseIndex is how a [joinIndex] finds groups if all the keys are ints: by the rank of one key, after which each of
// the few rows that have it is checked for the others.
type denseIndex struct {
	lead     int
	keys     [][]int64  // By build row.
	ranked   [][]int64  // The same, without the rows that have a null.
	rankings []*ranking // Nil for a key that is not dense.
}

// indexDense returns nil if the keys do not suit a [denseIndex].
func (j *join) indexDense() (*joinIndex, error) {
	columns, err := j.intKeys()
	if columns == nil {
		return nil, err
	}
	d := &denseIndex{lead: -1}
	var rows []uint32 // Those without a null, unless all are.
	if j.nullKeys = slices.ContainsFunc(columns, func(v *vector.Vector) bool { return v.Tags != nil }); j.nullKeys {
		rows = vector.Sequence(nil, 0, j.rows.n)
		for _, v := range columns {
			rows = slices.DeleteFunc(rows, func(row uint32) bool { return v.KindAt(int(row)) != value.Int })
		}
	}
	for k, v := range columns {
		ints := v.Words
		if j.nullKeys {
			ints = vector.Gather(nil, ints, rows)
		}
		r := newRanking(ints)
		if r != nil && (d.lead < 0 || r.count > d.rankings[d.lead].count) {
			d.lead = k
		}
		d.keys, d.ranked, d.rankings = append(d.keys, v.Words), append(d.ranked, ints), append(d.rankings, r)
	}
	if d.lead < 0 || len(columns) > 1 && len(d.ranked[0]) > maxChecked*d.rankings[d.lead].count {
		return nil, nil
	}
	x, r, ints := &joinIndex{dense: d}, d.rankings[d.lead], d.ranked[d.lead]
	unique := r.count == len(ints)
	if len(columns) == 1 && j.wantsOnlyKeys() || unique && rows == nil && slices.IsSorted(ints) {
		return x, nil
	}
	ranks := make([]uint32, len(ints))
	if unique {
		x.rows = make([]uint32, len(ints))
	}
	err = j.spread(len(ints), func() func(first, n int) error {
		return func(first, n int) error {
			if r.rank(ranks[first:], ints[first:first+n]); unique {
				for i, rank := range ranks[first : first+n] {
					x.rows[rank] = uint32(first + i)
				}
			}
			return nil
		}
	})
	if err != nil {
		return nil, err
	}
	if !unique {
		x.starts, x.rows = listByGroup(ranks, r.count)
	}
	for g := 1; len(columns) > 1 && g < len(x.starts); g++ {
		if x.starts[g]-x.starts[g-1] > maxChecked {
			return nil, nil
		}
	}
	if rows != nil {
		kernel.Lookup32(x.rows, rows, x.rows)
	}
	return x, nil
}

// intKeys returns the build side's keys as flat vectors, if they are all ints but for nulls that match nothing.
func (j *join) intKeys() (columns []*vector.Vector, err error) {
	for _, key := range j.node.Keys {
		column := new(vector.Vector)
		if key.Build.Op == expr.Column {
			column = &j.rows.columns[key.Build.Index]
		} else if err := j.evaluateInts(key.Build, column); err != nil {
			return nil, err
		}
		if column.Kind != value.Int || column.N < j.rows.n || column.Const || column.Dict != nil || key.Same && column.Tags != nil {
			return nil, nil
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// denseFinder is one goroutine's room for using a [denseIndex].
type denseFinder struct {
	groups []uint32
	keys   [][]int64 // Of the probe rows. Those of a row whose group is missing mean nothing.
	room   [][]int64
	others []uint32
}

// find returns the group of each probe row.
func (f *denseFinder) find(d *denseIndex, keys []*vector.Vector) []uint32 {
	f.keys, f.room, f.others = vector.Resize(f.keys, len(keys)), vector.Resize(f.room, len(keys)), f.others[:0]
	for k, key := range keys {
		if f.keys[k] = key.Words; key.Kind == value.Int && !key.Const && key.Dict == nil {
			for i, tag := range key.Tags {
				if tag != value.Int {
					f.others = append(f.others, uint32(i))
				}
			}
			continue
		}
		f.room[k] = vector.Resize(f.room[k], key.N)
		f.keys[k] = f.room[k]
		for i := range key.N {
			var whole bool
			if f.keys[k][i], whole = key.Value(i).ExactInt(); !whole {
				f.others = append(f.others, uint32(i))
			}
		}
	}
	f.groups = vector.Resize(f.groups, keys[0].N)
	d.rankings[d.lead].rank(f.groups, f.keys[d.lead])
	for _, row := range f.others {
		f.groups[row] = group.Missing
	}
	return f.groups
}

// check keeps the pairs that agree in the keys besides the leading one.
func (f *denseFinder) check(d *denseIndex, probes, builds []uint32) (_, _ []uint32) {
	for k, built := range d.keys {
		if k == d.lead {
			continue
		}
		probed, n := f.keys[k], 0
		for i, probe := range probes {
			build := builds[i]
			if probes[n], builds[n] = probe, build; probed[probe] == built[build] {
				n++
			}
		}
		probes, builds = probes[:n], builds[:n]
	}
	return probes, builds
}
