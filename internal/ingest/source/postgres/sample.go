package postgres

import (
	"cmp"
	"context"

	"github.com/basalt-db/basalt/internal/ingest/source"
)

// Sample implements [source.Sampler] with a plain query, so it makes no slot or publication.
func (t *tailer) Sample(ctx context.Context, feed *source.Feed) error {
	return t.with(ctx, func(s *session) error {
		table, err := s.describe(ctx)
		if err != nil {
			return err
		}
		w := feed.Writer()
		return s.scan(ctx, table)(func(r source.Record) error { return cmp.Or(w.Add(source.At{}, r), w.Commit(source.Mark{})) })
	})
}
