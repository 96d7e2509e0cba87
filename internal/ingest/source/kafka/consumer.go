package kafka

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
)

// The positions, beside one for each partition, which is named by its number.
const (
	topicPosition   = "topic"   // Its id.
	keyedPosition   = "keyed"   // Whether keys are ids, which must not change along with the topic's settings.
	copyingPosition = "copying" // The ends of the partitions when the source began, until it has passed them.
	countPosition   = "count"   // Of messages, and when the last was read.
)

const (
	// pollSize is the most records that are decoded at once,
	pollSize = 8192
	// pollsAhead how many such wait for that,
	pollsAhead = 4
	// and commitSize about the most bytes in one commit.
	commitSize = 256 << 10
)

// A place is the next offset to read, and the leader epoch of the record before it, by which a broker can tell that
// its log has been cut back. The epoch is -1 if unknown.
type place struct {
	offset int64
	epoch  int32
}

func (p place) String() string {
	return strconv.FormatInt(p.offset, 10) + " " + strconv.Itoa(int(p.epoch))
}

func parsePlace(text string) place {
	p := place{epoch: -1}
	_, _ = fmt.Sscan(text, &p.offset, &p.epoch) // A new partition has no position, and starts at 0.
	return p
}

type partition struct {
	number  int32
	name    string
	label   string    // For bad records.
	next    place     // Past what the writer has been given.
	fetched int64     // Past the backlog.
	backlog []message // Held back by a change of key.
	paused  bool
	latest  time.Time // The timestamp of the last message fetched.
	end     int64     // As last surveyed.
}

// A consumer is one run of a topic.
type consumer struct {
	*topic
	client  client
	feed    *source.Feed
	decoder *decoder
	id      [16]byte

	mu         sync.Mutex // Polling and monitoring take turns with what follows.
	writer     *source.Writer
	partitions []*partition
	surveyed   time.Time
	copying    []int64
	count      int64
	mark       source.Mark  // Of the open transaction,
	touched    []*partition // which has advanced these
	size       int          // by this many bytes.
}

// Run implements [source.Source].
func (t *topic) Run(ctx context.Context, feed *source.Feed) error {
	client, err := t.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	s, err := client.survey(ctx)
	if err != nil {
		return t.advise(err)
	}
	c := &consumer{topic: t, client: client, feed: feed, writer: feed.Writer()}
	c.mark.Positions = map[string]string{}
	if err := c.resume(ctx, s); err != nil {
		return err
	}
	group, ctx := stream.NewGroup(ctx)
	polled := make(chan kgo.Fetches, pollsAhead)
	group.Go(func() error { return c.poll(ctx, polled) })
	group.Go(func() error { return c.consume(ctx, polled) })
	group.Go(func() error { return c.monitor(ctx) })
	return group.Wait()
}

// begin stores the first positions. Reading a topic from its start is a snapshot of the keyed rows in it.
func (c *consumer) begin(ctx context.Context, s *survey) error {
	keyed, err := c.keyed(ctx, c.client)
	if err != nil {
		return c.advise(err)
	}
	if c.created != nil && c.created.id == s.id && c.Start.Latest() {
		s = c.created
	}
	positions := map[string]string{topicPosition: hex.EncodeToString(s.id[:]), keyedPosition: strconv.FormatBool(keyed)}
	for i, p := range s.partitions {
		if c.Start.Latest() {
			p.start = p.end
		} else {
			positions[copyingPosition] += fmt.Sprint(p.end, " ")
		}
		positions[strconv.Itoa(i)] = place{p.start, -1}.String()
	}
	if !c.Start.Latest() {
		return c.writer.BeginSnapshot(source.Mark{Positions: positions})
	} else if err := c.writer.Commit(source.Mark{Positions: positions}); err != nil {
		return err
	}
	return c.writer.Flush()
}

func (c *consumer) resume(ctx context.Context, s *survey) error {
	if len(c.feed.Positions()) == 0 {
		if err := c.begin(ctx, s); err != nil {
			return err
		}
	}
	c.created = nil
	positions := c.feed.Positions()
	if _, err := hex.Decode(c.id[:], []byte(positions[topicPosition])); err != nil {
		return err
	}
	for end := range strings.FieldsSeq(positions[copyingPosition]) {
		c.copying = append(c.copying, parsePlace(end).offset)
	}
	c.count, _ = parseCount(positions[countPosition])
	c.decoder = c.newDecoder(s.cluster, positions[keyedPosition] == "true")
	return c.assign(ctx, s)
}

// assign starts on the partitions that are not yet read.
func (c *consumer) assign(ctx context.Context, s *survey) error {
	if unknown := [16]byte{}; s.id != c.id && s.id != unknown && c.id != unknown {
		return source.Expired("topic %s was deleted and made again", c.Topic)
	} else if len(s.partitions) <= len(c.partitions) {
		return nil
	}
	positions, offsets := c.feed.Positions(), map[int32]kgo.Offset{}
	for number := int32(len(c.partitions)); int(number) < len(s.partitions); number++ {
		p := &partition{number: number, name: strconv.Itoa(int(number))}
		p.next, p.label = parsePlace(positions[p.name]), c.Topic+"/"+p.name
		p.fetched, offsets[number] = p.next.offset, kgo.NoResetOffset().At(p.next.offset).WithEpoch(p.next.epoch)
		if e := s.partitions[number]; p.fetched < e.start || p.fetched > e.end {
			if err := c.checkRange(ctx, p, e.start); err != nil {
				return err
			}
		}
		c.partitions = append(c.partitions, p)
	}
	c.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{c.Topic: offsets})
	return nil
}

// checkRange fails if a partition, whose log begins at start, no longer has the next offset to fetch.
func (c *consumer) checkRange(ctx context.Context, p *partition, start int64) error {
	if p.fetched < start {
		return source.Expired("offsets %d to %d of partition %d of topic %s were removed before they were read", p.fetched, start-1, p.number, c.Topic)
	}
	end := int64(math.MaxInt64)
	err := c.client.offsets(ctx, int(p.number)+1, -1, 0, func(number int32, offset int64) {
		if number == p.number {
			end = offset
		}
	})
	if p.fetched > end {
		return c.cutBack(p.number, p.fetched, end)
	}
	return c.advise(err)
}

func (c *consumer) cutBack(partition int32, read, end int64) error {
	return source.Expired("partition %d of topic %s was read up to offset %d, but the broker has lost what followed offset %d", partition, c.Topic, read, end)
}

// poll keeps ahead of consume, since the client asks a broker for more only once all of its last reply has been taken.
func (c *consumer) poll(ctx context.Context, polled chan<- kgo.Fetches) error {
	defer close(polled)
	for ctx.Err() == nil {
		select {
		case polled <- c.client.PollRecords(ctx, pollSize):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (c *consumer) consume(ctx context.Context, polled <-chan kgo.Fetches) error {
	var messages []message
	for {
		fetches := <-polled
		if ctx.Err() != nil {
			return ctx.Err()
		}
		var err error
		if messages, err = c.decoder.decodeAll(ctx, fetches, messages[:0]); err != nil {
			return err
		} else if err := c.take(ctx, fetches, messages); err != nil {
			return err
		}
		clear(messages)
	}
}

// take writes the messages of some fetches.
func (c *consumer) take(ctx context.Context, fetches kgo.Fetches, messages []message) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fetches.EachPartition(func(f kgo.FetchTopicPartition) {
		own := messages[:len(f.Records)]
		if messages = messages[len(own):]; err == nil && len(own) > 0 {
			err = c.accept(ctx, c.partitions[f.Partition], f.LogStartOffset, own)
		}
		if err == nil && f.Err != nil {
			err = c.explain(ctx, f)
		}
	})
	if err != nil {
		return err
	}
	return c.settle()
}

func (c *consumer) accept(ctx context.Context, p *partition, logStart int64, messages []message) (err error) {
	// The client moves an offset that falls out of range while it is being assigned.
	if first := messages[0].Offset; first > p.fetched && logStart > p.fetched {
		return c.checkRange(ctx, p, logStart)
	}
	for messages[0].Offset < p.fetched {
		if !messages[0].Attrs.IsControl() { // A probe may have passed markers, but nothing else.
			return c.cutBack(p.number, p.fetched, messages[0].Offset)
		} else if messages = messages[1:]; len(messages) == 0 {
			return nil
		}
	}
	last := messages[len(messages)-1]
	if p.fetched, p.latest = last.Offset+1, last.Timestamp; len(p.backlog) == 0 {
		messages, err = c.writeUntilHalf(p, messages)
	}
	p.backlog = append(p.backlog, messages...)
	return err
}

// explain returns the error for a failed fetch.
func (c *consumer) explain(ctx context.Context, f kgo.FetchTopicPartition) error {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](f.Err); ok {
		return c.cutBack(loss.Partition, loss.ConsumedTo, loss.ResetTo)
	} else if errors.Is(f.Err, kerr.OffsetOutOfRange) {
		s, err := c.client.survey(ctx)
		if err != nil {
			return c.advise(err)
		} else if s.id == c.id {
			if err := c.checkRange(ctx, c.partitions[f.Partition], s.partitions[f.Partition].start); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("partition %d of topic %s: %w", f.Partition, c.Topic, f.Err)
}

// writeUntilHalf writes messages up to the first that is half of a change of key, and returns the rest.
func (c *consumer) writeUntilHalf(p *partition, messages []message) ([]message, error) {
	for ; len(messages) > 0 && messages[0].half == nil; messages = messages[1:] {
		if err := c.write(p, &messages[0]); err != nil {
			return nil, err
		} else if c.size < commitSize {
			continue
		} else if err := c.commit(); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// write adds a message to the open transaction.
func (c *consumer) write(p *partition, m *message) error {
	c.touch(p)
	p.next, c.size, c.mark.Time = place{m.Offset + 1, m.LeaderEpoch}, c.size+len(m.Value)+64, m.Timestamp
	if !m.Attrs.IsControl() {
		c.count++
	}
	switch at := (source.At{Part: p.label, Offset: m.Offset}); m.action {
	case add:
		return c.writer.Add(at, m.change)
	case refuse:
		return c.writer.Refuse(at, m.Value, m.reason)
	case truncate:
		return c.writer.Truncate()
	}
	return nil
}

func (c *consumer) touch(p *partition) {
	if n := len(c.touched); n == 0 || c.touched[n-1] != p {
		c.touched = append(c.touched, p)
	}
}

func (c *consumer) commit() error {
	if len(c.touched) == 0 {
		return nil
	}
	for _, p := range c.touched {
		c.mark.Positions[p.name] = p.next.String()
	}
	c.mark.Positions[countPosition] = formatCount(c.count)
	c.mark.AtEnd = !c.surveyed.IsZero() && !slices.ContainsFunc(c.partitions, func(p *partition) bool { return p.next.offset < p.end })
	err := c.writer.Commit(c.mark)
	clear(c.mark.Positions)
	c.mark.Time, c.size, c.touched = time.Time{}, 0, c.touched[:0]
	return err
}
