// Package tailing measures how closely Basalt follows a stream or a database.
package tailing

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/updates"
)

const (
	keys     = 100_000
	interval = 5 * time.Millisecond   // Between commits.
	recheck  = 500 * time.Microsecond // Between queries for a commit that is not yet visible.
	patience = time.Minute
)

// A Row is inserted, or replaces the one with its ID.
type Row struct {
	ID   int    `json:"id"`
	Tick int    `json:"tick"` // The number of its commit.
	Text string `json:"text"`
}

// An Upstream is a running service with one empty table or topic.
type Upstream struct {
	// The blocks that make Basalt follow it, so that a row's _id is its ID.
	Kind                  string
	Integration, Settings map[string]any
	// Commit writes rows, whose IDs differ, and returns when the service has them. It is for one goroutine.
	Commit func(context.Context, []Row) error
}

// await repeats a query until it gives true.
func await(ctx context.Context, client *engine.Client, pause time.Duration, sql string, params suite.Params) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		if rows, _, err := client.Query(ctx, sql, params); err != nil || answer.InOrder(rows, []answer.Row{{true}}) == nil {
			return err
		}
	}
	return fmt.Errorf("%s %v was not true within %v", sql, params, patience)
}

// Fill times begin, and the wait until the collection that it makes has so many documents and is sealed and merged.
func Fill(ctx context.Context, basalt *engine.Basalt, name string, docs int, begin func() error) (time.Duration, error) {
	basalt.HangUp() // It may have been idle.
	start := time.Now()
	if err := begin(); err != nil {
		return 0, err
	} else if err := await(ctx, basalt.Client, 10*time.Millisecond, `SELECT COUNT(*) = :n FROM `+name, suite.Params{"n": int64(docs)}); err != nil {
		return 0, err
	}
	err := basalt.Settle(ctx)
	return time.Since(start), err
}

// Rates are in rows a second.
type Rates struct {
	Copied  float64 // By a new source, from its creation until it had all that was there.
	Changed float64 // By upstream, after that.
}

// Latency fills the upstream and follows it. It then commits changes at a rate, and times each commit from when it was
// begun until a query has seen its last row.
func Latency(ctx context.Context, basalt *engine.Basalt, name string, u Upstream, rate int, duration time.Duration, seed uint64) (_ updates.Latencies, rates Rates, _ error) {
	random, ticks := rand.New(rand.NewPCG(seed, 5)), make([]int, keys)
	order, next := random.Perm(keys), 0
	batch := func(n, tick int) []Row {
		rows := make([]Row, n)
		for i := range rows {
			id := order[next%keys]
			rows[i], ticks[id], next = Row{id, tick, fmt.Sprintf("%0100x", random.Uint64())}, tick, next+1
		}
		return rows
	}
	// converged checks every row, as far as sums can.
	converged := func() error {
		sum := int64(0)
		for id, tick := range ticks {
			sum += int64(id+1) * int64(tick)
		}
		return await(ctx, basalt.Client, 20*time.Millisecond, `SELECT COUNT(*) = :n AND SUM((id + 1) * tick) = :sum FROM `+name, suite.Params{"n": int64(keys), "sum": sum})
	}
	for range keys / 1000 {
		if err := u.Commit(ctx, batch(1000, 0)); err != nil {
			return nil, rates, err
		}
	}
	basalt.HangUp() // It has been idle.
	created := time.Now()
	if err := basalt.Follow(ctx, name, u.Kind, u.Integration, u.Settings); err != nil {
		return nil, rates, err
	} else if err := converged(); err != nil {
		return nil, rates, err
	}
	rates.Copied = keys / time.Since(created).Seconds()

	type commit struct {
		began time.Time
		last  Row
	}
	n, size := int(max(1, duration/interval)), min(keys, max(1, rate/int(time.Second/interval)))
	commits, times := make(chan commit, n), updates.Latencies{}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(commits)
		start := time.Now()
		for i := range n {
			rows := batch(size, i+1)
			time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
			began := time.Now()
			if err := u.Commit(running, rows); err != nil {
				return err
			}
			commits <- commit{began, rows[size-1]}
		}
		rates.Changed = float64(n*size) / time.Since(start).Seconds()
		return nil
	})
	group.Go(func() error {
		for c := range commits {
			params := suite.Params{"id": strconv.Itoa(c.last.ID), "tick": int64(c.last.Tick)}
			if err := await(running, basalt.Client, recheck, `SELECT tick >= :tick FROM `+name+` WHERE _id = :id`, params); err != nil {
				return err
			}
			times = append(times, time.Since(c.began))
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, rates, err
	}
	slices.Sort(times)
	return times, rates, converged()
}
