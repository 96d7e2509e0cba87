// Package dynamodb mirrors an Amazon DynamoDB table.
//
// It lists the shards of the table's stream, scans the table with consistent reads, and then reads the shards that were
// open. A change is thus in the scan, in the stream or in both, and since each holds the whole item, the last one wins.
package dynamodb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/awsauth"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
)

const (
	retention = 24 * time.Hour
	// skew is the most by which AWS lets a caller's clock differ from its own.
	skew   = 15 * time.Minute
	idle   = time.Second
	relist = 10 * time.Second
	// A stream allows ten listings a second, of a hundred shards each, and does not like more than a few reads of a shard.
	pace = 100 * time.Millisecond
)

// The positions, beside those of the shards and of the scan.
const (
	streamPosition = "stream" // Its ARN.
	sincePosition  = "since"  // When the scan began, in Unix seconds.
)

func init() {
	source.Register(source.Kind[Integration, Settings]{Name: "dynamodb", Mirror: true, Open: func(env source.Env, i Integration, s Settings) (source.Source, error) {
		return &table{Settings: s, env: env, credentials: i.Credentials, advice: stream.Advice{
			Subject: "table " + s.Table, Setting: "table_name",
			Permissions: "dynamodb:DescribeTable and dynamodb:Scan on the table, dynamodb:DescribeStream, dynamodb:GetShardIterator and dynamodb:GetRecords on its stream",
		}}, nil
	}})
}

// Integration is how to reach DynamoDB.
type Integration struct {
	awsauth.Credentials
	ExportBucket string `json:"s3_export_bucket_name"` // Rockset's clients send it. Tables are always scanned.
}

// Settings are a source's.
type Settings struct {
	Table    string `json:"table_name"`
	Region   string `json:"aws_region"`
	Capacity int64  `json:"rcu"`
	UseScan  bool   `json:"use_scan_api"` // As for ExportBucket.
	Tuning   struct {
		Poll source.Duration `json:"dynamodb_stream_poll_frequency"`
	} `json:"settings"`
}

// Validate refuses settings that cannot work.
func (s *Settings) Validate() error {
	switch {
	case s.Table == "":
		return errors.New("table_name is required")
	case s.Capacity < 0:
		return errors.New("rcu may not be negative")
	case time.Duration(s.Tuning.Poll) > 5*time.Minute:
		return errors.New("dynamodb_stream_poll_frequency may be at most PT5M")
	}
	return stream.CheckRegion(s.Region)
}

type table struct {
	Settings
	env         source.Env
	credentials awsauth.Credentials
	advice      stream.Advice
}

// A reader is a connection to the table and its stream.
type reader struct {
	*table
	items     *dynamodb.Client
	changes   *dynamodbstreams.Client
	described *types.TableDescription
	key       []string  // The partition key, and any sort key.
	since     time.Time // The scan holds the changes before this.
	wantsMeta func() bool
}

func (t *table) connect(ctx context.Context) (*reader, error) {
	config, err := t.credentials.Config(ctx, t.env, t.Region)
	if err != nil {
		return nil, err
	}
	r := &reader{table: t, items: dynamodb.NewFromConfig(config), changes: dynamodbstreams.NewFromConfig(config)}
	out, err := stream.Call(ctx, r.items.DescribeTable, &dynamodb.DescribeTableInput{TableName: &t.Table})
	if err != nil {
		return nil, err
	}
	r.described = cmp.Or(out.Table, &types.TableDescription{})
	if s := r.described.StreamSpecification; s == nil || !aws.ToBool(s.StreamEnabled) || r.described.LatestStreamArn == nil ||
		s.StreamViewType != types.StreamViewTypeNewImage && s.StreamViewType != types.StreamViewTypeNewAndOldImages {
		return nil, fmt.Errorf("table %s needs a stream of new images; disable any other stream, and run: "+
			"aws dynamodb update-table --table-name %[1]s --stream-specification StreamEnabled=true,StreamViewType=NEW_IMAGE", t.Table)
	}
	for _, role := range []types.KeyType{types.KeyTypeHash, types.KeyTypeRange} {
		for _, k := range r.described.KeySchema {
			if k.KeyType == role {
				r.key = append(r.key, aws.ToString(k.AttributeName))
			}
		}
	}
	return r, nil
}

// Check implements [source.Source].
func (t *table) Check(ctx context.Context) (err error) {
	defer func() { err = t.advice.Explain(err) }()
	r, err := t.connect(ctx)
	if err != nil {
		return err
	} else if _, err := stream.Call(ctx, r.items.Scan, &dynamodb.ScanInput{TableName: &t.Table, Limit: aws.Int32(1)}); err != nil {
		return err
	}
	shards, err := r.Shards(ctx)
	if err != nil || len(shards) == 0 {
		return err
	}
	iterator, err := r.Iterator(ctx, shards[len(shards)-1].ID, "")
	if err == nil {
		_, err = stream.Call(ctx, r.changes.GetRecords, &dynamodbstreams.GetRecordsInput{ShardIterator: &iterator, Limit: aws.Int32(1)})
	}
	return err
}

// Run implements [source.Source].
func (t *table) Run(ctx context.Context, feed *source.Feed) (err error) {
	defer func() { err = t.advice.Explain(err) }()
	r, err := t.connect(ctx)
	if err != nil {
		return err
	}
	if r.wantsMeta = feed.WantsMeta; len(feed.Positions()) == 0 {
		if err := r.begin(ctx, feed.Writer()); err != nil {
			return err
		}
	}
	positions := feed.Positions()
	if positions[streamPosition] != *r.described.LatestStreamArn {
		return source.Expired("table %s has a new stream, and its changes between %s and that one are in neither", t.Table, positions[streamPosition])
	}
	seconds, _ := strconv.ParseInt(positions[sincePosition], 10, 64) // begin wrote it.
	r.since = time.Unix(seconds, 0).Add(-skew)
	if err := r.scan(ctx, feed); err != nil {
		return err
	}
	follower := &stream.Follower{
		Stream: r, Name: "the stream of table " + t.Table, Retention: retention, Pace: pace, Idle: cmp.Or(time.Duration(t.Tuning.Poll), idle), Relist: relist,
		Detail: func(shards []stream.ShardStatus) any {
			return map[string]any{"status": map[string]any{"state": "PROCESSING_STREAM", "shards": shards}}
		},
	}
	return follower.Run(ctx, feed)
}

func (r *reader) begin(ctx context.Context, w *source.Writer) error {
	shards, err := r.Shards(ctx)
	if err != nil {
		return err
	}
	positions := map[string]string{streamPosition: *r.described.LatestStreamArn, sincePosition: strconv.FormatInt(time.Now().Unix(), 10)}
	maps.Copy(positions, stream.FirstPositions(shards, true))
	maps.Copy(positions, firstSegments(aws.ToInt64(r.described.TableSizeBytes)))
	return w.BeginSnapshot(source.Mark{Positions: positions})
}
