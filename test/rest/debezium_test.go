package rest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

func changeEvent(op, after string) string {
	return fmt.Sprintf(`{"before":null,"after":%s,"source":{"connector":"postgresql"},"op":%q,"ts_ms":1}`, after, op)
}

// withSchema wraps an event as Connect's JSON converter does.
func withSchema(columns, event string) string {
	return `{"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[` + columns + `]}]},"payload":` + event + `}`
}

func TestDebeziumTypes(t *testing.T) {
	b := newBroker(t, 1, "delete")
	registry, _ := b.withRegistry()
	const key, decimal = `{"schema":{"type":"struct","fields":[{"type":"int32","field":"id"}]},"payload":{"id":1}}`, `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal"`
	var columns, row []string
	cases := []struct{ schema, sent, kind, text string }{
		{decimal + `,"parameters":{"scale":"2"}`, `"BNI="`, "decimal", "12.34"},
		{decimal + `,"parameters":{"scale":"2"}`, `"+y4="`, "decimal", "-12.34"},
		{`"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":3,"value":"BNI="}`, "decimal", "1.234"},
		{`"type":"int64","name":"io.debezium.time.MicroTimestamp"`, `1529507596945104`, "timestamp", "2018-06-20T15:13:16.945104Z"},
		{`"type":"int64","name":"io.debezium.time.NanoTimestamp"`, `-1`, "timestamp", "1969-12-31T23:59:59.999999Z"},
		{`"type":"int64","name":"io.debezium.time.Timestamp"`, `9223372036825200000`, "int", "9223372036825200000"},
		{`"type":"string","name":"io.debezium.time.ZonedTimestamp"`, `"2024-06-01T12:00:00+02:00"`, "timestamp", "2024-06-01T10:00:00.000000Z"},
		{`"type":"int32","name":"io.debezium.time.Date"`, `19782`, "date", "2024-02-29"},
		{`"type":"int64","name":"io.debezium.time.MicroTime"`, `3600000000`, "time", "01:00:00"},
		{`"type":"string","name":"io.debezium.data.Json"`, `"7"`, "int", "7"},
		{`"type":"bytes"`, `"aGk="`, "bytes", "hi"},
	}
	for i, c := range cases {
		columns, row = append(columns, fmt.Sprintf(`{%s,"field":"c%d"}`, c.schema, i)), append(row, fmt.Sprintf(`"c%d":%s`, i, c.sent))
	}
	event := withSchema(strings.Join(columns, ","), changeEvent("r", "{"+strings.Join(row, ",")+"}"))
	b.produce(kafkaRecord(0, `{"id":0}`, event), kafkaRecord(0, key, event)) // The second finds its schema known.
	b.reaches(countDocs, `[{"n": 2}]`)
	for i, c := range cases {
		b.expect(fmt.Sprintf(`SELECT DISTINCT TYPEOF(c%d) AS kind, CAST(c%[1]d AS string) AS text FROM docs`, i), fmt.Sprintf(`[{"kind": %q, "text": %q}]`, c.kind, c.text))
	}
	b.produce(kafkaRecord(0, key, withSchema("", changeEvent("d", "null"))), kafkaRecord(0, key, ""), kafkaRecord(0, key, `{"schema":null,"payload":null}`))
	b.shows(`"partition_offset":5`, `"refused_items":0`)
	b.expect(`SELECT _id FROM docs`, `[{"_id": "0"}]`)

	b.produce(kafkaRecord(0, key, withSchema(`{`+decimal+`,"field":"price"}`, changeEvent("c", `{"price":"BNI="}`))))
	b.reaches(`SELECT message FROM _system.ingest_errors`, `[{"message": "price: the decimal \"BNI=\" cannot be read, since its schema gives no scale"}]`)
	b.produce(kafkaRecord(0, "", `{"source":{},"op":"t"}`), kafkaRecord(0, `{"b":2,"a":"x"}`, changeEvent("c", `{"price":"BNI="}`)),
		kafkaRecord(0, "", `{"_id":"no event","op":"d","before":1,"other":1}`))
	b.reaches(`SELECT _id FROM docs ORDER BY _id`, `[{"_id": "[\"x\",2]"}, {"_id": "no event"}]`)
	b.shows("whose scale is unknown")

	registry.SeedSchema("t-key", 1, 1, sr.Schema{Schema: `{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`})
	registry.SeedSchema("t-value", 1, 2, sr.Schema{Schema: `{"type":"record","name":"Envelope","namespace":"shop.t","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","connect.name":"shop.t.Value","fields":[
			{"name":"price","type":{"type":"bytes","scale":2,"precision":5,"logicalType":"decimal","connect.parameters":{"scale":"2"},"connect.name":"org.apache.kafka.connect.data.Decimal"}},
			{"name":"at","type":["null",{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}]}]}]},
		{"name":"after","type":["null","Value"]},{"name":"op","type":"string"}]}`})
	b.produce(kafkaRecord(0, framed(1, "\x12"), framed(2, "\x00\x02\x04\x04\xd2\x02\x02\x02c")))
	b.reaches(`SELECT price, "at" FROM docs WHERE _id = '9'`, `[{"price": 12.34, "at": "1970-01-01T00:00:00.000001Z"}]`)
}

func TestDebeziumKeepsValuesThatAreNotSent(t *testing.T) {
	b := newBroker(t, 2, "delete")
	b.follow()
	key := func(id int) string { return fmt.Sprintf(`{"id":%d}`, id) }
	unsent := func(id, n int) string {
		return fmt.Sprintf(`{"id":%d,"n":%d,"big":"__debezium_unavailable_value","list":["__debezium_unavailable_value"],"raw":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="}`, id, n)
	}
	whole := func(id, size int) string {
		return fmt.Sprintf(`{"id":%d,"n":0,"big":%q,"list":["a"],"raw":"aGk="}`, id, strings.Repeat("x", size))
	}
	leave := func(partition int32, from, to int) []*kgo.Record {
		return []*kgo.Record{kafkaRecord(partition, key(from), changeEvent("d", "null"), "__debezium.newkey", key(to)), kafkaRecord(partition, key(from), "")}
	}
	arrive := func(partition int32, from, to int) *kgo.Record {
		return kafkaRecord(partition, key(to), changeEvent("c", unsent(to, 1)), "__debezium.oldkey", key(from))
	}
	const all = `SELECT _id, n, LENGTH(big) AS big, list, raw FROM docs`
	only := func(id, n, size int) {
		t.Helper()
		b.reaches(all, fmt.Sprintf(`[{"_id": "%d", "n": %d, "big": %d, "list": ["a"], "raw": "aGk="}]`, id, n, size))
	}
	b.produce(kafkaRecord(0, key(5), changeEvent("c", whole(5, 200_000))), kafkaRecord(0, key(5), changeEvent("u", unsent(5, 1))))
	only(5, 1, 200_000)
	b.produce(append(leave(0, 5, 6), arrive(0, 5, 6))...)
	only(6, 1, 200_000)

	// The delete comes first, and a restart comes between the halves.
	b.produce(leave(0, 6, 7)...)
	b.shows(`"offset_lag":2`)
	b.stop()
	b.start()
	b.produce(arrive(1, 6, 7))
	only(7, 1, 200_000)

	// The create and a later update overtake a change to the large value under the old key.
	b.produce(arrive(0, 7, 8), kafkaRecord(0, key(8), changeEvent("u", unsent(8, 2))))
	b.shows(`"offset_lag":2`)
	b.produce(append([]*kgo.Record{kafkaRecord(1, key(7), changeEvent("u", whole(7, 300)))}, leave(1, 7, 8)...)...)
	only(8, 2, 300)

	// A half whose other never comes does not stall its partition.
	alone := leave(0, 8, 9)
	alone[0].Timestamp = time.Now().Add(-time.Hour)
	b.produce(alone...)
	b.reaches(all, `[]`)
	b.shows(caughtUp, noLag, `"refused_items":0`)
}
