package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
)

const (
	// The topic is surveyed at an interval that doubles from the first to the second.
	firstInterval = 25 * time.Millisecond
	lastInterval  = 500 * time.Millisecond
	// dormancy is how long after its last message a topic is called dormant.
	dormancy = 24 * time.Hour
	// publishInterval is the least time between commits to a consumer group.
	publishInterval = 5 * time.Second
)

// status is a source's block in the REST API.
type status struct {
	State      string            `json:"state"`
	Consumed   string            `json:"last_consumed_time,omitzero"`
	Count      int64             `json:"num_documents_processed"`
	Partitions []partitionStatus `json:"kafka_partitions"`
	Warning    string            `json:"warning,omitzero"`
}

type partitionStatus struct {
	Number int   `json:"partition_number"`
	Offset int64 `json:"partition_offset"`
	Lag    int64 `json:"offset_lag"`
}

// A monitor does what fetching cannot: it notices new partitions and a cluster that is down, and measures lag.
type monitor struct {
	*consumer
	offsets []int64         // Durable, as last reported.
	stalled map[int32]bool  // Partitions that were behind then, with nothing fetched.
	bare    map[int32]int64 // For a partition, an end below which it has nothing unread.

	published   []int64
	publishedAt time.Time
}

func (c *consumer) monitor(ctx context.Context) error {
	m := &monitor{consumer: c, stalled: map[int32]bool{}, bare: map[int32]int64{}}
	good := time.Now()
	for interval := firstInterval; ; interval = min(2*interval, lastInterval) {
		began := time.Now()
		s, err := c.client.survey(ctx)
		if err == nil {
			good, err = began, m.observe(ctx, s, began)
		} else if kerr.IsRetriable(err) && !errors.Is(err, kerr.UnknownTopicOrPartition) && time.Since(good) < patience {
			err = nil // Leaders are changing.
		} else {
			err = c.advise(err)
		}
		if err != nil {
			return err
		} else if err := stream.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}

func (m *monitor) observe(ctx context.Context, s *survey, at time.Time) error {
	positions, passed := m.feed.Positions(), map[int32][2]int64{}
	for number := range m.stalled {
		if from := m.offsets[number]; int(number) < len(s.partitions) && from == parsePlace(positions[strconv.Itoa(int(number))]).offset {
			next, nothing, _ := m.client.probe(ctx, s, number, from) // The fetch will fail likewise, and say why.
			if passed[number] = [2]int64{from, next}; nothing {
				m.bare[number] = s.partitions[number].end
			}
		}
	}
	m.report(s) // First, since the writer may be made to wait.
	if err := m.advance(ctx, s, at, passed); err != nil {
		return err
	}
	if m.Group != "" && !slices.Equal(m.offsets, m.published) && time.Since(m.publishedAt) > publishInterval {
		if err := m.client.publish(ctx, m.Group, s.id, m.offsets); err != nil {
			m.env.Logger.Warn("offsets were not committed to the consumer group", "group", m.Group, "error", err)
		} else {
			m.published = slices.Clone(m.offsets)
		}
		m.publishedAt = time.Now()
	}
	return nil
}

// advance acts on a survey, and on probes that passed from one offset to another.
func (m *monitor) advance(ctx context.Context, s *survey, at time.Time, passed map[int32][2]int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.assign(ctx, s); err != nil {
		return err
	}
	copied := m.copying != nil
	for i, p := range m.partitions {
		if span := passed[p.number]; span[1] > span[0] && p.next.offset == span[0] && len(p.backlog) == 0 {
			p.next, p.fetched = place{span[1], -1}, span[1]
			m.touch(p)
		}
		if i < len(s.partitions) && m.bare[p.number] < s.partitions[i].end {
			p.end = s.partitions[i].end
		} else {
			p.end = p.fetched
		}
		if i < len(m.offsets) && p.fetched > m.offsets[i] { // It is only waiting to be durable.
			delete(m.stalled, p.number)
		}
		copied = copied && (i >= len(m.copying) || max(p.next.offset, m.bare[p.number]) >= m.copying[i])
	}
	m.surveyed = at
	if err := m.settle(); err != nil || !copied {
		return err
	}
	m.copying = nil
	return m.writer.EndSnapshot(source.Mark{Positions: map[string]string{copyingPosition: ""}})
}

// report measures lag from what is durable, so that at zero every message is visible.
func (m *monitor) report(s *survey) {
	positions, lag := m.feed.Positions(), int64(0)
	now := status{State: "NO_DOCS_YET", Warning: m.decoder.events.Warning()}
	clear(m.stalled)
	m.offsets = m.offsets[:0]
	for i, e := range s.partitions {
		p := partitionStatus{Number: i, Offset: parsePlace(positions[strconv.Itoa(i)]).offset}
		if p.Lag = max(0, e.end-max(p.Offset, m.bare[int32(i)])); p.Lag > 0 {
			m.stalled[int32(i)] = true
		}
		now.Partitions, m.offsets, lag = append(now.Partitions, p), append(m.offsets, p.Offset), lag+p.Lag
	}
	count, last := parseCount(positions[countPosition])
	if now.Count = count; count > 0 {
		if now.State, now.Consumed = "ACTIVE", last.UTC().Format(time.RFC3339); time.Since(last) > dormancy {
			now.State = "DORMANT"
		}
	}
	m.feed.Report(source.Progress{LagRecords: lag, Detail: map[string]any{"status": now}})
}

func formatCount(count int64) string {
	return strconv.FormatInt(count, 10) + " " + strconv.FormatInt(time.Now().Unix(), 10)
}

func parseCount(text string) (count int64, at time.Time) {
	var seconds int64
	_, _ = fmt.Sscan(text, &count, &seconds) // There is none at first.
	return count, time.Unix(seconds, 0)
}
