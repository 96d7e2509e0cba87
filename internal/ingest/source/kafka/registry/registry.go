// Package registry decodes the Avro, Protobuf and JSON messages whose schemas are in a Confluent schema registry.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/avrodoc"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/kafka/debezium"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	mostSchemas    = 4096 // That are kept.
	mostReferences = 256  // Of one schema, however deep.
	// A schema that was not found is asked for again after this long, since registries replicate.
	absence  = 5 * time.Second
	patience = 15 * time.Second
)

// ErrUnavailable is a failure of the registry, which says nothing against the message.
var ErrUnavailable = errors.New("the schema registry cannot be read; check url, key and secret in schema_registry_config")

// Config says where a registry is.
type Config struct {
	URL    string        `json:"url"`
	Key    string        `json:"key"`
	Secret source.Secret `json:"secret"`
}

// Validate refuses a URL that is not plain HTTP.
func (c *Config) Validate() error {
	if u, err := url.Parse(c.URL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return errors.New("schema_registry_config.url must be like https://host:port, with any user and password in key and secret")
	}
	return nil
}

// A Registry decodes messages. It is safe for concurrent use.
type Registry struct {
	client *sr.Client // Nil if there is none.

	mu      sync.RWMutex
	schemas map[schemaID]*schema
}

// A schemaID is one or the other.
type schemaID struct {
	number int
	guid   string
}

func (id schemaID) String() string {
	if id.guid != "" {
		return id.guid
	}
	return fmt.Sprint(id.number)
}

type schema struct {
	// decode is given apart what follows the id in a header, if that is where the id is.
	decode  func(header, data []byte) (value.Value, error)
	shape   *debezium.Shape
	err     error     // Why it cannot be used,
	expires time.Time // until then.
}

// New returns the registry for a valid configuration, which may be nil.
func New(c *Config, client *http.Client) *Registry {
	r := &Registry{schemas: map[schemaID]*schema{}}
	if c != nil {
		options := []sr.ClientOpt{sr.URLs(c.URL), sr.HTTPClient(client), sr.UserAgent("basalt")}
		if c.Key != "" {
			options = append(options, sr.BasicAuth(c.Key, string(c.Secret)))
		}
		r.client, _ = sr.NewClient(options...) // It fails only without a URL.
	}
	return r
}

// Check tries the registry.
func (r *Registry) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := r.client.Subjects(ctx); err != nil {
		return unavailable(err)
	}
	return nil
}

// unavailable quotes nothing of a reply but its status, since the address may not be a registry's.
func unavailable(err error) error {
	if reply, ok := errors.AsType[*sr.ResponseError](err); ok {
		return fmt.Errorf("%w: it answered %d %s", ErrUnavailable, reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Framed reports whether a message starts with a schema's id.
func Framed(data []byte) bool { return len(data) >= 5 && data[0] == 0 }

// Decode decodes a message whose schema's id is in a header, or if that is nil, at its start.
func (r *Registry) Decode(ctx context.Context, header, data []byte) (d debezium.Datum, err error) {
	var id schemaID
	if header != nil {
		id.number, id.guid, header, err = new(sr.ConfluentHeader).DecodeIDOrGUID(header)
	} else {
		id.number, data, err = new(sr.ConfluentHeader).DecodeID(data)
	}
	if err != nil {
		return d, fault.New(fault.Invalid, "the message's schema id is malformed")
	} else if r.client == nil {
		return d, fault.New(fault.Invalid, "the message has schema %s, but the integration has no schema_registry_config", id)
	}
	s, err := r.find(ctx, id)
	if err != nil {
		return d, err
	} else if s.err != nil {
		return d, fault.New(fault.Invalid, "schema %s: %v", id, s.err)
	}
	if d.Value, err = s.decode(header, data); err != nil {
		return d, fault.New(fault.Invalid, "the message does not fit schema %s: %v", id, err)
	}
	d.Shape = s.shape
	return d, nil
}

func (r *Registry) find(ctx context.Context, id schemaID) (*schema, error) {
	current := func(s *schema) bool { return s != nil && (s.err == nil || time.Now().Before(s.expires)) }
	r.mu.RLock()
	s := r.schemas[id]
	if r.mu.RUnlock(); current(s) {
		return s, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s = r.schemas[id]; current(s) {
		return s, nil
	}
	s, err := r.load(ctx, id)
	if errors.Is(err, ErrUnavailable) {
		return nil, err
	} else if err != nil {
		s = &schema{err: err, expires: time.Now().Add(absence)}
	}
	if len(r.schemas) == mostSchemas {
		clear(r.schemas)
	}
	r.schemas[id] = s
	return s, nil
}

// judge tells a registry that lacks a schema, which it says with a code of its own, from one that has failed.
func judge(err error) error {
	if reply, ok := errors.AsType[*sr.ResponseError](err); ok && reply.ErrorCode/100 == http.StatusNotFound {
		return errors.New("it, or one that it refers to, is not in the registry")
	}
	return unavailable(err)
}

func (r *Registry) load(ctx context.Context, id schemaID) (_ *schema, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var root sr.SubjectSchema
	if id.guid != "" {
		root, err = r.client.SchemaByGUID(ctx, id.guid)
	} else {
		root.Schema, err = r.client.SchemaByID(ctx, id.number)
	}
	if err != nil {
		return nil, judge(err)
	}
	refs := references{texts: map[string]string{}}
	if err := r.follow(ctx, root.References, &refs); err != nil {
		return nil, err
	}
	s, text := &schema{shape: &debezium.Shape{}}, root.Schema.Schema
	if root.Type == sr.TypeProtobuf {
		s.decode, err = compileProtobuf(ctx, text, refs.texts)
		return s, err
	}
	if parsed, err := value.ParseJSON([]byte(text)); err == nil { // Avro allows a bare name.
		s.shape = debezium.NewShape(parsed)
	}
	if root.Type == sr.TypeJSON {
		s.decode = func(_, data []byte) (value.Value, error) { return value.ParseJSON(data) }
		return s, nil
	}
	decoder, err := avrodoc.NewDecoder(text, refs.ordered...)
	s.decode = func(_, data []byte) (value.Value, error) { return decoder.Decode(data) }
	return s, err
}

// references are the schemas that one needs.
type references struct {
	texts   map[string]string // By the name that it uses.
	ordered []string          // Each after those that it needs itself.
}

func (r *Registry) follow(ctx context.Context, list []sr.SchemaReference, into *references) error {
	for _, ref := range list {
		if _, seen := into.texts[ref.Name]; seen {
			continue
		} else if len(into.texts) == mostReferences {
			return fmt.Errorf("it refers to more than %d others", mostReferences)
		}
		found, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), ref.Subject, ref.Version)
		if err != nil {
			return judge(err)
		}
		into.texts[ref.Name] = found.Schema.Schema
		if err := r.follow(ctx, found.References, into); err != nil {
			return err
		}
		into.ordered = append(into.ordered, found.Schema.Schema)
	}
	return nil
}
