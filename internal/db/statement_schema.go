package db

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
)

func init() {
	handle((*run).createWorkspace)
	handle((*run).createView)
	handle((*run).createAlias)
	handle((*run).drop)
}

// object returns the name and description that a statement gives to something new.
func (r *run) object(kind, name string, with []syntax.Setting) (catalog.Object, error) {
	given, err := r.settings(with)
	if err != nil {
		return catalog.Object{}, err
	}
	description, err := descriptionOf(kind, given)
	return catalog.Object{Name: name, Description: description}, err
}

func (r *run) createWorkspace(s *syntax.CreateWorkspace) error {
	o, err := r.object("workspace", s.Name.Text, s.With)
	if err == nil {
		_, err = r.session.CreateWorkspace(&r.ctx, o.Name, o.Description)
	}
	return r.excuse(err, fault.Exists, s.IfNotExists)
}

func (r *run) createView(s *syntax.CreateView) error {
	o, err := r.object("view", s.Name.Name, s.With)
	if err != nil {
		return err
	}
	v := View{Object: o, Workspace: r.nameOf(s.Name).Workspace, SQL: s.Query.Text, SearchIn: r.workspace()}
	if v.Columns, err = r.distinct(s.Columns); err != nil {
		return err
	}
	_, err = r.session.SaveView(&r.ctx, v, s.Saving)
	return r.excuse(r.within(s.Query.Pos, err), fault.Exists, s.IfNotExists)
}

// distinct returns the texts of names, none of which may repeat.
func (r *run) distinct(names []syntax.Name) (texts []string, err error) {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name.Text] {
			return nil, r.errorAt(name.Pos, fault.Query, "column %.100q is named twice", name.Text)
		}
		texts, seen[name.Text] = append(texts, name.Text), true
	}
	return texts, nil
}

func (r *run) createAlias(s *syntax.CreateAlias) error {
	o, err := r.object("alias", s.Name.Name, s.With)
	if err != nil {
		return err
	}
	v := View{Object: o, Workspace: r.nameOf(s.Name).Workspace}
	for _, t := range s.Targets {
		v.Uses = append(v.Uses, catalog.Name(r.nameOf(t)))
	}
	_, err = r.session.SaveAlias(&r.ctx, v, s.Saving)
	return r.excuse(err, fault.Exists, s.IfNotExists)
}

func (r *run) drop(s *syntax.Drop) error {
	// With several names, a mistake in a later one should not cost the data of an earlier one.
	if len(s.Names) > 1 && !s.IfExists {
		for _, t := range s.Names {
			if err := r.findToDrop(s.Kind, r.nameOf(t)); fault.KindOf(err) == fault.NotFound {
				return err
			}
		}
	}
	for _, t := range s.Names {
		name := r.nameOf(t)
		var err error
		if s.Cascade && r.findToDrop(s.Kind, name) == nil {
			err = r.dropDependents(s.Kind, name)
		}
		if err == nil {
			err = r.dropOne(s.Kind, name)
		}
		if err := r.excuse(err, fault.NotFound, s.IfExists); err != nil {
			return err
		}
	}
	return nil
}

var viewKinds = map[string]ViewKind{"VIEW": Views, "ALIAS": Aliases}

// findToDrop returns the error that keeps an object from being dropped, other than what depends on it.
func (r *run) findToDrop(kind string, name Name) error {
	s := r.session
	switch kind {
	case "WORKSPACE":
		if err := s.allow(auth.DeleteWorkspace, name.Name); err != nil {
			return err
		}
		if name.Name == DefaultWorkspace {
			return catalog.ErrBuiltIn
		}
		_, err := r.db.catalog.Workspace(&r.ctx, name.Name)
		return err
	case "TABLE":
		if err := s.allow(auth.DeleteCollection, name.Workspace); err != nil {
			return err
		}
		c, err := r.db.acquireAny(name)
		if err == nil {
			c.release()
		}
		return err
	}
	if err := s.allow(viewKinds[kind].delete, name.Workspace); err != nil {
		return err
	}
	_, err := r.db.view(viewKinds[kind], name)
	return err
}

func (r *run) dropOne(kind string, name Name) (err error) {
	switch kind {
	case "WORKSPACE":
		_, err = r.session.DeleteWorkspace(&r.ctx, name.Name)
	case "TABLE":
		_, err = r.session.DeleteCollection(&r.ctx, name)
	default:
		_, err = r.session.DeleteView(&r.ctx, viewKinds[kind], name)
	}
	return err
}

// doomed is an object that CASCADE drops.
type doomed struct {
	kind string
	name Name
}

// dropDependents drops the views and aliases that lead to an object, or all that is in a workspace. It starts only if
// each of them can go.
func (r *run) dropDependents(kind string, name Name) error {
	users := map[Name][]doomed{} // Under a workspace's bare name, what it holds.
	for _, v := range r.db.viewsWhere(func(*View) bool { return true }) {
		user := doomed{strings.ToUpper(v.Kind()), Name(v.FullName())}
		for _, used := range append(slices.Clone(v.Uses), catalog.Name{Name: v.Workspace}) {
			users[Name(used)] = append(users[Name(used)], user)
		}
	}
	if kind == "WORKSPACE" {
		name.Workspace = ""
		for _, c := range r.db.acquireAll(name.Name) {
			users[name] = append(users[name], doomed{"TABLE", c.name()})
			c.release()
		}
	}
	var order []doomed
	seen := map[Name]bool{}
	var visit func(o doomed)
	visit = func(o doomed) {
		if !seen[o.name] {
			seen[o.name] = true
			for _, user := range users[o.name] {
				visit(user)
			}
			order = append(order, o)
		}
	}
	visit(doomed{kind, name})
	for _, o := range order {
		if err := r.findToDrop(o.kind, o.name); err != nil {
			return err
		}
		if held := r.db.outsiders(o.name); len(held) > 0 {
			return fault.New(fault.Dependent, "CASCADE drops only collections, views and aliases; first delete %s", brieflyList(held))
		}
	}
	for _, o := range order[:len(order)-1] {
		if err := r.dropOne(o.kind, o.name); err != nil {
			return err
		}
		r.notice("also dropped " + strings.ToLower(o.kind) + " " + o.name.String())
	}
	return nil
}
