package geography

import (
	"slices"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"
)

// Distance returns the metres between the nearest points of two shapes.
func Distance(a, b *Shape) float64 {
	if a.IsPoint() && b.IsPoint() {
		if touch(a.point, b.point) {
			return 0
		}
		return a.point.Distance(b.point).Radians() * Radius
	}
	if d := separation(a, b, unlimited); d >= touching {
		return min(d, s1.StraightChordAngle).Angle().Radians() * Radius
	}
	return 0
}

// Intersects reports whether two shapes share a point.
func Intersects(a, b *Shape) bool { return separation(a, b, touching) < touching }

// separation returns the distance between two shapes, or limit if that is less.
func separation(a, b *Shape, limit s1.ChordAngle) s1.ChordAngle {
	if len(a.edges) < len(b.edges) {
		a, b = b, a
	}
	if a.enclosesPartOf(b) || b.enclosesPartOf(a) {
		return 0
	}
	if b.IsPoint() {
		return a.toEdges(b.point, limit)
	}
	for _, e := range b.edges {
		a.walk(ballOf(e), &limit, func(f s2.Edge) {
			if s2.CrossingSign(e.V0, e.V1, f.V0, f.V1) == s2.Cross {
				limit = 0
			}
			for _, pair := range [...][3]s2.Point{{e.V0, f.V0, f.V1}, {e.V1, f.V0, f.V1}, {f.V0, e.V0, e.V1}, {f.V1, e.V0, e.V1}} {
				limit, _ = s2.UpdateMinDistance(pair[0], pair[1], pair[2], limit)
			}
		})
		if limit < touching {
			return 0
		}
	}
	return limit
}

func (s *Shape) enclosesPartOf(other *Shape) bool {
	if s.polygons == nil || other.IsPoint() {
		return s.encloses(other.point)
	}
	return slices.ContainsFunc(other.starts, func(first int) bool { return s.encloses(other.edges[first].V0) })
}

// place is where a point lies in a shape.
type place uint8

const (
	outside place = 1 << iota
	boundary
	inside
)

func (s *Shape) locate(p s2.Point) place {
	onEdge := s.onEdge(p)
	switch {
	case s.dimension == 2 && onEdge:
		return boundary
	case s.dimension == 1 && onEdge:
		if first, last := s.point, s.edges[len(s.edges)-1].V1; touch(p, first) != touch(p, last) {
			return boundary
		}
	case !onEdge && !s.encloses(p):
		return outside
	}
	return inside
}

// pieces cuts the edges of s wherever they meet those of other, and yields a point in each piece, with its edge. All
// of a piece but its ends lies in other as that point does.
func (s *Shape) pieces(other *Shape) func(yield func(s2.Point, s2.Edge) bool) {
	return func(yield func(s2.Point, s2.Edge) bool) {
		var cuts []float64
		for _, e := range s.edges {
			cuts = append(cuts[:0], 0, 1)
			reach := touching
			other.walk(ballOf(e), &reach, func(f s2.Edge) {
				if s2.CrossingSign(e.V0, e.V1, f.V0, f.V1) == s2.Cross {
					cuts = append(cuts, s2.DistanceFraction(s2.Intersection(e.V0, e.V1, f.V0, f.V1), e.V0, e.V1))
				}
				for _, end := range [...]s2.Point{f.V0, f.V1} {
					if s2.IsDistanceLess(end, e.V0, e.V1, touching) {
						cuts = append(cuts, s2.DistanceFraction(end, e.V0, e.V1))
					}
				}
			})
			slices.Sort(cuts)
			for i, to := range cuts[1:] {
				if to > cuts[i] && !yield(s2.Interpolate((cuts[i]+to)/2, e.V0, e.V1), e) {
					return
				}
			}
		}
	}
}

// places returns the places in a where some point of b lies, or just outside once one does.
func places(a, b *Shape) (found place) {
	if b.dimension > a.dimension {
		return outside
	}
	if found = a.locate(b.point); b.IsPoint() || found == outside {
		return found
	}
	for p := range b.pieces(a) {
		if found |= a.locate(p); found&outside != 0 {
			return outside
		}
	}
	if b.dimension < 2 {
		return found
	}
	// The rings of b lie in a. So does the rest, unless b holds a hole of a's, or fills one.
	for p, e := range a.pieces(b) {
		const step = 8 * Tolerance
		if beside := s2.PointOnRay(p, s2.Point{Vector: e.V1.PointCross(e.V0).Normalize()}, step); b.locate(beside) == inside && a.locate(beside) == outside {
			return outside
		}
	}
	return found | inside
}

// Covers reports whether every point of b is one of a.
func Covers(a, b *Shape) bool { return places(a, b)&outside == 0 }

// Contains reports whether a covers b, and not with its boundary alone.
func Contains(a, b *Shape) bool { return places(a, b)&^boundary == inside }
