// Package cloud links in the drivers for s3://, gs:// and azblob:// URLs, which are too heavy for every user of
// [bucket] to carry.
package cloud

import (
	"context"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob" // For azblob:// URLs.
	_ "gocloud.dev/blob/gcsblob"   // For gs:// URLs.
	_ "gocloud.dev/blob/s3blob"    // For s3:// URLs.

	"github.com/basalt-db/basalt/internal/bucket"
)

// Connect is [bucket.Connect].
func Connect(ctx context.Context, address string) (store *blob.Bucket, key string, err error) {
	return bucket.Connect(ctx, address)
}

// Open is [bucket.OpenStore].
func Open(ctx context.Context, address string) (bucket.Bucket, error) {
	return bucket.OpenStore(ctx, address)
}
