package db

import (
	"cmp"
	"slices"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	handle((*run).manage)
	handle((*run).grant)
	handle((*run).rowPolicy)
	handle((*run).quota)
	handle((*run).createLambda)
	handle((*run).useLambda)
	handle((*run).byID)
}

// decode fills a struct from a statement's settings.
func (r *run) decode(with []syntax.Setting, into any) error {
	members, err := r.settings(with)
	if err != nil {
		return err
	}
	return Decode(value.NewObject(members), into)
}

// decodeFor decodes settings, and passes them to the method that REST calls too.
func decodeFor[Spec, Result any](r *run, with []syntax.Setting, method func(Spec) (Result, error)) (result Result, err error) {
	var spec Spec
	if err := r.decode(with, &spec); err != nil {
		return result, err
	}
	return method(spec)
}

func (r *run) manage(m *syntax.Manage) (err error) {
	s, ctx, owner := r.session, &r.ctx, cmp.Or(m.User, auth.Self)
	switch m.Words {
	case "CREATE USER":
		_, err = decodeFor(r, m.With, func(c UserChange) (User, error) { return s.CreateUser(ctx, m.Name, c) })
	case "ALTER USER":
		_, err = decodeFor(r, m.With, func(c UserChange) (User, error) { return s.UpdateUser(ctx, m.Name, c) })
	case "DROP USER":
		_, err = s.DeleteUser(ctx, m.Name)
	case "CREATE ROLE":
		_, err = decodeFor(r, m.With, func(c RoleChange) (auth.Role, error) { return s.CreateRole(ctx, m.Name, c) })
	case "ALTER ROLE":
		_, err = decodeFor(r, m.With, func(c RoleChange) (auth.Role, error) { return s.UpdateRole(ctx, m.Name, c) })
	case "DROP ROLE":
		_, err = s.DeleteRole(ctx, m.Name)
	case "CREATE API KEY":
		var key Key
		if key, err = decodeFor(r, m.With, func(c KeySpec) (Key, error) { return s.CreateAPIKey(ctx, owner, m.Name, c) }); err == nil {
			return replyWith(r, key)
		}
	case "ALTER API KEY":
		_, err = decodeFor(r, m.With, func(c KeyChange) (Key, error) { return s.UpdateAPIKey(ctx, owner, m.Name, c) })
	case "DROP API KEY":
		_, err = s.DeleteAPIKey(ctx, owner, m.Name)
	}
	if m.Verb() == "DROP" {
		return r.excuse(err, fault.NotFound, m.Excused)
	}
	return r.excuse(err, fault.Exists, m.Excused)
}

func orAll(name string) string {
	if name == "*" {
		return auth.All
	}
	return name
}

func (r *run) grant(g *syntax.Grant) (err error) {
	if g.To.Kind == "USER" {
		_, err = r.session.editUser(&r.ctx, g.To.Name, func(u *auth.User) error {
			if g.Words == "GRANT" {
				u.Roles = append(u.Roles, g.What...)
				return nil
			}
			for _, role := range g.What {
				if !slices.Contains(u.Roles, role) {
					return fault.New(fault.NotFound, "user %s does not have the role %.120q", u.Email, role)
				}
			}
			u.Roles = slices.DeleteFunc(u.Roles, func(role string) bool { return slices.Contains(g.What, role) })
			return nil
		})
		return err
	}
	_, err = r.session.editRole(&r.ctx, g.To.Name, func(role *auth.Role) error {
		for _, action := range g.What {
			if p := (auth.Privilege{Action: action, Resource: orAll(g.Resource)}); g.Words == "GRANT" {
				role.Privileges = append(role.Privileges, p)
			} else if err := role.Revoke(p); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

func (r *run) rowPolicy(s *syntax.RowPolicy) (err error) {
	p := auth.Policy{Workspace: orAll(cmp.Or(s.Workspace, r.workspace())), Collection: orAll(s.Collection), Filter: s.Filter.Text}
	edit := func(policies *[]auth.Policy) error {
		before := len(*policies)
		if s.Verb() == "CREATE" {
			*policies = append(*policies, p)
		} else {
			*policies = slices.DeleteFunc(*policies, func(q auth.Policy) bool { return q.Workspace == p.Workspace && q.Collection == p.Collection })
		}
		if len(*policies) == before {
			return fault.New(fault.NotFound, "%s has no row policy of its own on %s.%s", s.To.Name, p.Workspace, p.Collection)
		}
		return nil
	}
	if s.To.Kind == "ROLE" {
		_, err = r.session.editRole(&r.ctx, s.To.Name, func(role *auth.Role) error { return edit(&role.Policies) })
	} else {
		_, err = r.session.editKey(&r.ctx, cmp.Or(s.To.User, auth.Self), s.To.Name, func(k *auth.Key) error { return edit(&k.Policies) })
	}
	return err
}

func (r *run) quota(s *syntax.Quota) error {
	kinds := map[string]string{"KEY": auth.KeyQuota, "ROLE": auth.RoleQuota, "WORKSPACE": auth.WorkspaceQuota}
	members, err := r.settings(s.With)
	if err != nil {
		return err
	}
	for i := range members {
		if members[i].Value.IsNull() {
			members[i].Value = value.NewInt(0)
		}
	}
	return r.session.SetQuota(&r.ctx, auth.Subject{Kind: kinds[s.On.Kind], Name: s.On.Name}, cmp.Or(s.On.User, auth.Self), func(q *auth.Quota) error {
		if s.Verb() == "DROP" {
			*q = auth.Quota{}
		}
		return Decode(value.NewObject(members), q)
	})
}

func parametersOf(members []value.Member) []Parameter {
	return mapped(members, func(m value.Member) Parameter { return Parameter{Name: m.Key, Value: m.Value} })
}

func (r *run) createLambda(s *syntax.CreateLambda) error {
	members, err := r.settings(s.With)
	if err != nil {
		return err
	}
	var given struct {
		Description string         `json:"description"`
		Public      bool           `json:"is_public"`
		Defaults    map[string]any `json:"default_parameters"` // Only checked here, since JSON drops types.
	}
	settings := value.NewObject(members)
	if err := Decode(settings, &given); err != nil {
		return err
	}
	spec := LambdaSpec{SQL: s.Body.Text, Description: given.Description, Public: given.Public}
	if given.Defaults != nil {
		spec.Defaults = parametersOf(settings.Field("default_parameters").Members())
	}
	v, err := r.session.SaveLambda(&r.ctx, r.nameOf(s.Lambda), spec, SaveMode{Create: true, Update: s.Replace})
	if err != nil {
		return r.excuse(err, fault.Exists, s.IfNotExists)
	}
	return replyWith(r, r.session.lambdaRow(v, []string{LatestTag}))
}

func (r *run) useLambda(u *syntax.UseLambda) (err error) {
	s, ctx, sel := r.session, &r.ctx, Selector{r.nameOf(u.Lambda), u.Version, u.TagName}
	switch verb := u.Verb(); {
	case verb == "EXECUTE":
		return r.executeLambda(sel, u.With)
	case verb == "CREATE":
		made, err := decodeFor(r, u.With, func(spec ScheduleSpec) (Schedule, error) { return s.CreateSchedule(ctx, sel, spec) })
		if err != nil {
			return err
		}
		return replyWith(r, made)
	case sel.Tag != "":
		_, err = s.TagLambda(ctx, sel)
	case sel.Version != "":
		_, err = s.DeleteLambdaVersion(ctx, sel)
	default:
		_, err = s.DeleteLambda(ctx, sel.Name)
	}
	return r.excuse(err, fault.NotFound, u.IfExists)
}

// executeLambda turns the run into one of the lambda's statement.
func (r *run) executeLambda(sel Selector, with []syntax.Setting) error {
	members, err := r.settings(with)
	if err != nil {
		return err
	}
	for i := range members {
		members[i].Key = with[i].Name.Text // The names of parameters keep their case.
	}
	session, err := r.session.OpenLambda(sel, parametersOf(members), &r.query)
	if err != nil {
		return err
	}
	r.release()
	r.session, r.resolver.session, r.query.Workspace = session, session, ""
	return r.dispatch()
}

func (r *run) byID(s *syntax.ByID) error {
	given, err := r.evaluate(s.ID)
	if err != nil {
		return err
	}
	id := given[0]
	if id.Kind() != value.String {
		return r.errorAt(s.Pos, fault.Query, "%s needs an id, as a string", s.Words)
	}
	switch s.Verb() {
	case "CANCEL":
		if id.Text() == r.query.ID.String() {
			return errCancelled
		}
		_, err = r.session.CancelQuery(id.Text())
	case "DROP":
		_, err = r.session.DeleteSchedule(&r.ctx, "", id.Text())
	default:
		_, err = decodeFor(r, s.With, func(c ScheduleChange) (Schedule, error) { return r.session.UpdateSchedule(&r.ctx, "", id.Text(), c) })
	}
	return err
}
