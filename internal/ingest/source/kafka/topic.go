package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/kafka/registry"
)

const (
	// patience is how long a broker has to answer.
	patience = 15 * time.Second
	// mostUnpacked bounds one decompressed batch.
	mostUnpacked = 256 << 20
	// readCommitted is the isolation level, as the protocol numbers it.
	readCommitted = 1
)

// A topic is the source.
type topic struct {
	Settings
	env     source.Env
	cluster Integration
	// created is the topic as Check saw it, so that LATEST loses nothing sent after the source was made.
	created *survey
}

func open(env source.Env, cluster Integration, settings Settings) (source.Source, error) {
	return &topic{Settings: settings, env: env, cluster: cluster}, nil
}

// A client is a connection to the cluster that asks about one topic.
type client struct {
	*kgo.Client
	topic string
}

func (t *topic) connect(ctx context.Context) (client, error) {
	options, err := t.cluster.access(ctx, t.env)
	if err != nil {
		return client{}, err
	}
	c, err := kgo.NewClient(append(options,
		kgo.WithContext(ctx), kgo.ClientID(cmp.Or(t.ClientID, "basalt")), kgo.DisableClientMetrics(),
		kgo.RequestRetries(2), kgo.MetadataMinAge(100*time.Millisecond), // The runner retries, and says why.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // They take up offsets, which the position must pass.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxBytes(4<<20), kgo.MaxConcurrentFetches(16), kgo.MaxDecompressBatchBytes(mostUnpacked),
		kgo.FetchMaxWait(500*time.Millisecond), // A new partition waits for the fetch under way.
	)...)
	return client{c, t.Topic}, err
}

// Check implements [source.Source].
func (t *topic) Check(ctx context.Context) error {
	c, err := t.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	s, err := c.survey(ctx)
	if err == nil {
		_, _, err = c.probe(ctx, s, 0, s.partitions[0].end) // Reading is a permission of its own.
	}
	if err == nil {
		_, err = t.keyed(ctx, c)
	}
	if t.created = s; err != nil || t.cluster.Registry == nil {
		return t.advise(err)
	}
	return registry.New(t.cluster.Registry, t.env.HTTP).Check(ctx)
}

// advise adds to an error how to mend it.
func (t *topic) advise(err error) error {
	var advice string
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		advice = "create the topic, or correct kafka_topic_name"
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		advice = "grant the user Read and Describe on the topic"
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		advice = "check api_key, secret and mechanism in security_config"
	case untrusted:
		advice = "put the certificate of the brokers' authority in tls.ca_cert, and name the brokers as their certificates do"
	case errors.As(err, new(*kerr.Error)):
		return fmt.Errorf("topic %s: %w", t.Topic, err)
	default:
		advice = "check bootstrap_servers, the addresses that the brokers advertise, security_protocol (now " + t.cluster.protocol() + ") and security_config"
	}
	return fmt.Errorf("topic %s: %w; %s", t.Topic, err, advice)
}

// A survey is a topic at one moment.
type survey struct {
	cluster    string
	id         [16]byte // Zero before Kafka 2.8.
	partitions []extent
}

// An extent is a partition's offsets from start up to end, which is the first of any open transaction.
type extent struct {
	leader     int32
	start, end int64
}

func (c client) survey(ctx context.Context) (*survey, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.topic}}
	reply, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	} else if len(reply.Topics) != 1 {
		return nil, kerr.UnknownTopicOrPartition
	}
	t := reply.Topics[0]
	if t.ErrorCode != 0 || len(t.Partitions) == 0 {
		return nil, cmp.Or(kerr.ErrorForCode(t.ErrorCode), error(kerr.LeaderNotAvailable))
	}
	s := &survey{id: t.TopicID, partitions: make([]extent, len(t.Partitions))}
	if reply.ClusterID != nil {
		s.cluster = *reply.ClusterID
	}
	for _, p := range t.Partitions {
		s.partitions[p.Partition].leader = p.Leader
	}
	const earliest, latest = -2, -1
	if err := c.offsets(ctx, len(s.partitions), earliest, readCommitted, func(p int32, at int64) { s.partitions[p].start = at }); err != nil {
		return nil, err
	}
	return s, c.offsets(ctx, len(s.partitions), latest, readCommitted, func(p int32, at int64) { s.partitions[p].end = at })
}

// offsets passes on the offset that each partition has for a timestamp.
func (c client) offsets(ctx context.Context, partitions int, timestamp int64, isolation int8, use func(partition int32, offset int64)) error {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = isolation, []kmsg.ListOffsetsRequestTopic{{Topic: c.topic}}
	for i := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = int32(i), timestamp
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	reply, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, t := range reply.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return fmt.Errorf("partition %d: %w", p.Partition, err)
			}
			use(p.Partition, p.Offset)
		}
	}
	return nil
}

// probe looks at what lies at an offset. It returns the offset past any batches there that are aborted or were emptied by
// compaction, which a consumer passes in silence, and whether the broker had nothing at all to send.
func (c client) probe(ctx context.Context, s *survey, partition int32, offset int64) (next int64, nothing bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition, offset, 1<<20
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: c.topic, TopicID: s.id, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	reply, err := request.RequestWith(ctx, c.Broker(int(s.partitions[partition].leader)))
	if err != nil {
		return offset, false, err
	} else if len(reply.Topics) == 0 || len(reply.Topics[0].Partitions) == 0 { // A throttled reply is empty.
		return offset, false, kerr.ErrorForCode(reply.ErrorCode)
	}
	raw := &reply.Topics[0].Partitions[0]
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Offset: offset, IsolationLevel: kgo.ReadCommitted(), Topic: c.topic, Partition: partition,
	}, raw, c.OptValue(kgo.WithDecompressor).(kgo.Decompressor), nil)
	if fetched.Err != nil || len(fetched.Records) > 0 {
		return offset, false, fetched.Err
	}
	return next, len(raw.RecordBatches) == 0, nil
}

// keyed reports whether a message's key is its _id.
func (t *topic) keyed(ctx context.Context, c client) (bool, error) {
	if t.KeyAsID != nil {
		return *t.KeyAsID, nil
	}
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.Topic, ConfigNames: []string{"cleanup.policy"}},
	}
	reply, err := request.RequestWith(ctx, c)
	if err != nil || len(reply.Resources) == 0 {
		return false, err
	} else if code := reply.Resources[0].ErrorCode; code != 0 {
		return false, fmt.Errorf("cannot tell whether it is compacted; grant the user DescribeConfigs on it, or set key_as_id: %w", &kerr.Error{
			Message: kerr.TypedErrorForCode(code).Message, Description: "cleanup.policy was not shown",
		})
	}
	return slices.ContainsFunc(reply.Resources[0].Configs, func(c kmsg.DescribeConfigsResponseResourceConfig) bool {
		return c.Name == "cleanup.policy" && c.Value != nil && strings.Contains(*c.Value, "compact")
	}), nil
}

// publish commits offsets to a group, for the tools that watch groups.
func (c client) publish(ctx context.Context, group string, id [16]byte, offsets []int64) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{{Topic: c.topic, TopicID: id}}
	for i, offset := range offsets {
		p := kmsg.NewOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset = int32(i), offset
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	reply, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, t := range reply.Topics {
		for _, p := range t.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}
