package rest

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// A broker is kfake with a topic named t, and a server to follow it.
type broker struct {
	*tailer
	cluster  *kfake.Cluster
	producer *kgo.Client
}

func newBroker(t *testing.T, partitions int32, policy string) *broker {
	t.Parallel()
	b := &broker{tailer: newTailer(t), cluster: kfake.MustCluster(kfake.NumBrokers(2))}
	t.Cleanup(b.cluster.Close)
	b.must(b.cluster.CreateTopic("t", partitions, map[string]string{"cleanup.policy": policy}))
	b.producer = b.connect()
	return b
}

func (b *broker) connect(options ...kgo.Opt) *kgo.Client {
	c, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.cluster.ListenAddrs()...), kgo.DefaultProduceTopic("t"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	b.must(err)
	b.t.Cleanup(c.Close)
	return c
}

func (b *broker) integration() blockOf {
	return blockOf{"bootstrap_servers": b.cluster.ListenAddrs()[0]}
}

func (b *broker) follow(transformation ...string) {
	b.t.Helper()
	b.must(b.try("kafka", b.integration(), blockOf{"kafka_topic_name": "t"}, transformation...))
}

// kafkaRecord takes "" for null, and headers as names and values.
func kafkaRecord(partition int32, key, value string, headers ...string) *kgo.Record {
	r := &kgo.Record{Partition: partition, Key: append([]byte(nil), key...), Value: append([]byte(nil), value...)}
	for ; len(headers) > 0; headers = headers[2:] {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: headers[0], Value: []byte(headers[1])})
	}
	return r
}

func (b *broker) produce(records ...*kgo.Record) {
	b.t.Helper()
	b.must(b.producer.ProduceSync(b.t.Context(), records...).FirstErr())
}

const (
	caughtUp  = `"state":"WATCHING"`
	noLag     = `"lag_items":0`
	countDocs = `SELECT COUNT(*) AS n FROM docs`
)

func TestKafkaKeepsBadRecordsAndResumes(t *testing.T) {
	b := newBroker(t, 2, "delete")
	var records []*kgo.Record
	for i := range 1000 {
		records = append(records, kafkaRecord(int32(i%2), "one key", fmt.Sprintf(`{"n": %d}`, i)))
	}
	records[501].Value = []byte(`{"n": `)
	b.produce(records...)
	b.must(b.try("kafka", b.integration(), blockOf{"kafka_topic_name": "t", "consumer_group_id": "watched"}))
	b.reaches(countDocs, `[{"n": 999}]`)
	b.expect(`SELECT * EXCEPT (_id, _event_time) FROM docs WHERE n = 7`, `[{"n": 7}]`)
	b.reaches(`SELECT position, record FROM _system.ingest_errors`, `[{"position": "t/1:250", "record": "{\"n\": "}]`)
	b.must(b.send(collectionPath+"/ingest_errors/replay", blockOf{"id": b.errorID(), "record": `{"n": 501}`}, new(any)))

	b.stop()
	b.produce(kafkaRecord(0, "", `{"_id": "own", "n": 1000}`), kafkaRecord(0, "", `{"_id": "gone"}`), kafkaRecord(0, "gone", ""))
	b.cluster.ShufflePartitionLeaders()
	b.start()
	b.shows(caughtUp, `"num_documents_processed":1003`, `"partition_offset":503`)
	b.expect(`SELECT COUNT(*) AS n, SUM(n) AS sum FROM docs`, `[{"n": 1001, "sum": 500500}]`)
	b.until("the group has the offsets", func() bool {
		request := kmsg.NewPtrOffsetFetchRequest()
		request.Group = "watched"
		reply, err := request.RequestWith(t.Context(), b.producer)
		b.must(err)
		sum := int64(0)
		for _, topic := range reply.Topics {
			for _, p := range topic.Partitions {
				sum += p.Offset
			}
		}
		return sum == 1003
	})

	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 3}}
	_, err := grow.RequestWith(t.Context(), b.producer)
	b.must(err)
	b.producer = b.connect()
	b.produce(kafkaRecord(2, "", `{"n": -1}`))
	b.reaches(countDocs, `[{"n": 1002}]`)
}

func (s *tailer) errorID() string {
	text := string(s.query(`SELECT id FROM _system.ingest_errors`).Results[0])
	return text[len(`{"id":"`) : len(text)-len(`"}`)]
}

func TestKafkaReadsOnlyWhatIsCommitted(t *testing.T) {
	b := newBroker(t, 1, "compact")
	plain := b.producer
	b.producer = b.connect(kgo.TransactionalID("tx"))
	transact := func(end kgo.TransactionEndTry, records ...*kgo.Record) {
		b.must(b.producer.BeginTransaction())
		b.produce(records...)
		b.must(b.producer.EndTransaction(t.Context(), end))
	}
	transact(kgo.TryCommit, kafkaRecord(0, "a", `{"v": 1}`), kafkaRecord(0, "b", `{"v": 1}`), kafkaRecord(0, "c", `{"v": 1}`))
	transact(kgo.TryAbort, kafkaRecord(0, "a", `{"v": -1}`), kafkaRecord(0, "x", `{"v": -1}`))
	transact(kgo.TryCommit, kafkaRecord(0, "a", `{"v": 2}`), kafkaRecord(0, "c", ""))
	transact(kgo.TryAbort, kafkaRecord(0, "b", ""))
	b.cluster.Compact()
	b.follow()
	const all = `SELECT _id, v FROM docs ORDER BY _id`
	b.shows(caughtUp, noLag, `"partition_offset":12`)
	b.expect(all, `[{"_id": "a", "v": 2}, {"_id": "b", "v": 1}]`)

	// An aborted batch is the last thing below an open transaction, and its marker lies beyond.
	b.must(b.producer.BeginTransaction())
	b.produce(kafkaRecord(0, "x", `{"v": -1}`))
	aborting := b.producer
	b.producer = b.connect(kgo.TransactionalID("open"))
	b.must(b.producer.BeginTransaction())
	b.produce(kafkaRecord(0, "d", `{"v": 3}`))
	b.must(aborting.EndTransaction(t.Context(), kgo.TryAbort))
	b.shows(caughtUp, noLag, `"partition_offset":13`)
	b.expect(countDocs, `[{"n": 2}]`)
	b.must(b.producer.EndTransaction(t.Context(), kgo.TryCommit))
	b.producer = plain
	b.produce(kafkaRecord(0, "b", ""), kafkaRecord(0, "", `{"v": 4}`))
	b.reaches(all, `[{"_id": "a", "v": 2}, {"_id": "d", "v": 3}]`)
	b.shows(caughtUp, noLag, `"refused_items":1`)
}

func TestKafkaSaysWhenOffsetsAreGone(t *testing.T) {
	b := newBroker(t, 2, "delete")
	b.produce(kafkaRecord(0, `{"id": 1}`, changeEvent("c", `{"id": 1}`)), kafkaRecord(1, "", `{"id": 2}`), kafkaRecord(0, "", `{"id": 3}`))
	b.follow()
	const all = `SELECT ARRAY_SORT(ARRAY_AGG(id)) AS ids FROM docs`
	b.reaches(all, `[{"ids": [1, 2, 3]}]`)
	b.do("suspend")
	b.produce(kafkaRecord(0, `{"id": 1}`, changeEvent("d", `null`)), kafkaRecord(0, "", `{"id": 4}`), kafkaRecord(0, "", `{"id": 5}`))
	b.must(b.cluster.DeleteRecords("t", 0, 4))
	b.do("resume")
	b.shows(`"state":"ERROR"`, `"needs_resync":true`, "offsets 2 to 3 of partition 0")
	b.expect(all, `[{"ids": [1, 2, 3]}]`)
	b.do("resync")
	b.reaches(all, `[{"ids": [2, 3, 5]}]`) // The deleted row has gone, and events are neither lost nor doubled.

	b.must(b.cluster.DeleteTopic("t"))
	b.shows(`"state":"ERROR"`)
	b.must(b.cluster.CreateTopic("t", 2, nil))
	b.shows(`"needs_resync":true`, "deleted and made again")
	b.producer = b.connect()
	b.produce(kafkaRecord(1, "", `{"id": 6}`))
	b.do("resync")
	b.reaches(all, `[{"ids": [2, 3, 5, 6]}]`)
}

func TestKafkaLatestAndMeta(t *testing.T) {
	b := newBroker(t, 1, "delete")
	b.produce(kafkaRecord(0, "old", `{"v": 0}`))
	b.query(`CREATE INTEGRATION brokers TYPE kafka WITH (bootstrap_servers = '` + b.cluster.ListenAddrs()[0] + `')`)
	b.query(`CREATE SOURCE feed FOR docs TYPE kafka WITH (integration_name = 'brokers', kafka_topic_name = 't', offset_reset_policy = 'LATEST')
		AS SELECT _input._meta.kafka.key AS _id, v, _input._meta.kafka."offset" AS n, _input._meta.kafka.headers.by AS who FROM _input`)
	b.path = collectionPath + "/sources/feed"
	b.produce(kafkaRecord(0, "a", `{"v": 1}`, "by", "me"), kafkaRecord(0, "b", `{"v": 2}`), kafkaRecord(0, "b", ""))
	b.shows(`"partition_offset":4`)
	b.expect(`SELECT _id, v, n, who FROM docs`, `[{"_id": "a", "v": 1, "n": 1, "who": "me"}]`)
}

func TestKafkaUnderMergeRules(t *testing.T) {
	b := newBroker(t, 1, "compact")
	b.query(`ALTER TABLE docs SET (merge_rules = {'hits': 'add'})`)
	b.produce(kafkaRecord(0, "page", `{"hits": 1}`), kafkaRecord(0, "page", `{"hits": 2}`))
	b.follow()
	b.shows(caughtUp, `"partition_offset":2`)
	b.expect(`SELECT * EXCEPT (_event_time) FROM docs`, `[{"_id": "page", "hits": 3}]`)
}

func TestKafkaChecksItsSettings(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil) // For its certificate.
	issuer.Close()
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t", "private"), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.TLS(&tls.Config{Certificates: issuer.TLS.Certificates}),
		kfake.Superuser("PLAIN", "admin", "open-sesame"), kfake.Superuser("SCRAM-SHA-256", "admin", "open-sesame"),
		kfake.User("SCRAM-SHA-512", "reader", "open-sesame",
			kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: "t", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationRead, Allow: true},
			kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: "private", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationDescribe, Allow: true}))
	t.Cleanup(cluster.Close)
	s, address := newTailer(t), cluster.ListenAddrs()[0]
	as := func(user, password, mechanism string) blockOf {
		return blockOf{
			"bootstrap_servers": address, "security_config": blockOf{"api_key": user, "secret": password, "mechanism": mechanism},
			"tls": blockOf{"ca_cert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))},
		}
	}
	topic, reader, untrusting := blockOf{"kafka_topic_name": "t"}, as("reader", "open-sesame", "SCRAM-SHA-512"), as("admin", "open-sesame", "")
	delete(untrusting, "tls")
	s.refuses("kafka", blockOf{}, topic, "bootstrap_servers")
	s.refuses("kafka", as("admin", "open-sesame", "GSSAPI"), topic, "SCRAM-SHA-512")
	s.refuses("kafka", blockOf{"bootstrap_servers": address}, topic, "security_protocol")
	s.refuses("kafka", untrusting, topic, "tls.ca_cert")
	s.refuses("kafka", as("admin", "mistaken", ""), topic, "security_config")
	s.refuses("kafka", as("admin", "open-sesame", ""), blockOf{"kafka_topic_name": "absent"}, "create the topic")
	s.refuses("kafka", reader, blockOf{"kafka_topic_name": "private"}, "grant the user Read")
	s.refuses("kafka", reader, topic, "set key_as_id")
	s.refuses("kafka", reader, blockOf{"kafka_topic_name": "t", "offset_reset_policy": "NOW"}, "EARLIEST or LATEST")
	s.must(s.try("kafka", as("admin", "open-sesame", "SCRAM-SHA-256"), topic))
	s.must(s.try("kafka", reader, blockOf{"kafka_topic_name": "t", "key_as_id": false}))
	s.shows(caughtUp, "NO_DOCS_YET")
	cluster.Close()
	s.shows(`"state":"ERROR"`, `"needs_resync":false`)
}

func framed(id byte, body string) string { return string([]byte{0, 0, 0, 0, id}) + body }

// withRegistry follows the topic with a registry, which fails while down is set.
func (b *broker) withRegistry() (_ *srfake.Registry, down *atomic.Bool) {
	registry, down := srfake.New(srfake.WithAuth("Basic dXNlcjpvcGVuLXNlc2FtZQ==")), new(atomic.Bool)
	b.t.Cleanup(registry.Close)
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		failed := down.Load()
		if failed {
			w.WriteHeader(http.StatusBadGateway)
		}
		return failed
	})
	integration, topic := b.integration(), blockOf{"kafka_topic_name": "t"}
	integration["schema_registry_config"] = blockOf{"url": registry.URL()}
	b.refuses("kafka", integration, topic, "schema_registry_config")
	integration["schema_registry_config"] = blockOf{"url": registry.URL(), "key": "user", "secret": "open-sesame"}
	b.must(b.try("kafka", integration, topic))
	return registry, down
}

func TestKafkaSchemaRegistry(t *testing.T) {
	b := newBroker(t, 1, "delete")
	registry, down := b.withRegistry()
	registry.SeedSchema("place", 1, 1, sr.Schema{Schema: `{"type": "record", "name": "shop.Place", "fields": [{"name": "city", "type": "string"}]}`})
	registry.SeedSchema("t-value", 1, 2, sr.Schema{
		References: []sr.SchemaReference{{Name: "shop.Place", Subject: "place", Version: 1}},
		Schema: `{"type": "record", "name": "Order", "fields": [{"name": "_id", "type": "string"}, {"name": "to", "type": ["null", "shop.Place"]},
			{"name": "day", "type": {"type": "int", "logicalType": "date"}}]}`,
	})
	registry.SeedSchema("colour", 1, 3, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; enum Colour { RED = 0; BLUE = 1; }`})
	registry.SeedSchema("p-value", 1, 4, sr.Schema{
		Type: sr.TypeProtobuf, References: []sr.SchemaReference{{Name: "colour.proto", Subject: "colour", Version: 1}},
		Schema: `syntax = "proto3"; import "colour.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
			import "confluent/meta.proto"; import "confluent/type/decimal.proto";
			message First { string _id = 1; }
			message Outer { message Inner { string _id = 1; uint64 big = 2; Colour colour = 3; google.protobuf.Timestamp at = 4; map<int32, bool> flags = 5;
				repeated sint32 list = 6; optional string absent = 7; int32 zero = 8; google.protobuf.StringValue note = 9;
				confluent.type.Decimal price = 10 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}]; } }`,
	})
	registry.SeedSchema("j-value", 1, 5, sr.Schema{Type: sr.TypeJSON, Schema: `{"type": "object"}`})

	down.Store(true)
	b.produce(
		kafkaRecord(0, "", framed(2, "\x02a\x02\x08Oslo\x02")),
		kafkaRecord(0, "", "\x02b\x00\x00", "__value_schema_id", framed(2, "")),
		kafkaRecord(0, "", framed(4, "\x00\x0a\x01c")),
		kafkaRecord(0, "", framed(4, "\x04\x02\x00\x0a\x01d\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x18\x01\x22\x05\x08\x3c\x10\xe8\x07"+
			"\x2a\x04\x08\x07\x10\x01\x32\x02\x01\x04\x4a\x03\x0a\x01n\x52\x06\x0a\x02\x04\xd2\x18\x02")),
		kafkaRecord(0, "", framed(5, `{"_id": "e"}`)),
		kafkaRecord(0, "", framed(2, "\x02x\x02\x08Os")), kafkaRecord(0, "", framed(4, "\x02\x0a")), kafkaRecord(0, "", framed(99, "?")))
	b.shows(`"state":"ERROR"`, "502 Bad Gateway", `"refused_items":0`)
	down.Store(false)
	b.reaches(`SELECT * EXCEPT (_event_time) FROM docs ORDER BY _id`, `[
		{"_id": "a", "to": {"city": "Oslo"}, "day": {"__rockset_type": "date", "value": "1970-01-02"}},
		{"_id": "b", "to": null, "day": {"__rockset_type": "date", "value": "1970-01-01"}}, {"_id": "c"},
		{"_id": "d", "big": 18446744073709551615, "colour": "BLUE", "at": "1970-01-01T00:01:00.000001Z", "flags": {"7": true},
			"list": [-1, 2], "zero": 0, "note": "n", "price": 12.34},
		{"_id": "e"}]`)
	b.shows(caughtUp, `"refused_items":3`)
}
