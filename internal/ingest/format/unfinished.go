package format

import (
	"bytes"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/value"
)

// Boundary returns a function that gives the length of the complete records in some text of a file, from the start of
// one. It returns nil unless head starts uncompressed CSV, or JSON outside an array: others mean nothing until they end.
func Boundary(ctx context.Context, name string, head []byte, opts Options) func(text []byte) int {
	head, opts.Types = head[:bytes.LastIndexByte(head, '\n')+1], []string{"*=string"}
	if len(head) == 0 || bytes.IndexByte(head, 0) >= 0 {
		return nil
	}
	r, err := Open(ctx, Input{Name: name, At: bytes.NewReader(head), Size: int64(len(head))}, opts)
	if err != nil {
		return nil
	}
	defer r.Close()
	return r.whole
}

// An Ending is what a reader finds out about a file that may grow.
type Ending struct {
	// Scope, which the caller sets, keeps the ids of this file's unfinished rows apart from those of others.
	Scope      string
	Replay     Options     // As in [Reader].
	Unfinished *Unfinished // Set once the last chunk has been taken, if the file may stop within a record.
	Rows       []Row       // What that record was read as. The chunks leave these out.

	omit bool // They leave out its refusals too.
}

// A Row is a record of CSV.
type Row struct {
	Doc  value.Value
	Line int64
}

// Unfinished describes a last record that may be only the start of one: a row of CSV with no line ending or with a quote
// still open, or JSON with a bracket still open. Unless it has an _id, it gets one by which it can be taken back.
type Unfinished struct {
	First, Last      int64 // Its lines.
	Records, Refused int64 // What they were read as, and how many of those were malformed.
	Seed             uuid.UUID
}

// IDs returns every _id that may have been given.
func (u *Unfinished) IDs() (ids []string) {
	for line := u.First; line <= u.Last && u.Records > u.Refused; line++ {
		ids = append(ids, u.id(line))
	}
	return ids
}

// Named returns the document of one of the rows, with an _id.
func (u *Unfinished) Named(r Row) value.Value {
	if !r.Doc.Field(document.ID).IsNull() {
		return r.Doc
	}
	return patch.With(r.Doc, document.ID, value.NewString(u.id(r.Line)))
}

func (u *Unfinished) id(line int64) string {
	return uuid.NewSHA1(u.Seed, fmt.Append(nil, line)).String()
}

// ending is the chunks of a file, of which the last may be an [openChunk].
type ending struct {
	record.Splitter
	*Ending
	rows bool // A record that is cut short may still be read.
}

func (e ending) Next() (Chunk, error) {
	c, err := e.Splitter.Next()
	last, ok := c.(record.Open)
	if err != nil || !ok {
		return c, err
	}
	u := new(Unfinished)
	if u.First, u.Last = last.Unfinished(); u.First == 0 {
		return c, nil
	}
	u.Seed, e.Unfinished = uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%q %d", e.Scope, c.Hash())), u
	return openChunk{c, e}, c.Values(func(doc value.Value, line int64) error {
		if e.rows && line >= u.First {
			u.Records, e.Rows = u.Records+1, append(e.Rows, Row{doc.Clone(), line})
		}
		return nil
	}, func(r Refusal) {
		if r.Line >= u.First {
			u.Records, u.Refused = u.Records+1, u.Refused+1
		}
	})
}

// An openChunk ends with an unfinished record, which it leaves out.
type openChunk struct {
	Chunk
	of ending
}

func (c openChunk) Values(keep record.Keep, refuse func(Refusal)) error {
	u := c.of.Unfinished
	return c.Chunk.Values(func(doc value.Value, line int64) error {
		if c.of.rows && line >= u.First {
			return nil
		}
		return keep(doc, line)
	}, func(r Refusal) {
		if !c.of.omit || r.Line < u.First {
			refuse(r)
		}
	})
}
