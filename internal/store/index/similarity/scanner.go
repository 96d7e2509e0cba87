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
	view      view
	length    float64   // Of the query.
	toCentres []float64 // The cost of each centre.
	toLists   []float64 // That with the list's spread: about what its members cost.
	closest   int       // By the latter.

	// A vector costs what its centre does, plus its entry's Extra, less slope times its code's product with direction.
	slope     float64
	direction []int8
	sum       int32   // Of direction.
	rounding  float64 // What rounding the direction adds to the variance of that product, times 12.
	dots      []int32
}

// sigmas is how many standard deviations of the rounding errors an estimate is trusted to.
const sigmas = 3

func (s *scanner) start(r *reader, query []float64) {
	s.reader, s.length = r, math.Sqrt(kernel.Dot(query, query))
	s.toCentres, s.direction = vector.Resize(s.toCentres, len(r.all)), vector.Zeroed(s.direction, r.width)
	s.toLists = vector.Resize(s.toLists, len(r.all))
	s.view.use(&r.centres)
	s.view.set(query)
	direction := s.view.offset
	if r.metric == function.InnerProduct {
		direction = query
		s.view.multiply(query)
		shared := kernel.Dot(query, r.mean)
		for l := range s.toCentres {
			s.toCentres[l] = -shared - s.view.product(l)
		}
		copy(s.toLists, s.toCentres)
	} else {
		s.view.multiply(direction)
		for l := range s.toCentres {
			distance := math.Abs(s.view.distance(l)) // Rounding may take it below zero.
			s.toCentres[l], s.toLists[l] = distance, distance+r.all[l].Spread
		}
	}
	step, sum := quantize(s.direction, direction, math.MaxInt8)
	s.slope, s.sum, s.rounding = s.factor()*step, sum, 16*step*step*float64(len(query)) // Nibbles are about 4 from their middle.
	least := math.Inf(1)
	for l, cost := range s.toLists {
		if cost < least {
			s.closest, least = l, cost
		}
	}
}

// factor is how many times a product counts in a cost.
func (s *scanner) factor() float64 {
	if s.metric == function.InnerProduct {
		return 1
	}
	return 2
}

// detour returns how much more the members of a list cost than those of the closest.
func (s *scanner) detour(l int) float64 { return s.relative(s.toLists[l] - s.toLists[s.closest]) }

// relative makes the costs of different queries comparable.
func (s *scanner) relative(cost float64) float64 {
	if s.metric == function.InnerProduct && s.length > 0 {
		return cost / s.length
	}
	return cost
}

// multiply returns the product of each of some codes and the direction.
func (s *scanner) multiply(codes []byte) []int32 {
	s.dots = vector.Resize(s.dots, 2*len(codes)/s.width)
	kernel.DotNibbles(s.dots, codes, s.direction)
	return s.dots
}

func (s *scanner) estimate(e *entry, dot int32) float64 {
	return s.toCentres[e.List] + float64(e.Extra) - s.slope*float64(e.Step)*float64(dot-8*s.sum)
}

// doubt returns how far the estimates for a list may err: by a fixed amount, and by more for each unit of an entry's step.
// Whatever is rounded is off by up to half its step, evenly.
func (s *scanner) doubt(l int) (fixed, perStep float64) {
	squares := s.toCentres[l]
	if s.metric == function.InnerProduct {
		squares = s.length * s.length
	}
	trust := s.factor() * sigmas / math.Sqrt(12)
	return trust * s.view.step * math.Sqrt(s.all[l].Squares), trust * math.Sqrt(squares+s.rounding)
}

// bounds returns how long a detour and how close an alignment may lead to a vector that costs less than some worst.
func (s *scanner) bounds(worst float64) (detour, alignment float64) {
	switch worst = s.relative(worst); {
	case s.metric == function.Euclidean && s.view.squares < s.LeastSquares:
		return math.Inf(1), s.Wary
	case worst > s.UsualCost:
		return s.detours.longest(worst), s.Wary
	}
	return s.detours.longest(worst), s.Alignment
}

// leastCost returns the least that a vector of a list costs, unless it is aligned with the query more than so much.
func (s *scanner) leastCost(l int, alignment float64) float64 {
	list := &s.all[l]
	if s.metric == function.InnerProduct {
		return s.toCentres[l] - alignment*s.length*list.Outer
	}
	along := alignment * math.Sqrt(s.toCentres[l])
	radius := min(max(along, list.Inner), list.Outer)
	return s.toCentres[l] + radius*(radius-2*along)
}

// alignmentFor is the inverse of leastCost.
func (s *scanner) alignmentFor(l int, cost float64) float64 {
	list, gain := &s.all[l], s.toCentres[l]-cost
	product := s.length * list.Outer
	if s.metric != function.InnerProduct {
		radius := min(max(math.Sqrt(max(gain, 0)), list.Inner), list.Outer)
		gain, product = gain+radius*radius, 2*radius*math.Sqrt(s.toCentres[l])
	}
	if product == 0 {
		return 0
	}
	return gain / product
}
