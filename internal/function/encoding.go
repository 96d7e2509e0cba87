package function

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/value"
)

// codec writes bytes as text and reads them back.
type codec struct {
	encode func(dst, src []byte) []byte
	decode func(dst, src []byte) ([]byte, error)
}

var (
	hexCodec       = codec{hex.AppendEncode, hex.AppendDecode}
	base64Codec    = base64With(base64.StdEncoding)
	base64URLCodec = base64With(base64.URLEncoding)
	codecs         = map[string]codec{"hex": hexCodec, "base64": base64Codec, "base64url": base64URLCodec, "escape": {appendEscaped, appendUnescaped}}
)

func init() {
	const f family = "Bytes and encodings"
	f.scalar("to_hex", "(x)", "Bytes, or the 64 bits of an int, in hexadecimal. Wherever bytes are wanted, a string gives its UTF-8.",
		"TO_HEX(255)", `"ff"`, fn1(hexCodec.write),
		fn1(func(c *Call, x int64) (string, error) { return c.text(strconv.AppendUint(c.buffer(), uint64(x), 16)) }))
	f.scalar("from_hex", "(s)", "The bytes that hexadecimal spells.", "FROM_UTF8(FROM_HEX('6869'))", `"hi"`, fn1(hexCodec.read))
	f.scalar("to_base64", "(bytes)", "Base64.", "TO_BASE64('hi?')", `"aGk/"`, fn1(base64Codec.write))
	f.scalar("from_base64", "(s)", "Reads base64, padded or not.", "FROM_UTF8(FROM_BASE64('aGk'))", `"hi"`, fn1(base64Codec.read))
	f.scalar("to_base64url", "(bytes)", "Base64 in the alphabet for URLs.", "TO_BASE64URL('hi?')", `"aGk_"`, fn1(base64URLCodec.write))
	f.scalar("from_base64url", "(s)", "Reads that.", "FROM_UTF8(FROM_BASE64URL('aGk_'))", `"hi?"`, fn1(base64URLCodec.read))
	f.scalar("encode", "(bytes, format)", "Bytes as text: hex, base64, base64url or escape.", "ENCODE('hi', 'hex')", `"6869"`, byCodec(codec.write))
	f.scalar("decode", "(s, format)", "Reads such text.", "LENGTH(DECODE('6869', 'hex'))", "2", byCodec(codec.read))
	utf8Name := value.NewString("UTF8")
	f.scalar("to_utf8 convert_to", "(s[, 'UTF8'])", "A string's bytes.", "LENGTH(TO_UTF8('ñ'))", "2",
		fn2(func(_ *Call, s, encoding string) (blob, error) { return blob(s), checkUTF8Name(encoding) }).or(utf8Name))
	f.scalar("from_utf8 convert_from", "(bytes[, 'UTF8'])", "Bytes as a string; an error unless they are UTF-8.", "FROM_UTF8(X'C3B1')", `"ñ"`,
		fn2(func(_ *Call, b blob, encoding string) (string, error) {
			if !utf8.ValidString(string(b)) {
				return "", errNotUTF8
			}
			return string(b), checkUTF8Name(encoding)
		}).or(utf8Name))
	f.scalar("get_byte", "(bytes, offset)", "The byte at an offset from 0.", "GET_BYTE(X'0A0B', 1)", "11", fn2(func(_ *Call, b blob, at int64) (int64, error) {
		if at < 0 || at >= byteLength(b) {
			return 0, problem("the offset is outside the bytes")
		}
		return int64(b[at]), nil
	}))
	f.scalar("to_base", "(n, radix)", "An int in a radix from 2 to 36.", "TO_BASE(-5, 2)", `"-101"`, fn2(func(c *Call, n, radix int64) (string, error) {
		if radix < 2 || radix > 36 {
			return "", errRadix
		}
		return c.text(strconv.AppendInt(c.buffer(), n, int(radix)))
	}))
	f.scalar("from_base", "(s, radix)", "Reads that.", "FROM_BASE('ff', 16)", "255", fn2(func(_ *Call, s string, radix int64) (int64, error) {
		if radix < 2 || radix > 36 {
			return 0, errRadix
		}
		n, err := strconv.ParseInt(s, int(radix), 64)
		if err != nil {
			return 0, problemf("%s is not an int in radix %d", brief(s), radix)
		}
		return n, nil
	}))
}

const (
	errNotUTF8 problem = "the bytes are not UTF-8"
	errRadix   problem = "the radix must be from 2 to 36"
)

func checkUTF8Name(name string) error {
	if strings.EqualFold(name, "UTF8") || strings.EqualFold(name, "UTF-8") {
		return nil
	}
	return problemf("the encoding must be UTF8, not %s", brief(name))
}

func base64With(padded *base64.Encoding) codec {
	raw := padded.WithPadding(base64.NoPadding)
	return codec{padded.AppendEncode, func(dst, src []byte) ([]byte, error) {
		return raw.AppendDecode(dst, bytesOf(strings.TrimRight(value.Borrow(src), "=\r\n")))
	}}
}

func (k codec) write(c *Call, b blob) (string, error) {
	return c.text(k.encode(c.buffer(), bytesOf(b)))
}

func (k codec) read(c *Call, s string) (blob, error) {
	buf, err := k.decode(c.buffer(), bytesOf(s))
	if err != nil {
		return "", problemf("cannot decode %s: %v", brief(s), err)
	}
	return c.blob(buf)
}

func byCodec[A, R sqlType](f func(codec, *Call, A) (R, error)) overload {
	return fn2(func(c *Call, x A, name string) (result R, _ error) {
		k, ok := codecs[strings.ToLower(name)]
		if !ok {
			return result, problemf("%s is not a format: expected hex, base64, base64url or escape", brief(name))
		}
		return f(k, c, x)
	})
}

// appendEscaped writes PostgreSQL's escape format: octal for zero and for bytes past ASCII.
func appendEscaped(dst, src []byte) []byte {
	for _, b := range src {
		switch {
		case b == '\\':
			dst = append(dst, b, b)
		case b == 0 || b >= utf8.RuneSelf:
			dst = append(dst, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
		default:
			dst = append(dst, b)
		}
	}
	return dst
}

func appendUnescaped(dst, src []byte) ([]byte, error) {
	for s := value.Borrow(src); s != ""; {
		if s[0] != '\\' || strings.HasPrefix(s, `\\`) {
			dst, s = append(dst, s[0]), s[1+bit(s[0] == '\\'):]
		} else if b, err := strconv.ParseUint(s[1:min(4, len(s))], 8, 8); err == nil && len(s) >= 4 {
			dst, s = append(dst, byte(b)), s[4:]
		} else {
			return nil, fmt.Errorf("bad escape at byte %d", len(src)-len(s))
		}
	}
	return dst, nil
}
