package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
	"github.com/basalt-db/basalt/bench/internal/updates"
)

const (
	clusterDocs = 20_000_000
	// The bucket and every node's cache share one disk here, so the events keep only the fields that clusterQueries read.
	clusterFields = `SELECT _id, ts, account_id, user_id, kind, amount, size, duration, status, geo, url, tags FROM _input`

	// The isolation suite takes its cases in turn, so that drift falls on all alike.
	isolationRounds = 5
	isolationSpell  = 2 * time.Second
	reportClients   = 4
	clientsStart    = 300 * time.Millisecond
)

var (
	scanningQueries = []string{"sum_by_strings", "sum_by_numbers", "group_country", "group_two_keys", "busiest_hours", "like_url", "unnest_tags"}
	// These move many groups between nodes. With one leaf, the aggregator merges them on the other core.
	mergingQueries = []string{"group_user", "group_url", "distinct_users_by_kind"}
	appQueries     = []string{"needle_user", "needle_url", "user_latest_20"}
	clusterQueries = slices.Concat(scanningQueries, mergingQueries, appQueries)
)

type clusterSuite func(context.Context, *engine.Cluster, *suite.Suite) error

func init() {
	add := func(name, summary string, suites ...clusterSuite) {
		commands[name] = command{
			summary: summary, engines: "basalt", docs: clusterDocs,
			build: func(ctx context.Context, o options) (*suite.Suite, error) {
				s, err := buildEvents(ctx, o)
				if err == nil {
					s = only(s, clusterQueries)
				}
				return s, err
			},
			run: func(ctx context.Context, o options, s *suite.Suite) error { return onCluster(ctx, o, s, suites) },
		}
	}
	add("scaleout", "Scans on one leaf and on two, with a core each", scaleOut)
	add("isolation", "One engine's look-ups while another is saturated", isolation)
	add("cluster", "scaleout and isolation, on one load", scaleOut, isolation)
}

// only returns the suite with just some of its queries.
func only(s *suite.Suite, names []string) *suite.Suite {
	some := *s
	some.Queries = slices.DeleteFunc(slices.Clone(s.Queries), func(q suite.Query) bool { return !slices.Contains(names, q.Name) })
	return &some
}

// onCluster runs suites on etcd, a bucket that has the events, and a tailer. All three are on core 0.
func onCluster(ctx context.Context, o options, s *suite.Suite, suites []clusterSuite) (err error) {
	if runtime.NumCPU() < 2 {
		return errors.New("this suite needs two cores")
	}
	dir := filepath.Join(o.Dir, s.Key, "cluster")
	loaded := filepath.Join(dir, "loaded")
	if _, err := os.Stat(loaded); err != nil || !o.Reuse || o.Reload {
		o.Reuse = false
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	c, err := engine.StartCluster(ctx, o.Config, dir, "0")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if !o.Reuse {
		if err := loadCluster(ctx, c, s); err != nil {
			return fmt.Errorf("loading: %w", err)
		}
		if err := os.WriteFile(loaded, nil, 0o644); err != nil {
			return err
		}
	}
	if _, err := c.Add(ctx, engine.Node{Name: "tailer", Roles: "tailer", Cores: "0"}); err != nil {
		return err
	}
	for _, run := range suites {
		if err := run(ctx, c, s); err != nil {
			return err
		}
	}
	return nil
}

func loadCluster(ctx context.Context, c *engine.Cluster, s *suite.Suite) error {
	log.Printf("loading %d documents", s.Docs())
	b, err := c.Add(ctx, engine.Node{Name: "loader", Roles: "tailer,aggregator"})
	if err != nil {
		return err
	}
	if _, _, err := b.Query(ctx, "CREATE COLLECTION events WITH (field_mapping_query = '"+clusterFields+"')", nil); err != nil {
		return err
	}
	if _, err := b.Load(ctx, s); err != nil {
		return err
	}
	return c.Remove(b, true)
}

// scaleOut times the scans on one leaf, and again once a second has joined it.
func scaleOut(ctx context.Context, c *engine.Cluster, s *suite.Suite) error {
	aggregator, err := c.Add(ctx, engine.Node{Name: "aggregator", Roles: "aggregator"})
	if err != nil {
		return err
	}
	nodes := []*engine.Basalt{aggregator}
	var results []measure.Result
	for core, name := range []string{"a", "b"} {
		leaf, err := c.Add(ctx, engine.Node{Name: name, Roles: "leaf", Cores: fmt.Sprint(core)})
		if err != nil {
			return err
		}
		nodes = append(nodes, leaf)
		count, _, err := aggregator.Query(ctx, "SELECT COUNT(*) AS n FROM events", nil)
		if err != nil {
			return err
		} else if err := answer.InOrder(count, []answer.Row{{int64(s.Docs())}}); err != nil {
			return fmt.Errorf("documents in the cluster, against those in the file: %w", err)
		}
		result, err := measure.Queries(ctx, aggregator, s, measure.Result{Engine: suite.Basalt})
		if err != nil {
			return err
		}
		results = append(results, result)
	}
	results[1].Version, err = aggregator.Version(ctx)
	fmt.Print(report.Heading(s, results[1]))
	results[1].Engine = "two leaves"
	for _, group := range []struct {
		heading string
		names   []string
	}{{"Scan", scanningQueries}, {"Many groups", mergingQueries}, {"Look-up", appQueries}} {
		if queries := only(s, group.names).Queries; len(queries) > 0 {
			fmt.Print("\n", report.Speedup(group.heading, queries, [2]string{"One leaf", "Two leaves"}, results[0], results[1]))
		}
	}
	for _, b := range nodes {
		err = errors.Join(err, c.Remove(b, false))
	}
	return errors.Join(err, measure.Check(s.Queries, results))
}

// isolation times look-ups on an engine on core 0, while one on core 1 is idle and while it has more scans than it can take.
func isolation(ctx context.Context, c *engine.Cluster, s *suite.Suite) error {
	app, err := c.Add(ctx, engine.Node{Name: "a", Roles: "leaf,aggregator", Cores: "0"})
	if err != nil {
		return err
	}
	reports, err := c.Add(ctx, engine.Node{Name: "b", Roles: "leaf,aggregator", Engine: "reports", Cores: "1"})
	if err != nil {
		return err
	}
	scans, lookups := only(s, slices.Concat(scanningQueries, mergingQueries)).Queries, only(s, appQueries).Queries
	if len(scans) == 0 || len(lookups) == 0 {
		return errors.New("the queries must include a look-up and a scan")
	}
	// Otherwise the client has core 1 to itself only while that engine is idle, and would measure its own wait for a core.
	if err := engine.PinSelf("0"); err != nil {
		return err
	}
	// The programs show what the machine does to any neighbour, through its caches, its memory and its scheduler.
	others := []struct {
		label   string
		clients int
		program []string
		times   updates.Latencies
		scanned atomic.Int64
	}{
		{label: "Idle"}, {label: "Saturated", clients: reportClients},
		{label: "Idle, and a program spins", program: []string{"sh", "-c", "while :; do :; done"}},
		{label: "Idle, and a program fills memory", program: []string{"dd", "if=/dev/zero", "of=/dev/null", "bs=256M"}},
	}
	for round := range 1 + isolationRounds {
		for i := range others {
			o := &others[i]
			spell, err := underLoad(ctx, reports, scans, o.clients, o.program, &o.scanned, func() (updates.Latencies, error) { return backToBack(ctx, app, lookups) })
			if err != nil {
				return err
			}
			if o.times = append(o.times, spell...); round == 0 { // It warms both engines.
				o.times = nil
				o.scanned.Store(0)
			}
		}
	}
	figures := report.NewFigures("The other engine", "Its scans", "Look-ups", "p50 (ms)", "p99 (ms)", "p99 against idle (×)")
	for i := range others {
		t := others[i].times
		slices.Sort(t)
		figures.Add(others[i].label, float64(others[i].scanned.Load()), float64(len(t)), t.At(50).Seconds()*1000, t.At(99).Seconds()*1000,
			float64(t.At(99))/float64(others[0].times.At(99)))
	}
	fmt.Print("\n", figures)
	return errors.Join(c.Remove(app, false), c.Remove(reports, false))
}

// backToBack times one query after another for a spell.
func backToBack(ctx context.Context, b *engine.Basalt, queries []suite.Query) (times updates.Latencies, err error) {
	for i, end := 0, time.Now().Add(isolationSpell); time.Now().Before(end); i++ {
		q := queries[i%len(queries)]
		_, took, err := b.Query(ctx, q.SQL[suite.Basalt], q.Timed[i/len(queries)%len(q.Timed)])
		if err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	return times, nil
}

// underLoad calls fn while some clients repeat queries, or a program runs on their core, and counts the queries that finish.
func underLoad(ctx context.Context, b *engine.Basalt, queries []suite.Query, clients int, program []string, count *atomic.Int64, fn func() (updates.Latencies, error)) (updates.Latencies, error) {
	var script []string
	for _, q := range queries {
		sql := q.SQL[suite.Basalt]
		for name, v := range q.Timed[0] {
			if text, ok := v.(string); ok {
				v = "'" + strings.ReplaceAll(text, "'", "''") + "'"
			}
			sql = strings.ReplaceAll(sql, ":"+name, fmt.Sprint(v))
		}
		script = append(script, sql)
	}
	var group errgroup.Group
	running, stop := context.WithCancel(ctx)
	for range clients {
		group.Go(func() error {
			// On the measured engine's core, these clients would themselves delay its look-ups.
			finished, err := b.Repeat(running, "1", script)
			count.Add(int64(finished))
			return err
		})
	}
	if program != nil {
		group.Go(func() error { return engine.Occupy(running, "1", program) })
	}
	time.Sleep(clientsStart)
	times, err := fn()
	stop()
	return times, errors.Join(err, group.Wait())
}
