package auth

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// All stands for every resource, in a privilege or a policy.
const All = "*ALL*"

// The built-in roles.
const (
	AdminRole    = "admin"
	MemberRole   = "member"
	ReadOnlyRole = "read-only"
)

// Privilege allows an action, or a group of them, on a resource.
type Privilege struct {
	Action   string `json:"action"`
	Resource string `json:"resource_name,omitempty"` // Empty for a global action.
	Cluster  string `json:"cluster,omitempty"`       // Kept, without effect.
}

// Policy limits the rows of collections to those that meet a SQL condition.
type Policy struct {
	Workspace  string `json:"workspace,omitempty"`  // Or [All], the default.
	Collection string `json:"collection,omitempty"` // Or [All], the default.
	Filter     string `json:"filter"`
}

func (p Policy) inWorkspace(workspace string) bool {
	return p.Workspace == All || p.Workspace == workspace
}

// Role is a named set of privileges and row policies. A stored one is replaced, never changed.
type Role struct {
	Name        string      `json:"role_name"`
	Description string      `json:"description"`
	Privileges  []Privilege `json:"privileges"`
	Policies    []Policy    `json:"row_policies"`
	CreatedBy   string      `json:"created_by"`
	CreatedAt   time.Time   `json:"created_at"`

	grants map[string]Action // By resource; global actions are under All.
}

func builtIn(name, description string, actions Action) *Role {
	r := &Role{Name: name, Description: description, CreatedAt: time.Unix(0, 0).UTC(), Policies: []Policy{}}
	for _, action := range actions.names() {
		p := Privilege{Action: action}
		if actionNames[action]&globalActions == 0 {
			p.Resource = All
		}
		r.Privileges = append(r.Privileges, p)
	}
	r.compile()
	return r
}

var builtInRoles = map[string]*Role{
	AdminRole:  builtIn(AdminRole, "May do anything.", everything),
	MemberRole: builtIn(MemberRole, "May do anything but manage users, roles and quotas, or see others' queries.", everything&^oversight),
	ReadOnlyRole: builtIn(ReadOnlyRole, "May list objects, run queries and execute lambdas.", GetOrg|GetCurrentUser|
		ListWorkspaces|ListVI|ListIntegrations|QueryData|ListResources|ExecuteQueryLambda|QueryVI),
}

func (r *Role) compile() {
	r.grants = map[string]Action{}
	for _, p := range r.Privileges {
		actions := actionNames[p.Action]
		r.grants[All] |= actions & globalActions
		r.grants[p.Resource] |= actions &^ globalActions
	}
}

func (r *Role) on(resource string) Action {
	if len(r.grants) == 1 {
		return r.grants[All] &^ lostTo(r.Policies, resource)
	}
	return (r.grants[All] | r.grants[resource]) &^ lostTo(r.Policies, resource)
}

// lostTo returns the actions that policies take away in a workspace.
func lostTo(policies []Policy, workspace string) Action {
	for _, p := range policies {
		if p.inWorkspace(workspace) {
			return wholeCollection
		}
	}
	return 0
}

// tidy checks what a user gave, and puts it in its one spelling.
func (r *Role) tidy() (err error) {
	if len(r.Description) > maxText || len(r.Privileges) > maxPrivileges {
		return fault.New(fault.Invalid, "a role may have %d privileges and a description of %d bytes", maxPrivileges, maxText)
	}
	tidied := []Privilege{}
	for _, p := range r.Privileges {
		if p, err = p.tidy(); err != nil {
			return err
		}
		if !slices.ContainsFunc(tidied, p.same) {
			tidied = append(tidied, p)
		}
	}
	r.Privileges = tidied
	r.compile()
	r.Policies, err = tidyPolicies(r.Policies)
	return err
}

func (p Privilege) same(q Privilege) bool { return p.Action == q.Action && p.Resource == q.Resource }

func (p Privilege) tidy() (Privilege, error) {
	p.Action = strings.ToUpper(p.Action)
	actions, known := actionNames[p.Action]
	switch {
	case !known:
		return p, fault.New(fault.Invalid, "%.100q is not an action", p.Action)
	case actions&^globalActions == 0:
		if p.Resource != "" && p.Resource != All {
			return p, fault.New(fault.Invalid, "%s is global, and cannot be limited to %.100q", p.Action, p.Resource)
		}
		p.Resource = ""
	case p.Resource == "" || len(p.Resource) > maxText:
		return p, fault.New(fault.Invalid, "%s needs the name of a resource, or %s", p.Action, All)
	}
	return p, nil
}

// Revoke takes a privilege from r. It is an error if r would still allow any of it.
func (r *Role) Revoke(p Privilege) error {
	p, err := p.tidy()
	if err != nil {
		return err
	}
	actions := actionNames[p.Action]
	r.Privileges = slices.DeleteFunc(r.Privileges, func(q Privilege) bool {
		return actionNames[q.Action]&^actions == 0 && (p.Resource == All || p.Resource == q.Resource)
	})
	for _, q := range r.Privileges {
		if actionNames[q.Action]&actions != 0 && (q.Resource == All || p.Resource == All || p.Resource == q.Resource) {
			return fault.New(fault.Conflict, "role %s has that through the wider %s: revoke it, and grant what should stay",
				r.Name, strings.TrimSpace(q.Action+" "+q.Resource))
		}
	}
	return nil
}

// Roles lists the roles by name.
func (k *Keys) Roles() []Role {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return sorted(k.roles)
}

// Role returns one role.
func (k *Keys) Role(name string) (Role, error) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return find(k.roles, "role", name)
}

// CreateRole adds a role that allows no more than its maker may do.
func (k *Keys) CreateRole(ctx context.Context, by *Principal, r Role) (Role, error) {
	err := k.change(ctx, by, CreateRole, func(c *change) error {
		if err := CheckName("role", r.Name); err != nil {
			return err
		}
		if k.roles[r.Name] != nil {
			return fault.New(fault.Exists, "role %s already exists", r.Name)
		}
		r.CreatedBy, r.CreatedAt = by.maker.User, now()
		return c.putRole(&r)
	})
	return r, err
}

// UpdateRole changes a custom role by calling edit on a copy.
func (k *Keys) UpdateRole(ctx context.Context, by *Principal, name string, edit func(*Role) error) (r Role, err error) {
	err = k.change(ctx, by, UpdateRole, func(c *change) error {
		if r, err = c.customRole(name); err != nil {
			return err
		}
		r.Privileges, r.Policies = slices.Clone(r.Privileges), slices.Clone(r.Policies)
		if err := edit(&r); err != nil {
			return err
		}
		return c.putRole(&r)
	})
	return r, err
}

// DeleteRole deletes a custom role that no user or key has.
func (k *Keys) DeleteRole(ctx context.Context, by *Principal, name string) (r Role, err error) {
	err = k.change(ctx, by, DeleteRole, func(c *change) error {
		if r, err = c.customRole(name); err != nil {
			return err
		}
		var holders []string
		for _, u := range k.users {
			if slices.Contains(u.Roles, name) {
				holders = append(holders, "user "+u.Email)
			}
		}
		for _, key := range k.keys {
			if slices.Contains(key.Limits, name) {
				holders = append(holders, "key "+key.User+"/"+key.Name)
			}
		}
		if slices.Sort(holders); len(holders) > 0 {
			return fault.New(fault.Dependent, "role %s is held by %.1000s", name, strings.Join(holders, ", "))
		}
		c.dropQuota(Subject{RoleQuota, name})
		c.set(rolePrefix+name, nil, func() { delete(k.roles, name) })
		return nil
	})
	return r, err
}

// customRole returns a role that the caller may change.
func (c *change) customRole(name string) (Role, error) {
	if builtInRoles[name] != nil {
		return Role{}, fault.New(fault.Invalid, "role %s is built in, and cannot be changed", name)
	}
	r, err := find(c.roles, "role", name)
	if err != nil {
		return r, err
	}
	return r, c.rights.cover(&r)
}

func (c *change) putRole(r *Role) error {
	if err := r.tidy(); err != nil {
		return err
	}
	stored := *r
	c.set(rolePrefix+r.Name, r, func() { c.roles[r.Name] = &stored })
	return c.rights.cover(r)
}
