package engine

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// StartUpstreamPostgres starts a server with default settings whose tables can be followed, and connects to it.
func StartUpstreamPostgres(ctx context.Context, cache, dir string) (_ *pgx.Conn, stop func() error, _ error) {
	e, err := startPostgresWith(ctx, cache, dir, []string{"listen_addresses=" + loopback, "unix_socket_directories=", "wal_level=logical"})
	if err != nil {
		return nil, nil, err
	}
	return e.(*postgres).conn, e.Close, nil
}
