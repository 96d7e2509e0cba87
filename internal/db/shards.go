package db

import (
	"strconv"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// maxShards keeps what is stored about one collection within one transaction of etcd.
const maxShards = 64

var shardsSetting = setting{
	want: "a whole number from 1 to " + strconv.Itoa(maxShards),
	get:  func(c *catalog.Collection) value.Value { return orNull(value.NewInt(int64(c.Shards)), c.Shards > 1) },
	set: func(c *catalog.Collection, v value.Value) bool {
		n, whole := v.ExactInt()
		if c.Shards = 0; n > 1 {
			c.Shards = int(n)
		}
		return v.IsNull() || whole && n >= 1 && n <= maxShards
	},
}

func checkShards(entry *catalog.Collection, before int) error {
	if entry.ID != "" && entry.Shards != before {
		return fault.New(fault.Invalid, "the number of shards is given when a collection is created, and cannot change")
	}
	return nil
}
