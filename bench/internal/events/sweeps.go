package events

import (
	"fmt"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// A Set makes the templates of a suite, given a sample of the documents.
type Set func(sample []document) []template

// The sets. Standard is the selective queries and the scans.
var (
	Standard Set = func([]document) []template { return templates }
	Lambdas  Set = lambdas
	Filters  Set = filters
)

// lambdas asks each of several questions through UNNEST, and then with a lambda.
func lambdas([]document) (all []template) {
	const elsewhere = ` WHERE e.geo.city <> :city`
	for _, pair := range []struct {
		name           string
		class          suite.Class
		params         func(document) suite.Params
		unnest, lambda string
	}{
		{"any_sku", suite.Selective, bySKU,
			`SELECT COUNT(DISTINCT e._id) FROM events e, UNNEST(e.items) AS i WHERE i.sku = :sku`,
			`SELECT COUNT(*) FROM events e WHERE ANY_MATCH(e.items, i -> i.sku = :sku)`},
		{"sku_and_qty", suite.Selective, bySKU,
			`SELECT COUNT(DISTINCT e._id) FROM events e, UNNEST(e.items) AS i WHERE i.sku = :sku AND i.qty > 1`,
			`SELECT COUNT(*) FROM events e WHERE ANY_MATCH(e.items, i -> i.sku = :sku AND i.qty > 1)`},
		// No tag repeats in a document, so the UNNEST needs no DISTINCT.
		{"any_tag", suite.Scan, byCity,
			`SELECT COUNT(*) FROM events e, UNNEST(e.tags) AS t` + elsewhere + ` AND t = '` + tagNames[1] + `'`,
			`SELECT COUNT(*) FROM events e` + elsewhere + ` AND ANY_MATCH(e.tags, t -> t = '` + tagNames[1] + `')`},
		{"count_items", suite.Scan, byCity,
			`SELECT COUNT(*) FROM events e, UNNEST(e.items) AS i` + elsewhere + ` AND i.price > 20`,
			`SELECT SUM(CARDINALITY(FILTER(e.items, i -> i.price > 20))) FROM events e` + elsewhere},
		{"sum_items", suite.Scan, byCity,
			`SELECT SUM(i.qty * i.price) FROM events e, UNNEST(e.items) AS i` + elsewhere,
			`SELECT SUM(ARRAY_SUM(TRANSFORM(e.items, i -> i.qty * i.price))) FROM events e` + elsewhere},
	} {
		unnest := template{name: pair.name + "_unnest", class: pair.class, params: pair.params, sql: pair.unnest, alone: true}
		lambda := unnest
		lambda.name, lambda.sql, lambda.baseline, lambda.equivalent = pair.name+"_lambda", pair.lambda, unnest.name, true
		all = append(all, unnest, lambda)
	}
	return all
}

// filters adds to each of two selective queries a >= that keeps from all rows to almost none.
func filters(sample []document) (all []template) {
	for _, key := range []struct {
		field string
		value func(document) int64
	}{
		{"user_id", func(d document) int64 { return d.User }},
		{"account_id", func(d document) int64 { return d.Account }},
	} {
		base := template{
			name: key.field, class: suite.Selective,
			sql:    `SELECT COUNT(*) AS n, MAX(e.amount) AS largest FROM events e WHERE e.` + key.field + ` = :key`,
			params: func(d document) suite.Params { return suite.Params{"key": key.value(d)} },
		}
		all = append(all, base)
		for _, added := range []struct {
			name, condition string
			compare         func(a, b document) int
			bound           func(document) any
		}{
			{"size", `e.size >= :since`, func(a, b document) int { return int(a.Size - b.Size) }, func(d document) any { return d.Size }},
			{"ts", strings.Split(inPeriod, " AND ")[0], func(a, b document) int { return a.TS.Compare(b.TS) }, func(d document) any { return d.TS }},
		} {
			ranked := slices.SortedFunc(slices.Values(sample), added.compare)
			for _, percent := range []float64{100, 50, 10, 1, 0.1, 0.01} {
				bound := added.bound(ranked[len(ranked)-max(1, int(float64(len(ranked))*percent/100))])
				all = append(all, template{
					name: fmt.Sprintf("%s_and_%s_%g%%", key.field, added.name, percent), class: base.class, baseline: base.name,
					sql:    base.sql + " AND " + added.condition,
					params: func(d document) suite.Params { return suite.Params{"key": key.value(d), "since": bound} },
				})
			}
		}
	}
	return all
}
