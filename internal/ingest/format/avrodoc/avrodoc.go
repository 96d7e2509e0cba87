// Package avrodoc reads Avro: container files, and single records for streams.
//
// The library parses schemas. Data is read here, straight into values, with a union's value standing for itself and
// every length checked against the bytes at hand.
package avrodoc

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/hamba/avro/v2"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/ulikunitz/xz"
	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// Mark starts a container file.
const Mark = "Obj\x01"

// maxBlock limits a block, both as stored and expanded.
const maxBlock = 128 << 20

var errTooLarge = fault.New(fault.TooLarge, "the Avro file is damaged, or has a block larger than %d MiB", maxBlock>>20)

var codecs = map[string]func(io.Reader) (io.Reader, error){
	"null":      nil,
	"snappy":    nil,
	"deflate":   func(r io.Reader) (io.Reader, error) { return flate.NewReader(r), nil },
	"bzip2":     func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil },
	"xz":        func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) },
	"zstandard": func(r io.Reader) (io.Reader, error) { return record.Zstd(r) },
}

// File is a [record.Splitter].
type File struct {
	r      *bufio.Reader
	schema avro.Schema
	codec  string
	sync   [16]byte
	number int64 // Of the next record.

	stored, expanded int64
}

// Open reads a container file's header.
func Open(r *bufio.Reader) (*File, error) {
	f := &File{r: r, codec: "null", number: 1}
	if mark, err := record.ReadN(r, int64(len(Mark))); err != nil || string(mark) != Mark {
		return nil, fault.New(fault.Invalid, "the input is not an Avro container file")
	}
	var schema []byte
	for left := int64(0); ; left-- {
		var err error
		if left == 0 {
			if left, err = binary.ReadVarint(r); err == nil && left == 0 {
				break
			} else if left < 0 {
				left = -left
				_, err = binary.ReadVarint(r)
			}
		}
		key, keyErr := f.bytes()
		text, textErr := f.bytes()
		if err := errors.Join(err, keyErr, textErr); err != nil {
			return nil, err
		} else if string(key) == "avro.schema" {
			schema = text
		} else if string(key) == "avro.codec" {
			f.codec = string(text)
		}
	}
	if _, ok := codecs[f.codec]; !ok {
		return nil, fault.New(fault.Unsupported, "the Avro codec %.40q is not supported", f.codec)
	}
	d, err := NewDecoder(string(schema))
	if err != nil {
		return nil, err
	}
	f.schema = d.schema
	_, err = io.ReadFull(r, f.sync[:])
	return f, errors.Join(err)
}

func (f *File) bytes() ([]byte, error) {
	n, err := binary.ReadVarint(f.r)
	if err != nil {
		return nil, errors.Join(err) // Wrapped, an EOF is not the end of the chunks.
	} else if n < 0 || n > maxBlock {
		return nil, errTooLarge
	}
	return record.ReadN(f.r, n)
}

// Next implements [record.Splitter].
func (f *File) Next() (record.Chunk, error) {
	c := &chunk{schema: f.schema, first: f.number}
	for c.Size() < record.ChunkSize/4 { // As values, records take several times their bytes.
		count, err := binary.ReadVarint(f.r)
		if err == io.EOF && c.count > 0 { //nolint:errorlint // As readers return it.
			break
		} else if err != nil {
			return nil, err
		}
		block, err := f.bytes()
		if err != nil {
			return nil, err
		}
		if sync, err := record.ReadN(f.r, int64(len(f.sync))); err != nil {
			return nil, err
		} else if !bytes.Equal(sync, f.sync[:]) {
			return nil, fault.New(fault.Invalid, "the Avro file is damaged after record %d", f.number-1)
		}
		f.stored += int64(len(block))
		if block, err = f.expand(block); err != nil {
			return nil, errors.Join(err)
		} else if count < 0 || count > 1<<20+int64(len(block)) {
			return nil, errDamaged
		} else if f.expanded += int64(len(block)) + count; f.expanded > record.Expanded(f.stored) {
			return nil, record.ErrExpansion
		}
		c.data, c.count, f.number = append(c.data, block...), c.count+count, f.number+count
	}
	return c, nil
}

func (f *File) expand(block []byte) ([]byte, error) {
	if f.codec == "snappy" {
		end := max(len(block)-crc32.Size, 0)
		if n, err := snappy.DecodedLen(block[:end]); err != nil || n > maxBlock {
			return nil, errTooLarge
		}
		plain, err := snappy.Decode(nil, block[:end])
		if err == nil && crc32.ChecksumIEEE(plain) != binary.BigEndian.Uint32(block[end:]) {
			err = errors.New("an Avro block fails its checksum")
		}
		return plain, err
	} else if codecs[f.codec] == nil {
		return block, nil
	}
	r, err := codecs[f.codec](bytes.NewReader(block))
	if err != nil {
		return nil, err
	}
	if block, err = io.ReadAll(io.LimitReader(r, maxBlock+1)); len(block) > maxBlock {
		return nil, errTooLarge
	}
	return block, err
}

type chunk struct {
	schema       avro.Schema
	data         []byte
	first, count int64
}

func (c *chunk) Size() int { return len(c.data) + int(c.count) }

func (c *chunk) Hash() uint64 { return xxh3.Hash(c.data) }

func (c *chunk) Release() {}

// Values fails at a damaged record, since nothing shows where the next begins.
func (c *chunk) Values(keep record.Keep, refuse func(record.Refusal)) error {
	in, out := newInput(c.data), record.Output{Keep: keep, Refuse: refuse}
	for i := range c.count {
		doc := in.read(c.schema, 0)
		if in.err != nil {
			return fault.New(fault.Invalid, "record %d: %v", c.first+i, in.err)
		} else if doc.Kind() != value.Object {
			doc = value.NewSortedObject([]value.Member{{Key: "value", Value: doc}})
		}
		out.Put(doc, nil, c.first+i, "")
	}
	if len(in.rest) > 0 {
		return errDamaged
	}
	return nil
}
