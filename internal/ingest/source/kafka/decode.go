package kafka

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/kafka/debezium"
	"github.com/basalt-db/basalt/internal/ingest/source/kafka/registry"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
	"github.com/basalt-db/basalt/internal/value"
)

type action uint8

const (
	skip action = iota
	add
	refuse
	truncate
)

// A message is a record and what to do with it.
type message struct {
	*kgo.Record
	action action
	change source.Record
	reason error // For refusing it.
	half   *half
}

// A half is one of the two messages of a change of key.
type half struct {
	*debezium.Half
	fetched time.Time
}

// A decoder makes changes of records. It is safe for concurrent use.
type decoder struct {
	feed     *source.Feed
	registry *registry.Registry
	events   debezium.Reader
	ids      stream.IDs
	keyed    bool
	unwraps  bool
}

func (c *consumer) newDecoder(cluster string, keyed bool) *decoder {
	return &decoder{
		feed: c.feed, registry: registry.New(c.cluster.Registry, c.env.HTTP), keyed: keyed,
		ids: stream.NewIDs(cluster, c.Topic, string(c.id[:])), unwraps: !strings.EqualFold(c.Envelope, "NONE"),
	}
}

// decodeAll appends a message for each record, in order. It fails only if the schema registry does.
func (d *decoder) decodeAll(ctx context.Context, fetches kgo.Fetches, messages []message) ([]message, error) {
	messages = slices.Grow(messages, fetches.NumRecords())
	fetches.EachRecord(func(r *kgo.Record) { messages = append(messages, message{Record: r}) })
	const runSize = 1024
	if len(messages) <= runSize {
		return messages, d.decodeRun(ctx, messages)
	}
	group, ctx := stream.NewGroup(ctx)
	group.SetLimit(cpu.Cores())
	for run := range slices.Chunk(messages, runSize) {
		group.Go(func() error { return d.decodeRun(ctx, run) })
	}
	return messages, group.Wait()
}

func (d *decoder) decodeRun(ctx context.Context, messages []message) error {
	wantsMeta, combines, ids := d.feed.WantsMeta(), d.feed.Combines(), make([]byte, 0, stream.IDSize*len(messages))
	for i := range messages {
		m := &messages[i]
		if m.Attrs.IsControl() {
			continue
		}
		err := d.decode(ctx, m)
		m.change.Event = m.change.Event || combines
		if m.action == add && m.change.ID == "" && m.change.Op != source.Delete && m.change.Op != debezium.Update {
			ids = d.ids.Append(ids, uint32(m.Partition), uint64(m.Offset))
			m.change.DefaultID = value.Borrow(ids[len(ids)-stream.IDSize:])
		}
		if wantsMeta && err == nil {
			m.change.Meta, err = d.meta(ctx, m.Record)
		}
		if errors.Is(err, registry.ErrUnavailable) {
			return err
		} else if err != nil {
			m.action, m.reason, m.half = refuse, err, nil
		}
	}
	return nil
}

// read decodes a key or a value, and takes it out of Kafka Connect's wrapper.
func (d *decoder) read(ctx context.Context, data []byte, schemaID []byte) (debezium.Datum, error) {
	if len(data) > document.MaxSize {
		return debezium.Datum{}, document.TooLarge()
	} else if schemaID != nil || registry.Framed(data) {
		return d.registry.Decode(ctx, schemaID, data)
	} else if d.unwraps {
		return d.events.ParseJSON(data)
	}
	v, err := value.ParseJSON(data)
	return debezium.Datum{Value: v}, err
}

// key decodes a record's key: an object if it is one, or has a schema, and otherwise text or else bytes.
func (d *decoder) key(ctx context.Context, r *kgo.Record) (debezium.Datum, error) {
	if schemaID := header(r, "__key_schema_id"); schemaID != nil || registry.Framed(r.Key) || bytes.HasPrefix(r.Key, []byte("{")) {
		if key, err := d.read(ctx, r.Key, schemaID); err == nil || errors.Is(err, registry.ErrUnavailable) {
			return key, err
		}
	}
	switch {
	case r.Key == nil:
		return debezium.Datum{Value: value.NewNull()}, nil
	case utf8.Valid(r.Key) && bytes.IndexByte(r.Key, 0) < 0:
		return debezium.Datum{Value: value.NewString(value.Borrow(r.Key))}, nil
	}
	return debezium.Datum{Value: value.NewString(base64.StdEncoding.EncodeToString(r.Key))}, nil
}

func header(r *kgo.Record, name string) (found []byte) {
	for _, h := range r.Headers {
		if h.Key == name {
			found = h.Value
		}
	}
	return found
}

func (d *decoder) decode(ctx context.Context, m *message) (err error) {
	var body, key debezium.Datum
	tombstone, schemaID := m.Value == nil, header(m.Record, "__value_schema_id")
	m.action = add
	if !tombstone && (schemaID != nil || registry.Framed(m.Value) || d.unwraps && debezium.MayBeWrapped(m.Value)) {
		if body, err = d.read(ctx, m.Value, schemaID); err != nil {
			return err
		}
	} else {
		m.change.JSON = m.Value
	}
	isEvent := d.unwraps && debezium.IsEvent(body.Value)
	if tombstone = tombstone || body.Value.Kind() == value.Null; tombstone || isEvent || d.keyed {
		if key, err = d.key(ctx, m.Record); err != nil {
			return err
		}
	}
	switch {
	case isEvent:
		e, err := d.events.Read(key, body, func(name string) []byte { return header(m.Record, name) })
		if m.change = e.Record; e.Half != nil {
			m.half = &half{e.Half, time.Now()}
		} else if e.Truncates {
			m.action = truncate
		} else if e.Ignored {
			m.action = skip
		}
		return err
	case tombstone && key.Value.IsNull():
		m.action = skip
		return nil
	case tombstone:
		m.change, err = debezium.Tombstone(key)
		return err
	case m.change.JSON == nil:
		if m.change.Doc, err = body.Typed(); err != nil {
			return err
		}
	}
	if m.change.Event = !d.keyed; d.keyed {
		m.change.ID, err = debezium.ID(key)
	}
	return err
}

// meta returns a record's _meta.
func (d *decoder) meta(ctx context.Context, r *kgo.Record) (value.Value, error) {
	key, err := d.key(ctx, r)
	if err != nil {
		return value.Value{}, err
	}
	typed, err := key.Typed()
	headers := make([]value.Member, len(r.Headers))
	for i, h := range r.Headers {
		if headers[i] = (value.Member{Key: strings.ToValidUTF8(h.Key, "\uFFFD"), Value: value.NewNull()}); h.Value != nil {
			headers[i].Value = record.Text(value.Borrow(h.Value))
		}
	}
	return stream.Meta("kafka", []value.Member{
		{Key: "headers", Value: value.NewObject(headers)}, {Key: "key", Value: typed},
		{Key: "offset", Value: value.NewInt(r.Offset)}, {Key: "partition", Value: value.NewInt(int64(r.Partition))},
		{Key: "timestamp", Value: value.NewWord(value.Timestamp, r.Timestamp.UnixMicro())}, {Key: "topic", Value: value.NewString(r.Topic)},
	}), err
}
