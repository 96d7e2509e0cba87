package pgwire

import "testing"

// TestCatalogQueries runs the kinds of statement with which BI tools and dbt connect, list and build.
func TestCatalogQueries(t *testing.T) {
	must(connect(t, start(t).PG, key)).script(`
		CREATE SCHEMA shop; CREATE TABLE shop.o (id int PRIMARY KEY, note varchar(9) DEFAULT 'x') WITH (description = 'Orders')
		CREATE COLLECTION e; INSERT INTO e VALUES ({'at': TIMESTAMP '2024-05-01T10:07:00Z', 'geo': {'city': 'Oslo'}}), ({'rare': 1.5})
		SELECT current_setting('server_version_num')::int / 100, current_schema(), session_user = current_user => 1500|commons|t
		SELECT extversion FROM pg_extension WHERE extname = 'timescaledb' => SELECT 0
		SELECT quote_ident(table_name) FROM information_schema.tables WHERE table_schema IN (SELECT trim(s[i]) FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1), 1) AS i, string_to_array(current_setting('search_path'), ',') s) => e
		SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'e' AND ordinal_position > 2 ORDER BY 1 => at|timestamp with time zone geo|jsonb rare|double precision
		SELECT floor(extract(epoch FROM at) / 300) * 300 AS "time", count(*) FROM e WHERE at BETWEEN '2024-05-01T00:00:00Z' AND '2024-05-02T00:00:00Z' GROUP BY 1 => 1714557900|1
		SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; SET SESSION TIMEZONE TO 'UTC'
		SELECT n.nspname, c.relname, d.description, s.n_live_tup FROM pg_catalog.pg_class c JOIN pg_namespace n ON c.relnamespace = n.oid LEFT JOIN pg_description d ON c.oid = d.objoid AND d.objsubid = 0 AND d.classoid = 'pg_class'::regclass LEFT JOIN pg_stat_user_tables s ON s.relid = c.oid WHERE n.nspname !~ '^pg_' AND c.relkind IN ('r', 'p') AND has_table_privilege(current_user, '"' || n.nspname || '"."' || c.relname || '"', 'select') ORDER BY 1 => commons|e||2 shop|o|Orders|0
		SELECT c.column_name, c.udt_name, k.column_name IS NOT NULL, col_description(format('%I.%I', c.table_schema, c.table_name)::regclass, c.ordinal_position) FROM information_schema.columns c LEFT JOIN information_schema.key_column_usage k USING (table_schema, table_name, column_name) WHERE c.table_schema = 'shop' ORDER BY c.ordinal_position => id|int8|t| note|varchar|f|
		SELECT (geo #>> array['city']::text[])::text FROM e WHERE geo IS NOT NULL => Oslo
		SELECT a.attname, format_type(a.atttypid, a.atttypmod), pg_get_expr(ad.adbin, ad.adrelid, true) FROM pg_attribute a LEFT JOIN pg_attrdef ad ON a.attrelid = ad.adrelid AND a.attnum = ad.adnum LEFT JOIN pg_depend dep ON dep.refobjid = a.attrelid AND dep.deptype = 'i' WHERE NOT a.attisdropped AND a.attrelid = 'shop.o'::regclass ORDER BY a.attnum => id|bigint| note|character varying(9)|'x'
		BEGIN; CREATE TABLE "shop"."m__tmp" AS (SELECT id FROM "shop"."o"); ALTER TABLE "shop"."m__tmp" RENAME TO "m"; COMMIT; DROP TABLE IF EXISTS "shop"."m__backup" CASCADE
		BEGIN; CREATE VIEW "basalt"."shop"."v__tmp" AS (SELECT * FROM "basalt"."shop"."m"); ALTER TABLE "basalt"."shop"."v__tmp" RENAME TO "v"; COMMIT
		SELECT tablename FROM pg_tables WHERE schemaname ILIKE 'shop' UNION ALL SELECT viewname FROM pg_views WHERE schemaname ILIKE 'shop' UNION ALL SELECT matviewname FROM pg_matviews ORDER BY 1 => m o v`)
}

// TestBrowsing is W2: the ways in which each tool's source lists schemas, tables, columns and keys.
func TestBrowsing(t *testing.T) {
	address := start(t).PG
	must(connect(t, address, key)).script(`
		CREATE SCHEMA shop; CREATE TABLE shop.o (id int PRIMARY KEY, n int CHECK (n > 0)); CREATE VIEW shop.v AS SELECT id FROM shop.o
		CREATE COLLECTION e; INSERT INTO e VALUES ({'geo': {'city': 'Oslo'}, 'at': TIMESTAMP '2024-05-01T10:07:00Z'}), ({'rare': 1.5})`)
	for tool, script := range map[string]string{
		"Grafana": `
			SELECT schema_name AS "name" FROM information_schema.schemata WHERE schema_name NOT IN ('pg_catalog', 'information_schema') ORDER BY schema_name => commons shop
			SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns WHERE CASE WHEN array_length(parse_ident('shop."v"'), 1) = 2 THEN table_name = (parse_ident('shop."v"'))[2] END => id|bigint
			SELECT table_name AS "table" FROM information_schema.tables WHERE table_name IN ('e', 'o') ORDER BY CASE WHEN quote_ident(table_schema) IN (SELECT CASE WHEN trim(p[k]) = '"$user"' THEN user ELSE trim(p[k]) END FROM generate_series(1, array_upper(string_to_array(current_setting('search_path'), ','), 1)) AS k, string_to_array(current_setting('search_path'), ',') p) THEN 1 ELSE 0 END, 1 => o e`,
		"Metabase": `
			show timezone; => UTC
			SELECT typname FROM pg_type WHERE oid IN (SELECT DISTINCT enumtypid FROM pg_enum e) => SELECT 0
			WITH rights AS (SELECT NULL AS role, tablename AS table, pg_catalog.has_any_column_privilege(current_user, '"shop"."' || tablename || '"', 'update') AS update, true AS select FROM pg_catalog.pg_tables WHERE schemaname = 'shop') SELECT r.* FROM rights r => |o|t|t
			SELECT "column_name" AS "name", FORMAT('%s', "udt_name"), COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', "table_schema", "table_name") AS regclass) AS oid), "ordinal_position") AS "a-note", "is_generated" = 'ALWAYS' FROM "information_schema"."columns" WHERE "table_name" = 'e' AND "ordinal_position" > 3 UNION ALL SELECT attname, 'x', NULL, FALSE FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE relkind = 'm' ORDER BY "name" => geo|jsonb||f rare|float8||f
			SELECT a.attname FROM pg_constraint k JOIN pg_attribute a ON a.attrelid = k.conrelid WHERE k.contype = 'p'::char AND a.attnum = ANY(k.conkey) AND k.conname = 'o_pkey' => id
			SELECT TRIM(BOTH '"' FROM pg_catalog.pg_get_indexdef(x.i, x.pos, FALSE)) FROM (SELECT indexrelid AS i, (information_schema._pg_expandarray(indkey)).n AS pos FROM pg_index WHERE indrelid = 'shop.o'::regclass AND pg_get_expr(indpred, indrelid) IS NULL) x => id
			SELECT CAST(extract(dow FROM at) AS integer), CAST(DATE_TRUNC('month', at) AS date) FROM e WHERE at < NOW() + INTERVAL '-30 day' OR at IS NOT NULL => 3|2024-05-01`,
		"DBeaver": `
			SELECT reset_val FROM pg_settings WHERE name = 'search_path' => commons
			SELECT string_agg(word, ',') FROM pg_catalog.pg_get_keywords() WHERE word <> ALL ('{and,end-exec}'::text[]) AND word LIKE 'a%' => as
			SELECT s.oid, s.*, d.description FROM pg_namespace s LEFT JOIN pg_description d ON d.objoid = s.oid AND d.classoid = 'pg_namespace'::regclass WHERE s.oid = 11 ORDER BY nspname => 11|11|pg_catalog|10||
			SELECT y.oid, y.*, format_type(nullif(y.typbasetype, 0), y.typtypmod) FROM pg_type y LEFT JOIN pg_class c ON c.oid = y.typrelid WHERE c.relkind IS NULL ORDER BY y.oid
			SELECT c.oid, c.*, pg_get_expr(c.relpartbound, c.oid), pg_get_partkeydef(c.oid), pg_total_relation_size(c.oid) FROM pg_class c WHERE c.relkind NOT IN ('i', 'c')
			SELECT "substring"(pg_get_constraintdef(k.oid), 7) FROM pg_constraint k LEFT JOIN pg_description d ON d.classoid = 'pg_constraint'::regclass WHERE k.contype = 'c' => ((n > 0))
			SELECT i.indkey AS keys, pg_relation_size(i.indexrelid), pg_stat_get_numscans(i.indexrelid) FROM pg_index i WHERE i.indrelid = 'shop.o'::regclass => {1}|0|0
			SELECT r.*, pg_get_ruledef(r.oid) FROM pg_rewrite r WHERE r.rulename <> '_RETURN'::name => SELECT 0
			SELECT * FROM pg_catalog.pg_policies WHERE tablename = 'o' => SELECT 0`,
		"dbt": `
			SELECT DISTINCT 'basalt' AS database, proname AS name, s.nspname AS schema FROM pg_proc JOIN pg_namespace AS s ON pronamespace = s.oid => SELECT 0
			SELECT DISTINCT c.relname FROM pg_class c JOIN pg_depend d ON d.refobjid = c.oid AND d.classid = 'pg_rewrite'::regclass WHERE c.relname NOT LIKE 'pg\_%' => SELECT 0
			SELECT column_name, numeric_precision FROM "basalt".INFORMATION_SCHEMA.columns WHERE table_name = 'v' => id|64
			SELECT grantee FROM information_schema.role_table_grants WHERE grantor = current_role => SELECT 0
			SELECT m.amname, x.indisunique AS "unique", array_to_string(array_agg(a.attname), ',') FROM pg_index x JOIN pg_class i ON i.oid = x.indexrelid JOIN pg_am m ON m.oid = i.relam JOIN pg_attribute a ON a.attrelid = x.indrelid AND a.attnum = ANY(x.indkey) WHERE i.relname = 'o_pkey' GROUP BY 1, 2 => btree|t|id
			CREATE SCHEMA IF NOT EXISTS "made"; CREATE TABLE "basalt"."made"."m" AS (SELECT 1 AS a); => SELECT 1
			DROP SCHEMA IF EXISTS "made" CASCADE => DROP SCHEMA`,
	} {
		t.Run(tool, func(t *testing.T) { must(connect(t, address, key)).script(script) })
	}
}
