package record

import (
	"encoding/binary"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Conversions that several binary formats need.

// Decimal returns the number that is a big-endian two's complement integer divided by ten to the power of scale. One
// with more digits than a decimal has is kept whole, as text.
func Decimal(unscaled []byte, scale int) value.Value {
	if len(unscaled) > maxDecimalBytes {
		return value.NewText(value.Bytes, value.Borrow(unscaled))
	}
	if n, ok := readInt64(unscaled); ok && scale >= 0 && scale <= value.DecimalDigits {
		return value.NewDecimal(value.DecFromScaled(n, scale))
	}
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	return Scaled(n.String(), scale)
}

// readInt64 reads a big-endian two's complement integer, if it fits.
func readInt64(b []byte) (n int64, ok bool) {
	if len(b) > 0 && b[0] >= 0x80 {
		n = -1
	}
	for _, next := range b {
		if n<<8>>8 != n {
			return 0, false
		}
		n = n<<8 | int64(next)
	}
	return n, true
}

// maxDecimalBytes is the longest integer that is converted, since that takes more than linear time.
const maxDecimalBytes = 1 << 10

// Scaled is [Decimal] for an integer in decimal digits.
func Scaled(digits string, scale int) value.Value {
	text := digits + "e" + strconv.Itoa(-scale)
	if count := len(digits); scale <= value.DecimalDigits && (count <= value.DecimalDigits || count == value.DecimalDigits+1 && digits[0] == '-') {
		if d, ok := value.ParseDecimal(text); ok {
			return value.NewDecimal(d)
		}
	}
	return value.NewString(text)
}

// Micros converts a count of units, of which a second has perSecond, rounding down. A count too large to convert is
// returned as an int.
func Micros(kind value.Kind, count, perSecond int64) value.Value {
	if perSecond > value.MicrosPerSecond {
		by := perSecond / value.MicrosPerSecond
		micros := count / by
		if count%by < 0 {
			micros--
		}
		return value.NewWord(kind, micros)
	}
	by := value.MicrosPerSecond / perSecond
	if by > 1 && count*by/by != count || kind == value.Time && uint64(count*by) >= value.MicrosPerDay {
		return value.NewInt(count)
	}
	return value.NewWord(kind, count*by)
}

// Duration returns the object for twelve bytes that count months, days and milliseconds. No one interval holds them all.
func Duration(b []byte) value.Value {
	part := func(key string, i int) value.Member {
		return value.Member{Key: key, Value: value.NewInt(int64(binary.LittleEndian.Uint32(b[i:])))}
	}
	return value.NewSortedObject([]value.Member{part("days", 4), part("milliseconds", 8), part("months", 0)})
}

// UUID returns sixteen bytes as text.
func UUID(b []byte) value.Value {
	return value.NewString(value.Borrow(value.AppendUUID(nil, [16]byte(b))))
}

// Text returns a string, or bytes if it is not UTF-8.
func Text(s string) value.Value {
	if utf8.ValidString(s) {
		return value.NewString(s)
	}
	return value.NewText(value.Bytes, s)
}

// ErrTooDeep is the error for a record nested past [value.MaxDepth].
var ErrTooDeep = fault.New(fault.Invalid, "the record is nested more than %d deep", value.MaxDepth)
