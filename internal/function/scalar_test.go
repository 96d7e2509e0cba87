package function

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// checkCall runs a function on one row. It may refuse, but must not panic or give a string that is not UTF-8.
func checkCall(t *testing.T, s *Scalar, lenient bool, args ...value.Value) {
	defer func() {
		if p := recover(); p != nil {
			t.Errorf("%s%v panics: %v", s.Name, args, p)
		}
	}()
	c := Call{N: 1, Out: new(vector.Vector), Lenient: lenient}
	for _, x := range args {
		v := new(vector.Vector)
		v.Reset(x.Kind(), 1)
		v.Set(0, x)
		c.Args = append(c.Args, v)
	}
	if s.Run(&c) != nil {
		return
	}
	if x := c.Out.Value(0); x.Kind() == value.String && !utf8.ValidString(x.Text()) {
		t.Errorf("%s%v gives %q", s.Name, args, x.Text())
	}
}

func awkwardValues(t *testing.T) []value.Value {
	parsed, err := value.ParseJSON([]byte(`[null, true, 0, 1, -1, 2, 40, 9223372036854775807, -9223372036854775808, 0.5, -0.0, 1e308, 5e-324,
		"", "a", "año 東京", "(a)|", "{}", "{a,0}", "{:,.2f} {:ñ^9}", "%-5s%L", "FM9,990.9S", "RN", "$.a[0]", "\\", "hex", "month", "2024-01-31",
		[], [1, null, "a"], [[1], {"a": 2}], {}, {"a": [1]}, 99999999999999999999999999999999999999,
		{"__rockset_type": "decimal", "value": "-0.05"}, {"__rockset_type": "u256", "value": "1000000000000000000000000000000000000000000"}]`))
	if err != nil {
		t.Fatal(err)
	}
	return append(parsed.Elems(), value.Value{}, value.NewFloat(math.NaN()), value.NewFloat(math.Inf(-1)), value.NewText(value.Bytes, "\xff\x00"),
		value.NewWord(value.Date, 19753), value.NewWord(value.Timestamp, value.MinMicros), value.NewWord(value.Datetime, value.MaxMicros),
		value.NewWord(value.Time, 1), value.NewWord(value.MicroInterval, math.MinInt64), value.NewWord(value.MonthInterval, -1))
}

func TestAwkwardArguments(t *testing.T) {
	pool, random := awkwardValues(t), rand.New(rand.NewPCG(1, 1))
	for _, name := range slices.Sorted(maps.Keys(scalars)) {
		s := scalars[name]
		for _, o := range s.overloads {
			for try := range 150 {
				args := make([]value.Value, o.least+random.IntN(max(len(o.params)-o.least, 0)+1+2*int(bit(o.variadic))))
				for i := range args {
					for fit := false; !fit; {
						args[i] = pool[random.IntN(len(pool))]
						fit = (o.param(i).exact | o.param(i).converts).has(args[i].Kind()) && (s.TakesNulls || !args[i].IsNull())
					}
				}
				checkCall(t, s, try%2 == 0, args...)
			}
		}
	}
}

// FuzzLittleLanguages tries formats, pictures, paths, lists and patterns.
func FuzzLittleLanguages(f *testing.F) {
	for _, seed := range []string{"{:*>8,.2f}{{", "%1$-5s%%", `FMS9G990D99"x"th`, "99V9PR", `$.a["b"][0]`, `{a,"b\"",NULL}`, `%[a_]\%`} {
		f.Add(seed, -1234.5)
	}
	f.Fuzz(func(t *testing.T, text string, x float64) {
		if !utf8.ValidString(text) {
			t.Skip()
		}
		s, n := value.NewString(text), value.NewFloat(x)
		checkCall(t, scalars["format"], false, s, n, s)
		checkCall(t, scalars["to_char"], false, n, s)
		for _, name := range []string{"to_number", "json_extract", "#>", "similar_to", "url_extract_parameter"} {
			checkCall(t, scalars[name], false, s, s)
		}
		checkCall(t, scalars["regexp_replace"], false, s, value.NewString("(.)?"), s)
	})
}
