package files

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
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

func (o *Object) version() version { return version{o.id(), o.file(), o.Size} }

// passing starts the id of a version that is not all of an object, and so does not enter the ledger.
const passing = "+"

// content describes the start of an object, which has been loaded.
type content struct {
	Size       int64
	Hash       xxh3.Uint128
	Unfinished *format.Unfinished `json:",omitzero"`
	Retracted  bool               `json:",omitzero"` // It had an unfinished record, which has been taken back.
}

func contentOf(size int64, hash *xxh3.Hasher) content {
	return content{Size: size, Hash: hash.Sum128()}
}

func (c content) position() string {
	text, _ := json.Marshal(c) // Numbers and an id cannot fail.
	return loaded + string(text)
}

// content returns what was last loaded of a file, which may be nothing.
func (w *watch) content(ctx context.Context, file string) (c content, err error) {
	text, err := w.feed.Ledger().Get(ctx, file)
	if err != nil || text == "" {
		return c, err
	}
	err = json.Unmarshal([]byte(text), &c)
	return c, err
}

// remember ends the writer's transaction, which leaves a version loaded, and tells the ledger.
func (w *watch) remember(ctx context.Context, v version, c content) error {
	if err := w.writer.Commit(source.Mark{Positions: map[string]string{v.String(): c.position()}}); err != nil {
		return err
	} else if err := w.writer.Flush(); err != nil {
		return err
	}
	return w.record(ctx, always)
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
func (w *watch) load(ctx context.Context, o Object, now version, end *format.Ending) error {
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
	read, err := w.loadVersion(ctx, o, now, end)
	position := read.position()
	if unloadable(err) {
		*end = format.Ending{}
		position, err = loaded, w.writer.Refuse(source.At{Part: o.Key}, nil, fmt.Errorf("the rest of the file was left out: %w", err))
	}
	if err != nil {
		return err
	}
	mark.Positions[now.String()] = position
	if err := w.writer.Commit(mark); err != nil || !strings.HasPrefix(now.id, passing) && end.Rows == nil {
		return err
	}
	return w.writer.Flush()
}

// finish ends an interrupted load of an object that has changed since, if it has only grown.
func (w *watch) finish(ctx context.Context, o Object, v version) error {
	read, err := w.loadVersion(ctx, o, v, new(format.Ending))
	if unloadable(err) { // It does not start as it did.
		return nil
	} else if err != nil {
		return err
	}
	return w.remember(ctx, v, read)
}

// loadVersion loads as much of an object as a version has, less what was loaded before, and returns its [content].
func (w *watch) loadVersion(ctx context.Context, o Object, v version, end *format.Ending) (content, error) {
	known, edge, err := w.known(ctx, o, v)
	if err != nil {
		return content{}, err
	}
	if u := known.Unfinished; u != nil && v.size > known.Size && (u.Refused > 0 || !strings.ContainsAny(edge, "\r\n")) {
		known.Unfinished, known.Retracted = nil, true
		if err := w.writer.Retract(o.Key, u); err != nil {
			return content{}, err
		} else if err := w.remember(ctx, version{passing, v.file, known.Size}, known); err != nil {
			return content{}, err
		}
	}
	end.Scope = w.feed.ID() + " " + o.Key
	hash := xxh3.New()
	var report ingest.Report
	load := func(earlier *format.Input) error {
		return w.Read(ctx, w.store, o, func(in format.Input) error {
			in = start(in, v.size)
			in.Reader, in.Earlier, in.Ending = io.TeeReader(in.Reader, hash), earlier, end
			in.Continued, in.Redo = !strings.ContainsAny(edge, "\r\n\x00"), known.Retracted
			var err error
			if report, err = w.feed.Load(v.String(), in, w.env.Format); err == nil {
				_, err = io.Copy(io.Discard, in.Reader) // A format may have read by seeking.
			}
			return err
		})
	}
	if known.Size == 0 {
		err = load(nil)
	} else {
		err = w.Read(ctx, w.store, o, func(in format.Input) error { return load(new(start(in, known.Size))) })
	}
	read := contentOf(v.size, hash)
	read.Unfinished = end.Unfinished
	if u := known.Unfinished; u != nil && end.Unfinished != nil && u.First == end.Unfinished.First { // It has loaded already.
		read.Unfinished, end.Rows = u, nil
	}
	if err == nil && end.Rows != nil {
		err = w.writer.Venture(o.Key, end, known.Size > 0 && known.Unfinished == nil)
	}
	if err == nil {
		err = w.writer.Loaded(o.Key, report)
	}
	return read, err
}

// known returns what was last loaded under an object's key if the object starts with that, and the byte on either side of
// its end.
func (w *watch) known(ctx context.Context, o Object, v version) (_ content, _ string, err error) {
	before, err := w.content(ctx, v.file)
	if err != nil || before.Size == 0 || before.Size > v.size {
		return content{}, "", err
	}
	hash, edge := xxh3.New(), []byte{'\n', '\n'}
	err = w.Read(ctx, w.store, o, func(in format.Input) error {
		_, err := io.CopyN(hash, in.Reader, before.Size-1)
		_, failure := io.ReadFull(in.Reader, edge[:min(2, v.size-before.Size+1)])
		_, _ = hash.Write(edge[:1]) // It cannot fail.
		return cmp.Or(err, failure)
	})
	if err != nil || hash.Sum128() != before.Hash {
		return content{}, "", err
	}
	return before, string(edge), nil
}
