package rest

import (
	"bytes"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

func addDocuments(c call) error {
	array, err := c.readDocuments()
	if err != nil {
		return err
	}
	written, err := c.session.AddDocuments(c.r.Context(), c.collection(), array)
	if err != nil {
		return err
	}
	c.replyWritten("ADDED", written)
	return nil
}

func deleteDocuments(c call) error {
	array, err := c.readDocuments()
	if err != nil {
		return err
	}
	docs, err := value.ParseJSON(array)
	if err != nil {
		return fault.New(fault.Invalid, `in "data": %v`, err)
	}
	written := db.Written{Documents: make([]db.Status, len(docs.Elems()))}
	var ids []string
	for i, doc := range docs.Elems() {
		s := &written.Documents[i]
		if s.ID, s.Err = db.DocumentID(doc); s.Err == nil {
			ids = append(ids, s.ID)
		}
	}
	if written.Offset, err = c.session.DeleteDocuments(c.r.Context(), c.collection(), ids); err != nil {
		return err
	}
	c.replyWritten("DELETED", written)
	return nil
}

// readDocuments returns the array of documents in the body of a write.
func (c call) readDocuments() ([]byte, error) {
	if header(c.r, "Idempotency-Key") != "" {
		return nil, errIdempotency
	}
	body, err := c.readBody()
	if err != nil {
		return nil, err
	}
	return dataArray(body)
}

var errIdempotency = fault.New(fault.Unsupported,
	"Idempotency-Key is not supported yet; give each document an _id, which makes a retry harmless")

// dataArray returns the text of the array in {"data": [...]}. What is wrong only within one document is left for
// that document's status.
func dataArray(body []byte) (array []byte, err error) {
	wrongShape := func() error {
		return fault.New(fault.Invalid, `the request must be {"data": [...]}, with an object for each document`)
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	token, err := in.ReadToken()
	if err != nil {
		return nil, value.JSONError(err)
	}
	if token.Kind() != '{' {
		return nil, wrongShape()
	}
	for {
		if token, err = in.ReadToken(); err != nil {
			return nil, value.JSONError(err)
		}
		if token.Kind() == '}' {
			break
		}
		if token.String() != "data" || array != nil {
			return nil, wrongShape()
		}
		raw, err := in.ReadValue()
		if err != nil {
			return nil, value.JSONError(err)
		}
		end := int(in.InputOffset())
		array = body[end-len(raw) : end]
	}
	if array == nil || array[0] != '[' || len(bytes.TrimLeft(body[in.InputOffset():], " \t\r\n")) > 0 {
		return nil, wrongShape()
	}
	return array, nil
}

// replyWritten replies with a status for each document: done, or ERROR.
func (c call) replyWritten(done string, written db.Written) {
	collection := c.collection().Name
	b := append(make([]byte, 0, 64+128*len(written.Documents)), `{"data":[`...)
	for i, doc := range written.Documents {
		if i > 0 {
			b = append(b, ',')
		}
		b = value.AppendJSONString(append(b, `{"_collection":`...), collection)
		if doc.Err != nil && doc.ID == "" {
			b = append(b, `,"_id":null`...)
		} else {
			b = value.AppendJSONString(append(b, `,"_id":`...), doc.ID)
		}
		if doc.Err != nil {
			failure := describe(doc.Err)
			b = failure.appendJSON(append(b, `,"status":"ERROR","error":`...))
		} else {
			b = append(append(append(b, `,"status":"`...), done...), `","error":null`...)
		}
		b = append(b, `,"patch_id":null}`...)
	}
	b = strconv.AppendUint(append(b, `],"last_offset":"`...), written.Offset, 10)
	send(c.w, http.StatusOK, append(b, `"}`...))
}

// LoadReply is the body of the reply to a load.
type LoadReply struct {
	Data struct {
		Loaded  int64         `json:"loaded"`
		Refused int64         `json:"refused"`
		Errors  []RecordError `json:"errors"` // The first refusals.
	} `json:"data"`
	LastOffset uint64 `json:"last_offset,string"`
}

// RecordError says why a load refused a record.
type RecordError struct {
	Line    int64  `json:"line"`
	Message string `json:"message"`
}

func load(c call) error {
	if header(c.r, "Idempotency-Key") != "" {
		return errIdempotency
	}
	body, err := c.decoded(c.r.Body)
	if err != nil {
		return err
	}
	report, err := c.session.Load(c.r.Context(), c.collection(), body)
	if err != nil {
		return err
	}
	reply := LoadReply{LastOffset: report.Offset}
	reply.Data.Loaded, reply.Data.Refused = report.Loaded, report.Refused
	reply.Data.Errors = make([]RecordError, len(report.Errors))
	for i, e := range report.Errors {
		reply.Data.Errors[i] = RecordError{Line: e.Line, Message: e.Message}
	}
	return c.reply(reply)
}
