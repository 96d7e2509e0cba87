package function

import (
	"math"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Metric is a way to compare two vectors.
type Metric uint8

// The metrics.
const (
	InnerProduct Metric = iota
	Euclidean
	Cosine
)

// Measure is a function of two vectors, whose order does not matter.
type Measure struct {
	Metric      Metric
	Approximate bool                  // An index may choose the rows that it is evaluated for.
	finish      func(float64) float64 // From what [Probe.Raw] gives.
}

var measures = map[*Scalar]*Measure{}

// MeasureOf returns nil unless the function compares two vectors.
func MeasureOf(s *Scalar) *Measure { return measures[s] }

// Probe is one vector that others are compared with.
type Probe struct {
	Elems   []float64
	Squares float64 // Their sum.
}

// Set makes p the vector that v is or spells, reusing its memory.
func (p *Probe) Set(v value.Value) (err error) {
	p.Elems, err = appendVector(p.Elems[:0], v)
	p.Squares = kernel.Dot(p.Elems, p.Elems)
	return err
}

// Raw returns the dot product, squared distance or cosine of p and a vector of its length. A zero vector has no cosine.
func (p *Probe) Raw(metric Metric, x vector.Numbers) (result float64, ok bool) {
	if x.Narrow != nil {
		return raw(p, metric, x.Narrow)
	}
	return raw(p, metric, x.Wide)
}

func raw[T kernel.Float](p *Probe, metric Metric, x []T) (float64, bool) {
	switch metric {
	case InnerProduct:
		return kernel.Dot(x, p.Elems), true
	case Euclidean:
		return kernel.SquaredDistance(x, p.Elems), true
	}
	dot, squares := kernel.DotAndSquares(x, p.Elems)
	lengths := math.Sqrt(squares * p.Squares)
	if lengths == 0 || math.IsInf(lengths, 0) {
		lengths = math.Sqrt(squares) * math.Sqrt(p.Squares)
	}
	return max(-1, min(1, dot/lengths)), lengths != 0
}

// Of returns the measure of p and a vector of its length, or false for null.
func (m *Measure) Of(p *Probe, x vector.Numbers) (float64, bool) {
	result, ok := p.Raw(m.Metric, x)
	return m.finish(result), ok
}

// vectorParam takes an array, or text that spells one as pgvector's clients send it.
var vectorParam = param{kind: vector.Mixed, exact: 1<<value.Array | 1<<value.String}

func appendVector(dst []float64, v value.Value) ([]float64, error) {
	array, ok := value.TryCast(v, value.Array)
	if !ok || array.IsNull() {
		return dst, problemf("%s is not a vector", v.Brief())
	}
	dst = slices.Grow(dst, len(array.Elems()))
	for _, elem := range array.Elems() {
		x, ok := elem.AsFloat()
		if !ok {
			return dst, notNumber(elem)
		}
		dst = append(dst, x)
	}
	return dst, nil
}

func notNumber(elem value.Value) error {
	return problemf("a vector holds only numbers, not %s", elem.Brief())
}

func unequalVectors(a, b int) error {
	return problemf("the vectors have different lengths, %d and %d", min(a, b), max(a, b))
}

func (m *Measure) run(c *Call) error {
	a, b := c.Args[0], c.Args[1]
	if a.Const {
		a, b = b, a
	}
	var probe Probe
	var probeErr error
	var x []float64
	return eachRow(c, func(i int) (_ float64, err error) {
		if i == 0 || !b.Const {
			probeErr = probe.Set(b.Value(i))
		}
		if probeErr != nil {
			return 0, probeErr
		}
		if x, err = appendVector(x[:0], a.Value(i)); err != nil {
			return 0, err
		}
		if len(x) != len(probe.Elems) {
			return 0, unequalVectors(len(x), len(probe.Elems))
		}
		if result, ok := m.Of(&probe, vector.Numbers{Wide: x}); ok {
			return result, nil
		}
		return 0, errNull
	})
}

func (f family) measure(name, signature, description, example, result string, m Measure) {
	run := gives[float64](loop(m.run, vectorParam, vectorParam))
	overloads := []overload{run}
	if m.Approximate {
		overloads = append(overloads, gives[float64](loop(m.run, vectorParam, vectorParam, paramFor(value.Object))))
	}
	s := f.scalar(name, signature, description, example, result, overloads...)
	if measures[s] = &m; m.Approximate {
		s.MaxArgs, s.Options = 2, []string{"nprobe"}
	}
}

func init() {
	f := family("Vectors")
	same := func(x float64) float64 { return x }
	for _, m := range []struct {
		name, description, result string
		Measure
	}{
		{"dot_product", "The sum of the products of two vectors' elements.", "24.0", Measure{Metric: InnerProduct, finish: same}},
		{"euclidean_dist", "The distance between two vectors.", "1.4142135623730951", Measure{Metric: Euclidean, finish: math.Sqrt}},
		{"cosine_sim", "The cosine of the angle between two vectors; null if either is zero.", "0.96", Measure{Metric: Cosine, finish: same}},
	} {
		example := strings.ToUpper(m.name) + "([3, 4], [4, 3])"
		f.measure(m.name, "(a, b)", m.description, example, m.result, m.Measure)
		m.Approximate = true
		f.measure("approx_"+m.name, "(a, b) [OPTION(nprobe = n)]", "The same, but `ORDER BY … LIMIT` may use a [similarity index](vectors.md).",
			"APPROX_"+example, m.result, m.Measure)
	}
	f.measure("l2_distance <->", "(a, b), a <-> b", "pgvector's name for `EUCLIDEAN_DIST`.", "[0, 0] <-> '[3, 4]'", "5.0",
		Measure{Metric: Euclidean, finish: math.Sqrt})
	f.measure("cosine_distance <=>", "(a, b), a <=> b", "One minus `COSINE_SIM`.", "[1, 0] <=> [0, 2]", "1.0",
		Measure{Metric: Cosine, finish: func(x float64) float64 { return 1 - x }})
	f.measure("<#>", "a <#> b", "The negative of `DOT_PRODUCT`.", "[1, 2] <#> [3, 4]", "-11.0",
		Measure{Metric: InnerProduct, finish: func(x float64) float64 { return 0 - x }})

	f.scalar("vector_enforce", "(a, length, type)", "`a` if it is an array of that many elements, all of the type `'int'` or `'float'`; otherwise null.",
		"VECTOR_ENFORCE([0.5, 2.0], 2, 'float')", "[0.5,2.0]", fn3(enforceVector))
	f.scalar("vector_norm", "(a)", "The Euclidean length of a vector.", "VECTOR_NORM([3, 4])", "5.0",
		fn1(func(_ *Call, a array) (float64, error) {
			var p Probe
			err := p.Set(a.Value)
			return math.Sqrt(p.Squares), err
		}))
	for _, op := range [][4]string{
		{"add", "+", "sum", "[8,11]"}, {"subtract", "-", "difference", "[4,7]"}, {"multiply", "*", "product", "[12,18]"}, {"divide", "/", "quotient", "[3,4]"},
	} {
		f.scalar("vector_"+op[0], "(a, vector or number)", "The "+op[2]+" of each element and its mate, or the number, as `"+op[1]+"` gives it.",
			"VECTOR_"+strings.ToUpper(op[0])+"([6, 9], 2)", op[3], elementwise(op[1]))
	}
}

func enforceVector(_ *Call, v value.Value, length int64, typeName string) (array, error) {
	kind, _ := value.KindNamed(typeName)
	if kind != value.Int && kind != value.Float {
		return array{}, problemf("a vector's type is 'int' or 'float', not %s", brief(typeName))
	}
	if v.Kind() != value.Array || int64(len(v.Elems())) != length {
		return array{}, errNull
	}
	for _, elem := range v.Elems() {
		if elem.Kind() != kind {
			return array{}, errNull
		}
	}
	return array{v}, nil
}

// elementwise applies an arithmetic operator. Ints stay ints, unless some operand is not one.
func elementwise(operator string) overload {
	type work struct {
		call     Call
		operands [2]vector.Vector
		out      vector.Vector
	}
	return fn2(func(c *Call, a array, b value.Value) (array, error) {
		w, _ := remember(c, "", func(string) (*work, error) { return new(work), nil })
		n, mates, kind := len(a.Elems()), []value.Value{b}, value.Int
		if b.Kind() == value.Array {
			if mates = b.Elems(); len(mates) != n {
				return array{}, unequalVectors(n, len(mates))
			}
		}
		sides := [2][]value.Value{a.Elems(), mates}
		for _, side := range sides {
			for _, elem := range side {
				if !elem.Kind().IsNumber() {
					return array{}, notNumber(elem)
				} else if elem.Kind() != value.Int {
					kind = value.Float
				}
			}
		}
		list := c.elements()
		for len(list) < n {
			w.call.N, w.call.Args, w.call.Out = min(vector.Size, n-len(list)), w.call.Args[:0], &w.out
			for i, side := range sides {
				fill(&w.operands[i], w.call.N, func(j int) value.Value {
					x, _ := value.TryCast(side[(len(list)+j)%len(side)], kind)
					return x
				})
				w.call.Args = append(w.call.Args, &w.operands[i])
			}
			if err := LookupScalar(operator).Run(&w.call); err != nil {
				return array{}, err
			}
			for i := range w.call.N {
				list = append(list, w.out.Value(i))
			}
		}
		return c.array(list)
	})
}
