package db

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// What a collection keeps of bad records. Past either limit a source waits, rather than lose one.
const (
	maxRejected      = 100_000
	maxRejectedBytes = 128 << 20
)

var errRejectedFull = fault.New(fault.Exhausted,
	"the collection holds as many bad records as it may (%d, or %d MiB): see _system.ingest_errors, then REPLAY or CLEAR INGEST ERRORS",
	maxRejected, maxRejectedBytes>>20)

// rejectedBy says where bad records came from.
type rejectedBy struct {
	Source      string // A source's id, or else the door.
	Integration string
	User        string // Who sent them, unless a source did,
	Key         string // and the id of the key that they used.
}

// rejected is a bad record. It is stored encrypted, since it is as it was before any transformation.
type rejected struct {
	rejectedBy
	id       string
	Time     time.Time
	Position string
	Message  string

	Raw    []byte          // As it came, or else the document in binary form.
	Format *format.Options // That reads Raw, if it is part of a file.
	// Of a source's record:
	Decoded   bool
	Binary    bool
	Op        shard.Op
	ID        string
	Old, Meta []byte
}

// tally is how much a collection keeps.
type tally struct{ Count, Bytes int }

func rejectedPrefix(collection string) string { return "rejected/" + collection + "/" }

// The keys under a collection's prefix.
const (
	tallyKey    = "tally"
	recordsKey  = "record/"
	rejectedUse = "a bad record"
)

func binaryOf(v value.Value) []byte {
	if v.IsNull() {
		return nil
	}
	return value.AppendBinary(nil, v)
}

func valueOf(binary []byte) value.Value {
	v, _ := value.DecodeBinary(string(binary)) // Nothing gives undefined.
	return v
}

// keepRejected stores bad records durably, each under an id that is the same if it comes again.
func (d *DB) keepRejected(ctx context.Context, c *collection, by rejectedBy, bad []source.Rejected) error {
	records := make([]rejected, len(bad))
	for i, b := range bad {
		r := rejected{rejectedBy: by, Time: time.Now().UTC(), Position: b.String(), Message: b.Err.Error(), Raw: b.Raw, Format: b.Format}
		if in := b.Record; in != nil {
			r.Decoded, r.Op, r.ID, r.Raw, r.Old, r.Meta = true, in.Op, in.ID, in.JSON, binaryOf(in.Old), binaryOf(in.Meta)
			if in.JSON == nil {
				r.Binary, r.Raw = true, binaryOf(in.Doc)
			}
		}
		r.id = hex.EncodeToString(d.vault.digest(fmt.Appendf(nil, "%q %q %q %s", by, r.Position, r.ID, r.Raw))[:12])
		records[i] = r
	}
	d.metrics.ingestErrors.Add(float64(len(bad)))
	return d.changeRejected(ctx, c, records, nil)
}

func (d *DB) changeRejected(ctx context.Context, c *collection, put []rejected, remove []string) error {
	prefix := rejectedPrefix(c.id)
	return d.meta.Update(ctx, func(tx meta.Tx) error {
		var t tally
		stored, err := tx.Get(prefix + tallyKey)
		if err != nil {
			return err
		}
		_ = json.Unmarshal(stored, &t) // There is none at first.
		full := t.Count >= maxRejected || t.Bytes >= maxRejectedBytes
		for _, id := range append(mapped(put, func(r rejected) string { return r.id }), remove...) {
			old, err := tx.Get(prefix + recordsKey + id)
			if old != nil {
				t, err = tally{t.Count - 1, t.Bytes - len(old)}, tx.Delete(prefix+recordsKey+id)
			} else if full && remove == nil {
				err = cmp.Or(err, error(errRejectedFull))
			}
			if err != nil {
				return err
			}
		}
		seen := map[string]bool{}
		for _, r := range put {
			if seen[r.id] {
				continue
			}
			text, err := json.Marshal(r)
			sealed := d.vault.seal(rejectedUse, text)
			if err = cmp.Or(err, tx.Put(prefix+recordsKey+r.id, sealed)); err != nil {
				return err
			}
			t, seen[r.id] = tally{t.Count + 1, t.Bytes + len(sealed)}, true
		}
		stored, _ = json.Marshal(t)
		return tx.Put(prefix+tallyKey, stored)
	})
}

// rejectedOf returns a collection's bad records, oldest first.
func (d *DB) rejectedOf(ctx context.Context, c *collection) (records []rejected, err error) {
	prefix := rejectedPrefix(c.id) + recordsKey
	var pairs []meta.Pair
	err = d.meta.View(ctx, func(r meta.Reader) error {
		pairs, err = r.List(prefix)
		return err
	})
	for _, p := range pairs {
		r := rejected{id: p.Key[len(prefix):]}
		if text, err := d.vault.open(rejectedUse, p.Value); err != nil {
			r.Message = err.Error()
		} else if err := json.Unmarshal(text, &r); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	slices.SortStableFunc(records, func(a, b rejected) int { return a.Time.Compare(b.Time) })
	return records, err
}

// Withdraw implements [source.Sink].
func (f *follower) Withdraw(ctx context.Context, file string, first, last int64) (int64, error) {
	records, err := f.db.rejectedOf(ctx, f.collection)
	var ids []string
	for _, r := range records {
		number, inFile := strings.CutPrefix(r.Position, file+":")
		if line, _ := strconv.ParseInt(number, 10, 64); inFile && r.Source == f.def.ID && line >= first && line <= last {
			ids = append(ids, r.id)
		}
	}
	if err != nil || ids == nil {
		return 0, err
	}
	return int64(len(ids)), f.db.changeRejected(ctx, f.collection, nil, ids)
}

// rejecter returns [ingest.LoadOptions.Reject] for a file that the session sends. The session is told of every refusal,
// so the load goes on when no more can be kept.
func (s *Session) rejecter(ctx context.Context, c *collection, door, file string) func([]format.Refusal, format.Options) error {
	return func(bad []format.Refusal, replay format.Options) error {
		err := s.db.keepRejected(ctx, c, s.sender(door), source.RejectedOf(cmp.Or(file, "line"), bad, replay))
		if errors.Is(err, errRejectedFull) {
			return nil
		}
		return err
	}
}

// sender describes the session as the origin of records.
func (s *Session) sender(door string) rejectedBy {
	return rejectedBy{Source: door, User: s.user, Key: s.actor().KeyID()}
}

// maySee reports whether the session could have seen a record before it was transformed. A key that is narrowed by a
// role or a policy may have been given to somebody else than its user, so it sees only what it sent itself.
func (s *Session) maySee(by rejectedBy) bool {
	if by.User == "" {
		return s.mayReadSource(by.Integration)
	}
	key := s.actor().Maker()
	narrowed := len(key.Limits) > 0 || len(key.Policies) > 0
	return s.isAdmin() || by.User == s.user && (!narrowed || by.Key == s.actor().KeyID())
}

const withheld = "the record was refused; why is shown to those who can see where it came from"

// rejectedRows lists the bad records of the collections whose errors the session may read.
func (s *Session) rejectedRows(ctx context.Context) (rows []ingestError, err error) {
	all := s.db.acquireAll("")
	for _, c := range all {
		defer c.release()
	}
	for _, c := range all {
		name := c.name()
		if !s.may(auth.CreateIngestLogsCollection, "") && !s.may(auth.QueryData|auth.WriteData, name.Workspace) || s.RowPolicy(name, true) != "" {
			continue
		}
		records, err := s.db.rejectedOf(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			row := ingestError{Time: r.Time, Workspace: name.Workspace, Collection: name.Name, Source: r.Source, Position: r.Position, Message: withheld, ID: r.id}
			if s.maySee(r.rejectedBy) {
				row.Message, row.Record = r.Message, r.text()
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (r *rejected) text() string {
	switch {
	case r.Binary:
		return string(value.AppendJSON(nil, valueOf(r.Raw)))
	case !utf8.Valid(r.Raw):
		return "base64:" + base64.StdEncoding.EncodeToString(r.Raw)
	}
	return string(r.Raw)
}

// Replayed is the outcome of trying bad records again.
type Replayed struct {
	Replayed  int64 `json:"replayed"`
	Remaining int64 `json:"remaining"`
}

// withRejected calls fn with the bad records that the session may see: all of a collection's, or the one with an id.
func (s *Session) withRejected(ctx context.Context, name Name, id string, fn func(*collection, []rejected) error) error {
	return s.write(name, func(c *collection) error {
		records, err := s.db.rejectedOf(ctx, c)
		records = slices.DeleteFunc(records, func(r rejected) bool { return id != "" && r.id != id || !s.maySee(r.rejectedBy) })
		if err == nil && id != "" && len(records) == 0 {
			err = fault.New(fault.NotFound, "collection %s has no bad record %.40q that you may see", name, id)
		}
		if err != nil {
			return err
		}
		return fn(c, records)
	})
}

// ClearIngestErrors discards a collection's bad records, or one of them, and returns how many.
func (s *Session) ClearIngestErrors(ctx context.Context, name Name, id string) (n int64, err error) {
	err = s.withRejected(ctx, name, id, func(c *collection, records []rejected) error {
		n = int64(len(records))
		return s.db.changeRejected(ctx, c, nil, mapped(records, func(r rejected) string { return r.id }))
	})
	s.audit(&err, "clear ingest errors", name)
	return n, err
}

// ReplayIngestErrors sends a collection's bad records, or one of them, through the present transformations and rules.
// The one may be given a mended text. Those that are stored leave the list, and the others get their new reason.
func (s *Session) ReplayIngestErrors(ctx context.Context, name Name, id, mended string) (out Replayed, err error) {
	if mended != "" && id == "" {
		return out, fault.New(fault.Invalid, "a mended record needs the id of the one that it replaces")
	}
	err = s.withRejected(ctx, name, id, func(c *collection, records []rejected) error {
		for batch := range slices.Chunk(records, 256) {
			var failed []rejected
			done := []string{}
			for _, r := range batch {
				if mended != "" {
					r.Raw, r.Binary, r.Decoded = []byte(mended), false, r.Format == nil
				}
				switch err := s.db.replay(ctx, c, &r); fault.KindOf(err) {
				case fault.Invalid, fault.TooLarge, fault.Query, fault.Exists, fault.NotFound:
					r.Message = err.Error()
					failed = append(failed, r)
				default:
					if err != nil {
						return err
					}
					done = append(done, r.id)
				}
			}
			out = Replayed{out.Replayed + int64(len(done)), out.Remaining + int64(len(failed))}
			if err := s.db.changeRejected(ctx, c, failed, done); err != nil {
				return err
			}
		}
		return nil
	})
	return out, err
}

// replay stores one record. Its receipt keeps a replay that is interrupted, or raced, from storing it twice.
func (d *DB) replay(ctx context.Context, c *collection, r *rejected) error {
	record := ingest.Record{Op: r.Op, ID: r.ID, Old: valueOf(r.Old), Meta: valueOf(r.Meta)}
	switch {
	case r.Binary:
		record.Doc = valueOf(r.Raw)
	case r.Decoded:
		record.JSON = append([]byte{}, r.Raw...)
	case r.Format != nil && len(r.Raw) > 0:
		var err error
		if record.Doc, err = onlyRecord(ctx, r.Raw, *r.Format); err != nil {
			return err
		}
	default:
		return fault.New(fault.Invalid, "%s", r.Message)
	}
	defer c.admit()()
	target := c.target()
	if f, ok := d.following.Load(r.Source); ok && f.(*follower).broken == nil {
		target = f.(*follower).runner.Stamped(target.After(f.(*follower).transform))
	} else if r.User == "" {
		return fault.New(fault.Invalid, "the record's source is gone or broken, and with it any transformation that the record needs")
	}
	prepared, err := target.Prepare([]ingest.Record{record})
	if err != nil {
		return err
	} else if len(prepared.Refused) > 0 {
		return prepared.Refused[0].Err
	}
	receipt := shard.Receipt{Key: fmt.Sprint("replay ", r.id, " ", r.Time.UnixMicro()), Digest: "replay"}
	_, err = c.shards.Apply(ctx, shard.Batch{
		Pieces: []shard.Piece{prepared.Piece}, Mark: shard.Mark{Receipt: receipt}, Atomic: true, Check: target.Check(), Source: r.Source,
	})
	return err
}

// onlyRecord reads a file of one record.
func onlyRecord(ctx context.Context, text []byte, opts format.Options) (doc value.Value, err error) {
	file, err := format.Open(ctx, format.Input{At: bytes.NewReader(text), Size: int64(len(text))}, opts)
	if err != nil {
		return doc, err
	}
	defer file.Close()
	var docs []value.Value
	var refused error
	if chunk, err := file.Next(); err == nil {
		err = chunk.Values(func(doc value.Value, _ int64) error {
			docs = append(docs, doc)
			return nil
		}, func(r format.Refusal) { refused = r.Err })
		refused = cmp.Or(refused, err)
	}
	switch {
	case refused != nil:
		return doc, refused
	case len(docs) != 1:
		return doc, fault.New(fault.Invalid, "the text must hold one record, not %d", len(docs))
	case docs[0].Kind() != value.Object:
		return doc, document.NotObject(docs[0])
	}
	return docs[0], nil
}
