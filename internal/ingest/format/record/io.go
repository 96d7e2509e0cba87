package record

import (
	"bytes"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/basalt-db/basalt/internal/disk"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
)

// Temp returns a file in dir, or else in the system's folder, that is gone once it is closed or the process ends.
func Temp(dir string) (*os.File, error) {
	f, err := disk.Scratch(dir)
	return f, noRoom(err)
}

// Spooled marks the errors of writing to a temporary file, so that they are not blamed on the input.
func Spooled(f *os.File) io.Writer { return spooled{f} }

type spooled struct{ file *os.File }

func (s spooled) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	return n, noRoom(err)
}

func noRoom(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Exhausted, "a temporary file could not be written: %v", err)
}

// A file may expand to expansionFloor bytes, and beyond that to maxExpansion times its size.
const (
	expansionFloor = 256 << 20
	maxExpansion   = 1000
)

// Expanded returns the most bytes that compressed ones may stand for.
func Expanded(compressed int64) int64 { return expansionFloor + maxExpansion*compressed }

// ErrExpansion is the error for passing [Expanded].
var ErrExpansion = fault.New(fault.TooLarge, "the input expands to more than %d times its size; send it uncompressed", maxExpansion)

// Zstd returns a reader that starts no goroutine, and so needs no closing.
func Zstd(r io.Reader) (io.Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
}

// ReadN reads a length that the input itself gave, taking memory only as the bytes arrive.
func ReadN(r io.Reader, n int64) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, min(n, ChunkSize)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(r, n)); err != nil {
		return nil, err
	} else if int64(data.Len()) < n {
		return nil, io.ErrUnexpectedEOF
	}
	return data.Bytes(), nil
}

// Limited keeps a streaming parser from holding more than the largest document.
type Limited struct {
	r    io.Reader
	read int
}

// NewLimited returns a Limited that reads r.
func NewLimited(r io.Reader) *Limited { return &Limited{r: r} }

// Reset says that a record begins.
func (l *Limited) Reset() { l.read = 0 }

func (l *Limited) Read(p []byte) (int, error) {
	if l.read > document.MaxSize {
		return 0, document.TooLarge()
	}
	n, err := l.r.Read(p[:min(len(p), ChunkSize)])
	l.read += n
	return n, err
}
