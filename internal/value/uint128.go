package value

import (
	"cmp"
	"math/bits"
)

// uint128 is the magnitude of a decimal.
type uint128 struct{ hi, lo uint64 }

var powersOfTen = func() (p [DecimalDigits + 1]uint128) {
	p[0].lo = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1].mul(uint128{lo: 10})
	}
	return p
}()

func (a uint128) cmp(b uint128) int {
	if a.hi != b.hi {
		return cmp.Compare(a.hi, b.hi)
	}
	return cmp.Compare(a.lo, b.lo)
}

func (a uint128) add(b uint128) uint128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return uint128{a.hi + b.hi + carry, lo}
}

func (a uint128) sub(b uint128) uint128 {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return uint128{a.hi - b.hi - borrow, lo}
}

// mul returns the low 128 bits of the product.
func (a uint128) mul(b uint128) uint128 {
	hi, lo := bits.Mul64(a.lo, b.lo)
	return uint128{hi + a.hi*b.lo + a.lo*b.hi, lo}
}

func (a uint128) divMod(b uint64) (uint128, uint64) {
	if a.hi == 0 {
		return uint128{lo: a.lo / b}, a.lo % b
	}
	lo, rem := bits.Div64(a.hi%b, a.lo, b)
	return uint128{a.hi / b, lo}, rem
}

// fits reports whether a has at most that many digits.
func (a uint128) fits(digits int) bool {
	limit := powersOfTen[digits]
	return a.hi < limit.hi || a.hi == limit.hi && a.lo < limit.lo
}
