package shard

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/wal"
)

func BenchmarkIndexIDs(b *testing.B) {
	t := table(docs("some-longer-key-", segment.MaxRows, 1)...)
	for b.Loop() {
		indexed(keysOf(t))
	}
}

// BenchmarkUpsert durably replaces random documents among a million, a thousand at a time.
func BenchmarkUpsert(b *testing.B) {
	const documents, batch = 1_000_000, 1000
	s := openLocal(b, b.TempDir())
	check(b, load(b, s, slices.Collect(slices.Chunk(docs("k", documents, 1), 10_000))...))
	rng := rand.New(rand.NewPCG(1, 1))
	tables := make([]*segment.Table, 500)
	for i := range tables {
		ds := make([]doc, batch)
		for j := range ds {
			ds[j] = doc{fmt.Sprint("k", rng.IntN(documents)), 2}
		}
		tables[i] = table(ds...)
	}
	for i := 0; b.Loop(); i++ {
		_, err := s.Write(b.Context(), tables[i%len(tables)])
		check(b, err)
	}
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "docs/s")
}

// BenchmarkSmallShard makes a shard and writes to it once, and reports what each costs while idle.
func BenchmarkSmallShard(b *testing.B) {
	dir := b.TempDir()
	files, err := bucket.OpenFolder(dir)
	check(b, err)
	var shards []*Shard
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	goroutines := runtime.NumGoroutine()
	for b.Loop() {
		name := fmt.Sprint(len(shards))
		log, err := wal.Open(filepath.Join(dir, "log", name))
		check(b, err)
		s, err := Open(b.Context(), Options{Log: log, Bucket: files, Prefix: name})
		check(b, err)
		_, err = s.Write(b.Context(), table(docs("k", 10, 1)...))
		check(b, err)
		shards = append(shards, s)
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	b.ReportMetric((float64(after.HeapAlloc)-float64(before.HeapAlloc))/float64(b.N), "idle-B/shard")
	b.ReportMetric(float64(runtime.NumGoroutine()-goroutines), "goroutines")
	for _, s := range shards {
		check(b, s.Close())
	}
}
