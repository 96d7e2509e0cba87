// Package suite describes a workload as plain data: a file, each peer's set-up, and queries.
//
// It is all that a workload, an engine and the report know of each other.
package suite

import (
	"regexp"
	"strings"
)

// Engine names a database under test, and so its SQL dialect.
type Engine string

// The engines.
const (
	Basalt     Engine = "basalt"
	ClickHouse Engine = "clickhouse"
	DuckDB     Engine = "duckdb"
	Postgres   Engine = "postgres"
)

// Suite is one workload on one data set.
type Suite struct {
	Key     string // Identifies the data; usable as a folder name.
	Table   string
	File    string // Absolute path of the NDJSON file.
	Docs    int
	Setup   map[Engine]Setup // Peers only: Basalt gets none.
	Queries []Query
}

// Setup is the statements that prepare a peer. In them, :file is the suite's file.
type Setup struct {
	Load []string // Timed: they leave the data indexed and durable.
	Tidy []string // Timed apart: optional work that makes queries faster.
	Warm []string // Not timed: they fill the engine's caches before the queries.
}

// Class groups the queries that share a geometric mean.
type Class string

// The classes.
const (
	Selective Class = "Selective queries"
	Scan      Class = "Scans"
)

// Query is one question in several dialects. Its rows come in a fixed order, and its columns
// have the same names in every dialect.
type Query struct {
	Name   string
	Class  Class
	Needle bool              // Matches about as many rows whatever the size of the data.
	SQL    map[Engine]string // With :name parameters. An engine left out skips the query.
	Warmup []Params
	Timed  []Params // Distinct from each other and from Warmup.
}

// Params holds one run's parameters, each a string, an int64 or a time.Time in UTC.
type Params map[string]any

// The leading class keeps casts (x::int) and clock times (10:30) from matching.
var parameter = regexp.MustCompile(`[\s(=,]:[a-z_]+`)

// Substitute replaces each :name in sql with text(name). It does not look for string literals, so
// they must hold nothing that looks like a parameter.
func Substitute(sql string, text func(name string) string) string {
	return parameter.ReplaceAllStringFunc(sql, func(match string) string {
		before, name, _ := strings.Cut(match, ":")
		return before + text(name)
	})
}
