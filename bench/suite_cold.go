package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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

const storeDelay = 50 * time.Millisecond

func init() {
	commands["cold"] = command{
		summary: "The bytes and the rounds of requests that selective queries take on data in an object store",
		engines: "basalt", docs: 20_000_000, build: buildEvents, run: cold,
	}
}

// slowStore is a proxy that delays and counts reads.
type slowStore struct {
	http.Handler
	mu                      sync.Mutex
	requests, bytes, rounds int64 // A request's round is one more than the highest that had ended when it began.
}

func (s *slowStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		s.Handler.ServeHTTP(w, r)
		return
	}
	s.mu.Lock()
	round := s.rounds + 1
	s.mu.Unlock()
	reply := httptest.NewRecorder()
	s.Handler.ServeHTTP(reply, r)
	time.Sleep(storeDelay)
	s.mu.Lock()
	s.requests, s.bytes, s.rounds = s.requests+1, s.bytes+int64(reply.Body.Len()), max(s.rounds, round)
	s.mu.Unlock()
	for name, values := range reply.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.Code)
	_, _ = io.Copy(w, reply.Body) // The server may have lost interest.
}

// take returns the counts and starts them again.
func (s *slowStore) take() (requests, bytes, rounds float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, bytes, rounds = float64(s.requests), float64(s.bytes), float64(s.rounds)
	s.requests, s.bytes, s.rounds = 0, 0, 0
	return requests, bytes, rounds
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
	table := report.NewFigures("Query", "Rows", "Requests", "Rounds", "Fetched (MB)", "Of the collection (%)", "Cold (ms)", "Cached (ms)")
	for _, q := range slices.DeleteFunc(slices.Clone(s.Queries), func(q suite.Query) bool { return q.Class != suite.Selective }) {
		if err := services.Remove(basalt, false); err != nil { // The cache ends with the process.
			return err
		}
		if basalt, err = services.AddAlone(ctx, "alone"); err != nil {
			return err
		}
		store.take()
		rows, first, err := basalt.Query(ctx, q.SQL[suite.Basalt], q.Timed[0])
		if err != nil {
			return err
		}
		time.Sleep(3 * storeDelay) // For requests that were not waited for.
		requests, bytes, rounds := store.take()
		again, second, err := basalt.Query(ctx, q.SQL[suite.Basalt], q.Timed[0])
		if err := cmp.Or(err, answer.AnyOrder(again, rows)); err != nil {
			return err
		}
		table.Add(q.Name, float64(len(rows)), requests, rounds, bytes/1e6, 100*bytes/float64(size), first.Seconds()*1000, second.Seconds()*1000)
	}
	fmt.Printf("# %s\n\n- %d segments, %d MB, of which %d MB stay local\n- %v is added to each request\n\n%s",
		s.Key, local.Segments, size/1e6, local.Bytes/1e6, storeDelay, table)
	return nil
}
