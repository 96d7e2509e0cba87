// Package ingest is the tailer: it parses documents into columns, on all cores, and hands them to a shard in the
// order in which they came.
//
// A document that breaks a rule is refused alone, and the others are stored. Package document has the rules.
package ingest

import (
	"context"
	"crypto/sha256"
	"math"
	"slices"
	"strings"

	"github.com/klauspost/compress/snappy"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/jsondoc"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// writeChunkSize is small, so that a request of ordinary size is shared among the cores.
const writeChunkSize = 256 << 10

// MaxKey is the most bytes in an idempotency key or the name of a source.
const MaxKey = 255

// Status is what became of one document of a write.
type Status struct {
	ID      string // Empty if the document was refused before its _id was known.
	Err     error  // Why it was refused.
	Ignored bool   // It was late or repeated, or its operation says to do nothing.
}

// Written is the outcome of a write. The accepted documents are durable and became visible together.
type Written struct {
	Documents []Status // In the request's order.
	Offset    uint64   // The write's position in the collection's log.
	Replayed  bool     // An earlier request with the same key did the work, and this is its outcome.
}

// WriteOptions say what a write does.
type WriteOptions struct {
	// Op applies to every document. Under [shard.Put] each may name its own, in _op. Under [shard.Patch] each has an
	// _id and a patch.
	Op shard.Op
	// Key, if set, makes a repeat of the request return the first outcome and change nothing.
	Key string
	// Positions are stored with the documents.
	Positions map[string]string
}

func checkKey(key string) error {
	if len(key) > MaxKey {
		return fault.New(fault.TooLarge, "an idempotency key or a source's name may have %d bytes, not %d", MaxKey, len(key))
	}
	return shard.CheckKey(key)
}

// Write makes the changes in a JSON array of documents. If the array is not well-formed JSON, nothing is stored and the
// error is [fault.Invalid].
func (t Target) Write(ctx context.Context, array []byte, opts WriteOptions) (Written, error) {
	if err := checkKey(opts.Key); err != nil {
		return Written{}, err
	}
	var statuses []Status
	var places []int // In statuses, of each change.
	generated := false
	changes := shard.Batch{Check: t.check(), Mark: shard.Mark{Positions: opts.Positions}}
	accept := func(b *batch) error {
		ids := b.piece.IDs(nil)
		statuses, places = slices.Grow(statuses, len(ids)), slices.Grow(places, len(ids))
		changes.Pieces, generated = append(changes.Pieces, b.piece), generated || b.generated
		records, change := len(ids), 0
		if b.kept != nil {
			records = len(b.kept)
		}
		for row, refusals := 0, b.refusals; row < records || len(refusals) > 0; {
			switch {
			case len(refusals) == 0 || refusals[0].Row > row:
				status, first := Status{}, change
				for ; change < len(ids) && (b.kept == nil && change == row || b.kept != nil && int(b.from[change]) == row); change++ {
					places = append(places, len(statuses))
				}
				if change > first {
					status.ID = ids[first]
				} else {
					r := b.kept[row].refusal()
					status = Status{ID: r.ID, Err: r.Err, Ignored: r.Err == nil && !t.Shard.Rules().AppendOnly}
				}
				statuses, row = append(statuses, status), row+1
			case refusals[0].Malformed:
				return fault.New(fault.Invalid, "document %d: %v", len(statuses)+1, refusals[0].Err)
			default:
				statuses, refusals = append(statuses, Status{ID: refusals[0].ID, Err: refusals[0].Err}), refusals[1:]
			}
		}
		return nil
	}
	read := func(guess bool) error {
		chunks, err := jsondoc.NewArraySplitter(array, writeChunkSize)
		if err != nil {
			return err
		}
		chunks.Guess, statuses, places, changes.Pieces = guess, nil, nil, nil
		p := pipeline{target: t, op: opts.Op, next: jsondoc.Chunks{Splitter: chunks}.Next, chunkSize: writeChunkSize, maxRefusals: math.MaxInt, statuses: true, accept: accept}
		return p.run(ctx)
	}
	// A hook may have effects, such as taking serial numbers, so it must not see a document twice.
	guess := t.Hook == nil
	err := read(guess)
	if guess && fault.KindOf(err) == fault.Invalid {
		err = read(false)
	}
	if err != nil {
		return Written{}, err
	}
	if opts.Key != "" {
		digest := sha256.Sum256(array)
		changes.Receipt = shard.Receipt{Key: opts.Key, Digest: string(append(digest[:16], byte(opts.Op))), Note: noteOf(statuses, generated)}
	}
	result, err := t.Shard.Apply(ctx, changes)
	if err == nil && result.Replayed {
		var then []int
		if then, err = recall(statuses, result.Note); len(t.Transforms) == 0 {
			places = then
		}
	}
	if err != nil {
		return Written{}, err
	}
	for _, skip := range result.Skips {
		if skip.Index < len(places) { // A replay may meet another transformation.
			s := &statuses[places[skip.Index]]
			s.Err, s.Ignored = skip.Err, skip.Err == nil
		}
	}
	return Written{statuses, result.Offset, result.Replayed}, nil
}

// A note is what reading a request again would not give for certain: the ids that were made up, and the refusals,
// since the hook may have changed. It has two texts for each document, each ended by a byte that UTF-8 lacks: the id
// if any was made up, and the refusal's kind and message. Most requests need none.
const noteEnd = "\xff"

func noteOf(statuses []Status, generated bool) string {
	var note []byte
	for _, s := range statuses {
		if generated {
			note = append(note, s.ID...)
		}
		if note = append(note, noteEnd...); s.Err != nil {
			note = append(append(note, byte(fault.KindOf(s.Err))), strings.ToValidUTF8(s.Err.Error(), "?")...)
		}
		note = append(note, noteEnd...)
	}
	if len(note) == 2*len(statuses) {
		return ""
	}
	return string(snappy.Encode(nil, note))
}

// recall makes statuses what they were when a note was written, and returns the places of those not refused.
func recall(statuses []Status, note string) (places []int, err error) {
	text := []byte(strings.Repeat(noteEnd, 2*len(statuses)))
	if note != "" {
		text, err = snappy.Decode(nil, []byte(note))
	}
	texts := strings.Split(string(text), noteEnd)
	if err != nil || len(texts) != 2*len(statuses)+1 {
		return nil, fault.New(fault.Corrupt, "the stored reply for this idempotency key does not fit the request")
	}
	for i := range statuses {
		s, id, refusal := &statuses[i], texts[2*i], texts[2*i+1]
		if id != "" {
			s.ID = id
		}
		if s.Err = nil; refusal == "" {
			places = append(places, i)
		} else {
			s.Err = fault.New(fault.Kind(refusal[0]), "%s", refusal[1:])
		}
	}
	return places, nil
}
