// Package catalog records which workspaces, collections, views and aliases exist. The last three share one name
// space in each workspace.
//
// A collection's files are named by its id, which is never reused, so a recreated name cannot meet old files.
// Dropping a collection frees its name and lists its id as dropped, in one transaction; the id stays listed until the
// files are known to be gone. A [Catalog] is safe for concurrent use.
//
// The keys, each with a JSON value:
//
//	workspace/NAME
//	collection/WORKSPACE/NAME
//	view/WORKSPACE/NAME     Aliases too.
//	dropped/ID
//	integration/NAME
//	retired/ID              A deleted source.
package catalog

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// DefaultWorkspace always exists.
const DefaultWorkspace = "commons"

// The prefixes of the keys that the nodes of a cluster follow.
const (
	CollectionPrefix  = "collection/"
	ViewPrefix        = "view/"
	DroppedPrefix     = "dropped/"
	IntegrationPrefix = "integration/"
)

const (
	workspacePrefix = "workspace/"
	maxDescription  = 4096
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$`)

// Object is what everything in the catalog has. A workspace has no more.
type Object struct {
	ID          string    `json:"id"` // Set on creation.
	Name        string    `json:"name"`
	Description string    `json:"description"`
	CreatedBy   string    `json:"created_by"`
	CreatedAt   time.Time `json:"created_at"` // Set on creation.
}

// Catalog is the set of objects in a meta store.
type Catalog struct{ store meta.Store }

// Open returns the catalog in a store, making the default workspace if it is new.
func Open(ctx context.Context, store meta.Store) (*Catalog, error) {
	c := &Catalog{store}
	_, err := c.CreateWorkspace(ctx, Object{Name: DefaultWorkspace, Description: "The default workspace."})
	if err != nil && fault.KindOf(err) != fault.Exists {
		return nil, err
	}
	return c, nil
}

// prepare checks what the user gave and sets the rest.
func (o *Object) prepare(kind string) error {
	o.ID, o.CreatedAt = uuid.NewString(), now()
	return o.Check(kind)
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// Check returns an error unless the name and description suit an object of some kind.
func (o *Object) Check(kind string) error {
	if !validName.MatchString(o.Name) {
		return fault.New(fault.Invalid, "%.120q is not a valid %s name: use up to 100 letters, digits, - and _, "+
			"starting with a letter or digit", o.Name, kind)
	}
	if len(o.Description) > maxDescription {
		return fault.New(fault.Invalid, "a description may have at most %d bytes", maxDescription)
	}
	return nil
}

// Name is the full name of a collection, view or alias.
type Name struct{ Workspace, Name string }

func (n Name) String() string { return n.Workspace + "." + n.Name }

func (n Name) key(prefix string) string { return prefix + n.Workspace + "/" + n.Name }

// NameIn returns the name in the key of a collection or view.
func NameIn(key string) Name {
	_, full, _ := strings.Cut(key, "/")
	workspace, name, _ := strings.Cut(full, "/")
	return Name{workspace, name}
}

// Missing returns the error for an object that does not exist.
func Missing(kind string, name Name) error {
	return fault.New(fault.NotFound, "%s %.220q does not exist", kind, name.String())
}

// claim checks that a name is free, in a workspace that exists.
func claim(tx meta.Tx, name Name) error {
	if _, err := getWorkspace(tx, name.Workspace); err != nil {
		return err
	}
	switch data, err := tx.Get(name.key(CollectionPrefix)); {
	case err != nil:
		return err
	case data != nil:
		return fault.New(fault.Exists, "collection %s already exists", name)
	}
	v, err := get[*View](tx, name.key(ViewPrefix), nil)
	if v != nil {
		return fault.New(fault.Exists, "%s %s already exists", v.Kind(), name)
	}
	return err
}

func put(tx meta.Tx, key string, object any) error { return meta.Put(tx, key, object) }

// get returns the object under a key, or the error missing.
func get[T any](r meta.Reader, key string, missing error) (object T, err error) {
	data, err := r.Get(key)
	if err != nil {
		return object, err
	}
	if data == nil {
		return object, missing
	}
	return meta.Decode[T](meta.Pair{Key: key, Value: data})
}

func list[T any](ctx context.Context, store meta.Store, prefix string) (objects []T, err error) {
	err = store.View(ctx, func(r meta.Reader) error {
		pairs, err := r.List(prefix)
		objects = make([]T, len(pairs))
		for i := 0; i < len(pairs) && err == nil; i++ {
			objects[i], err = meta.Decode[T](pairs[i])
		}
		return err
	})
	return objects, err
}
