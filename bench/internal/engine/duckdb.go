package engine

import (
	"context"
	"database/sql"
	"errors"
	"math/big"
	"path/filepath"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// duckDB is DuckDB embedded in this process.
type duckDB struct {
	dir      string
	db       *sql.DB
	prepared map[string]*sql.Stmt
}

func startDuckDB(ctx context.Context, dir string) (Engine, error) {
	db, err := sql.Open("duckdb", filepath.Join(dir, "bench.duckdb")+"?storage_compatibility_version=latest&autoinstall_known_extensions=false")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := db.PingContext(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &duckDB{dir: dir, db: db, prepared: map[string]*sql.Stmt{}}, nil
}

func (d *duckDB) Version(ctx context.Context) (string, error) {
	return scalar[string](ctx, d, `SELECT version() AS v`, nil)
}

func (d *duckDB) Load(ctx context.Context, s *suite.Suite) (Load, error) {
	load, err := loadPeer(s, suite.DuckDB, func(sql string) error {
		_, err := d.db.ExecContext(ctx, sql)
		return err
	})
	if err != nil {
		return load, err
	}
	load.Bytes, err = folderSize(d.dir)
	return load, err
}

func (d *duckDB) Query(ctx context.Context, query string, params suite.Params) ([]answer.Row, time.Duration, error) {
	query, args := numbered(query, params)
	statement := d.prepared[query]
	if len(args) == 0 {
		// With nothing to bind, planning is part of the query.
		return timeDuck(func() (*sql.Rows, error) { return d.db.QueryContext(ctx, query) })
	}
	if statement == nil {
		var err error
		if statement, err = d.db.PrepareContext(ctx, query); err != nil {
			return nil, 0, err
		}
		d.prepared[query] = statement
	}
	// A context that cannot be cancelled spares the driver the cost of watching one.
	return timeDuck(func() (*sql.Rows, error) { return statement.Query(args...) })
}

// timeDuck times a call. The driver computes the whole result before it returns.
func timeDuck(query func() (*sql.Rows, error)) ([]answer.Row, time.Duration, error) {
	start := time.Now()
	result, err := query()
	elapsed := time.Since(start)
	if err != nil {
		return nil, 0, err
	}
	rows, err := duckRows(result)
	return rows, elapsed, errors.Join(err, result.Close())
}

func duckRows(result *sql.Rows) ([]answer.Row, error) {
	names, err := result.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	var rows []answer.Row
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		row := make(answer.Row, len(names))
		for i := range names {
			row[i] = duckValue(values[i])
		}
		rows = append(rows, row)
	}
	return rows, result.Err()
}

func duckValue(v any) any {
	switch v := v.(type) {
	case duckdb.Decimal:
		return v.Float64()
	case []any:
		for i := range v {
			v[i] = duckValue(v[i])
		}
	case *big.Int:
		if v.IsInt64() {
			return v.Int64()
		}
		f, _ := v.Float64()
		return f
	}
	return widen(v)
}

func (d *duckDB) Close() error { return d.db.Close() }
