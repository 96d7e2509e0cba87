package updates

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// intervals is how many parts of a stream are reported.
const intervals = 10

// Stream is one client's durable writes to random ids, each batch sent when the last is acknowledged.
type Stream struct {
	Table    suite.Table
	Patch    bool // Set one field, instead of replacing the document.
	Batch    int
	Duration time.Duration
	Seed     uint64
}

// Interval is a part of a stream.
type Interval struct {
	Docs    int
	Time    time.Duration
	Storage engine.Storage // At its end; Basalt only.
}

// Run writes the stream, and then checks that each id holds its last write.
func (s Stream) Run(ctx context.Context, name suite.Engine, e engine.Engine) (parts []Interval, err error) {
	p, err := readPool(s.Table)
	if err != nil {
		return nil, err
	}
	if s.Batch < 1 || s.Batch > p.len()/2 {
		return nil, fmt.Errorf("a batch takes from 1 to %d documents, not %d", p.len()/2, s.Batch)
	}
	scratch, err := os.CreateTemp("/dev/shm", "batch-*.json")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, scratch.Close(), os.Remove(scratch.Name())) }()
	w := writer{pool: p, buffer: new([]byte), name: name, engine: e, table: s.Table.Name, scratch: scratch.Name(), random: rand.New(rand.NewPCG(s.Seed, 2))}
	write := w.upsert
	if s.Patch {
		write = w.patch
	}

	// Revisions start above those of any earlier run on this database.
	base, batches := time.Now().UnixMicro(), int32(0)
	last, ids := make([]int32, p.len()), make([]int, 0, s.Batch)
	for range intervals {
		var part Interval
		for start := time.Now(); part.Docs == 0 || part.Time < s.Duration/intervals; part.Time = time.Since(start) {
			batches++
			for ids = ids[:0]; len(ids) < s.Batch; {
				if i := w.random.IntN(p.len()); last[i] != batches {
					last[i], ids = batches, append(ids, i)
				}
			}
			if err := errors.Join(write(ctx, ids, base+int64(batches)), ctx.Err()); err != nil {
				return nil, err
			}
			part.Docs += len(ids)
		}
		if basalt, ok := e.(*engine.Basalt); ok {
			if part.Storage, err = basalt.Storage(ctx, s.Table.Name); err != nil {
				return nil, err
			}
		}
		parts = append(parts, part)
	}
	return parts, w.check(ctx, base, last)
}

// writer speaks to each engine in its quickest way.
type writer struct {
	*pool
	name    suite.Engine
	engine  engine.Engine
	table   string
	scratch string // A file in memory, from which the embedded peers read a batch.
	random  *rand.Rand
	buffer  *[]byte
}

func (w writer) upsert(ctx context.Context, ids []int, rev int64) error {
	batch := w.appendBatch((*w.buffer)[:0], ids, func(int) int { return w.random.IntN(w.len()) }, rev)
	*w.buffer = batch
	params := suite.Params{"file": w.scratch}
	switch w.name {
	case suite.Basalt:
		return w.engine.(*engine.Basalt).Write(ctx, http.MethodPost, w.table, batch)
	case suite.Postgres:
		params = suite.Params{"batch": string(batch)}
	default:
		if err := os.WriteFile(w.scratch, batch, 0o600); err != nil {
			return err
		}
	}
	_, _, err := w.engine.Query(ctx, upsertSQL[w.name], params)
	return err
}

func (w writer) patch(ctx context.Context, ids []int, rev int64) error {
	items := make([]string, len(ids))
	for at, i := range ids {
		id, _ := w.split(i)
		if items[at] = string(id); w.name == suite.Basalt {
			items[at] = fmt.Sprintf(`{"_id":"%s","patch":[{"op":"REPLACE","path":"/rev","value":%d}]}`, id, rev)
		}
	}
	list := strings.Join(items, ",")
	if w.name == suite.Basalt {
		return w.engine.(*engine.Basalt).Write(ctx, http.MethodPatch, w.table, []byte("["+list+"]"))
	}
	_, _, err := w.engine.Query(ctx, `UPDATE `+w.table+` SET doc = jsonb_set(doc, '{rev}', CAST(:rev AS jsonb)) WHERE _id = ANY(CAST(:ids AS text[]))`,
		suite.Params{"rev": rev, "ids": "{" + list + "}"})
	return err
}

// check compares the number of documents, and the sum of their revisions, with what was written.
func (w writer) check(ctx context.Context, base int64, last []int32) error {
	var sum int64
	for _, batch := range last {
		sum += int64(batch)
	}
	rev := "rev"
	if w.name == suite.Postgres {
		rev = "(doc->'rev')::bigint"
	}
	got, _, err := w.engine.Query(ctx, fmt.Sprintf(`SELECT COUNT(*) AS n, CAST(SUM(CASE WHEN %s > %d THEN %[1]s - %[2]d ELSE 0 END) AS bigint) AS total FROM %s`, rev, base, w.table), nil)
	if err != nil {
		return err
	}
	if err := answer.InOrder(got, []answer.Row{{int64(len(last)), sum}}); err != nil {
		return fmt.Errorf("documents and revisions stored, against those written: %w", err)
	}
	return nil
}

// Replace writes one document in every n again, chosen at random, with its fields unchanged so that
// queries keep their answers. It then waits for merges.
func Replace(ctx context.Context, basalt *engine.Basalt, table suite.Table, n int, seed uint64) error {
	p, err := readPool(table)
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(rand.New(rand.NewPCG(seed, 3)).Perm(p.len())[:p.len()/n], 1000) {
		if err := basalt.Write(ctx, http.MethodPost, table.Name, p.batch(ids, itself, 0)); err != nil {
			return err
		}
	}
	return basalt.Settle(ctx)
}
