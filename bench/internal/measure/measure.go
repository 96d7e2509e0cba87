// Package measure runs a suite on one engine, and checks the answers of several against each other.
package measure

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// A query stops short of its last parameter set when its budget is spent.
const (
	warmupBudget = 500 * time.Millisecond
	timedBudget  = 1500 * time.Millisecond
	minTimedRuns = 3
)

// Options says where and how to run.
type Options struct {
	engine.Config
	Dir    string // Each engine's database is in Dir/suite key/engine.
	Reuse  bool   // Take a database from an earlier run, if it was set up the same way.
	Reload bool   // Load Basalt again in spite of Reuse.

	Updates  int           // Documents a second, for [suite.Updates].
	Rehearse time.Duration // How long an engine that adapts to its queries sees them before they are timed.
	Clients  int           // If not 0, the selective queries are also sent from so many connections.
}

func (o Options) folder(s *suite.Suite, name suite.Engine) string {
	return filepath.Join(o.Dir, s.Key, string(name))
}

// Result is what one engine did.
type Result struct {
	Engine  suite.Engine
	Version string
	Load    engine.Load
	Reused  bool             // Load is from an earlier run.
	Runs    map[string][]Run // By query name. Run i had the query's timed parameter set i.
	Failed  []error          // The queries that returned an error; they have no runs.
	Crowd   Crowd
	Updates float64 // Documents a second that were written beside the queries.
}

// Run is one execution of a query.
type Run struct {
	Time     time.Duration
	Rows     []answer.Row
	Baseline time.Duration // Of a run of the query's baseline just before; Basalt only.
}

// Suite starts the engine, loads it, runs the queries that it has a text for, and stops it. An engine
// with ways starts from the database that its base has just loaded.
func Suite(ctx context.Context, s *suite.Suite, name suite.Engine, options Options) (result Result, err error) {
	ways := name.Ways()
	if len(ways) > 0 {
		// It works on a copy, so that every way and every later run finds the database as it was loaded.
		dir := options.folder(s, name)
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		if err := errors.Join(os.RemoveAll(dir), engine.CopyFolder(ctx, dir, options.folder(s, name.Base()))); err != nil {
			return result, err
		}
		options.Reuse, options.Reload = true, false
		options.Wire, options.SelfTuning = slices.Contains(ways, suite.Wire), slices.Contains(ways, suite.Tuned)
	}
	err = With(ctx, s, name, options, func(e engine.Engine, loaded Result) (err error) {
		// OpenSearch adapts too: Java compiles what runs often.
		if slices.Contains(ways, suite.Tuned) || name == suite.OpenSearch {
			if err := rehearse(ctx, e, s, name, options.Rehearse); err != nil {
				return err
			}
		}
		if slices.Contains(ways, suite.Updates) {
			stop, failure := rewrite(ctx, e.(server), s, options.Updates)
			if failure != nil {
				return failure
			}
			defer func() {
				result.Updates, failure = stop()
				err = errors.Join(err, failure)
			}()
		}
		if result, err = Queries(ctx, e, s, loaded); err != nil {
			return err
		}
		if dialer, ok := e.(engine.Dialer); ok && options.Clients > 0 {
			result.Crowd, err = crowd(ctx, dialer, s, name, options.Clients)
		}
		return err
	})
	return result, err
}

// With starts the engine, loads and warms it, calls use, and stops it.
func With(ctx context.Context, s *suite.Suite, name suite.Engine, options Options, use func(engine.Engine, Result) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}()
	result := Result{Engine: name}
	dir := options.folder(s, name)
	setup := s.Setup[name]
	// The record's name changes with the set-up, so that a database made otherwise is not reused.
	record := filepath.Join(dir, fmt.Sprintf("load-%.6x.json", sha256.Sum256(fmt.Append(nil, setup.Load, setup.Tidy))))
	if options.Reuse && (name != suite.Basalt || !options.Reload) {
		saved, err := os.ReadFile(record)
		result.Reused = err == nil && json.Unmarshal(saved, &result.Load) == nil
	}
	// Every engine finds what it reads in the page cache, whichever goes first.
	if result.Reused {
		err = readThrough(dir)
	} else {
		err = errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755))
		for _, table := range s.Tables {
			err = errors.Join(err, readThrough(table.File))
		}
	}
	if err != nil {
		return err
	}

	e, err := engine.Start(ctx, name.Base(), options.Config, dir)
	if err != nil {
		return fmt.Errorf("starting: %w", err)
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if result.Version, err = e.Version(ctx); err != nil {
		return err
	}
	if !result.Reused {
		log.Printf("%s: loading %d documents", name, s.Docs())
		if result.Load, err = load(ctx, e, s, record); err != nil {
			return fmt.Errorf("loading: %w", err)
		}
	}
	for _, sql := range setup.Warm {
		if _, _, err := e.Query(ctx, sql, nil); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return use(e, result)
}

// Queries times the queries that the engine has a text for, and returns loaded with their runs.
func Queries(ctx context.Context, e engine.Engine, s *suite.Suite, loaded Result) (Result, error) {
	result := loaded
	result.Runs, result.Failed = map[string][]Run{}, nil
	log.Printf("%s: querying", result.Engine)
	for _, q := range s.Queries {
		sql, ok := q.SQL[result.Engine.Base()]
		if !ok {
			continue
		}
		var baseline *suite.Query
		if at := slices.IndexFunc(s.Queries, func(b suite.Query) bool { return b.Name == q.Baseline }); at >= 0 && result.Engine.Base() == suite.Basalt {
			baseline = &s.Queries[at]
		}
		runs, err := query(ctx, e, sql, q, baseline)
		if ctx.Err() != nil {
			return result, ctx.Err()
		}
		if err != nil {
			result.Failed = append(result.Failed, fmt.Errorf("%s on %s: %w", q.Name, result.Engine, err))
			continue
		}
		result.Runs[q.Name] = runs
	}
	return result, nil
}

// load loads the suite, checks that every document arrived, and saves the cost in the file record.
func load(ctx context.Context, e engine.Engine, s *suite.Suite, record string) (engine.Load, error) {
	cost, err := e.Load(ctx, s)
	if err != nil {
		return cost, err
	}
	for _, table := range s.Tables {
		count, _, err := e.Query(ctx, engine.Count(e, table.Name), nil)
		if err != nil {
			return cost, err
		}
		if err := answer.InOrder(count, []answer.Row{{int64(table.Docs)}}); err != nil {
			return cost, fmt.Errorf("documents in %s, against those in its file: %w", table.Name, err)
		}
	}
	saved, err := json.Marshal(cost)
	if err != nil {
		return cost, err
	}
	return cost, os.WriteFile(record, saved, 0o644)
}

// readThrough reads a file, or every file in a folder.
func readThrough(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, file)
		return errors.Join(err, file.Close())
	})
}

func query(ctx context.Context, e engine.Engine, sql string, q suite.Query, baseline *suite.Query) ([]Run, error) {
	// The benchmark's own garbage is collected between queries, not during them.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	if _, err := repeat(ctx, e, sql, q.Warmup, nil, 1, warmupBudget); err != nil {
		return nil, err
	}
	return repeat(ctx, e, sql, q.Timed, baseline, minTimedRuns, timedBudget)
}

// repeat takes turns with the baseline, if there is one, so that noise falls on both alike.
func repeat(ctx context.Context, e engine.Engine, sql string, sets []suite.Params, baseline *suite.Query, atLeast int, budget time.Duration) ([]Run, error) {
	var runs []Run
	for i, params := range sets {
		if len(runs) >= atLeast && budget <= 0 {
			break
		}
		var before time.Duration
		if baseline != nil {
			// Another parameter set, so that it does not warm the caches for the query.
			var err error
			if _, before, err = e.Query(ctx, baseline.SQL[suite.Basalt], baseline.Timed[(i+len(sets)/2)%len(sets)]); err != nil {
				return nil, fmt.Errorf("its baseline: %w", err)
			}
		}
		rows, elapsed, err := e.Query(ctx, sql, params)
		if err != nil {
			return nil, fmt.Errorf("with %v: %w", params, err)
		}
		runs = append(runs, Run{Time: elapsed, Rows: rows, Baseline: before})
		budget -= elapsed
	}
	return runs, nil
}
