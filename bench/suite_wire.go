package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	wireClients     = 16
	pgbenchScripts  = 128 // The most that it takes.
	streamedRows    = 1_000_000
	idleConnections = 2000
)

func init() {
	var seconds int
	commands["wire"] = command{
		summary: "The PostgreSQL wire: pgbench on the selective queries, a large result, and idle connections",
		engines: "basalt,postgres", docs: eventDocs, build: buildEvents,
		flags: func(flags *flag.FlagSet) {
			flags.IntVar(&seconds, "seconds", 10, "how long pgbench runs on each engine")
		},
		run: func(ctx context.Context, o options, s *suite.Suite) error {
			fmt.Println("| Engine | Queries a second | Median | p99 | Rows streamed a second | 2,000 idle connections |\n|---|--:|--:|--:|--:|--:|")
			for _, name := range o.engines {
				if err := measure.With(ctx, s, name, o.Options, func(e engine.Engine, _ measure.Result) error { return wire(ctx, o, s, name, e, seconds) }); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func wire(ctx context.Context, o options, s *suite.Suite, name suite.Engine, e engine.Engine, seconds int) error {
	url, idle := e.(engine.Wired).URL(), ""
	if b, ok := e.(*engine.Basalt); ok {
		bytes, err := idleCost(ctx, b)
		if err != nil {
			return err
		}
		idle = fmt.Sprintf("%d MiB", bytes>>20)
	}
	var times []time.Duration
	for _, seconds := range []int{1, seconds} { // The first run warms.
		var err error
		if times, err = pgbench(ctx, o, s, name, url, seconds); err != nil {
			return err
		}
	}
	rate, err := streamRate(ctx, url)
	fmt.Printf("| %s | %d | %v | %v | %.0f | %s |\n", name, len(times)/seconds, times[len(times)/2], times[len(times)*99/100], rate, idle)
	return err
}

// pgbench returns the sorted times of an even mix of the selective queries. It has no variables for strings, so each
// set of parameters is a script of its own.
func pgbench(ctx context.Context, o options, s *suite.Suite, name suite.Engine, url string, seconds int) (times []time.Duration, err error) {
	program, err := engine.Pgbench(ctx, o.Cache)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(o.Dir, "pgbench")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	args := []string{"--no-vacuum", "--protocol=prepared", "--client", strconv.Itoa(wireClients), "--time", strconv.Itoa(seconds), "--log", "--log-prefix=times"}
	queries := slices.DeleteFunc(slices.Clone(s.Queries), func(q suite.Query) bool { return q.SQL[suite.Postgres] == "" })
	for _, q := range queries {
		for i, params := range q.Timed[:min(len(q.Timed), pgbenchScripts/len(queries))] {
			script := fmt.Sprint(q.Name, i, ".sql")
			if err := os.WriteFile(filepath.Join(dir, script), []byte(engine.Inline(q.SQL[name], params)), 0o600); err != nil {
				return nil, err
			}
			args = append(args, "--file", script)
		}
	}
	cmd := exec.CommandContext(ctx, program, append(args, url)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("pgbench: %w\n%.2000s", err, out)
	}
	log, err := os.ReadFile(filepath.Join(dir, fmt.Sprint("times.", cmd.Process.Pid)))
	for line := range strings.Lines(string(log)) {
		micros, failure := strconv.Atoi(strings.Fields(line)[2])
		times, err = append(times, time.Duration(micros)*time.Microsecond), errors.Join(err, failure)
	}
	slices.Sort(times)
	return times, err
}

// streamRate returns the rows a second of the best of three reads of a large result, as text.
func streamRate(ctx context.Context, url string) (best float64, err error) {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	for i := 0; i < 3 && err == nil; i++ {
		start, rows := time.Now(), 0.0
		result := conn.ExecParams(ctx, fmt.Sprint("SELECT _id, ts, user_id, kind, amount, url FROM events LIMIT ", streamedRows), nil, nil, nil, nil)
		for result.NextRow() {
			rows++
		}
		_, err = result.Close()
		best = max(best, rows/time.Since(start).Seconds())
	}
	return best, errors.Join(err, conn.Close(ctx))
}

// idleCost returns how much the server grows by for connections that have each run a query.
func idleCost(ctx context.Context, b *engine.Basalt) (grown int64, err error) {
	before, err := b.Resident()
	for i := 0; i < idleConnections && err == nil; i++ {
		var conn *pgconn.PgConn
		if conn, err = pgconn.Connect(ctx, b.URL()); err == nil {
			defer func() { err = errors.Join(err, conn.Close(ctx)) }()
			_, err = conn.Exec(ctx, "SELECT kind FROM events WHERE _id = ''").ReadAll()
		}
	}
	after, failure := b.Resident()
	return after - before, errors.Join(err, failure)
}
