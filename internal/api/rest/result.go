package rest

import (
	"encoding/binary"
	"math/rand/v2"
	"net/http"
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
	id        [16]byte
	buf       []byte // Unsent text. It always ends between rows, even after a panic in the middle of one.
	anyRow    bool
	streaming bool // The status line has gone.
}

var results = sync.Pool{New: func() any { return new(result) }}

func newResult(w http.ResponseWriter) *result {
	r := results.Get().(*result)
	r.w = w
	// An id is unique, not secret, so the cheap generator will do. The masks make it a version 4 UUID.
	binary.BigEndian.PutUint64(r.id[:8], rand.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(r.id[8:], rand.Uint64()>>2|1<<63)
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
	b = append(b, `","collections":[`...)
	for _, name := range h.Collections { // Their names need no escapes.
		b = append(append(append(append(append(b, '"'), name.Workspace...), '.'), name.Name...), `",`...)
	}
	b = closeList(b, ']')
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
func (r *result) Row(fields []value.Member) error {
	b := r.buf
	if r.anyRow {
		b = append(b, ',')
	}
	b = append(b, '{')
	for i := range fields {
		b = append(value.AppendJSONString(b, fields[i].Key), ':')
		b = append(value.AppendJSON(b, fields[i].Value), ',')
	}
	r.buf, r.anyRow = closeList(b, '}'), true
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

// finish completes the reply to a query that ended with err.
func (r *result) finish(stats *db.Stats, err error) {
	b := r.buf
	if err == nil {
		b = append(b, `],"status":"COMPLETED"`...)
	} else {
		failure, id := describe(err), string(value.AppendUUID(nil, r.id))
		failure.QueryID = &id
		if !r.streaming {
			send(r.w, failure.code, failure.appendJSON(b[:0]))
			return
		}
		failure.StatusCode = failure.code
		b = append(failure.appendJSON(append(b, `],"status":"ERROR","query_errors":[`...)), ']')
	}
	if len(stats.Warnings) > 0 {
		b = appendStrings(append(b, `,"warnings":`...), stats.Warnings)
	}
	r.buf = append(appendStats(b, stats), '}')
	if r.streaming {
		_ = r.flush() // The client has gone, and there is nobody to tell.
	} else {
		send(r.w, http.StatusOK, r.buf)
	}
}

func appendStats(b []byte, s *db.Stats) []byte {
	for _, figure := range [...]struct {
		key string
		n   int64
	}{
		{`,"stats":{"elapsed_time_ms":`, (s.Plan + s.Execute).Milliseconds()},
		{`,"throttled_time_micros":0,"plan_time_micros":`, s.Plan.Microseconds()},
		{`,"execute_time_micros":`, s.Execute.Microseconds()},
		{`,"segments":`, s.Segments},
		{`,"segments_skipped":`, s.SegmentsSkipped},
		{`,"rows_scanned":`, s.RowsScanned},
		{`,"rows_saved":`, s.RowsSaved},
		{`,"rows_returned":`, s.Rows},
	} {
		b = strconv.AppendInt(append(b, figure.key...), figure.n, 10)
	}
	return append(appendStrings(append(b, `,"indexes":`...), s.Indexes), '}')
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
