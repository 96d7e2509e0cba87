package tpc

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
)

// Outcome is the size of a right answer, and the time of one cold run.
type Outcome struct {
	Rows           int
	Basalt, DuckDB time.Duration
}

// Check runs the text as it stands on both engines. Where the rows differ, it asks DuckDB which of
// them tie under ORDER BY, and accepts any order of those, and any choice of them under LIMIT.
func Check(ctx context.Context, basalt, duck engine.Engine, sql string) (Outcome, error) {
	want, duckTime, err := duck.Query(ctx, sql, nil)
	if err != nil {
		return Outcome{}, fmt.Errorf("on DuckDB: %w", err)
	}
	got, basaltTime, err := basalt.Query(ctx, sql, nil)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{len(want), basaltTime.Round(time.Millisecond), duckTime.Round(time.Millisecond)}
	if err := answer.InOrder(got, want); err == nil || len(got) != len(want) {
		return outcome, err
	}
	var orders [2][]answer.Row
	for i, direction := range []string{"ASC NULLS LAST", "DESC NULLS FIRST"} {
		if orders[i], _, err = duck.Query(ctx, breakTies(sql, len(want[0]), direction), nil); err != nil {
			return outcome, fmt.Errorf("finding ties on DuckDB: %w", err)
		}
	}
	ranking, err := answer.Rank(orders[0], orders[1])
	if err != nil {
		return outcome, fmt.Errorf("finding ties on DuckDB: %w", err)
	}
	return outcome, ranking.Check(got, len(want))
}

var (
	ending  = regexp.MustCompile(`(?i)(\sLIMIT\s+\d+)?[\s;]*$`)
	orderBy = regexp.MustCompile(`(?i)\bORDER\s+BY\b`)
)

// breakTies drops a query's final LIMIT and adds all its columns to its ORDER BY.
func breakTies(sql string, columns int, direction string) string {
	sql = ending.ReplaceAllString(sql, "")
	separator := "\nORDER BY "
	for _, at := range orderBy.FindAllStringIndex(sql, -1) {
		if before := sql[:at[0]]; strings.Count(before, "(") == strings.Count(before, ")") {
			separator = ", "
		}
	}
	for i := range columns {
		sql += fmt.Sprintf("%s%d %s", separator, i+1, direction)
		separator = ", "
	}
	return sql
}
