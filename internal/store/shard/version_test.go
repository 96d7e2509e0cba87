package shard

import (
	"hash/crc32"
	"strings"
	"testing"
)

// Version 1 of these had other layouts, which must not be taken for damage.
func TestEarlierFormatsAreNamed(t *testing.T) {
	st, entries := sampleState(t)
	manifest, entry := encodeManifest(st), entries[0].encode(nil)
	manifest[len(manifestMagic)], entry[0] = 1, 1
	manifest = manifest[:len(manifest)-crc32.Size]
	_, ofManifest := decodeManifest(le.AppendUint32(manifest, crc32.Checksum(manifest, castagnoli)))
	_, ofEntry := decodeEntry(entry)
	for _, err := range []error{ofManifest, ofEntry} {
		if err == nil || !strings.Contains(err.Error(), "format version 1") {
			t.Errorf("version 1 gave %v", err)
		}
	}
}
