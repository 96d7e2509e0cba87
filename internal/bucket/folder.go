package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/basalt-db/basalt/internal/disk"
)

// staging is the subfolder where files are written before they get their names.
const staging = ".staging"

type folder struct {
	root string
	mu   sync.Mutex // Keeps Delete from removing a subfolder that Create is about to use.
}

// OpenFolder returns the bucket in dir, creating it if need be and removing files that a crash left half written. The
// caller must make sure that no other process is writing to it.
func OpenFolder(dir string) (Bucket, error) {
	b := &folder{root: dir}
	if err := os.RemoveAll(b.path(staging)); err != nil {
		return nil, err
	}
	if err := disk.MakeDir(b.path(staging)); err != nil {
		return nil, err
	}
	return b, nil
}

// ReadFolder returns the bucket in dir for reading only, and changes nothing there.
func ReadFolder(dir string) Bucket { return &folder{root: dir} }

func (b *folder) path(name string) string { return filepath.Join(b.root, filepath.FromSlash(name)) }

func (b *folder) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	if err := errors.Join(checkName(name), ctx.Err()); err != nil {
		return err
	}
	temp, err := disk.WriteTemp(b.path(staging), write)
	if err != nil {
		return err
	}
	dir := b.path(path.Dir(name))
	b.mu.Lock()
	if err = disk.MakeDir(dir); err == nil {
		err = os.Rename(temp, b.path(name))
	}
	b.mu.Unlock()
	if err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return disk.SyncDir(dir)
}

func (b *folder) Open(_ context.Context, name string) (File, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	f, err := os.Open(b.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notFound(b.path(name))
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // Only read, and the mapping outlives it.
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 { // Nothing can be mapped.
		return &mapping{}, nil
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", f.Name(), err)
	}
	return &mapping{data}, nil
}

func (b *folder) List(_ context.Context, prefix string) ([]string, error) {
	if err := checkName(prefix + "x"); err != nil {
		return nil, err
	}
	var names []string
	err := fs.WalkDir(os.DirFS(b.root), path.Dir(prefix+"x"), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case name == staging:
			return fs.SkipDir
		case !entry.IsDir() && strings.HasPrefix(name, prefix) && checkName(name) == nil:
			names = append(names, name)
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

func (b *folder) Delete(_ context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := os.Remove(b.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// Subfolders go with their last file; removing one that is not empty fails.
	for dir := path.Dir(name); dir != "." && unix.Rmdir(b.path(dir)) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}

// mapping is a file mapped into memory.
type mapping struct{ data []byte }

func (m *mapping) Bytes() []byte { return m.data }

func (m *mapping) Fetch(_, _ int64) error { return nil }

func (m *mapping) Close() error {
	data := m.data
	if m.data = nil; data == nil {
		return nil
	}
	return unix.Munmap(data)
}
