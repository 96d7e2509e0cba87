package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/prose"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	textQueries = 200 // Of each class.
	// lucenesShare is its BM25 over the usual one: it leaves out the factor k + 1.
	lucenesShare = 1 / 2.2
)

type searching struct {
	duration, warmup time.Duration
	clients          int
}

// searcher is one engine of the text suite.
type searcher struct {
	connect func() *engine.Client
	encode  func(prose.Query) ([]byte, error)
	path    string
	decode  func(reply []byte, ranked bool) ([]float64, error) // The count, or the scores.
}

// searched is what an engine gave for each class.
type searched struct {
	rates   []float64
	answers [][][]float64
}

func init() {
	t := &searching{}
	commands["text"] = command{
		summary: "Text search: queries a second", engines: "basalt,opensearch", docs: 1_000_000, run: t.run,
		build: func(_ context.Context, o options) (*suite.Suite, error) { return prose.Suite(o.Dir, o.docs, o.seed) },
		flags: func(flags *flag.FlagSet) {
			flags.DurationVar(&t.duration, "duration", 3*time.Second, "how long each class of query is timed")
			flags.DurationVar(&t.warmup, "warmup", time.Minute, "how long OpenSearch runs the queries first, for its compiler")
			flags.IntVar(&t.clients, "clients", 4, "connections")
		},
	}
}

func (t *searching) run(ctx context.Context, o options, s *suite.Suite) error {
	classes := slices.DeleteFunc(prose.Classes(o.docs, textQueries, o.seed), func(c prose.Class) bool { return !o.queries.MatchString(c.Name) })
	var headings []string
	var results []searched
	for _, name := range o.engines {
		run := t.onOpenSearch
		if name == suite.Basalt {
			run = t.onBasalt
		}
		result, err := run(ctx, o, s, classes)
		if err != nil {
			return err
		}
		headings, results = append(headings, string(name)+" (/s)"), append(results, result)
	}
	table := report.NewFigures("Query", append(headings, "Ratio (×)")...)
	for i, c := range classes {
		first, last := results[0], results[len(results)-1]
		if len(results) == 1 {
			table.Add(c.Name, first.rates[i])
			continue
		}
		table.Add(c.Name, first.rates[i], last.rates[i], first.rates[i]/last.rates[i])
		for j, q := range c.Queries {
			same := func(a, b float64) bool { return a == b || c.Ranked && math.Abs(a-b) < 1e-5*a }
			if a, b := first.answers[i][j], last.answers[i][j]; !slices.EqualFunc(a, b, same) {
				return fmt.Errorf("the answers differ: %v against %v, for %s", a, b, q.SQL)
			}
		}
	}
	if fmt.Print(table); len(results) > 1 {
		fmt.Println("\nThe engines' counts and scores agree.")
	}
	return nil
}

func (t *searching) onBasalt(ctx context.Context, o options, s *suite.Suite, classes []prose.Class) (result searched, err error) {
	err = withBasalt(ctx, o, s, func(b *engine.Basalt, loaded measure.Result) error {
		start := time.Now()
		if _, _, err := b.Query(ctx, "CREATE TEXT INDEX IF NOT EXISTS words ON prose (body)", nil); err != nil {
			return err
		} else if err := b.Settle(ctx); err != nil {
			return err
		}
		built := time.Since(start)
		stored, err := b.Storage(ctx, "prose")
		if err != nil {
			return err
		}
		log.Printf("basalt: loaded in %v and indexed in %v; %d MB in %d segments", loaded.Load.Time, built, stored.Bytes/1e6, stored.Segments)
		result, err = t.measure(ctx, classes, 0, searcher{
			connect: b.Connect, path: "/v1/orgs/self/queries",
			encode: func(q prose.Query) ([]byte, error) { return engine.NewRequest(q.SQL) },
			decode: func(data []byte, ranked bool) (numbers []float64, _ error) {
				var reply struct{ Results []struct{ N, Score float64 } }
				err := json.Unmarshal(data, &reply)
				for _, row := range reply.Results {
					if numbers = append(numbers, row.N); ranked {
						numbers[len(numbers)-1] = row.Score * lucenesShare
					}
				}
				return numbers, err
			},
		})
		return err
	})
	return result, err
}

func (t *searching) onOpenSearch(ctx context.Context, o options, s *suite.Suite, classes []prose.Class) (result searched, err error) {
	s.Setup = map[suite.Engine]suite.Setup{suite.OpenSearch: {Load: []string{`{"properties": {"n": {"type": "long"}, "body": {"type": "text"}}}`}}}
	err = measure.With(ctx, s, suite.OpenSearch, o.Options, func(e engine.Engine, loaded measure.Result) error {
		log.Printf("opensearch: loaded in %v and merged in %v; %d MB", loaded.Load.Time, loaded.Load.Tidy, loaded.Load.Bytes/1e6)
		result, err = t.measure(ctx, classes, t.warmup, openSearcher(e.(*engine.OpenSearch)))
		return err
	})
	return result, err
}

func openSearcher(server *engine.OpenSearch) searcher {
	return searcher{
		connect: server.Connect, path: "/prose/_search",
		encode: func(q prose.Query) ([]byte, error) { return []byte(q.JSON), nil },
		decode: func(data []byte, ranked bool) (numbers []float64, _ error) {
			var reply struct {
				Hits struct {
					Total struct{ Value float64 }
					Hits  []struct {
						Score float64 `json:"_score"`
					}
				}
			}
			err := json.Unmarshal(data, &reply)
			if !ranked {
				return []float64{reply.Hits.Total.Value}, err
			}
			for _, hit := range reply.Hits.Hits {
				numbers = append(numbers, hit.Score)
			}
			return numbers, err
		},
	}
}

// measure asks each query once for its answer, warms the engine, and times each class.
func (t *searching) measure(ctx context.Context, classes []prose.Class, warmup time.Duration, e searcher) (result searched, err error) {
	client, requests := e.connect(), make([][][]byte, len(classes))
	defer client.HangUp()
	result.answers = make([][][]float64, len(classes))
	for i, c := range classes {
		for _, q := range c.Queries {
			var reply []byte
			var numbers []float64
			request, err := e.encode(q)
			if err == nil {
				reply, err = client.Do(ctx, http.MethodPost, e.path, request)
			}
			if err == nil {
				numbers, err = e.decode(reply, c.Ranked)
			}
			if err != nil {
				return result, err
			}
			requests[i], result.answers[i] = append(requests[i], request), append(result.answers[i], numbers)
		}
	}
	if _, err := t.rate(ctx, e, slices.Concat(requests...), warmup); err != nil {
		return result, err
	}
	log.Print("timing")
	result.rates = make([]float64, len(classes))
	for i := 0; i < len(classes) && err == nil; i++ {
		result.rates[i], err = t.rate(ctx, e, requests[i], t.duration)
	}
	return result, err
}

// rate has the clients go round some requests for a time, and returns how many were answered a second.
func (t *searching) rate(ctx context.Context, e searcher, requests [][]byte, duration time.Duration) (float64, error) {
	var sent atomic.Int64
	clients, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for range t.clients {
		clients.Go(func() (err error) {
			client := e.connect()
			defer client.HangUp()
			for err == nil && time.Since(start) < duration {
				_, err = client.Do(ctx, http.MethodPost, e.path, requests[int(sent.Add(1))%len(requests)])
			}
			return err
		})
	}
	err := clients.Wait()
	return float64(sent.Load()) / time.Since(start).Seconds(), err
}
