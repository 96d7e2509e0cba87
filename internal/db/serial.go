package db

import (
	"context"
	"strconv"
	"sync"

	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/value"
)

// serialRun is how many numbers are reserved on disk at a time. A restart skips the rest of a run.
const serialRun = 1024

// counters numbers the rows of serial columns. A number is never given twice, even across a crash.
type counters struct {
	mu   sync.Mutex
	runs map[string]*serialNumbers
}

type serialNumbers struct{ last, reserved int64 }

// nextSerial returns the next number of a collection's column.
func (d *DB) nextSerial(collectionID, column string) (value.Value, error) {
	c, key := &d.counters, "serial/"+collectionID+"/"+column
	c.mu.Lock()
	defer c.mu.Unlock()
	run := c.runs[key]
	if run == nil || run.last == run.reserved {
		var last int64
		err := d.meta.Update(context.Background(), func(tx meta.Tx) error {
			stored, err := tx.Get(key)
			if err == nil && stored != nil {
				last, err = strconv.ParseInt(string(stored), 10, 64)
			}
			if err != nil {
				return err
			}
			return tx.Put(key, strconv.AppendInt(nil, last+serialRun, 10))
		})
		if err != nil {
			return value.Value{}, err
		}
		if run = (&serialNumbers{last, last + serialRun}); c.runs == nil {
			c.runs = map[string]*serialNumbers{}
		}
		c.runs[key] = run
	}
	run.last++
	return value.NewInt(run.last), nil
}
