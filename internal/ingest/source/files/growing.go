package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/value"
)

// A local file that is being written gives up its complete records as they come. It stays pending meanwhile, so that once
// it has been left alone it is loaded like any other: that checks all its bytes, and takes a last row with no line ending.
const (
	// settle is how long a new file must be left alone, or for twice that not be, before it is read.
	settle = time.Second
	// patience is how long a file that has grown must be left alone to count as finished.
	patience = 10 * time.Second
	// restFactor is how many times as long as reading a growing file whole took must pass before that is done again.
	restFactor = 10
	// retryUnfit is the pause after a growing file could not be read at all.
	retryUnfit = time.Minute
	// remembered is how long a [growing] outlasts its file's last change.
	remembered = time.Hour

	headSize = 64 << 10
	edgeSize = 4 << 10
	// mostAppended is the most new bytes that load as one transaction.
	mostAppended = 16 << 20
)

// growing is what is known of a file that has lately been written.
type growing struct {
	since, seen time.Time // When it was first and last found changed. The first is zero once it has loaded to its end.
	rested      time.Time // From when it may be read whole again.
	loaded      *prefix
}

// A prefix is the complete records of a file, as far as is needed to load more without reading them again.
type prefix struct {
	whole       func([]byte) int // See [format.Boundary].
	size, lines int64
	hash        xxh3.Hasher
	head, edge  []byte         // Its first records, and its last bytes.
	replay      format.Options // How it was read.
}

func (p *prefix) extend(records []byte) {
	if p.size == int64(len(p.head)) && p.size < headSize/2 {
		first := records
		if len(first) > headSize {
			first = first[:cmp.Or(p.whole(first[:headSize]), len(first))]
		}
		p.head = append(p.head, first...)
	}
	p.edge = append(p.edge, records[max(0, len(records)-edgeSize):]...)
	p.edge = p.edge[max(0, len(p.edge)-edgeSize):]
	p.size, p.lines = p.size+int64(len(records)), p.lines+countLines(records)
	_, _ = p.hash.Write(records) // It cannot fail.
}

func countLines(text []byte) int64 { return int64(bytes.Count(text, []byte{'\n'})) }

// take loads what it can of an object that was listed at some time, and reports whether that was all of it.
func (w *watch) take(ctx context.Context, o Object, listed time.Time) (all bool, err error) {
	if o.info == nil {
		return true, w.load(ctx, o, o.version(), new(format.Ending))
	}
	age, g := listed.Sub(o.Modified), w.growing[o.Key]
	if age < 0 { // By another machine's clock.
		age = patience
	}
	if g == nil {
		g = new(growing)
	}
	if g.since, g.seen = cmp.Or(g.since, listed), listed; age < patience {
		w.growing[o.Key] = g
	}
	began := time.Now()
	if age < patience || g.loaded != nil && began.Before(g.rested) {
		if waits, err := w.follow(ctx, o, g, age < settle); waits || err != nil {
			return false, err
		}
	}
	if err := w.load(ctx, o, o.version(), new(format.Ending)); err != nil {
		return false, err
	}
	if g.since = (time.Time{}); g.loaded == nil {
		delete(w.growing, o.Key)
	}
	g.rest(began)
	return true, nil
}

func (g *growing) rest(began time.Time) { g.rested = time.Now().Add(restFactor * time.Since(began)) }

// follow loads the new complete records of a file that may still grow. It returns false if the file should load as it is.
func (w *watch) follow(ctx context.Context, o Object, g *growing, busy bool) (waits bool, err error) {
	o.growing = true
	before, err := w.content(ctx, o.file())
	if err != nil {
		return false, err
	}
	if p := g.loaded; p != nil && before == contentOf(p.size, &p.hash) {
		if done, err := w.loadAppended(ctx, o, p); done || err != nil {
			return true, err
		}
	}
	g.loaded = nil
	grace := 2 * settle
	if o.Size < before.Size { // It may be on its way to being what it was, and more.
		grace = patience
	}
	began := time.Now()
	if busy && began.Sub(g.since) < grace || (busy || before.Size > 0) && began.Before(g.rested) {
		return true, nil
	}
	known, _, err := w.known(ctx, o, o.version())
	if err != nil || known.Size == 0 && !busy {
		return false, err
	}
	p, err := w.measure(ctx, o)
	if err != nil || p == nil {
		return busy, err
	} else if p.size == 0 || p.size < known.Size {
		g.rest(began)
		return true, nil
	}
	var end format.Ending
	if err := w.load(ctx, o, version{passing + o.id(), o.file(), p.size}, &end); err != nil {
		return false, err
	}
	if g.rest(began); end.Replay.Format == "" {
		g.rested = g.rested.Add(retryUnfit)
	}
	g.loaded, p.replay = p, end.Replay
	return true, w.record(ctx, always)
}

// measure returns the complete records of a file, or nil if its format has no such thing.
func (w *watch) measure(ctx context.Context, o Object) (p *prefix, err error) {
	err = w.Read(ctx, w.store, o, func(in format.Input) error {
		r := bufio.NewReaderSize(in.Reader, headSize)
		head, _ := r.Peek(headSize) // Read reports a failure.
		whole := format.Boundary(ctx, o.Key, head, w.env.Format)
		if whole == nil {
			return nil
		}
		runs := bufio.NewScanner(r)
		runs.Buffer(make([]byte, 4*headSize), document.MaxSize)
		runs.Split(func(text []byte, _ bool) (int, []byte, error) {
			if n := whole(text); n > 0 {
				return n, text[:n], ctx.Err()
			}
			return 0, nil, nil
		})
		for p = (&prefix{whole: whole, hash: *xxh3.New()}); runs.Scan(); {
			p.extend(runs.Bytes())
		}
		return ctx.Err() // A record that is too long waits for the file's end, and is refused then.
	})
	return p, err
}

// loadAppended loads the complete records after a prefix, which it extends. It reads them as if they followed the file's
// first records, and returns false if the file does not seem to have the prefix or they would be read in another way.
func (w *watch) loadAppended(ctx context.Context, o Object, p *prefix) (done bool, err error) {
	if o.Size < p.size || o.Size-p.size > mostAppended {
		return false, nil
	}
	head, tail := make([]byte, len(p.head)), make([]byte, int64(len(p.edge))+o.Size-p.size)
	err = w.Read(ctx, w.store, o, func(in format.Input) error {
		_, first := in.At.ReadAt(head, 0)
		_, second := in.At.ReadAt(tail, o.Size-int64(len(tail)))
		return cmp.Or(first, second)
	})
	tail, same := bytes.CutPrefix(tail, p.edge)
	if errors.Is(err, io.EOF) {
		return false, errChanged
	} else if err != nil || !same || !bytes.Equal(head, p.head) {
		return false, err
	} else if tail = tail[:p.whole(tail)]; len(tail) == 0 {
		return true, nil
	}
	input := func(text []byte) format.Input {
		return format.Input{Name: o.Key, At: bytes.NewReader(text), Size: int64(len(text)), TempDir: w.env.TempDir}
	}
	in := input(slices.Concat(head, tail))
	in.Earlier = new(input(head))
	r, err := format.Open(ctx, in, w.env.Format)
	if err != nil {
		return false, ctx.Err()
	}
	defer r.Close()
	if !reflect.DeepEqual(r.Replay, p.replay) {
		return false, nil
	}
	type numbered struct {
		doc  value.Value
		line int64
	}
	var good []numbered
	var bad []format.Refusal
	skipped := p.lines - countLines(head)
	for err == nil {
		var chunk format.Chunk
		if chunk, err = r.Next(); err == nil {
			err = chunk.Values(func(doc value.Value, line int64) error {
				good = append(good, numbered{doc, line + skipped})
				return nil
			}, func(r format.Refusal) {
				r.Line += skipped
				bad = append(bad, r)
			})
		}
	}
	if !errors.Is(err, io.EOF) {
		return false, ctx.Err()
	}
	for _, d := range good {
		if err := w.writer.Add(source.At{Part: o.Key, Offset: d.line}, source.Record{Op: source.Put, Doc: d.doc}); err != nil {
			return false, err
		}
	}
	w.writer.RefuseAll(source.RejectedOf(o.Key, bad, r.Replay))
	p.extend(tail)
	return true, w.remember(ctx, version{passing, o.file(), p.size}, contentOf(p.size, &p.hash))
}
