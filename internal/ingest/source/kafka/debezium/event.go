// Package debezium reads Debezium's change events, and the schemas of Kafka Connect that give their values types.
package debezium

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"slices"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// Update is the operation of an update without a key, which is refused unless something else gives it an _id.
const Update = shard.Update

// A Reader reads the messages of one topic. It is safe for concurrent use, and its zero value is ready.
type Reader struct {
	wrappers atomic.Pointer[[]wrapper] // The latest.
	untyped  atomic.Bool
}

// Warning says what the user should know of the events so far, if anything.
func (r *Reader) Warning() string {
	if !r.untyped.Load() {
		return ""
	}
	return "Debezium's events come without schemas, so decimals (whose scale is unknown), dates and times are stored as they are sent; " +
		"set schemas.enable=true on the converters, or use a schema registry"
}

// MayBeWrapped is a quick test that JSON passes if it is an event, or is in Connect's wrapper. Neither has a foreign field,
// so the first name settles it for most messages.
func MayBeWrapped(json []byte) bool {
	_, rest, _ := bytes.Cut(json, []byte(`"`))
	first, _, _ := bytes.Cut(rest, []byte(`"`))
	name := value.Borrow(first)
	return name == "schema" || name == "payload" || slices.Contains(envelopeFields, name) && bytes.Contains(json, []byte(`"op"`))
}

var envelopeFields = []string{"after", "before", "message", "op", "source", "transaction", "ts_ms", "ts_ns", "ts_us", "updateDescription"}

// IsEvent reports whether a message is a change event: it has a known operation, what that needs, and no foreign field.
func IsEvent(v value.Value) bool {
	op := v.Field("op")
	if op.Kind() != value.String || slices.ContainsFunc(v.Members(), func(m value.Member) bool { return !slices.Contains(envelopeFields, m.Key) }) {
		return false
	}
	has := func(name string) bool { return v.Field(name).Kind() != value.Undefined }
	switch op.Text() {
	case "c", "r", "u":
		return has("after")
	case "d":
		return has("before") || has("source")
	case "t", "m":
		return has("source")
	}
	return false
}

// An Event is what a change event comes to.
type Event struct {
	source.Record
	Truncates, Ignored bool
	Half               *Half
}

// A Half is the delete or the create that a change of key is sent as.
type Half struct {
	Keys    [2]string // The old and the new, which are the same in both halves.
	Creates bool
}

// Read reads an event.
func (r *Reader) Read(key, event Datum, header func(name string) []byte) (e Event, err error) {
	op := event.Value.Field("op").Text()
	if e.Truncates, e.Ignored = op == "t", op == "m"; e.Truncates || e.Ignored {
		return e, nil
	}
	if event.Shape == nil && !r.untyped.Load() {
		r.untyped.Store(true)
	}
	if !key.Value.IsNull() {
		if e.ID, err = ID(key); err != nil {
			return e, err
		}
		e.Half = r.half(key, op != "d", header)
	}
	if op == "d" {
		e.Op = source.Delete
		if e.Doc, err = key.Typed(); e.Doc.Kind() != value.Object { // Columns beside the key may be blanks.
			e.Doc, _, err = row(event.field("before"))
		}
		if e.Doc.Kind() != value.Object {
			e.Doc = value.NewSortedObject(nil)
		}
		if e.ID != "" {
			e.Doc = patch.With(e.Doc, document.ID, value.NewString(e.ID))
		}
		return e, err
	}
	var partial bool
	switch e.Doc, partial, err = row(event.field("after")); {
	case e.Doc.Kind() != value.Object && err == nil:
		err = fault.New(fault.Invalid, "the event's \"after\" must be a row, not the %s %s", e.Doc.Kind(), e.Doc.Brief())
	case op == "u" && key.Value.IsNull():
		e.Op = Update
	case partial:
		e.Op = source.Merge
	default:
		e.Op = source.Replace
	}
	return e, err
}

// half returns nil unless an event is half of a change of key. Headers have no schema, so keys are compared without.
func (r *Reader) half(key Datum, creates bool, header func(string) []byte) *Half {
	name := "__debezium.newkey"
	if creates {
		name = "__debezium.oldkey"
	}
	text := header(name)
	if text == nil {
		return nil
	}
	other, err := r.ParseJSON(text)
	if err != nil {
		return nil
	}
	h := &Half{Keys: [2]string{id(key.Value), id(other.Value)}, Creates: creates}
	if creates {
		slices.Reverse(h.Keys[:])
	}
	return h
}

// ID returns the _id for a message's key.
func ID(key Datum) (string, error) {
	typed, err := key.Typed()
	if err != nil {
		return "", err
	} else if text := id(typed); text != "" {
		return text, nil
	}
	return "", fault.New(fault.Invalid, "the message has no key to make its %s of", document.ID)
}

func id(key value.Value) string {
	if key.IsNull() {
		return ""
	} else if key.Kind() != value.Object {
		return document.Key(key)
	}
	parts := make([]value.Value, 0, 4)
	for _, m := range key.Members() {
		parts = append(parts, m.Value)
	}
	if len(parts) == 0 {
		return ""
	}
	return document.Key(parts...)
}

// Tombstone returns the delete that a message without a value stands for.
func Tombstone(key Datum) (r source.Record, err error) {
	if r.ID, err = ID(key); err == nil && key.Value.Kind() == value.Object {
		r.Doc, err = key.Typed()
	}
	r.Op = source.Delete
	return r, err
}

// row gives a row its types, and leaves out the columns whose values were not sent.
func row(d Datum) (_ value.Value, partial bool, err error) {
	if d.Value.Kind() == value.Object {
		unsent := func(m value.Member) bool { return isPlaceholder(m.Value) }
		if partial = slices.ContainsFunc(d.Value.Members(), unsent); partial {
			d.Value = value.NewSortedObject(slices.DeleteFunc(slices.Clone(d.Value.Members()), unsent))
		}
	}
	typed, err := d.Typed()
	return typed, partial, err
}

// placeholder stands for a large value that an update left alone, and that the database therefore did not log.
const placeholder = "__debezium_unavailable_value"

var (
	encodedPlaceholder = base64.StdEncoding.EncodeToString([]byte(placeholder))
	// Java's UUID.nameUUIDFromBytes.
	uuidPlaceholder = func() string {
		sum := md5.Sum([]byte(placeholder))
		sum[6], sum[8] = sum[6]&0x0f|0x30, sum[8]&0x3f|0x80
		return string(value.AppendUUID(nil, sum))
	}()
	hstorePlaceholder = `{"` + placeholder + `":"` + placeholder + `"}`
)

// isPlaceholder knows the placeholder as each type of column spells it.
func isPlaceholder(v value.Value) bool {
	switch v.Kind() {
	case value.String, value.Bytes:
		return v.Text() == placeholder || v.Text() == encodedPlaceholder || v.Text() == hstorePlaceholder
	case value.Object:
		return len(v.Members()) == 1 && v.Members()[0].Key == placeholder
	case value.Array:
		elems := v.Elems()
		if len(elems) == 1 && elems[0].Kind().IsText() {
			return isPlaceholder(elems[0]) || elems[0].Text() == uuidPlaceholder
		}
		return slices.EqualFunc(elems, []byte(placeholder), func(e value.Value, b byte) bool {
			n, ok := e.ExactInt()
			return ok && n == int64(b)
		})
	}
	return false
}
