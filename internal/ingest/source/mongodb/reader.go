package mongodb

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/bsondoc"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// The names of the positions.
const (
	positionStart = "start" // The cluster's time before the scan. Without one, a scan is due.
	positionScan  = "scan"  // The last _id read, or scanBegun, until the scan is complete.
	positionToken = "token" // Where the stream resumes, once it has begun.
	positionPlain = "plain" // The sort of _id that is spelled plainly.

	scanBegun = "-"
)

const (
	// patience is how long the server holds a request for changes when it has none.
	patience = 200 * time.Millisecond
	// tick is how often the position is moved while the collection is idle.
	tick = 5 * time.Second
)

type detail struct {
	Status struct {
		State string `json:"state"`
	} `json:"status"`
}

type reader struct {
	collection *mongo.Collection
	feed       *source.Feed
	writer     *source.Writer
	plain      string
	images     bool
}

func (r *reader) report(state string, lag int) {
	var d detail
	d.Status.State = state
	r.feed.Report(source.Progress{LagRecords: int64(lag), Detail: d})
}

// begin returns a time of which every later read of the session sees at least all, and the sort of the newest _id.
func begin(ctx context.Context, c *mongo.Collection) (at bson.Timestamp, plain string, err error) {
	last, err := c.FindOne(ctx, bson.M{}, options.FindOne().SetProjection(bson.M{"_id": 1}).SetSort(bson.M{"$natural": -1})).Raw()
	if err == nil {
		plain = sort(last.Lookup("_id"))
	} else if !errors.Is(err, mongo.ErrNoDocuments) {
		return at, "", err
	}
	now := mongo.SessionFromContext(ctx).OperationTime()
	if now == nil {
		return at, "", errors.New("the server is no longer in a replica set")
	}
	return *now, plain, nil
}

func parseTime(position string) (at bson.Timestamp, err error) {
	_, err = fmt.Sscan(position, &at.T, &at.I)
	return at, err
}

func encode(doc []byte) string { return base64.RawStdEncoding.EncodeToString(doc) }

func decode(position string) (bson.Raw, error) { return base64.RawStdEncoding.DecodeString(position) }

// copy begins or finishes the scan, unless it is complete.
func (r *reader) copy(ctx context.Context) error {
	if r.feed.Positions()[positionStart] == "" {
		at, plain, err := begin(ctx, r.collection)
		if err != nil {
			return err
		}
		if err := r.writer.BeginSnapshot(source.Mark{Positions: map[string]string{
			positionStart: fmt.Sprint(at.T, at.I), positionScan: scanBegun, positionToken: "", positionPlain: cmp.Or(r.feed.Positions()[positionPlain], plain),
		}}); err != nil {
			return err
		}
	}
	positions := r.feed.Positions()
	if r.plain = positions[positionPlain]; positions[positionScan] == "" {
		return nil
	}
	start, err := parseTime(positions[positionStart])
	if err != nil {
		return err
	} else if err := mongo.SessionFromContext(ctx).AdvanceOperationTime(&start); err != nil {
		return err
	}
	order := bson.M{"_id": 1}
	find := options.Find().SetSort(order).SetHint(order).SetBatchSize(mirror.Batch)
	if last := positions[positionScan]; last != scanBegun {
		key, err := decode(last)
		if err != nil {
			return err
		}
		find.SetMin(key) // Unlike $gt, this goes on into the ids of other types.
	}
	r.report("SCANNING_TABLE", 0)
	cursor, err := r.collection.Find(ctx, bson.M{}, find)
	if err != nil {
		return err
	}
	defer func() { _ = cursor.Close(ctx) }()
	for cursor.Next(ctx) {
		id := cursor.Current.Lookup("_id")
		if err := r.add(source.Replace, id, cursor.Current, 0); err != nil {
			return err
		} else if cursor.RemainingBatchLength() > 0 {
			continue
		}
		key, err := bson.Marshal(bson.M{"_id": id})
		if err != nil {
			return err
		} else if err := r.commit(positionScan, key, time.Time{}); err != nil {
			return err
		}
	}
	if err := cursor.Err(); err != nil {
		return err
	}
	return r.writer.EndSnapshot(source.Mark{Positions: map[string]string{positionScan: ""}})
}

func (r *reader) commit(name string, position []byte, at time.Time) error {
	return r.writer.Commit(source.Mark{Positions: map[string]string{name: encode(position), positionPlain: r.plain}, Time: at})
}

// follow reads the change stream. It returns nil when the collection has been dropped, renamed or replaced.
func (r *reader) follow(ctx context.Context) error {
	positions := r.feed.Positions()
	start, err := parseTime(positions[positionStart])
	if err != nil {
		return err
	}
	watch := options.ChangeStream().SetFullDocument(options.UpdateLookup).SetMaxAwaitTime(patience).SetBatchSize(mirror.Batch)
	if r.hasImages(ctx) {
		watch.SetFullDocument(options.WhenAvailable)
	}
	if positions[positionToken] == "" {
		watch.SetStartAtOperationTime(&bson.Timestamp{T: start.T, I: start.I + 1})
	} else if token, err := decode(positions[positionToken]); err != nil {
		return err
	} else {
		watch.SetResumeAfter(token)
	}
	// With its description an update might pass the limit on a document's size.
	stream, err := r.collection.Watch(ctx, bson.A{bson.M{"$project": bson.M{"updateDescription": 0}}}, watch)
	if err == nil {
		defer func() { _ = stream.Close(ctx) }()
		err = r.read(ctx, stream)
	}
	if hasCode(err, historyLost, streamFatal, cursorLost) {
		return source.Expired("the oplog no longer has all the changes since the last that was read, so it may be too small: %v", err)
	}
	return err
}

// hasImages reports whether the server keeps each document as an update left it. Otherwise it gives the present one.
func (r *reader) hasImages(ctx context.Context) bool {
	found, err := r.collection.Database().ListCollectionSpecifications(ctx, bson.M{"name": r.collection.Name(), "options.changeStreamPreAndPostImages.enabled": true})
	r.images = err == nil && len(found) > 0 // A user who may not ask does without.
	return r.images
}

// read commits each change, or the changes of a transaction together. Nothing marks the last of those, but they come in
// a run, and a server that has sent the first has the others.
func (r *reader) read(ctx context.Context, stream *mongo.ChangeStream) error {
	var (
		transaction, token []byte // Of the changes that are not yet committed.
		at, saved          time.Time
	)
	for r.report("PROCESSING_STREAM", 0); ; {
		more := stream.TryNext(ctx)
		if err := stream.Err(); err != nil {
			return err
		}
		var next []byte
		if event := stream.Current; more && event.Lookup("txnNumber").Type != 0 {
			next = append(bytes.Clone(event.Lookup("txnNumber").Value), event.Lookup("lsid").Value...)
		}
		if transaction != nil && !bytes.Equal(transaction, next) {
			if err := r.commit(positionToken, token, at); err != nil {
				return err
			}
		}
		if transaction = next; !more {
			if r.report("PROCESSING_STREAM", 0); stream.ID() == 0 {
				return errors.New("the server closed the change stream")
			} else if time.Since(saved) > tick && stream.ResumeToken() != nil {
				saved = time.Now()
				if err := r.commit(positionToken, stream.ResumeToken(), time.Time{}); err != nil {
					return err
				}
			}
			continue
		}
		if ended, err := r.apply(ctx, stream.Current); err != nil {
			return err
		} else if ended {
			if err := r.writer.Commit(source.Mark{Positions: map[string]string{positionStart: ""}}); err != nil {
				return err
			}
			return r.writer.Flush()
		}
		token = append(token[:0], stream.ResumeToken()...)
		if at, _ = stream.Current.Lookup("wallTime").TimeOK(); transaction == nil {
			if err := r.commit(positionToken, token, at); err != nil {
				return err
			}
		}
		if left := stream.RemainingBatchLength(); left%100 == 0 {
			r.report("PROCESSING_STREAM", left)
		}
	}
}

func (r *reader) apply(ctx context.Context, event bson.Raw) (ended bool, err error) {
	seconds, order, _ := event.Lookup("clusterTime").TimestampOK()
	id, offset := event.Lookup("documentKey", "_id"), int64(seconds)<<32|int64(order)
	switch operation, _ := event.Lookup("operationType").StringValueOK(); operation {
	case "insert", "replace", "update":
		doc, ok := event.Lookup("fullDocument").DocumentOK()
		if !ok && r.images { // The image has expired, or was never kept.
			doc, err = r.collection.FindOne(ctx, bson.M{"_id": bson.M{"$eq": id}}).Raw()
			if ok = err == nil; !ok && !errors.Is(err, mongo.ErrNoDocuments) {
				return false, err
			}
		}
		if ok { // Else it is gone, and its delete follows.
			return false, r.add(source.Replace, id, doc, offset)
		}
	case "delete":
		return false, r.add(source.Delete, id, event.Lookup("documentKey").Document(), offset)
	case "drop", "rename", "dropDatabase", "invalidate":
		return true, nil
	}
	return false, nil
}

func (r *reader) add(op shard.Op, key bson.RawValue, raw bson.Raw, offset int64) error {
	id := r.id(key)
	at := source.At{Part: id, Offset: offset}
	raw = bytes.Clone(raw)
	doc, err := bsondoc.Decode(raw)
	if err != nil {
		return r.writer.Refuse(at, raw, err)
	}
	members, renamed := doc.Members(), false
	for i := range members {
		if name := members[i].Key; name != document.ID && mirror.Field(name) != name {
			members[i].Key, renamed = mirror.Field(name), true
		}
	}
	if renamed {
		doc = value.NewObject(members)
	}
	return r.writer.Add(at, source.Record{Op: op, ID: id, Doc: doc})
}

// sort names the types of _id that have a plain spelling. Within one, spellings differ as the ids do.
func sort(id bson.RawValue) string {
	switch id.Type {
	case bson.TypeObjectID:
		return "objectId"
	case bson.TypeString:
		return "string"
	case bson.TypeInt32, bson.TypeInt64, bson.TypeDouble:
		return "number"
	case bson.TypeBinary:
		if subtype, data := id.Binary(); subtype == bson.TypeBinaryUUID && len(data) == 16 {
			return "uuid"
		}
	}
	return ""
}

// id spells an _id. MongoDB tells 1 from "1", so only the collection's usual sort is spelled plainly, and the rest in
// Extended JSON, which begins with a brace, a bracket or a quote, or is a word.
func (r *reader) id(key bson.RawValue) string {
	own := sort(key)
	if r.plain = cmp.Or(r.plain, own); own != "" && own == r.plain {
		v, _ := bsondoc.Convert(key) // The driver has checked it.
		text := string(value.AppendText(nil, v))
		if text != "" && !strings.Contains(`{["`, text[:1]) && text != "true" && text != "false" && text != "null" {
			return text
		}
	}
	return key.String()
}
