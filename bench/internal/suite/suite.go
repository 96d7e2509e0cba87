// Package suite describes a workload as plain data: files, each peer's set-up, and queries.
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
	OpenSearch Engine = "opensearch"
)

// The further ways to run Basalt. An engine's name may end in some, each after a plus sign.
const (
	Wire    = "wire"    // Through the PostgreSQL wire.
	Updates = "updates" // While documents are being written again.
	Tuned   = "tuned"   // After self-tuning has seen the queries.
)

// Base is the engine without its ways.
func (e Engine) Base() Engine {
	base, _, _ := strings.Cut(string(e), "+")
	return Engine(base)
}

// Ways lists what follows the base.
func (e Engine) Ways() []string { return strings.Split(string(e), "+")[1:] }

// Suite is one workload on one data set.
type Suite struct {
	Key     string // Identifies the data; usable as a folder name.
	Tables  []Table
	Setup   map[Engine]Setup // Peers only: Basalt gets none.
	Queries []Query
}

// Setup is the statements that prepare a peer. In them, :file is the first table's file, and
// :folder the folder that it is in.
type Setup struct {
	Load []string // Timed: they leave the data indexed and durable.
	Tidy []string // Timed apart: optional work that makes queries faster.
	Warm []string // Not timed: they fill the engine's caches before the queries.
}

// Class groups the queries that share a table and a geometric mean, and is their heading.
type Class string

// The classes of the events suite.
const (
	Selective Class = "Selective queries"
	Scan      Class = "Scans"
)

// Query is one question in several dialects. Its rows come in a fixed order, and its columns
// in the same order in every dialect.
type Query struct {
	Name   string
	Class  Class
	Needle bool              // Matches about as many rows whatever the size of the data.
	SQL    map[Engine]string // With :name parameters. An engine left out skips the query.
	Warmup []Params
	Timed  []Params

	Baseline   string // The name of a query, with as many parameter sets, that Basalt's time is set against.
	Equivalent bool   // The baseline must give the same answers.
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
