package function

import (
	"math"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// A statistic keeps sums of powers of each value's distance from the group's first. That needs no division for each
// row, and loses no digits when the values lie far from zero. These are the places in a group's state.
const (
	sumN = iota
	originX
	sumX
	sumXX
	originY // Only in a state of pairs.
	sumY
	sumYY
	sumXY
	sumXXX  = originY // Only in a state of higher powers.
	sumXXXX = sumY
)

// statistic is a kind of state.
type statistic struct {
	width int
	add   func(states []float64, groups []uint32, xs, ys []float64)
	merge func(into, from []float64) // Neither is empty.
}

var (
	squareSums = &statistic{sumXX + 1, func(states []float64, groups []uint32, xs, _ []float64) {
		for i, g := range groups {
			addSquare((*[sumXX + 1]float64)(states[int(g)*(sumXX+1):]), xs[i])
		}
	}, mergeSquares}

	powerSums = &statistic{sumXXXX + 1, func(states []float64, groups []uint32, xs, _ []float64) {
		for i, g := range groups {
			s := states[int(g)*(sumXXXX+1):]
			d := addSquare((*[sumXX + 1]float64)(s), xs[i])
			s[sumXXX] += d * d * d
			s[sumXXXX] += d * d * d * d
		}
	}, func(into, from []float64) {
		third, fourth := higherPowers(from, from[originX]-into[originX])
		into[sumXXX] += third
		into[sumXXXX] += fourth
		mergeSquares(into, from)
	}}

	pairSums = &statistic{sumXY + 1, func(states []float64, groups []uint32, ys, xs []float64) {
		for i, g := range groups {
			s := (*[sumXY + 1]float64)(states[int(g)*(sumXY+1):])
			if s[sumN] == 0 {
				s[originY] = ys[i]
			}
			dx, dy := addSquare((*[sumXX + 1]float64)(s[:]), xs[i]), ys[i]-s[originY]
			s[sumY] += dy
			s[sumYY] += dy * dy
			s[sumXY] += dx * dy
		}
	}, func(into, from []float64) {
		n, dx, dy := from[sumN], from[originX]-into[originX], from[originY]-into[originY]
		into[sumXY] += from[sumXY] + dx*from[sumY] + dy*from[sumX] + n*dx*dy
		into[sumYY] += from[sumYY] + 2*dy*from[sumY] + n*dy*dy
		into[sumY] += from[sumY] + n*dy
		mergeSquares(into, from)
	}}

	// logSums is a count and a sum of logarithms.
	logSums = &statistic{2, func(states []float64, groups []uint32, xs, _ []float64) {
		for i, g := range groups {
			states[2*int(g)]++
			states[2*int(g)+1] += math.Log(xs[i])
		}
	}, func(into, from []float64) { into[0], into[1] = into[0]+from[0], into[1]+from[1] }}
)

func addSquare(s *[sumXX + 1]float64, x float64) (distance float64) {
	if s[sumN] == 0 {
		s[originX] = x
	}
	d := x - s[originX]
	s[sumN]++
	s[sumX] += d
	s[sumXX] += d * d
	return d
}

func mergeSquares(into, from []float64) {
	n, d := from[sumN], from[originX]-into[originX]
	into[sumN] += n
	into[sumXX] += from[sumXX] + 2*d*from[sumX] + n*d*d
	into[sumX] += from[sumX] + n*d
}

// higherPowers returns the sums of third and fourth powers once d is added to every distance.
func higherPowers(s []float64, d float64) (third, fourth float64) {
	return s[sumXXX] + d*(3*s[sumXX]+d*(3*s[sumX]+d*s[sumN])),
		s[sumXXXX] + d*(4*s[sumXXX]+d*(6*s[sumXX]+d*(4*s[sumX]+d*s[sumN])))
}

// summary is a group's count, means, and sums of products of distances from the means.
type summary struct{ n, meanX, meanY, xx, yy, xy, xxx, xxxx float64 }

func (k *statistic) summarise(s []float64) summary {
	n := s[sumN]
	if k == logSums {
		return summary{n: n, meanX: s[1] / n}
	}
	m := summary{n: n, meanX: s[originX] + s[sumX]/n, xx: max(n*s[sumXX]-s[sumX]*s[sumX], 0) / n}
	switch k {
	case pairSums:
		m.meanY, m.yy, m.xy = s[originY]+s[sumY]/n, max(n*s[sumYY]-s[sumY]*s[sumY], 0)/n, (n*s[sumXY]-s[sumX]*s[sumY])/n
	case powerSums:
		m.xxx, m.xxxx = higherPowers(s, -s[sumX]/n)
	}
	return m
}

func init() {
	define := func(kind *statistic, names, description, result string, final func(summary) (x float64, ok bool)) {
		name, args, signature, call := strings.Fields(names)[0], 1, "(x)", "(x)"
		if kind == pairSums {
			args, signature, call = 2, "(y, x)", "(2 * x + 1, x)"
		}
		example := strings.ToUpper(name) + call + " FROM UNNEST([1, 1, 5, 5] AS x)"
		if rounded, ok := strings.CutPrefix(result, "~"); ok {
			example, result = "ROUND("+strings.Replace(example, " FROM", ", 2) FROM", 1), rounded
		}
		aggregateFamily.aggregate(names, signature, description, example, result, args, args,
			func() Accumulator { return &moments{name: name, statistic: kind, final: final} })
	}
	define(squareSums, "var_samp variance", "The variance of a sample.", "~5.33", func(m summary) (float64, bool) { return m.xx / (m.n - 1), m.n > 1 })
	define(squareSums, "var_pop", "The variance of a population.", "4.0", func(m summary) (float64, bool) { return m.xx / m.n, true })
	define(squareSums, "stddev_samp stddev", "The standard deviation of a sample.", "~2.31",
		func(m summary) (float64, bool) { return math.Sqrt(m.xx / (m.n - 1)), m.n > 1 })
	define(squareSums, "stddev_pop", "The standard deviation of a population.", "2.0",
		func(m summary) (float64, bool) { return math.Sqrt(m.xx / m.n), true })
	define(powerSums, "skewness", "The skewness of a population.", "0.0",
		func(m summary) (float64, bool) {
			return math.Sqrt(m.n) * m.xxx / math.Pow(m.xx, 1.5), m.n > 2 && m.xx != 0
		})
	define(powerSums, "kurtosis", "The excess kurtosis, estimated from a sample.", "-6.0", func(m summary) (float64, bool) {
		return (m.n - 1) * (m.n*(m.n+1)*m.xxxx/(m.xx*m.xx) - 3*(m.n-1)) / ((m.n - 2) * (m.n - 3)), m.n > 3 && m.xx != 0
	})
	define(logSums, "geometric_mean", "The geometric mean.", "~2.24", func(m summary) (float64, bool) { return math.Exp(m.meanX), true })
	define(pairSums, "corr", "The correlation coefficient of the pairs in which neither is null.", "~1.0", func(m summary) (float64, bool) {
		return max(-1, min(1, m.xy/(math.Sqrt(m.xx)*math.Sqrt(m.yy)))), m.xx != 0 && m.yy != 0
	})
	define(pairSums, "covar_samp", "The covariance of a sample.", "~10.67", func(m summary) (float64, bool) { return m.xy / (m.n - 1), m.n > 1 })
	define(pairSums, "covar_pop", "The covariance of a population.", "8.0", func(m summary) (float64, bool) { return m.xy / m.n, true })
	define(pairSums, "regr_slope", "The slope of the least-squares line.", "2.0", func(m summary) (float64, bool) { return m.xy / m.xx, m.xx != 0 })
	define(pairSums, "regr_intercept", "Where the least-squares line meets x = 0.", "1.0",
		func(m summary) (float64, bool) { return m.meanY - m.meanX*m.xy/m.xx, m.xx != 0 })
	define(pairSums, "regr_r2", "The square of the correlation coefficient.", "1.0", func(m summary) (float64, bool) {
		if m.yy == 0 {
			return 1, m.xx != 0
		}
		return min(1, m.xy/m.xx*m.xy/m.yy), m.xx != 0
	})
	define(pairSums, "regr_count", "The number of pairs in which neither is null.", "4", nil)
	define(pairSums, "regr_avgx", "The mean of x over those pairs.", "3.0", func(m summary) (float64, bool) { return m.meanX, true })
	define(pairSums, "regr_avgy", "The mean of y over those pairs.", "7.0", func(m summary) (float64, bool) { return m.meanY, true })
	define(pairSums, "regr_sxx", "The sum of squared distances of x from its mean.", "16.0", func(m summary) (float64, bool) { return m.xx, true })
	define(pairSums, "regr_syy", "The sum of squared distances of y from its mean.", "64.0", func(m summary) (float64, bool) { return m.yy, true })
	define(pairSums, "regr_sxy", "The sum of products of the two distances.", "32.0", func(m summary) (float64, bool) { return m.xy, true })
}

// floatRows is the rows of some arguments in which none is null, as floats.
type floatRows struct {
	groups  []uint32
	columns [2][]float64
	flat    [2]vector.Vector
}

func (f *floatRows) load(name string, groups []uint32, args []*vector.Vector) (kept []uint32, columns [2][]float64, err error) {
	var flat [2]*vector.Vector
	simple := true
	for j, a := range args {
		flat[j] = a.Flat(&f.flat[j])
		f.columns[j] = vector.Resize(f.columns[j], len(groups))
		switch v := flat[j]; {
		case v.Tags == nil && v.Kind == value.Float:
			columns[j] = v.Floats()
		case v.Tags == nil && v.Kind == value.Int:
			columns[j] = f.columns[j]
			for i, x := range v.Words {
				columns[j][i] = float64(x)
			}
		default:
			simple = false
		}
	}
	if simple {
		return groups, columns, nil
	}
	f.groups = f.groups[:0]
rows:
	for i, g := range groups {
		for j, v := range flat[:len(args)] {
			x, ok := v.Value(i).AsFloat()
			if kind := v.KindAt(i); kind.IsNull() {
				continue rows
			} else if !ok {
				return nil, columns, wrongKind(name, "numbers", kind)
			}
			f.columns[j][len(f.groups)] = x
		}
		f.groups = append(f.groups, g)
	}
	return f.groups, f.columns, nil
}

// moments is the accumulator of every statistic. Its partial state is a float column for each place.
type moments struct {
	name string
	*statistic
	final  func(summary) (float64, bool) // Nil for the count.
	states []float64

	rows    floatRows
	partial [sumXY + 1]vector.Vector
}

func (m *moments) Grow(groups int) { m.states = grown(m.states, groups*m.width) }
func (m *moments) Bytes() int      { return sizeOf(m.states) }

func (m *moments) state(g int) []float64 { return m.states[g*m.width:][:m.width] }

func (m *moments) Add(n int, groups []uint32, args []*vector.Vector) error {
	groups, columns, err := m.rows.load(m.name, groupsOf(groups, n), args)
	m.add(m.states, groups, columns[0], columns[1])
	return err
}

func (m *moments) Partial(first, n int) []*vector.Vector {
	partial := make([]*vector.Vector, m.width)
	for j := range partial {
		partial[j] = &m.partial[j]
		partial[j].Reset(value.Float, n)
		for i := range n {
			partial[j].Words[i] = floatWord(m.states[(first+i)*m.width+j])
		}
	}
	return partial
}

func (m *moments) absorb(into, from []float64) {
	if into[sumN] == 0 {
		copy(into, from)
	} else if from[sumN] != 0 {
		m.merge(into, from)
	}
}

func (m *moments) Combine(groups []uint32, partial []*vector.Vector) error {
	from := make([]float64, m.width)
	for i, g := range groupsOf(groups, partial[0].N) {
		for j := range from {
			from[j] = partial[j].Value(i).Float()
		}
		m.absorb(m.state(int(g)), from)
	}
	return nil
}

func (m *moments) carry(first, end int) error {
	for g := first + 1; g < end; g++ {
		m.absorb(m.state(g), m.state(g-1))
	}
	return nil
}

func (m *moments) Result(groups []uint32, out *vector.Vector) error {
	return finalValues(groups, out, func(g uint32) (value.Value, error) {
		s := m.summarise(m.state(int(g)))
		if m.final == nil {
			return value.NewInt(int64(s.n)), nil
		}
		if x, ok := m.final(s); ok && s.n > 0 {
			return value.NewFloat(x), nil
		}
		return value.NewNull(), nil
	})
}
