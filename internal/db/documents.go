package db

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/store/shard"
)

type (
	// Written is the outcome of a write.
	Written = ingest.Written
	// WriteOptions say what a write does.
	WriteOptions = ingest.WriteOptions
	// LoadOptions make a load happen exactly once.
	LoadOptions = ingest.LoadOptions
)

// write runs fn on a collection that the session may write to.
func (s *Session) write(name Name, fn func(*collection) error) error {
	if err := s.allow(auth.WriteData, name.Workspace); err != nil {
		return err
	}
	return s.db.use(name, fn)
}

// Write makes the changes in a JSON array of documents.
func (s *Session) Write(ctx context.Context, name Name, array []byte, opts WriteOptions) (w Written, err error) {
	received := time.Now()
	err = s.writeMetered(name, func(c *collection) error {
		defer c.admit()()
		w, err = c.target().Write(ctx, array, opts)
		return err
	})
	if err != nil {
		return w, err
	}
	accepted := len(w.Documents)
	for i, doc := range w.Documents {
		if doc.Err != nil {
			accepted--
			s.recordIngestError(name, "write", fmt.Sprint("document ", i+1), doc.Err)
		}
	}
	s.db.observeWrite(int64(accepted), int64(len(array)), received)
	return w, err
}

// AddDocuments stores the documents of a JSON array. One with the _id of a stored document replaces it.
func (s *Session) AddDocuments(ctx context.Context, name Name, array []byte) (Written, error) {
	return s.Write(ctx, name, array, WriteOptions{})
}

// DeleteDocuments deletes the documents with these ids. An id that no document has is not an error.
func (s *Session) DeleteDocuments(ctx context.Context, name Name, ids []string) (offset uint64, err error) {
	err = s.writeMetered(name, func(c *collection) error {
		if c.shards.Rules().AppendOnly {
			return shard.ErrAppendOnly
		}
		offset, err = c.shards.Delete(ctx, ids)
		return err
	})
	return offset, err
}

// Load stores a stream of documents of any length, and returns when they are durable and visible.
func (s *Session) Load(ctx context.Context, name Name, r io.Reader) (ingest.Report, error) {
	return s.LoadOnce(ctx, name, r, LoadOptions{})
}

// LoadOnce is [Session.Load] that can be repeated, and then resumes.
func (s *Session) LoadOnce(ctx context.Context, name Name, r io.Reader, opts LoadOptions) (report ingest.Report, err error) {
	err = s.writeMetered(name, func(c *collection) error {
		defer c.admit()()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.listed, cancel)()
		opts.Reject = s.rejecter(ctx, c, "load", "")
		report, err = c.target().Load(ctx, r, opts)
		s.db.metrics.documents.Add(float64(report.Loaded))
		if c.listed.Err() != nil {
			return context.Cause(c.listed)
		}
		return err
	})
	return report, err
}

// Offset returns the offset of a collection's newest write. Every query from now on sees that write.
func (s *Session) Offset(name Name) (offset uint64, err error) {
	if !s.may(auth.WriteData, name.Workspace) && !s.may(auth.QueryData, name.Workspace) {
		if err := s.allow(auth.ListResources, name.Workspace); err != nil {
			return 0, err
		}
	}
	err = s.db.use(name, func(c *collection) error {
		err := c.shards.CatchUp(c.listed)
		offset = c.shards.Offset()
		return err
	})
	return offset, err
}

// The operations that a door can apply to a whole request.
const (
	OpPut    = shard.Put
	OpPatch  = shard.Patch
	OpDelete = shard.Delete
)
