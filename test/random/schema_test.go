package random

import (
	"fmt"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// leaf is a path at which documents may hold values. Its subscripts are [value.AnyElement].
type leaf struct {
	path value.Path
	source
}

// maker returns a part of the n-th document, or undefined.
type maker func(n int) value.Value

// schema makes documents of one random shape.
type schema struct {
	dice
	leaves []leaf
	fields []func(n int, members []value.Member) []value.Member
}

var anyElement = value.Step{Index: value.AnyElement}

func extend(path value.Path, step value.Step) value.Path { return append(slices.Clip(path), step) }

func newSchema(d dice, rows int) *schema {
	s := &schema{dice: d}
	s.leaves = []leaf{
		{value.Path{{Key: "_id"}}, source{next: texts(d)}},
		{value.Path{{Key: "absent"}}, newSource(d)},
	}
	eventTime := instants(d)
	s.add("_event_time", s.leaf(value.Path{{Key: "_event_time"}}, source{times: true, next: func(n int) value.Value {
		return value.NewWord(value.Timestamp, eventTime(n).UnixMicro())
	}}))
	for i := range 4 + d.IntN(5) {
		key := fmt.Sprint("f", i)
		s.add(key, s.sometimes(s.shape(value.Path{{Key: key}}, 3)))
	}
	switch d.IntN(5) {
	case 0:
		s.fields = append(s.fields, s.manyKeys(nil, rows))
	case 1:
		members := s.manyKeys(value.Path{{Key: "map"}}, rows)
		s.add("map", func(n int) value.Value { return value.NewObject(members(n, nil)) })
	case 2:
		s.crowd(rows)
	}
	return s
}

func (s *schema) add(key string, m maker) {
	s.fields = append(s.fields, func(n int, members []value.Member) []value.Member {
		return append(members, value.Member{Key: key, Value: m(n)})
	})
}

func (s *schema) document(id string, n int) value.Value {
	members := []value.Member{{Key: "_id", Value: value.NewString(id)}}
	for _, field := range s.fields {
		members = field(n, members)
	}
	return value.NewObject(members)
}

func (s *schema) leaf(path value.Path, from source) maker {
	s.leaves = append(s.leaves, leaf{path, from})
	return from.next
}

// shape returns a maker of scalars, objects or arrays, nested up to a depth.
func (s *schema) shape(path value.Path, depth int) maker {
	choice := s.IntN(10)
	if len(path) > 1 && path[len(path)-1] == anyElement {
		choice = s.IntN(7) // Arrays hold arrays and objects more often.
	}
	switch {
	case depth == 0 || choice > 3:
		return s.leaf(path, newSource(s.dice))
	case choice < 2:
		return s.array(path, depth)
	case choice == 2 || !s.oneIn(3):
		return s.object(path, depth)
	}
	first := len(s.leaves)
	shapes := []maker{s.array(path, depth), s.object(path, depth), s.leaf(path, newSource(s.dice))}
	for i := range s.leaves[first:] { // Each may now meet the values of another.
		s.leaves[first+i].summable, s.leaves[first+i].times = false, false
	}
	return func(n int) value.Value { return pick(s.dice, shapes...)(n) }
}

func (s *schema) object(path value.Path, depth int) maker {
	keys := pick(s.dice, []string{"a", "b"}, []string{"a", "b", "c"}, []string{"a.b", "A", `q"`})
	makers := make([]maker, len(keys))
	for i, key := range keys {
		makers[i] = s.sometimes(s.shape(extend(path, value.Step{Key: key}), depth-1))
	}
	return func(n int) value.Value {
		members := make([]value.Member, len(keys))
		for i, key := range keys {
			members[i] = value.Member{Key: key, Value: makers[i](n)}
		}
		return value.NewObject(members)
	}
}

func (s *schema) array(path value.Path, depth int) maker {
	elem, least, spread := s.sometimes(s.shape(extend(path, anyElement), depth-1)), s.IntN(2), pick(s.dice, 1, 3, 4)
	return func(n int) (array value.Value) {
		length := least + s.IntN(spread)
		if len(path) == 1 && s.oneIn(8000) {
			length = 2500 // More than a batch.
		}
		var elems []value.Value
		for range length {
			if v := elem(n); v.Kind() != value.Undefined {
				elems = append(elems, v)
			}
		}
		return value.NewArray(elems)
	}
}

// sometimes makes a part dense, sparse, null at times, or present only in stretches.
func (s *schema) sometimes(m maker) maker {
	odds, stretch := pick(s.dice, 2, 10, 100), pick(s.dice, 5, 1000, 2048, 5000)
	always := func(int) bool { return true }
	present := pick(s.dice, always, always, always, always,
		func(int) bool { return s.oneIn(odds) },
		func(int) bool { return !s.oneIn(odds) },
		func(n int) bool { return n < stretch },
		func(n int) bool { return n/stretch%2 == 1 })
	nulls := s.oneIn(4)
	return func(n int) value.Value {
		switch {
		case !present(n):
			return value.Value{}
		case nulls && s.oneIn(odds):
			return value.NewNull()
		}
		return m(n)
	}
}

// manyKeys adds members from more keys than get columns. The frequent keys drift, so that merges move keys into
// the residue and out of it.
func (s *schema) manyKeys(path value.Path, rows int) func(int, []value.Member) []value.Member {
	const keys, drift = 4000, 500
	first := len(s.leaves)
	makers := []maker{s.shape(nil, 2), s.shape(nil, 2), s.shape(nil, 0)}
	below := slices.Clone(s.leaves[first:])
	s.leaves = s.leaves[:first]
	for range 12 {
		l := pick(s.dice, below...)
		l.summable, l.times = false, false
		l.path = slices.Concat(path, value.Path{{Key: fmt.Sprint("k", drift*s.IntN(4)+s.skewed(drift))}}, l.path)
		s.leaves = append(s.leaves, l)
	}
	each := min(max(6000/rows, 2), 200)
	return func(n int, members []value.Member) []value.Member {
		for range s.IntN(2 * each) {
			key := (s.skewed(keys) + drift*(4*n/rows)) % keys
			members = append(members, value.Member{Key: fmt.Sprint("k", key), Value: pick(s.dice, makers...)(n)})
		}
		return members
	}
}

// crowd uses up the columns with filler, which pushes the ordinary fields into the residue: of every table if there
// are few rows, else of the fresh tables that start with it.
func (s *schema) crowd(rows int) {
	filler := make([]value.Member, 1100)
	for i := range filler {
		filler[i] = value.Member{Key: fmt.Sprint("a", i), Value: value.NewInt(int64(i))}
	}
	s.leaves = append(s.leaves, leaf{value.Path{{Key: "a999"}}, source{next: ints(s.dice), summable: true}})
	s.fields = append(s.fields, func(n int, members []value.Member) []value.Member {
		if rows <= 300 || n%1000 == 0 {
			members = append(members, filler...)
		}
		return members
	})
}
