// Package ingest is the tailer: it parses documents into columns, on all cores, and hands them to a shard in the
// order in which they came.
//
// A document that breaks a rule is refused alone, and the others are stored. Package document has the rules.
package ingest

import (
	"context"
	"io"
	"math"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/jsondoc"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
)

const (
	loadChunkSize  = 1 << 20
	writeChunkSize = 256 << 10 // Smaller, so that a request of ordinary size is shared among the cores.

	// MaxErrors is how many refused records a [Report] describes.
	MaxErrors = 100
)

// Status is what became of one document of a write.
type Status struct {
	ID  string // Empty if the document was refused before its _id was known.
	Err error  // Nil if the document was stored.
}

// Write stores a JSON array of documents atomically, and returns a status for each and the shard's offset after them.
// If the array is not well-formed JSON, nothing is stored and the error is [fault.Invalid].
func Write(ctx context.Context, s *shard.Shard, body []byte) (statuses []Status, offset uint64, err error) {
	chunks, err := jsondoc.NewArraySplitter(body, writeChunkSize)
	if err != nil {
		return nil, 0, err
	}
	var tables []*segment.Table
	accept := func(b *batch) error {
		var ids []string
		if b.rows != nil {
			tables, ids = append(tables, b.rows), b.rows.IDs(nil)
		}
		for row, refusals := 0, b.refusals; row < len(ids) || len(refusals) > 0; {
			switch {
			case len(refusals) == 0 || refusals[0].Row > row:
				statuses, row = append(statuses, Status{ID: ids[row]}), row+1
			case refusals[0].Malformed:
				return fault.New(fault.Invalid, "document %d: %v", len(statuses)+1, refusals[0].Err)
			default:
				statuses, refusals = append(statuses, Status{refusals[0].ID, refusals[0].Err}), refusals[1:]
			}
		}
		return nil
	}
	if err := (pipeline{chunks, writeChunkSize, math.MaxInt, accept}).run(ctx); err != nil {
		return nil, 0, err
	}
	if offset, err = s.Write(ctx, tables...); err != nil {
		return nil, 0, err
	}
	return statuses, offset, nil
}

// Report is the outcome of a load.
type Report struct {
	Loaded, Refused int64
	Errors          []RecordError // The first [MaxErrors] of those refused.
	Offset          uint64        // The shard's offset after the load.
}

// RecordError says why a record was refused.
type RecordError struct {
	Line    int64 // Where the record starts, from 1.
	Message string
}

// Load streams documents into a shard, in bounded memory, and returns when they are durable and visible.
//
// The input is JSON objects, one to a line or laid out in any other way, or an array of them. It may be compressed
// with gzip, and may be UTF-16 if it starts with a byte order mark. Input that is cut short is a [fault.Invalid] error,
// except that a last line which stops early is refused like any other bad line. After an error the shard may
// hold the documents up to some point in the input, and none after it.
func Load(ctx context.Context, s *shard.Shard, r io.Reader) (Report, error) {
	text, err := openText(r)
	if err != nil {
		return Report{}, inputError(ctx, err)
	}
	var report Report
	load := s.NewLoad(ctx)
	accept := func(b *batch) error {
		report.Refused += int64(b.refused)
		for _, r := range b.refusals[:min(len(b.refusals), MaxErrors-len(report.Errors))] {
			report.Errors = append(report.Errors, RecordError{r.Line, r.Err.Error()})
		}
		if b.rows == nil {
			return nil
		}
		report.Loaded += int64(b.rows.Rows())
		return load.Add(b.rows)
	}
	if err := (pipeline{jsondoc.NewSplitter(text, loadChunkSize), loadChunkSize, MaxErrors, accept}).run(ctx); err != nil {
		load.Abort()
		return Report{}, err
	}
	if report.Offset, err = load.Finish(); err != nil {
		return Report{}, err
	}
	return report, nil
}
