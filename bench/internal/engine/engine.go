// Package engine starts, loads and queries Basalt and its peers behind one interface.
//
// An engine knows nothing of any particular suite. Each times its own queries, as close to the
// database as it can, and converts the answer after the clock has stopped. Servers listen on
// loopback only. An Engine is used by one goroutine at a time.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Engine is a running database.
type Engine interface {
	// Version names the build.
	Version(ctx context.Context) (string, error)
	// Load puts the suite's files into an empty database.
	Load(ctx context.Context, s *suite.Suite) (Load, error)
	// Query runs sql once and returns its rows and how long it took.
	Query(ctx context.Context, sql string, params suite.Params) ([]answer.Row, time.Duration, error)
	// Close stops the database and leaves its files.
	Close() error
}

// Load is what loading cost.
type Load struct {
	Time     time.Duration // Until the data was indexed and durable.
	Tidy     time.Duration // Optional work after that.
	Bytes    int64         // On disk.
	PeakHeap int64         // Basalt only.
	PeakRSS  int64         // Basalt only.
}

// Config says where programs are.
type Config struct {
	Cache  string // The folder that peers are installed in.
	Basalt string // The basalt binary.
	Wire   bool   // Query Basalt through the PostgreSQL wire.
	Files  string // The folder that Basalt may read files under, if any.
	Memory string // Basalt's memory budget; empty for its default.
	// SelfTuning lets Basalt change its layout. It is off otherwise, so that a suite of scans measures scans.
	SelfTuning bool
}

// Start runs the named engine on the data in dir, an existing folder that may be empty. It first
// installs a peer that is not in the cache.
func Start(ctx context.Context, name suite.Engine, config Config, dir string) (Engine, error) {
	switch name {
	case suite.Basalt:
		return startBasalt(ctx, config, dir)
	case suite.ClickHouse:
		return startClickHouse(ctx, config.Cache, dir)
	case suite.DuckDB:
		return startDuckDB(ctx, dir)
	case suite.Postgres:
		return startPostgres(ctx, config.Cache, dir)
	case suite.OpenSearch:
		return startOpenSearch(ctx, config.Cache, dir)
	}
	return nil, fmt.Errorf("unknown engine %q", name)
}

// Count is the query for the number of documents in a table.
func Count(e Engine, table string) string {
	if _, ok := e.(*OpenSearch); ok {
		return "/" + table + "/_count . count\n{}"
	}
	return "SELECT COUNT(*) AS n FROM " + table
}

// CopyFolder copies a stopped database. Unlike [os.CopyFS] it keeps the modes, and holes.
func CopyFolder(ctx context.Context, to, from string) error {
	return run(exec.CommandContext(ctx, "cp", "-a", from, to))
}

// loadPeer times a peer's set-up. execute runs a statement whose parameters are already filled in.
func loadPeer(s *suite.Suite, name suite.Engine, execute func(sql string) error) (load Load, err error) {
	setup, file := s.Setup[name], s.Tables[0].File
	run := func(statements []string) (time.Duration, error) {
		var total time.Duration
		for _, sql := range statements {
			start := time.Now()
			if err := execute(inline(sql, suite.Params{"file": file, "folder": filepath.Dir(file)})); err != nil {
				return 0, fmt.Errorf("%.60s: %w", sql, err)
			}
			total += time.Since(start)
		}
		return total, nil
	}
	if load.Time, err = run(setup.Load); err != nil {
		return load, err
	}
	load.Tidy, err = run(setup.Tidy)
	return load, err
}

// scalar returns the first value of a query's only row.
func scalar[T any](ctx context.Context, e Engine, sql string, params suite.Params) (T, error) {
	var none T
	rows, _, err := e.Query(ctx, sql, params)
	if err != nil {
		return none, err
	}
	if len(rows) == 1 {
		if v, ok := rows[0][0].(T); ok {
			return v, nil
		}
	}
	return none, fmt.Errorf("%s: got %v, want one %T", sql, rows, none)
}

// text spells a parameter as every peer reads it.
func text(v any) string {
	if t, ok := v.(time.Time); ok {
		return t.Format("2006-01-02 15:04:05.000")
	}
	return fmt.Sprint(v)
}

// inline writes the parameters into sql as literals.
func inline(sql string, params suite.Params) string {
	return suite.Substitute(sql, func(name string) string {
		if n, ok := params[name].(int64); ok {
			return strconv.FormatInt(n, 10)
		}
		return "'" + strings.ReplaceAll(text(params[name]), "'", "''") + "'"
	})
}

// numbered rewrites sql to use $1, $2 and so on, and returns their values.
func numbered(sql string, params suite.Params) (string, []any) {
	var args []any
	sql = suite.Substitute(sql, func(name string) string {
		args = append(args, params[name])
		return "$" + strconv.Itoa(len(args))
	})
	return sql, args
}

// folderSize adds up the lengths of the files under dir.
func folderSize(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil // A merge has just removed it.
		}
		return err
	})
	return total, err
}

// widen turns a driver's narrow integers into int64.
func widen(v any) any {
	switch v := v.(type) {
	case int8:
		return int64(v)
	case int16:
		return int64(v)
	case int32:
		return int64(v)
	}
	return v
}
