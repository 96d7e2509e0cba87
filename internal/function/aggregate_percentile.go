package function

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	const f = aggregateFamily
	orderedSet := func(names, signature, description, example, result string, args int, rule pickRule) {
		create := func(desc bool) func() Accumulator {
			return func() Accumulator { return &picker{placing: placing{rule, desc}} }
		}
		f.aggregate(names, signature, description, example, result, args, args, create(false))
		agg := aggregates[entries[len(entries)-1].Names[0]]
		descendingAggregates[agg] = &Aggregate{Name: agg.Name, MinArgs: args, MaxArgs: args, New: create(true), Recipe: Recipe{Name: agg.Name, Descending: true}}
	}
	orderedSet("percentile_cont quantile_cont", "PERCENTILE_CONT(x, p), PERCENTILE_CONT(p) WITHIN GROUP (ORDER BY x)",
		"The value a fraction p of the way from the least to the greatest, interpolated between two rows. An array of fractions gives an array.",
		"PERCENTILE_CONT(x, [0.5, 1]) FROM UNNEST([1, 2, 3, 10] AS x)", "[2.5,10.0]", 2, interpolated)
	orderedSet("percentile_disc quantile_disc", "PERCENTILE_DISC(x, p), PERCENTILE_DISC(p) WITHIN GROUP (ORDER BY x)",
		"The first value that a fraction p of the rows do not exceed. An array of fractions gives an array.",
		"PERCENTILE_DISC(x, 0.5) FROM UNNEST([1, 2, 3, 10] AS x)", "2", 2, discrete)
	orderedSet("mode", "MODE(x), MODE() WITHIN GROUP (ORDER BY x)", "The most frequent value. Of several such, the first in order.",
		"MODE(x) FROM UNNEST(['b', 'a', 'b'] AS x)", `"b"`, 1, commonest)
	f.aggregate("median", "(x)", "PERCENTILE_CONT(x, 0.5).", "MEDIAN(x) FROM UNNEST([1, 2, 3, 10] AS x)", "2.5", 1, 1,
		func() Accumulator { return &picker{placing: placing{rule: interpolated}} })
}

// placing says how a result is taken from values in order.
type placing struct {
	rule pickRule
	desc bool
}

type pickRule uint8

const (
	interpolated pickRule = iota
	discrete
	commonest
)

var half = value.NewFloat(0.5)

// percentile returns the result for a fraction or an array of them, given n values in ascending order.
func (p placing) percentile(fractions value.Value, n int, nth func(int) value.Value) (result value.Value, err error) {
	if fractions.IsNull() || n == 0 {
		return value.NewNull(), nil
	}
	if fractions.Kind() == value.Array {
		results := make([]value.Value, len(fractions.Elems()))
		for i, fraction := range fractions.Elems() {
			if results[i], err = p.percentile(fraction, n, nth); err != nil {
				return result, err
			}
		}
		return value.NewArray(results), nil
	}
	fraction, ok := fractions.AsFloat()
	if !ok || !(fraction >= 0 && fraction <= 1) {
		return result, problemf("a percentile is a number from 0 to 1, not %s", fractions.Brief())
	}
	at := func(place float64) value.Value {
		if p.desc {
			return nth(n - 1 - int(place))
		}
		return nth(int(place))
	}
	if p.rule == discrete {
		return at(max(math.Ceil(fraction*float64(n))-1, 0)), nil
	}
	for _, end := range [...]value.Value{nth(0), nth(n - 1)} {
		if kind := end.Kind(); !kind.IsNumber() && (kind < value.Date || kind > value.MonthInterval) {
			return result, problemf("there is no value between two of type %s: use PERCENTILE_DISC", kind)
		}
	}
	place := fraction * float64(n-1)
	return interpolate(at(math.Floor(place)), at(math.Ceil(place)), place-math.Floor(place))
}

func interpolate(a, b value.Value, share float64) (value.Value, error) {
	x, xOK := a.AsFloat()
	y, yOK := b.AsFloat()
	switch {
	case xOK && yOK && x == y:
		return value.NewFloat(x), nil
	case xOK && yOK:
		return value.NewFloat(x + (y-x)*share), nil
	case a.Kind() != b.Kind() || !a.Kind().IsWord():
		return a, problemf("there is no value between a %s and a %s", a.Kind(), b.Kind())
	case a.Kind() == value.Date:
		a, b = value.NewWord(value.Datetime, a.Word()*value.MicrosPerDay), value.NewWord(value.Datetime, b.Word()*value.MicrosPerDay)
	}
	return value.NewWord(a.Kind(), a.Word()+int64(math.Round((float64(b.Word())-float64(a.Word()))*share))), nil
}

// setting is an argument, such as a percentile's fraction, that is the same in all the rows of a group.
type setting struct {
	slots
	partial vector.Vector
}

const errUnsteady problem = "a percentile must be the same for all the rows of a group"

func (s *setting) note(groups []uint32, v *vector.Vector) error {
	defer s.settle()
	for i, g := range groups {
		if v.Const && i > 0 && g == groups[i-1] {
			continue
		}
		switch x := v.Value(i); {
		case x.IsNull():
		case s.kinds[g].IsNull():
			s.set(g, x)
		case value.Compare(x, s.get(g)) != 0:
			return asFault(errUnsteady)
		}
	}
	return nil
}

// picker is the exact percentiles and the mode.
type picker struct {
	placing
	collector
	fractions setting
	sorter    rowSorter
}

func (p *picker) Grow(groups int) {
	p.collector.Grow(groups)
	p.fractions.grow(groups)
}

func (p *picker) Bytes() int { return p.collector.Bytes() + p.fractions.Bytes() }

// fractionsOf returns the second argument, or else the median's.
func fractionsOf(args []*vector.Vector) *vector.Vector {
	if len(args) > 1 {
		return args[1]
	}
	v := new(vector.Vector)
	v.SetConst(half, args[0].N)
	return v
}

func (p *picker) Add(n int, groups []uint32, args []*vector.Vector) error {
	if err := p.fractions.note(groupsOf(groups, n), fractionsOf(args)); err != nil {
		return err
	}
	return p.collector.Add(n, groups, args[:1])
}

func (p *picker) Partial(first, n int) []*vector.Vector {
	return append(p.collector.Partial(first, n), p.fractions.save(&p.fractions.partial, first, n))
}

func (p *picker) Combine(groups []uint32, partial []*vector.Vector) error {
	if err := p.fractions.note(groupsOf(groups, partial[1].N), partial[1]); err != nil {
		return err
	}
	return p.collector.Combine(groups, partial)
}

func (p *picker) Result(groups []uint32, out *vector.Vector) error {
	return finalValues(groups, out, func(g uint32) (value.Value, error) {
		rows := p.rowsOf(g)
		if len(rows) == 0 {
			return value.NewNull(), nil
		}
		p.sorter.sort(rows, &p.columns[0])
		nth := func(i int) value.Value { return p.columns[0].Value(int(rows[i])) }
		if p.rule != commonest {
			return p.percentile(p.fractions.get(g), len(rows), nth)
		}
		best, most := 0, 0
		eachTie(len(rows), nth, func(first, count int) {
			if count > most || count == most && p.desc {
				best, most = first, count
			}
		})
		return nth(best), nil
	})
}

// eachTie visits the runs of equal values among n in order.
func eachTie(n int, nth func(int) value.Value, visit func(first, count int)) {
	for first, end := 0, 0; first < n; first = end {
		for x := nth(first); end < n && value.Compare(x, nth(end)) == 0; {
			end++
		}
		visit(first, end-first)
	}
}

// rowSorter puts rows in the strict order of their values.
type rowSorter struct {
	keys    []uint64
	scratch *kernel.SortScratch
}

func (s *rowSorter) sort(rows []uint32, v *vector.Vector) {
	const fewRows = 64
	if len(rows) < fewRows || !v.Kind.IsWord() && v.Kind != value.String || v.Const || v.Dict != nil {
		slices.SortFunc(rows, func(a, b uint32) int { return value.CompareStrict(v.Value(int(a)), v.Value(int(b))) })
		return
	}
	if s.scratch == nil {
		s.scratch = new(kernel.SortScratch)
	}
	if v.Kind == value.String {
		kernel.SortStrings(rows, func(row uint32) string { return v.Texts[row] }, s.scratch)
		return
	}
	s.keys = vector.Resize(s.keys, len(rows))
	for i, row := range rows {
		w := v.Words[row]
		if v.Kind == value.Float && math.IsNaN(math.Float64frombits(uint64(w))) {
			w = math.MaxInt64
		} else if v.Kind == value.Float && w < 0 {
			w = -(w & math.MaxInt64)
		}
		s.keys[i] = uint64(w) ^ 1<<63
	}
	kernel.SortPairs(s.keys, rows, s.scratch)
}
