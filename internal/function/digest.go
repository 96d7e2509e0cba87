package function

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"hash/crc32"
	"strings"

	"github.com/google/uuid"

	"github.com/basalt-db/basalt/internal/value"
)

var digests = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

func init() {
	const f family = "Hashes and identifiers"
	f.scalar("md5", "(bytes)", "The MD5 digest as hexadecimal text. `HASH(x, 'md5')` gives its bytes.", "MD5('a')", `"0cc175b9c0f1b6a831c399e269772661"`,
		fn1(func(c *Call, b blob) (string, error) {
			sum := md5.Sum(bytesOf(b))
			return c.text(hex.AppendEncode(c.buffer(), sum[:]))
		}))
	for _, e := range [][2]string{{"sha1", "86f7e437"}, {"sha224", "abd37534"}, {"sha256", "ca978112"}, {"sha384", "54a59b9f"}, {"sha512", "1f40fc92"}} {
		name := strings.ToUpper(e[0])
		f.scalar(e[0], "(bytes)", "The "+name+" digest, as bytes.", "SUBSTR(TO_HEX("+name+"('a')), 1, 8)", `"`+e[1]+`"`,
			fn1(func(c *Call, b blob) (blob, error) { return digest(c, b, e[0]) }))
	}
	f.scalar("hash digest", "(bytes, digest)", "The digest with a name: md5, sha1, sha224, sha256, sha384 or sha512.", "LENGTH(HASH('a', 'md5'))", "16", fn2(digest))
	f.scalar("hmac", "(bytes, key, digest)", "The HMAC with a named digest.", "LENGTH(HMAC('a', 'k', 'sha384'))", "48", fn3(authenticate))
	for _, e := range [][2]string{{"md5", "750c783e"}, {"sha1", "effcdf6a"}, {"sha256", "5bdcc146"}, {"sha512", "164b7a7b"}} {
		name := strings.ToUpper(e[0])
		f.scalar("hmac_"+e[0], "(bytes, key)", "The HMAC with "+name+".",
			"SUBSTR(TO_HEX(HMAC_"+name+"('what do ya want for nothing?', 'Jefe')), 1, 8)", `"`+e[1]+`"`,
			fn2(func(c *Call, b, key blob) (blob, error) { return authenticate(c, b, key, e[0]) }))
	}
	f.scalar("crc32", "(bytes)", "The IEEE checksum, as an int.", "CRC32('123456789')", "3421780262",
		pure1(func(b blob) int64 { return int64(crc32.ChecksumIEEE(bytesOf(b))) }))
	f.scalar("id_hash", "(x, ...)", "A string for use as `_id`, which is the same exactly when the arguments, nulls included, would group together.",
		"ID_HASH(1, 'a') = ID_HASH(1.0, 'a')", "true", fnRow(func(c *Call, args []value.Value) (string, error) {
			key := c.buffer()
			for _, x := range args {
				key = value.AppendKey(key, x)
			}
			sum := sha256.Sum256(key)
			return c.text(hex.AppendEncode(key[:0], sum[:20]))
		}, anyParam).repeated(1)).infallible().takesNulls()
	f.scalar("uuid gen_random_uuid uuidv4", "()", "A random UUID, as a string.", "LENGTH(UUID())", "36", newUUIDs(uuid.NewRandom)).volatile()
	f.scalar("uuidv7", "()", "A random UUID that starts with the time.", "SUBSTR(UUIDV7(), 15, 1)", `"7"`, newUUIDs(uuid.NewV7)).volatile()
}

func newUUIDs(create func() (uuid.UUID, error)) overload {
	return loop(func(c *Call) error {
		return eachRow(c, func(int) (string, error) {
			id, err := create()
			if err != nil {
				return "", err
			}
			return c.text(value.AppendUUID(c.buffer(), id))
		})
	})
}

func digestNamed(name string) (func() hash.Hash, error) {
	if create := digests[strings.ToLower(name)]; create != nil {
		return create, nil
	}
	return nil, problemf("%s is not a digest: expected md5, sha1, sha224, sha256, sha384 or sha512", brief(name))
}

func digest(c *Call, b blob, name string) (blob, error) {
	h, err := remember(c, name, func(name string) (hash.Hash, error) {
		create, err := digestNamed(name)
		if err != nil {
			return nil, err
		}
		return create(), nil
	})
	if err != nil {
		return "", err
	}
	return c.hashed(h, b)
}

func authenticate(c *Call, b, key blob, name string) (blob, error) {
	create, err := digestNamed(name)
	if err != nil {
		return "", err
	}
	c.buf = append(append(append(c.buffer(), name...), ' '), key...)
	h, _ := remember(c, value.Borrow(c.buf), func(string) (hash.Hash, error) { return hmac.New(create, bytesOf(key)), nil })
	return c.hashed(h, b)
}

func (c *Call) hashed(h hash.Hash, b blob) (blob, error) {
	h.Reset()
	h.Write(bytesOf(b))
	return c.blob(h.Sum(c.buffer()))
}
