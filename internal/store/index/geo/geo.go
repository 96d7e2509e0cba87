// Package geo is the index of a field of shapes: the S2 cells that cover them, in order.
//
// A point has one cell, of about a centimetre. What a search finds are candidates, which the query checks.
package geo

import (
	"math"

	"github.com/golang/geo/s1"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/geography"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	kind = "geography"
	// Fewer shapes than this are not indexed unasked.
	minShapes = 128
	// coverCells is the most cells of one line or polygon.
	coverCells = 8
)

func init() {
	index.Register(index.Kind{Name: kind, Version: 2, Unasked: unasked, Build: build, Open: open, Define: func(d *index.Definition) error {
		if len(d.Options) > 0 {
			return fault.New(fault.Invalid, "a geography index has no options")
		}
		return nil
	}})
	for _, name := range function.Touching {
		index.RegisterSearch(name, func(call *index.Call) (index.Search, error) { return newSearch(call, 0, call.Compare == "") })
	}
	index.RegisterSearch("st_dwithin", func(call *index.Call) (index.Search, error) {
		metres, ok := call.Args[2].AsFloat()
		return newSearch(call, metres, ok && call.Compare == "")
	})
	index.RegisterSearch("st_distance", func(call *index.Call) (index.Search, error) {
		if call.Compare == "" {
			s := &nearest{Call: call}
			return s, setOther(&s.shape, call)
		}
		metres, ok := call.Bound.AsFloat()
		return newSearch(call, metres, ok && (call.Compare == "<" || call.Compare == "<=" || call.Compare == "="))
	})
}

// unasked picks the fields that hold geographies, or objects that look like GeoJSON geometries.
func unasked(t *segment.Table) (wanted []index.Definition) {
	for path, o := range t.Outlines {
		if o.Count(value.Geography)+min(o.Member("type").Count(value.String), o.Member("coordinates").Count(value.Array)) >= minShapes {
			wanted = append(wanted, index.Definition{Kind: kind, Path: path})
		}
	}
	return wanted
}

type header struct {
	Cells  segment.Extent `json:"cells"`
	Rows   segment.Extent `json:"rows"`
	Odd    segment.Extent `json:"odd"` // The rows whose values are not null, but no shape either.
	Levels uint32         `json:"levels"`
	Points bool           `json:"points"` // There are no other shapes.
}

func build(b *index.Build) (any, error) {
	var cells geography.Cells
	var shape geography.Shape
	var odd []uint32
	points := true
	err := b.EachValue(func(row uint32, v value.Value) {
		if shape.Set(v) != nil {
			odd = append(odd, row)
			return
		}
		points = points && shape.IsPoint()
		if cells.Add(row, &shape, 0, coverCells); row%vector.Size == 0 {
			b.Hold(int64(24 * len(cells.IDs)))
		}
	})
	cells.Sort()
	return &header{b.Put(kernel.Bytes(cells.IDs)), b.Put(kernel.Bytes(cells.Rows)), b.Put(kernel.Bytes(odd)), cells.Levels, points}, err
}

// reader gives one segment's cells and odd rows.
type reader func() (cells geography.Cells, odd []uint32)

func open(f *index.File) (any, error) {
	var h header
	err := f.Header(&h)
	ids, rows, odd := f.Part(h.Cells), f.Part(h.Rows), f.Part(h.Odd)
	return reader(func() (geography.Cells, []uint32) {
		return geography.Cells{IDs: kernel.View[uint64](ids.All()), Rows: kernel.View[uint32](rows.All()), Levels: h.Levels, Points: h.Points}, kernel.View[uint32](odd.All())
	}), err
}

// setOther sets s to the shape that the field is compared with.
func setOther(s *geography.Shape, call *index.Call) error {
	if call.Arg > 1 || call.Args[1-call.Arg].IsNull() {
		return fault.New(fault.Query, "there is no shape to search for")
	}
	return s.Set(call.Args[1-call.Arg])
}

// near finds the shapes within reach of one.
type near struct {
	path  value.Path
	shape geography.Shape
	reach s1.Angle
}

func newSearch(call *index.Call, metres float64, helps bool) (index.Search, error) {
	if !helps {
		return nil, nil
	}
	s := &near{path: call.Path, reach: geography.Reach(metres)}
	return s, setOther(&s.shape, call)
}

// Find implements [index.Finder].
func (s *near) Find(p index.Part) index.Hits {
	x := p.Find(kind, s.path)
	if x == nil {
		return index.Hits{}
	}
	var found index.Pieces
	cells, odd := x.Reader.(reader)()
	found.Add(odd)
	cells.Near(&s.shape, s.reach, found.Add)
	return found.Hits(p, x, false)
}

// nearest orders shapes by their distance from one.
type nearest struct {
	*index.Call
	shape  geography.Shape
	cutoff index.Cutoff
}

// Ranks implements [index.Ranker].
func (s *nearest) Ranks(p index.Part, desc bool) *index.Index {
	if desc {
		return nil
	}
	return p.Find(kind, s.Path)
}

// Best implements [index.Ranker].
func (s *nearest) Best(p index.Part, x *index.Index, want index.Wanted) (_ []uint32, ok bool, err error) {
	// Passing over a row that a filter left out costs about a tenth of what measuring one does.
	if want.Count*want.Count <= want.K*p.Table.Rows()/10 || want.Count <= 2*want.K {
		return nil, false, nil
	}
	cells, odd := x.Reader.(reader)()
	var admitted []index.Costed
	var shape geography.Shape
	var stored vector.Vector
	seen := map[uint32]bool{}
	limit := func() float64 {
		if err == nil {
			err = s.Pace()
		}
		if err != nil {
			return math.Inf(-1)
		}
		return s.cutoff.Worst()
	}
	cells.Nearest(&s.shape, limit, func(rows []uint32, ids []uint64) {
		for i, row := range rows {
			if err != nil || !want.Allows(&p, row) || seen[row] {
				continue
			}
			if cells.Points { // Its cell tells enough, and is at hand.
				if least, most := s.shape.ToPoint(ids[i]); least <= s.cutoff.Worst() {
					s.cutoff.Admit(most, want.K)
					admitted = append(admitted, index.Costed{Cost: least, Row: row})
				}
				continue
			}
			seen[row] = true
			p.Table.Documents(segment.Slots{First: int(row), N: 1}).Read(s.Path, false, nil, &stored)
			if err = shape.Set(stored.Value(0)); err == nil {
				if metres := geography.Distance(&shape, &s.shape); s.cutoff.Admit(metres, want.K) {
					admitted = append(admitted, index.Costed{Cost: metres, Row: row})
				}
			}
		}
	})
	if err != nil {
		return nil, false, err
	}
	return s.cutoff.Best(&p, &want, admitted, odd)
}
