package files

import (
	"context"
	"errors"
	"io"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

// selection is what the blocks of all buckets have in common.
type selection struct {
	Prefix  string `json:"prefix"`
	Pattern string `json:"pattern"`
}

func (s selection) place(env source.Env, name string, every source.Duration, open func(context.Context) (*blob.Bucket, error)) (source.Source, error) {
	if name == "" {
		return nil, fault.New(fault.Invalid, "the name of the bucket or container is missing")
	}
	return newPlace(env, s.Prefix, s.Pattern, every, func(ctx context.Context) (Store, error) {
		b, err := open(ctx)
		return bucket{b}, err
	})
}

type bucket struct{ *blob.Bucket }

func (b bucket) List(ctx context.Context, prefix string, each func(Object) error) error {
	for objects := b.Bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		o, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if err := each(Object{Key: o.Key, Size: o.Size, Modified: o.ModTime, Digest: o.MD5}); err != nil {
			return err
		}
	}
}

func (b bucket) Open(ctx context.Context, o Object) (io.ReadCloser, error) {
	r, err := b.NewReader(ctx, o.Key, &blob.ReaderOptions{BeforeRead: asStored})
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	if r.Size() != o.Size || r.ModTime().Sub(o.Modified) > time.Second { // A listing's times are finer than a header's.
		return nil, errors.Join(errChanged, r.Close())
	}
	return r, nil
}

func (b bucket) Create(ctx context.Context, key string, overwrite bool) (io.Writer, func(bool) error, error) {
	ctx, cancel := context.WithCancel(ctx)
	w, err := b.NewWriter(ctx, key, &blob.WriterOptions{ContentType: "application/octet-stream", IfNotExist: !overwrite})
	if err != nil {
		cancel()
		return nil, nil, err
	}
	return w, func(keep bool) error {
		defer cancel()
		if !keep {
			cancel() // Close then stores nothing.
		}
		err := w.Close()
		if gcerrors.Code(err) == gcerrors.FailedPrecondition {
			return exists(key)
		}
		return err
	}, nil
}
