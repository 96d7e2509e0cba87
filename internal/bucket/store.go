package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/basalt-db/basalt/internal/fault"
)

// Shared is a bucket that several processes write at once. Whatever one of them has created or deleted, all see.
type Shared interface {
	Bucket
	// CreateNew stores a file unless the name is taken, or is being taken, which is a [fault.Exists] error. After any
	// error, that one included, the file may be this call's or may yet become so: a request can be sent twice, or
	// succeed after its caller has given up.
	CreateNew(ctx context.Context, name string, data []byte) error
	// Read returns all of a file, from no cache, or a [fault.NotFound] error.
	Read(ctx context.Context, name string) ([]byte, error)
}

const contentType = "application/octet-stream"

// Store is a [Shared] bucket in an object store. Opening a file downloads all of it.
type Store struct{ blobs *blob.Bucket }

// Connect opens the store of a gocloud.dev URL, whose driver must be linked in, and returns the URL's path as a key.
// Credentials come from where the provider's own tools look for them.
func Connect(ctx context.Context, address string) (store *blob.Bucket, key string, err error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, "", err
	}
	key = strings.TrimPrefix(u.Path, "/")
	u.Path, u.RawPath = "", ""
	// Stored files have their own checksums, and the SDK prints a line for every reply that has none of its kind.
	if query := u.Query(); u.Scheme == "s3" && !query.Has("response_checksum_validation") {
		query.Set("response_checksum_validation", "when_required")
		u.RawQuery = query.Encode()
	}
	store, err = blob.OpenBucket(ctx, u.String())
	return store, key, err
}

// OpenStore returns the bucket at a URL such as s3://name/folder?region=eu-west-1.
func OpenStore(ctx context.Context, address string) (*Store, error) {
	blobs, folder, err := Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	if folder = strings.Trim(folder, "/"); folder != "" {
		blobs = blob.PrefixedBucket(blobs, folder+"/")
	}
	return &Store{blobs}, nil
}

// Create implements [Bucket].
func (b *Store) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w, err := b.blobs.NewWriter(ctx, name, &blob.WriterOptions{ContentType: contentType})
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

// CreateNew implements [Shared].
func (b *Store) CreateNew(ctx context.Context, name string, data []byte) error {
	err := b.blobs.Upload(ctx, name, bytes.NewReader(data), &blob.WriterOptions{ContentType: contentType, IfNotExist: true})
	if code := gcerrors.Code(err); code == gcerrors.FailedPrecondition || code == gcerrors.AlreadyExists {
		return taken(name)
	}
	return err
}

// Read implements [Shared].
func (b *Store) Read(ctx context.Context, name string) ([]byte, error) {
	data, err := b.blobs.ReadAll(ctx, name)
	return data, named(name, err)
}

// named gives the error for a missing file its kind.
func named(name string, err error) error {
	if gcerrors.Code(err) == gcerrors.NotFound {
		return notFound(name)
	}
	return err
}

// Open implements [Bucket].
func (b *Store) Open(ctx context.Context, name string) (File, error) {
	data, err := b.Read(ctx, name)
	return InMemory(data), err
}

// List implements [Bucket].
func (b *Store) List(ctx context.Context, prefix string) (names []string, err error) {
	for objects := b.blobs.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return names, nil
		} else if err != nil {
			return nil, err
		}
		names = append(names, object.Key)
	}
}

// Delete implements [Bucket].
func (b *Store) Delete(ctx context.Context, name string) error {
	if err := b.blobs.Delete(ctx, name); gcerrors.Code(err) != gcerrors.NotFound {
		return err
	}
	return nil
}

// CheckShared makes sure that a bucket refuses to create a file twice. Some stores accept the condition and ignore it,
// and on those two writers would overwrite each other's acknowledged writes.
func CheckShared(ctx context.Context, b Shared) (err error) {
	name := "check-" + strings.ToLower(rand.Text())
	defer func() { err = errors.Join(err, b.Delete(ctx, name)) }()
	// The name is nobody else's, so Exists means that the request was sent twice.
	if err := b.CreateNew(ctx, name, []byte("first")); err != nil && fault.KindOf(err) != fault.Exists {
		return fmt.Errorf("writing to the bucket: %w", err)
	}
	second := b.CreateNew(ctx, name, []byte("second"))
	if second != nil && fault.KindOf(second) != fault.Exists {
		return fmt.Errorf("writing to the bucket: %w", second)
	}
	kept, err := b.Read(ctx, name)
	if err == nil && (second == nil || string(kept) != "first") {
		return fault.New(fault.Unsupported, "the bucket let a file be created twice: a cluster needs an object store with conditional writes (If-None-Match)")
	}
	return err
}

func taken(name string) error { return fault.New(fault.Exists, "stored file %s exists already", name) }
