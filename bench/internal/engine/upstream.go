package engine

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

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

// StartUpstreamMySQL starts a server whose user root has no password, and returns when ready succeeds for its address.
func StartUpstreamMySQL(ctx context.Context, cache, dir string, ready func(address string) error) (stop func() error, _ error) {
	program, err := conda(ctx, cache, "mysql-server=8.4", "mysqld")
	if err != nil {
		return nil, err
	}
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data")}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	if err := run(exec.CommandContext(ctx, program, append(common, "--initialize-insecure")...)); err != nil {
		return nil, err
	}
	return listen(ctx, dir, ready, program, append(common, "--bind-address="+loopback, "--socket=socket", "--mysqlx=OFF")...)
}

// StartUpstreamMongoDB starts the one member of a replica set that is yet to be initiated, likewise.
func StartUpstreamMongoDB(ctx context.Context, cache, dir string, ready func(address string) error) (stop func() error, _ error) {
	program, err := conda(ctx, cache, "mongodb", "mongod")
	if err != nil {
		return nil, err
	}
	return listen(ctx, dir, ready, program, "--dbpath", dir, "--bind_ip", loopback, "--nounixsocket", "--replSet", "rs0")
}

// listen starts a server that takes --port.
func listen(ctx context.Context, dir string, ready func(address string) error, program string, args ...string) (stop func() error, _ error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	p, err := spawn(exec.Command(program, append(args, "--port="+ports[0])...), dir, syscall.SIGTERM)
	if err != nil {
		return nil, err
	}
	return p.stop, p.await(ctx, func() error { return ready(loopback + ":" + ports[0]) })
}

// conda returns the path of a program from conda-forge, which it installs if need be.
func conda(ctx context.Context, cache, pkg, program string) (string, error) {
	home := filepath.Join(cache, strings.ReplaceAll(pkg, "=", "-"))
	err := install(ctx, home, "micromamba", "create", "-y", "-p", home, "--override-channels", "-c", "conda-forge", pkg)
	return filepath.Join(home, "bin", program), err
}
