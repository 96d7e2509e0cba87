package rest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestU1OldVersionNeverReturns(t *testing.T) {
	s := newServer(t)
	s.write(`{"_id": "t1", "state": "open"}`)
	s.seal()
	s.write(`{"_id": "t1", "state": "done"}`)
	s.inEveryState(func() {
		s.expect(`SELECT COUNT(*) AS n FROM docs`, `[{"n": 1}]`)
		s.expect(`SELECT COUNT(*) AS n FROM docs WHERE state = 'open'`, `[{"n": 0}]`)
		s.expect(`SELECT COUNT(*) AS n FROM docs WHERE state = 'done'`, `[{"n": 1}]`)
	})
}

func TestU2CountsHoldWhileRewritten(t *testing.T) {
	const ids, writers, batch = 50_000, 4, 200
	s := newServer(t)
	s.generate(ids, func(i int) string { return fmt.Sprintf(`{"_id": "%d", "n": 0}`, i) })
	check := func() {
		s.expect(`SELECT COUNT(*) AS n FROM docs`, `[{"n": 50000}]`)
		s.expect(`SELECT COUNT(*) AS n FROM docs WHERE n >= 0`, `[{"n": 50000}]`)
		s.expect(`SELECT COUNT(DISTINCT _id) AS n FROM docs`, `[{"n": 50000}]`)
		s.expect(`SELECT _id FROM docs WHERE _id = '7'`, `[{"_id": "7"}]`)
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	var writes, merges atomic.Int64
	for w := range writers {
		group.Go(func() (err error) {
			random, docs := rand.New(rand.NewPCG(uint64(w), 0)), make([]string, batch)
			for ctx.Err() == nil && err == nil {
				n := writes.Add(1)
				for i := range docs {
					docs[i] = fmt.Sprintf(`{"_id": "%d", "n": %d}`, random.IntN(ids), n)
				}
				docs[0] = fmt.Sprintf(`{"_id": "7", "n": %d}`, n)
				err = s.change(http.MethodPost, docs...)
			}
			return err
		})
	}
	group.Go(func() (err error) {
		for i := 1; ctx.Err() == nil && err == nil; i++ {
			if err = s.node.DB.Admin().Seal(t.Context(), collection); err == nil && i%3 == 0 {
				err = s.node.DB.Admin().Merge(t.Context(), collection)
				merges.Add(1)
			}
		}
		return err
	})
	for round := 0; ctx.Err() == nil && !t.Failed() && (round < size(10, 300) || merges.Load() < 4 || writes.Load()*batch < 2*ids); round++ {
		check()
	}
	stop()
	s.must(group.Wait())
	s.inEveryState(check)
}

func TestU3LastInRequestWins(t *testing.T) {
	s := newServer(t)
	for range 2 {
		s.write(`{"_id": "k", "n": 1}`, `{"_id": "k", "n": 2}`, `{"_id": "k", "n": 3}`)
		s.inEveryState(func() {
			s.expect(`SELECT _id, n FROM docs`, `[{"_id": "k", "n": 3}]`)
			s.expect(`SELECT n FROM docs WHERE _id = 'k'`, `[{"n": 3}]`)
			s.expect(`SELECT n FROM docs WHERE n < 3`, `[]`)
		})
	}
}
