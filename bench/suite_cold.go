package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	storeDelay = 50 * time.Millisecond
	// In lock-step, a round ends when the server has sent nothing for this long.
	roundGap = 5 * storeDelay
	// coldParams is how many sets of parameters each query is counted with.
	coldParams = 5
)

func init() {
	commands["cold"] = command{
		summary: "The bytes and the rounds of requests that selective queries take on data in an object store",
		engines: "basalt", docs: 20_000_000, build: buildEvents, run: cold,
	}
}

// slowStore is a proxy that delays and counts reads.
//
// In lock-step it holds every reply until the server sends no more, and then gives them all: that is one round. Left to run
// freely, a server on a busy machine would still be sending one round's requests when the first of its replies came.
type slowStore struct {
	http.Handler
	mu       sync.Mutex
	lockStep bool
	counts
	active int           // Requests that are not being held.
	last   time.Time     // When one last came, or was answered.
	round  chan struct{} // Closed at the end of the round, if a reply is held.
}

type counts struct{ requests, bytes, rounds float64 }

func (s *slowStore) note(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.last = time.Now()
}

func (s *slowStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		s.Handler.ServeHTTP(w, r)
		return
	}
	s.note(func() { s.active++ })
	defer s.note(func() { s.active-- })
	reply := httptest.NewRecorder()
	s.Handler.ServeHTTP(reply, r)
	time.Sleep(storeDelay)
	var round chan struct{}
	s.note(func() {
		if s.requests, s.bytes = s.requests+1, s.bytes+float64(reply.Body.Len()); !s.lockStep {
			return
		}
		if s.round == nil {
			s.round, s.rounds = make(chan struct{}), s.rounds+1
			time.AfterFunc(roundGap, s.endRound)
		}
		round, s.active = s.round, s.active-1
	})
	if round != nil {
		<-round
		s.note(func() { s.active++ })
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = io.Copy(w, reply.Body) // The server may have lost interest.
}

func (s *slowStore) endRound() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active > 0 || time.Since(s.last) < roundGap {
		time.AfterFunc(storeDelay, s.endRound)
		return
	}
	close(s.round)
	s.round = nil
}

// take returns the counts and starts them again, in lock-step or not.
func (s *slowStore) take(lockStep bool) (c counts) {
	s.note(func() { c, s.counts, s.lockStep = s.counts, counts{}, lockStep })
	return c
}

func cold(ctx context.Context, o options, s *suite.Suite) (err error) {
	dir := filepath.Join(o.Dir, s.Key+"-cold")
	if !o.Reuse {
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	services, err := engine.StartCluster(ctx, o.Config, dir, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, services.Close()) }()
	store := &slowStore{Handler: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: services.Store})}
	proxy := httptest.NewServer(store)
	defer proxy.Close()
	services.Store = proxy.Listener.Addr().String()
	basalt, err := services.AddAlone(ctx, "alone")
	if err != nil {
		return err
	}
	name := s.Tables[0].Name
	if _, _, missing := basalt.Query(ctx, "SELECT 1 FROM "+name+" LIMIT 0", nil); missing != nil {
		if _, err := basalt.Load(ctx, s); err != nil {
			return err
		}
		time.Sleep(time.Second) // The documents' _event_time is that of the load.
	}
	_, _, err = basalt.Query(ctx, "ALTER COLLECTION "+name+" SET (local_secs = 1)", nil)
	if err := cmp.Or(err, basalt.Settle(ctx)); err != nil {
		return err
	}
	local, err := basalt.Storage(ctx, name)
	if err != nil {
		return err
	}
	sizes, _, err := basalt.Query(ctx, "SELECT bytes FROM _system.collections", nil)
	if err != nil {
		return err
	}
	size := sizes[0][0].(int64)
	// afresh runs a query on a server that has just started, since the cache ends with the process, and then runs it again.
	afresh := func(q suite.Query, params suite.Params, lockStep bool) (c counts, first, second time.Duration, err error) {
		if err := services.Remove(basalt, false); err != nil {
			return c, 0, 0, err
		}
		if basalt, err = services.AddAlone(ctx, "alone"); err != nil {
			return c, 0, 0, err
		}
		store.take(lockStep)
		rows, first, err := basalt.Query(ctx, q.SQL[suite.Basalt], params)
		if err != nil {
			return c, 0, 0, err
		}
		time.Sleep(3 * storeDelay) // For requests that were not waited for.
		c = store.take(false)
		again, second, err := basalt.Query(ctx, q.SQL[suite.Basalt], params)
		return c, first, second, cmp.Or(err, answer.AnyOrder(again, rows))
	}
	table := report.NewFigures("Query", "Requests", "Rounds", "Of the collection (%)", "Cold (ms)", "Cached (ms)", "Most rounds", "Most of the collection (%)")
	for _, q := range slices.DeleteFunc(slices.Clone(s.Queries), func(q suite.Query) bool { return q.Class != suite.Selective }) {
		var first, most counts
		for i, params := range q.Timed[:min(coldParams, len(q.Timed))] {
			c, _, _, err := afresh(q, params, true)
			if err != nil {
				return err
			}
			if most.rounds, most.bytes = max(most.rounds, c.rounds), max(most.bytes, c.bytes); i == 0 {
				first = c
			}
		}
		_, cold, cached, err := afresh(q, q.Timed[0], false)
		if err != nil {
			return err
		}
		table.Add(q.Name, first.requests, first.rounds, 100*first.bytes/float64(size), cold.Seconds()*1000, cached.Seconds()*1000,
			most.rounds, 100*most.bytes/float64(size))
	}
	fmt.Printf("# %s\n\n- %d segments, %d MB, of which %d MB stay local\n- %v is added to each request\n\n%s",
		s.Key, local.Segments, size/1e6, local.Bytes/1e6, storeDelay, table)
	return nil
}
