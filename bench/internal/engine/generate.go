package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// QueriesFile is where a generated data set may keep its queries.
const QueriesFile = "queries.list"

// Generate fills folder with a data set, unless an earlier run did. It runs the statements on an
// empty DuckDB, where :queries is the folder's QueriesFile, and each table that they make is exported
// as NDJSON, along with what IMPORT DATABASE needs. It returns the tables, in order of name.
func Generate(ctx context.Context, folder string, statements ...string) ([]suite.Table, error) {
	err := Once(folder, func(partial string) error {
		params := suite.Params{"folder": partial, "tables": filepath.Join(partial, suite.TablesFile), "queries": filepath.Join(partial, QueriesFile)}
		return Script(ctx, params, append(statements,
			`EXPORT DATABASE :folder (FORMAT json)`,
			`COPY (SELECT table_name AS Name, estimated_size AS Docs FROM duckdb_tables() ORDER BY 1) TO :tables (FORMAT json, ARRAY)`)...)
	})
	if err != nil {
		return nil, err
	}
	return suite.ReadTables(folder)
}

// Once makes folder, unless it is there, by renaming another when fill has filled that.
func Once(folder string, fill func(partial string) error) error {
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	log.Printf("generating %s", folder)
	partial := folder + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	if err := fill(partial); err != nil {
		return errors.Join(err, os.RemoveAll(partial))
	}
	return os.Rename(partial, folder)
}

// Script runs statements on an empty DuckDB.
func Script(ctx context.Context, params suite.Params, statements ...string) (err error) {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	db.SetMaxOpenConns(1)
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, inline(statement, params)); err != nil {
			return fmt.Errorf("%.60s: %w", statement, err)
		}
	}
	return nil
}

// Import is the set-up by which DuckDB loads a generated data set, with the types that it was made with.
var Import = suite.Setup{Load: []string{`IMPORT DATABASE :folder`, `CHECKPOINT`}}
