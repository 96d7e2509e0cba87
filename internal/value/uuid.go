package value

import "encoding/binary"

const (
	uuidLen  = 36
	eachByte = 0x0101010101010101
)

// ParseUUID reads a UUID that [AppendUUID] prints back identically: lower case, with four hyphens.
func ParseUUID(s string) (id [16]byte, ok bool) {
	if len(s) != uuidLen || s[8] != '-' || s[13] != '-' || s[18] != '-' || s[23] != '-' {
		return id, false
	}
	const low = 1<<32 - 1
	a, badA := unhex(littleEndian(s))
	b, badB := unhex(littleEndian(s[9:])&low | littleEndian(s[14:])<<32)
	c, badC := unhex(littleEndian(s[19:])&low | littleEndian(s[24:])<<32)
	d, badD := unhex(littleEndian(s[28:]))
	binary.LittleEndian.PutUint64(id[:], a|b<<32)
	binary.LittleEndian.PutUint64(id[8:], c|d<<32)
	return id, badA|badB|badC|badD == 0
}

// unhex turns eight characters into four bytes; bad is zero if all were lower-case hexadecimal digits.
func unhex(text uint64) (four, bad uint64) {
	n := (text&(0x0f*eachByte) + text>>6&eachByte*9) & (0x0f * eachByte)
	bad = hexDigits(n) ^ text
	n = (n<<4 | n>>8) & 0x00ff00ff00ff00ff
	n = (n | n>>8) & 0x0000ffff0000ffff
	return uint64(uint32(n | n>>16)), bad
}

// hexDigits turns each byte, which is below 16, into its character.
func hexDigits(n uint64) uint64 {
	return n + '0'*eachByte + (n+6*eachByte)>>4&eachByte*('a'-'0'-10)
}

// hex turns four bytes into eight characters.
func hex(four uint32) uint64 {
	n := (uint64(four) | uint64(four)<<16) & 0x0000ffff0000ffff
	n = (n | n<<8) & 0x00ff00ff00ff00ff
	return hexDigits((n>>4 | n<<8) & (0x0f * eachByte))
}

// AppendUUID appends a UUID in its usual form.
func AppendUUID(dst []byte, id [16]byte) []byte {
	le := binary.LittleEndian
	b, c := hex(le.Uint32(id[4:])), hex(le.Uint32(id[8:]))
	dst = append(dst, "00000000-0000-0000-0000-000000000000"...)
	text := (*[uuidLen]byte)(dst[len(dst)-uuidLen:])
	le.PutUint64(text[:], hex(le.Uint32(id[:])))
	le.PutUint32(text[9:], uint32(b))
	le.PutUint32(text[14:], uint32(b>>32))
	le.PutUint32(text[19:], uint32(c))
	le.PutUint32(text[24:], uint32(c>>32))
	le.PutUint64(text[28:], hex(le.Uint32(id[12:])))
	return dst
}
