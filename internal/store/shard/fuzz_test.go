package shard

import (
	"bytes"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/store/segment"
)

// sampleState has a segment and a tail, each with dead rows.
func sampleState(t testing.TB) (*state, []*entry) {
	entries := []*entry{
		{add: parts{{ID: 1, size: amount{5000, 100}}}, fields: fieldSet{names: []string{"a", "b"}}},
		{tail: 2, rows: []*segment.Table{table(doc{"a", 1}, doc{"b", 2})}, kills: []kill{{1, []uint32{3, 4999}}, {2, []uint32{0}}}},
	}
	st := &state{}
	for i, e := range entries {
		check(t, st.apply(uint64(i+1), e, 0, tiny))
	}
	return st, append(entries, &entry{drop: []uint64{1, 2}, add: parts{{ID: 3, size: amount{9, 9}}}, fields: fieldSet{overflow: true}},
		&entry{time: 9, burials: []kill{{2, []uint32{1}}}, marks: marks{positions: map[string]string{"source": "7"}, receipts: []*receipt{
			{Receipt: Receipt{"key", "digest", "note"}, time: 9, skips: []Skip{{0, nil}, {1, errClosed}}},
		}}},
		&entry{clear: true})
}

// Whatever the bytes, an entry is refused or leaves a state that a manifest can hold.
func FuzzEntry(f *testing.F) {
	_, entries := sampleState(f)
	for _, e := range entries {
		f.Add(e.encode(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := decodeEntry(data)
		if err != nil {
			return
		}
		again, err := decodeEntry(e.encode(nil))
		if err != nil || !bytes.Equal(again.encode(nil), e.encode(nil)) {
			t.Fatalf("the entry changes when encoded again: %v", err)
		}
		e.rows = nil // What the rows hold is the segment package's to check.
		if st, _ := sampleState(t); st.apply(st.offset+1, e, len(data), tiny) == nil {
			_, err := decodeManifest(encodeManifest(st))
			check(t, err)
		}
	})
}

func FuzzManifest(f *testing.F) {
	st, _ := sampleState(f)
	sample := encodeManifest(st)
	f.Add(sample[:len(sample)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		st, err := decodeManifest(le.AppendUint32(slices.Clip(body), crc32.Checksum(body, castagnoli)))
		if err != nil {
			return
		}
		encoded := encodeManifest(&st)
		if again, err := decodeManifest(encoded); err != nil || !bytes.Equal(encodeManifest(&again), encoded) {
			t.Fatalf("the manifest changes when encoded again: %v", err)
		}
	})
}
