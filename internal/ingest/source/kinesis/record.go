package kinesis

import (
	"bytes"
	"crypto/md5"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
	"github.com/basalt-db/basalt/internal/value"
)

// add writes the messages in a record.
func (r *reader) add(w *source.Writer, shard string, record types.Record, wantsMeta bool) error {
	sequence := aws.ToString(record.SequenceNumber)
	for i, data := range unpack(record.Data) {
		at, change, wanted := source.At{Part: shard + "/" + sequence, Offset: int64(i)}, source.Record{JSON: data}, true
		var err error
		if len(r.dmsKey) > 0 {
			change, wanted, err = readDMS(data, r.dmsKey)
		} else if change.DefaultID = stream.HashID(r.identity, at.Part, strconv.Itoa(i)); len(data) == 0 {
			err = fault.New(fault.Invalid, "the record is empty")
		}
		if wantsMeta {
			change.Meta = stream.Meta("kinesis", []value.Member{
				{Key: "partition_key", Value: value.NewString(aws.ToString(record.PartitionKey))},
				{Key: "sequence_number", Value: value.NewString(sequence)}, {Key: "shard_id", Value: value.NewString(shard)},
				{Key: "timestamp", Value: value.NewWord(value.Timestamp, aws.ToTime(record.ApproximateArrivalTimestamp).UnixMicro())},
			})
		}
		if err != nil {
			err = w.Refuse(at, data, err)
		} else if wanted {
			err = w.Add(at, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unpack returns the messages that the Kinesis Producer Library packed into a record, or else the record itself. A packed
// record is a magic number, a Protobuf message and its MD5. Field 3 of that holds each message, whose data is in its field 3.
func unpack(record []byte) (messages [][]byte) {
	const field = 3
	packed, ok := bytes.CutPrefix(record, []byte{0xf3, 0x89, 0x9a, 0xc2})
	end := len(packed) - md5.Size
	if !ok || end < 0 || md5.Sum(packed[:end]) != [md5.Size]byte(packed[end:]) {
		return [][]byte{record}
	}
	members, ok := fields(packed[:end], field)
	for _, member := range members {
		data, sound := fields(member, field)
		if ok = ok && sound && len(data) == 1; ok {
			messages = append(messages, data[0])
		}
	}
	if !ok {
		return [][]byte{record}
	}
	return messages
}

// fields returns the contents of each field of a Protobuf message that has a number.
func fields(message []byte, number protowire.Number) (found [][]byte, ok bool) {
	for len(message) > 0 {
		n, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, false
		} else if n == number && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			content, _ := protowire.ConsumeBytes(message[tag:])
			found = append(found, content)
		}
		message = message[size:]
	}
	return found, true
}

// readDMS reads a message of AWS Database Migration Service. Those that describe tables are not wanted.
func readDMS(message []byte, key []string) (r source.Record, wanted bool, err error) {
	v, err := value.ParseJSON(message)
	if err != nil {
		return r, false, err
	}
	about := func(name string) string { return string(value.AppendText(nil, v.Field("metadata").Field(name))) }
	if about("record-type") == "control" {
		return r, false, nil
	}
	switch r.Doc = v.Field("data"); about("operation") {
	case "load", "insert":
		r.Op = source.Replace
	case "update": // It may leave out large columns.
		r.Op = source.Merge
	case "delete":
		r.Op = source.Delete
	default:
		return r, false, fault.New(fault.Invalid, "the message has no metadata.operation of DMS's, though dms_primary_key is set")
	}
	parts := make([]value.Value, len(key))
	for i, name := range key {
		if parts[i] = r.Doc.Field(name); parts[i].IsNull() {
			return r, false, fault.New(fault.Invalid, "the row lacks %q, which dms_primary_key names", name)
		}
	}
	r.ID = document.Key(parts...)
	return r, true, nil
}
