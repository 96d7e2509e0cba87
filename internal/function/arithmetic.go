package function

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

var storedDecimal = len(value.Dec{}.AppendStored(nil))

const errFloatRange problem = "the result is too large for a float"

func init() {
	const f family = "Arithmetic"
	f.scalar("+", "a + b", "Adds numbers or intervals, an interval to a date or time, or days to a date.", "1 + 2", "3",
		append(append(numeric('+', value.Dec.Add), timeSums()...), daysFromText('+', 1))...)
	f.scalar("-", "a - b", "Subtracts. Two times give an interval, and two dates a count of days.",
		"DATE '2024-03-01' - DATE '2024-02-01'", "29", append(append(numeric('-', value.Dec.Sub), timeDifferences()...), daysFromText('-', -1))...)
	f.scalar("*", "a * b", "Multiplies numbers, or an interval by a number.", "6 * 7", "42",
		append(numeric('*', value.Dec.Mul), intervalProducts()...)...)
	f.scalar("/", "a / b", "Divides numbers, or an interval by a number. Two ints give an int, cut toward zero.", "7 / 2", "3",
		append(numeric('/', value.Dec.Div), intervalQuotients()...)...)
	f.scalar("% mod", "a % b", "The remainder, with the sign of a.", "-7 % 3", "-1", numeric('%', value.Dec.Mod)...)
	f.scalar("neg", "-x", "Negates a number or an interval.", "-(1 + 2)", "-3",
		fn1(negate[int64]), pure1(func(x float64) float64 { return -x }).exactly(),
		onDecimal(func(d value.Dec) (value.Dec, error) { return d.Neg(), nil }), fn1(negate[micros]).exactly(), fn1(negate[months]))
}

// daysFromText moves a date by days when it is written as YYYY-MM-DD, the way that JSON holds one.
func daysFromText(op byte, sign int64) overload {
	mismatch := problemf("%c cannot be applied to (string, int)", op)
	return fn2(func(c *Call, s string, n int64) (date, error) {
		days, ok := value.ParseDate(s)
		if !ok || len(s) != len("YYYY-MM-DD") {
			return 0, mismatch
		}
		return shiftDays(c, date(days), sign*n)
	})
}

func negate[T ~int64](_ *Call, x T) (T, error) { return subtract(0, x) }

func add[T ~int64](a, b T) (T, error) {
	if sum := a + b; (a^sum)&(b^sum) >= 0 {
		return sum, nil
	}
	return 0, errOverflow
}

func subtract[T ~int64](a, b T) (T, error) {
	if difference := a - b; (a^b)&(a^difference) >= 0 {
		return difference, nil
	}
	return 0, errOverflow
}

func multiply(a, b int64) (int64, error) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if int64(hi)-a>>63&b-b>>63&a == int64(lo)>>63 {
		return int64(lo), nil
	}
	return 0, errOverflow
}

func divide(a, b int64) (int64, error) {
	switch {
	case b == 0:
		return 0, errDivision
	case b == -1 && a == math.MinInt64:
		return 0, errOverflow
	}
	return a / b, nil
}

func remainder(a, b int64) (int64, error) {
	if b == 0 {
		return 0, errDivision
	}
	return a % b, nil
}

// numeric returns an operator's overloads for numbers. A decimal makes the result exact, unless the other operand is a
// float that no decimal can hold. A u256 with an int or another u256 gives a u256.
func numeric(op byte, exact func(a, b value.Dec) (value.Dec, error)) []overload {
	intOrFloat := param{kind: value.Float, exact: 1<<value.Int | 1<<value.Float}
	intOrDecimal := param{kind: vector.Mixed, exact: 1<<value.Int | 1<<value.Decimal}
	return []overload{
		loop(func(c *Call) error { return intArithmetic(c, op) }, paramFor(value.Int), paramFor(value.Int)),
		loop(func(c *Call) error { return floatArithmetic(c, op) }, intOrFloat, intOrFloat),
		loop(func(c *Call) error { return decimalArithmetic(c, exact) }, intOrDecimal, intOrDecimal),
		fn2(func(c *Call, a, b number) (value.Value, error) {
			if whole := kindSet(1<<value.Int | 1<<value.U256); whole.has(a.Kind()) && whole.has(b.Kind()) {
				return u256Operation(op, bigOf(a.Value), bigOf(b.Value))
			}
			x, xOK := a.AsDec()
			y, yOK := b.AsDec()
			switch {
			case xOK && yOK:
				return c.decimal(exact(x, y))
			case a.Kind() != value.Float && b.Kind() != value.Float:
				return value.Value{}, problem("a u256 is too large for arithmetic with a decimal")
			}
			p, _ := a.AsFloat()
			q, _ := b.AsFloat()
			result, err := floatOperation(op, p, q)
			return value.NewFloat(result), err
		}),
	}
}

func decimalArithmetic(c *Call, exact func(a, b value.Dec) (value.Dec, error)) error {
	at := func(v *vector.Vector, i int) value.Dec {
		if v.Kind == value.Int {
			return value.DecFromInt(words(v).at(i))
		}
		return value.NewText(value.Decimal, columnOf(v, v.Texts).at(i)).Dec()
	}
	a, b := c.Args[0], c.Args[1]
	c.Out.Reset(value.Decimal, c.N)
	stored := c.texts.take(c.N * storedDecimal)[:0]
	for i := range c.N {
		d, err := exact(at(a, i), at(b, i))
		if err != nil {
			if err = c.fail(i, err); err != nil {
				return err
			}
		}
		stored = d.AppendStored(stored[len(stored):])
		c.Out.Texts[i] = value.Borrow(stored)
	}
	return nil
}

// onDecimal makes an overload of a function of one decimal.
func onDecimal(f func(value.Dec) (value.Dec, error)) overload {
	return fn1(func(c *Call, x decimal) (value.Value, error) { return c.decimal(f(x.Dec())) })
}

// bigOf widens an int or a u256.
func bigOf(v value.Value) *big.Int {
	if v.Kind() == value.Int {
		return big.NewInt(v.Word())
	}
	return v.Big()
}

func u256Operation(op byte, a, b *big.Int) (value.Value, error) {
	switch {
	case op == '+':
		a.Add(a, b)
	case op == '-':
		a.Sub(a, b)
	case op == '*':
		a.Mul(a, b)
	case b.Sign() == 0:
		return value.Value{}, errDivision
	case op == '/':
		a.Quo(a, b)
	default:
		a.Rem(a, b)
	}
	if v, ok := value.U256FromBig(a); ok {
		return v, nil
	}
	return value.Value{}, problem("the result is outside the range of a u256")
}

// intArithmetic has a loop for each operator, so that each is inlined. A loop stops at a row that fails.
func intArithmetic(c *Call, op byte) (err error) {
	a, b, out := words(c.Args[0]), words(c.Args[1]), results[int64](c)
	if op != '/' && op != '%' && kernel.Ints(op, out, a.rows, b.rows) {
		return nil
	}
	if d := b.rows[0]; b.mask == 0 && d > 1 && (op == '/' || op == '%') {
		divideBy(d, op == '%', out, a)
		return nil
	}
	for i := 0; i < len(out); {
		switch op {
		case '+':
			for ; i < len(out) && err == nil; i++ {
				out[i], err = add(a.at(i), b.at(i))
			}
		case '-':
			for ; i < len(out) && err == nil; i++ {
				out[i], err = subtract(a.at(i), b.at(i))
			}
		case '*':
			for ; i < len(out) && err == nil; i++ {
				out[i], err = multiply(a.at(i), b.at(i))
			}
		case '/':
			for ; i < len(out) && err == nil; i++ {
				out[i], err = divide(a.at(i), b.at(i))
			}
		default:
			for ; i < len(out) && err == nil; i++ {
				out[i], err = remainder(a.at(i), b.at(i))
			}
		}
		if err != nil {
			if err = c.fail(i-1, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// divideBy multiplies by a rounded-up reciprocal of d, which has enough bits to be exact for every int.
func divideBy(d int64, remainders bool, out []int64, a column[int64]) {
	shift := uint(bits.Len64(uint64(d-1))-1) & 63
	reciprocal, _ := bits.Div64(1<<shift, 0, uint64(d))
	reciprocal++
	for i := range out {
		x := a.at(i)
		sign := x >> 63
		high, _ := bits.Mul64(uint64((x^sign)-sign), reciprocal)
		if out[i] = (int64(high>>shift) ^ sign) - sign; remainders {
			out[i] = x - out[i]*d
		}
	}
}

// floatArithmetic first computes with no checks. Every failure leaves an infinity or a NaN.
func floatArithmetic(c *Call, op byte) error {
	a, b := arg[float64](c, 0), arg[float64](c, 1)
	if op != '%' && kernel.Floats(op, results[float64](c), a.rows, b.rows) {
		return nil
	}
	return eachRow(c, func(i int) (float64, error) { return floatOperation(op, a.at(i), b.at(i)) })
}

func floatOperation(op byte, a, b float64) (float64, error) {
	var result float64
	switch {
	case op == '+':
		result = a + b
	case op == '-':
		result = a - b
	case op == '*':
		result = a * b
	case b == 0:
		return 0, errDivision
	case op == '/':
		result = a / b
	default:
		result = math.Mod(a, b)
	}
	if math.IsInf(result, 0) && finite(a) && finite(b) {
		return 0, errFloatRange
	}
	return result, nil
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
