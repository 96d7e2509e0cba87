package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"regexp"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/random"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

func init() {
	var r randomRun
	commands["random"] = command{
		summary: "Generated queries, checked against DuckDB",
		engines: "basalt,duckdb",
		flags: func(flags *flag.FlagSet) {
			flags.Uint64Var(&r.first, "first", 1, "number of the first query")
			flags.Uint64Var(&r.count, "count", 2000, "how many queries to run")
			flags.IntVar(&r.show, "show", 5, "how many failures of each kind to shrink and print")
		},
		build: func(_ context.Context, o options) (*suite.Suite, error) { return random.New(o.Dir, o.seed) },
		run: func(ctx context.Context, o options, s *suite.Suite) error {
			return beside(ctx, o, s, func(basalt, duck engine.Engine) error {
				r.basalt, r.duck = basalt, duck
				return r.run(ctx, o.seed)
			})
		},
	}
}

type randomRun struct {
	first, count uint64
	show         int
	basalt, duck engine.Engine
}

// A verdict is one of these, or else the gist of Basalt's error.
const (
	agreed  = "agreed"
	empty   = "agreed on no rows"
	skipped = "skipped"
	wrong   = "wrong answer"
)

var particulars = regexp.MustCompile(`\d+`)

// A query that takes DuckDB this long is skipped, and one that takes Basalt this long has failed.
const (
	duckPatience   = 500 * time.Millisecond
	basaltPatience = 5 * time.Second
)

func within(ctx context.Context, limit time.Duration, e engine.Engine, sql string) ([]answer.Row, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	rows, _, err := e.Query(ctx, sql, nil)
	return rows, cmp.Or(ctx.Err(), err)
}

func (r *randomRun) judge(ctx context.Context, q *random.Node) (verdict string, err error) {
	want, err := within(ctx, duckPatience, r.duck, q.SQL(suite.DuckDB))
	if err != nil {
		return skipped, err
	}
	got, err := within(ctx, basaltPatience, r.basalt, q.SQL(suite.Basalt))
	if err != nil {
		return fmt.Sprintf("%.70s", particulars.ReplaceAllString(err.Error(), "")), err
	}
	same := answer.AnyOrder
	if q.Ordered {
		same = answer.InOrder
	}
	if err := same(got, want); err != nil {
		return wrong, fmt.Errorf("wrong answer, Basalt's against DuckDB's: %w", err)
	}
	if len(want) == 0 {
		return empty, nil
	}
	return agreed, nil
}

func (r *randomRun) run(ctx context.Context, seed uint64) error {
	counts := map[string]int{}
	for number := r.first; number < r.first+r.count; number++ {
		q := random.Query(seed, number)
		verdict, _ := r.judge(ctx, q)
		if ctx.Err() != nil {
			r.count = number - r.first // An interrupted run still reports what it did.
			break
		}
		if counts[verdict]++; verdict == agreed || verdict == empty || verdict == skipped || counts[verdict] > r.show {
			continue
		}
		q.Shrink(func() bool {
			again, _ := r.judge(ctx, q)
			return again == verdict
		})
		_, err := r.judge(ctx, q)
		fmt.Printf("- Query %d: %.300v\n  `%s`\n", number, err, q.SQL(suite.Basalt))
	}
	refused := int(r.count) - counts[agreed] - counts[empty] - counts[skipped] - counts[wrong]
	fmt.Printf("\nOf %d queries, %d agree (%d with no rows), %d get a wrong answer and %d an error from Basalt. DuckDB refuses or is slow on %d.\n",
		r.count, counts[agreed]+counts[empty], counts[empty], counts[wrong], refused, counts[skipped])
	if refused+counts[wrong] > 0 || counts[agreed]+counts[empty] == 0 {
		return fmt.Errorf("to run one query again: bench random --seed %d --first NUMBER --count 1", seed)
	}
	return ctx.Err()
}
