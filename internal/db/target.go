package db

import "github.com/basalt-db/basalt/internal/ingest"

// target returns the way into a collection, for every door.
func (c *collection) target() ingest.Target { return ingest.Target{Shard: c.shard} }
