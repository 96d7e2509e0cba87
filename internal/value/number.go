package value

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
)

// A u256 is stored as big-endian bytes, so that the order of the bytes is the order of the numbers.
const (
	u256Size   = 32
	u256Digits = 78
)

// ParseNumber reads a number written in decimal. With a point or an exponent it is a float; otherwise it is the first
// of int, decimal and u256 that holds it. A number that its kind cannot hold is a [fault.Invalid] error.
func ParseNumber(text string) (Value, error) {
	digits, _ := cutSign(text)
	if !allDigits(digits) {
		if !numeral(digits) { // ParseFloat also reads words and hexadecimal.
			return Value{}, fault.New(fault.Invalid, "%s is not a number", NewString(text).Brief())
		}
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return Value{}, fault.New(fault.Invalid, "%s is not a number within the range of a float", shorten(text))
		}
		return NewFloat(f), nil
	}
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return NewInt(i), nil
	}
	if d, ok := ParseDecimal(text); ok {
		return NewDecimal(d), nil
	}
	if v, ok := ParseU256(text); ok {
		return v, nil
	}
	return Value{}, fault.New(fault.Invalid, "the integer %s is too long to keep exactly; write it as a string", shorten(text))
}

func numeral(text string) bool {
	for i := range len(text) {
		if c := text[i]; c-'0' > 9 && c != '.' && c != 'e' && c != 'E' && c != '+' && c != '-' {
			return false
		}
	}
	return true
}

// ParseU256 reads a u256 from decimal digits.
func ParseU256(text string) (Value, bool) {
	digits := strings.TrimLeft(text, "0")
	if !allDigits(text) || len(digits) > u256Digits {
		return Value{}, false
	}
	n, _ := new(big.Int).SetString("0"+digits, 10)
	return U256FromBig(n)
}

// U256FromBig returns the u256 equal to n, if there is one.
func U256FromBig(n *big.Int) (Value, bool) {
	if n.Sign() < 0 || n.BitLen() > 8*u256Size {
		return Value{}, false
	}
	return NewText(U256, Borrow(n.FillBytes(make([]byte, u256Size)))), true
}

// Big returns a u256's value.
func (v Value) Big() *big.Int { return new(big.Int).SetBytes([]byte(v.Text())) }

// u256Dec returns the decimal equal to a u256, if there is one.
func (v Value) u256Dec() (Dec, bool) {
	s := v.Text()
	abs := uint128{bigEndian(s[16:]), bigEndian(s[24:])}
	return Dec{abs: abs}, bigEndian(s)|bigEndian(s[8:]) == 0 && abs.fits(DecimalDigits)
}

// rat returns the exact value of a finite number.
func (v Value) rat() *big.Rat {
	r := new(big.Rat)
	switch v.kind {
	case Int:
		return r.SetInt64(v.word)
	case Float:
		if f := v.Float(); f != math.Trunc(f) { // It stands for the digits it prints as, so that 0.1 is a tenth.
			r, _ = r.SetString(strconv.FormatFloat(f, 'e', -1, 64))
			return r
		}
		return r.SetFloat64(v.Float())
	case Decimal:
		d := v.Dec()
		return r.SetFrac(d.coefficient(d.Scale()), bigPow10(d.Scale()))
	}
	return r.SetInt(v.Big())
}

// AsFloat returns the float nearest to a number of any kind.
func (v Value) AsFloat() (float64, bool) {
	switch v.kind {
	case Int:
		return float64(v.word), true
	case Float:
		return v.Float(), true
	case Decimal:
		return v.Dec().Float(), true
	case U256:
		f, _ := v.Big().Float64()
		return f, true
	}
	return 0, false
}

// AsDec returns a number of any kind as a decimal, if it is within range. A float gives the digits that it prints as.
func (v Value) AsDec() (Dec, bool) {
	switch v.kind {
	case Int:
		return DecFromInt(v.word), true
	case Float:
		var text [32]byte
		return ParseDecimal(Borrow(appendFloat(text[:0], v.Float(), 1e-6, 1e19)))
	case Decimal:
		return v.Dec(), true
	case U256:
		return v.u256Dec()
	}
	return Dec{}, false
}

// exactFloat returns the float that a float, decimal or u256 equals, if there is one.
func (v Value) exactFloat() (float64, bool) {
	switch v.kind {
	case Float:
		return v.Float(), true
	case Decimal:
		d := v.Dec().trim()
		if d.scale == 0 {
			f, ok := limbsToFloat(d.abs.lo, d.abs.hi)
			return f * float64(d.Sign()), ok
		}
		const alwaysKept = 1e15 // Any fewer digits come back from a float as they went in.
		f := d.Float()
		return f, d.abs.hi == 0 && d.abs.lo < alwaysKept || NewFloat(f).rat().Cmp(v.rat()) == 0
	case U256:
		s := v.Text()
		return limbsToFloat(bigEndian(s[24:]), bigEndian(s[16:]), bigEndian(s[8:]), bigEndian(s))
	}
	return 0, false
}

// limbsToFloat converts an integer, given from its least significant word up, if its set bits fit a float's mantissa.
func limbsToFloat(limbs ...uint64) (f float64, exact bool) {
	lowest, highest := math.MaxInt, 0
	for i, limb := range limbs {
		if limb != 0 {
			lowest, highest = min(lowest, 64*i+bits.TrailingZeros64(limb)), 64*i+bits.Len64(limb)
			f += math.Ldexp(float64(limb), 64*i)
		}
	}
	return f, highest-lowest <= 53
}
