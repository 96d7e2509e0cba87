package exec

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// maxPerLead is the most rows for each value of the leading key, on average, among which the other keys are searched for.
const maxPerLead = 32

// denseIndex is how a [joinIndex] finds groups if the key with most values is ints that lie close together: by its rank,
// and then by a search among the few codes that the other keys have beside it.
type denseIndex struct {
	lead int
	keys []intKey
	// The groups of rank r are those from heads[r] up to heads[r+1], and their codes ascend. With one key both are nil, and
	// the rank is the group.
	heads, codes []uint32
}

type intKey struct {
	ints    []int64 // Of the build rows without a null in any key.
	lo, hi  int64
	ranking *ranking     // Nil if they are not dense.
	numbers *group.Table // Set if the key is not ints, and its values' numbers stand in for them.
}

// indexDense returns nil if the keys do not suit a [denseIndex].
func (j *join) indexDense() (*joinIndex, error) {
	columns, err := j.denseKeys()
	if columns == nil {
		return nil, err
	}
	var rows []uint32 // Those without a null, unless all are.
	for k, v := range columns {
		if j.kinds[k] = kindsOf(v); j.node.Keys[k].Same || !mayBeNull(v) {
			continue
		}
		if j.nullKeys = true; rows == nil {
			rows = vector.Sequence(nil, 0, v.N)
		}
		rows = slices.DeleteFunc(rows, func(row uint32) bool { return v.Value(int(row)).IsNull() })
	}
	d, err := j.newDenseIndex(columns, rows)
	if d == nil {
		return nil, err
	}
	x, lead := &joinIndex{dense: d}, d.keys[d.lead]
	unique := len(columns) == 1 && lead.ranking.count == len(lead.ints)
	if len(columns) == 1 && j.wantsOnlyKeys() || unique && rows == nil && slices.IsSorted(lead.ints) {
		return x, nil
	}
	ranks := make([]uint32, len(lead.ints))
	if unique {
		x.rows = make([]uint32, len(ranks))
	}
	err = j.spread(len(ranks), func() func(first, n int) error {
		return func(first, n int) error {
			if lead.ranking.rank(ranks[first:], lead.ints[first:first+n]); unique {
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
		x.starts, x.rows = listByGroup(ranks, lead.ranking.count)
	}
	if len(columns) > 1 {
		err = j.divide(x, ranks)
	}
	if rows != nil {
		kernel.Lookup32(x.rows, rows, x.rows)
	}
	return x, err
}

func mayBeNull(v *vector.Vector) bool {
	return v.Kind.IsNull() || v.Tags != nil || v.Dict != nil && v.Dict.Tags != nil
}

// isInts reports whether a key can be indexed as its words, once the rows that match nothing are left out.
func (j *join) isInts(k int, v *vector.Vector) bool {
	return v.Kind == value.Int && !v.Const && v.Dict == nil && (v.Tags == nil || !j.node.Keys[k].Same)
}

// newDenseIndex ranks the given rows of the keys, or all for nil. It returns nil if none is dense enough to lead, or the
// others do not fit a code.
func (j *join) newDenseIndex(columns []*vector.Vector, rows []uint32) (*denseIndex, error) {
	d, most := &denseIndex{keys: make([]intKey, len(columns))}, 0
	for k, v := range columns {
		if key := &d.keys[k]; j.isInts(k, v) {
			key.set(v.Words, rows)
			bytes, dense := rankingBytes(len(key.ints), key.lo, key.hi)
			if !dense || !j.hold(&j.rows.lease, j.rows.bytes+bytes) {
				continue
			}
			j.rows.bytes += bytes
			if key.ranking = newRanking(key.ints, key.lo, key.hi); key.ranking.count > most {
				d.lead, most = k, key.ranking.count
			}
		}
	}
	if most == 0 || len(columns) > 1 && len(d.keys[d.lead].ints) > maxPerLead*most {
		return nil, nil
	}
	codes := 1.0
	for k, v := range columns {
		key := &d.keys[k]
		if !j.isInts(k, v) {
			numbers, err := j.number(key, v)
			if err != nil {
				return nil, err
			}
			key.set(numbers, rows)
		}
		if k != d.lead {
			codes *= float64(uint64(key.hi-key.lo)) + 1
		}
	}
	if codes > math.MaxUint32 {
		return nil, nil
	}
	return d, nil
}

func (key *intKey) set(ints []int64, rows []uint32) {
	if key.ints = ints; rows != nil {
		key.ints = vector.Gather(nil, ints, rows)
	}
	key.lo, key.hi = kernel.MinMaxInt64(key.ints)
}

// number gives a key its table of numbers, and returns that of each row.
func (j *join) number(key *intKey, v *vector.Vector) ([]int64, error) {
	key.numbers = group.New(1)
	numbers, piece := make([]int64, v.N), []*vector.Vector{new(vector.Vector)}
	var rows []uint32
	return numbers, j.batches(v.N, func(first, n int) error {
		rows = vector.Sequence(rows, first, n)
		piece[0].Take(v, rows)
		widen(numbers[first:], key.numbers.Add(piece))
		return nil
	})
}

func widen(dst []int64, numbers []uint32) {
	for i, number := range numbers {
		dst[i] = int64(number)
	}
}

// encode sets one code for each row's keys besides the leading one. It appends the rows that have none to outside.
func (d *denseIndex) encode(codes []uint32, ints func(key int) []int64, outside []uint32) []uint32 {
	clear(codes)
	for k, key := range d.keys {
		if k == d.lead {
			continue
		}
		top := uint64(key.hi - key.lo)
		for i, w := range ints(k)[:len(codes)] {
			if codes[i] = codes[i]*uint32(top+1) + uint32(w-key.lo); uint64(w-key.lo) > top {
				outside = append(outside, uint32(i))
			}
		}
	}
	return outside
}

// divide makes a group of the rows with each code, from lists of the rows with each rank. It overwrites room.
func (j *join) divide(x *joinIndex, room []uint32) error {
	d := x.dense
	d.encode(room, func(k int) []int64 { return d.keys[k].ints }, nil)
	d.heads, d.codes = x.starts, vector.Gather(nil, room, x.rows)
	err := j.spread(len(d.heads)-1, func() func(first, n int) error {
		var pairs []uint64
		return func(first, n int) error {
			for rank := first; rank < first+n; rank++ {
				codes, rows := d.codes[d.heads[rank]:d.heads[rank+1]], x.rows[d.heads[rank]:]
				if slices.IsSorted(codes) {
					continue
				}
				pairs = pairs[:0]
				for i, code := range codes {
					pairs = append(pairs, uint64(code)<<32|uint64(rows[i]))
				}
				slices.Sort(pairs)
				for i, pair := range pairs {
					codes[i], rows[i] = uint32(pair>>32), uint32(pair)
				}
			}
			return nil
		}
	})
	starts := room[:0]
	for rank := range len(d.heads) - 1 {
		from, to := d.heads[rank], d.heads[rank+1]
		d.heads[rank] = uint32(len(starts))
		for at := from; at < to; at++ {
			if groups := len(starts); at == from || d.codes[at] != d.codes[groups-1] {
				d.codes[groups], starts = d.codes[at], append(starts, at)
			}
		}
	}
	d.heads[len(d.heads)-1], x.starts = uint32(len(starts)), nil
	if len(starts) < len(x.rows) {
		x.starts = append(starts, uint32(len(x.rows)))
	}
	return err
}

// denseKeys returns the build side's keys as whole columns, or nil if one that has to be computed is not ints.
func (j *join) denseKeys() (columns []*vector.Vector, err error) {
	for k, key := range j.node.Keys {
		column := new(vector.Vector)
		if key.Build.Op == expr.Column {
			column = &j.rows.columns[key.Build.Index]
		} else if err := j.evaluateInts(key.Build, column); err != nil || column.N < j.rows.n {
			return nil, err
		}
		if len(j.node.Keys) == 1 && !j.isInts(k, column) {
			return nil, nil
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// denseFinder is one goroutine's room for using a [denseIndex].
type denseFinder struct {
	keys, room    [][]int64
	numbers       []*group.Table
	lists         spans
	groups, codes []uint32
	missing       []uint32 // Rows that are known to match nothing.
}

// find returns the group of each probe row.
func (f *denseFinder) find(d *denseIndex, keys []*vector.Vector) []uint32 {
	f.keys, f.room, f.missing = vector.Resize(f.keys, len(keys)), vector.Resize(f.room, len(keys)), f.missing[:0]
	for k, key := range keys {
		if f.keys[k] = key.Words; d.keys[k].numbers == nil && key.Kind == value.Int && !key.Const && key.Dict == nil {
			for i, tag := range key.Tags {
				if tag != value.Int {
					f.missing = append(f.missing, uint32(i))
				}
			}
			continue
		}
		f.room[k] = vector.Resize(f.room[k], key.N)
		if f.keys[k] = f.room[k]; d.keys[k].numbers != nil {
			if f.numbers = vector.Resize(f.numbers, len(keys)); f.numbers[k] == nil {
				f.numbers[k] = d.keys[k].numbers.Finder()
			}
			widen(f.keys[k], f.numbers[k].Add(keys[k:k+1])) // Missing is outside any code.
			continue
		}
		for i := range key.N {
			var whole bool
			if f.keys[k][i], whole = key.Value(i).ExactInt(); !whole {
				f.missing = append(f.missing, uint32(i))
			}
		}
	}
	f.groups = vector.Resize(f.groups, keys[0].N)
	if d.keys[d.lead].ranking.rank(f.groups, f.keys[d.lead]); d.heads != nil {
		f.search(d)
	}
	for _, row := range f.missing {
		f.groups[row] = group.Missing
	}
	return f.groups
}

// search turns ranks into groups.
func (f *denseFinder) search(d *denseIndex) {
	f.codes = vector.Resize(f.codes, len(f.groups))
	f.missing = d.encode(f.codes, func(k int) []int64 { return f.keys[k] }, f.missing)
	f.lists.read(d.heads, f.groups)
	groups, known := f.groups, d.codes
	for i, code := range f.codes {
		f.lists.prefetch(known, i)
		at := f.lists.starts[i]
		n := f.lists.ends[i] - at
		for ; n > 1; n -= n / 2 {
			at += n / 2 &^ uint32((int64(code)-int64(known[at+n/2]))>>63)
		}
		if groups[i] = at; known[at] != code || n == 0 {
			groups[i] = group.Missing
		}
	}
}
