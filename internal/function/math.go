package function

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/basalt-db/basalt/internal/value"
)

const errDomain problem = "the argument is outside the function's domain"

func init() {
	const f family = "Mathematics"
	f.scalar("abs", "(x)", "The magnitude, of the same type.", "ABS(-2)", "2", fn1(magnitude[int64]), pure1(math.Abs).exactly(),
		onDecimal(func(d value.Dec) (value.Dec, error) { return d.Abs(), nil }), pure1(func(u256 number) number { return u256 }))
	f.scalar("sign", "(x)", "The int -1, 0 or 1.", "SIGN(-2.5)", "-1", pure1(func(x int64) int64 { return int64(cmp.Compare(x, 0)) }),
		pure1(func(x float64) int64 { return bit(x > 0) - bit(x < 0) }))
	f.scalar("ceil ceiling", "(x)", "Rounds up. Like the next three, it keeps a decimal and otherwise gives a float.", "CEIL(1.2)", "2.0",
		pure1(math.Ceil), wholeToward(1))
	f.scalar("floor", "(x)", "Rounds down.", "FLOOR(-1.2)", "-2.0", pure1(math.Floor), wholeToward(-1))
	f.scalar("round", "(x[, digits])", "Rounds x as it prints, halves away from zero. Negative digits round to tens, hundreds and so on.",
		"ROUND(2.675, 2)", "2.68", rounding(math.Round, 0.5, value.Dec.Round)...)
	f.scalar("trunc truncate", "(x[, digits])", "Rounds toward zero.", "TRUNC(2.679, 2)", "2.67",
		rounding(math.Trunc, 1, func(d value.Dec, places int) (value.Dec, error) { return d.Trunc(places), nil })...)
	f.scalar("div", "(a, b)", "The whole part of a quotient.", "DIV(-7, 2)", "-3",
		fn2(func(_ *Call, a, b int64) (int64, error) { return divide(a, b) }), fn2(wholeQuotient))
	f.scalar("gcd", "(a, b)", "The greatest common divisor.", "GCD(12, 18)", "6", fn2(gcd))
	f.scalar("lcm", "(a, b)", "The least common multiple.", "LCM(4, 6)", "12", fn2(lcm))
	f.scalar("factorial", "(n)", "n!, for n from 0 to 33; a decimal past 20.", "FACTORIAL(5)", "120", fn1(factorial))
	f.scalar("scale", "(decimal)", "Counts the digits after the point.", "SCALE(CAST('1.50' AS decimal))", "2",
		pure1(func(x decimal) int64 { return int64(x.Dec().Scale()) }))
	f.scalar("trim_scale", "(decimal)", "Drops the zeros that end the fraction.", "TRIM_SCALE(CAST('1.50' AS decimal))", "1.5",
		onDecimal(func(d value.Dec) (value.Dec, error) {
			for d.Scale() > 0 && d.Trunc(d.Scale()-1).Cmp(d) == 0 {
				d = d.Trunc(d.Scale() - 1)
			}
			return d, nil
		}))
	f.scalar("width_bucket", "(x, low, high, n)", "Which of n equal buckets x is in: 0 before the first, n + 1 past the last.",
		"WIDTH_BUCKET(35, 0, 100, 10)", "4", fn4(widthBucket))

	f.scalar("pow power", "(x, y), x ^ y", "x to the power y.", "POW(2, 10)", "1024.0", real2(math.Pow))
	f.scalar("log", "([base, ]x)", "The logarithm, by default to base 10.", "LOG(2, 8)", "3.0", real1(log10), real2(logarithm))
	f.scalar("atan2", "(y, x)", "The angle of the point (x, y).", "ATAN2(0, 1)", "0.0", pure2(math.Atan2))
	f.scalar("hypot", "(x, y)", "The distance of (x, y) from the origin.", "HYPOT(3, 4)", "5.0", real2(math.Hypot))
	for _, e := range []struct {
		name, description, example, result string
		f                                  func(float64) float64
	}{
		{"sqrt", "The square root. Here and below, an argument outside the domain is an error.", "SQRT(9)", "3.0", math.Sqrt},
		{"cbrt", "The cube root.", "CBRT(27)", "3.0", math.Cbrt},
		{"exp", "e to the power x.", "EXP(0)", "1.0", math.Exp},
		{"ln", "The natural logarithm.", "LN(1)", "0.0", math.Log},
		{"log2", "The logarithm to base 2.", "LOG2(8)", "3.0", math.Log2},
		{"log10", "The logarithm to base 10.", "LOG10(1000)", "3.0", log10},
		{"degrees", "Radians as degrees.", "DEGREES(PI())", "180.0", func(x float64) float64 { return x / (math.Pi / 180) }},
		{"radians", "Degrees as radians.", "RADIANS(180) / PI()", "1.0", func(x float64) float64 { return x * (math.Pi / 180) }},
		{"sin", "The sine of radians.", "SIN(0)", "0.0", math.Sin},
		{"cos", "The cosine.", "COS(0)", "1.0", math.Cos},
		{"tan", "The tangent.", "TAN(0)", "0.0", math.Tan},
		{"cot", "The cotangent.", "ROUND(COT(1), 3)", "0.642", func(x float64) float64 { return 1 / math.Tan(x) }},
		{"asin", "The inverse sine.", "ASIN(0)", "0.0", math.Asin},
		{"acos", "The inverse cosine.", "ACOS(1)", "0.0", math.Acos},
		{"atan", "The inverse tangent.", "ATAN(0)", "0.0", math.Atan},
		{"sinh", "The hyperbolic sine.", "SINH(0)", "0.0", math.Sinh},
		{"cosh", "The hyperbolic cosine.", "COSH(0)", "1.0", math.Cosh},
		{"tanh", "The hyperbolic tangent.", "TANH(0)", "0.0", math.Tanh},
		{"asinh", "The inverse hyperbolic sine.", "ASINH(0)", "0.0", math.Asinh},
		{"acosh", "The inverse hyperbolic cosine.", "ACOSH(1)", "0.0", math.Acosh},
		{"atanh", "The inverse hyperbolic tangent.", "ATANH(0)", "0.0", math.Atanh},
		{"erf", "The error function.", "ERF(0)", "0.0", math.Erf},
		{"erfc", "One minus the error function.", "ERFC(0)", "1.0", math.Erfc},
	} {
		f.scalar(e.name, "(x)", e.description, e.example, e.result, real1(e.f))
	}

	fixed := func(x float64) overload { return constant(func(*Call) value.Value { return value.NewFloat(x) }) }
	f.scalar("pi", "()", "π.", "PI()", "3.141592653589793", fixed(math.Pi)).infallible()
	f.scalar("e", "()", "The base of natural logarithms.", "E()", "2.718281828459045", fixed(math.E)).infallible()
	f.scalar("nan", "()", "The float that is not a number.", "IS_NAN(NAN())", "true", fixed(math.NaN())).infallible()
	f.scalar("infinity", "()", "Positive infinity.", "INFINITY() > 1e308", "true", fixed(math.Inf(1))).infallible()
	f.scalar("is_nan isnan", "(x)", "Whether x is NaN.", "IS_NAN(1)", "false", pure1(func(x float64) truth { return truthOf(math.IsNaN(x)) }))
	f.scalar("is_inf is_infinite isinf", "(x)", "Whether x is infinite.", "IS_INF(-INFINITY())", "true",
		pure1(func(x float64) truth { return truthOf(math.IsInf(x, 0)) }))
	f.scalar("is_finite", "(x)", "Whether x is neither.", "IS_FINITE(1)", "true", pure1(func(x float64) truth { return truthOf(finite(x)) }))
	f.scalar("rand random", "(), RAND(n), RAND(low, high)", "A random float from 0 up to 1, an int from 0 up to n, or an int from low to high inclusive.",
		"RAND() < 1", "true",
		loop(func(c *Call) error { return eachRow(c, func(int) (float64, error) { return rand.Float64(), nil }) }),
		fn1(func(c *Call, n int64) (int64, error) { return randomBetween(c, 0, max(n, 0)-1) }), fn2(randomBetween)).volatile()
}

func magnitude[T ~int64](c *Call, x T) (T, error) {
	if x < 0 {
		return negate(c, x)
	}
	return x, nil
}

// checked refuses a result that is not finite unless the arguments, of which x is the worst, explain it.
func checked(result, x float64) (float64, error) {
	switch {
	case finite(result) || math.IsNaN(x) || math.IsInf(result, 0) && !finite(x):
		return result, nil
	case math.IsNaN(result) || x <= 1:
		return 0, errDomain
	}
	return 0, errFloatRange
}

func real1(f func(float64) float64) overload {
	return fn1(func(_ *Call, x float64) (float64, error) { return checked(f(x), math.Abs(x)) })
}

func real2(f func(x, y float64) float64) overload {
	return fn2(func(_ *Call, x, y float64) (float64, error) { return checked(f(x, y), max(math.Abs(x), math.Abs(y))) })
}

func log10(x float64) float64 { return logarithm(10, x) }

// logarithm is exact for whole powers of the base.
func logarithm(base, x float64) float64 {
	if base <= 0 || base == 1 || x <= 0 {
		return math.NaN()
	}
	result := math.Log(x) / math.Log(base)
	if whole := math.Round(result); math.Abs(whole-result) < 1e-9 && math.Pow(base, whole) == x {
		return whole
	}
	return result
}

// wholeToward rounds decimals up or down, by the sign of direction.
func wholeToward(direction int64) overload {
	return onDecimal(func(d value.Dec) (value.Dec, error) {
		whole := d.Trunc(0)
		if int64(d.Cmp(whole)) == direction {
			return whole.Add(value.DecFromInt(direction))
		}
		return whole, nil
	})
}

// rounding returns the overloads of a function that goes to the next unit from the given fraction of one.
func rounding(whole func(float64) float64, threshold float64, exact func(value.Dec, int) (value.Dec, error)) []overload {
	return []overload{
		pure1(whole),
		fn2(func(_ *Call, x float64, digits int64) (float64, error) {
			return checked(roundFloat(x, int(min(max(digits, -400), 400)), threshold), math.Abs(x))
		}),
		fn2(func(c *Call, x decimal, digits int64) (value.Value, error) {
			return c.decimal(exact(x.Dec(), int(digits)))
		}).or(value.NewInt(0)),
	}
}

// roundFloat compares x with the floats nearest to the decimal boundaries, so 2.675, which is stored a little low,
// rounds as it is written.
func roundFloat(x float64, digits int, threshold float64) float64 {
	size, power := math.Abs(x), math.Pow10(max(digits, -digits))
	units, back := math.Floor(size*power), func(n float64) float64 { return n / power }
	if digits < 0 {
		units, back = math.Floor(size/power), func(n float64) float64 { return n * power }
	}
	switch {
	case !(units < 1<<52): // There are no digits to drop.
		return x
	case size >= back(units+threshold):
		units++
	case size < back(units+threshold-1):
		units--
	}
	if units == 0 {
		return 0
	}
	return math.Copysign(back(units), x)
}

func wholeQuotient(c *Call, a, b number) (value.Value, error) {
	x, xOK := a.AsDec()
	y, yOK := b.AsDec()
	if !xOK || !yOK {
		return a.Value, errDomain
	}
	rest, err := x.Mod(y)
	if err == nil {
		x, err = x.Sub(rest)
	}
	if err == nil {
		x, err = x.Div(y)
	}
	return c.decimal(x.Trunc(0), err)
}

func gcd(c *Call, a, b int64) (int64, error) {
	for b != 0 {
		a, b = b, a%b
	}
	return magnitude(c, a)
}

func lcm(c *Call, a, b int64) (int64, error) {
	divisor, err := gcd(c, a, b)
	if err != nil || divisor == 0 {
		return 0, err
	}
	product, err := multiply(a/divisor, b)
	if err != nil {
		return 0, err
	}
	return magnitude(c, product)
}

func factorial(c *Call, n int64) (_ value.Value, err error) {
	const largestInt = 20
	if n < 0 {
		return value.Value{}, errDomain
	}
	small := int64(1)
	for i := range min(n, largestInt) {
		small *= i + 1
	}
	if n <= largestInt {
		return value.NewInt(small), nil
	}
	product := value.DecFromInt(small)
	for ; n > largestInt && err == nil; n-- {
		product, err = product.Mul(value.DecFromInt(n))
	}
	return c.decimal(product, err)
}

func widthBucket(_ *Call, x, low, high float64, n int64) (int64, error) {
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case n <= 0 || math.IsNaN(x) || low == high || !finite((high-low)*float64(n)):
		return 0, problem("WIDTH_BUCKET needs a number, two different finite bounds and a positive count")
	case x < low:
		return 0, nil
	case x >= high:
		return add(n, 1)
	}
	return int64(min(uint64(float64(n)*(x-low)/(high-low)), uint64(n-1))) + 1, nil
}

func randomBetween(_ *Call, low, high int64) (int64, error) {
	span := uint64(high-low) + 1
	switch {
	case low > high:
		return 0, problem("there is no number in the range")
	case span == 0:
		return int64(rand.Uint64()), nil
	}
	return low + int64(rand.Uint64N(span)), nil
}
