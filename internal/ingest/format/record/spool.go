package record

import (
	"errors"
	"io"
	"os"

	"github.com/basalt-db/basalt/internal/fault"
)

// Temp returns a file in dir, or else in the system's folder, that is gone once it is closed or the process ends.
func Temp(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "spool-")
	if err == nil {
		if err = os.Remove(f.Name()); err != nil {
			err = errors.Join(err, f.Close())
		}
	}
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
