package segment

import (
	"math"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
)

// termIndex keeps the residue searchable. It lists rows under a hash of path and value, the path in the upper half, so
// that the rows with a path are a range and those with one value a range within it. Hits are only candidates.
type termIndex struct {
	Count int     `json:"count"`
	Keys  *packed `json:"keys"`
	Rows  *packed `json:"rows"`
}

// stepHash extends the hash of a path. All subscripts hash alike.
func stepHash(path uint64, step value.Step) uint64 {
	if step.Index != 0 {
		return xxh3.HashStringSeed("", ^path)
	}
	return xxh3.HashStringSeed(step.Key, path)
}

// termKey files a value under its path. Times, which can equal strings, and nested values share the path's first key.
func termKey(path uint64, v value.Value) uint64 {
	key := path &^ math.MaxUint32
	if kind := v.Kind(); kind.IsTemporal() || kind.IsNested() || kind.IsNull() {
		return key
	}
	return key | value.Hash(v)&math.MaxUint32
}

func (e *encoder) writeTerms(t *Table) *termIndex {
	e.keys, e.order = e.keys[:0], e.order[:0]
	e.addNodeTerms(t.root, 0, Slots{N: t.rows})
	if len(e.keys) == 0 {
		return nil
	}
	kernel.SortPairs(e.keys, e.order, &e.sort)
	x := &termIndex{len(e.keys), new(packed), pack(e, &e.sizes.Index, e.order, widthOf(uint64(t.rows)))}
	packAscending(e, 0, x.Keys, &e.sizes.Index, e.keys, markStride)
	return x
}

func (e *encoder) addNodeTerms(n *node, path uint64, rows Slots) {
	if n.residue != nil {
		for position, slot := range n.residue.Present.all {
			e.addMemberTerms(n.residue.members(position, new(arena)), path, rows.Get(int(slot)))
		}
	}
	for _, child := range n.children {
		e.addNodeTerms(child, stepHash(path, value.Step{Key: child.key}), rows)
	}
	if n.elem != nil {
		e.addNodeTerms(n.elem, stepHash(path, value.Step{Index: value.AnyElement}), n.elementRows(rows))
	}
}

func (e *encoder) addMemberTerms(members []value.Member, path uint64, row uint32) {
	for _, m := range members {
		e.addTerms(m.Value, stepHash(path, value.Step{Key: m.Key}), row)
	}
}

func (e *encoder) addTerms(v value.Value, path uint64, row uint32) {
	if v.IsNull() {
		return
	}
	e.keys, e.order = append(e.keys, termKey(path, v)), append(e.order, row)
	if v.Kind() == value.Object {
		e.addMemberTerms(v.Members(), path, row)
	} else if v.Kind() == value.Array {
		for _, elem := range v.Elems() {
			e.addTerms(elem, stepHash(path, value.Step{Index: value.AnyElement}), row)
		}
	}
}

// find returns runs of x.Rows that hold every row which can pass the term.
func (x *termIndex) find(term Term) (runs []Slots) {
	path := uint64(0)
	for _, step := range term.Path {
		path = stepHash(path, step)
	}
	first := termKey(path, value.Value{})
	narrow := !term.NotNull && !term.Cast
	for _, r := range term.Ranges {
		narrow = narrow && r.isPoint() && !r.Lo.Kind().IsTemporal()
	}
	if !narrow {
		x.request(first, first|math.MaxUint32)
		return []Slots{x.between(first, first|math.MaxUint32)}
	}
	keys := []uint64{first}
	for _, r := range term.Ranges {
		keys = append(keys, termKey(path, r.Lo))
	}
	for _, key := range keys {
		x.request(key, key)
	}
	for _, key := range keys {
		runs = append(runs, x.between(key, key))
	}
	return runs
}

// request starts to fetch what a search for some keys will read, and their rows if those are few.
func (x *termIndex) request(lo, hi uint64) {
	if x.Keys.Bits.distant() {
		if first, last := x.Keys.requestEnds(x.Count, lo, hi, math.MaxUint64); last[1]-first[0] <= x.Count/distantShare {
			x.Rows.request(Slots{First: first[0], N: last[1] - first[0]}, 0)
		}
	}
}

func (x *termIndex) between(lo, hi uint64) Slots {
	from, to := x.Keys.search(x.Count, lo), x.Count
	if hi < math.MaxUint64 {
		to = x.Keys.search(x.Count, hi+1)
	}
	return Slots{First: from, N: to - from}
}
