package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

// A version is an object as it once was. Its text names the position of its load.
type version struct {
	id, file string
	size     int64
}

func (v version) String() string { return fmt.Sprint(v.id, " ", v.file, " ", v.size) }

func parseVersion(name string) (v version) {
	_, _ = fmt.Sscan(name, &v.id, &v.file, &v.size) // String wrote it.
	return v
}

// content describes the start of an object.
func content(size int64, hash *xxh3.Hasher) string {
	return fmt.Sprintf("%d %x", size, hash.Sum128().Bytes())
}

func start(in format.Input, size int64) format.Input {
	in.Reader, in.Size = io.LimitReader(in.Reader, size), size
	return in
}

func unloadable(err error) bool {
	kind := fault.KindOf(err)
	return kind == fault.Invalid || kind == fault.Unsupported || kind == fault.TooLarge
}

// load loads what is new in one object, from where it had got to. One that is not a readable file is kept as a bad record.
func (w *watch) load(ctx context.Context, o Object) error {
	now := version{o.id(), o.file(), o.Size}
	mark := source.Mark{Positions: map[string]string{}}
	for name, position := range w.feed.Positions() {
		if v := parseVersion(name); v.file == now.file && v != now && !strings.HasPrefix(position, loaded) {
			if mark.Positions[name] = ""; v.size <= o.Size {
				if err := w.finish(ctx, o, v); err != nil {
					return err
				}
			}
		}
	}
	read, err := w.loadVersion(ctx, o, now)
	if unloadable(err) {
		read, err = "", w.writer.Refuse(source.At{Part: o.Key}, nil, fmt.Errorf("the rest of the file was left out: %w", err))
	}
	if err != nil {
		return err
	}
	mark.Positions[now.String()] = loaded + read
	return w.writer.Commit(mark)
}

// finish ends an interrupted load of an object that has changed since, if it has only grown.
func (w *watch) finish(ctx context.Context, o Object, v version) error {
	read, err := w.loadVersion(ctx, o, v)
	if unloadable(err) { // It does not start as it did.
		return nil
	} else if err != nil {
		return err
	} else if err := w.writer.Commit(source.Mark{Positions: map[string]string{v.String(): loaded + read}}); err != nil {
		return err
	}
	return w.record(ctx, always)
}

// loadVersion loads as much of an object as a version has, less what was loaded before, and returns its [content].
func (w *watch) loadVersion(ctx context.Context, o Object, v version) (string, error) {
	known, continued, err := w.known(ctx, o, v)
	if err != nil {
		return "", err
	}
	hash := xxh3.New()
	load := func(earlier *format.Input) error {
		return w.Read(ctx, w.store, o, func(in format.Input) error {
			in = start(in, v.size)
			in.Reader, in.Earlier, in.Continued = io.TeeReader(in.Reader, hash), earlier, continued
			report, err := w.feed.Load(v.String(), in, w.env.Format)
			if err == nil {
				_, err = io.Copy(io.Discard, in.Reader) // A format may have read by seeking.
			}
			if err == nil {
				w.writer.Loaded(o.Key, report)
			}
			return err
		})
	}
	if known == 0 {
		err = load(nil)
	} else {
		err = w.Read(ctx, w.store, o, func(in format.Input) error { return load(new(start(in, known))) })
	}
	return content(v.size, hash), err
}

// known returns the size of what was last loaded under an object's key if the object starts with that, and whether its
// last line goes on.
func (w *watch) known(ctx context.Context, o Object, v version) (size int64, continued bool, err error) {
	before, err := w.feed.Ledger().Get(ctx, v.file)
	if _, none := fmt.Sscan(before, &size); err != nil || none != nil || size > v.size {
		return 0, false, err
	}
	hash, edge := xxh3.New(), []byte{'\n', '\n'}
	err = w.Read(ctx, w.store, o, func(in format.Input) error {
		_, err := io.CopyN(hash, in.Reader, size-1)
		_, failure := io.ReadFull(in.Reader, edge[:min(2, v.size-size+1)])
		_, _ = hash.Write(edge[:1]) // It cannot fail.
		return cmp.Or(err, failure)
	})
	if err != nil || content(size, hash) != before {
		return 0, false, err
	}
	return size, !strings.ContainsAny(string(edge), "\r\n\x00"), nil
}
