package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/disk"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

type folderSettings struct {
	Path     string `json:"path"`
	Pattern  string `json:"pattern"`
	Settings struct {
		Every source.Duration `json:"folder_scan_frequency"`
	} `json:"settings"`
}

func init() {
	source.Register(source.Kind[struct{}, folderSettings]{Name: "folder", Anonymous: true, Open: openFolder})
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// openFolder takes a path that is absolute, or relative to the first root. Keys are relative to the root.
func openFolder(env source.Env, _ struct{}, s folderSettings) (source.Source, error) {
	if len(env.FileRoots) == 0 {
		return nil, fault.New(fault.Forbidden, "the server uses local files only under folders named by --file-root, and has none")
	} else if s.Path == "" {
		return nil, fault.New(fault.Invalid, "a folder source needs a path")
	}
	for _, root := range env.FileRoots {
		root, err := filepath.Abs(root)
		inside := filepath.Clean(s.Path)
		if err == nil && filepath.IsAbs(inside) {
			inside, err = filepath.Rel(root, inside)
		}
		if err != nil || !filepath.IsLocal(inside) {
			continue
		}
		prefix, pattern := strings.TrimPrefix(filepath.ToSlash(inside)+"/", "./"), ""
		if s.Pattern != "" {
			prefix, pattern = "", escapeGlob.Replace(prefix)+s.Pattern
		}
		return newPlace(env, prefix, pattern, cmp.Or(s.Settings.Every, source.Duration(time.Second)), func(context.Context) (Store, error) {
			opened, err := os.OpenRoot(root)
			data, _ := os.Stat(env.DataDir) // Nil is the same as no file.
			return &folder{opened, data}, err
		})
	}
	return nil, fault.New(fault.Forbidden, "%.200q is not under a folder named by --file-root", s.Path)
}

// A folder is a root that no name or link can lead out of.
type folder struct {
	*os.Root
	data fs.FileInfo // Of the database's own folder.
}

// guard refuses a name that leads into the database's own folder.
func (f *folder) guard(name string) error {
	for at := filepath.Join(f.Name(), name); ; at = filepath.Dir(at) {
		if resolved, err := filepath.EvalSymlinks(at); err == nil {
			at = resolved
		}
		if info, err := os.Stat(at); err == nil && f.data != nil && os.SameFile(info, f.data) {
			return fault.New(fault.Forbidden, "%.200q is in the database's own folder", name)
		} else if at == filepath.Dir(at) {
			return nil
		}
	}
}

func (f *folder) List(ctx context.Context, prefix string, each func(Object) error) error {
	start := path.Dir(prefix + "x")
	if err := f.guard(start); err != nil {
		return err
	}
	return fs.WalkDir(f.FS(), start, func(name string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(ctx.Err(), err); err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				return err
			} else if name == start {
				return fault.New(fault.NotFound, "there is no file or folder %.200q", name)
			}
			return nil
		}
		info, err := f.Stat(name) // It fails for a link that leads out.
		switch {
		case entry.IsDir() && name != start && (!strings.HasPrefix(name, prefix) || err == nil && f.data != nil && os.SameFile(info, f.data)):
			return fs.SkipDir
		case err != nil || !info.Mode().IsRegular() || name != start && !strings.HasPrefix(name, prefix):
			return nil
		case entry.Type()&fs.ModeSymlink != 0 && f.guard(name) != nil:
			return nil
		}
		return each(Object{Key: name, Size: info.Size(), Modified: info.ModTime(), info: info})
	})
}

func (f *folder) Open(_ context.Context, o Object) (io.ReadCloser, error) {
	if err := f.guard(o.Key); err != nil {
		return nil, err
	}
	file, err := f.Root.Open(o.Key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	grown := err == nil && o.growing && info.Size() >= o.Size && os.SameFile(info, o.info)
	if err != nil || !grown && (info.Size() != o.Size || !info.ModTime().Equal(o.Modified)) {
		return nil, errors.Join(cmp.Or(err, error(errChanged)), file.Close())
	}
	return file, nil
}

func (f *folder) Create(_ context.Context, key string, overwrite bool) (io.Writer, func(bool) error, error) {
	if err := f.guard(key); err != nil {
		return nil, nil, err
	}
	if err := f.MkdirAll(path.Dir(key), 0o750); err != nil {
		return nil, nil, err
	}
	temp := path.Join(path.Dir(key), "."+rand.Text()+disk.TempSuffix)
	file, err := f.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	return file, func(keep bool) error {
		defer f.Remove(temp) //nolint:errcheck // It is gone if it was renamed.
		if err := errors.Join(file.Sync(), file.Close()); err != nil || !keep {
			return err
		}
		place := f.Link
		if overwrite {
			place = f.Rename
		}
		if err := place(temp, key); errors.Is(err, fs.ErrExist) {
			return exists(key)
		} else if err != nil {
			return err
		}
		return disk.SyncDir(filepath.Join(f.Name(), path.Dir(key)))
	}, err
}

func exists(key string) error {
	return fault.New(fault.Exists, "%.200q exists already; give OVERWRITE = TRUE to replace it", key)
}
