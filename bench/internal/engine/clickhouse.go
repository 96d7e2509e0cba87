package engine

import (
	"context"
	_ "embed" // For the script.
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const chdbPackage = "chdb@3.4.0"

// ClickHouseDurable is the settings by which a table's writes survive a crash, and its merged parts go soon.
const ClickHouseDurable = `fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 1`

//go:embed clickhouse.js
var clickHouseScript string

var clickHouseSession = []string{
	`CREATE DATABASE IF NOT EXISTS bench ENGINE = Atomic`,
	`USE bench`,
	`SET use_query_cache = 0, use_query_condition_cache = 0, session_timezone = 'UTC',
		date_time_output_format = 'iso', output_format_json_quote_64bit_integers = 0`,
}

// clickHouse is ClickHouse embedded in a Node.js child, which times the queries itself.
type clickHouse struct {
	node     *process
	requests *json.Encoder
	replies  *json.Decoder
}

func startClickHouse(ctx context.Context, cache, dir string) (Engine, error) {
	home := filepath.Join(cache, chdbPackage)
	if err := install(ctx, home, "npm", "install", "--prefix", home, "--ignore-scripts", "--no-audit", chdbPackage); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "node", "-e", clickHouseScript, filepath.Join(home, "node_modules", "chdb"), filepath.Join(dir, "data"))
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	node, err := spawn(cmd, dir, syscall.SIGTERM)
	if err != nil {
		return nil, err
	}
	c := &clickHouse{node: node, requests: json.NewEncoder(stdin), replies: json.NewDecoder(stdout)}
	for _, sql := range clickHouseSession {
		if _, _, err := c.send(sql); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

func (c *clickHouse) Version(ctx context.Context) (string, error) {
	return scalar[string](ctx, c, `SELECT version() AS v`, nil)
}

func (c *clickHouse) Load(ctx context.Context, s *suite.Suite) (Load, error) {
	load, err := loadPeer(s, suite.ClickHouse, func(sql string) error {
		_, _, err := c.send(sql)
		return err
	})
	if err != nil {
		return load, err
	}
	// The folder would also count parts that were merged away and await deletion.
	load.Bytes, err = scalar[int64](ctx, c, `SELECT sum(bytes_on_disk) AS v FROM system.parts WHERE active AND database = 'bench'`, nil)
	return load, err
}

func (c *clickHouse) Query(_ context.Context, sql string, params suite.Params) ([]answer.Row, time.Duration, error) {
	return c.send(inline(sql, params))
}

func (c *clickHouse) send(sql string) ([]answer.Row, time.Duration, error) {
	if err := c.requests.Encode(sql); err != nil {
		return nil, 0, fmt.Errorf("writing to node: %w", err)
	}
	var reply struct {
		Nanos       time.Duration
		Rows, Error string
	}
	if err := c.replies.Decode(&reply); err != nil {
		return nil, 0, fmt.Errorf("reading from node: %w", err)
	}
	if reply.Error != "" {
		return nil, 0, errors.New(reply.Error)
	}
	rows, err := decodeRows([]byte(reply.Rows), nil)
	return rows, reply.Nanos, err
}

func (c *clickHouse) Close() error { return c.node.stop() }
