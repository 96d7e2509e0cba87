package updates

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// What an expert would give the events for the queries of a [Dashboard].
const (
	DashboardIndex = `geo.country, kind, device.os, DATE_TRUNC('day', CAST(ts AS timestamp)), SUM(amount), SUM(duration), MAX(size)`
	AccountOrder   = `account_id`
)

const (
	updateBatch = 10
	sampledDocs = 400_000 // The documents that updates go to, from all over the file.
	drawn       = 512     // Queries in a workload.
)

// Dashboard is a workload of queries on the events, beside steady updates.
type Dashboard struct {
	Basalt  *engine.Basalt
	Updates int // A second.

	pool    *pool
	queries []string // With %s for the collection.
}

// NewDashboard draws aggregations over heavy filters. With accounts, a quarter of the queries read one account's events.
func NewDashboard(ctx context.Context, basalt *engine.Basalt, table suite.Table, accounts bool, seed uint64) (*Dashboard, error) {
	d := &Dashboard{Basalt: basalt}
	common := map[string][]answer.Row{}
	for field, n := range map[string]string{"geo.country": "5", "kind": "3", "device.os": "3", "account_id": "200 OFFSET 20"} {
		rows, _, err := basalt.Query(ctx, fmt.Sprintf(`SELECT %s AS v FROM %s GROUP BY v ORDER BY COUNT(*) DESC, v LIMIT %s HINT(access_path=column_scan)`, field, table.Name, n), nil)
		if err != nil {
			return nil, err
		}
		common[field] = rows
	}
	random := rand.New(rand.NewPCG(seed, 5))
	is := func(field string) string {
		v := common[field][random.IntN(len(common[field]))][0]
		if text, ok := v.(string); ok {
			v = "'" + text + "'"
		}
		return fmt.Sprint(field, " = ", v)
	}
	const ts = "CAST(ts AS timestamp)"
	for i := range drawn {
		since := fmt.Sprintf("%s >= TIMESTAMP '2026-01-%02dT00:00:00Z'", ts, 1+random.IntN(28))
		forms := []string{
			`SELECT COUNT(*) AS n, SUM(amount) AS total FROM %s WHERE ` + is("geo.country") + ` AND ` + since,
			`SELECT kind, COUNT(*) AS n, AVG(duration) AS mean FROM %s WHERE ` + is("geo.country") + ` GROUP BY kind`,
			`SELECT device.os, SUM(amount) AS total, MAX(size) AS most FROM %s WHERE ` + is("kind") + ` AND ` + since + ` GROUP BY device.os`,
			`SELECT DATE_TRUNC('week', ` + ts + `) AS week, COUNT(*) AS n FROM %s WHERE ` + is("kind") + ` AND ` + is("device.os") + ` GROUP BY week`,
			`SELECT geo.country, SUM(duration) AS spent FROM %s WHERE ` + is("device.os") + ` GROUP BY geo.country ORDER BY spent DESC, country LIMIT 10`,
		}
		if d.queries = append(d.queries, forms[i%len(forms)]); accounts && i%4 == 0 {
			d.queries[i] = `SELECT status, COUNT(*) AS n, AVG(size) AS mean, MAX(duration) AS most FROM %s WHERE ` + is("account_id") + ` GROUP BY status`
		}
	}
	var err error
	d.pool, err = samplePool(table)
	return d, err
}

// samplePool keeps documents at even steps through a file.
func samplePool(table suite.Table) (p *pool, err error) {
	file, err := os.Open(table.File)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	p = &pool{starts: []int{0}}
	lines := bufio.NewScanner(bufio.NewReaderSize(file, 1<<20))
	for i := 0; lines.Scan(); i++ {
		if i%max(table.Docs/sampledDocs, 1) == 0 {
			p.data = append(append(p.data, lines.Bytes()...), '\n')
			p.starts = append(p.starts, len(p.data))
		}
	}
	return p, lines.Err()
}

// Run is a measured stretch of a workload.
type Run struct {
	Latencies
	Elapsed time.Duration
	Updated int
}

// Mean returns the mean latency.
func (r Run) Mean() (sum time.Duration) {
	for _, t := range r.Latencies {
		sum += t
	}
	return sum / time.Duration(len(r.Latencies))
}

// Paced sends so many queries a second.
func (d *Dashboard) Paced(ctx context.Context, table string, duration time.Duration, rate int) (Run, error) {
	return d.beside(ctx, table, func(ctx context.Context, requests []engine.Request) (Latencies, error) {
		return paced(ctx, d.Basalt, duration, time.Second/time.Duration(rate), func(ctx context.Context, client *engine.Client, i int) error {
			return client.Send(ctx, requests[i%len(requests)])
		})
	})
}

// Looped has some clients each send a query as soon as its last is answered.
func (d *Dashboard) Looped(ctx context.Context, table string, duration time.Duration, clients int) (Run, error) {
	return d.beside(ctx, table, func(ctx context.Context, requests []engine.Request) (all Latencies, err error) {
		var mu sync.Mutex
		group, ctx := errgroup.WithContext(ctx)
		end := time.Now().Add(duration)
		for c := range clients {
			group.Go(func() error {
				client := d.Basalt.Connect()
				defer client.HangUp()
				for i := c * len(requests) / clients; ; i++ {
					start := time.Now()
					if err := client.Send(ctx, requests[i%len(requests)]); err != nil {
						return err
					}
					mu.Lock()
					all = append(all, time.Since(start))
					mu.Unlock()
					if start.After(end) {
						return nil
					}
				}
			})
		}
		err = group.Wait()
		slices.Sort(all)
		return all, err
	})
}

// beside runs queries while random documents are given the fields of others.
func (d *Dashboard) beside(ctx context.Context, table string, ask func(context.Context, []engine.Request) (Latencies, error)) (run Run, err error) {
	requests := make([]engine.Request, len(d.queries))
	for i, sql := range d.queries {
		if requests[i], err = engine.NewRequest(fmt.Sprintf(sql, table)); err != nil {
			return run, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	asked, start := make(chan struct{}), time.Now()
	group.Go(func() error {
		client, ids := d.Basalt.Connect(), make([]int, updateBatch)
		defer client.HangUp()
		anyDocument := func(int) int { return rand.IntN(d.pool.len()) }
		for ; d.Updates > 0; run.Updated += len(ids) {
			select {
			case <-asked:
				return nil
			case <-time.After(time.Until(start.Add(time.Duration(run.Updated) * time.Second / time.Duration(d.Updates)))):
			}
			for i := range ids {
				ids[i] = anyDocument(i)
			}
			if err := client.Write(ctx, http.MethodPost, table, d.pool.batch(ids, anyDocument, 1)); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() (err error) {
		defer close(asked)
		run.Latencies, err = ask(ctx, requests)
		run.Elapsed = time.Since(start)
		return err
	})
	err = group.Wait()
	return run, err
}

// Check compares some of the answers with those of a scan.
func (d *Dashboard) Check(ctx context.Context, table string) error {
	d.Basalt.HangUp()
	for _, sql := range d.queries[:20] {
		sql = strings.Replace(sql, "%s", table, 1)
		got, _, err := d.Basalt.Query(ctx, sql, nil)
		if err != nil {
			return err
		}
		want, _, err := d.Basalt.Query(ctx, sql+" HINT(access_path=column_scan)", nil)
		if err == nil {
			err = answer.AnyOrder(got, want)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}
