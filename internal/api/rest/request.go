package rest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// maxBody limits every request but a load, both as sent and after decompression.
const maxBody = 10 << 20

var errTooLarge = fault.New(fault.TooLarge, "a request body may have at most %d MiB; send more documents "+
	"in several requests, or to the collection's /load", maxBody>>20)

// header returns the first value of a header whose name is in canonical form.
func header(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// collection returns the collection that the path names.
func (c call) collection() db.Name {
	return db.Name{Workspace: c.r.PathValue("ws"), Name: c.r.PathValue("collection")}
}

// decoded undoes the request's Content-Encoding on body.
func (c call) decoded(body io.Reader) (io.Reader, error) {
	switch encoding := strings.ToLower(header(c.r, "Content-Encoding")); encoding {
	case "", "identity":
		return blameClient{body}, nil
	case "gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, readError(err)
		}
		return blameClient{unzipped}, nil
	default:
		return nil, &statusError{
			status{http.StatusUnsupportedMediaType, "UNSUPPORTEDMEDIATYPE"},
			"the only Content-Encoding supported is gzip",
		}
	}
}

// blameClient marks a failure to read a body as the sender's, and keeps a truncated body from passing for a whole one.
type blameClient struct{ io.Reader }

func (b blameClient) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = readError(err)
	}
	return n, err
}

func readError(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errTooLarge
	}
	return fault.New(fault.Invalid, "the request body could not be read: %v", err)
}

// readBody returns the whole body, in memory of its own.
func (c call) readBody() ([]byte, error) {
	size := c.r.ContentLength
	if size > maxBody {
		return nil, errTooLarge
	}
	if size >= 0 && header(c.r, "Content-Encoding") == "" {
		data := make([]byte, size)
		if _, err := io.ReadFull(c.r.Body, data); err != nil {
			return nil, readError(err)
		}
		return data, nil
	}
	body, err := c.decoded(http.MaxBytesReader(c.w, c.r.Body, maxBody))
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	if _, err := data.ReadFrom(io.LimitReader(body, maxBody+1)); err != nil {
		return nil, err
	}
	if data.Len() > maxBody {
		return nil, errTooLarge
	}
	return data.Bytes(), nil
}

// shape lists the fields of an object in a request.
type shape struct {
	name    string
	known   []string          // Read by the handler, or without effect on any answer.
	unbuilt []string          // Rockset's fields that would change the meaning of the request.
	inner   map[string]*shape // The shapes of members, for the API description, where [fieldTypes] is not right.
}

// readObject returns the body, which must be a JSON object of the given shape.
func (c call) readObject(s *shape) (value.Value, error) {
	v, err := c.readJSON()
	if err != nil {
		return v, err
	}
	return v, s.check(v)
}

// decode fills a struct from the body. Members that the struct lacks must be null or, so that a client can send back
// an object as it got it, among those ignored.
func (c call) decode(into any, ignored ...string) error {
	v, err := c.readJSON()
	if err != nil {
		return err
	}
	return decodeBody(v, into, ignored...)
}

// decodeBody is decode for a body that has been read.
func decodeBody(v value.Value, into any, ignored ...string) error {
	if v.Kind() == value.Object {
		v = value.NewSortedObject(slices.DeleteFunc(v.Members(), func(m value.Member) bool {
			return m.Value.IsNull() || slices.Contains(ignored, m.Key)
		}))
	}
	return db.Decode(v, into)
}

// readJSON takes a missing body for {}.
func (c call) readJSON() (value.Value, error) {
	data, err := c.readBody()
	if err != nil || len(data) == 0 {
		return value.NewSortedObject(nil), err
	}
	v, err := value.ParseJSON(data)
	if err != nil {
		return v, fault.New(fault.Invalid, "%v", err)
	}
	return v, nil
}

// check refuses an object with fields that would not be honoured. Clients send unset fields as null, false or empty.
func (s *shape) check(v value.Value) error {
	if v.Kind() != value.Object {
		return fault.New(fault.Invalid, "%s must be a JSON object", s.name)
	}
	for _, m := range v.Members() {
		switch {
		case slices.Contains(s.known, m.Key) || isUnset(m.Value):
		case slices.Contains(s.unbuilt, m.Key):
			return fault.New(fault.Unsupported, "the field %q is not supported yet", m.Key)
		default:
			return fault.New(fault.Invalid, "%s has an unknown field, %.100q", s.name, m.Key)
		}
	}
	return nil
}

func isUnset(v value.Value) bool {
	switch v.Kind() {
	case value.Bool:
		return !v.Bool()
	case value.String:
		return v.Text() == ""
	case value.Array:
		return len(v.Elems()) == 0
	case value.Object:
		return len(v.Members()) == 0
	}
	return v.IsNull()
}

// fields reads the members of request objects, and remembers the first that is of the wrong type. An absent or null
// member gives the zero value.
type fields struct{ err error }

func (f *fields) fail(key, want string) {
	if f.err == nil {
		f.err = fault.New(fault.Invalid, "the field %q must be %s", key, want)
	}
}

func (f *fields) text(object value.Value, key string) string {
	v := object.Field(key)
	if v.Kind() == value.String {
		return v.Text()
	}
	if !v.IsNull() {
		f.fail(key, "a string")
	}
	return ""
}

func (f *fields) requiredText(object value.Value, key string) string {
	text := f.text(object, key)
	if text == "" {
		f.fail(key, "given, and not empty")
	}
	return text
}

func (f *fields) count(object value.Value, key string) int64 {
	v := object.Field(key)
	n, ok := v.ExactInt()
	if !v.IsNull() && (!ok || n < 0) {
		f.fail(key, "a whole number, not negative")
	}
	return n
}

func (f *fields) flag(object value.Value, key string) bool {
	v := object.Field(key)
	if v.Kind() != value.Bool && !v.IsNull() {
		f.fail(key, "true or false")
	}
	return v.Kind() == value.Bool && v.Bool()
}

func (f *fields) millis(object value.Value, key string) time.Duration {
	return time.Duration(min(f.count(object, key), db.MaxAsyncTimeout.Milliseconds())) * time.Millisecond
}

// object returns a member that, if it is there, has the given shape.
func (f *fields) object(object value.Value, key string, s *shape) value.Value {
	v := object.Field(key)
	if !v.IsNull() && f.err == nil {
		f.err = s.check(v)
	}
	return v
}

func (f *fields) array(object value.Value, key string) []value.Value {
	v := object.Field(key)
	if v.Kind() == value.Array {
		return v.Elems()
	}
	if !v.IsNull() {
		f.fail(key, "an array")
	}
	return nil
}
