package format

import (
	"errors"
	"io"

	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// passEarlier passes over the records of [Input.Earlier]. Chunks that the two have in common are not decoded.
func (r *Reader) passEarlier(opts Options) error {
	in := *r.input.Earlier
	if r.input.Redo {
		in.Ending = &Ending{omit: true}
	}
	earlier, err := Open(r.ctx, in, opts)
	if err != nil {
		return err
	}
	defer earlier.Close()
	rest := &appended{Splitter: r.chunks, continued: r.input.Continued && !r.input.Redo}
	for r.chunks = rest; ; {
		old, err := earlier.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if rest.first == nil {
			if rest.first, err = rest.Splitter.Next(); err != nil {
				return err
			} else if _, open := old.(openChunk); !open && rest.first.Hash() == old.Hash() {
				rest.first.Release()
				old.Release()
				rest.first = nil
				continue
			}
		}
		var last spelling
		if err := eachRecord(old, func(s spelling) { rest.skip, last = rest.skip+1, s }); err != nil {
			return err
		}
		if text := last.String(); text != "" {
			rest.last = text
		}
		old.Release()
	}
}

// A spelling is a record, read or refused.
type spelling struct {
	doc     value.Value
	refused string
}

func (s spelling) String() string {
	if s.doc.Kind() == value.Undefined {
		return string([]byte(s.refused))
	}
	return string(value.AppendJSON(nil, s.doc))
}

func eachRecord(c Chunk, visit func(spelling)) error {
	return c.Values(func(doc value.Value, _ int64) error {
		visit(spelling{doc: doc})
		return nil
	}, func(r Refusal) { visit(spelling{refused: r.Text}) })
}

// appended is the chunks of a file without its first records.
type appended struct {
	record.Splitter
	first Chunk // Already taken from the splitter.
	skip  int
	// If the earlier file ended within a line, its last record may have been only the start of one.
	continued bool
	last      string
}

func (a *appended) Next() (c Chunk, err error) {
	if c, a.first = a.first, nil; c == nil {
		c, err = a.Splitter.Next()
	}
	if err != nil || a.skip == 0 {
		return c, err
	}
	t := &tail{Chunk: c}
	return t, eachRecord(c, func(s spelling) {
		if a.skip > 1 || a.skip == 1 && (!a.continued || s.String() == a.last) {
			t.skip++
		}
		a.skip = max(0, a.skip-1)
	})
}

// A tail is a chunk without its first records.
type tail struct {
	Chunk
	skip int
}

func (t *tail) Values(keep record.Keep, refuse func(Refusal)) error {
	seen, skipped := 0, 0
	return t.Chunk.Values(func(doc value.Value, line int64) error {
		if seen++; seen <= t.skip {
			skipped++
			return nil
		}
		return keep(doc, line)
	}, func(r Refusal) {
		if seen++; seen > t.skip {
			r.Row -= skipped
			refuse(r)
		}
	})
}
