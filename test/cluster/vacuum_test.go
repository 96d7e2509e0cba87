package cluster

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// watchedBucket calls a function after it has stored a segment.
type watchedBucket struct {
	bucket.Shared
	stored func(name string)
}

func (b watchedBucket) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	err := b.Shared.Create(ctx, name, write)
	if strings.HasSuffix(name, ".segment") {
		b.stored(name)
	}
	return err
}

// Another node vacuums between a load's storing a segment and its committing it.
func TestVacuumTakesOnlyAbandonedSegments(t *testing.T) {
	c := harness.NewCluster(t)
	a := c.Start("a", cluster.AllRoles)
	execute(t, a, "CREATE COLLECTION t")
	var abandoned string
	c.Configure = func(_ string, opts *db.Options) {
		opts.Bucket = watchedBucket{c.Bucket, func(name string) {
			abandoned = name[:len(name)-len("0000000.segment")] + "0000000.segment" // As a node that died would leave it.
			if err := c.Bucket.CreateNew(t.Context(), abandoned, []byte("erase me")); err != nil {
				t.Error(err)
			}
			expectAnswer(t, a.Admin(), "VACUUM t", "")
		}}
	}
	docs := make([]string, 40_000)
	for i := range docs {
		docs[i] = fmt.Sprintf(`{"n":%d}`, i)
	}
	c.Start("loader", cluster.Aggregator).Load("t", docs)
	expectAnswer(t, a.Admin(), "SELECT COUNT(*) FROM t WHERE n >= 0", "40000")
	if _, err := c.Bucket.Read(t.Context(), abandoned); abandoned == "" || err == nil {
		t.Errorf("the abandoned segment %q is still there", abandoned)
	}
}
