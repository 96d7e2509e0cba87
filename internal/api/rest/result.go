package rest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// A result is held back until it has streamAfter bytes, so that most failures get a true status.
	streamAfter = 1 << 20
	// streamChunk is how much is gathered for each write after that.
	streamChunk = 64 << 10
	// stallLimit is how long a client that does not read may hold a query's snapshots.
	stallLimit = time.Minute
)

// result is the [db.Receiver] that writes a query's reply.
type result struct {
	w         http.ResponseWriter
	id        db.QueryID
	lambda    string
	buf       []byte // Unsent text. It always ends between rows, even after a panic in the middle of one.
	anyRow    bool
	streaming bool // The status line has gone.
}

var results = sync.Pool{New: func() any { return new(result) }}

func newResult(w http.ResponseWriter, id db.QueryID, lambda string) *result {
	r := results.Get().(*result)
	r.w, r.id, r.lambda = w, id, lambda
	return r
}

func (r *result) release() {
	if cap(r.buf) <= 2*streamAfter {
		*r = result{buf: r.buf[:0]}
		results.Put(r)
	}
}

// Start implements [db.Receiver].
func (r *result) Start(h db.Header) error {
	b := value.AppendUUID(append(r.buf, `{"query_id":"`...), r.id)
	if r.lambda != "" { // Names need no escapes.
		b = append(append(b, `","query_lambda_path":"`...), r.lambda...)
	}
	b = appendNames(append(b, `","collections":`...), h.Collections)
	if len(h.Aliases) > 0 {
		b = appendNames(append(b, `,"aliases":`...), h.Aliases)
	}
	if h.Columns != nil {
		b = append(b, `,"column_fields":[`...)
		for _, name := range h.Columns {
			b = append(value.AppendJSONString(append(b, `{"name":`...), name), `,"type":""},`...)
		}
		b = closeList(b, ']')
	}
	r.buf = append(b, `,"results":[`...)
	return nil
}

// Row implements [db.Receiver].
func (r *result) Row(fields []value.Member) error { return r.add(db.AppendRow(r.next(), fields)) }

func (r *result) storedRow(row []byte) error { return r.add(append(r.next(), row...)) }

// next returns the text so far, ready for one more row.
func (r *result) next() []byte {
	if r.anyRow {
		return append(r.buf, ',')
	}
	return r.buf
}

func (r *result) add(withRow []byte) error {
	r.buf, r.anyRow = withRow, true
	if len(r.buf) >= streamAfter || r.streaming && len(r.buf) >= streamChunk {
		return r.flush()
	}
	return nil
}

func (r *result) flush() error {
	if !r.streaming {
		startJSON(r.w, http.StatusOK)
		r.streaming = true
	}
	err := http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(stallLimit))
	if err == nil {
		_, err = r.w.Write(r.buf)
	}
	r.buf = r.buf[:0]
	if err != nil {
		return fault.New(fault.Cancelled, "the client stopped reading the result: %v", err)
	}
	return nil
}

// finish completes the reply to a query that ended with err. A bare page has no stats, and a whole result no page.
func (r *result) finish(stats *db.Stats, page *pageBody, err error) {
	b := r.buf
	if err == nil {
		b = append(b, `],"status":"COMPLETED"`...)
	} else {
		failure := describeQuery(r.id, err)
		if !r.streaming {
			failure.send(r.w)
			return
		}
		failure.StatusCode = failure.code
		b = append(failure.appendJSON(append(b, `],"status":"ERROR","query_errors":[`...)), ']')
	}
	if page != nil {
		members, _ := json.Marshal(page) // Strings and ints always marshal.
		b = append(append(b, ','), members[1:len(members)-1]...)
	}
	if stats != nil {
		b = appendStats(b, stats)
	}
	if r.buf = append(b, '}'); r.streaming {
		_ = r.flush() // The client has gone, and there is nobody to tell.
	} else {
		send(r.w, http.StatusOK, r.buf)
	}
}

func describeQuery(id db.QueryID, err error) *Error {
	failure, text := describe(err), id.String()
	failure.QueryID = &text
	return &failure
}

// queryBody describes what a [result] writes.
type queryBody struct {
	ID          string   `json:"query_id"`
	Status      string   `json:"status"`
	Lambda      string   `json:"query_lambda_path,omitzero"`
	Collections []string `json:"collections,omitzero"`
	Aliases     []string `json:"aliases,omitzero"`
	Columns     []struct {
		Name string `json:"name"`
		Type string `json:"type"`
	} `json:"column_fields,omitzero"`
	Results    []map[string]any `json:"results,omitzero"`
	Errors     []Error          `json:"query_errors,omitzero"`
	Warnings   []string         `json:"warnings,omitzero"`
	LastOffset string           `json:"last_offset,omitzero"`
	Stats      *statsBody       `json:"stats,omitzero"`
	*pageBody
}

type statsBody struct {
	Elapsed   int64    `json:"elapsed_time_ms"`
	Throttled int64    `json:"throttled_time_micros"`
	Plan      int64    `json:"plan_time_micros"`
	Execute   int64    `json:"execute_time_micros"`
	CPU       int64    `json:"cpu_time_micros"`
	Filter    int64    `json:"filter_time_micros"`
	Fetch     int64    `json:"fetch_time_micros"`
	Aggregate int64    `json:"aggregate_time_micros"`
	Spilled   int64    `json:"spilled_bytes"`
	Segments  int64    `json:"segments"`
	Skipped   int64    `json:"segments_skipped"`
	Scanned   int64    `json:"rows_scanned"`
	Saved     int64    `json:"rows_saved"`
	Returned  int64    `json:"rows_returned"`
	Indexes   []string `json:"indexes,omitzero"`
	// Freshness gives, for each collection, the offset of the last write that the query saw.
	Freshness map[string]string `json:"freshness,omitzero"`
}

func appendStats(b []byte, s *db.Stats) []byte {
	if len(s.Warnings)+len(s.Notices) > 0 {
		b = appendStrings(append(b, `,"warnings":`...), slices.Concat(s.Notices, s.Warnings))
	}
	if s.Written != (db.Name{}) {
		b = append(strconv.AppendUint(append(b, `,"last_offset":"`...), s.Offset, 10), '"')
	}
	for _, figure := range [...]struct {
		key string
		n   int64
	}{
		{`,"stats":{"elapsed_time_ms":`, s.Elapsed().Milliseconds()},
		{`,"throttled_time_micros":`, s.Queue.Microseconds()},
		{`,"plan_time_micros":`, s.Plan.Microseconds()},
		{`,"execute_time_micros":`, s.Execute.Microseconds()},
		{`,"cpu_time_micros":`, s.CPU.Microseconds()},
		{`,"filter_time_micros":`, s.Filter.Microseconds()},
		{`,"fetch_time_micros":`, s.Fetch.Microseconds()},
		{`,"aggregate_time_micros":`, (s.CPU - s.Filter - s.Fetch).Microseconds()},
		{`,"spilled_bytes":`, s.Spilled},
		{`,"segments":`, s.Segments},
		{`,"segments_skipped":`, s.SegmentsSkipped},
		{`,"rows_scanned":`, s.RowsScanned},
		{`,"rows_saved":`, s.RowsSaved},
		{`,"rows_returned":`, s.Rows},
	} {
		b = strconv.AppendInt(append(b, figure.key...), figure.n, 10)
	}
	b = append(appendStrings(append(b, `,"indexes":`...), s.Indexes), `,"freshness":{`...)
	for _, f := range s.Freshness {
		b = append(strconv.AppendUint(append(appendName(b, f.Name), `:"`...), f.Offset, 10), `",`...)
	}
	return append(closeList(b, '}'), '}')
}

func appendName(b []byte, name db.Name) []byte { // Names need no escapes.
	return append(append(append(append(append(b, '"'), name.Workspace...), '.'), name.Name...), '"')
}

func appendNames(b []byte, names []db.Name) []byte {
	b = append(b, '[')
	for _, name := range names {
		b = append(appendName(b, name), ',')
	}
	return closeList(b, ']')
}

func appendStrings(b []byte, list []string) []byte {
	b = append(b, '[')
	for _, s := range list {
		b = append(value.AppendJSONString(b, s), ',')
	}
	return closeList(b, ']')
}

// closeList ends an array or object in which each item was followed by a comma.
func closeList(b []byte, bracket byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, bracket)
}
