package db

import (
	"context"
	"io"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/value"
)

// Status is the outcome for one document of a write.
type Status = ingest.Status

// Written is the outcome of a write. The accepted documents are durable and became visible together.
type Written struct {
	Documents []Status // In the request's order.
	Offset    uint64   // The write's position in the collection's log.
}

// AddDocuments stores the documents of a JSON array. One with the _id of a stored document replaces it.
func (s *Session) AddDocuments(ctx context.Context, name Name, array []byte) (w Written, err error) {
	err = s.db.use(name, func(c *collection) error {
		w.Documents, w.Offset, err = ingest.Write(ctx, c.shard, array)
		return err
	})
	return w, err
}

// DocumentID returns the id under which a document with this one's _id would be stored.
func DocumentID(doc value.Value) (string, error) {
	special := document.Special{ID: doc.Field(document.ID)}
	if special.ID.IsNull() {
		return "", fault.New(fault.Invalid, "expected an object with an %s, not %s", document.ID, doc.Brief())
	}
	id, _, err := new(document.Stamper).Stamp(&special)
	return id, err
}

// DeleteDocuments deletes the documents with these ids. An id that no document has is not an error.
func (s *Session) DeleteDocuments(ctx context.Context, name Name, ids []string) (offset uint64, err error) {
	err = s.db.use(name, func(c *collection) error {
		offset, err = c.shard.Delete(ctx, ids)
		return err
	})
	return offset, err
}

// Load stores a stream of documents of any length, and returns when they are durable and visible.
func (s *Session) Load(ctx context.Context, name Name, r io.Reader) (report ingest.Report, err error) {
	err = s.db.use(name, func(c *collection) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.listed, cancel)()
		report, err = ingest.Load(ctx, c.shard, r)
		if c.listed.Err() != nil {
			return context.Cause(c.listed)
		}
		return err
	})
	return report, err
}
