package db

import ( // The sources of messages register themselves.
	_ "github.com/basalt-db/basalt/internal/ingest/source/dynamodb" // DynamoDB.
	_ "github.com/basalt-db/basalt/internal/ingest/source/kafka"    // Kafka.
	_ "github.com/basalt-db/basalt/internal/ingest/source/kinesis"  // Kinesis.
	_ "github.com/basalt-db/basalt/internal/ingest/source/sqs"      // SQS.
)
