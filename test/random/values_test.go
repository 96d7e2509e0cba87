package random

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/value"
)

// dice is a seeded source of choices.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 1))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// skewed returns a number below n, small ones far more often.
func (d dice) skewed(n int) int { return int(math.Pow(float64(n+1), d.Float64())) - 1 }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// source makes the values of one field, given the number of the document.
type source struct {
	next     func(n int) value.Value
	summable bool // It makes only ints and floats, whose sum cannot overflow a float.
	times    bool // Every value can be cast to a timestamp.
}

// newSource returns one of the kinds of field that are stored or searched in a way of their own.
func newSource(d dice) source {
	switch d.IntN(16) {
	case 0, 1, 2:
		return source{next: repeated(d, ints(d)), summable: true}
	case 3, 4:
		return source{next: repeated(d, floats(d)), summable: true}
	case 5, 6, 7, 8:
		return source{next: repeated(d, texts(d))}
	case 9, 10, 11:
		return source{next: repeated(d, timeTexts(d)), times: true}
	case 12, 13:
		return source{next: repeated(d, rareKinds(d))}
	}
	a, b, odds := newSource(d), newSource(d), pick(d, 2, 2, 50, 3000)
	if d.oneIn(3) {
		a = source{next: func(int) value.Value {
			return pick(d, value.NewInt(d.Int64N(5)), value.NewFloat(float64(d.IntN(10))/2))
		}, summable: true}
	}
	return source{summable: a.summable && b.summable, times: a.times && b.times, next: func(n int) value.Value {
		if d.oneIn(odds) {
			return b.next(n)
		}
		return a.next(n)
	}}
}

// repeated leaves next as it is, or draws from a pool of its values: evenly, skewed or in runs.
func repeated(d dice, next func(int) value.Value) func(int) value.Value {
	if d.oneIn(2) {
		return next
	}
	pool := make([]value.Value, pick(d, 1, 3, 20, 300, 3000))
	for i := range pool {
		pool[i] = next(i)
	}
	run := pick(d, 7, 700, 2048)
	return pick(d,
		func(int) value.Value { return pick(d, pool...) },
		func(int) value.Value { return pool[d.skewed(len(pool))] },
		func(n int) value.Value { return pool[n/run%len(pool)] })
}

var extremeInts = []int64{math.MinInt64, math.MinInt64 + 1, math.MaxInt64, math.MaxInt64 - 1, 0, -1, 1 << 53, 1<<53 + 1, 1 << 32}

func ints(d dice) func(int) value.Value {
	base, step := pick[int64](d, 0, 0, -100, 1<<53-50, -1<<62), pick[int64](d, 1, 1, 1, 7, 1000)
	span := int64(1) << pick(d, 1, 4, 8, 9, 12, 16, 17, 24, 30, 32, 33, 50)
	next := pick(d,
		func(int) int64 { return base + step*d.Int64N(span) },
		func(int) int64 { return base + step*d.Int64N(span) },
		func(int) int64 { return base + step*int64(d.skewed(5000)) },
		func(n int) int64 { return base + step*int64(n) },
		func(n int) int64 { return base - step*int64(n/3+d.IntN(40)) },
		func(int) int64 { return pick(d, int64(d.Uint64()), pick(d, extremeInts...)) })
	return func(n int) value.Value { return value.NewInt(next(n)) }
}

var oddFloats = []float64{0, math.Copysign(0, -1), 1, -1.5, 0.1 + 0.7, 5e-324, 1 << 53, 1 << 63, -1 << 63, 1e300, math.NaN(), math.Inf(1), math.Inf(-1)}

func floats(d dice) func(int) value.Value {
	divisor, odd := pick(d, 1, 10, 100, 1e6), oddFloats[:pick(d, 2, 10, len(oddFloats))]
	next := pick(d,
		func(int) float64 { return float64(d.IntN(20000)-5000) / divisor },
		func(n int) float64 { return float64(n) / divisor },
		func(int) float64 { return d.NormFloat64() * 1000 },
		func(int) float64 { return d.Float64() },
		func(int) float64 { return pick(d, float64(d.IntN(100)-50)/divisor, pick(d, odd...)) })
	return func(n int) value.Value { return value.NewFloat(next(n)) }
}

var (
	words    = strings.Fields("the quick brown fox jumps over a lazy dog while basalt columns cool into hexagons naïve 東京 100% snake_case it's")
	oddTexts = []string{"", " ", "a", "A", "ab", "a\x00", "a\x00b", "a%", "a_", `a\`, "\x7f", "é", "\U0010ffff", "a\U0010ffff", "1", "1.0", "true", "null", "2024-03-01", "12:30:00", "a\nb"}
)

func texts(d dice) func(int) value.Value {
	uuid := func(hi uint64) string {
		s := fmt.Sprintf("%016x%016x", hi, d.Uint64())
		return s[:8] + "-" + s[8:12] + "-" + s[12:16] + "-" + s[16:20] + "-" + s[20:]
	}
	length := pick(d, 4, 12, 12, 70)
	prose := func(int) string {
		parts := make([]string, d.IntN(length))
		for i := range parts {
			parts[i] = pick(d, words...)
		}
		return strings.Join(parts, " ")
	}
	noise := func(int) string {
		s := make([]byte, d.IntN(24))
		for i := range s {
			s[i] = byte(d.IntN(128))
		}
		return string(s)
	}
	next := pick(d, prose, prose, noise,
		func(int) string { return uuid(d.Uint64()) },
		func(n int) string { return uuid(uint64(n)) },
		func(n int) string { return fmt.Sprintf("key-%07d", n) },
		func(int) string { return fmt.Sprintf("https://example.com/%s/%d", pick(d, words...), d.IntN(100000)) },
		func(int) string { return pick(d, oddTexts...) + pick(d, "", "", pick(d, oddTexts...)) })
	return func(n int) value.Value { return value.NewString(next(n)) }
}

var timeLayouts = []string{
	"2006-01-02T15:04:05Z07:00", "2006-01-02T15:04:05.000Z07:00", "2006-01-02T15:04:05.000000-07:00",
	"2006-01-02T15:04:05.999999Z07:00", "2006-01-02 15:04:05", "2006-01-02T15:04:05.000000000Z07:00",
}

// instants makes times that ascend, nearly ascend or are scattered.
func instants(d dice) func(int) time.Time {
	start := time.Date(pick(d, 2024, 2024, 1969, 1600), 12, 30, 0, 0, 0, 0, time.UTC)
	step := pick(d, time.Microsecond*1237, time.Second, time.Minute, 5*time.Hour)
	jitter := pick(d, 1, 100, 50000)
	return func(n int) time.Time { return start.Add(step * time.Duration(n+d.IntN(jitter))) }
}

func timeTexts(d dice) func(int) value.Value {
	instant, layouts := instants(d), []string{pick(d, timeLayouts...)}
	offsets := pick(d, []int{0}, []int{0}, []int{330}, []int{-480}, []int{0, 120, -720, 840, 345})
	if d.oneIn(4) {
		layouts = pick(d, timeLayouts, append(layouts, time.DateOnly))
	}
	return func(n int) value.Value {
		return value.NewString(instant(n).In(time.FixedZone("", 60*pick(d, offsets...))).Format(pick(d, layouts...)))
	}
}

func rareKinds(d dice) func(int) value.Value {
	instant := instants(d)
	timeOf := func(kind value.Kind) func(int) value.Value {
		return func(n int) value.Value {
			return must(value.Cast(value.NewWord(value.Datetime, instant(n).UnixMicro()), kind))
		}
	}
	boolean := func(int) value.Value { return value.NewBool(d.oneIn(3)) }
	decimal := func(int) value.Value {
		text := fmt.Sprint(d.IntN(40)-10, pick(d, "", ".0", ".50", ".5", ".125", "000000000000000000001"))
		return must(value.Cast(value.NewString(text), value.Decimal))
	}
	kinds := []func(int) value.Value{
		boolean, boolean, decimal, decimal, timeOf(value.Date), timeOf(value.Datetime), timeOf(value.Timestamp), timeOf(value.Timestamp),
		func(int) value.Value { return value.NewWord(value.Time, d.Int64N(86400)*value.MicrosPerSecond) },
		func(int) value.Value {
			return value.NewWord(pick(d, value.MicroInterval, value.MonthInterval), d.Int64N(50)-9)
		},
		func(int) value.Value {
			return value.NewText(value.Bytes, string([]byte{byte(d.IntN(256)), 0xff, byte(d.IntN(256))}[:d.IntN(4)]))
		},
		func(int) value.Value {
			v, _ := value.U256FromBig(new(big.Int).Lsh(big.NewInt(d.Int64N(20)), pick[uint](d, 0, 64, 200)))
			return v
		},
		func(int) value.Value {
			return must(value.ParseJSON([]byte(pick(d, `{}`, `[]`, `[[]]`, `[null]`, `[1]`, `[1.0]`, `[1,"a",{},null]`, `{"a":1}`, `{"a":null}`, `1e308`))))
		},
	}
	if d.oneIn(5) {
		return func(n int) value.Value { return pick(d, kinds...)(n) }
	}
	return pick(d, kinds...)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
