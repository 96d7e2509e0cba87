package db

import (
	"context"
	"math"
	"strconv"
	"sync"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/value"
)

// serialRun is how many numbers are reserved on disk at a time. A restart skips the rest of a run.
const serialRun = 1024

// counters numbers the rows of serial columns. A number is never given twice, even across a crash, nor after a row has
// brought it along: the new row would replace that one.
type counters struct {
	mu   sync.Mutex
	runs map[string]*serialNumbers
}

type serialNumbers struct{ last, reserved int64 }

// serial returns the numbers of a collection's column.
func (d *DB) serial(collectionID, column string) serialColumn {
	return serialColumn{d, serialPrefix(collectionID) + column}
}

func serialPrefix(collectionID string) string { return "serial/" + collectionID + "/" }

type serialColumn struct {
	db  *DB
	key string
}

// next gives out a number.
func (c serialColumn) next() (v value.Value, err error) {
	err = c.with(func(run *serialNumbers) error {
		if run.last == math.MaxInt64 {
			return fault.New(fault.Invalid, "there are no more numbers")
		}
		v = value.NewInt(run.last + 1)
		return c.advance(run, run.last+1, serialRun-1)
	})
	return v, err
}

// pass keeps later numbers above one that a row has brought. It reserves more as they grow, so that a load syncs seldom.
func (c serialColumn) pass(n int64) error {
	return c.with(func(run *serialNumbers) error { return c.advance(run, n, max(serialRun, n/16)) })
}

func (c serialColumn) with(fn func(*serialNumbers) error) error {
	all := &c.db.counters
	all.mu.Lock()
	defer all.mu.Unlock()
	if run := all.runs[c.key]; run != nil {
		return fn(run)
	}
	run := new(serialNumbers)
	err := c.db.meta.View(context.Background(), func(r meta.Reader) error {
		stored, err := r.Get(c.key)
		if err == nil && stored != nil {
			run.reserved, err = strconv.ParseInt(string(stored), 10, 64)
		}
		return err
	})
	if err != nil {
		return err
	}
	if run.last = run.reserved; all.runs == nil {
		all.runs = map[string]*serialNumbers{}
	}
	all.runs[c.key] = run
	return fn(run)
}

// advance marks the numbers up to n as used. If they are not reserved, it reserves them and some spare ones.
func (c serialColumn) advance(run *serialNumbers, n, spare int64) error {
	if n > run.reserved {
		reserved := n + min(spare, math.MaxInt64-n)
		err := c.db.meta.Update(context.Background(), func(tx meta.Tx) error { return tx.Put(c.key, strconv.AppendInt(nil, reserved, 10)) })
		if err != nil {
			return err
		}
		run.reserved = reserved
	}
	run.last = max(run.last, n)
	return nil
}
