package wal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/basalt-db/basalt/internal/disk"
)

const (
	fileSuffix = ".log"
	// fileSize is where a new file is started. Trimming drops whole files, and opening reads the last.
	fileSize = 8 << 20
)

// files is a log in a folder. It holds no descriptor or buffer between calls, because a server has thousands of idle
// logs and opening a file costs little beside a sync.
type files struct {
	dir      string
	fileSize int64
	syncData func(*os.File) error

	trimming sync.Mutex
	dropped  []uint64 // The files that Trim has yet to remove.

	mu      sync.Mutex
	firsts  []uint64 // The first offset of each file, ascending.
	end     end      // Of the last file.
	rolling bool     // The last known file must not grow: it was cut, or a newer one may exist already.
	refusal error    // Why no more can be appended.
}

// Open opens the log in dir, dropping a last record that a crash tore. The folder is not created before the first
// append. The caller must make sure that nobody else has the log open.
func Open(dir string) (Log, error) {
	l := &files{dir: dir, fileSize: fileSize, syncData: disk.SyncData, end: end{next: 1}}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasSuffix(name, disk.TempSuffix) {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return nil, err
			}
		} else if first, err := strconv.ParseUint(strings.TrimSuffix(name, fileSuffix), 10, 64); err == nil && name == fileName(first) {
			l.firsts = append(l.firsts, first)
		}
	}
	if len(l.firsts) > 0 {
		if err := l.repair(); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// Create makes an empty log in dir whose first entry will have the given offset.
func Create(dir string, first uint64) error {
	return (&files{dir: dir, end: end{next: first}}).roll()
}

func fileName(first uint64) string { return fmt.Sprintf("%020d%s", first, fileSuffix) }

func (l *files) path(first uint64) string { return filepath.Join(l.dir, fileName(first)) }

func (l *files) last() uint64 { return l.firsts[len(l.firsts)-1] }

func (l *files) scan(first uint64, fn func(uint64, []byte) error) (e end, clean bool, err error) {
	data, err := os.ReadFile(l.path(first))
	if err != nil {
		return e, false, err
	}
	return scan(l.path(first), data, first, fn)
}

// repair finds the end of the last file. If the file is not clean it is cut there and synced: a killed process can
// leave a whole record that has not reached the disk, and nobody may see it until it has.
func (l *files) repair() error {
	e, clean, err := l.scan(l.last(), func(uint64, []byte) error { return nil })
	if l.end = e; err != nil || clean {
		return err
	}
	f, err := os.OpenFile(l.path(l.last()), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(l.cut(f), f.Close(), disk.SyncDir(l.dir))
}

// cut durably removes whatever follows the last sound record.
func (l *files) cut(f *os.File) error {
	if err := f.Truncate(l.end.size); err != nil {
		return err
	}
	if err := l.syncData(f); err != nil {
		return err
	}
	l.mark(f)
	return nil
}

// mark notes that all records are synced, so that later damage to the last one is not taken for a tear. The next
// record overwrites the mark. Losing it loses no data, so it is not synced and may fail.
func (l *files) mark(f *os.File) { _, _ = f.WriteAt(l.end.salt.mark(l.end.next), l.end.size) }

// roll starts a new file.
func (l *files) roll() error {
	l.rolling = true
	if err := disk.MakeDir(l.dir); err != nil {
		return err
	}
	e := end{salt: salt(rand.Uint32()), next: l.end.next, size: fileHeaderSize}
	temp, err := disk.WriteTemp(l.dir, func(w io.Writer) error {
		_, err := w.Write(fileHeader(e.next, e.salt))
		return err
	})
	if err != nil {
		return err
	}
	if err := os.Rename(temp, l.path(e.next)); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	if err := disk.SyncDir(l.dir); err != nil {
		return err
	}
	l.firsts, l.end, l.rolling = append(l.firsts, e.next), e, false
	return nil
}

func (l *files) Append(ctx context.Context, entry []byte) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := checkAppend(ctx, l.refusal, entry); err != nil {
		return 0, err
	}
	if len(l.firsts) == 0 || l.rolling || l.end.size >= l.fileSize {
		if err := l.roll(); err != nil {
			return 0, err
		}
	}
	f, err := os.OpenFile(l.path(l.last()), os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }() // The sync decides the outcome.

	if _, err = f.WriteAt(l.end.salt.recordHeader(l.end.next, entry), l.end.size); err == nil {
		_, err = f.WriteAt(entry, l.end.size+recordHeaderSize)
	}
	if err != nil {
		// A full disk, most likely. With the partial record gone, a later append can succeed.
		if cutErr := l.cut(f); cutErr != nil {
			l.refusal = broken(errors.Join(err, cutErr))
			return 0, l.refusal
		}
		return 0, err
	}
	if err := l.syncData(f); err != nil {
		// The system may now take the pages for written, so no later sync proves anything. Cutting the record keeps a
		// restart from building on bytes that are only in the cache.
		l.refusal = broken(errors.Join(err, f.Truncate(l.end.size)))
		return 0, l.refusal
	}
	l.end.next++
	l.end.size += recordHeaderSize + int64(len(entry))
	l.mark(f)
	return l.end.next - 1, nil
}

func (l *files) Read(ctx context.Context, from uint64, fn func(uint64, []byte) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	bounds := append(l.firsts[:len(l.firsts):len(l.firsts)], l.end.next)
	if err := checkRange(l.dir, from, bounds[0], l.end.next); err != nil {
		return err
	}
	for i, first := range l.firsts {
		next := bounds[i+1]
		if next <= from {
			continue
		}
		e, _, err := l.scan(first, func(offset uint64, entry []byte) error {
			if err := ctx.Err(); err != nil || offset < from || offset >= next {
				return err
			}
			return fn(offset, entry)
		})
		if err != nil {
			return err
		}
		if e.next < next {
			return damaged(l.path(first), e)
		}
	}
	return nil
}

func (l *files) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rolling = l.rolling || l.end.size > fileHeaderSize
}

// Trim removes files without holding up appends.
func (l *files) Trim(_ context.Context, before uint64) error {
	l.trimming.Lock()
	defer l.trimming.Unlock()
	if err := l.drop(before); err != nil || len(l.dropped) == 0 {
		return err
	}
	for ; len(l.dropped) > 0; l.dropped = l.dropped[1:] {
		if err := os.Remove(l.path(l.dropped[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return disk.SyncDir(l.dir) // What was erased must not come back.
}

func (l *files) Trimmable(before uint64) bool {
	l.trimming.Lock()
	defer l.trimming.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.dropped) > 0 || len(l.firsts) > 1 && l.firsts[1] <= before || l.spent(before)
}

// spent reports whether the last file has entries, and all of them are before an offset. The caller holds l.mu.
func (l *files) spent(before uint64) bool { return before >= l.end.next && l.end.size > fileHeaderSize }

func (l *files) drop(before uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusal != nil {
		return l.refusal
	}
	// The last file is never removed, since its name keeps the count. An empty one can take its place.
	if l.spent(before) {
		if err := l.roll(); err != nil {
			return err
		}
	}
	for len(l.firsts) > 1 && l.firsts[1] <= before {
		l.dropped, l.firsts = append(l.dropped, l.firsts[0]), l.firsts[1:]
	}
	return nil
}

func (l *files) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusal = errClosed
	return nil
}
