package similarity

import (
	"math"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// scanner estimates the costs of one index's vectors for one query. A cost is a squared distance, between unit vectors
// for the cosine, or a negated inner product: the less the better.
type scanner struct {
	*reader
	view    view
	query   []float64
	length  float64   // Of query.
	toLists []float64 // The cost of each centre.
	closest int

	// For the list aimed at, a vector that differs from the centre by r costs base + curve*|r|² - slope*(r · direction).
	base, curve, slope float64
	direction          []int8
	sum                int32   // Of direction.
	spread             float64 // How far an estimate may err, for each unit of an entry's step.
	dots               []int32
}

// sigmas is how many standard deviations of the rounding errors an estimate is trusted to.
const sigmas = 3

func (s *scanner) start(r *reader, query []float64) {
	s.reader, s.query, s.length = r, query, math.Sqrt(kernel.Dot(query, query))
	s.toLists, s.direction = vector.Resize(s.toLists, len(r.all)), vector.Zeroed(s.direction, r.width)
	s.view.use(&r.centres)
	s.view.set(query)
	if r.metric == function.InnerProduct {
		s.view.multiply(query)
		shared := kernel.Dot(query, r.mean)
		for l := range s.toLists {
			s.toLists[l] = -shared - s.view.product(l)
		}
		s.point(query, 0, 1)
	} else {
		s.view.multiply(s.view.offset)
		for l := range s.toLists {
			s.toLists[l] = max(s.view.distance(l), 0)
		}
	}
	s.closest = 0
	for l, cost := range s.toLists {
		if cost < s.toLists[s.closest] {
			s.closest = l
		}
	}
}

// point sets the direction, and returns its squared length.
func (s *scanner) point(direction []float64, curve, slope float64) float64 {
	step, sum := quantize(s.direction, direction, math.MaxInt8)
	squares := kernel.Dot(direction, direction)
	// A nibble is off by up to half a step, evenly. The direction's own rounding meets nibbles of about 4.
	deviation := math.Sqrt((squares + 16*step*step*float64(len(direction))) / 12)
	s.curve, s.slope, s.sum, s.spread = curve, slope*step, sum, slope*sigmas*deviation
	return squares
}

// aim readies the estimates for one list.
func (s *scanner) aim(l int) {
	if s.metric != function.InnerProduct {
		s.base = s.point(s.view.from(l), 1, 2)
		return
	}
	residual := s.view.from(l)
	s.base = kernel.Dot(residual, s.query) - s.length*s.length
}

// multiply returns the product of each of some codes and the direction.
func (s *scanner) multiply(codes []byte) []int32 {
	s.dots = vector.Resize(s.dots, 2*len(codes)/s.width)
	kernel.DotNibbles(s.dots, codes, s.direction)
	return s.dots
}

func (s *scanner) estimate(e *entry, dot int32) (cost, margin float64) {
	step := float64(e.Step)
	return s.base + s.curve*float64(e.Squares) - s.slope*step*float64(dot-8*s.sum), s.spread * step
}

// leastCost returns the least that a vector of a list costs, unless it is aligned with the query more than most.
func (s *scanner) leastCost(l int) float64 {
	list := &s.all[l]
	if s.metric == function.InnerProduct {
		return s.toLists[l] - s.alignment*s.length*list.Outer
	}
	along := s.alignment * math.Sqrt(s.toLists[l])
	radius := along
	if radius < list.Inner {
		radius = list.Inner
	} else if radius > list.Outer {
		radius = list.Outer
	}
	return s.toLists[l] + radius*(radius-2*along)
}

// alignmentFor is the inverse of leastCost. The closest list is always read, and so needs none.
func (s *scanner) alignmentFor(l int, cost float64) float64 {
	list, gain := &s.all[l], s.toLists[l]-cost
	product := s.length * list.Outer
	if s.metric != function.InnerProduct {
		radius := min(max(math.Sqrt(max(gain, 0)), list.Inner), list.Outer)
		gain, product = gain+radius*radius, 2*radius*math.Sqrt(s.toLists[l])
	}
	if l == s.closest || product == 0 {
		return 0
	}
	return gain / product
}
