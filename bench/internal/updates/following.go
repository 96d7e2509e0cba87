package updates

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Following writes a table's documents to one node of a cluster, and reads them on another.
type Following struct {
	writer *engine.Basalt
	table  string
	pool   *pool
	order  []int
	sent   int // Each document is new until all have been sent, and then replaces itself.
}

// NewFollowing reads the documents into memory.
func NewFollowing(writer *engine.Basalt, table suite.Table, seed uint64) (*Following, error) {
	p, err := readPool(table)
	if err != nil {
		return nil, err
	}
	return &Following{writer: writer, table: table.Name, pool: p, order: rand.New(rand.NewPCG(seed, 4)).Perm(p.len())}, nil
}

// Run makes so many writes a second, and returns how long they took. With a reader, it also asks that for a document of
// each write once it is acknowledged, and returns how long the answers took.
func (f *Following) Run(ctx context.Context, duration time.Duration, rate float64, batch int, reader *engine.Basalt) (writes, visible Latencies, err error) {
	if batch > len(f.order) {
		return nil, nil, fmt.Errorf("a batch of %d needs as many documents", batch)
	}
	var mu sync.Mutex
	readers, base := map[*engine.Client]*engine.Client{}, time.Now().UnixMicro()
	defer func() {
		for _, client := range readers {
			client.HangUp()
		}
	}()
	_, err = paced(ctx, f.writer, duration, time.Duration(float64(time.Second)/rate), func(ctx context.Context, client *engine.Client, i int) error {
		ids, rev := f.order[(f.sent+i*batch)%(len(f.order)-batch+1):][:batch], base+int64(i)
		body, began := f.pool.batch(ids, itself, rev), time.Now()
		if err := client.Write(ctx, http.MethodPost, f.table, body); err != nil {
			return err
		}
		acknowledged := time.Now()
		mu.Lock()
		if writes = append(writes, acknowledged.Sub(began)); reader != nil && readers[client] == nil {
			readers[client] = reader.Connect()
		}
		asker := readers[client]
		mu.Unlock()
		if asker == nil {
			return nil
		}
		id, _ := f.pool.split(ids[0])
		rows, _, err := asker.Query(ctx, `SELECT rev >= :rev FROM `+f.table+` WHERE _id = :id`, suite.Params{"id": string(id), "rev": rev})
		if err == nil && answer.InOrder(rows, []answer.Row{{true}}) != nil {
			return fmt.Errorf("an acknowledged write to %s is not visible", id)
		}
		mu.Lock()
		defer mu.Unlock()
		visible = append(visible, time.Since(acknowledged))
		return err
	})
	f.sent += len(writes) * batch
	slices.Sort(writes)
	slices.Sort(visible)
	return writes, visible, err
}
