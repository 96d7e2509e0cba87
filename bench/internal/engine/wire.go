package engine

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Wired is an engine that speaks the PostgreSQL protocol.
type Wired interface {
	// URL is what a client connects to.
	URL() string
}

func (p *postgres) URL() string { return p.conn.Config().ConnString() }

// URL implements [Wired].
func (b *Basalt) URL() string {
	return fmt.Sprintf("postgres://bench:%s@%s/basalt?sslmode=disable", b.key, b.pg)
}

// Resident returns the bytes of the server's memory that are not mapped files.
func (b *Basalt) Resident() (int64, error) { return b.memory("RssAnon:") }

// overWire is Basalt, queried as PostgreSQL is.
type overWire struct {
	*Basalt
	wire postgres
}

func (b *Basalt) overWire(ctx context.Context) (_ Engine, err error) {
	w := &overWire{Basalt: b}
	w.wire.conn, err = pgx.Connect(ctx, b.URL())
	return w, err
}

func (w *overWire) Query(ctx context.Context, sql string, params suite.Params) ([]answer.Row, time.Duration, error) {
	return w.wire.Query(ctx, sql, params)
}

// Pgbench returns the path of pgbench, which it installs if need be.
func Pgbench(ctx context.Context, cache string) (string, error) {
	home, err := installPostgres(ctx, cache)
	return filepath.Join(home, "bin", "pgbench"), err
}

// Inline writes the parameters into sql as literals.
func Inline(sql string, params suite.Params) string { return inline(sql, params) }
