package replicate

import (
	"context"

	"github.com/basalt-db/basalt/internal/bucket"
)

// Stored reports whether a cluster's buckets have anything of a shard.
func Stored(ctx context.Context, files, logs bucket.Shared, id string) (bool, error) {
	names, err := files.List(ctx, folderOf(id))
	if err == nil && len(names) == 0 {
		names, err = logs.List(ctx, logOf(id))
	}
	return len(names) > 0, err
}
