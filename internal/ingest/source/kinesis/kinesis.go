// Package kinesis follows an Amazon Kinesis data stream.
package kinesis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/awsauth"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
)

const (
	// pace keeps to the five reads a second that a shard allows all its readers together.
	pace = 200 * time.Millisecond
	// idle is the default pause at the tip.
	idle   = 250 * time.Millisecond
	relist = 3 * time.Second
)

// The positions, beside those of the shards.
const (
	streamPosition = "stream" // Its ARN, and when it was made.
	sincePosition  = "since"  // For LATEST, in Unix milliseconds.
)

func init() {
	source.Register(source.Kind[awsauth.Credentials, Settings]{Name: "kinesis", Open: func(env source.Env, c awsauth.Credentials, s Settings) (source.Source, error) {
		return &dataStream{Settings: s, env: env, credentials: c, advice: stream.Advice{
			Subject: "stream " + s.Stream, Setting: "stream_name",
			Permissions: "kinesis:DescribeStreamSummary, kinesis:ListShards, kinesis:GetShardIterator and kinesis:GetRecords",
		}}, nil
	}})
}

// Settings are a source's.
type Settings struct {
	Stream string       `json:"stream_name"` // Or its ARN.
	Region string       `json:"aws_region"`
	Start  stream.Start `json:"offset_reset_policy"`
	DMSKey []string     `json:"dms_primary_key"`
	Tuning struct {
		Poll source.Duration `json:"kinesis_poll_frequency"`
	} `json:"settings"`
}

// Validate refuses settings that cannot work.
func (s *Settings) Validate() error {
	switch {
	case s.Stream == "":
		return errors.New("stream_name is required")
	case time.Duration(s.Tuning.Poll) > time.Minute:
		return errors.New("kinesis_poll_frequency may be at most PT1M")
	}
	return cmp.Or(stream.CheckRegion(s.region()), s.Start.Validate())
}

func (s *Settings) region() string {
	parsed, _ := arn.Parse(s.Stream) // A name has no region.
	return cmp.Or(s.Region, parsed.Region)
}

type dataStream struct {
	Settings
	env         source.Env
	credentials awsauth.Credentials
	advice      stream.Advice
	created     time.Time // Until the first run, so that LATEST loses nothing sent after the source was made.
}

// A reader is a connection to the stream.
type reader struct {
	client    *kinesis.Client
	name, arn *string // As the user gave it; one is nil.
	identity  string
	retention time.Duration
	since     *time.Time
	dmsKey    []string
	wantsMeta func() bool
}

func (d *dataStream) connect(ctx context.Context) (*reader, error) {
	config, err := d.credentials.Config(ctx, d.env, d.region())
	if err != nil {
		return nil, err
	}
	r := &reader{client: kinesis.NewFromConfig(config), name: &d.Stream, dmsKey: d.DMSKey}
	if arn.IsARN(d.Stream) {
		r.name, r.arn = nil, r.name
	}
	out, err := stream.Call(ctx, r.client.DescribeStreamSummary, &kinesis.DescribeStreamSummaryInput{StreamName: r.name, StreamARN: r.arn})
	if err != nil {
		return nil, err
	}
	s := out.StreamDescriptionSummary
	if s == nil || s.StreamStatus != types.StreamStatusActive && s.StreamStatus != types.StreamStatusUpdating {
		return nil, errors.New(d.advice.Subject + " is not active; wait until it is")
	}
	r.identity = aws.ToString(s.StreamARN) + "@" + strconv.FormatInt(aws.ToTime(s.StreamCreationTimestamp).Unix(), 10)
	r.retention = time.Duration(aws.ToInt32(s.RetentionPeriodHours)) * time.Hour
	return r, nil
}

// Check implements [source.Source].
func (d *dataStream) Check(ctx context.Context) (err error) {
	defer func() { err = d.advice.Explain(err) }()
	d.created = time.Now()
	r, err := d.connect(ctx)
	if err != nil {
		return err
	}
	shards, err := r.Shards(ctx)
	if err != nil || len(shards) == 0 {
		return err
	}
	iterator, err := r.Iterator(ctx, shards[0].ID, "")
	if err == nil {
		_, err = stream.Call(ctx, r.client.GetRecords, &kinesis.GetRecordsInput{StreamARN: r.arn, ShardIterator: &iterator, Limit: aws.Int32(1)})
	}
	return err
}

// Run implements [source.Source].
func (d *dataStream) Run(ctx context.Context, feed *source.Feed) (err error) {
	defer func() { err = d.advice.Explain(err) }()
	began := cmp.Or(d.created, time.Now())
	r, err := d.connect(ctx)
	if err != nil {
		return err
	}
	if len(feed.Positions()) == 0 {
		if err := d.begin(ctx, r, feed.Writer(), began); err != nil {
			return err
		}
	}
	d.created = time.Time{}
	positions := feed.Positions()
	if positions[streamPosition] != r.identity {
		return source.Expired("%s was deleted and made again", d.advice.Subject)
	}
	if millis, err := strconv.ParseInt(positions[sincePosition], 10, 64); err == nil {
		r.since = aws.Time(time.UnixMilli(millis))
	}
	r.wantsMeta = feed.WantsMeta
	follower := &stream.Follower{
		Stream: r, Name: d.advice.Subject, Retention: r.retention, Pace: pace, Idle: cmp.Or(time.Duration(d.Tuning.Poll), idle), Relist: relist,
		Detail: func(shards []stream.ShardStatus) any {
			return map[string]any{"status": map[string]any{"shards": shards}}
		},
	}
	return follower.Run(ctx, feed)
}

// begin stores the first positions. LATEST is kept as a time, since an iterator would not outlast a restart.
func (d *dataStream) begin(ctx context.Context, r *reader, w *source.Writer, now time.Time) error {
	shards, err := r.Shards(ctx)
	if err != nil {
		return err
	}
	positions := stream.FirstPositions(shards, false)
	if positions[streamPosition] = r.identity; d.Start.Latest() {
		positions[sincePosition] = strconv.FormatInt(now.UnixMilli(), 10)
	}
	if err := w.Commit(source.Mark{Positions: positions}); err != nil {
		return err
	}
	return w.Flush()
}

func (r *reader) Shards(ctx context.Context) (shards []stream.Shard, err error) {
	// A request with a token must not name the stream.
	for in := (&kinesis.ListShardsInput{StreamName: r.name, StreamARN: r.arn}); ; {
		out, err := stream.Call(ctx, r.client.ListShards, in)
		if err != nil {
			return nil, err
		}
		for _, s := range out.Shards {
			shards = append(shards, stream.Shard{
				ID:      aws.ToString(s.ShardId),
				Parents: slices.DeleteFunc(aws.ToStringSlice([]*string{s.ParentShardId, s.AdjacentParentShardId}), func(id string) bool { return id == "" }),
				Closed:  s.SequenceNumberRange != nil && s.SequenceNumberRange.EndingSequenceNumber != nil,
			})
		}
		if in = (&kinesis.ListShardsInput{NextToken: out.NextToken, StreamARN: r.arn}); out.NextToken == nil {
			return shards, nil
		}
	}
}

func (r *reader) Iterator(ctx context.Context, shard, after string) (string, error) {
	in := &kinesis.GetShardIteratorInput{StreamName: r.name, StreamARN: r.arn, ShardId: &shard, ShardIteratorType: types.ShardIteratorTypeTrimHorizon}
	if after != "" {
		in.ShardIteratorType, in.StartingSequenceNumber = types.ShardIteratorTypeAfterSequenceNumber, &after
	} else if r.since != nil {
		in.ShardIteratorType, in.Timestamp = types.ShardIteratorTypeAtTimestamp, r.since
	}
	out, err := stream.Call(ctx, r.client.GetShardIterator, in)
	if err != nil {
		return "", err
	}
	return aws.ToString(out.ShardIterator), nil
}

func (r *reader) Read(ctx context.Context, shard, iterator string, w *source.Writer) (stream.Page, error) {
	out, err := stream.Call(ctx, r.client.GetRecords, &kinesis.GetRecordsInput{StreamARN: r.arn, ShardIterator: &iterator})
	if err != nil {
		return stream.Page{}, err
	}
	page := stream.Page{Next: aws.ToString(out.NextShardIterator), Behind: time.Duration(aws.ToInt64(out.MillisBehindLatest)) * time.Millisecond}
	page.AtTip = out.MillisBehindLatest != nil && page.Behind == 0
	wantsMeta := r.wantsMeta()
	for _, record := range out.Records {
		page.Last, page.Time = aws.ToString(record.SequenceNumber), aws.ToTime(record.ApproximateArrivalTimestamp)
		if err := r.add(w, shard, record, wantsMeta); err != nil {
			return page, err
		}
	}
	return page, nil
}
