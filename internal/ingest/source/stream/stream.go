// Package stream holds what the sources of messages share: where to start, the ids of messages, and the following of
// shards that split and merge.
package stream

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Start is an offset_reset_policy: where a source with no position begins.
type Start string

// Latest reports whether what the stream already holds is passed over.
func (s Start) Latest() bool { return strings.EqualFold(string(s), "LATEST") }

// Validate refuses an unknown policy.
func (s Start) Validate() error {
	if s != "" && !s.Latest() && !strings.EqualFold(string(s), "EARLIEST") {
		return errors.New("offset_reset_policy must be EARLIEST or LATEST")
	}
	return nil
}

// IDs makes the _id of a message that has none from its place, so that reading it again does not store it twice. The
// ids have the form of a UUID, which is stored as a number, and ascend within a partition.
type IDs uint64

// IDSize is the length of an id.
const IDSize = 36

// NewIDs returns the ids of the stream that some names identify.
func NewIDs(names ...string) IDs { return IDs(xxh3.HashString(strings.Join(names, "\x00"))) }

// Append appends the id of a message.
func (s IDs) Append(dst []byte, partition uint32, offset uint64) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], uint64(s)<<16+uint64(partition))
	binary.BigEndian.PutUint64(id[8:], offset)
	return value.AppendUUID(dst, id)
}

// Meta returns the _meta of a message: one object, under the name of its kind of source.
func Meta(kind string, members []value.Member) value.Value {
	return value.NewSortedObject([]value.Member{{Key: kind, Value: value.NewObject(members)}})
}

// Sleep waits, and fails if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// A Group is an [errgroup.Group] in which a panic is an error.
type Group struct{ *errgroup.Group }

// NewGroup is like [errgroup.WithContext].
func NewGroup(ctx context.Context) (Group, context.Context) {
	g, ctx := errgroup.WithContext(ctx)
	return Group{g}, ctx
}

// Go runs fn in a new goroutine.
func (g Group) Go(fn func() error) { g.Group.Go(func() error { return fault.Guard(fn) }) }

// HashID returns the _id of the message that some names identify, in the form of a UUID.
func HashID(names ...string) string {
	return value.Borrow(value.AppendUUID(make([]byte, 0, IDSize), xxh3.HashString128(strings.Join(names, "\x00")).Bytes()))
}
