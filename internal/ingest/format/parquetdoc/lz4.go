package parquetdoc

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// The library has LZ4_RAW but not the older codec LZ4, which Hadoop writes.
func init() {
	raw, _ := compress.GetCodec(compress.Codecs.Lz4Raw) // It is built in.
	compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
}

// hadoopLZ4 is only for decoding.
type hadoopLZ4 struct{ compress.Codec }

// Decode reads blocks that each follow their two sizes, plain and compressed. Some writers gave the same codec a single
// bare block, and only a failure to read it the first way shows that.
func (h hadoopLZ4) Decode(dst, src []byte) []byte {
	done, rest := 0, src
	for len(rest) >= 8 {
		plain, size := int(binary.BigEndian.Uint32(rest)), int(binary.BigEndian.Uint32(rest[4:]))
		if size > len(rest)-8 || plain > len(dst)-done {
			break
		} else if n, err := lz4.UncompressBlock(rest[8:8+size], dst[done:done+plain]); err != nil || n != plain {
			break
		}
		done, rest = done+plain, rest[8+size:]
	}
	if len(rest) == 0 {
		return dst[:done]
	}
	return h.Codec.Decode(dst, src)
}
