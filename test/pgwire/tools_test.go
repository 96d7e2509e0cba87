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
