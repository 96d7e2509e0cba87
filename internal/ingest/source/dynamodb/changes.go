package dynamodb

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams/types"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
)

func (r *reader) Shards(ctx context.Context) (shards []stream.Shard, err error) {
	for after := (*string)(nil); ; {
		out, err := stream.Call(ctx, r.changes.DescribeStream, &dynamodbstreams.DescribeStreamInput{StreamArn: r.described.LatestStreamArn, ExclusiveStartShardId: after})
		if err != nil {
			return nil, err
		}
		d := out.StreamDescription
		if d == nil {
			return nil, fmt.Errorf("the stream of table %s has no description", r.Table)
		} else if d.StreamStatus != types.StreamStatusEnabled {
			return nil, fmt.Errorf("the stream of table %s is %s, and must be enabled", r.Table, strings.ToLower(string(d.StreamStatus)))
		}
		for _, s := range d.Shards {
			shard := stream.Shard{ID: aws.ToString(s.ShardId), Closed: s.SequenceNumberRange != nil && s.SequenceNumberRange.EndingSequenceNumber != nil}
			if s.ParentShardId != nil {
				shard.Parents = []string{*s.ParentShardId}
			}
			shards = append(shards, shard)
		}
		if after = d.LastEvaluatedShardId; after == nil {
			return shards, nil
		} else if err := stream.Sleep(ctx, pace); err != nil {
			return nil, err
		}
	}
}

func (r *reader) Iterator(ctx context.Context, shard, after string) (string, error) {
	in := &dynamodbstreams.GetShardIteratorInput{StreamArn: r.described.LatestStreamArn, ShardId: &shard, ShardIteratorType: types.ShardIteratorTypeTrimHorizon}
	if after != "" {
		in.ShardIteratorType, in.SequenceNumber = types.ShardIteratorTypeAfterSequenceNumber, &after
	}
	out, err := stream.Call(ctx, r.changes.GetShardIterator, in)
	if err != nil {
		return "", err
	}
	return aws.ToString(out.ShardIterator), nil
}

func (r *reader) Read(ctx context.Context, shard, iterator string, w *source.Writer) (stream.Page, error) {
	if iterator == "" { // There is none after the last record of a closed shard.
		return stream.Page{}, nil
	}
	out, err := stream.Call(ctx, r.changes.GetRecords, &dynamodbstreams.GetRecordsInput{ShardIterator: &iterator})
	if err != nil {
		return stream.Page{}, err
	}
	page := stream.Page{Next: aws.ToString(out.NextShardIterator)}
	for _, record := range out.Records {
		change := record.Dynamodb
		if change == nil {
			return page, fmt.Errorf("shard %s of table %s has a record without a change", shard, r.Table)
		}
		page.Last, page.Time = aws.ToString(change.SequenceNumber), aws.ToTime(change.ApproximateCreationDateTime)
		if page.Time.Before(r.since) { // It would only take the item back in time.
			page.Time = r.since
			continue
		}
		op, image := source.Replace, change.NewImage
		if record.EventName == types.OperationTypeRemove {
			op, image = source.Delete, change.Keys
		}
		item, err := attributevalue.FromDynamoDBStreamsMap(image)
		if err == nil {
			err = w.Add(source.At{Part: shard + "/" + page.Last}, r.record(op, item, r.meta(string(record.EventName), page.Time)))
		}
		if err != nil {
			return page, err
		}
	}
	return page, nil
}
