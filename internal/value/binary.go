package value

import (
	"encoding/binary"

	"github.com/basalt-db/basalt/internal/fault"
)

// maxBinaryDepth bounds the decoder's stack. It is well above [MaxDepth] because queries can nest documents further.
const maxBinaryDepth = 10_000

// AppendBinary appends the stored form of v: a byte for its kind, and then
//
//	null, undefined   nothing
//	float             8 bytes, little-endian
//	other words       a signed varint
//	text kinds        an unsigned varint length, and the bytes
//	array             a 4-byte little-endian length, and each element
//	object            a 4-byte little-endian length, and in key order each key (length and bytes) and its value
func AppendBinary(dst []byte, v Value) []byte {
	dst = append(dst, byte(v.kind))
	switch {
	case v.IsNull():
		return dst
	case v.kind == Float:
		return binary.LittleEndian.AppendUint64(dst, uint64(v.word))
	case v.kind.IsWord():
		return binary.AppendVarint(dst, v.word)
	case v.kind.IsText():
		return appendSized(dst, v.Text())
	}
	dst = append(dst, 0, 0, 0, 0)
	start := len(dst)
	if v.kind == Array {
		for _, e := range v.Elems() {
			dst = AppendBinary(dst, e)
		}
	} else {
		for _, m := range v.Members() {
			dst = AppendBinary(appendSized(dst, m.Key), m.Value)
		}
	}
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func appendSized(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func cutSized(s string) (text, rest string, ok bool) {
	size, n := binary.Uvarint(borrowBytes(s))
	if n <= 0 || size > uint64(len(s)-n) {
		return "", "", false
	}
	return s[n:][:size], s[n:][size:], true
}

// cutBinary takes one value off the front of s without looking inside it. The body is what follows any length.
func cutBinary(s string) (kind Kind, body, rest string, ok bool) {
	if s == "" || Kind(s[0]) >= Kinds {
		return 0, "", "", false
	}
	kind, s = Kind(s[0]), s[1:]
	size := 0
	switch {
	case kind.IsText():
		body, rest, ok = cutSized(s)
		return kind, body, rest, ok
	case kind == Float:
		size = 8
	case kind.IsWord():
		if _, size = binary.Varint(borrowBytes(s)); size <= 0 {
			return 0, "", "", false
		}
	case kind.IsNested():
		if len(s) < 4 {
			return 0, "", "", false
		}
		size, s = int(binary.LittleEndian.Uint32(borrowBytes(s))), s[4:]
	}
	if size > len(s) {
		return 0, "", "", false
	}
	return kind, s[:size], s[size:], true
}

// cutEntry takes an array's element, or an object's member, off the front of a body.
func cutEntry(container Kind, body string) (key, encoded, rest string, ok bool) {
	if container == Object {
		if key, body, ok = cutSized(body); !ok {
			return "", "", "", false
		}
	}
	_, _, rest, ok = cutBinary(body)
	return key, body[:len(body)-len(rest)], rest, ok
}

// BinaryField finds a member in the stored form of an object, without decoding the others.
func BinaryField(object string, key string) (encoded string, ok bool) {
	kind, body, _, ok := cutBinary(object)
	for ok && kind == Object {
		var found string
		if found, encoded, body, ok = cutEntry(Object, body); ok && found >= key {
			if found == key {
				return encoded, true
			}
			break
		}
	}
	return "", false
}

// DecodeBinary reads what [AppendBinary] wrote. The result borrows s. Damage is a [fault.Corrupt] error.
func DecodeBinary(s string) (Value, error) {
	v, ok := decodeBinary(s, 0)
	if !ok {
		return Value{}, fault.New(fault.Corrupt, "a stored value is damaged")
	}
	return v, nil
}

func decodeBinary(s string, depth int) (Value, bool) {
	kind, body, rest, ok := cutBinary(s)
	if !ok || rest != "" || depth > maxBinaryDepth {
		return Value{}, false
	}
	switch {
	case kind.IsNested():
		return decodeNested(kind, body, depth+1)
	case kind == Decimal:
		v := NewText(kind, body)
		return v, len(body) == decimalSize && v.Dec().scale <= DecimalDigits && v.Dec().abs.fits(DecimalDigits)
	case kind.IsText():
		return NewText(kind, body), kind != U256 || len(body) == u256Size
	case kind == Float:
		return NewWord(kind, int64(littleEndian(body))), true
	}
	word, _ := binary.Varint(borrowBytes(body))
	return NewWord(kind, word), true
}

func decodeNested(kind Kind, body string, depth int) (Value, bool) {
	var count int
	var ok bool
	for rest := body; rest != ""; count++ {
		if _, _, rest, ok = cutEntry(kind, rest); !ok {
			return Value{}, false
		}
	}
	var elems []Value
	var members []Member
	if kind == Array {
		elems = make([]Value, count)
	} else {
		members = make([]Member, count)
	}
	for i := range count {
		key, encoded, rest, _ := cutEntry(kind, body)
		v, ok := decodeBinary(encoded, depth)
		switch body = rest; {
		case !ok || v.kind == Undefined:
			return Value{}, false
		case kind == Array:
			elems[i] = v
		case i > 0 && members[i-1].Key >= key:
			return Value{}, false
		default:
			members[i] = Member{key, v}
		}
	}
	if kind == Array {
		return NewArray(elems), true
	}
	return NewSortedObject(members), true
}
