package db

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/syntax"
)

// maxAliased is how many collections an alias may stand for.
const maxAliased = 100

// View describes a view or an alias.
type View = catalog.View

// ViewKind tells views from aliases.
type ViewKind struct {
	name           string
	create, delete auth.Action
}

// The kinds of [View].
var (
	Views   = ViewKind{"view", auth.CreateView, auth.DeleteView}
	Aliases = ViewKind{"alias", auth.CreateAlias, auth.DeleteAlias}
)

// Saving says what to do about an object that has the name already. The zero value makes that an error.
type Saving = syntax.Saving

// view is a listed view or alias. It is replaced, never changed, so a query sees all of one or all of the next.
type view struct {
	View
	serial  uint64
	columns []plan.Column
	maker   *auth.Principal
}

// target returns the collection of an alias that has just one.
func (v *view) target() (Name, bool) {
	if !v.Alias || len(v.Uses) != 1 {
		return Name{}, false
	}
	return Name(v.Uses[0]), true
}

func (d *DB) publishView(entry View) {
	v := &view{View: entry, serial: d.opened.Add(1), maker: d.keys.Principal(entry.Maker)}
	for _, name := range entry.Columns {
		v.columns = append(v.columns, plan.Column{Name: name})
	}
	d.relist(func() { d.views[Name(entry.FullName())] = v })
}

// SaveView makes or replaces a view, of which v gives the name, description, SQL, and perhaps columns and SearchIn.
// Whoever reads the view does so with the privileges that this session has then, and the row policies of both.
func (s *Session) SaveView(ctx context.Context, v View, how Saving) (View, error) {
	return s.saveView(ctx, Views, v, how, func(r *run, v *View) error {
		r.query.SQL, r.query.Workspace = v.SQL, v.SearchIn
		script, err := syntax.Parse(v.SQL)
		if err != nil {
			return err
		}
		query, ok := script.Statement.(*syntax.Query)
		if !ok || len(script.Params) > 0 {
			return fault.New(fault.Query, "a view must be a query without parameters")
		}
		p, err := r.prepare(query)
		if err != nil {
			return err
		}
		if n := len(v.Columns); n > len(p.Outputs) || slices.ContainsFunc(p.Outputs[:n], isSpread) {
			return fault.New(fault.Query, "the query does not have %d columns in a fixed order to give these names to", n)
		}
		for i, name := range p.Collections {
			if p.Direct(i) && !slices.Contains(v.Uses, catalog.Name(name)) {
				v.Uses = append(v.Uses, catalog.Name(name))
			}
		}
		return s.db.refuseCycle(v)
	})
}

func isSpread(o plan.Output) bool { return o.Spread }

// SaveAlias makes or repoints an alias, of which v gives the name, description and collections (Uses). Each query
// reads either the old collections or the new ones.
func (s *Session) SaveAlias(ctx context.Context, v View, how Saving) (View, error) {
	return s.saveView(ctx, Aliases, v, how, func(r *run, v *View) error {
		if len(v.Uses) == 0 || len(v.Uses) > maxAliased {
			return fault.New(fault.Invalid, "an alias needs from 1 to %d collections", maxAliased)
		}
		selects := make([]string, len(v.Uses))
		for i, name := range v.Uses {
			switch p, err := r.resolver.pin(Name(name)); {
			case err != nil:
				return err
			case p.collection == nil || p.maker != nil:
				return fault.New(fault.Invalid, "an alias stands for collections, and %s is not one", name)
			case slices.Contains(v.Uses[:i], name):
				return fault.New(fault.Invalid, "collection %s is named twice", name)
			}
			selects[i] = "SELECT * FROM " + spellName(name)
		}
		v.SQL = strings.Join(selects, " UNION ALL ")
		if len(selects) == 1 {
			return nil
		}
		_, _, err := s.db.planner.Plan(&r.resolver, plan.Request{SQL: v.SQL, Scope: s.Scope()})
		return err
	})
}

func spellName(name catalog.Name) string {
	return syntax.QuoteName(name.Workspace) + "." + syntax.QuoteName(name.Name)
}

// saveView stores a view once complete has checked it. Nothing that it uses can be deleted in between.
func (s *Session) saveView(ctx context.Context, kind ViewKind, v View, how Saving, complete func(*run, *View) error) (_ View, err error) {
	defer s.audit(&err, "save view or alias", v.FullName())
	if err := s.allow(kind.create, v.Workspace); err != nil {
		return View{}, err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	var old *View
	switch found, err := d.view(kind, Name(v.FullName())); {
	case err == nil && how.Replace:
		old, v.Description = &found, cmp.Or(v.Description, found.Description)
	case err != nil && how.MustExist:
		return View{}, err
	}
	v.Alias, v.CreatedBy, v.Maker = kind == Aliases, s.user, s.Maker()
	v.SearchIn = cmp.Or(v.SearchIn, DefaultWorkspace)
	if err := s.aside(ctx, func(r *run) error { return complete(r, &v) }); err != nil {
		return View{}, err
	}
	v, err = d.catalog.SaveView(ctx, v, old)
	if err != nil {
		return View{}, err
	}
	d.publishView(v)
	return v, nil
}

// refuseCycle checks that v does not lead back to its own name. The caller holds d.ddl.
func (d *DB) refuseCycle(v *View) error {
	seen := map[catalog.Name]bool{}
	var pathFrom func(from *View) []string
	pathFrom = func(from *View) []string {
		for _, name := range from.Uses {
			if name == v.FullName() {
				return []string{name.String()}
			}
			if next := d.views[Name(name)]; next != nil && !seen[name] {
				seen[name] = true
				if path := pathFrom(&next.View); path != nil {
					return append([]string{name.String()}, path...)
				}
			}
		}
		return nil
	}
	if path := pathFrom(v); path != nil {
		return fault.New(fault.Invalid, "view %s cannot use itself: it would use %s", v.FullName(), strings.Join(path, ", which uses "))
	}
	return nil
}

func (d *DB) view(kind ViewKind, name Name) (View, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	switch v := d.views[name]; {
	case v != nil && v.Kind() == kind.name:
		return v.View, nil
	case v != nil:
		return View{}, wrongKind(name, v.Kind(), kind.name)
	case d.collections[name] != nil:
		return View{}, wrongKind(name, "collection", kind.name)
	}
	return View{}, catalog.Missing(kind.name, catalog.Name(name))
}

func wrongKind(name Name, is, wanted string) error {
	return fault.New(fault.NotFound, "there is no %s %s: that is the name of %s", wanted, name,
		strings.Replace("a "+is, "a a", "an a", 1))
}

// View describes one view or alias.
func (s *Session) View(kind ViewKind, name Name) (View, error) {
	if err := s.allow(auth.ListResources, name.Workspace); err != nil {
		return View{}, err
	}
	return s.db.view(kind, name)
}

// Views describes the views or aliases of a workspace, or of all workspaces for "", in order of name.
func (s *Session) Views(ctx context.Context, kind ViewKind, workspace string) ([]View, error) {
	if err := s.allowListing(ctx, workspace); err != nil {
		return nil, err
	}
	return s.db.viewsWhere(func(v *View) bool {
		return v.Kind() == kind.name && (workspace == "" || v.Workspace == workspace) && s.may(auth.ListResources, v.Workspace)
	}), nil
}

func (d *DB) viewsWhere(wanted func(*View) bool) (all []View) {
	d.mu.RLock()
	for _, v := range d.views {
		if wanted(&v.View) {
			all = append(all, v.View)
		}
	}
	d.mu.RUnlock()
	slices.SortFunc(all, func(a, b View) int { return compareNames(a.FullName(), b.FullName()) })
	return all
}

func compareNames(a, b catalog.Name) int {
	return cmp.Or(cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.Name, b.Name))
}

// DeleteView deletes a view or alias that nothing uses, and returns what it was.
func (s *Session) DeleteView(ctx context.Context, kind ViewKind, name Name) (_ View, err error) {
	defer s.audit(&err, "delete view or alias", name)
	if err := s.allow(kind.delete, name.Workspace); err != nil {
		return View{}, err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	v, err := d.view(kind, name)
	if err == nil {
		err = d.refuseIfUsed(kind.name, name, "deleted")
	}
	if err == nil {
		err = d.catalog.DropView(ctx, v.FullName())
	}
	if err != nil {
		return View{}, err
	}
	d.relist(func() { delete(d.views, name) })
	return v, nil
}
