package tabular

import (
	"context"
	"fmt"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// days is the length of the calendar: seven years from 2019.
const days = 2557

// Star returns the suite of 13 queries on sales and their four dimensions. The tables' proportions
// and the filters' selectivities are those of the Star Schema Benchmark.
func Star(ctx context.Context, dir string, rows int, seed uint64) (*suite.Suite, error) {
	customers, suppliers, parts := max(rows/200, 1000), max(rows/3000, 500), max(rows/30, 5000)
	s, err := build(ctx, dir, "star", seed, []string{
		`CREATE MACRO day_at(n) AS DATE '2019-01-01' + n::INTEGER`,
		`CREATE MACRO day_key(n) AS year(day_at(n)) * 10000 + month(day_at(n)) * 100 + day(day_at(n))`,
	}, table{
		name: "sales", rows: rows, order: "day_key, order_key",
		from: fmt.Sprintf(`(SELECT i, draw(i // 4, 1) AS o, draw(i, 2) AS r, draw(i, 3) %% %d AS part, (o >> 30) %% %d AS ordered,
			1 + r %% 50 AS units, (r >> 8) %% 11 AS off, 90000 + part * 7919 %% 110000 AS each FROM numbers)`, parts, days-150),
		columns: []column{
			{"order_key", int32s, `1 + i // 4`},
			{"line", int8s, `1 + i % 4`},
			{"customer_key", int32s, fmt.Sprintf(`1 + o %% %d`, customers)},
			{"part_key", int32s, `1 + part`},
			{"supplier_key", int32s, fmt.Sprintf(`1 + (r >> 32) %% %d`, suppliers)},
			{"day_key", int32s, `day_key(ordered)`},
			{"priority", labels, `any_of(o >> 20, ['urgent', 'high', 'medium', 'low', 'none'])`},
			{"express", int8s, `0`},
			{"quantity", int8s, `units`},
			{"price", int32s, `units * each`},
			{"order_total", int32s, `400000 + (o >> 8) % 30000000`},
			{"discount", int8s, `off`},
			{"revenue", int32s, `units * each * (100 - off) // 100`},
			{"cost", int32s, `each * 6 // 10`},
			{"tax", int8s, `(r >> 16) % 9`},
			{"due_key", int32s, `day_key(ordered + 30 + (r >> 20) % 61)`},
			{"carrier", labels, `any_of(r >> 26, ['air', 'rail', 'road', 'sea', 'post', 'courier', 'pickup'])`},
		},
	}, party("customers", "c", customers, 4), party("suppliers", "s", suppliers, 5), table{
		name: "parts", rows: parts, order: "p_key", from: `(SELECT i, draw(i, 6) AS h FROM numbers)`,
		columns: []column{
			{"p_key", int32s, `1 + i`},
			{"p_name", texts, `concat('part ', hex(h >> 24))`},
			{"p_maker", labels, `concat('M', 1 + h % 5)`},
			{"p_category", labels, `concat('M', 1 + h % 5, 1 + h // 5 % 5)`},
			{"p_brand", labels, `concat('M', 1 + h % 5, 1 + h // 5 % 5, '-', 10 + h // 25 % 40)`},
			{"p_color", labels, `any_of(h >> 16, ['red', 'green', 'blue', 'black', 'white', 'grey', 'amber', 'teal'])`},
			{"p_size", int8s, `1 + (h >> 24) % 50`},
			{"p_package", labels, `any_of(h >> 32, ['box', 'bag', 'drum', 'jar', 'crate'])`},
		},
	}, table{
		name: "days", rows: days, order: "d_key", from: `(SELECT i, day_at(i) AS d FROM numbers)`,
		columns: []column{
			{"d_key", int32s, `day_key(i)`},
			{"d_date", dates, `d`},
			{"d_weekday", labels, `dayname(d)`},
			{"d_year", int16s, `year(d)`},
			{"d_month_key", int32s, `day_key(i) // 100`},
			{"d_month", labels, `strftime(d, '%b %Y')`},
			{"d_week", int8s, `1 + (dayofyear(d) - 1) // 7`},
		},
	})
	s.Queries = queries(suite.Scan, starQuestions)
	return s, err
}

// party is a table of customers or suppliers, spread over 5 regions, 25 nations and 250 cities.
func party(name, prefix string, rows, salt int) table {
	return table{
		name: name, rows: rows, order: prefix + "_key",
		from: fmt.Sprintf(`(SELECT i, draw(i, %d) AS h, ['Egypt', 'Ghana', 'Kenya', 'Morocco', 'Nigeria', 'Brazil', 'Canada', 'Chile', 'Mexico', 'Peru',
			'China', 'India', 'Japan', 'Korea', 'Vietnam', 'France', 'Germany', 'Italy', 'Poland', 'Spain',
			'Australia', 'Fiji', 'Palau', 'Samoa', 'Tonga'][1 + h %% 25] AS nation FROM numbers)`, salt),
		columns: []column{
			{prefix + "_key", int32s, `1 + i`},
			{prefix + "_name", texts, `concat('` + name + ` ', 1 + i)`},
			{prefix + "_address", texts, `concat(h % 900, ' ', hex(h >> 20), ' Street')`},
			{prefix + "_city", labels, `concat(nation, ' ', h // 25 % 10)`},
			{prefix + "_nation", labels, `nation`},
			{prefix + "_region", labels, `['Africa', 'America', 'Asia', 'Europe', 'Oceania'][1 + h % 25 // 5]`},
			{prefix + "_phone", texts, `concat('+', 10 + h % 25, ' ', (h >> 16) % 1000000000)`},
		},
	}
}

const (
	withDays      = ` JOIN days ON day_key = d_key`
	withParts     = ` JOIN parts ON part_key = p_key`
	withSuppliers = ` JOIN suppliers ON supplier_key = s_key`
	withCustomers = ` JOIN customers ON customer_key = c_key`
	twoCities     = `c_city IN ('Spain 1', 'Spain 5') AND s_city IN ('Spain 1', 'Spain 5')`
	inAmerica     = `c_region = 'America' AND s_region = 'America' AND p_maker IN ('M1', 'M2')`
)

func discounts(where string) string {
	return `SELECT SUM(price * discount) AS total FROM sales` + withDays + ` WHERE ` + where
}

func brands(where string) string {
	return `SELECT d_year, p_brand, SUM(revenue) AS total FROM sales` + withParts + withSuppliers + withDays +
		` WHERE ` + where + ` GROUP BY d_year, p_brand ORDER BY d_year, p_brand`
}

func trade(places, where string) string {
	return `SELECT ` + places + `, d_year, SUM(revenue) AS total FROM sales` + withCustomers + withSuppliers + withDays +
		` WHERE ` + where + ` GROUP BY ` + places + `, d_year ORDER BY d_year, total DESC, ` + places
}

func profit(keys, where string) string {
	return `SELECT d_year, ` + keys + `, SUM(revenue - cost) AS profit FROM sales` + withSuppliers + withCustomers + withParts + withDays +
		` WHERE ` + where + ` GROUP BY d_year, ` + keys + ` ORDER BY d_year, ` + keys
}

var starQuestions = []question{
	{"discounts_year", discounts(`d_year = 2020 AND discount BETWEEN 1 AND 3 AND quantity < 25`)},
	{"discounts_month", discounts(`d_month_key = 202101 AND discount BETWEEN 4 AND 6 AND quantity BETWEEN 26 AND 35`)},
	{"discounts_week", discounts(`d_week = 6 AND d_year = 2021 AND discount BETWEEN 5 AND 7 AND quantity BETWEEN 26 AND 35`)},
	{"brands_category", brands(`p_category = 'M12' AND s_region = 'America'`)},
	{"brands_range", brands(`p_brand BETWEEN 'M22-21' AND 'M22-28' AND s_region = 'Asia'`)},
	{"brands_one", brands(`p_brand = 'M22-39' AND s_region = 'Europe'`)},
	{"trade_region", trade(`c_nation, s_nation`, `c_region = 'Asia' AND s_region = 'Asia' AND d_year BETWEEN 2019 AND 2024`)},
	{"trade_nation", trade(`c_city, s_city`, `c_nation = 'Canada' AND s_nation = 'Canada' AND d_year BETWEEN 2019 AND 2024`)},
	{"trade_cities", trade(`c_city, s_city`, twoCities+` AND d_year BETWEEN 2019 AND 2024`)},
	{"trade_month", trade(`c_city, s_city`, twoCities+` AND d_month = 'Dec 2024'`)},
	{"profit_nations", profit(`c_nation`, inAmerica)},
	{"profit_categories", profit(`s_nation, p_category`, inAmerica+` AND d_year IN (2024, 2025)`)},
	{"profit_brands", profit(`s_city, p_brand`, `c_region = 'America' AND s_nation = 'Canada' AND p_category = 'M14' AND d_year IN (2024, 2025)`)},
}
