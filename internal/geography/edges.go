package geography

import (
	"math"

	"github.com/golang/geo/r3"
	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"
)

// leafEdges is the most edges that are tried without a ball around each half.
const leafEdges = 8

// ball holds a run of edges. Distances to it are straight lines through the Earth.
type ball struct {
	centre r3.Vector
	radius float64
}

// ballOf holds the whole arc, whose bulge is never more than half its chord.
func ballOf(e s2.Edge) ball {
	return ball{e.V0.Add(e.V1.Vector).Mul(0.5), e.V0.Sub(e.V1.Vector).Norm() / 2}
}

func (b ball) gap(other ball) float64 {
	return b.centre.Sub(other.centre).Norm() - b.radius - other.radius
}

func (b ball) with(other ball) ball {
	way := other.centre.Sub(b.centre)
	apart := way.Norm()
	switch radius := (apart + b.radius + other.radius) / 2; {
	case radius <= b.radius:
		return b
	case radius <= other.radius || apart == 0:
		return other
	default:
		return ball{b.centre.Add(way.Mul((radius - b.radius) / apart)), radius}
	}
}

func (s *Shape) bound(node, lo, hi int) ball {
	b := ballOf(s.edges[lo])
	if mid := (lo + hi) / 2; hi-lo > leafEdges {
		b = s.bound(2*node, lo, mid).with(s.bound(2*node+1, mid, hi))
	} else {
		for _, e := range s.edges[lo+1 : hi] {
			b = b.with(ballOf(e))
		}
	}
	s.balls[node] = b
	return b
}

// walk visits at least the edges that are within reach of a ball, and roughly the nearest first. visit may lessen the
// reach. Neighbours in a chain lie together, so the tree just halves the list of edges, and node n has the children 2n
// and 2n+1. Unlike S2's index, it takes a few nanoseconds an edge to build and no memory to search.
func (s *Shape) walk(near ball, reach *s1.ChordAngle, visit func(s2.Edge)) {
	s.walkNode(1, 0, len(s.edges), s.balls[1].gap(near), near, reach, visit)
}

func (s *Shape) walkNode(node, lo, hi int, gap float64, near ball, reach *s1.ChordAngle, visit func(s2.Edge)) {
	if gap -= float64(Tolerance); *reach < 0 || gap > 0 && gap*gap > float64(*reach) {
		return
	}
	if hi-lo <= leafEdges {
		for _, e := range s.edges[lo:hi] {
			visit(e)
		}
		return
	}
	mid, left, right := (lo+hi)/2, s.balls[2*node].gap(near), s.balls[2*node+1].gap(near)
	if right < left {
		s.walkNode(2*node+1, mid, hi, right, near, reach, visit)
	}
	if s.walkNode(2*node, lo, mid, left, near, reach, visit); right >= left {
		s.walkNode(2*node+1, mid, hi, right, near, reach, visit)
	}
}

var (
	touching  = s1.ChordAngleFromAngle(Tolerance)
	unlimited = s1.ChordAngle(math.Nextafter(float64(s1.StraightChordAngle), 5))
)

// toEdges returns the distance from p to the point, line or rings, or limit if that is less.
func (s *Shape) toEdges(p s2.Point, limit s1.ChordAngle) s1.ChordAngle {
	if s.IsPoint() {
		return min(limit, s2.ChordAngleBetweenPoints(p, s.point))
	}
	s.walk(ball{centre: p.Vector}, &limit, func(e s2.Edge) { limit, _ = s2.UpdateMinDistance(p, e.V0, e.V1, limit) })
	return limit
}

func (s *Shape) onEdge(p s2.Point) bool { return s.toEdges(p, touching) < touching }
