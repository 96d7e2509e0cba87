// Package geography is geometry on the sphere, on S2's points, loops and cells.
//
// Edges are the shortest arcs between their ends. A ring encloses its smaller side, whichever way it winds. Points that
// are within [Tolerance] of each other count as touching, since hardly any point lies exactly on an arc.
package geography

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/golang/geo/r3"
	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// Radius is the Earth's mean radius in metres.
	Radius = 6371010
	// Tolerance is about a micrometre.
	Tolerance s1.Angle = 1.5e-13
)

// Shape is a point, a line, or some polygons. Once set it is safe for concurrent use.
type Shape struct {
	dimension int
	point     s2.Point
	edges     []s2.Edge    // Of the line, or of the rings with the inside on their left.
	starts    []int        // The first edge of each ring or line.
	polygons  [][]*s2.Loop // The shell of each, and then its holes.
	balls     []ball       // See [Shape.walk].
}

// Convert returns the geography that a value is, or stands for as GeoJSON or well-known text.
func Convert(v value.Value) (value.Value, error) {
	if v.Kind() == value.String {
		return value.ParseGeography(v.Text())
	}
	return value.Cast(v, value.Geography)
}

// Position returns the longitude and latitude with which a JSON position starts, and what follows the position.
func Position(text string) (longitude, latitude float64, rest string) {
	position, rest, _ := strings.Cut(text[1:], "]")
	x, y, _ := strings.Cut(position, ",")
	y, _, _ = strings.Cut(y, ",")
	longitude, _ = strconv.ParseFloat(x, 64)
	latitude, _ = strconv.ParseFloat(y, 64)
	return longitude, latitude, rest
}

// pointAt gives each place one point, though the date line and the poles have many positions.
func pointAt(longitude, latitude float64) s2.Point {
	if math.Abs(latitude) == 90 {
		longitude = 0
	} else if longitude == -180 {
		longitude = 180
	}
	return s2.PointFromLatLng(s2.LatLngFromDegrees(latitude, longitude))
}

// Set makes s the shape of a value that [Convert] accepts and that is not null. A point takes no memory.
func (s *Shape) Set(v value.Value) (err error) {
	if v.Kind() != value.Geography {
		if v, err = Convert(v); err != nil {
			return err
		}
	}
	text, depth := v.Coordinates()
	longitude, latitude, _ := Position(text[depth:])
	if *s = (Shape{point: pointAt(longitude, latitude)}); depth == 0 {
		return nil
	}
	var chain []s2.Point
	for shell := true; len(text) > 0; {
		longitude, latitude, text = Position(text[strings.IndexAny(text, "-0123456789")-1:])
		if p := pointAt(longitude, latitude); len(chain) == 0 || !touch(p, chain[len(chain)-1]) {
			if len(chain) > 0 && p.Add(chain[len(chain)-1].Vector).Norm() < 1e-9 {
				return fault.New(fault.Query, "an edge joins opposite points of the Earth, so it has no shortest way")
			}
			chain = append(chain, p)
		}
		closed := len(text) - len(strings.TrimLeft(text, "]"))
		if closed > 0 && depth == 1 {
			s.addChain(chain, 1)
		} else if closed > 0 {
			if err := s.addRing(chain, shell); err != nil {
				return err
			}
			chain, shell = nil, closed > 1
		}
		text = text[closed:]
	}
	if s.dimension > 0 {
		s.point = s.edges[0].V0
		s.balls = make([]ball, 4*len(s.edges)/leafEdges+2)
		s.bound(1, 0, len(s.edges))
	}
	return nil
}

func touch(a, b s2.Point) bool { return a.Sub(b.Vector).Norm() <= float64(Tolerance) }

func (s *Shape) addChain(chain []s2.Point, dimension int) {
	if len(chain) > 1 {
		s.dimension, s.starts = dimension, append(s.starts, len(s.edges))
	}
	for i, p := range chain[1:] {
		s.edges = append(s.edges, s2.Edge{V0: chain[i], V1: p})
	}
}

// withoutSpikes drops the edges that a ring goes straight back along, as maps do to reach a pole, and its last point.
func withoutSpikes(ring []s2.Point) []s2.Point {
	kept := ring[:0]
	for _, p := range ring {
		if n := len(kept); n >= 2 && touch(p, kept[n-2]) {
			kept = kept[:n-1]
		} else {
			kept = append(kept, p)
		}
	}
	for len(kept) > 3 && touch(kept[1], kept[len(kept)-2]) {
		kept = kept[1 : len(kept)-1]
	}
	return kept[:len(kept)-1]
}

func (s *Shape) addRing(ring []s2.Point, shell bool) error {
	if ring = withoutSpikes(ring); len(ring) < 3 {
		return fault.New(fault.Query, "a ring needs three different points")
	}
	// Winding tells nothing of a ring that crosses itself, as some in real maps do. So it decides only for one that
	// lies in no hemisphere about its middle.
	var middle r3.Vector
	for _, p := range ring {
		middle = middle.Add(p.Vector)
	}
	loop := s2.LoopFromPoints(ring)
	if slices.ContainsFunc(ring, func(p s2.Point) bool { return p.Dot(middle) <= 0 }) {
		loop.Normalize()
	} else if loop.ContainsPoint(s2.Point{Vector: middle.Mul(-1).Normalize()}) {
		loop.Invert()
	}
	chain := slices.Concat(loop.Vertices(), loop.Vertices()[:1])
	if shell {
		s.polygons = append(s.polygons, nil)
	} else {
		slices.Reverse(chain)
	}
	s.polygons[len(s.polygons)-1] = append(s.polygons[len(s.polygons)-1], loop)
	s.addChain(chain, 2)
	return nil
}

// IsPoint reports whether s is one point.
func (s *Shape) IsPoint() bool { return s.dimension == 0 }

// Size returns about the bytes that s holds.
func (s *Shape) Size() int { return 128 + 160*len(s.edges) }

// Area returns the square metres that s covers.
func (s *Shape) Area() (area float64) {
	for _, rings := range s.polygons {
		area += 2 * rings[0].Area()
		for _, ring := range rings {
			area -= ring.Area()
		}
	}
	return area * Radius * Radius
}

// Length returns the metres of the edges of a shape of some dimension, and zero for any other.
func (s *Shape) Length(dimension int) (length float64) {
	for _, e := range s.edges {
		if s.dimension == dimension {
			length += e.V0.Distance(e.V1).Radians() * Radius
		}
	}
	return length
}

// encloses reports whether p is inside a polygon. On an edge it may say either.
func (s *Shape) encloses(p s2.Point) bool {
	holds := func(ring *s2.Loop) bool { return ring.ContainsPoint(p) }
	return slices.ContainsFunc(s.polygons, func(rings []*s2.Loop) bool { return holds(rings[0]) && !slices.ContainsFunc(rings[1:], holds) })
}
