package function

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// flat returns a vector of the values, packed if they are strings.
func flat(values ...value.Value) *vector.Vector {
	v := new(vector.Vector)
	fill(v, len(values), func(i int) value.Value { return values[i] })
	if v.Kind == value.String && v.Tags == nil {
		v.Heap, v.Packed = []byte(strings.Join(v.Texts, "")), true
	}
	return v
}

func repeated(x value.Value) *vector.Vector {
	v := new(vector.Vector)
	v.SetConst(x, 1)
	return v
}

// checkRows runs a function on a batch, and compares each row with a plain model's.
func checkRows(t *testing.T, s *Scalar, want func(row int) value.Value, args ...*vector.Vector) {
	t.Helper()
	c := Call{N: args[0].N, Args: slices.Clone(args), Out: new(vector.Vector)}
	if err := s.Run(&c); err != nil {
		t.Fatalf("%s: %v", s.Name, err)
	}
	for row := range c.N {
		if got := c.Out.Value(row); value.CompareStrict(got, want(row)) != 0 {
			t.Fatalf("%s of %v and %v is %v, want %v", s.Name, args[0].Value(row), args[len(args)-1].Value(row), got, want(row))
		}
	}
}

func randomInts(random *rand.Rand, n int) *vector.Vector {
	values := []value.Value{value.NewInt(math.MinInt64), value.NewInt(math.MaxInt64), value.NewInt(0), value.NewInt(-1)}
	for len(values) < n {
		values = append(values, value.NewInt(int64(random.Uint64())>>random.IntN(64)))
	}
	return flat(values...)
}

func randomTexts(random *rand.Rand, n int, alphabet string) *vector.Vector {
	values, letters := make([]value.Value, n), []rune(alphabet)
	for i := range values {
		text := make([]rune, random.IntN(1+random.IntN(30)))
		for j := range text {
			text[j] = letters[random.IntN(len(letters))]
		}
		values[i] = value.NewString(string(text))
	}
	return flat(values...)
}

func TestDivisionByAConstant(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, d := range append(randomInts(random, 300).Words, 2, 3, 7, 1<<32, 1<<62, 1<<62+1) {
		if a := randomInts(random, 100); d != 0 && d != -1 {
			checkRows(t, scalars["/"], func(row int) value.Value { return value.NewInt(a.Words[row] / d) }, a, repeated(value.NewInt(d)))
			checkRows(t, scalars["%"], func(row int) value.Value { return value.NewInt(a.Words[row] % d) }, a, repeated(value.NewInt(d)))
		}
	}
}

func TestTextsInBatches(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	// The last has letters whose other case has another length.
	for _, alphabet := range []string{"azAZ@[`{kK", "akKkkkñÑЖж東😀", "akKkİ\u212aɐı"} {
		for _, packed := range []bool{true, false} {
			v := randomTexts(random, 500, alphabet)
			v.Packed = packed
			test := func(name, pattern string, want func(s string) bool) {
				checkRows(t, scalars[name], func(row int) value.Value { return value.NewBool(want(v.Texts[row])) }, v, repeated(value.NewString(pattern)))
			}
			checkRows(t, scalars["lower"], func(row int) value.Value { return value.NewString(strings.ToLower(v.Texts[row])) }, v)
			checkRows(t, scalars["upper"], func(row int) value.Value { return value.NewString(strings.ToUpper(v.Texts[row])) }, v)
			checkRows(t, scalars["length"], func(row int) value.Value { return value.NewInt(int64(utf8.RuneCountInString(v.Texts[row]))) }, v)
			test("ilike", "%Kak%", func(s string) bool { return strings.Contains(strings.ToLower(s), "kak") })
			test("regexp_like", "kak|aKK", func(s string) bool { return strings.Contains(s, "kak") || strings.Contains(s, "aKK") })
			test("regexp_like", "^ka|aK$", func(s string) bool { return strings.HasPrefix(s, "ka") || strings.HasSuffix(s, "aK") })
			test("similar_to", "%(ka|aK)", func(s string) bool { return strings.HasSuffix(s, "ka") || strings.HasSuffix(s, "aK") })
		}
	}
}

func TestPairsInBatches(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	floats := func() *vector.Vector {
		values := make([]value.Value, 200)
		for i := range values {
			values[i] = value.NewFloat([]float64{math.NaN(), math.Inf(1), -1, 0, 2.5}[random.IntN(5)])
		}
		return flat(values...)
	}
	for _, column := range []func() *vector.Vector{
		floats, func() *vector.Vector { return randomInts(random, 200) }, func() *vector.Vector { return randomTexts(random, 200, "a\x00") },
	} {
		a, b := column(), column()
		order := func(row int) int { return value.Compare(a.Value(row), b.Value(row)) }
		either := func(first bool, row int, other value.Value) value.Value {
			if first {
				return a.Value(row)
			}
			return other
		}
		checkRows(t, scalars["greatest"], func(row int) value.Value { return either(order(row) >= 0, row, b.Value(row)) }, a, b, a)
		checkRows(t, scalars["least"], func(row int) value.Value { return either(order(row) <= 0, row, b.Value(row)) }, a, b)
		checkRows(t, scalars["nullif"], func(row int) value.Value { return either(order(row) != 0, row, value.NewNull()) }, a, b)
		checkRows(t, scalars["is_distinct"], func(row int) value.Value { return value.NewBool(order(row) != 0) }, a, b)
		for _, name := range []string{"<", "<=", "=", "<>", ">=", ">"} {
			checkRows(t, scalars[name], func(row int) value.Value { return value.NewBool(scalars[name].relation.holds(order(row)) != 0) }, a, b)
		}
		for _, size := range []int{1, 2, 3, 4, 50, 200} {
			list := make([]value.Value, size)
			for i := range list {
				list[i] = b.Value(i)
			}
			checkRows(t, Member(list), func(row int) value.Value {
				return value.NewBool(slices.ContainsFunc(list, func(x value.Value) bool { return value.Compare(x, a.Value(row)) == 0 }))
			}, a)
		}
	}
}

func TestIntsAgainstFloats(t *testing.T) {
	for _, big := range []int64{5, 1 << 53, 1<<53 + 1} {
		for _, odd := range []float64{0, math.NaN()} {
			ints := flat(value.NewInt(1), value.NewInt(2), value.NewInt(0), value.NewInt(big), value.NewInt(-3))
			floats := flat(value.NewFloat(1), value.NewFloat(2.5), value.NewFloat(odd), value.NewFloat(1<<53), value.NewFloat(-3.5))
			for _, name := range []string{"<", "=", ">="} {
				s := scalars[name]
				holds := func(row int) bool { return s.relation.holds(value.Compare(floats.Value(row), ints.Value(row))) != 0 }
				checkRows(t, s, func(row int) value.Value { return value.NewBool(holds(row)) }, floats, ints)
				rows, ok := s.Match(&Call{Args: []*vector.Vector{floats, ints}})
				for row := 0; ok && row < ints.N; row++ {
					if rows[0]>>row&1 != 0 != holds(row) {
						t.Errorf("%v %s %v is not %v", floats.Value(row), name, ints.Value(row), holds(row))
					}
				}
				if ok != (big <= 1<<53 && odd == 0) {
					t.Errorf("with %d and %v, whether %s took the direct way is %v", big, odd, name, ok)
				}
			}
		}
	}
}

func TestTimesOfTwoKinds(t *testing.T) {
	times := func(kind value.Kind, words ...int64) *vector.Vector {
		return &vector.Vector{N: len(words), Kind: kind, Words: words}
	}
	const day = value.MicrosPerDay
	instants := times(value.Timestamp, -day-1, -day, day, day+1)
	for _, v := range []*vector.Vector{times(value.Date, -1, -1, 1, 1), times(value.Date, -1, -1, 1, math.MaxInt64), times(value.Datetime, -day, -day, day, day)} {
		for _, name := range []string{"<", "="} {
			checkRows(t, scalars[name], func(row int) value.Value {
				order, _ := value.CompareSQL(instants.Value(row), v.Value(row))
				return value.NewBool(scalars[name].relation.holds(order) != 0)
			}, instants, v)
		}
	}
}

func TestDatePartsAtTheTablesEdges(t *testing.T) {
	var values []value.Value
	for _, day := range []int64{firstTabled, firstTabled + tabledDays, 0} {
		for hours := range int64(200) {
			values = append(values, value.NewWord(value.Datetime, day*value.MicrosPerDay+(hours-100)*6*value.MicrosPerHour-hours%2))
		}
	}
	v := flat(values...)
	checkRows(t, scalars["day"], func(row int) value.Value {
		_, _, day := value.CivilFromDays(dayOfWall(v.Words[row]))
		return value.NewInt(int64(day))
	}, v)
}

func FuzzFollowText(f *testing.F) {
	for _, text := range []string{` { "a" : {"b": [1, {"b": 2}], "a": ":"} , "c": "a"} `, `{"a": {"b": 1}, "a": {"b": "},"}}`, `{"c": {"a": {"b": 1}}}`, `{"a": {"b": 1}`, `{"\u0061": {"b": 1}}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		steps := []value.Value{value.NewString("a"), value.NewString("b")}
		got := followText(text, steps)
		if whole, err := value.ParseJSON([]byte(text)); err == nil && value.CompareStrict(got, follow(whole, steps)) != 0 {
			t.Errorf("$.a.b of %s is %v", text, got)
		}
	})
}
