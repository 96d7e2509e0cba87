//go:build services

package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	items "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	records "github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	messages "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/basalt-db/basalt/test/internal/service"
)

func marshal(v any) []byte {
	text, _ := json.Marshal(v) // Rows and objects cannot fail.
	return text
}

// byKey spells changes as puts, and as deletes, which have no row.
func byKey(changes []change, do func(id string, r *row)) {
	for _, c := range changes {
		if c.old != nil && (c.new == nil || c.new.ID != c.old.ID) {
			do(strconv.Itoa(c.old.ID), nil)
		}
		if c.new != nil {
			do(strconv.Itoa(c.new.ID), c.new)
		}
	}
}

func conformKafka(t *testing.T, policy string, insertOnly bool, encode func([]change) []*kgo.Record) {
	t.Parallel()
	dir, port := t.TempDir(), service.Port(t)
	start := func() *kfake.Cluster { return kfake.MustCluster(kfake.Ports(port), kfake.DataDir(dir)) }
	cluster := start()
	t.Cleanup(func() { cluster.Close() })
	must(t, cluster.CreateTopic("docs", 3, map[string]string{"cleanup.policy": policy}))
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("docs"))
	must(t, err)
	t.Cleanup(producer.Close)
	conform(t, upstream{
		kind: "kafka", integration: object{"bootstrap_servers": cluster.ListenAddrs()[0]}, settings: object{"kafka_topic_name": "docs"},
		initial: 20_000, insertOnly: insertOnly,
		apply: func(changes []change) { must(t, producer.ProduceSync(t.Context(), encode(changes)...).FirstErr()) },
		restart: func() {
			cluster.Close()
			cluster = start()
		},
	})
}

func TestKafkaEvents(t *testing.T) {
	conformKafka(t, "delete", true, func(changes []change) (out []*kgo.Record) {
		byKey(changes, func(_ string, r *row) { out = append(out, &kgo.Record{Value: marshal(r)}) })
		return out
	})
}

func TestKafkaCompacted(t *testing.T) {
	conformKafka(t, "compact", false, func(changes []change) (out []*kgo.Record) {
		byKey(changes, func(id string, r *row) {
			if out = append(out, &kgo.Record{Key: []byte(id)}); r != nil {
				out[len(out)-1].Value = marshal(r)
			}
		})
		return out
	})
}

// The text stands for a large value, which is sent only when it changes.
func TestDebezium(t *testing.T) {
	conformKafka(t, "delete", false, func(changes []change) (out []*kgo.Record) {
		key := func(r *row) []byte { return marshal(object{"id": r.ID}) }
		send := func(op string, about, after *row, headers ...kgo.RecordHeader) {
			out = append(out, &kgo.Record{Key: key(about), Value: marshal(object{"op": op, "before": nil, "after": after, "source": object{}}), Headers: headers})
			if op == "d" {
				out = append(out, &kgo.Record{Key: key(about)})
			}
		}
		for _, c := range changes {
			if c.old != nil && c.new != nil && c.old.Text == c.new.Text {
				c.new = &row{c.new.ID, c.new.N, "__debezium_unavailable_value"}
			}
			switch {
			case c.old == nil:
				send("c", c.new, c.new)
			case c.new == nil:
				send("d", c.old, nil)
			case c.old.ID == c.new.ID:
				send("u", c.new, c.new)
			default:
				send("d", c.old, nil, kgo.RecordHeader{Key: "__debezium.newkey", Value: key(c.new)})
				send("c", c.new, c.new, kgo.RecordHeader{Key: "__debezium.oldkey", Value: key(c.old)})
			}
		}
		return out
	})
}

// startMoto returns how a client and an integration reach it. It forgets everything when killed, so the integration
// goes through a gate, whose outage takes the place of a restart.
func startMoto(t *testing.T) (aws.Config, object, *gate) {
	t.Parallel()
	port := service.Port(t)
	service.Start(t, service.Command(t, service.Dir(t), service.Conda(t, "moto=5.1", "moto_server"), "-H", "127.0.0.1", "-p", fmt.Sprint(port)), service.Listening(port))
	endpoint := fmt.Sprint("http://127.0.0.1:", port)
	config := aws.Config{
		Region: "us-east-1", BaseEndpoint: &endpoint, HTTPClient: &http.Client{Transport: &http.Transport{}},
		Credentials: credentials.NewStaticCredentialsProvider(service.AccessKey, service.SecretKey, ""),
	}
	g := newGate(t, port)
	return config, object{"endpoint": "http://" + g.address, "aws_access_key": object{"aws_access_key_id": service.AccessKey, "aws_secret_access_key": service.SecretKey}}, g
}

func TestDynamoDB(t *testing.T) {
	config, integration, g := startMoto(t)
	client, name := dynamodb.NewFromConfig(config), aws.String("docs")
	_, err := client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: name, BillingMode: items.BillingModePayPerRequest,
		AttributeDefinitions: []items.AttributeDefinition{{AttributeName: aws.String("id"), AttributeType: items.ScalarAttributeTypeN}},
		KeySchema:            []items.KeySchemaElement{{AttributeName: aws.String("id"), KeyType: items.KeyTypeHash}},
		StreamSpecification:  &items.StreamSpecification{StreamEnabled: aws.Bool(true), StreamViewType: items.StreamViewTypeNewAndOldImages},
	})
	must(t, err)
	conform(t, upstream{kind: "dynamodb", integration: integration, settings: object{"table_name": name}, initial: 200, gate: g, restart: g.outage, apply: func(changes []change) {
		byKey(changes, func(id string, r *row) {
			item := map[string]items.AttributeValue{"id": &items.AttributeValueMemberN{Value: id}}
			if r == nil {
				_, err = client.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: name, Key: item})
			} else {
				item["n"], item["text"] = &items.AttributeValueMemberN{Value: strconv.Itoa(r.N)}, &items.AttributeValueMemberS{Value: r.Text}
				_, err = client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: name, Item: item})
			}
			must(t, err)
		})
	}})
}

// operation spells a put or a delete as a document.
func operation(id string, r *row) []byte {
	if r == nil {
		return marshal(object{"_id": id, "_op": "DELETE"})
	}
	return marshal(object{"_id": id, "id": r.ID, "n": r.N, "text": r.Text})
}

func TestKinesis(t *testing.T) {
	config, integration, g := startMoto(t)
	client, name := kinesis.NewFromConfig(config), aws.String("docs")
	_, err := client.CreateStream(t.Context(), &kinesis.CreateStreamInput{StreamName: name, ShardCount: aws.Int32(2)})
	must(t, err)
	conform(t, upstream{kind: "kinesis", integration: integration, settings: object{"stream_name": name}, initial: 500, restart: g.outage, apply: func(changes []change) {
		in := &kinesis.PutRecordsInput{StreamName: name}
		byKey(changes, func(id string, r *row) {
			in.Records = append(in.Records, records.PutRecordsRequestEntry{PartitionKey: &id, Data: operation(id, r)})
		})
		_, err := client.PutRecords(t.Context(), in)
		must(t, err)
	}})
}

func TestSQS(t *testing.T) {
	config, integration, g := startMoto(t)
	client := sqs.NewFromConfig(config)
	queue, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: aws.String("docs"), Attributes: map[string]string{"VisibilityTimeout": "2"}})
	must(t, err)
	conform(t, upstream{
		kind: "sqs", integration: integration, settings: object{"queue_name": "docs", "settings": object{"sqs_receivers": 2}}, initial: 100, insertOnly: true, restart: g.outage,
		apply: func(changes []change) {
			for batch := range slices.Chunk(changes, 10) {
				in := &sqs.SendMessageBatchInput{QueueUrl: queue.QueueUrl}
				byKey(batch, func(id string, r *row) {
					in.Entries = append(in.Entries, messages.SendMessageBatchRequestEntry{Id: &id, MessageBody: aws.String(string(marshal(r)))})
				})
				_, err := client.SendMessageBatch(t.Context(), in)
				must(t, err)
			}
		},
	})
}
