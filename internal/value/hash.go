package value

import (
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"
)

const canonicalNaN = 0x7ff8 << 48

// AppendKey appends bytes that are the same for two values exactly when [Compare] finds them equal. No key is a prefix
// of another, so keys may be joined. Their order means nothing.
func AppendKey(dst []byte, v Value) []byte {
	switch v.kind {
	case Undefined, Null:
		return append(dst, byte(Null))
	case String, Bytes, Geography:
		return appendSized(append(dst, byte(v.kind)), v.Text())
	case Array:
		dst = binary.AppendUvarint(append(dst, byte(Array)), uint64(v.word))
		for _, e := range v.Elems() {
			dst = AppendKey(dst, e)
		}
		return dst
	case Object:
		dst = binary.AppendUvarint(append(dst, byte(Object)), uint64(v.word))
		for _, m := range v.Members() {
			dst = AppendKey(appendSized(dst, m.Key), m.Value)
		}
		return dst
	}
	return appendFixedKey(dst, v)
}

// appendFixedKey appends the key of a word or a number. A number is keyed as the first of int, float, decimal and
// u256 that holds it exactly.
func appendFixedKey(dst []byte, v Value) []byte {
	if i, ok := v.ExactInt(); ok {
		v = NewInt(i)
	} else if f, ok := v.exactFloat(); ok {
		if v = NewFloat(f); math.IsNaN(f) {
			v = NewWord(Float, canonicalNaN)
		}
	}
	switch v.kind {
	case Decimal:
		return v.Dec().trim().AppendStored(append(dst, byte(Decimal)))
	case U256:
		if d, ok := v.u256Dec(); ok {
			return d.AppendStored(append(dst, byte(Decimal)))
		}
		return append(append(dst, byte(U256)), v.Text()...)
	}
	return binary.LittleEndian.AppendUint64(append(dst, byte(v.kind)), uint64(v.word))
}

// Hash returns a hash that is the same for values that [Compare] finds equal. Hashes are stored in files and must not
// change.
func Hash(v Value) uint64 {
	switch v.kind {
	case Undefined, Null:
		return xxh3.HashString("\x01")
	case String, Bytes, Geography:
		return xxh3.HashString(v.Text())
	case Array, Object:
		return xxh3.Hash(AppendKey(nil, v))
	}
	var key [1 + u256Size]byte
	return xxh3.Hash(appendFixedKey(key[:0], v))
}
