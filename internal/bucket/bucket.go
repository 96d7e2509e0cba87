// Package bucket stores immutable files under slash-separated names.
//
// [OpenFolder] gives a bucket in a local folder, [OpenRemote] one in an object store, and [Twin] one in memory that
// fails on demand.
package bucket

import (
	"context"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/fault"
)

// Bucket is a set of immutable files. Its methods may be called concurrently.
type Bucket interface {
	// Create stores what write produces, and returns once it is durable. The file appears whole or not at all; after
	// an error it may be either. A file of the same name is replaced, so that a failed Create can be repeated.
	Create(ctx context.Context, name string, write func(io.Writer) error) error
	// Open returns a file for reading, or a [fault.NotFound] error.
	Open(ctx context.Context, name string) (File, error)
	// List returns the names that start with prefix, in order.
	List(ctx context.Context, prefix string) ([]string, error)
	// Delete removes a file, if it exists. A crash soon afterwards may bring the file back.
	Delete(ctx context.Context, name string) error
}

// File is an open file. Any number of goroutines may read it, under [fault.Guard].
type File interface {
	// Bytes returns the whole file, read-only. A range may be read once it has been fetched, and until Close.
	Bytes() []byte
	// Fetch makes n bytes from offset present.
	Fetch(offset, n int64) error
	// Close releases the memory behind Bytes.
	Close() error
}

// Empty deletes every file whose name starts with prefix.
func Empty(ctx context.Context, b Bucket, prefix string) error {
	const atOnce = 8
	names, err := b.List(ctx, prefix)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, name := range names {
		group.Go(func() error { return b.Delete(ctx, name) })
	}
	return group.Wait()
}

// checkName refuses names that could leave the bucket, and hidden ones, which a bucket keeps for itself.
func checkName(name string) error {
	if !fs.ValidPath(name) || strings.HasPrefix(name, ".") {
		return fault.New(fault.Invalid, "%q is not a valid name for a stored file", name)
	}
	return nil
}

func notFound(name string) error {
	return fault.New(fault.NotFound, "stored file %s does not exist", name)
}
