package textsearch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/wal"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// An index's files are built in the background, outlive their definition only for its readers, and replace themselves.
func TestFiles(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	rules := shard.Rules{Indexes: []index.Definition{{Name: "words", Kind: "text", Path: value.Path{{Key: "s"}}}}}
	options := shard.Options{Log: must(wal.Open(t.TempDir())), Bucket: must(bucket.OpenFolder(dir)), Prefix: "c"}
	s := must(shard.Open(ctx, options))
	defer func() { must(0, s.Close()); must(0, options.Log.Close()) }()
	files := func(want int) []string {
		t.Helper()
		for s.Jobs() > 0 {
			time.Sleep(time.Millisecond)
		}
		names := must(filepath.Glob(filepath.Join(dir, "c", "*.index")))
		if len(names) != want {
			t.Fatalf("the files are %q, want %d", names, want)
		}
		return names
	}
	reopen := func(rules shard.Rules) {
		must(0, s.Close())
		options.Rules = rules
		s = must(shard.Open(ctx, options))
	}
	add := func() {
		must(ingest.Target{Shard: shard.CollectionOf(s)}.Load(ctx, strings.NewReader(`{"s": "`+strings.Repeat("some words ", 100_000)+`"}`), ingest.LoadOptions{}))
		must(0, s.Seal(ctx))
	}
	add()
	files(0)
	must(0, s.SetRules(ctx, rules))
	files(1)

	reader := s.Snapshot()
	must(0, s.SetRules(ctx, shard.Rules{}))
	must(0, s.SetRules(ctx, rules))
	files(2)
	reader.Release()
	files(1)

	add()
	must(0, s.Merge(ctx))
	name := files(1)[0]
	reopen(rules)
	if again := files(1)[0]; again != name {
		t.Errorf("reopening replaced %s by %s", name, again)
	}

	data := must(os.ReadFile(name))
	data[len(data)/2]++
	must(0, os.Remove(name))
	must(0, os.WriteFile(name, data, 0o600))
	reopen(rules)
	if _, _, err := s.Verify(ctx); fault.KindOf(err) != fault.Corrupt {
		t.Errorf("checking a damaged index gave %v", err)
	}
	must(0, os.Remove(name))
	must(0, os.WriteFile(name, data[:100], 0o600))
	reopen(rules)
	if files(1)[0] == name {
		t.Error("an index that does not open was kept")
	}
	reopen(shard.Rules{})
	files(0)
}
