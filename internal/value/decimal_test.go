package value

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

func exact(d Dec) *big.Rat {
	r, _ := new(big.Rat).SetString(d.String())
	return r
}

func TestDecimalArithmeticMatchesFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	limit := new(big.Rat).Sub(new(big.Rat).SetInt(bigPow10(DecimalDigits)), big.NewRat(1, 2))
	for range 10_000 {
		a, b := randomDec(r), randomDec(r)
		check := func(op string, scale int, want *big.Rat) func(Dec, error) {
			return func(got Dec, err error) {
				if overflows := new(big.Rat).Abs(want).Cmp(limit) >= 0; overflows != (err != nil) {
					t.Fatalf("%s %s %s: error %v", a, op, b, err)
				} else if overflows {
					return
				}
				rounded, _ := new(big.Rat).SetString(want.FloatString(got.Scale()))
				full := got.Scale() == DecimalDigits || !got.abs.fits(DecimalDigits-1)
				if exact(got).Cmp(rounded) != 0 || got.Scale() < scale && !full {
					t.Fatalf("%s %s %s = %s, want %s", a, op, b, got, want.FloatString(scale))
				}
			}
		}
		x, y, wider := exact(a), exact(b), max(a.Scale(), b.Scale())
		check("+", wider, new(big.Rat).Add(x, y))(a.Add(b))
		check("-", wider, new(big.Rat).Sub(x, y))(a.Sub(b))
		check("*", a.Scale()+b.Scale(), new(big.Rat).Mul(x, y))(a.Mul(b))
		check("round", 2, x)(a.Round(2))
		if y.Sign() != 0 {
			q := new(big.Rat).Quo(x, y)
			check("/", wider, q)(a.Div(b))
			q.SetInt(new(big.Int).Quo(q.Num(), q.Denom()))
			check("%", wider, q.Sub(x, q.Mul(q, y)))(a.Mod(b))
		}
		if want, _ := x.Float64(); a.Float() != want || a.Cmp(b) != x.Cmp(y) || NewDecimal(a).Dec() != a {
			t.Fatalf("%s converts, or compares with %s, wrongly", a, b)
		}
	}
}

func TestDecimalCases(t *testing.T) {
	dec := func(s string) Dec { d, _ := ParseDecimal(s); return d }
	show := func(d Dec, err error) string {
		if err != nil {
			return err.Error()
		}
		return d.String()
	}
	wide := func(v Value, _ error) string { return v.String() }
	for _, c := range [][2]string{
		{show(dec("1").Div(dec("3"))), "0.3333333333333333"},
		{show(dec("2").Div(dec("3000"))), "0.0006666666666666667"},
		{show(dec("10.00").Div(dec("4"))), "2.50"},
		{show(dec("1").Div(dec("0.0"))), "division by zero"},
		{show(dec("1").Mod(dec("0"))), "division by zero"},
		{show(dec("-2.5").Round(0)), "-3"},
		{show(dec("1250").Round(-2)), "1300"},
		{show(dec("1250").Round(-1000)), "0"},
		{dec("-1299.99").Trunc(-2).String(), "-1200"},
		{dec("-0.019").Trunc(1).String(), "0.0"},
		{dec("1.5e3").String(), "1500"},
		{dec("1e-999").String(), "0." + strings.Repeat("0", 38)},
		{dec("0." + strings.Repeat("9", 1000)).String(), "1." + strings.Repeat("0", 37)},
		{wide(DecimalFromInt128(-2, 1<<64-1)), "-18446744073709551617"},
		{wide(DecimalFromInt128(-1<<63, 0)), "undefined"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
