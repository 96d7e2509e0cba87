// Package files is the sources that watch a bucket or a local folder, and the way to those places for COPY.
//
// An object is known by its key and version. While it loads, its progress is a position, stored with its rows. When it
// has loaded, that position says so until the ledger does. So a crash at any point neither repeats nor loses a row, and
// a commit carries the same few bytes however many objects there have been. The ledger also has the size and hash of
// what was last loaded under each key, by which an object that has only grown is known.
package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

const (
	defaultScan = 10 * time.Second
	// ledgerBatch is how many loaded objects wait in positions for one write to the ledger.
	ledgerBatch = 32
	// mostPending is how many new objects one scan takes.
	mostPending = 100_000
	// loaded starts the position of an object that is done. Its [content] follows, unless it could not be read.
	loaded = "loaded "
)

// An Object is one version of a file.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
	Digest   []byte // Of its content, if the store tells.

	info    fs.FileInfo // Of a local file.
	growing bool        // It may be read, up to Size, though more has been added.
}

// id is the same for the same content under the same key, where the store has a digest.
func (o *Object) id() string {
	version := string(o.Digest)
	if version == "" {
		version = o.Modified.UTC().Format(time.RFC3339Nano)
	}
	return digest(fmt.Sprintf("%q %d %s", o.Key, o.Size, version))
}

// file stands for the key in the ledger.
func (o *Object) file() string { return digest(o.Key) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// errChanged says that an object is no longer as it was listed.
var errChanged = fault.New(fault.Unavailable, "the file changed while it was being read")

// A Store is a bucket or a folder.
type Store interface {
	// List passes each object whose key has a prefix to each, until that fails.
	List(ctx context.Context, prefix string, each func(Object) error) error
	Open(ctx context.Context, o Object) (io.ReadCloser, error)
	// Create starts an object, which appears whole when finish is told to keep it, or not at all.
	Create(ctx context.Context, key string, overwrite bool) (w io.Writer, finish func(keep bool) error, err error)
	Close() error
}

// A Place is some objects of a store. It is a [source.Source].
type Place struct {
	Connect func(ctx context.Context) (Store, error)
	Prefix  string
	Pattern string // If set, a glob that whole keys must match.

	env   source.Env
	every time.Duration
}

func newPlace(env source.Env, prefix, pattern string, every source.Duration, connect func(context.Context) (Store, error)) (*Place, error) {
	p := &Place{Connect: connect, Prefix: prefix, Pattern: pattern, env: env, every: cmp.Or(time.Duration(every), defaultScan)}
	switch {
	case p.every < time.Second:
		return nil, fault.New(fault.Invalid, "the scan frequency must be at least PT1S")
	case pattern != "" && prefix != "":
		return nil, fault.New(fault.Invalid, "give a prefix or a pattern, not both")
	case !doublestar.ValidatePattern(pattern):
		return nil, fault.New(fault.Invalid, "the pattern %.100q is not a valid glob", pattern)
	case pattern != "":
		p.Prefix = pattern[:strings.IndexAny(pattern+"*", `*?[{\`)]
	}
	return p, nil
}

// Each passes on the place's objects. It leaves out empty ones, and what writers keep beside their output: names below
// the prefix's folder that start with a dot or an underscore, or end in .tmp, .part or .crc.
func (p *Place) Each(ctx context.Context, store Store, each func(Object) error) error {
	return store.List(ctx, p.Prefix, func(o Object) error {
		below := "/" + o.Key[min(len(o.Key), strings.LastIndexByte(p.Prefix, '/')+1):]
		hidden := strings.Contains(below, "/.") || strings.Contains(below, "/_") ||
			slices.ContainsFunc([]string{".tmp", ".part", ".crc", "/"}, func(end string) bool { return strings.HasSuffix(below, end) })
		if o.Size == 0 || hidden && o.Key != strings.TrimSuffix(p.Prefix, "/") || p.Pattern != "" && !doublestar.MatchUnvalidated(p.Pattern, o.Key) {
			return nil
		}
		return each(o)
	})
}

// Read passes an object to load. If the store fails, so does Read, with that error rather than load's.
func (p *Place) Read(ctx context.Context, store Store, o Object, load func(format.Input) error) error {
	body, err := store.Open(ctx, o)
	if err != nil {
		return unreadable(o, err)
	}
	defer body.Close() //nolint:errcheck // It is only read.
	r := &watched{r: io.LimitReader(body, o.Size), left: o.Size}
	in := format.Input{Name: o.Key, Reader: r, TempDir: p.env.TempDir}
	if at, ok := body.(io.ReaderAt); ok {
		in.At, in.Size = at, o.Size
	}
	if err = load(in); r.err != nil {
		return unreadable(o, r.err)
	}
	return err
}

func unreadable(o Object, err error) error {
	return fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "reading %s", o.Key), err)
}

// watched tells a store's failures from faults in what it holds.
type watched struct {
	r    io.Reader
	left int64
	err  error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	if w.left -= int64(n); err == io.EOF && w.left > 0 { //nolint:errorlint // Readers return it bare.
		err = io.ErrUnexpectedEOF
	}
	if err != nil && err != io.EOF { //nolint:errorlint // Likewise.
		w.err = err
	}
	return n, err
}

// Check implements [source.Source].
func (p *Place) Check(ctx context.Context) error {
	store, err := p.Connect(ctx)
	if err != nil {
		return err
	}
	defer store.Close() //nolint:errcheck // Nothing was written.
	enough := errors.New("enough")
	err = p.Each(ctx, store, func(o Object) error {
		return cmp.Or(p.Read(ctx, store, o, func(format.Input) error { return nil }), enough)
	})
	if err != nil && !errors.Is(err, enough) && !errors.Is(err, errChanged) {
		return fault.New(fault.Invalid, "the files cannot be listed and read; check the name, region and credentials: %v", err)
	}
	return nil
}

// MayResync implements [source.Resyncer].
func (p *Place) MayResync() error {
	return fault.New(fault.Unsupported, "a source of files has no position that can expire; to load them all again, make a new source")
}

// progress is what the REST API reports of a bucket.
type progress struct {
	Objects       int64 `json:"object_count_total"`
	LoadedObjects int64 `json:"object_count_downloaded"`
	Bytes         int64 `json:"object_bytes_total"`
	LoadedBytes   int64 `json:"object_bytes_downloaded"`
}

// A watch is one call of Run.
type watch struct {
	*Place
	store   Store
	feed    *source.Feed
	writer  *source.Writer
	growing map[string]*growing // By key.
	progress
}

// Run implements [source.Source].
func (p *Place) Run(ctx context.Context, feed *source.Feed) error {
	store, err := p.Connect(ctx)
	if err != nil {
		return err
	}
	defer store.Close() //nolint:errcheck // Nothing was written.
	w := &watch{Place: p, store: store, feed: feed, writer: feed.Writer(), growing: map[string]*growing{}}
	for {
		pause, err := w.scan(ctx)
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// record moves the loaded objects from the positions to the ledger. It also forgets the progress of all other objects
// but those for whose file keep is true.
func (w *watch) record(ctx context.Context, keep func(file string) bool) error {
	if len(w.feed.Positions()) == 0 {
		return nil
	}
	if err := w.writer.Flush(); err != nil {
		return err
	}
	var done []string
	forget, contents := map[string]string{}, map[string]string{}
	for name, position := range w.feed.Positions() {
		v := parseVersion(name)
		content, isLoaded := strings.CutPrefix(position, loaded)
		if isLoaded && !strings.HasPrefix(v.id, passing) {
			done = append(done, v.id)
		}
		if isLoaded && content != "" {
			contents[v.file] = content
		}
		if isLoaded || !keep(v.file) {
			forget[name] = ""
		}
	}
	if len(contents) > 0 {
		if err := w.feed.Ledger().Put(ctx, contents); err != nil {
			return err
		}
	}
	if len(done) > 0 {
		if err := w.feed.Ledger().Add(ctx, done); err != nil {
			return err
		}
	}
	return cmp.Or(w.writer.Commit(source.Mark{Positions: forget}), w.writer.Flush())
}

func always(string) bool { return true }

// pending lists the objects that are not in the ledger, oldest first, so that of two versions of a document the newer wins.
func (w *watch) pending(ctx context.Context) (pending []Object, err error) {
	w.progress = progress{}
	var page []Object
	sift := func() error {
		ids := make([]string, len(page))
		for i := range page {
			ids[i] = page[i].id()
		}
		has, err := w.feed.Ledger().Has(ctx, ids)
		for i, o := range page {
			if w.Objects, w.Bytes = w.Objects+1, w.Bytes+o.Size; err == nil && has[i] {
				w.LoadedObjects, w.LoadedBytes = w.LoadedObjects+1, w.LoadedBytes+o.Size
			} else if len(pending) < mostPending {
				pending = append(pending, o)
			}
		}
		page = page[:0]
		return err
	}
	err = w.Each(ctx, w.store, func(o Object) error {
		if page = append(page, o); len(page) < 1000 {
			return nil
		}
		return sift()
	})
	err = cmp.Or(err, sift())
	slices.SortStableFunc(pending, func(a, b Object) int { return a.Modified.Compare(b.Modified) })
	return pending, err
}

func (w *watch) report() {
	w.feed.Report(source.Progress{LagBytes: w.Bytes - w.LoadedBytes, Detail: w.progress})
}

// scan loads what is new, and returns how long to wait for more. An object that cannot be fetched does not hold up the rest.
func (w *watch) scan(ctx context.Context) (pause time.Duration, err error) {
	if err := w.record(ctx, always); err != nil {
		return 0, err
	}
	pending, err := w.pending(ctx)
	if err != nil {
		return 0, err
	}
	if pause = w.every; len(pending) == mostPending {
		pause = 0
	}
	var failure error
	listed, failures, now := map[string]bool{}, 0, time.Now()
	maps.DeleteFunc(w.growing, func(_ string, g *growing) bool { return now.Sub(g.seen) > remembered })
	for i, o := range pending {
		listed[o.file()] = true
		if failure == nil {
			w.report()
		}
		if all, err := w.take(ctx, o, now); all && err == nil {
			w.LoadedObjects, w.LoadedBytes, failures = w.LoadedObjects+1, w.LoadedBytes+o.Size, 0
		} else if err == nil {
			if g := w.growing[o.Key]; g != nil && g.loaded != nil {
				w.LoadedBytes += g.loaded.size
			} else {
				pause = min(pause, settle)
			}
		} else if !errors.Is(err, errChanged) {
			if failure, failures = cmp.Or(failure, err), failures+1; failures == ledgerBatch || ctx.Err() != nil {
				return 0, failure
			}
		}
		if i%ledgerBatch == ledgerBatch-1 {
			if err := w.record(ctx, always); err != nil {
				return 0, err
			}
		}
	}
	if err := cmp.Or(w.record(ctx, func(file string) bool { return listed[file] || len(pending) == mostPending }), failure); err != nil {
		return 0, err
	}
	w.report()
	return pause, nil
}
