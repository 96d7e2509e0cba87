package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"gocloud.dev/blob"
	"golang.org/x/term"

	"github.com/basalt-db/basalt/internal/bucket/cloud"
	"github.com/basalt-db/basalt/internal/ingest/format"
)

const (
	stdinName = "-"
	wildcards = "*?[{"
)

// input is one file to load.
type input struct {
	name string
	size int64 // Negative for a stream, which may be different the next time.
	open func(context.Context) (io.ReadCloser, error)
}

// findInputs lists what the arguments name, so that a mistyped one is found before anything is changed.
func findInputs(ctx context.Context, args []string, anyName bool) (inputs []input, err error) {
	if len(args) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return nil, errors.New("name a file to load, or - for standard input")
		}
		args = []string{stdinName}
	}
	for _, arg := range args {
		f := finder{anyName: anyName}
		if arg == stdinName {
			f.found = []input{{"standard input", -1, func(context.Context) (io.ReadCloser, error) { return io.NopCloser(os.Stdin), nil }}}
		} else if strings.Contains(arg, "://") {
			err = f.inBucket(ctx, arg)
		} else {
			err = f.onDisk(arg)
		}
		if err != nil {
			return nil, err
		} else if len(f.found) == 0 {
			return nil, fmt.Errorf("%s: there is no file to load", arg)
		}
		inputs = append(inputs, f.found...)
	}
	return inputs, nil
}

// finder gathers the files of one argument, in order of name.
type finder struct {
	anyName bool // The format is given, so a file in a folder needs no extension.
	found   []input
}

// wanted reports whether to load a file at some path within a folder. What Spark and its kin leave beside data, and
// hidden files, have names that start with an underscore or a dot.
func (f *finder) wanted(within, shown string) bool {
	if slices.ContainsFunc(strings.Split(within, "/"), func(part string) bool { return strings.IndexAny(part, "._") == 0 }) {
		return false
	} else if !f.anyName && format.Named(within) == "" {
		warnf("%s: passed over, as its extension is no format's; name it, or give --format", shown)
		return false
	}
	return true
}

func (f *finder) addFile(path string, info fs.FileInfo) {
	size := info.Size()
	if !info.Mode().IsRegular() {
		size = -1
	}
	f.found = append(f.found, input{path, size, func(context.Context) (io.ReadCloser, error) { return os.Open(path) }})
}

func (f *finder) onDisk(arg string) error {
	info, err := os.Stat(arg)
	pattern, folder := filepath.ToSlash(arg), ""
	switch {
	case err == nil && !info.IsDir():
		f.addFile(arg, info)
		return nil
	case err == nil:
		folder, pattern = arg, "**"
	case strings.ContainsAny(arg, wildcards):
		folder, pattern = doublestar.SplitPattern(pattern)
	default:
		return err
	}
	names, err := doublestar.Glob(os.DirFS(folder), pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return fmt.Errorf("%s: %w", arg, err)
	}
	slices.Sort(names)
	for _, name := range names {
		path := filepath.Join(folder, name)
		if folder == arg && !f.wanted(name, path) {
			continue
		} else if info, err := os.Stat(path); err != nil {
			return err
		} else if info.Mode().IsRegular() {
			f.addFile(path, info)
		}
	}
	return nil
}

// inBucket finds an object, a folder of them or a pattern, with the credentials that the provider's own tools use.
func (f *finder) inBucket(ctx context.Context, arg string) error {
	store, key, err := cloud.Connect(ctx, arg) // It is used until the command ends.
	if err != nil {
		return err
	}
	scheme, rest, _ := strings.Cut(arg, "://")
	root := scheme + "://" + rest[:strings.IndexAny(rest+"/", "/?")] + "/"
	add := func(key string, size int64) {
		f.found = append(f.found, input{root + key, size, func(ctx context.Context) (io.ReadCloser, error) { return store.NewReader(ctx, key, nil) }})
	}
	prefix, wild := key, strings.IndexAny(key, wildcards)
	if wild >= 0 {
		prefix = key[:wild]
	} else if key != "" && !strings.HasSuffix(key, "/") {
		if attrs, err := store.Attributes(ctx, key); err == nil { // Otherwise the listing says what is wrong.
			add(key, attrs.Size)
			return nil
		}
		prefix += "/"
	}
	for objects := store.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", root+key, err)
		} else if strings.HasSuffix(object.Key, "/") {
			continue
		}
		if wild >= 0 && doublestar.MatchUnvalidated(key, object.Key) || wild < 0 && f.wanted(object.Key[len(prefix):], root+object.Key) {
			add(object.Key, object.Size)
		}
	}
}
