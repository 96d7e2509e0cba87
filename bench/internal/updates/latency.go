package updates

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	clients     = 16  // Connections that share a paced load.
	freshBatch  = 100 // Documents in each write whose visibility is timed.
	lookupEvery = 5 * time.Millisecond
)

// Latencies is the times of a paced load, in ascending order.
type Latencies []time.Duration

// At returns the time that the given percentage of requests kept within.
func (l Latencies) At(percent int) time.Duration { return l[(len(l)*percent+99)/100-1] }

// paced makes a request at every interval, and times each from when it was due: a stall counts
// against all the requests that it delays, not just the one in flight.
func paced(ctx context.Context, basalt *engine.Basalt, duration, interval time.Duration, request func(context.Context, *engine.Client, int) error) (Latencies, error) {
	times := make(Latencies, max(1, duration/interval))
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	start := time.Now()
	for range clients {
		group.Go(func() error {
			client := basalt.Connect()
			defer client.HangUp()
			for {
				i := int(next.Add(1) - 1)
				if i >= len(times) {
					return nil
				}
				due := start.Add(time.Duration(i) * interval)
				time.Sleep(time.Until(due))
				if err := request(ctx, client, i); err != nil {
					return err
				}
				times[i] = time.Since(due)
			}
		})
	}
	err := group.Wait()
	slices.Sort(times)
	return times, err
}

// Freshness upserts documents at a rate in bytes a second, and times each write until a query has seen it.
func Freshness(ctx context.Context, basalt *engine.Basalt, table suite.Table, duration time.Duration, rate float64, seed uint64) (Latencies, error) {
	p, err := readPool(table)
	if err != nil {
		return nil, err
	}
	interval := time.Duration(float64(len(p.data)/p.len()*freshBatch) / rate * float64(time.Second))
	order, base := rand.New(rand.NewPCG(seed, 4)).Perm(p.len()), time.Now().UnixMicro()
	return paced(ctx, basalt, duration, max(interval, time.Microsecond), func(ctx context.Context, client *engine.Client, i int) error {
		ids, rev := order[i%(len(order)/freshBatch)*freshBatch:][:freshBatch], base+int64(i)
		if err := client.Write(ctx, http.MethodPost, table.Name, p.batch(ids, itself, rev)); err != nil {
			return err
		}
		id, _ := p.split(ids[0])
		rows, _, err := client.Query(ctx, `SELECT rev >= :rev FROM `+table.Name+` WHERE _id = :id`, suite.Params{"id": string(id), "rev": rev})
		if err == nil && answer.InOrder(rows, []answer.Row{{true}}) != nil {
			return fmt.Errorf("an acknowledged write to %s is not visible", id)
		}
		return err
	})
}

// Crowd is the work that was finished beside the look-ups.
type Crowd struct{ Scans, Loads atomic.Int64 }

// Lookups times the suite's needles while clients repeat its scans and, if there are any such
// clients, its file is loaded over and over. That changes no answer, so each is checked.
func Lookups(ctx context.Context, basalt *engine.Basalt, s *suite.Suite, duration time.Duration, scanners int) (Latencies, *Crowd, error) {
	type lookup struct {
		sql    string
		params suite.Params
		want   []answer.Row
	}
	var lookups []lookup
	var scans []suite.Query
	for _, q := range s.Queries {
		if q.Class == suite.Scan {
			scans = append(scans, q)
		} else if q.Needle {
			for _, params := range q.Timed {
				want, _, err := basalt.Query(ctx, q.SQL[suite.Basalt], params)
				if err != nil {
					return nil, nil, err
				}
				lookups = append(lookups, lookup{q.SQL[suite.Basalt], params, want})
			}
		}
	}
	if len(lookups) == 0 || len(scans) == 0 {
		return nil, nil, errors.New("the queries must include a needle and a scan")
	}

	crowd := &Crowd{}
	stopped, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(stopped)
	repeat := func(done *atomic.Int64, work func(round int) error) error {
		for round := 0; ; round++ {
			if err := work(round); stopped.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			done.Add(1)
		}
	}
	for i := range scanners {
		group.Go(func() error {
			client := basalt.Connect()
			defer client.HangUp()
			return repeat(&crowd.Scans, func(round int) error {
				q := scans[(i+round)%len(scans)]
				_, _, err := client.Query(running, q.SQL[suite.Basalt], q.Timed[round%len(q.Timed)])
				return err
			})
		})
	}
	if scanners > 0 {
		group.Go(func() error {
			return repeat(&crowd.Loads, func(int) error { return basalt.LoadFile(running, s.Tables[0]) })
		})
	}
	var times Latencies
	group.Go(func() (err error) {
		times, err = paced(running, basalt, duration, lookupEvery, func(ctx context.Context, client *engine.Client, i int) error {
			l := lookups[i*7919%len(lookups)] // A prime stride mixes the queries.
			got, _, err := client.Query(ctx, l.sql, l.params)
			if err != nil {
				return err
			}
			return answer.InOrder(got, l.want)
		})
		if err == nil {
			stop()
		}
		return err
	})
	err := group.Wait()
	return times, crowd, err
}
