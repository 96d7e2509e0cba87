package events

// mappings index what the queries ask about, and keep the rest in the source. Numbers that are only matched whole are keywords.
const mappings = `{"dynamic": false, "properties": {
	"ts": {"type": "date"}, "account_id": {"type": "keyword"}, "user_id": {"type": "keyword"}, "session_id": {"type": "keyword"},
	"kind": {"type": "keyword", "eager_global_ordinals": true}, "status": {"type": "keyword"}, "url": {"type": "keyword"},
	"size": {"type": "integer"}, "duration": {"type": "integer", "index": false}, "amount": {"type": "double", "index": false},
	"device": {"properties": {"os": {"type": "keyword"}}}, "geo": {"properties": {"city": {"type": "keyword"}}},
	"items": {"type": "nested", "properties": {"sku": {"type": "keyword"},
		"qty": {"type": "integer", "index": false}, "price": {"type": "double", "index": false}}}}}`

const (
	inRange = `{"range": {"ts": {"gte": :since, "lt": :until}}}`
	total   = `{"sum": {"field": "amount"}}`
	mean    = `{"avg": {"field": "duration"}}`
)

// aggregated counts the documents that pass some filters, and computes one figure of them.
func aggregated(filters, figure string) string {
	return "/events/_search . hits.total.value aggregations.v.value\n" +
		`{"size": 0, "track_total_hits": true, "query": {"bool": {"filter": [` + filters + `]}}, "aggs": {"v": ` + figure + `}}`
}

// sorted gives the three sort keys of the first documents, from doc values alone.
func sorted(filter, size, direction, third string) string {
	return "/events/_search hits.hits @sort.0 sort.1 sort.2\n" + `{"size": ` + size + `, "track_total_hits": false, "stored_fields": "_none_",
		"query": {"bool": {"filter": ` + filter + `}}, "sort": [{"ts": "` + direction + `"}, "kind", "` + third + `"]}`
}

// searches are the selective queries for OpenSearch, by name.
var searches = map[string]string{
	"account_week": "/events/_search aggregations.k.buckets key doc_count v.value\n" + `{"size": 0, "track_total_hits": false,
		"query": {"bool": {"filter": [{"term": {"account_id": :account}}, ` + inRange + `]}},
		"aggs": {"k": {"terms": {"field": "kind", "size": 100, "order": {"_key": "asc"}}, "aggs": {"v": ` + total + `}}}}`,
	"needle_id": "/events/_mget docs _source.ts _source.user_id _source.kind _source.amount _source.geo.city _source.url _source.campaign\n" +
		`{"ids": [ :id]}`,
	"needle_session": sorted(`{"term": {"session_id": :session}}`, "50", "asc", "url"),
	"needle_user":    aggregated(`{"term": {"user_id": :user_id}}`, total),
	"needle_url":     aggregated(`{"term": {"url": :url}}`, mean),
	"needle_sku": "/events/_search aggregations.i.f doc_count v.value\n" + `{"size": 0, "track_total_hits": false,
		"query": {"nested": {"path": "items", "score_mode": "none", "query": {"term": {"items.sku": :sku}}}},
		"aggs": {"i": {"nested": {"path": "items"}, "aggs": {"f": {"filter": {"term": {"items.sku": :sku}},
			"aggs": {"v": {"sum": {"script": "doc['items.qty'].value * doc['items.price'].value"}}}}}}}}`,
	"anded_filters":  aggregated(`{"term": {"geo.city": :city}}, {"term": {"status": :status}}, {"term": {"device.os": :os}}, {"term": {"kind": :kind}}`, mean),
	"ten_minutes":    aggregated(inRange, total),
	"size_range":     aggregated(`{"range": {"size": {"gte": :low, "lte": :high}}}`, mean),
	"user_latest_20": sorted(`{"term": {"user_id": :user_id}}`, "20", "desc", "amount"),
}
