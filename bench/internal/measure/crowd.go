package measure

import (
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	crowdWarmup = 2 * time.Second
	crowdTimed  = 10 * time.Second
)

// Crowd is how an engine served clients that each send a query as soon as their last is answered.
type Crowd struct {
	Clients     int
	Rate        float64 // Queries a second.
	Median, P99 time.Duration
}

// crowd has each client go round all the selective queries' timed parameter sets, in an order of its own.
func crowd(ctx context.Context, e engine.Dialer, s *suite.Suite, name suite.Engine, clients int) (_ Crowd, err error) {
	sends := make([][]func() error, clients)
	for i := range sends {
		conn, failure := e.Dial(ctx)
		if failure != nil {
			return Crowd{}, failure
		}
		defer func() { err = errors.Join(err, conn.Close()) }()
		if sends[i], err = prepareAll(ctx, conn, s, name); err != nil || len(sends[i]) == 0 {
			return Crowd{}, err
		}
		rand.New(rand.NewPCG(1, uint64(i))).Shuffle(len(sends[i]), func(a, b int) { sends[i][a], sends[i][b] = sends[i][b], sends[i][a] })
	}
	log.Printf("%s: querying from %d connections", name, clients)
	times, first := make([][]time.Duration, clients), time.Now().Add(crowdWarmup)
	group, ctx := errgroup.WithContext(ctx)
	for i, round := range sends {
		group.Go(func() error {
			for n, start := 0, time.Now(); start.Sub(first) < crowdTimed; n++ {
				if err := errors.Join(round[n%len(round)](), ctx.Err()); err != nil {
					return err
				}
				end := time.Now()
				if start.After(first) {
					times[i] = append(times[i], end.Sub(start))
				}
				start = end
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Crowd{}, err
	}
	all := slices.Concat(times...)
	if len(all) == 0 {
		return Crowd{}, errors.New("no query was answered in time")
	}
	slices.Sort(all)
	return Crowd{clients, float64(len(all)) / crowdTimed.Seconds(), all[len(all)/2], all[len(all)*99/100]}, nil
}

func prepareAll(ctx context.Context, conn engine.Conn, s *suite.Suite, name suite.Engine) (sends []func() error, err error) {
	for _, q := range s.Queries {
		if sql, ok := q.SQL[name.Base()]; ok && q.Class == suite.Selective {
			for _, params := range q.Timed {
				send, err := conn.Prepare(ctx, sql, params)
				if err != nil {
					return nil, err
				}
				sends = append(sends, send)
			}
		}
	}
	return sends, nil
}
