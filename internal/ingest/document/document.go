// Package document holds the rules that every document meets on its way in, whatever its format.
//
// A document is an object of at most [MaxSize] bytes. It is stored with a string [ID] and a timestamp [EventTime],
// which are supplied if it lacks them, and without [Meta] and [Op].
package document

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// The special top-level fields.
const (
	ID        = segment.IDField
	EventTime = segment.TimeField
	Meta      = "_meta"
	Op        = "_op"
)

// MaxSize is the most bytes that a document may take in its source.
const MaxSize = shard.MaxDocument

// ErrHasOp says that a document's operation is more than storing it as a row.
var ErrHasOp = errors.New("the document has an operation")

var ops = map[string]shard.Op{
	"REPSERT": shard.Repsert, "REPLACE": shard.Replace, "UPSERT": shard.Upsert, "UPDATE": shard.Update,
	"INSERT": shard.Insert, "DELETE": shard.Delete,
}

// ParseOp reads the value of [Op], which may be null or undefined.
func ParseOp(v value.Value) (shard.Op, error) {
	if v.IsNull() {
		return shard.Put, nil
	} else if v.Kind() == value.String {
		if op, ok := ops[strings.ToUpper(v.Text())]; ok {
			return op, nil
		}
	}
	return 0, fault.New(fault.Invalid, "%s must be INSERT, UPDATE, UPSERT, REPLACE, REPSERT or DELETE, not %s", Op, v.Brief())
}

// TooLarge returns the error for a document past [MaxSize].
func TooLarge() error {
	return fault.New(fault.TooLarge, "the document is larger than %d MiB", MaxSize>>20)
}

// NotObject returns the error for a record that is some other value.
func NotObject(v value.Value) error {
	return fault.New(fault.Invalid, "a document must be an object, not the %s %s", v.Kind(), v.Brief())
}

// IsSpecial reports whether a top-level key is one of the special fields.
func IsSpecial(key string) bool { return key == ID || key == EventTime || key == Meta || key == Op }

// Special is what a document supplied for its special fields; each is undefined if absent.
type Special struct{ ID, EventTime, Op value.Value }

// Set records the member of a special field.
func (s *Special) Set(key string, v value.Value) {
	switch key {
	case ID:
		s.ID = v
	case EventTime:
		s.EventTime = v
	case Op:
		s.Op = v
	}
}

// Stamper gives each document of one batch its id and event time. It is for one goroutine.
type Stamper struct {
	now     int64
	random  uint64
	counter uint64
	text    []byte
	made    int
}

// Reset starts a batch that arrived at the given time.
func (s *Stamper) Reset(now time.Time) {
	s.now, s.random, s.counter = now.UnixMicro(), rand.Uint64(), rand.Uint64()>>3
	s.made = 0
}

// Generated returns how many ids have been made up for this batch.
func (s *Stamper) Generated() int { return s.made }

// Stamp checks a document's special fields and returns what to store. The id is valid until the next call.
func (s *Stamper) Stamp(special *Special) (id string, eventTime int64, err error) {
	if op, err := ParseOp(special.Op); err != nil {
		return "", 0, err
	} else if op != shard.Put && op != shard.Repsert {
		return "", 0, ErrHasOp
	}
	eventTime = s.now
	if !special.EventTime.IsNull() {
		v, err := value.ReadTimestamp(special.EventTime, time.UTC)
		if err != nil {
			return "", 0, fault.New(fault.Invalid, "%s: %v", EventTime, err)
		}
		eventTime = v.Word()
	}
	switch v := special.ID; {
	case v.Kind() == value.String:
		return v.Text(), eventTime, nil
	case v.IsNull():
		s.text = value.AppendUUID(s.text[:0], s.nextUUID())
	case v.Kind().IsNumber():
		s.text = value.AppendText(s.text[:0], v)
	default:
		return "", 0, fault.New(fault.Invalid, "%s must be a string or a number, not the %s %s", ID, v.Kind(), v.Brief())
	}
	return value.Borrow(s.text), eventTime, nil
}

// nextUUID returns a version 7 UUID: the batch's time to the microsecond, then a counter that starts at random. The
// ids of a batch ascend, and cost no clock reading or system call.
func (s *Stamper) nextUUID() (id [16]byte) {
	s.counter, s.made = s.counter+1, s.made+1
	binary.BigEndian.PutUint64(id[:], uint64(s.now/1000)<<16|7<<12|uint64(s.now%1000)<<2|s.random&3)
	binary.BigEndian.PutUint64(id[8:], 1<<63|s.counter)
	return id
}
