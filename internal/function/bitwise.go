package function

import (
	"math/bits"

	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	const f family = "Bits"
	f.scalar("bitwise_and", "(a, b), a & b", "The bits set in both ints.", "12 & 10", "8", pure2(func(a, b int64) int64 { return a & b }))
	f.scalar("bitwise_or", "(a, b), a | b", "The bits set in either.", "12 | 10", "14", pure2(func(a, b int64) int64 { return a | b }))
	f.scalar("bitwise_xor", "(a, b), a # b", "The bits set in just one.", "12 # 10", "6", pure2(func(a, b int64) int64 { return a ^ b }))
	f.scalar("bitwise_not", "(x), ~x", "Flips every bit.", "BITWISE_NOT(0)", "-1", pure1(func(x int64) int64 { return ^x }))
	f.scalar("bitwise_left_shift <<", "(x, n), x << n", "Shifts left. Bits that leave the 64 are lost.", "1 << 4", "16",
		bitShift(func(x, n int64) int64 { return x << n }))
	f.scalar("bitwise_right_shift_arithmetic >>", "(x, n), x >> n", "Shifts right, keeping the sign.", "-16 >> 2", "-4",
		bitShift(func(x, n int64) int64 { return x >> n }))
	f.scalar("bitwise_right_shift", "(x, n)", "Shifts right, filling with zeros.", "BITWISE_RIGHT_SHIFT(-1, 60)", "15",
		bitShift(func(x, n int64) int64 { return int64(uint64(x) >> n) }))
	f.scalar("bit_count", "(x[, bits])", "Counts the bits set in bytes, or in an int taken as a signed number of so many bits, by default 64.",
		"BIT_COUNT(-7, 8)", "6", fn2(bitCount).or(value.NewInt(64)),
		pure1(func(b blob) (n int64) {
			for _, x := range bytesOf(b) {
				n += int64(bits.OnesCount8(x))
			}
			return n
		}))
}

func bitShift(f func(x, n int64) int64) overload {
	return fn2(func(_ *Call, x, n int64) (int64, error) {
		if n < 0 {
			return 0, problem("a shift cannot be negative")
		}
		return f(x, n), nil
	})
}

func bitCount(_ *Call, x, width int64) (int64, error) {
	if width < 2 || width > 64 || x<<(64-width)>>(64-width) != x {
		return 0, problem("the number must fit in the given bits, which are from 2 to 64")
	}
	return int64(bits.OnesCount64(uint64(x) << (64 - width))), nil
}
