package shard

import (
	"context"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
)

// watched is a bucket that counts the fetches of a file's first page.
type watched struct {
	bucket.Bucket
	fetches int
}

type watchedFile struct {
	bucket.File
	in *watched
}

func (b *watched) Open(ctx context.Context, name string) (bucket.File, error) {
	f, err := b.Bucket.Open(ctx, name)
	if err != nil || !IsSegment(name) {
		return f, err
	}
	return watchedFile{f, b}, nil
}

func (f watchedFile) Fetch(offset, n int64) error {
	f.in.fetches += int(bit(offset == 0))
	return f.File.Fetch(offset, n)
}

// A segment's pages may be far away, so finding when its documents next expire reads none, even if some are dead.
func TestOpeningUnderRetentionReadsNoPage(t *testing.T) {
	r := newRig(t, true)
	r.seal(append(docs("k", 10, 1), doc{"later", 2})...)
	_, err := r.Delete(t.Context(), []string{"k3"})
	check(t, err)
	r.close()
	fetches := func(rules Rules) int {
		b := &watched{Bucket: r.bucket}
		r.log = r.log.Crash(false)
		s, err := open(t.Context(), Options{Log: r.log, Bucket: b, Prefix: "c/1", Manual: true, Rules: rules}, tiny)
		check(t, err)
		check(t, s.Close())
		return b.fetches
	}
	if with, without := fetches(Rules{Retention: time.Hour}), fetches(Rules{}); with != without {
		t.Errorf("there are %d fetches with a retention, and %d without", with, without)
	}
}
