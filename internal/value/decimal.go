package value

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
)

// DecimalDigits is the most digits that a decimal has, and also the most after its point.
const DecimalDigits = 38

// decimalSize is the length of a decimal's stored form: 16 big-endian bytes of magnitude, then a byte holding the
// scale, with the sign in its top bit.
const decimalSize = 17

// Dec is a decimal in the form that arithmetic uses: an integer of up to [DecimalDigits] digits and a scale, the count
// of those digits that follow the point. The zero Dec is 0.
//
// A result with too many digits loses those after the point first, rounding half away from zero; one with too many
// before the point is an error.
type Dec struct {
	abs   uint128
	scale uint8
	neg   bool // Never set for zero.
}

func makeDec(abs uint128, scale uint8, neg bool) Dec { return Dec{abs, scale, neg && abs != uint128{}} }

func errDecimalOverflow() error {
	return fault.New(fault.Query, "decimal overflow: the result has more than %d digits", DecimalDigits)
}

// NewDecimal returns a decimal.
func NewDecimal(d Dec) Value {
	return NewText(Decimal, Borrow(d.AppendStored(make([]byte, 0, decimalSize))))
}

// AppendStored appends the [Value.Text] of the decimal d.
func (d Dec) AppendStored(dst []byte) []byte {
	last := d.scale
	if d.neg {
		last |= 0x80
	}
	return append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, d.abs.hi), d.abs.lo), last)
}

// Dec returns a decimal's value.
func (v Value) Dec() Dec {
	s := v.Text()
	return makeDec(uint128{bigEndian(s), bigEndian(s[8:])}, s[16]&0x7f, s[16] >= 0x80)
}

func bigEndian(s string) uint64 { return binary.BigEndian.Uint64([]byte(s[:8])) }

// DecFromScaled returns i divided by ten to the power of scale, which is from 0 to [DecimalDigits].
func DecFromScaled(i int64, scale int) Dec {
	d := DecFromInt(i)
	d.scale = uint8(scale)
	return d
}

// DecFromInt returns i with a scale of zero.
func DecFromInt(i int64) Dec {
	if i < 0 {
		return Dec{abs: uint128{lo: -uint64(i)}, neg: true}
	}
	return Dec{abs: uint128{lo: uint64(i)}}
}

// DecimalFromInt128 returns the decimal equal to a two's complement integer.
func DecimalFromInt128(hi int64, lo uint64) (Value, error) {
	abs := uint128{uint64(hi), lo}
	if hi < 0 {
		abs = uint128{}.sub(abs)
	}
	if !abs.fits(DecimalDigits) {
		return Value{}, errDecimalOverflow()
	}
	return NewDecimal(makeDec(abs, 0, hi < 0)), nil
}

// ParseDecimal reads digits with an optional sign, point and exponent. The scale is as written.
func ParseDecimal(text string) (Dec, bool) {
	s, neg := cutSign(text)
	scale := 0
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		exponent, err := strconv.ParseInt(s[i+1:], 10, 24)
		if err != nil {
			return Dec{}, false
		}
		s, scale = s[:i], -int(exponent)
	}
	whole, fraction, _ := strings.Cut(s, ".")
	if n := len(whole) + len(fraction); scale == 0 && n > 0 && n <= 19 && countDigits(whole)+countDigits(fraction) == n {
		var abs uint128
		for _, digit := range []byte(s) {
			if digit != '.' {
				abs.lo = 10*abs.lo + uint64(digit-'0')
			}
		}
		return makeDec(abs, uint8(len(fraction)), neg), true
	}
	digits := whole + fraction
	if !allDigits(digits) {
		return Dec{}, false
	}
	digits, scale = strings.TrimLeft(digits, "0"), scale+len(fraction)
	if digits == "" || scale-len(digits) > DecimalDigits {
		return Dec{scale: uint8(min(max(scale, 0), DecimalDigits))}, true
	}
	if len(digits)-scale > DecimalDigits {
		return Dec{}, false
	}
	if extra := len(digits) - (DecimalDigits + 1); extra > 0 { // One digit past the last decides the rounding.
		digits, scale = digits[:DecimalDigits+1], scale-extra
	}
	n, _ := new(big.Int).SetString(digits, 10)
	if neg {
		n.Neg(n)
	}
	d, err := fitDec(n, scale)
	return d, err == nil
}

func cutSign(s string) (rest string, neg bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

// allDigits reports whether s is one or more decimal digits.
func allDigits(s string) bool { return s != "" && countDigits(s) == len(s) }

func countDigits(s string) int {
	n := 0
	for n < len(s) && s[n]-'0' <= 9 {
		n++
	}
	return n
}

func bigPow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// coefficient returns d × 10^scale, for a scale no less than d's.
func (d Dec) coefficient(scale int) *big.Int {
	n := new(big.Int).SetBytes(d.AppendStored(nil)[:16])
	if d.neg {
		n.Neg(n)
	}
	return n.Mul(n, bigPow10(scale-int(d.scale)))
}

// dropDigits returns n / 10^count, rounded half away from zero.
func dropDigits(n *big.Int, count int) *big.Int {
	unit := bigPow10(count)
	half := new(big.Int).Rsh(unit, 1)
	if n.Sign() < 0 {
		half.Neg(half)
	}
	return half.Quo(half.Add(half, n), unit)
}

// fitDec returns n / 10^scale, with as much of that scale as there is room for.
func fitDec(n *big.Int, scale int) (Dec, error) {
	if scale < 0 {
		n, scale = new(big.Int).Mul(n, bigPow10(-scale)), 0
	}
	for drop := max(0, scale-DecimalDigits); drop <= scale; drop++ {
		if kept := dropDigits(n, drop); kept.BitLen() <= 128 {
			s := Borrow(kept.FillBytes(make([]byte, 16)))
			if abs := (uint128{bigEndian(s), bigEndian(s[8:])}); abs.fits(DecimalDigits) {
				return makeDec(abs, uint8(scale-drop), n.Sign() < 0), nil
			}
		}
	}
	return Dec{}, errDecimalOverflow()
}

// Scale returns the number of digits after the point.
func (d Dec) Scale() int { return int(d.scale) }

// Sign returns -1, 0 or 1.
func (d Dec) Sign() int {
	if d.neg {
		return -1
	}
	return d.abs.cmp(uint128{})
}

// Neg returns -d.
func (d Dec) Neg() Dec { return makeDec(d.abs, d.scale, !d.neg) }

// Abs returns the magnitude of d.
func (d Dec) Abs() Dec { return Dec{abs: d.abs, scale: d.scale} }

// widen returns d with at least the given scale, if that fits.
func (d Dec) widen(scale uint8) (Dec, bool) {
	if scale <= d.scale {
		return d, true
	}
	more := int(scale - d.scale)
	return Dec{d.abs.mul(powersOfTen[more]), scale, d.neg}, d.abs.fits(DecimalDigits - more)
}

// trim returns d without the zeros that end its fraction.
func (d Dec) trim() Dec {
	for d.scale > 0 {
		q, rem := d.abs.divMod(10)
		if rem != 0 {
			break
		}
		d.abs, d.scale = q, d.scale-1
	}
	return d
}

// int64 converts a decimal whose scale is zero.
func (d Dec) int64() (int64, bool) {
	i := int64(d.abs.lo)
	if d.neg {
		i = -i
	}
	if d.scale != 0 || d.abs.hi != 0 || i < 0 != d.neg {
		return 0, false
	}
	return i, true
}

// Cmp orders two decimals by value.
func (d Dec) Cmp(e Dec) int {
	sign := d.Sign()
	if order := cmp.Compare(sign, e.Sign()); order != 0 {
		return order
	}
	a, ok := d.widen(e.scale)
	if !ok {
		return sign
	}
	b, ok := e.widen(d.scale)
	if !ok {
		return -sign
	}
	return sign * a.abs.cmp(b.abs)
}

// Add returns d + e, at the larger of their scales.
func (d Dec) Add(e Dec) (Dec, error) {
	a, aFits := d.widen(e.scale)
	b, bFits := e.widen(d.scale)
	if aFits && bFits {
		switch sum := a.abs.add(b.abs); {
		case a.neg != b.neg && a.abs.cmp(b.abs) >= 0:
			return makeDec(a.abs.sub(b.abs), a.scale, a.neg), nil
		case a.neg != b.neg:
			return makeDec(b.abs.sub(a.abs), a.scale, b.neg), nil
		case sum.fits(DecimalDigits):
			return Dec{sum, a.scale, a.neg}, nil
		}
	}
	scale := int(a.scale)
	n := d.coefficient(scale)
	return fitDec(n.Add(n, e.coefficient(scale)), scale)
}

// Sub returns d - e, at the larger of their scales.
func (d Dec) Sub(e Dec) (Dec, error) { return d.Add(e.Neg()) }

// Mul returns d × e, at the sum of their scales.
func (d Dec) Mul(e Dec) (Dec, error) {
	scale := d.scale + e.scale
	if p := d.abs.mul(e.abs); d.abs.hi|e.abs.hi == 0 && scale <= DecimalDigits && p.fits(DecimalDigits) {
		return makeDec(p, scale, d.neg != e.neg), nil
	}
	n := d.coefficient(d.Scale())
	return fitDec(n.Mul(n, e.coefficient(e.Scale())), int(scale))
}

// quotientDigits is the least number of significant digits, and of digits after the point, that a quotient is
// computed to where there is room.
const quotientDigits = 16

func errDivisionByZero() error { return fault.New(fault.Query, "division by zero") }

// Div returns d / e, rounded to at least 16 significant digits. An exact quotient is not padded past the operands'
// scales.
func (d Dec) Div(e Dec) (Dec, error) {
	if e.Sign() == 0 {
		return Dec{}, errDivisionByZero()
	}
	least := max(d.scale, e.scale)
	scale := max(int(least), quotientDigits+max(0, e.WholeDigits()-d.WholeDigits()))
	if shift := scale + e.Scale() - d.Scale(); e.abs.hi == 0 && max(scale, shift) <= DecimalDigits && d.abs.fits(DecimalDigits-shift) {
		abs, rem := d.abs.mul(powersOfTen[shift]).divMod(e.abs.lo)
		if rem >= e.abs.lo-rem {
			abs = abs.add(uint128{lo: 1})
		}
		q, _ := makeDec(abs, uint8(scale), d.neg != e.neg).trim().widen(least) // It fitted with more digits.
		return q, nil
	}
	n := d.coefficient(max(scale+1+e.Scale(), d.Scale()))
	n.Quo(n, e.coefficient(e.Scale())) // Truncated, with one digit to round by.
	// Round once, at the place that fits.
	drop := min(scale+1, max(1, len(new(big.Int).Abs(n).String())-DecimalDigits, scale+1-DecimalDigits))
	q, err := fitDec(dropDigits(n, drop), scale+1-drop)
	if short, ok := q.trim().widen(least); ok {
		q = short
	}
	return q, err
}

// WholeDigits returns the number of digits before the point, or minus the number of zeros that follow it.
func (d Dec) WholeDigits() int {
	n := 0
	for !d.abs.fits(n) {
		n++
	}
	return n - d.Scale()
}

// Mod returns the remainder of d / e truncated, which has the sign of d.
func (d Dec) Mod(e Dec) (Dec, error) {
	if e.Sign() == 0 {
		return Dec{}, errDivisionByZero()
	}
	scale := max(d.Scale(), e.Scale())
	n := d.coefficient(scale)
	return fitDec(n.Rem(n, e.coefficient(scale)), scale)
}

// Round returns d with that many digits after the point, rounded half away from zero. Negative places round to tens,
// hundreds and so on.
func (d Dec) Round(places int) (Dec, error) {
	places = min(max(places, -DecimalDigits-1), DecimalDigits)
	if drop := d.Scale() - places; drop <= 0 {
		if wide, ok := d.widen(uint8(places)); ok {
			return wide, nil
		}
	} else if places >= 0 && drop <= 19 {
		unit := powersOfTen[drop].lo
		abs, rem := d.abs.divMod(unit)
		return makeDec(abs.add(uint128{lo: rem / (unit / 2)}), uint8(places), d.neg), nil
	}
	scale := max(places, d.Scale())
	return fitDec(dropDigits(d.coefficient(scale), scale-places), places)
}

// Trunc is like [Dec.Round] but rounds toward zero, and never adds digits.
func (d Dec) Trunc(places int) Dec {
	if places >= d.Scale() {
		return d
	}
	places = max(places, -DecimalDigits)
	abs := d.abs
	for range d.Scale() - places {
		abs, _ = abs.divMod(10)
	}
	return makeDec(abs.mul(powersOfTen[max(0, -places)]), uint8(max(0, places)), d.neg)
}

// Float returns the nearest float.
func (d Dec) Float() float64 {
	if d.abs.hi == 0 && d.abs.lo < 1<<53 && d.scale <= 22 { // Both operands are exact, so there is one rounding.
		return float64(d.Sign()) * float64(d.abs.lo) / math.Pow10(d.Scale())
	}
	var text [DecimalDigits + 3]byte
	f, _ := strconv.ParseFloat(Borrow(d.Append(text[:0])), 64) // Every decimal is within a float's range.
	return f
}

// Append appends d in plain notation, with all the digits of its scale.
func (d Dec) Append(dst []byte) []byte {
	if d.neg {
		dst = append(dst, '-')
	}
	var digits [DecimalDigits + 1]byte
	high, low := d.abs.divMod(1e19)
	point := len(digits) - d.Scale()
	first, split := point-max(1, d.WholeDigits()), len(digits)-19
	putDigits(digits[min(first, split):split], high.lo)
	putDigits(digits[max(first, split):], low)
	dst = append(dst, digits[first:point]...)
	if d.scale == 0 {
		return dst
	}
	return append(append(dst, '.'), digits[point:]...)
}

// putDigits fills dst with the last digits of n.
func putDigits(dst []byte, n uint64) {
	for i := len(dst) - 1; i >= 0; i-- {
		dst[i], n = '0'+byte(n%10), n/10
	}
}

func (d Dec) String() string { return string(d.Append(nil)) }
