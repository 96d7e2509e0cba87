package catalog

import (
	"context"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// ErrBuiltIn refuses to delete [DefaultWorkspace].
var ErrBuiltIn = fault.New(fault.Invalid, "workspace %s is built in and cannot be deleted", DefaultWorkspace)

// CreateWorkspace records a new workspace and returns it.
func (c *Catalog) CreateWorkspace(ctx context.Context, w Object) (Object, error) {
	if err := w.prepare("workspace"); err != nil {
		return Object{}, err
	}
	return w, c.store.Update(ctx, func(tx meta.Tx) error {
		switch old, err := tx.Get(workspacePrefix + w.Name); {
		case err != nil:
			return err
		case old != nil:
			return fault.New(fault.Exists, "workspace %s already exists", w.Name)
		}
		return put(tx, workspacePrefix+w.Name, w)
	})
}

// Workspace returns one workspace.
func (c *Catalog) Workspace(ctx context.Context, name string) (w Object, err error) {
	err = c.store.View(ctx, func(r meta.Reader) error {
		w, err = getWorkspace(r, name)
		return err
	})
	return w, err
}

// Workspaces returns every workspace, in order of name.
func (c *Catalog) Workspaces(ctx context.Context) ([]Object, error) {
	return list[Object](ctx, c.store, workspacePrefix)
}

// DeleteWorkspace removes an empty workspace and returns it.
func (c *Catalog) DeleteWorkspace(ctx context.Context, name string) (w Object, err error) {
	if name == DefaultWorkspace {
		return w, ErrBuiltIn
	}
	err = c.store.Update(ctx, func(tx meta.Tx) error {
		if w, err = getWorkspace(tx, name); err != nil {
			return err
		}
		for _, kind := range [][2]string{{CollectionPrefix, "collections"}, {ViewPrefix, "views and aliases"}} {
			prefix := Name{Workspace: name}.key(kind[0])
			held, err := tx.List(prefix)
			if err != nil {
				return err
			}
			if len(held) > 0 {
				return fault.New(fault.Dependent, "workspace %s is not empty: delete its %s first (%d, starting with %s)",
					name, kind[1], len(held), held[0].Key[len(prefix):])
			}
		}
		return tx.Delete(workspacePrefix + name)
	})
	return w, err
}

func getWorkspace(r meta.Reader, name string) (Object, error) {
	return get[Object](r, workspacePrefix+name, fault.New(fault.NotFound, "workspace %.120q does not exist", name))
}
