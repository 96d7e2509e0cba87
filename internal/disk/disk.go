// Package disk holds the steps that make local files and folders survive a power cut.
//
// Everything it creates is readable by its owner alone.
package disk

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// TempSuffix ends the name of a file that is still being written. One found at start-up is a crash's leftover.
const TempSuffix = ".tmp"

// Scratch returns a file in dir, or for "" in the system's temporary folder, that is gone once it is closed or the process
// ends.
func Scratch(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "scratch-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// SyncDir makes the creations, renames and removals in a folder durable.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// MakeDir durably creates a folder and its missing parents.
func MakeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if err := MakeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// paced hands a file to the disk as it grows. Otherwise its one sync would flush it all at once, and a log's small sync
// would wait behind that.
type paced struct {
	file          *os.File
	sent, written int64
}

func (p *paced) Write(data []byte) (n int, err error) {
	const step = 1 << 20
	for len(data) > 0 && err == nil {
		var some int
		some, err = p.file.Write(data[:min(len(data), step)])
		n, data, p.written = n+some, data[some:], p.written+int64(some)
		if whole := p.written / step * step; whole > p.sent {
			startWriting(p.file, p.sent, whole-p.sent)
			p.sent = whole
		}
	}
	return n, err
}

// WriteTemp streams a new file into dir, syncs it and returns its path, for the caller to rename. On failure it leaves
// nothing behind.
func WriteTemp(dir string, write func(io.Writer) error) (string, error) {
	f, err := os.CreateTemp(dir, "*"+TempSuffix)
	if err != nil {
		return "", err
	}
	w := bufio.NewWriterSize(&paced{file: f}, 64<<10)
	if err = write(w); err == nil {
		err = w.Flush()
	}
	if err == nil {
		err = SyncData(f)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}
