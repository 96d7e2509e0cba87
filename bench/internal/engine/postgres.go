package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// nobody is the user and group that PostgreSQL runs as when the benchmark is root, which it refuses to be.
const nobody = 65534

// Writes stay durable. The planner is told that the data is in memory, and plans each statement once.
var postgresSettings = []string{
	"listen_addresses=" + loopback, "unix_socket_directories=", "timezone=UTC",
	"shared_buffers=6GB", "effective_cache_size=12GB", "work_mem=1GB", "maintenance_work_mem=1GB",
	"wal_level=minimal", "max_wal_senders=0", "max_wal_size=16GB", "autovacuum=off",
	"jit=off", "random_page_cost=1.1", "max_parallel_workers_per_gather=0", "plan_cache_mode=force_generic_plan",
}

// postgres is a PostgreSQL server and one TCP connection to it.
type postgres struct {
	server *process
	conn   *pgx.Conn
}

func installPostgres(ctx context.Context, cache string) (home string, err error) {
	home = filepath.Join(cache, "postgresql-18-pgvector")
	return home, install(ctx, home, "micromamba", "create", "-y", "-p", home, "--override-channels", "-c", "conda-forge", "postgresql=18", "pgvector")
}

func startPostgres(ctx context.Context, cache, dir string) (Engine, error) {
	return startPostgresWith(ctx, cache, dir, postgresSettings)
}

func startPostgresWith(ctx context.Context, cache, dir string, settings []string) (Engine, error) {
	home, err := installPostgres(ctx, cache)
	if err != nil {
		return nil, err
	}
	password, err := initPostgres(home, dir)
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	cmd := postgresCommand(home, dir, "postgres", "-p", ports[0])
	for _, setting := range settings {
		cmd.Args = append(cmd.Args, "-c", setting)
	}
	p := &postgres{}
	if p.server, err = spawn(cmd, dir, syscall.SIGINT); err != nil {
		return nil, err
	}
	url := fmt.Sprintf("postgres://bench:%s@%s:%s/postgres?sslmode=disable", password, loopback, ports[0])
	err = p.server.await(ctx, func() (err error) {
		p.conn, err = pgx.Connect(ctx, url)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func postgresCommand(home, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(home, "bin", program), append(args, "-D", filepath.Join(dir, "data"))...)
	cmd.Dir = "/"
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// initPostgres makes a cluster in dir unless one is there, and returns its password.
func initPostgres(home, dir string) (string, error) {
	path := filepath.Join(dir, "password")
	if saved, err := os.ReadFile(path); err == nil {
		return string(saved), nil
	}
	password, data := rand.Text(), filepath.Join(dir, "data")
	if err := errors.Join(os.WriteFile(path, []byte(password), 0o600), os.Mkdir(data, 0o700)); err != nil {
		return "", err
	}
	if os.Geteuid() == 0 {
		if err := errors.Join(os.Chown(path, nobody, nobody), os.Chown(data, nobody, nobody)); err != nil {
			return "", err
		}
	}
	err := run(postgresCommand(home, dir, "initdb", "-U", "bench", "--pwfile", path, "--auth", "scram-sha-256", "--locale", "C", "-E", "UTF8"))
	if err != nil && os.Geteuid() == 0 {
		err = fmt.Errorf("%w\nPostgreSQL runs as nobody, who must be able to reach %s and %s", err, home, dir)
	}
	return password, err
}

func (p *postgres) Version(ctx context.Context) (string, error) {
	return scalar[string](ctx, p, `SELECT current_setting('server_version') AS v`, nil)
}

// Load streams the suite's file to any statement that copies FROM STDIN.
func (p *postgres) Load(ctx context.Context, s *suite.Suite) (Load, error) {
	load, err := loadPeer(s, suite.Postgres, func(sql string) error {
		if !strings.Contains(sql, "FROM STDIN") {
			_, err := p.conn.Exec(ctx, sql)
			return err
		}
		file, err := os.Open(s.Tables[0].File)
		if err != nil {
			return err
		}
		_, err = p.conn.PgConn().CopyFrom(ctx, file, sql)
		return errors.Join(err, file.Close())
	})
	if err != nil {
		return load, err
	}
	load.Bytes, err = scalar[int64](ctx, p, `SELECT sum(pg_total_relation_size(relid))::bigint AS v FROM pg_stat_user_tables`, nil)
	return load, err
}

func prepare(ctx context.Context, conn *pgx.Conn, sql string, params suite.Params) (*pgconn.StatementDescription, [][]byte, error) {
	sql, args := numbered(sql, params)
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = []byte(text(arg))
	}
	statement, err := conn.Prepare(ctx, sql, sql) // pgx prepares each text only once.
	return statement, values, err
}

// execute takes no context, which spares the driver the cost of watching one.
func execute(conn *pgx.Conn, statement *pgconn.StatementDescription, values [][]byte) *pgconn.ResultReader {
	return conn.PgConn().ExecStatement(context.Background(), statement, values, nil, []int16{pgx.BinaryFormatCode})
}

func (p *postgres) Query(ctx context.Context, sql string, params suite.Params) ([]answer.Row, time.Duration, error) {
	statement, values, err := prepare(ctx, p.conn, sql, params)
	if err != nil {
		return nil, 0, err
	}
	start := time.Now()
	result := execute(p.conn, statement, values).Read()
	elapsed := time.Since(start)
	if result.Err != nil {
		return nil, 0, result.Err
	}
	rows := make([]answer.Row, len(result.Rows))
	for i, cells := range result.Rows {
		rows[i] = make(answer.Row, len(cells))
		for j, field := range statement.Fields {
			if rows[i][j], err = p.decode(field, cells[j]); err != nil {
				return nil, 0, fmt.Errorf("column %s: %w", field.Name, err)
			}
		}
	}
	return rows, elapsed, nil
}

func (p *postgres) decode(field pgconn.FieldDescription, cell []byte) (any, error) {
	var v any
	if err := p.conn.TypeMap().Scan(field.DataTypeOID, pgx.BinaryFormatCode, cell, &v); err != nil {
		return nil, err
	}
	if numeric, ok := v.(pgtype.Numeric); ok {
		f, err := numeric.Float64Value()
		return f.Float64, err
	}
	return widen(v), nil
}

func (p *postgres) Close() error {
	return errors.Join(p.conn.Close(context.Background()), p.server.stop())
}
