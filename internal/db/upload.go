package db

import (
	"cmp"
	"context"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/format"
	spool "github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// An Upload is a file that a client sends.
type Upload struct {
	Name    string
	Body    io.Reader
	Options format.Options
	// Late, if set, gives the options once the body has been read, which is kept in a temporary file meanwhile.
	Late func() (format.Options, error)

	// Key is an idempotency key. Run and Part do the same without expiring: how far each part of a run has got is kept
	// until [Session.EndRun].
	Key, Run, Part string
}

// runPrefix keeps a client's positions apart from those of sources and of other runs.
func runPrefix(run string) (string, error) {
	if run == "" || strings.Contains(run, "/") {
		return "", fault.New(fault.Invalid, "a run needs a name, which has no slash")
	}
	return "run/" + run + "/", nil
}

// Upload loads a file, and returns when its documents are durable and visible.
func (s *Session) Upload(ctx context.Context, name Name, u Upload) (report ingest.Report, err error) {
	body := &arrival{Reader: u.Body}
	in := format.Input{Name: u.Name, Reader: body, TempDir: s.db.spillDir}
	opts := LoadOptions{Key: u.Key, Format: u.Options}
	if u.Run != "" {
		if opts.Source, err = runPrefix(u.Run); err != nil {
			return report, err
		}
		opts.Source, opts.Key = opts.Source+u.Part, ""
	}
	if u.Late != nil {
		if err := s.write(name, func(*collection) error { return nil }); err != nil {
			return report, err
		}
		file, err := spool.Temp(in.TempDir)
		if err != nil {
			return report, err
		}
		defer func() { _ = file.Close() }() // Only read by then.
		var optionsErr error
		if in.Size, err = io.Copy(spool.Spooled(file), body); err == nil {
			opts.Format, optionsErr = u.Late()
		}
		if err := cmp.Or(err, optionsErr); err != nil {
			return report, err
		}
		in.At, in.Reader = file, io.NewSectionReader(file, 0, in.Size)
	}
	if report, err = s.LoadOnce(ctx, name, in, opts); err == nil && report.Loaded > 0 {
		s.db.observeWrite(0, body.bytes.Load(), *body.last.Load())
	}
	return report, err
}

// arrival measures a body as it is read. A load lasts as long as its sender likes, so its latency counts from its last bytes.
type arrival struct {
	io.Reader
	bytes atomic.Int64
	last  atomic.Pointer[time.Time]
}

func (a *arrival) Read(p []byte) (int, error) {
	n, err := a.Reader.Read(p)
	a.bytes.Add(int64(n))
	a.last.Store(new(time.Now()))
	return n, err
}

// EndRun forgets how far the parts of a run have got.
func (s *Session) EndRun(ctx context.Context, name Name, run string) error {
	return s.write(name, func(c *collection) error {
		prefix, err := runPrefix(run)
		if err != nil {
			return err
		}
		if err := c.shards.CatchUp(ctx); err != nil {
			return err
		}
		forget := map[string]string{}
		for source := range c.shards.Positions() {
			if strings.HasPrefix(source, prefix) {
				forget[source] = ""
			}
		}
		if len(forget) > 0 {
			_, err = c.shards.Apply(ctx, shard.Batch{Mark: shard.Mark{Positions: forget}})
		}
		return err
	})
}
