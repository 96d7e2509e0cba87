package catalog

import (
	"context"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/meta"
)

// View is a named query. An alias is the view of all the documents of the collections that it uses.
type View struct {
	Object
	Workspace  string     `json:"workspace"`
	Alias      bool       `json:"alias,omitempty"`
	SQL        string     `json:"sql"`
	Columns    []string   `json:"columns,omitempty"` // New names for the first outputs.
	SearchIn   string     `json:"search_in"`         // The workspace of the names that SQL gives without one.
	Uses       []Name     `json:"uses"`              // What SQL names.
	Maker      auth.Maker `json:"maker"`             // Whose rights it is read with.
	ModifiedAt time.Time  `json:"modified_at"`
}

// FullName returns the view's workspace and name.
func (v *View) FullName() Name { return Name{v.Workspace, v.Name} }

// Kind returns "view" or "alias".
func (v *View) Kind() string {
	if v.Alias {
		return "alias"
	}
	return "view"
}

// SaveView records a view and returns it. It takes the place of old, or if that is nil, a free name.
func (c *Catalog) SaveView(ctx context.Context, v View, old *View) (View, error) {
	if err := v.prepare(v.Kind()); err != nil {
		return View{}, err
	}
	if v.ModifiedAt = v.CreatedAt; old != nil {
		v.ID, v.CreatedAt, v.CreatedBy = old.ID, old.CreatedAt, old.CreatedBy
	}
	return v, c.store.Update(ctx, func(tx meta.Tx) error {
		if old == nil {
			if err := claim(tx, v.FullName()); err != nil {
				return err
			}
		}
		return put(tx, v.FullName().key(ViewPrefix), v)
	})
}

// DropView removes a view or alias.
func (c *Catalog) DropView(ctx context.Context, name Name) error {
	return c.store.Update(ctx, func(tx meta.Tx) error { return tx.Delete(name.key(ViewPrefix)) })
}
