package dynamodb

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
)

const (
	// segmentsPosition is how many segments the scan has, until it is complete.
	segmentsPosition = "segments"
	// A scan has a segment for each segmentSize bytes, within these bounds.
	fewestSegments, mostSegments = 4, 32
	segmentSize                  = 256 << 20
)

// segmentPosition names the key after which an unfinished segment goes on.
func segmentPosition(segment int) string { return "segment/" + strconv.Itoa(segment) }

func firstSegments(tableSize int64) map[string]string {
	segments := int(min(max(tableSize/segmentSize, fewestSegments), mostSegments))
	positions := map[string]string{segmentsPosition: strconv.Itoa(segments)}
	for i := range segments {
		positions[segmentPosition(i)] = "{}"
	}
	return positions
}

// keyPart is one attribute of a stored key.
type keyPart struct {
	S, N string `json:",omitempty"`
	B    []byte `json:",omitempty"`
}

// encodeKey returns "" for no key, which forgets the position.
func encodeKey(key attributes) string {
	if len(key) == 0 {
		return ""
	}
	parts := map[string]keyPart{}
	for name, v := range key {
		switch v := v.(type) {
		case *types.AttributeValueMemberS:
			parts[name] = keyPart{S: v.Value}
		case *types.AttributeValueMemberN:
			parts[name] = keyPart{N: v.Value}
		case *types.AttributeValueMemberB:
			parts[name] = keyPart{B: v.Value}
		}
	}
	text, _ := json.Marshal(parts) // Strings cannot fail.
	return string(text)
}

func decodeKey(text string) (attributes, error) {
	var parts map[string]keyPart
	if err := json.Unmarshal([]byte(text), &parts); err != nil || len(parts) == 0 {
		return nil, err
	}
	key := attributes{}
	for name, p := range parts {
		if key[name] = (&types.AttributeValueMemberS{Value: p.S}); p.N != "" {
			key[name] = &types.AttributeValueMemberN{Value: p.N}
		} else if p.B != nil {
			key[name] = &types.AttributeValueMemberB{Value: p.B}
		}
	}
	return key, nil
}

// An allowance spreads read capacity over time. What a page costs is known only once it is read.
type allowance struct {
	perSecond float64 // Zero is no limit.
	mu        sync.Mutex
	paid      time.Time // When all that was spent will have been earned.
}

// spend returns how long to wait before the next page.
func (a *allowance) spend(units float64) time.Duration {
	if a.perSecond == 0 {
		return 0
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if earliest := time.Now().Add(-time.Second); a.paid.Before(earliest) {
		a.paid = earliest
	}
	a.paid = a.paid.Add(time.Duration(units / a.perSecond * float64(time.Second)))
	return time.Until(a.paid)
}

// scan copies what is left of the table, if anything.
func (r *reader) scan(ctx context.Context, feed *source.Feed) error {
	positions := feed.Positions()
	if positions[segmentsPosition] == "" {
		return nil
	}
	segments, err := strconv.Atoi(positions[segmentsPosition])
	if err != nil {
		return err
	}
	feed.Report(source.Progress{Detail: map[string]any{"status": map[string]any{"state": "SCANNING_TABLE", "scan_total_records": r.described.ItemCount}}})
	// The table's own users keep half its capacity. One that is billed on demand has none to share.
	provisioned := aws.ToInt64(cmp.Or(r.described.ProvisionedThroughput, &types.ProvisionedThroughputDescription{}).ReadCapacityUnits)
	capacity := &allowance{perSecond: cmp.Or(float64(r.Capacity), float64(provisioned)/2)}
	group, ctx := stream.NewGroup(ctx)
	for i := range segments {
		if position := positions[segmentPosition(i)]; position != "" {
			group.Go(func() error { return r.scanSegment(ctx, feed.Writer(), i, segments, position, capacity) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return feed.Writer().EndSnapshot(source.Mark{Positions: map[string]string{segmentsPosition: ""}})
}

func (r *reader) scanSegment(ctx context.Context, w *source.Writer, segment, segments int, position string, capacity *allowance) error {
	after, err := decodeKey(position)
	for err == nil {
		var out *dynamodb.ScanOutput
		if out, err = stream.Call(ctx, r.items.Scan, &dynamodb.ScanInput{
			TableName: &r.Table, ConsistentRead: aws.Bool(true), ExclusiveStartKey: after,
			Segment: aws.Int32(int32(segment)), TotalSegments: aws.Int32(int32(segments)), ReturnConsumedCapacity: types.ReturnConsumedCapacityTotal,
		}); err != nil {
			return err
		}
		meta := r.meta("SCAN", time.Now())
		for _, item := range out.Items {
			change := r.record(source.Replace, item, meta)
			if err := w.Add(source.At{Part: change.ID}, change); err != nil {
				return err
			}
		}
		after = out.LastEvaluatedKey // A page may be empty and not the last.
		if err := w.Commit(source.Mark{Positions: map[string]string{segmentPosition(segment): encodeKey(after)}}); err != nil || len(after) == 0 {
			return err
		}
		err = stream.Sleep(ctx, capacity.spend(aws.ToFloat64(cmp.Or(out.ConsumedCapacity, &types.ConsumedCapacity{}).CapacityUnits)))
	}
	return err
}
