package tailing

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	topic      = "changes"
	partitions = 4
)

// Kafka is kfake, a stand-in for a broker that runs in this process and keeps its one topic in memory.
type Kafka struct {
	cluster  *kfake.Cluster
	producer *kgo.Client
}

// StartKafka starts a broker on loopback.
func StartKafka() (*Kafka, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	if err != nil {
		return nil, err
	}
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0))
	if err != nil {
		cluster.Close()
		return nil, err
	}
	return &Kafka{cluster, producer}, nil
}

// Close stops the broker.
func (k *Kafka) Close() {
	k.producer.Close()
	k.cluster.Close()
}

// Upstream sends rows as keyed JSON messages, or with debezium as its events.
func (k *Kafka) Upstream(debezium bool) Upstream {
	return Upstream{
		Kind: "kafka", Integration: map[string]any{"bootstrap_servers": k.cluster.ListenAddrs()[0]},
		Settings: map[string]any{"kafka_topic_name": topic, "key_as_id": true},
		Commit: func(ctx context.Context, rows []Row) error {
			records := make([]*kgo.Record, len(rows))
			for i, row := range rows {
				body, err := json.Marshal(row)
				if err != nil {
					return err
				}
				key := strconv.Itoa(row.ID)
				if debezium {
					key, body = `{"id":`+key+`}`, []byte(`{"before":null,"after":`+string(body)+debeziumTail)
				}
				records[i] = &kgo.Record{Key: []byte(key), Value: body}
			}
			return k.producer.ProduceSync(ctx, records...).FirstErr()
		},
	}
}

const debeziumTail = `,"source":{"version":"3.0.0.Final","connector":"postgresql","name":"shop","ts_ms":1700000000000,"snapshot":"false",` +
	`"db":"shop","schema":"public","table":"changes","txId":555,"lsn":24023128},"op":"u","ts_ms":1700000000000}`

// CatchUp sends each line of a table's file as a message. It then times a new source, as [Fill] does.
func (k *Kafka) CatchUp(ctx context.Context, basalt *engine.Basalt, name string, table suite.Table) (_ time.Duration, err error) {
	file, err := os.Open(table.File)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	lines, sent := bufio.NewScanner(file), kgo.AbortingFirstErrPromise(k.producer)
	for lines.Scan() {
		k.producer.Produce(ctx, &kgo.Record{Value: bytes.Clone(lines.Bytes())}, sent.Promise())
	}
	if err := errors.Join(lines.Err(), sent.Err()); err != nil {
		return 0, err
	}
	u := k.Upstream(false)
	return Fill(ctx, basalt, name, table.Docs, func() error {
		return basalt.Follow(ctx, name, u.Kind, u.Integration, map[string]any{"kafka_topic_name": topic})
	})
}
