package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
)

// A table is what the catalog says of the followed table.
type table struct {
	oid         string
	name        string // Qualified and quoted by the server.
	partitioned bool
	columns     []string // Those that are published.
	types       []string
	key         []string
	shape       mirror.Shape
}

// only names the table without those that inherit from it.
func (t *table) only() string {
	if t.partitioned {
		return t.name
	}
	return "ONLY " + t.name
}

func (t *table) selectAll() string {
	quoted := make([]string, len(t.columns))
	for i, name := range t.columns {
		quoted[i] = quote(name)
	}
	return "SELECT " + strings.Join(quoted, ", ") + " FROM " + t.only()
}

func (s *session) version() int {
	major, _, _ := strings.Cut(s.control.ParameterStatus("server_version"), ".")
	n, _ := strconv.Atoi(major[:len(major)-len(strings.TrimLeft(major, "0123456789"))])
	return n
}

func (s *session) checkServer(ctx context.Context) error {
	rows, err := s.control.query(ctx, `SELECT current_setting('wal_level'), pg_is_in_recovery()`)
	switch {
	case err != nil:
		return err
	case s.version() < 13:
		return errors.New("the server must be PostgreSQL 13 or later")
	case rows[0][0] != "logical":
		return fmt.Errorf("wal_level is %s; run ALTER SYSTEM SET wal_level = logical, and restart the server", rows[0][0])
	case rows[0][1] == "t":
		return errors.New("the server is a standby; connect to its primary")
	}
	return nil
}

// checkRights checks what only a new source needs.
func (s *session) checkRights(ctx context.Context, t *table) error {
	rows, err := s.control.query(ctx, `SELECT pg_has_role(relowner, 'USAGE') AND has_database_privilege(current_database(), 'CREATE'),
		(SELECT count(*) FROM pg_replication_slots) < current_setting('max_replication_slots')::int FROM pg_class WHERE oid = $1`, t.oid)
	switch {
	case err != nil:
		return err
	case rows[0][0] != "t" && s.PublicationName == "":
		return fmt.Errorf("to make a publication the user must own %s and have CREATE on the database; or have its owner run "+
			"CREATE PUBLICATION basalt FOR TABLE %[1]s WITH (publish_via_partition_root), and set publication_name to basalt", t.name)
	case rows[0][1] != "t":
		return errors.New("every replication slot is in use; drop one, or raise max_replication_slots and restart the server")
	}
	if _, err := s.control.query(ctx, t.selectAll()+" LIMIT 0"); err != nil {
		return fmt.Errorf("%w; the user needs SELECT on %s, and BYPASSRLS if it has row security", err, t.name)
	}
	return nil
}

func (s *session) publish(ctx context.Context, t *table) error {
	if s.PublicationName != "" {
		return nil
	}
	options := "publish_via_partition_root"
	if s.version() >= 18 {
		options += ", publish_generated_columns = stored"
	}
	_, err := s.control.query(ctx, fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (%s)", s.slot, t.only(), options))
	return err
}

// Catalog columns that only later versions have are read through to_jsonb.
const (
	tableQuery = `SELECT c.oid, format('%I.%I', n.nspname, c.relname), c.relkind, c.relpersistence,
	c.relreplident = 'n' OR EXISTS (SELECT FROM pg_partition_tree(c.oid) t JOIN pg_class l ON l.oid = t.relid WHERE t.isleaf AND l.relreplident = 'n'),
	p.oid::text || '.' || p.xmin::text || '.' || coalesce((SELECT r.oid FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = c.oid), 0),
	p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND pt.tablename IS NOT NULL AND to_jsonb(pt)->>'rowfilter' IS NULL,
	to_jsonb(pt)->>'attnames'
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN pg_publication p ON p.pubname = $2
	LEFT JOIN pg_publication_tables pt ON (pt.pubname, pt.schemaname, pt.tablename) = (p.pubname, n.nspname, c.relname)
	WHERE c.oid = to_regclass($1)`

	// A deferrable key cannot identify a row in the log, and publishing its table would make updates of it fail.
	keyQuery = `SELECT a.attname FROM pg_class c JOIN pg_index i ON i.indrelid = c.oid
	CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, place) JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, k.attnum)
	WHERE c.oid = $1 AND i.indimmediate AND k.place <= i.indnkeyatts AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
	ORDER BY k.place`

	columnQuery = `SELECT attname, atttypid, attnum, atthasdef OR atthasmissing OR attidentity <> '' OR typdefault IS NOT NULL,
	CASE WHEN typname IN ('varchar', 'text') THEN 'text' ELSE format_type(atttypid, atttypmod) END
	FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
	AND (attgenerated = '' OR attgenerated = 's' AND $3) AND ($2 = '' OR nullif($2, '')::jsonb ? attname) ORDER BY attnum`

	// The log says nothing of a partition that is attached, detached or truncated, or of a label that is renamed. A partition
	// that was attached by the transaction that made it came empty.
	factQuery = `SELECT 'partition ' || c.relfilenode, NOT i.xmin = y.xmin FROM pg_partition_tree($1::oid::regclass) t JOIN pg_class c ON c.oid = t.relid
	JOIN pg_inherits i ON i.inhrelid = c.oid JOIN pg_type y ON y.oid = c.reltype WHERE t.isleaf AND t.level > 0
	UNION ALL SELECT 'label ' || e.oid || ' ' || hashtext(e.enumlabel::text), false FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
	JOIN pg_enum e ON e.enumtypid IN (t.oid, t.typelem, t.typbasetype) WHERE a.attrelid = $1`
)

// describe reads the catalog, and checks that the table can be followed. The name is a parameter, never part of the SQL.
func (s *session) describe(ctx context.Context) (*table, error) {
	rows, err := s.control.query(ctx, tableQuery, s.TableName, s.publication)
	if err != nil {
		return nil, fmt.Errorf("looking for the table %q: %w", s.TableName, err)
	} else if len(rows) == 0 {
		return nil, fmt.Errorf(`there is no table %q in the database; write table_name as in SQL, such as public.orders or "Orders"`, s.TableName)
	}
	row := rows[0]
	t := &table{oid: row[0], name: row[1], partitioned: row[2] == "p"}
	t.shape = mirror.Shape{"table " + t.oid: true, "publication " + row[5] + row[6]: true}
	switch {
	case row[2] != "r" && !t.partitioned:
		return nil, fmt.Errorf("%s is not a table, so its changes are not logged", t.name)
	case row[3] != "p":
		return nil, fmt.Errorf("%s is not logged; run ALTER TABLE %[1]s SET LOGGED", t.name)
	case row[4] == "t":
		return nil, fmt.Errorf("%s or a partition of it has no replica identity; run ALTER TABLE %[1]s REPLICA IDENTITY DEFAULT", t.name)
	case row[6] != "t" && s.PublicationName != "":
		return nil, fmt.Errorf("the publication %q must exist and publish every insert, update, delete and truncate of %s, "+
			"with no row filter, and with publish_via_partition_root if it has partitions", s.publication, t.name)
	}
	published := row[7]
	if s.PublicationName == "" {
		published = ""
	}
	if rows, err = s.control.query(ctx, columnQuery, t.oid, published, strconv.FormatBool(s.version() >= 18)); err != nil {
		return nil, err
	}
	for _, c := range rows {
		t.columns, t.types = append(t.columns, c[0]), append(t.types, c[1])
		t.shape[fmt.Sprintf("column %s %q %q", c[2], c[0], c[4])] = c[3] == "t"
	}
	if rows, err = s.control.query(ctx, keyQuery, t.oid); err != nil {
		return nil, err
	}
	t.key = slices.Concat(rows...)
	if _, ok := mirror.NewLayout(t.columns, t.key); !ok {
		return nil, fmt.Errorf("%s needs a primary key that is published and not deferrable; run ALTER TABLE %[1]s ADD PRIMARY KEY (…), "+
			"or name a unique index with REPLICA IDENTITY USING INDEX", t.name)
	}
	t.shape[fmt.Sprintf("key %q", t.key)] = true
	rows, err = s.control.query(ctx, factQuery, t.oid)
	for _, fact := range rows {
		t.shape[fact[0]] = fact[1] == "t"
	}
	return t, err
}
