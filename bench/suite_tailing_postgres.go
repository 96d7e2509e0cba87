package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/tailing"
)

func init() { upstreams["postgres"] = postgresUpstream }

func postgresUpstream(ctx context.Context, o options) (u tailing.Upstream, stop func(), err error) {
	dir := filepath.Join(o.Dir, "upstream-postgres")
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return u, nil, err
	}
	conn, shutDown, err := engine.StartUpstreamPostgres(ctx, o.Cache, dir)
	if err != nil {
		return u, nil, err
	}
	stop = func() {
		if err := errors.Join(shutDown(), os.RemoveAll(dir)); err != nil {
			log.Print(err)
		}
	}
	if _, err := conn.Exec(ctx, "CREATE TABLE changes (id bigint PRIMARY KEY, tick bigint, text text)"); err != nil {
		stop()
		return u, nil, err
	}
	return tailing.Upstream{
		Kind: "postgres", Integration: map[string]any{"connection_uri": conn.Config().ConnString()}, Settings: map[string]any{"table_name": "changes"},
		Commit: func(ctx context.Context, rows []tailing.Row) error {
			ids, ticks, texts := make([]int, len(rows)), make([]int, len(rows)), make([]string, len(rows))
			for i, r := range rows {
				ids[i], ticks[i], texts[i] = r.ID, r.Tick, r.Text
			}
			_, err := conn.Exec(ctx, `INSERT INTO changes SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[])
				ON CONFLICT (id) DO UPDATE SET tick = excluded.tick, text = excluded.text`, ids, ticks, texts)
			return err
		},
	}, stop, nil
}
