package auth

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
)

// Maker is the authority on which something was made: a user, narrowed as the key in use was. It outlives that key, so
// that replacing a key does not break the views and lambdas made with it, but it follows the user's present roles.
type Maker struct {
	User     string   `json:"user"`
	UserID   string   `json:"user_id"` // A later user of the same name is another.
	Key      string   `json:"key,omitempty"`
	Limits   []string `json:"limits,omitempty"`   // Roles, each of which must allow an action too.
	Policies []Policy `json:"policies,omitempty"` // Those that the key had then.
	Lineage  []string `json:"lineage,omitempty"`  // Ids of the key and its makers, whose present policies and quotas apply.
}

// Principal is somebody whose rights can be asked for: a key, or the maker of an object. It is safe for concurrent use.
type Principal struct {
	keys   *Keys
	maker  Maker
	keyID  string // Empty for a maker.
	used   atomic.Int64
	cached atomic.Pointer[Rights]
}

// Principal returns the principal of a maker.
func (k *Keys) Principal(m Maker) *Principal { return &Principal{keys: k, maker: m} }

// Owner returns the admin user, without a key.
func (k *Keys) Owner() *Principal { return k.Principal(Maker{User: Admin, UserID: Admin}) }

// Nobody returns a principal with no privileges, for callers without a key.
func (k *Keys) Nobody() *Principal { return k.Principal(Maker{}) }

// Maker returns what to store with an object that p makes.
func (p *Principal) Maker() Maker {
	m := p.maker
	m.Policies = p.Rights().policies
	return m
}

// Name returns p's user, and the name of its key.
func (p *Principal) Name() (user, key string) { return p.maker.User, p.maker.Key }

// KeyID returns the id of p's key, or "" if it is not one.
func (p *Principal) KeyID() string { return p.keyID }

// Rights returns what p may do now.
func (p *Principal) Rights() *Rights {
	if r := p.cached.Load(); r != nil && r.version == p.keys.version.Load() {
		return r
	}
	p.keys.mu.RLock()
	defer p.keys.mu.RUnlock()
	r := p.keys.rightsOf(p)
	p.cached.Store(r)
	return r
}

// Rights is what a principal may do at one moment. It is immutable.
type Rights struct {
	version  uint64
	revoked  error
	expires  time.Time
	layers   [][]*Role // An action needs a role in every layer: the user's roles, then each limit by itself.
	policies []Policy  // Of keys.
	scope    string
	meters   []*Meter
	full     bool // Allows everything.
}

var (
	errBadKey    = fault.New(fault.Unauthenticated, "the API key is not valid")
	errSuspended = fault.New(fault.Unauthenticated, "the API key is suspended")
	errExpired   = fault.New(fault.Unauthenticated, "the API key has expired")
)

// rightsOf needs k.mu or k.writing.
func (k *Keys) rightsOf(p *Principal) *Rights {
	m := &p.maker
	r := &Rights{version: k.version.Load(), policies: slices.Clone(m.Policies), layers: [][]*Role{nil}}
	if p.keyID != "" {
		switch key := k.keys[p.keyID]; {
		case key == nil:
			r.revoked = errBadKey
		case key.Suspended:
			r.revoked = errSuspended
		default:
			r.expires = key.Expires
		}
	}
	if u := k.users[m.User]; u != nil && u.ID == m.UserID {
		r.layers[0] = k.rolesNamed(u.Roles...)
	} else if m.User != "" && r.revoked == nil {
		r.revoked = fault.New(fault.Forbidden, "user %s, who made this, has been deleted", m.User)
	}
	for _, name := range m.Limits {
		r.layers = append(r.layers, k.rolesNamed(name))
	}
	for _, id := range m.Lineage {
		if key := k.keys[id]; key != nil {
			r.policies = union(r.policies, key.Policies)
			r.meter(k, Subject{KeyQuota, id})
		}
	}
	filtered := len(r.policies) > 0
	r.full = !filtered
	for i, layer := range r.layers {
		for _, role := range layer {
			r.meter(k, Subject{RoleQuota, role.Name})
		}
		if admin := builtInRoles[AdminRole]; slices.Contains(layer, admin) {
			r.layers[i] = []*Role{admin}
			continue
		}
		r.full = false
		filtered = filtered || slices.ContainsFunc(layer, func(role *Role) bool { return len(role.Policies) > 0 })
	}
	if filtered {
		r.scope = r.digest()
	}
	return r
}

func (k *Keys) rolesNamed(names ...string) (roles []*Role) {
	for _, name := range names {
		if role := k.roles[name]; role != nil {
			roles = append(roles, role)
		}
	}
	return roles
}

func (r *Rights) meter(k *Keys, s Subject) {
	if m := k.meters[s]; m != nil {
		r.meters = union(r.meters, []*Meter{m})
	}
}

// digest sums up everything that Filter reads.
func (r *Rights) digest() string {
	text := fmt.Appendf(nil, "%q", r.policies)
	for _, layer := range r.layers {
		for _, role := range layer {
			text = fmt.Appendf(text, "%q%q", role.Privileges, role.Policies)
		}
		text = append(text, ';')
	}
	sum := sha256.Sum256(text)
	return string(sum[:])
}

func union[T comparable](list, more []T) []T {
	list = slices.Clip(list)
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Check returns an error if the key or user behind r is no longer valid.
func (r *Rights) Check() error {
	if r.revoked == nil && !r.expires.IsZero() && !time.Now().Before(r.expires) {
		return errExpired
	}
	return r.revoked
}

func (r *Rights) on(resource string) Action {
	if r.full {
		return everything
	}
	allowed := everything &^ lostTo(r.policies, resource)
	if r.scope != "" {
		allowed &^= oversight
	}
	for _, layer := range r.layers {
		var granted Action
		for _, role := range layer {
			granted |= role.on(resource)
		}
		allowed &= granted
	}
	return allowed
}

// May reports whether r allows an action on a resource.
func (r *Rights) May(action Action, resource string) bool {
	return action&^r.on(resource) == 0 && r.Check() == nil
}

// Allow is [Rights.May] with the reason for a refusal.
func (r *Rights) Allow(action Action, resource string) error {
	if err := r.Check(); err != nil {
		return err
	}
	missing := action &^ r.on(resource)
	if missing == 0 {
		return nil
	}
	err := fault.New(fault.Forbidden, "the privilege %.200s is needed", missing)
	if missing&^globalActions != 0 {
		err.Message += fmt.Sprintf(" on %.120q", resource)
	}
	if r.scope != "" && missing&(wholeCollection|oversight) != 0 {
		err.Message += ", which a row policy takes away"
	}
	return err
}

// Full reports whether r allows everything.
func (r *Rights) Full() bool { return r.full && r.Check() == nil }

// cover returns an error unless r allows all that a role does.
func (r *Rights) cover(role *Role) error {
	for resource, actions := range role.grants {
		if err := r.Allow(actions, resource); err != nil {
			return fault.New(fault.Forbidden, "role %s allows more than you may do: %v", role.Name, err)
		}
	}
	return nil
}

// Scope returns a string that differs between rights whose row policies do, and is "" without any.
func (r *Rights) Scope() string { return r.scope }

// Meters returns the meters of the quotas on r's keys and roles.
func (r *Rights) Meters() []*Meter { return r.meters }

// Filter returns the condition on a relation's rows, or "" for none.
//
// Roles add up, so a row is seen if any role that may query the workspace shows it. When none may, the caller has come
// through another's view or lambda, and every role's policies hold.
func (r *Rights) Filter(workspace, name string, isCollection bool) string {
	if r.scope == "" {
		return ""
	}
	of := func(policies []Policy) (filter string) {
		for _, p := range policies {
			if p.inWorkspace(workspace) && (p.Collection == name || p.Collection == All && isCollection) {
				filter = And(filter, enclose(p.Filter))
			}
		}
		return filter
	}
	filter := of(r.policies)
	for _, layer := range r.layers {
		var granted []string
		all := ""
		for _, role := range layer {
			own := of(role.Policies)
			if all = And(all, own); role.on(workspace)&QueryData != 0 {
				granted = append(granted, own)
			}
		}
		if granted == nil {
			filter = And(filter, all)
		} else if !slices.Contains(granted, "") {
			filter = And(filter, enclose(strings.Join(granted, " OR ")))
		}
	}
	return filter
}

// enclose puts a condition in parentheses that a trailing comment cannot swallow.
func enclose(condition string) string { return "(" + condition + "\n)" }

// And joins two results of [Rights.Filter].
func And(a, b string) string {
	if a == "" || b == "" || a == b {
		return cmp.Or(a, b)
	}
	return a + " AND " + b
}

// PoliciesOn names the roles and keys with a row policy that has a collection's name, which renaming it would escape.
func (k *Keys) PoliciesOn(workspace, name string) (holders []string) {
	escapes := func(p Policy) bool { return p.inWorkspace(workspace) && p.Collection == name }
	k.mu.RLock()
	defer k.mu.RUnlock()
	for _, role := range k.roles {
		if slices.ContainsFunc(role.Policies, escapes) {
			holders = append(holders, "role "+role.Name)
		}
	}
	for _, key := range k.keys {
		if slices.ContainsFunc(slices.Concat(key.Policies, key.Inherited), escapes) {
			holders = append(holders, "key "+key.User+"/"+key.Name)
		}
	}
	slices.Sort(holders)
	return holders
}

func tidyPolicies(policies []Policy) ([]Policy, error) {
	if len(policies) > maxPolicies {
		return nil, fault.New(fault.Invalid, "a role or key may have at most %d row policies", maxPolicies)
	}
	tidied := []Policy{}
	for _, p := range policies {
		p.Workspace, p.Collection = cmp.Or(p.Workspace, All), cmp.Or(p.Collection, All)
		for _, name := range []string{p.Workspace, p.Collection} {
			if err := CheckName("workspace or collection", name); name != All && err != nil {
				return nil, err
			}
		}
		if err := checkFilter(p.Filter); err != nil {
			return nil, fault.New(fault.Invalid, "the row policy %.100q is not valid: %v", p.Filter, err)
		}
		tidied = union(tidied, []Policy{p})
	}
	return tidied, nil
}

// checkFilter accepts one whole expression. Parsing it bare shows that it closes no parenthesis around it, and parsing
// it enclosed that no clause follows it.
func checkFilter(filter string) error {
	if len(filter) > maxText {
		return fmt.Errorf("it is longer than %d bytes", maxText)
	}
	for _, condition := range []string{filter, enclose(filter)} {
		script, err := syntax.Parse("SELECT 1 FROM t WHERE " + condition)
		if err != nil {
			return err
		}
		if len(script.Params) > 0 {
			return fmt.Errorf("it has the parameter %s, which the caller would choose", script.Params[0].Text)
		}
	}
	return nil
}
