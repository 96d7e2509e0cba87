package tpc

import (
	"fmt"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// clickHouseTables are TPC-H's tables in the narrowest types, each in the order of its key. The two large ones are also
// kept in the order of the date that queries restrict.
var clickHouseTables = []struct{ name, key, columns string }{
	{"region", "r_regionkey", `r_regionkey UInt8, r_name LowCardinality(String), r_comment String`},
	{"nation", "n_nationkey", `n_nationkey UInt8, n_name LowCardinality(String), n_regionkey UInt8, n_comment String`},
	{"supplier", "s_suppkey", `s_suppkey UInt32, s_name String, s_address String, s_nationkey UInt8, s_phone String,
		s_acctbal Decimal(12, 2), s_comment String`},
	{"customer", "c_custkey", `c_custkey UInt32, c_name String, c_address String, c_nationkey UInt8, c_phone String,
		c_acctbal Decimal(12, 2), c_mktsegment LowCardinality(String), c_comment String`},
	{"part", "p_partkey", `p_partkey UInt32, p_name String, p_mfgr LowCardinality(String), p_brand LowCardinality(String),
		p_type LowCardinality(String), p_size UInt8, p_container LowCardinality(String), p_retailprice Decimal(12, 2), p_comment String`},
	{"partsupp", "ps_partkey, ps_suppkey", `ps_partkey UInt32, ps_suppkey UInt32, ps_availqty UInt16,
		ps_supplycost Decimal(12, 2), ps_comment String`},
	{"orders", "o_orderkey", `o_orderkey UInt32, o_custkey UInt32, o_orderstatus LowCardinality(String), o_totalprice Decimal(12, 2),
		o_orderdate Date, o_orderpriority LowCardinality(String), o_clerk LowCardinality(String), o_shippriority UInt8, o_comment String,
		PROJECTION by_date (SELECT o_orderkey, o_custkey, o_orderdate, o_orderpriority, o_shippriority ORDER BY o_orderdate)`},
	{"lineitem", "l_orderkey, l_linenumber", `l_orderkey UInt32, l_partkey UInt32, l_suppkey UInt32, l_linenumber UInt8,
		l_quantity Decimal(12, 2), l_extendedprice Decimal(12, 2), l_discount Decimal(12, 2), l_tax Decimal(12, 2),
		l_returnflag LowCardinality(String), l_linestatus LowCardinality(String), l_shipdate Date, l_commitdate Date, l_receiptdate Date,
		l_shipinstruct LowCardinality(String), l_shipmode LowCardinality(String), l_comment String,
		PROJECTION by_date (SELECT l_orderkey, l_partkey, l_suppkey, l_quantity, l_extendedprice, l_discount,
			l_shipdate, l_commitdate, l_receiptdate, l_shipmode ORDER BY l_shipdate)`},
}

func clickHouseSetup() (setup suite.Setup) {
	for _, t := range clickHouseTables {
		setup.Load = append(setup.Load,
			fmt.Sprintf(`CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY (%s)
				SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 1`, t.name, t.columns, t.key),
			fmt.Sprintf(`INSERT INTO %[1]s SELECT * FROM file(concat( :folder, '/%[1]s.json'), JSONEachRow)`, t.name))
		setup.Tidy = append(setup.Tidy, fmt.Sprintf(`OPTIMIZE TABLE %s FINAL`, t.name))
	}
	return setup
}

// clickHouseTexts are ClickHouse's own forms of the queries that it runs faster so, or would answer otherwise: its
// quotient of two decimals keeps only their scale.
var clickHouseTexts = map[int]string{
	2: `WITH offers AS (SELECT ps_partkey, ps_supplycost, s_acctbal, s_name, n_name, s_address, s_phone, s_comment FROM partsupp JOIN
		(SELECT * FROM supplier JOIN nation ON s_nationkey = n_nationkey WHERE n_regionkey IN (SELECT r_regionkey FROM region WHERE
		r_name = 'EUROPE')) AS s ON s_suppkey = ps_suppkey WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_size = 15 AND
		p_type LIKE '%BRASS') QUALIFY ps_supplycost = min(ps_supplycost) OVER (PARTITION BY ps_partkey)) SELECT s_acctbal, s_name,
		n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment FROM part JOIN offers ON p_partkey = ps_partkey WHERE p_size = 15
		ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100`,
	4: `SELECT o_orderpriority, count(*) AS order_count FROM lineitem RIGHT SEMI JOIN orders ON l_orderkey = o_orderkey AND
		l_commitdate < l_receiptdate WHERE o_orderdate >= '1993-07-01' AND o_orderdate < '1993-10-01' GROUP BY o_orderpriority ORDER
		BY o_orderpriority`,
	5: `WITH asia AS (SELECT n_nationkey FROM nation WHERE n_regionkey IN (SELECT r_regionkey FROM region WHERE r_name = 'ASIA'))
		SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue FROM lineitem JOIN (SELECT o_orderkey, c_nationkey FROM
		orders JOIN customer ON c_custkey = o_custkey WHERE c_nationkey IN asia AND o_orderdate >= '1994-01-01' AND o_orderdate <
		'1995-01-01') AS o ON l_orderkey = o_orderkey JOIN supplier ON l_suppkey = s_suppkey AND c_nationkey = s_nationkey JOIN
		nation ON s_nationkey = n_nationkey GROUP BY n_name ORDER BY revenue DESC SETTINGS query_plan_optimize_join_order_limit = 0,
		query_plan_join_swap_table = 0`,
	8: `SELECT toYear(o_orderdate) AS o_year, toFloat64(sumIf(volume, brazilian)) / toFloat64(sum(volume)) AS mkt_share FROM orders
		JOIN (SELECT l_orderkey, l_extendedprice * (1 - l_discount) AS volume, l_suppkey IN (SELECT s_suppkey FROM supplier JOIN
		nation ON s_nationkey = n_nationkey WHERE n_name = 'BRAZIL') AS brazilian FROM lineitem WHERE l_partkey IN (SELECT p_partkey
		FROM part WHERE p_type = 'ECONOMY ANODIZED STEEL')) AS l ON l_orderkey = o_orderkey WHERE o_orderdate BETWEEN '1995-01-01'
		AND '1996-12-31' AND o_custkey IN (SELECT c_custkey FROM customer WHERE c_nationkey IN (SELECT n_nationkey FROM nation JOIN
		region ON n_regionkey = r_regionkey WHERE r_name = 'AMERICA')) GROUP BY o_year ORDER BY o_year SETTINGS
		query_plan_join_swap_table = 0`,
	10: `SELECT c_custkey, c_name, revenue, c_acctbal, n_name, c_address, c_phone, c_comment FROM customer JOIN (SELECT o_custkey,
		sum(l_extendedprice * (1 - l_discount)) AS revenue FROM lineitem JOIN orders ON l_orderkey = o_orderkey WHERE o_orderdate >=
		'1993-10-01' AND o_orderdate < '1994-01-01' AND l_returnflag = 'R' GROUP BY o_custkey ORDER BY revenue DESC LIMIT 20) AS o ON
		c_custkey = o_custkey JOIN nation ON c_nationkey = n_nationkey ORDER BY revenue DESC`,
	13: `SELECT c_count, count(*) AS custdist FROM customer LEFT JOIN (SELECT o_custkey, count(*) AS c_count FROM orders WHERE
		o_comment NOT LIKE '%special%requests%' GROUP BY o_custkey) AS o ON c_custkey = o_custkey GROUP BY c_count ORDER BY custdist
		DESC, c_count DESC`,
	14: `SELECT 100 * toFloat64(sumIf(l_extendedprice * (1 - l_discount), l_partkey IN (SELECT p_partkey FROM part WHERE p_type LIKE
		'PROMO%'))) / toFloat64(sum(l_extendedprice * (1 - l_discount))) AS promo_revenue FROM lineitem WHERE l_shipdate >=
		'1995-09-01' AND l_shipdate < '1995-10-01'`,
	17: `SELECT toFloat64(sum(l_extendedprice)) / 7 AS avg_yearly FROM (SELECT l_extendedprice FROM lineitem WHERE l_partkey IN
		(SELECT p_partkey FROM part WHERE p_brand = 'Brand#23' AND p_container = 'MED BOX') QUALIFY l_quantity < 0.2 *
		avg(l_quantity) OVER (PARTITION BY l_partkey))`,
	19: `SELECT sum(l_extendedprice * (1 - l_discount)) AS revenue FROM lineitem JOIN (SELECT p_partkey, transform(p_brand,
		['Brand#12', 'Brand#23'], [1, 10], 20) AS least FROM part WHERE p_size >= 1 AND (p_brand = 'Brand#12' AND p_container IN
		('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG') AND p_size <= 5 OR p_brand = 'Brand#23' AND p_container IN ('MED BAG', 'MED BOX',
		'MED PKG', 'MED PACK') AND p_size <= 10 OR p_brand = 'Brand#34' AND p_container IN ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG')
		AND p_size <= 15)) AS p ON p_partkey = l_partkey WHERE l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct =
		'DELIVER IN PERSON' AND l_quantity BETWEEN least AND least + 10`,
	20: `SELECT s_name, s_address FROM supplier WHERE s_nationkey IN (SELECT n_nationkey FROM nation WHERE n_name = 'CANADA') AND
		s_suppkey IN (SELECT ps_suppkey FROM partsupp JOIN (SELECT l_partkey, l_suppkey, sum(l_quantity) AS quantity FROM lineitem
		WHERE l_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%') AND l_shipdate >= '1994-01-01' AND l_shipdate <
		'1995-01-01' GROUP BY l_partkey, l_suppkey) AS l ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey WHERE ps_availqty > 0.5
		* quantity) ORDER BY s_name`,
}
