package sqs

import (
	"context"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

// Sample implements [source.Sampler] by refusing.
func (*queue) Sample(context.Context, *source.Feed) error {
	return fault.New(fault.Unsupported, "a queue cannot be previewed, since reading a message hides it from other readers")
}

var _ source.Sampler = (*queue)(nil) // Without it, a sample would delete messages.
