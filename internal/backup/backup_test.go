package backup

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	_ "gocloud.dev/blob/memblob"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/bucket/cloud"
	"github.com/basalt-db/basalt/internal/fault"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestBackupsInAnObjectStore(t *testing.T) {
	ctx := t.Context()
	b := must(cloud.Open(ctx, "mem://bucket/some/folder"))
	take := func(day int, catalog string, failure error, cut int) (int64, error) {
		var stream bytes.Buffer
		have := must(Objects(ctx, b))
		out := NewSender(&stream, have)
		index := &Index{Time: time.Date(2027, 1, day, 0, 0, 0, 0, time.UTC), Catalog: must(out.Add("meta", bucket.InMemory(catalog)))}
		if err := out.End(index, failure); !errors.Is(err, failure) {
			t.Fatal(err)
		}
		_, added, err := Receive(ctx, bytes.NewReader(stream.Bytes()[:stream.Len()-cut]), b, have)
		return added, err
	}
	if first, same, other := must(take(1, "one", nil, 0)), must(take(2, "one", nil, 0)), must(take(3, "three", nil, 0)); first != 3 || same != 0 || other != 5 {
		t.Errorf("the backups added %d, %d and %d bytes", first, same, other)
	}
	if _, err := take(4, "four", errors.New("no luck"), 0); err == nil || !strings.Contains(err.Error(), "no luck") {
		t.Errorf("a failed backup gave %v", err)
	}
	if _, err := take(5, "five", nil, 1500); err == nil {
		t.Error("a backup that was cut short succeeded")
	}
	if err := Prune(ctx, b, 1); err != nil || len(must(Objects(ctx, b))) != 1 || len(must(Names(ctx, b))) != 1 {
		t.Errorf("pruning left %q and gave %v", must(b.List(ctx, "")), err)
	}
	index, got := must(Open(ctx, b, "")), ""
	read := func() error {
		return Read(ctx, b, index.Catalog, func(data []byte) error { got = string(data); return nil })
	}
	if err := read(); err != nil || got != "three" {
		t.Errorf("the newest backup has %q (%v)", got, err)
	}
	if err := errors.Join(Write(ctx, b, index.Catalog.Object, []byte("thre3")), read()); fault.KindOf(err) != fault.Corrupt {
		t.Errorf("a damaged object gave %v", err)
	}
}
