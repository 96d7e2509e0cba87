package mysql

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
)

func (s *session) mariaDB() bool { return strings.Contains(s.GetServerVersion(), "MariaDB") }

// identity tells the server from its replicas, whose logs have other positions.
func (s *session) identity() string {
	return s.variables["server_id"] + " " + s.variables["server_uuid"]
}

func (s *session) checkServer() (err error) {
	s.variables, err = s.pairs(`SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image',
		'binlog_row_metadata', 'binlog_row_value_options', 'server_id', 'server_uuid', 'lower_case_table_names')`)
	if err != nil {
		return err
	} else if s.variables["log_bin"] != "ON" {
		return errors.New("the binary log is off; start the server with --log-bin --binlog-format=ROW --server-id=1")
	}
	for _, need := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}} {
		if have := s.variables[need[0]]; have != need[1] {
			return fmt.Errorf("%s is %s; run SET GLOBAL %[1]s = '%[3]s', set it in the server's configuration too, and reconnect the writers", need[0], have, need[1])
		}
	}
	return nil
}

// logEnd returns the end of the log, and checks that the database is logged.
func (s *session) logEnd() (position, error) {
	show := "SHOW MASTER STATUS"
	if order, _ := s.CompareServerVersion("8.2.0"); order >= 0 && !s.mariaDB() {
		show = "SHOW BINARY LOG STATUS"
	}
	rows, err := s.query(show)
	if err != nil {
		return position{}, fmt.Errorf("%w; GRANT REPLICATION CLIENT ON *.* TO %s", err, quote(s.server.User))
	} else if len(rows) == 0 {
		return position{}, errors.New("the server has no binary log")
	}
	only, ignored := strings.Split(rows[0][2], ","), strings.Split(rows[0][3], ",")
	if only[0] != "" && !slices.Contains(only, s.DatabaseName) || only[0] == "" && slices.Contains(ignored, s.DatabaseName) {
		return position{}, fmt.Errorf("the binary log leaves out %s; change the server's binlog-do-db or binlog-ignore-db", quote(s.DatabaseName))
	}
	return parsePosition(rows[0][1] + " 0 " + rows[0][0])
}

// same compares the names of tables or databases as the server does.
func (s *session) same(a, b string) bool {
	return a == b || s.variables["lower_case_table_names"] != "0" && strings.EqualFold(a, b)
}

// A table is what the catalog says of the followed table.
type table struct {
	*mirror.Layout
	columns []column
	shape   mirror.Shape
}

var (
	cascade = regexp.MustCompile(`(?m)^  CONSTRAINT .* FOREIGN KEY .* ON (DELETE|UPDATE) (CASCADE|SET NULL)`)
	// These indexes add hidden columns to the log, after the others.
	hiddenColumn = regexp.MustCompile(`(?m)^  (UNIQUE )?KEY .*(USING HASH|[(,]\()`)
)

// describe reads the catalog, and checks that the table can be followed.
func (s *session) describe() (*table, error) {
	const ours = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
	rows, err := s.query("SELECT TABLE_TYPE, ENGINE FROM information_schema.TABLES"+ours, s.DatabaseName, s.TableName)
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0:
		return nil, fmt.Errorf("there is no table %s, or the user lacks SELECT on it", s.name())
	case rows[0][0] != "BASE TABLE":
		return nil, fmt.Errorf("%s is of the type %s; only a plain table can be followed", s.name(), rows[0][0])
	case rows[0][1] != "InnoDB":
		return nil, fmt.Errorf("%s has no snapshots; run ALTER TABLE %[1]s ENGINE = InnoDB", s.name())
	}
	if rows, err = s.query("SHOW CREATE TABLE " + s.name()); err != nil {
		return nil, fmt.Errorf("%w; the user needs SELECT on the whole table", err)
	}
	definition := rows[0][1]
	if cascade.MatchString(definition) && !s.IgnoreCascades {
		return nil, fmt.Errorf("a foreign key of %s cascades, and InnoDB does not log the rows that this changes; "+
			"remove the action, or set ignore_cascades if it never fires or such rows may go stale", s.name())
	}
	if rows, err = s.query(`SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME, CHARACTER_OCTET_LENGTH,
		IF(IS_NULLABLE = 'YES' AND COALESCE(COLUMN_DEFAULT, 'NULL') = 'NULL' AND EXTRA = '', 'empty', '')
		FROM information_schema.COLUMNS`+ours+" ORDER BY ORDINAL_POSITION", s.DatabaseName, s.TableName); err != nil {
		return nil, err
	}
	t := &table{shape: mirror.Shape{}}
	var names []string
	for i, row := range rows {
		c := column{name: row[0], kind: row[1], declared: row[2], charset: row[3], width: row[4]}
		if c.kind == "longtext" && strings.Contains(definition, "CHECK (json_valid("+quote(c.name)+"))") {
			c.kind = "json" // As MariaDB spells it.
		}
		if err := s.prepare(&c); err != nil {
			return nil, fmt.Errorf("the column %s: %w", quote(c.name), err)
		}
		names, t.columns = append(names, c.name), append(t.columns, c)
		t.shape[fmt.Sprintf("column %d %q %q %s %s", i, c.name, c.declared, c.kind, c.charset)] = row[5] != "empty" || hiddenColumn.MatchString(definition)
	}
	if rows, err = s.query("SELECT COLUMN_NAME FROM information_schema.STATISTICS"+ours+" AND INDEX_NAME = 'PRIMARY' ORDER BY SEQ_IN_INDEX", s.DatabaseName, s.TableName); err != nil {
		return nil, err
	}
	key, ok := slices.Concat(rows...), false
	if t.Layout, ok = mirror.NewLayout(names, key); !ok {
		return nil, fmt.Errorf("%s needs a primary key; run ALTER TABLE %[1]s ADD PRIMARY KEY (…)", s.name())
	}
	t.shape[fmt.Sprintf("key %q", key)] = true
	return t, nil
}
