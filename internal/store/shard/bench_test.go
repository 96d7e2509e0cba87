package shard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/store/segment"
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
