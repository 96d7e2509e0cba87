package files

import (
	"cmp"
	"context"
	"errors"

	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

// Sample implements [source.Sampler] with the first object listed.
func (p *Place) Sample(ctx context.Context, feed *source.Feed) error {
	store, err := p.Connect(ctx)
	if err != nil {
		return err
	}
	defer store.Close() //nolint:errcheck // Nothing was written.
	w, enough := feed.Writer(), errors.New("enough")
	err = p.Each(ctx, store, func(o Object) error {
		return cmp.Or(p.Read(ctx, store, o, func(in format.Input) error {
			sample, err := source.SampleFile(ctx, in, p.env.Format)
			for _, doc := range sample.Documents {
				err = cmp.Or(err, w.Add(source.At{Part: o.Key}, source.Record{Doc: doc}))
			}
			return cmp.Or(err, w.Commit(source.Mark{}))
		}), enough)
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}
