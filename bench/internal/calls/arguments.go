package calls

const (
	polygon = `'POLYGON((0 0, 40 0, 40 0.5, 0 0.5, 0 0))'`
	point   = `ST_GEOGPOINT(g, f)`
	unit    = `[0.1, 0.5, 0.2, 0.9, 0.4, 0.3, 0.8, 0.6]`
)

// arguments has the argument for each name of a parameter: in one family, or under "" in any.
var arguments = map[string]map[string]string{
	"": {"x": "i", "y": "f", "a": "i", "b": "j", "n": "3", "bytes": "s", "key": "'a'", "separator": "' '", "zone": "'Europe/Berlin'",
		"start": "2", "position": "2", "timestamp": "ts", "date": "d", "datetime": "dt", "time": "TIME(dt)", "array": "xs", "object": "o"},
	"Aggregates":                   {"b": "b", "p": "0.9", "key": "f"},
	"Arrays":                       {"a": "xs", "b": "ys", "x": "5", "dimension": "1", "old": "5", "new": "6", "n": "1"},
	"Bits":                         {"n": "j % 16"},
	"Bytes and encodings":          {"format": "'hex'", "offset": "2", "n": "i", "radix": "16"},
	"Comparison and logic":         {"a": "i", "b": "id"},
	"Dates and times":              {"x": "ts", "unit": "'month'", "n": "i", "from": "ts", "to": "dt", "year": "1950 + j", "month": "1 + i % 12", "day": "1 + i % 28", "hour": "i % 24", "minute": "i % 60", "second": "j % 60", "seconds": "j % 60"},
	"Dates and times as text":      {"x": "ts", "s": "iso"},
	"Functions that take a lambda": {"x": "x", "y": "y", "a": "xs", "b": "ys", "result": "x + 1", "condition": "x > 500"},
	"Geography":                    {"a": polygon, "b": point, "g": point, "point": point, "longitude": "g", "latitude": "f"},
	"Hashes and identifiers":       {"digest": "'sha256'"},
	"IP addresses":                 {"address": "ip", "range": "'10.0.0.0/8'"},
	"Intervals":                    {"n": "j", "interval": "SECONDS(i)"},
	"JSON":                         {"x": "o", "s": "doc", "a": "xs", "b": "ys", "keys": "['a', 'z']", "path": "'{a}'", "step": "'a'", "new": "j"},
	"Mathematics":                  {"x": "f", "y": "g", "decimal": "cents"},
	"PostgreSQL's catalog":         {"oid": "j", "x": "j", "view": "j", "relation": "j", "implicit": "b", "modifier": "j", "bytes": "i", "n": "j", "text": "w", "name": "label"},
	"Regular expressions":          {"pattern": `'\d+ [a-k]'`},
	"Strings":                      {"x": "s", "a": "w", "b": "label", "part": "'and'", "prefix": "'The ba'", "suffix": "'ler'", "old": "'and'", "with": "'--'", "from": "'aeiou'", "to": "'uoiea'", "min": "24"},
	"Types":                        {"precision": "12"},
	"URLs":                         {"s": "url", "name": "'q'"},
	"Vectors":                      {"a": "vec", "b": unit},
}

// spelled has the calls that cannot be made in that way, by signature or name. What follows " ;" goes after FROM args.
var spelled = map[string]string{
	"BOOL_AND": "BOOL_AND(i > 0)", "BOOL_OR": "BOOL_OR(i < 0)", "COUNT(*)": "COUNT(w)", "STRING_AGG": "STRING_AGG(w, ',')",
	"OBJECT_AGG": "OBJECT_AGG(label, i)", "MULTIMAP_AGG": "MULTIMAP_AGG(label, i)", "HISTOGRAM": "HISTOGRAM(label)", "MODE": "MODE(label)",
	"HLL_MERGE":    "(SELECT HLL_MERGE(k) FROM (SELECT HLL_SKETCH(i) AS k FROM args GROUP BY j) s) ; LIMIT 1",
	"HLL_ESTIMATE": "HLL_ESTIMATE(HLL_SKETCH(i))", "MERGE_STATE": "MERGE_STATE(NULLIF(i, i))",

	"a[from:to]": "xs[2:3]", "a[position]": "xs[2]", "[x, ...]": "[i, j]", "{key: x, ...}": "{'a': i, 'b': w}",
	"ARRAY_CONTAINS_PREFIX": "ARRAY_CONTAINS_PREFIX(tags, 'con')", "ARRAY_CONCAT": "ARRAY_CONCAT(xs, ys)", "ARRAY_FLATTEN": "ARRAY_FLATTEN([xs, ys])",
	"ARRAY_JOIN": "ARRAY_JOIN(tags, ' ')", "SEQUENCE": "SEQUENCE(i, i + 4)", "ZIP": "ZIP(xs, ys)",

	"FROM_HEX": "FROM_HEX(hexed)", "FROM_BASE64": "FROM_BASE64(based)", "FROM_BASE64URL": "FROM_BASE64URL(based)",
	"DECODE": "DECODE(hexed, 'hex')", "FROM_BASE": "FROM_BASE(digits, 16)",

	"NOT b": "NOT b", "x IS [NOT] TRUE": "b IS TRUE", "x IS [NOT] FALSE": "b IS FALSE", "GREATEST": "GREATEST(i, id)", "LEAST": "LEAST(i, id)",

	"EXTRACT": "EXTRACT(YEAR FROM ts)", "DATE_ADD": "DATE_ADD('month', j, ts)", "DATE_DIFF": "DATE_DIFF('day', ts, dt)",
	"TIME_BUCKET": "TIME_BUCKET(INTERVAL 15 MINUTE, ts)", "AGE": "AGE(dt, ts)", "TIMESTAMP": "TIMESTAMP(dt, 'Europe/Berlin')",
	"MAKE_INTERVAL": "MAKE_INTERVAL(0, 0, 0, j, i)",

	"FORMAT_DATE": "FORMAT_DATE('%d/%m/%Y', d)", "FORMAT_TIME": "FORMAT_TIME('%H:%M', TIME(dt))", "FORMAT_DATETIME": "FORMAT_DATETIME('%d/%m/%Y %H', dt)",
	"FORMAT_TIMESTAMP": "FORMAT_TIMESTAMP('%d/%m/%Y %H', ts)", "DATE_FORMAT": "DATE_FORMAT(ts, '%d/%m/%Y %H')", "TO_CHAR(x, template)": "TO_CHAR(ts, 'DD/MM/YYYY HH24')",
	"PARSE_DATE": "PARSE_DATE('%d/%m/%Y', LEFT(stamp, 10))", "PARSE_TIME": "PARSE_TIME('%H:%M:%S', RIGHT(stamp, 8))",
	"PARSE_DATETIME": "PARSE_DATETIME('%d/%m/%Y %H:%M:%S', stamp)", "PARSE_TIMESTAMP": "PARSE_TIMESTAMP('%d/%m/%Y %H:%M:%S', stamp)",
	"DATE_PARSE": "DATE_PARSE(stamp, '%d/%m/%Y %H:%i:%s')", "TO_DATE": "TO_DATE(LEFT(stamp, 10), 'DD/MM/YYYY')",
	"TO_TIMESTAMP": "TO_TIMESTAMP(stamp, 'DD/MM/YYYY HH24:MI:SS')", "PARSE_DATE_ISO8601": "PARSE_DATE_ISO8601(LEFT(iso, 10))",
	"PARSE_TIME_ISO8601": "PARSE_TIME_ISO8601(RIGHT(stamp, 8))",

	"FORMAT": "FORMAT('{} costs {}', w, i)", "QUOTE_LITERAL": "QUOTE_LITERAL(s)", "TO_CHAR(number, picture)": "TO_CHAR(g, '999.00')",
	"TO_NUMBER": "TO_NUMBER(digits, '999999999')",

	"ZIP_WITH": "ZIP_WITH(xs, ys, (x, y) -> x + y)", "ANY_MATCH": "ANY_MATCH(xs, x -> x > 500)", "ALL_MATCH": "ALL_MATCH(xs, x -> x < 900)",
	"NONE_MATCH": "NONE_MATCH(xs, x -> x > 500)", "ARRAY_COUNT": "ARRAY_COUNT(x -> x > 500, xs)", "REDUCE": "REDUCE(xs, 0, (t, x) -> t + x)",
	"MAP_FILTER": "MAP_FILTER(o, (k, x) -> k <> 'a')", "TRANSFORM_KEYS": "TRANSFORM_KEYS(o, (k, x) -> UPPER(k))",
	"TRANSFORM_VALUES": "TRANSFORM_VALUES(o, (k, x) -> x IS NULL)", "MAP_ZIP_WITH": "MAP_ZIP_WITH(o, {'a': j}, (k, x, y) -> COALESCE(y, x))",
	"REGEXP_REPLACE(string, pattern, groups -> string)": `REGEXP_REPLACE(s, '(\d)(\d+)', m -> m[2] || m[1])`,

	"ST_GEOGFROMTEXT": "ST_GEOGFROMTEXT(FORMAT('POINT({} {})', g, f))", "ST_DISTANCE": "ST_DISTANCE(" + point + ", ST_GEOGPOINT(10, 50))",
	"ST_DWITHIN": "ST_DWITHIN(" + point + ", ST_GEOGPOINT(10, 0), 500000)",

	"DURATION_MONTHS": "DURATION_MONTHS(MONTHS(j))", "PARSE_DURATION_SECONDS": "PARSE_DURATION_SECONDS(i || ' minutes')",
	"PARSE_DURATION_MONTHS": "PARSE_DURATION_MONTHS(j || ' months')",

	"TO_JSON_VALUE": "TO_JSON_VALUE(doc)", "STRING_TO_ARRAY": "STRING_TO_ARRAY(s, ' ')", "x ? key": "JSONB_EXISTS(o, 'a')",
	"JSON_EXTRACT": "JSON_EXTRACT(doc, '$.d[2]')", "JSON_EXTRACT_SCALAR": "JSON_EXTRACT_SCALAR(doc, '$.b.c')", "JSON_SIZE": "JSON_SIZE(doc, '$.d')",
	"JSONB_INSERT": "JSONB_INSERT(o, '{z}', j)",

	"ROUND": "ROUND(g, 2)", "FACTORIAL": "FACTORIAL(j % 20)", "WIDTH_BUCKET": "WIDTH_BUCKET(g, 0, 100, 10)", "ACOSH": "ACOSH(g)",
	"CEIL": "CEIL(g)", "FLOOR": "FLOOR(g)", "TRUNC": "TRUNC(g)",

	"OBJECT": "OBJECT(['a', 'b'], [i, j])", "MAP_FROM_ENTRIES": "MAP_FROM_ENTRIES([['a', i]])", "VALUES": "MAP_VALUES(o)",
	"MERGE": "MERGE(o, {'z': j})", "ERASE": "ERASE(o, 'a')",

	"s [NOT] LIKE pattern [ESCAPE c]": "s LIKE '%con%and%ler_'", "s [NOT] ILIKE pattern [ESCAPE c]": "s ILIKE '%WEATHER%'",

	"CURRENT_SETTING": "CURRENT_SETTING(label, true)", "SET_CONFIG": "TRY(SET_CONFIG('no_such', 'x', false))",
	"HAS_TABLE_PRIVILEGE": "HAS_TABLE_PRIVILEGE('args', 'SELECT')", "HAS_SCHEMA_PRIVILEGE": "HAS_SCHEMA_PRIVILEGE('commons', 'USAGE')",
	"x::regclass": "j::regclass", "x::regtype": "j::regtype", "x::regnamespace": "j::regnamespace", "x::regproc": "label::regproc",
	"PG_TYPE_IS_VISIBLE": "PG_TYPE_IS_VISIBLE(j)", "PG_IS_IN_RECOVERY": "PG_IS_IN_RECOVERY()", "PG_INDEXES_SIZE": "PG_INDEXES_SIZE(j)",
	"COL_DESCRIPTION": "COL_DESCRIPTION(j, 1)",

	"SIMILAR_TO": "SIMILAR_TO(s, '%(weather|recipe)%')", "SUBSTRING": `SUBSTRING(s, '\d+')`, "REGEXP_REPLACE": `REGEXP_REPLACE(s, '\d+', '#')`,

	"CONCAT": "CONCAT(w, '-', s)", "CONCAT_WS": "CONCAT_WS('-', w, s)", "SUBSTR": "SUBSTR(s, 5, 12)", "REPLACE": "REPLACE(s, 'and', 'or')",
	"LPAD": "LPAD(digits, 12, '0')", "RPAD": "RPAD(digits, 12, '0')", "CHR": "CHR(32 + j % 90)", "PREFIXES": "PREFIXES(w)", "SUFFIXES": "SUFFIXES(w)",
	"NGRAMS": "NGRAMS(w, 3)", "HAMMING_DISTANCE": "HAMMING_DISTANCE(based, 'YTAwMDAwMDAwMDAw')",

	"TEXT_MATCH": "TEXT_MATCH(s, 'weather')", "HIGHLIGHT": "HIGHLIGHT(s, 'weather')", "LONGEST_RUN": "LONGEST_RUN(tags, ['conba', 'ba'])",
	"SEARCH": "i ; WHERE SEARCH(HAS_TERM(tags, 'ba'))", "HAS_TERM": "HAS_TERM(tags, 'ba')", "SCORE": "SCORE() ; WHERE SEARCH(HAS_TERM(tags, 'ba'))",
	"BOOST":           "SCORE() ; WHERE SEARCH(BOOST(3, HAS_TERM(tags, 'ba')))",
	"PROXIMITY":       "SCORE() ; WHERE SEARCH(PROXIMITY(HAS_TERM(tags, 'baba'), HAS_TERM(tags, 'ba')))",
	"PROXIMITY_BOOST": "SCORE() ; WHERE SEARCH(PROXIMITY_BOOST(4, CONTAINS(tags, 'baba ba')))",
	"BM25":            "BM25('weather', s)", "RANK_FUSION": "RANK_FUSION(i, f)",

	"STATIC_CAST": "STATIC_CAST(i AS float)", "VECTOR_ENFORCE": "VECTOR_ENFORCE(vec, 8, 'float')", "VECTOR_ADD": "VECTOR_ADD(vec, 2)",
	"VECTOR_SUBTRACT": "VECTOR_SUBTRACT(vec, 2)", "VECTOR_MULTIPLY": "VECTOR_MULTIPLY(vec, 2)", "VECTOR_DIVIDE": "VECTOR_DIVIDE(vec, 2)",
}

// expressions are what the registry does not list, and further common uses of what it does.
var expressions = []string{
	"CASE WHEN i > 500000 THEN j ELSE id END", "CASE WHEN j < 10 THEN 'low' WHEN j < 90 THEN 'middle' ELSE 'high' END",
	"CASE WHEN b THEN w ELSE s END", "COALESCE(NULLIF(j, 7), i)", "i > id AND f < 0.5", "i > id OR f < 0.5", "i + 1 BETWEEN 1000 AND 500000",
	"i % 1000 IN (1, 22, 333, 444)", "LEFT(w, 2) IN ('ba', 'co', 'de')", "w < s", "label < w", "i * j + id - 7", "f * g * (1 - f)", "i / 7", "i % 7",
	"cents * 3 + cents", "CAST(i AS DOUBLE PRECISION)", "CAST(FLOOR(g) AS BIGINT)", "CAST(i AS VARCHAR)", "CAST(g AS VARCHAR)", "CAST(digits AS BIGINT)",
	"CAST(digits AS DOUBLE PRECISION)", "CAST(ts AS DATE)", "CAST(d AS VARCHAR)", "ts + INTERVAL 1 HOUR", "DATE_TRUNC('hour', ts)", "UPPER(label)",
	"s LIKE '%weather%'", "url LIKE '%.org%id=1%'", "REGEXP_LIKE(s, 'weather.*and')", "REGEXP_LIKE(s, 'weather|recipe|voucher')",
	`REGEXP_EXTRACT(url, 'q=(\w+)', 1)`, `REGEXP_REPLACE(url, '^https?://(?:www\.)?([^/]+)/.*$', '\1')`,
}
