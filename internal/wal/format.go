package wal

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/basalt-db/basalt/internal/fault"
)

// The file format, which docs/durability.md draws.
const (
	magic            = "BSLTLOG\n"
	version          = 1
	fileHeaderSize   = 28
	recordHeaderSize = 20

	// markLength in a record header makes it a mark: not an entry, but proof that all before it was synced.
	markLength = math.MaxUint32
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A salt is a file's random seed for the checksums of its record headers. It keeps users' data, and stale blocks of
// other files, from passing for a header.
type salt uint32

func fileHeader(first uint64, s salt) []byte {
	b := le.AppendUint32([]byte(magic), version)
	b = le.AppendUint64(b, first)
	b = le.AppendUint32(b, uint32(s))
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func (s salt) header(offset uint64, length, sum uint32) []byte {
	b := le.AppendUint64(make([]byte, 0, recordHeaderSize), offset)
	b = le.AppendUint32(b, length)
	b = le.AppendUint32(b, sum)
	return le.AppendUint32(b, crc32.Update(uint32(s), castagnoli, b))
}

func (s salt) recordHeader(offset uint64, entry []byte) []byte {
	return s.header(offset, uint32(len(entry)), crc32.Checksum(entry, castagnoli))
}

func (s salt) mark(next uint64) []byte { return s.header(next, markLength, 0) }

// startsHeader reports whether b starts with a sound header whose offset is in [low, high].
func (s salt) startsHeader(b []byte, low, high uint64) bool {
	return len(b) >= recordHeaderSize && le.Uint64(b) >= low && le.Uint64(b) <= high &&
		le.Uint32(b[16:]) == crc32.Update(uint32(s), castagnoli, b[:16])
}

// An end is where the sound records of a file stop.
type end struct {
	salt salt
	next uint64 // The offset of the next entry.
	size int64  // The place of its record.
}

// scan calls fn with each sound entry of a file that should start at offset first. It reports whether the file is
// clean, that is, ends with a mark and nothing else.
//
// A record is written only after the one before it is synced, so a crash can tear only the last. A bad record is
// therefore damage if any later header follows it, and otherwise a write that was never acknowledged.
func scan(name string, data []byte, first uint64, fn func(uint64, []byte) error) (e end, clean bool, err error) {
	switch {
	case len(data) < fileHeaderSize || string(data[:len(magic)]) != magic ||
		le.Uint32(data[24:]) != crc32.Checksum(data[:24], castagnoli):
		return e, false, fault.New(fault.Corrupt, "log file %s has a damaged header", name)
	case le.Uint32(data[8:]) != version:
		return e, false, fault.New(fault.Unsupported, "log file %s has format version %d; this build reads version %d",
			name, le.Uint32(data[8:]), version)
	case le.Uint64(data[12:]) != first:
		return e, false, fault.New(fault.Corrupt, "log file %s starts at entry %d, not as its name says", name, le.Uint64(data[12:]))
	}
	e = end{salt: salt(le.Uint32(data[20:])), next: first, size: fileHeaderSize}
	rest := data[fileHeaderSize:]
	for e.salt.startsHeader(rest, e.next, e.next) {
		length, body := le.Uint32(rest[8:]), rest[recordHeaderSize:]
		if length == markLength && len(body) == 0 {
			return e, true, nil
		}
		if uint64(length) > uint64(len(body)) || le.Uint32(rest[12:]) != crc32.Checksum(body[:length], castagnoli) {
			break
		}
		if err := fn(e.next, body[:length:length]); err != nil {
			return e, false, err
		}
		rest = body[length:]
		e.next++
		e.size += recordHeaderSize + int64(length)
	}
	for i := range rest {
		if e.salt.startsHeader(rest[i:], e.next+1, e.next+math.MaxUint32) {
			return e, false, damaged(name, e)
		}
	}
	return e, false, nil
}

func damaged(name string, e end) error {
	return fault.New(fault.Corrupt, "log file %s is damaged at byte %d, in entry %d", name, e.size, e.next)
}
