package shard

import (
	"encoding/binary"
	"math"

	"github.com/basalt-db/basalt/internal/fault"
)

var le = binary.LittleEndian

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func appendTexts(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = append(appendNumbers(dst, uint64(len(text))), text...)
	}
	return dst
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

func appendFields(dst []byte, f fieldSet) []byte {
	return appendTexts(appendNumbers(dst, bit(f.overflow), uint64(len(f.names))), f.names...)
}

// A decoder reads an entry or a manifest. After its first failure it gives zeros, so callers check once, with finish.
type decoder struct {
	rest   []byte
	failed bool
}

// require fails the decoder unless ok.
func (d *decoder) require(ok bool) {
	if !ok {
		d.rest, d.failed = nil, true
	}
}

func (d *decoder) number() uint64 { return d.upTo(math.MaxUint64) }

func (d *decoder) upTo(limit uint64) uint64 {
	n, size := binary.Uvarint(d.rest)
	if d.require(size > 0 && n <= limit); d.failed {
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// count reads the length of a list, whose items each take a byte or more.
func (d *decoder) count() int { return int(d.upTo(uint64(len(d.rest)))) }

func (d *decoder) bytes(n int) []byte {
	if d.require(n <= len(d.rest)); d.failed {
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) text() string { return string(d.bytes(d.count())) }

func (d *decoder) time() int64 { return int64(d.upTo(1 << 62)) }

func (d *decoder) word() uint64 {
	if b := d.bytes(8); !d.failed {
		return le.Uint64(b)
	}
	return 0
}

func (d *decoder) fields() fieldSet {
	f := fieldSet{overflow: d.upTo(1) == 1}
	for n := d.count(); n > 0 && !d.failed; n-- {
		name := d.text()
		d.require(len(f.names) == 0 || f.names[len(f.names)-1] < name)
		f.names = append(f.names, name)
	}
	return f
}

func (d *decoder) finish() error {
	if d.failed || len(d.rest) > 0 {
		return fault.New(fault.Corrupt, "it is malformed")
	}
	return nil
}

func checkVersion(found, known uint64) error {
	if found != known {
		return fault.New(fault.Unsupported, "it has format version %d; this build reads version %d", found, known)
	}
	return nil
}
