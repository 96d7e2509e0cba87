package similarity

import (
	"math"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// column reads a table's vectors.
type column struct {
	table   *segment.Table
	path    value.Path
	list    vector.List
	numbers vector.NumberReader
}

// enter lists the arrays of at most a batch of rows, and reports whether the path has a column of them.
func (c *column) enter(rows segment.Slots) bool {
	return c.table.Documents(rows).Enter(c.path, nil, &c.list)
}

// at returns the vector of a row that is known to have one.
func (c *column) at(row uint32) vector.Numbers {
	c.enter(segment.Slots{First: int(row), N: 1})
	x, _ := c.numbers.Row(&c.list, 0)
	return x
}

// Lengths for which nothing that is kept in 32 bits overflows or vanishes.
const minSquares, maxSquares = 1e-30, 1e30

// standardize scales x to unit length if only its direction matters. It reports whether an index can hold it.
func standardize(metric function.Metric, x []float64) bool {
	squares := kernel.Dot(x, x)
	if metric == function.Cosine {
		scale := 1 / math.Sqrt(squares)
		for i := range x {
			x[i] *= scale
		}
	}
	return squares <= maxSquares && (squares >= minSquares || squares == 0 && metric != function.Cosine)
}

// quantize sets dst to about x over the step that it returns, in whole numbers within ±most, and returns their sum too.
func quantize[T int8 | int16](dst []T, x []float64, most int) (step float64, sum int32) {
	var largest uint64 // Sizes order as their bits do.
	for _, v := range x {
		largest = max(largest, math.Float64bits(v)<<1)
	}
	step = max(math.Float64frombits(largest>>1)/float64(most), 0x1p-1000)
	scale, dst := 1/step, dst[:len(x)]
	for i, v := range x {
		const round = 3 << 51 // Adding it leaves the nearest whole number in the low bits.
		n := int32(math.Float64bits(v*scale + round))
		dst[i], sum = T(n), sum+n
	}
	return step, sum
}

// centres is those of all the lists. Each is exactly what its bytes say.
type centres struct {
	mean  []float64
	bytes []int8
	all   []list
}

func (c *centres) row(l int) []int8 {
	width := len(c.bytes) / len(c.all)
	return c.bytes[l*width:][:width]
}

// place moves a centre as near as it can be to the mean plus offset.
func (c *centres) place(l int, offset []float64, spread float64) {
	scale, _ := quantize(c.row(l), offset, math.MaxInt8)
	squares := 0
	for _, b := range c.row(l) {
		squares += int(b) * int(b)
	}
	c.all[l].Scale, c.all[l].Squares, c.all[l].Spread = scale, scale*scale*float64(squares), spread
}

// view is one vector as seen from the centres.
type view struct {
	*centres
	offset   []float64 // From the mean.
	squares  float64   // Of offset.
	residual []float64

	words []int16
	step  float64
	dots  []int32
}

func (v *view) use(c *centres) {
	v.centres, v.offset, v.residual = c, vector.Resize(v.offset, len(c.mean)), vector.Resize(v.residual, len(c.mean))
	v.words, v.dots = vector.Zeroed(v.words, len(c.row(0))), vector.Resize(v.dots, len(c.all))
}

func (v *view) set(x []float64) {
	offset := v.offset[:len(x)]
	for i, mean := range v.mean[:len(x)] {
		offset[i] = x[i] - mean
	}
	v.squares = kernel.Dot(offset, offset)
}

// multiply prepares the products of x and each centre less the mean.
func (v *view) multiply(x []float64) {
	v.step, _ = quantize(v.words, x, min(math.MaxInt16, 1<<24/len(x)))
	kernel.DotBytes(v.dots, v.bytes, v.words)
}

func (v *view) product(l int) float64 { return v.step * v.all[l].Scale * float64(v.dots[l]) }

// distance returns the squared distance to a centre, once offset has been multiplied.
func (v *view) distance(l int) float64 { return v.squares + v.all[l].Squares - 2*v.product(l) }

// nearest makes x the vector, and returns the list that is nearest, counting its spread. Going by the centres alone
// fails in many dimensions: a list of unrelated vectors has its centre near the mean, and so draws ever more of them.
func (v *view) nearest(x []float64) (best int) {
	v.set(x)
	v.multiply(v.offset)
	least := math.Inf(1)
	for l := range v.all {
		if d := v.distance(l) + v.all[l].Spread; d < least {
			best, least = l, d
		}
	}
	return best
}

// from returns the vector less one centre.
func (v *view) from(l int) []float64 {
	scale, bytes, residual := v.all[l].Scale, v.row(l)[:len(v.offset)], v.residual[:len(v.offset)]
	for i, x := range v.offset {
		residual[i] = x - scale*float64(bytes[i])
	}
	return residual
}
