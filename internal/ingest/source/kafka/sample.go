package kafka

import (
	"context"

	"github.com/basalt-db/basalt/internal/ingest/source"
)

// Sample implements [source.Sampler]. It commits no offsets to the consumer group.
func (t *topic) Sample(ctx context.Context, feed *source.Feed) error {
	t.Group = ""
	return t.Run(ctx, feed)
}
