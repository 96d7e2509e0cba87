// Package sqs drains an Amazon SQS queue.
//
// A message is deleted only once it is durable. From the commit that stores it until it has been deleted, its id is a
// position, so a copy that arrives after a crash is known and passed over.
package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/awsauth"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// The most that SQS allows.
	batchSize       = 10
	longPollSeconds = 20
	retention       = 14 * 24 * time.Hour

	// A call gives so few messages that several must be under way.
	defaultReceivers, mostReceivers = 8, 64
	// remembered is how many ids of deleted messages are kept at least, since a standard queue may still send a copy.
	remembered = 100_000

	depthInterval = 2 * time.Second
)

func init() {
	source.Register(source.Kind[awsauth.Credentials, Settings]{Name: "sqs", Open: func(env source.Env, c awsauth.Credentials, s Settings) (source.Source, error) {
		return &queue{Settings: s, env: env, credentials: c, advice: stream.Advice{
			Subject: "queue " + cmp.Or(s.Name, s.URL), Setting: "queue_name or queue_url,",
			Permissions: "sqs:GetQueueUrl, sqs:GetQueueAttributes, sqs:ReceiveMessage and sqs:DeleteMessage",
		}}, nil
	}})
}

// Settings are a source's.
type Settings struct {
	Name   string `json:"queue_name"`
	URL    string `json:"queue_url"`
	Region string `json:"aws_region"`
	Tuning struct {
		Receivers int `json:"sqs_receivers"`
	} `json:"settings"`
}

// Validate refuses settings that cannot work.
func (s *Settings) Validate() error {
	switch u, err := url.Parse(s.URL); {
	case (s.Name == "") == (s.URL == ""):
		return errors.New("give either queue_name or queue_url")
	case s.URL != "" && (err != nil || u.Host == "" || u.User != nil):
		return errors.New("queue_url must be like https://sqs.us-west-2.amazonaws.com/123456789012/orders")
	case s.Tuning.Receivers < 0 || s.Tuning.Receivers > mostReceivers:
		return fmt.Errorf("sqs_receivers must be from 1 to %d", mostReceivers)
	}
	return stream.CheckRegion(s.Region)
}

var regionInURL = regexp.MustCompile(`^https://sqs\.([a-z0-9-]+)\.amazonaws\.`)

type queue struct {
	Settings
	env         source.Env
	credentials awsauth.Credentials
	advice      stream.Advice

	// The ids of deleted messages, in two generations.
	recent, older map[string]bool
}

// A receiver is a connection to the queue.
type receiver struct {
	*queue
	client *sqs.Client
	url    *string // Only a parameter: calls go to the integration's endpoint.
	feed   *source.Feed

	mu     sync.Mutex // Makes noting a message and committing it one step.
	writer *source.Writer
	held   map[string]bool // The ids that are positions.
}

func (q *queue) connect(ctx context.Context) (*receiver, error) {
	region := q.Region
	if m := regionInURL.FindStringSubmatch(q.URL); m != nil {
		region = cmp.Or(region, m[1])
	}
	config, err := q.credentials.Config(ctx, q.env, region)
	if err != nil {
		return nil, err
	}
	r := &receiver{queue: q, client: sqs.NewFromConfig(config), url: &q.URL}
	if q.URL == "" {
		out, err := stream.Call(ctx, r.client.GetQueueUrl, &sqs.GetQueueUrlInput{QueueName: &q.Name})
		if err != nil {
			return nil, err
		}
		r.url = out.QueueUrl
	}
	return r, nil
}

// depth returns about how many messages wait, or are received and not deleted.
func (r *receiver) depth(ctx context.Context) (total int64, err error) {
	out, err := stream.Call(ctx, r.client.GetQueueAttributes, &sqs.GetQueueAttributesInput{QueueUrl: r.url, AttributeNames: []types.QueueAttributeName{
		types.QueueAttributeNameApproximateNumberOfMessages, types.QueueAttributeNameApproximateNumberOfMessagesNotVisible,
	}})
	if err != nil {
		return 0, err
	}
	for _, text := range out.Attributes {
		n, _ := strconv.ParseInt(text, 10, 64) // It is only for status.
		total += n
	}
	return total, nil
}

// Check implements [source.Source]. It cannot try to receive, which would hide a message and count against it.
func (q *queue) Check(ctx context.Context) error {
	r, err := q.connect(ctx)
	if err == nil {
		_, err = r.depth(ctx)
	}
	return q.advice.Explain(err)
}

// Run implements [source.Source].
func (q *queue) Run(ctx context.Context, feed *source.Feed) error {
	r, err := q.connect(ctx)
	if err != nil {
		return q.advice.Explain(err)
	}
	r.feed, r.writer, r.held = feed, feed.Writer(), map[string]bool{}
	// A crash between deleting a message and forgetting it leaves an id that never comes again.
	stale := map[string]string{}
	for id, stored := range feed.Positions() {
		if seconds, _ := strconv.ParseInt(stored, 10, 64); time.Since(time.Unix(seconds, 0)) > retention {
			stale[id] = ""
		} else {
			r.held[id] = true
		}
	}
	if len(stale) > 0 {
		if err := r.writer.Commit(source.Mark{Positions: stale}); err != nil {
			return err
		}
	}
	group, ctx := stream.NewGroup(ctx)
	for range cmp.Or(q.Tuning.Receivers, defaultReceivers) {
		group.Go(func() (err error) {
			for err == nil {
				err = r.receive(ctx)
			}
			return err
		})
	}
	group.Go(func() error {
		for {
			depth, err := r.depth(ctx)
			if err != nil {
				return err
			}
			feed.Report(source.Progress{LagRecords: depth})
			if err := stream.Sleep(ctx, depthInterval); err != nil {
				return err
			}
		}
	})
	return q.advice.Explain(group.Wait())
}

// receive stores one batch, and deletes it.
func (r *receiver) receive(ctx context.Context) error {
	out, err := stream.Call(ctx, r.client.ReceiveMessage, &sqs.ReceiveMessageInput{
		QueueUrl: r.url, MaxNumberOfMessages: batchSize, WaitTimeSeconds: longPollSeconds, MessageAttributeNames: []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameSentTimestamp, types.MessageSystemAttributeNameMessageGroupId},
	})
	if err != nil {
		return err
	} else if len(out.Messages) == 0 {
		return stream.Sleep(ctx, 50*time.Millisecond) // A long poll may end early.
	}
	durable := make(chan struct{})
	if err := r.store(out.Messages, func() { close(durable) }); err != nil {
		return err
	}
	select {
	case <-durable:
		return r.delete(ctx, out.Messages)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// store commits the messages that are new. Once that is durable so are the others, which were committed before.
func (r *receiver) store(messages []types.Message, durable func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	mark, wantsMeta := source.Mark{Positions: map[string]string{}, Durable: durable}, r.feed.WantsMeta()
	for _, m := range messages {
		id := aws.ToString(m.MessageId)
		if r.held[id] || r.recent[id] || r.older[id] {
			continue
		}
		sent, _ := strconv.ParseInt(m.Attributes[string(types.MessageSystemAttributeNameSentTimestamp)], 10, 64) // It is only informative.
		r.held[id], mark.Positions[id], mark.Time = true, strconv.FormatInt(time.Now().Unix(), 10), time.UnixMilli(sent)
		change := source.Record{JSON: []byte(aws.ToString(m.Body)), DefaultID: id}
		if wantsMeta {
			change.Meta = meta(m, mark.Time)
		}
		if err := r.writer.Add(source.At{Part: id}, change); err != nil {
			return err
		}
	}
	return r.writer.Commit(mark)
}

func (r *receiver) delete(ctx context.Context, messages []types.Message) error {
	in, deleted := &sqs.DeleteMessageBatchInput{QueueUrl: r.url}, map[string]string{}
	for i, m := range messages { // A batch may hold two copies of a message, so its id cannot name the entry.
		in.Entries = append(in.Entries, types.DeleteMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: m.ReceiptHandle})
	}
	out, err := stream.Call(ctx, r.client.DeleteMessageBatch, in)
	if err != nil {
		return err
	}
	for _, done := range out.Successful { // The others will come again.
		if i, err := strconv.Atoi(aws.ToString(done.Id)); err == nil && uint(i) < uint(len(messages)) {
			deleted[aws.ToString(messages[i].MessageId)] = ""
		}
	}
	for _, failure := range out.Failed {
		if code := aws.ToString(failure.Code); strings.Contains(code, "AccessDenied") {
			return fmt.Errorf("%s: messages cannot be deleted; allow sqs:DeleteMessage", r.advice.Subject)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent == nil || len(r.recent) >= remembered {
		r.recent, r.older = map[string]bool{}, r.recent
	}
	for id := range deleted {
		r.recent[id] = true
		delete(r.held, id)
	}
	return r.writer.Commit(source.Mark{Positions: deleted})
}

func meta(m types.Message, sent time.Time) value.Value {
	var attributes []value.Member
	for name, a := range m.MessageAttributes {
		v := value.NewString(aws.ToString(a.StringValue))
		if a.StringValue == nil {
			v = value.NewText(value.Bytes, value.Borrow(a.BinaryValue))
		}
		attributes = append(attributes, value.Member{Key: name, Value: v})
	}
	members := []value.Member{
		{Key: "attributes", Value: value.NewObject(attributes)}, {Key: "message_id", Value: value.NewString(aws.ToString(m.MessageId))},
		{Key: "timestamp", Value: value.NewWord(value.Timestamp, sent.UnixMicro())},
	}
	if group, ok := m.Attributes[string(types.MessageSystemAttributeNameMessageGroupId)]; ok {
		members = append(members, value.Member{Key: "group_id", Value: value.NewString(group)})
	}
	return stream.Meta("sqs", members)
}
