package rest

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// writeDocuments returns the handler of a write, whose documents get the status done unless they are refused.
func writeDocuments(opts db.WriteOptions, done string) func(call) error {
	return func(c call) error {
		body, err := c.readBody()
		if err != nil {
			return err
		}
		array := plainArray(body)
		if array == nil {
			if array, err = dataArray(body); err != nil {
				return err
			}
		}
		opts := opts
		opts.Key = header(c.r, idempotencyKey)
		written, err := c.session.Write(c.r.Context(), c.collection(), array, opts)
		if err == nil {
			c.replyWritten(done, written)
		} else if fault.KindOf(err) == fault.Invalid {
			_, inBody := dataArray(body) // It places the fault within the whole request.
			err = cmp.Or(inBody, err)
		}
		return err
	}
}

const (
	idempotencyKey = "Idempotency-Key"
	patched        = "PATCHED"
)

// plainArray returns what lies between {"data": and the last brace, if that has brackets at its ends. The write checks
// that it is one array, so the usual request is read only once.
func plainArray(body []byte) []byte {
	const spaces = " \t\r\n"
	for _, token := range [...]string{`{`, `"data"`, `:`} {
		var found bool
		if body, found = bytes.CutPrefix(bytes.TrimLeft(body, spaces), []byte(token)); !found {
			return nil
		}
	}
	body, closed := bytes.CutSuffix(bytes.Trim(body, spaces), []byte("}"))
	if body = bytes.TrimRight(body, spaces); !closed || len(body) < 2 || body[0] != '[' || body[len(body)-1] != ']' {
		return nil
	}
	return body
}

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
		if doc.Ignored {
			b = append(b, `,"ignored":true`...)
		}
		if done == patched && doc.Err == nil {
			b = append(value.AppendUUID(append(b, `,"patch_id":"`...), patchID(doc.ID, written.Offset, i)), `"}`...)
		} else {
			b = append(b, `,"patch_id":null}`...)
		}
	}
	if written.Replayed {
		c.w.Header().Set("Idempotent-Replayed", "true")
	}
	b = strconv.AppendUint(append(b, `],"last_offset":"`...), written.Offset, 10)
	send(c.w, http.StatusOK, append(b, `"}`...))
}

// patchID names a patch by its document and its place in the log, so that a repeated reply is the same. It is a
// version 8 UUID.
func patchID(document string, offset uint64, index int) [16]byte {
	id := xxh3.HashString128Seed(document, offset<<24+uint64(index)).Bytes()
	id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80
	return id
}

type fenceRequest struct {
	Offsets []string `json:"name"`
}

type fenceReply struct {
	Data struct {
		Fence  uint64 `json:"fence,string"`
		Passed bool   `json:"passed"`
	} `json:"data"`
	Offsets struct {
		Commit uint64 `json:"commit,string"`
	} `json:"offsets"`
}

func postFence(c call) error { return c.postFenceAt(c.offset) }

func (c call) offset() (uint64, error) { return c.session.Offset(c.collection()) }

func (c call) postFenceAt(offset func() (uint64, error)) error {
	body, err := c.readBody()
	if err != nil {
		return err
	}
	var request fenceRequest
	if err := json.Unmarshal(body, &request); err != nil {
		return fault.New(fault.Invalid, `the request must be {"name": [...]}, with the last_offset of each write as a string`)
	}
	return c.replyFence(request.Offsets, offset)
}

func getFence(c call) error { return c.replyFence(c.r.URL.Query()["fence"], c.offset) }

// replyFence says whether queries see the writes with these offsets, given the one that they read at.
func (c call) replyFence(offsets []string, commit func() (uint64, error)) (err error) {
	var reply fenceReply
	for _, text := range offsets {
		offset, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return fault.New(fault.Invalid, "%.40q is not the last_offset of a write", text)
		}
		reply.Data.Fence = max(reply.Data.Fence, offset)
	}
	if reply.Offsets.Commit, err = commit(); err != nil {
		return err
	}
	reply.Data.Passed = reply.Offsets.Commit >= reply.Data.Fence
	return c.reply(reply)
}
