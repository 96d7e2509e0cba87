package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	rewrittenDocs  = 50_000 // At most; they are written over and over.
	rewriteEvery   = 50 * time.Millisecond
	rewriteHeadway = 3 * time.Second // So that the first queries meet updated documents too.
)

// server is Basalt, however it is queried.
type server interface {
	Connect() *engine.Client
	Settle(context.Context) error
}

// rehearse goes round the queries' warm-up parameters for a time, and waits for the work that this starts.
func rehearse(ctx context.Context, e engine.Engine, s *suite.Suite, name suite.Engine, duration time.Duration) error {
	log.Printf("%s: rehearsing for %v", name, duration)
	queries := slices.DeleteFunc(slices.Clone(s.Queries), func(q suite.Query) bool { return q.SQL[name.Base()] == "" })
	for n, start := 0, time.Now(); len(queries) > 0 && time.Since(start) < duration; n++ {
		q := queries[n%len(queries)]
		if _, _, err := e.Query(ctx, q.SQL[name.Base()], q.Warmup[n/len(queries)%len(q.Warmup)]); err != nil {
			return fmt.Errorf("%s: %w", q.Name, err)
		}
	}
	if basalt, ok := e.(server); ok {
		return basalt.Settle(ctx)
	}
	return nil
}

// rewrite starts upserting random documents of the largest table, as they are, which changes no answer. stop returns
// the documents a second that it kept up.
func rewrite(ctx context.Context, basalt server, s *suite.Suite, rate int) (stop func() (float64, error), err error) {
	table, client := slices.MaxFunc(s.Tables, func(a, b suite.Table) int { return cmp.Compare(a.Docs, b.Docs) }), basalt.Connect()
	docs, err := client.Documents(ctx, fmt.Sprintf("SELECT * FROM %s TABLESAMPLE BERNOULLI (%f) REPEATABLE (1)",
		table.Name, min(50, 100*rewrittenDocs/float64(table.Docs))))
	if err != nil || len(docs) == 0 {
		return nil, errors.Join(errors.New("sampling the documents to update"), err)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(docs), func(i, j int) { docs[i], docs[j] = docs[j], docs[i] })
	var batches [][]byte
	size := min(len(docs), max(1, int(float64(rate)*rewriteEvery.Seconds())))
	for chunk := range slices.Chunk(docs[:len(docs)/size*size], size) {
		batch, err := json.Marshal(chunk)
		if err != nil {
			return nil, err
		}
		batches = append(batches, batch)
	}

	var writer errgroup.Group
	done, start, sent := make(chan struct{}), time.Now(), 0
	writer.Go(func() error {
		defer client.HangUp()
		for ; ; sent++ {
			select {
			case <-done:
				return nil
			case <-time.After(time.Until(start.Add(time.Duration(sent) * rewriteEvery))):
			}
			if err := client.Write(ctx, http.MethodPost, table.Name, batches[sent%len(batches)]); err != nil {
				return fmt.Errorf("updating: %w", err)
			}
		}
	})
	time.Sleep(rewriteHeadway)
	return func() (float64, error) {
		close(done)
		err := writer.Wait()
		return float64(sent*size) / time.Since(start).Seconds(), err
	}, nil
}
