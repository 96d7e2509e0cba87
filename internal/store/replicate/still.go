package replicate

import (
	"context"

	"github.com/basalt-db/basalt/internal/store/shard"
)

// OpenStill is [shard.OpenStill] for a shard of the cluster. It fills in the bucket and prefix of opts.
func (h *Host) OpenStill(ctx context.Context, id string, opts shard.Options, name string, data []byte) (*shard.Shard, error) {
	opts.Bucket, opts.Prefix = h.keeper.files, folderOf(id)
	return shard.OpenStill(ctx, opts, h.keeper, name, data)
}

// Spare keeps every file of a shard from being deleted until end is called. It is for a still that is not yet open.
func (h *Host) Spare(id string) (end func()) {
	h.keeper.Use(folderOf(id), 1)
	return func() { h.keeper.Use(folderOf(id), -1) }
}
