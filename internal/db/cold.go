package db

import (
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
)

// ColdOptions says where one node keeps the segments that are past their collection's local_secs.
type ColdOptions struct {
	Bucket string // A URL of gocloud.dev; empty is nowhere.
	Cache  int64  // Bytes of disk for what is read from it.
}

// checkCold refuses a new policy that would have no effect.
func (d *DB) checkCold(entry *catalog.Collection, before time.Duration) error {
	if now := entry.Rules.LocalFor; now > 0 && now != before && d.opts.Cluster == nil && d.opts.Cold.Bucket == "" {
		return fault.New(fault.Invalid, "local_secs needs a place for older data: start the server with --cold-bucket")
	}
	return nil
}
