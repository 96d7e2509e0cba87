// Package cloud is a [bucket.Bucket] in an object store. Opening a file downloads all of it.
package cloud

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob" // For azblob:// URLs.
	_ "gocloud.dev/blob/gcsblob"   // For gs:// URLs.
	_ "gocloud.dev/blob/s3blob"    // For s3:// URLs.
	"gocloud.dev/gcerrors"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
)

type cloud struct{ store *blob.Bucket }

// Connect opens the store of an s3://, gs:// or azblob:// URL, and returns the URL's path as a key. Credentials come from
// where the provider's own tools look for them.
func Connect(ctx context.Context, address string) (store *blob.Bucket, key string, err error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, "", err
	}
	key = strings.TrimPrefix(u.Path, "/")
	u.Path, u.RawPath = "", ""
	store, err = blob.OpenBucket(ctx, u.String())
	return store, key, err
}

// Open returns the bucket at a URL such as s3://name/folder?region=eu-west-1.
func Open(ctx context.Context, address string) (bucket.Bucket, error) {
	store, folder, err := Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	if folder = strings.Trim(folder, "/"); folder != "" {
		store = blob.PrefixedBucket(store, folder+"/")
	}
	return cloud{store}, nil
}

func (b cloud) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w, err := b.store.NewWriter(ctx, name, &blob.WriterOptions{ContentType: "application/octet-stream"})
	if err != nil {
		return err
	}
	if err := write(w); err != nil {
		cancel()      // So that Close stores nothing,
		_ = w.Close() // and reports only that.
		return err
	}
	return w.Close()
}

func (b cloud) Open(ctx context.Context, name string) (bucket.File, error) {
	data, err := b.store.ReadAll(ctx, name)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, fault.New(fault.NotFound, "file %s does not exist", name)
	}
	return bucket.InMemory(data), err
}

func (b cloud) List(ctx context.Context, prefix string) (names []string, err error) {
	for objects := b.store.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return names, nil
		} else if err != nil {
			return nil, err
		}
		names = append(names, object.Key)
	}
}

func (b cloud) Delete(ctx context.Context, name string) error {
	if err := b.store.Delete(ctx, name); gcerrors.Code(err) != gcerrors.NotFound {
		return err
	}
	return nil
}
