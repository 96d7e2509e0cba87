package db

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Decode fills a struct from the object of a REST request or of a statement's settings, which have the same names. It
// refuses a member that the struct lacks. Its errors quote no value, since one may be a secret.
func Decode(object value.Value, into any) error {
	in := json.NewDecoder(bytes.NewReader(value.AppendJSON(nil, object)))
	in.DisallowUnknownFields()
	err := in.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fault.New(fault.Invalid, "%q cannot be a JSON %s", cmp.Or(wrong.Field, "the request"), strings.Fields(wrong.Value)[0])
	} else if _, ok := errors.AsType[*time.ParseError](err); ok {
		return fault.New(fault.Invalid, "a time must be written like 2030-01-31T12:00:00Z")
	} else if err != nil {
		return fault.New(fault.Invalid, "%.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func override[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

// changed follows a change to who may do what, which [auth.Keys] has checked against the state that it changed.
func (s *Session) changed(failure *error, action string, object any) {
	if s.audit(failure, action, object); *failure == nil {
		s.db.stopRevoked()
	} else if fault.KindOf(*failure) == fault.Forbidden {
		s.refused(*failure)
	}
}

// actor returns who changes users, roles and keys. It is never the maker of a lambda.
func (s *Session) actor() *auth.Principal { return s.caller().who }

// User describes a user.
type User struct {
	Email     string    `json:"email"`
	FirstName string    `json:"first_name"`
	LastName  string    `json:"last_name"`
	Roles     []string  `json:"roles"`
	State     string    `json:"state"`
	CreatedAt time.Time `json:"created_at"`
}

func showUser(u auth.User) User {
	return User{u.Email, u.FirstName, u.LastName, u.Roles, "ACTIVE", u.CreatedAt}
}

// UserChange holds the settings of a user. Nil leaves one as it is.
type UserChange struct {
	FirstName *string   `json:"first_name"`
	LastName  *string   `json:"last_name"`
	Roles     *[]string `json:"roles"`
}

func (c UserChange) apply(u *auth.User) error {
	override(&u.FirstName, c.FirstName)
	override(&u.LastName, c.LastName)
	override(&u.Roles, c.Roles)
	return nil
}

// Users lists the users.
func (s *Session) Users() ([]User, error) {
	if err := s.allow(auth.ListUsers, ""); err != nil {
		return nil, err
	}
	return mapped(s.db.keys.Users(), showUser), nil
}

// DescribeUser describes one user, who may be [auth.Self].
func (s *Session) DescribeUser(email string) (User, error) {
	action := auth.ListUsers
	if email == auth.Self || email == s.user {
		action, email = auth.GetCurrentUser, s.user
	}
	if err := s.allow(action, ""); err != nil {
		return User{}, err
	}
	u, err := s.db.keys.User(email)
	return showUser(u), err
}

// CreateUser adds a user, who has no key yet.
func (s *Session) CreateUser(ctx context.Context, email string, c UserChange) (_ User, err error) {
	u := auth.User{Email: email}
	_ = c.apply(&u) // It never fails.
	defer s.changed(&err, "create user", fmt.Sprint(email, " with roles ", u.Roles))
	u, err = s.db.keys.CreateUser(ctx, s.actor(), u)
	return showUser(u), err
}

// UpdateUser changes a user's names or roles.
func (s *Session) UpdateUser(ctx context.Context, email string, c UserChange) (User, error) {
	return s.editUser(ctx, email, c.apply)
}

func (s *Session) editUser(ctx context.Context, email string, edit func(*auth.User) error) (User, error) {
	u, err := s.db.keys.UpdateUser(ctx, s.actor(), email, edit)
	s.changed(&err, "update user", fmt.Sprint(u.Email, " with roles ", u.Roles))
	return showUser(u), err
}

// DeleteUser deletes a user with the user's keys. The views and lambdas that the user made stop working.
func (s *Session) DeleteUser(ctx context.Context, email string) (User, error) {
	u, err := s.db.keys.DeleteUser(ctx, s.actor(), email)
	s.changed(&err, "delete user", u.Email)
	return showUser(u), err
}

// RoleChange holds the settings of a role. Nil leaves one as it is.
type RoleChange struct {
	Description *string           `json:"description"`
	Privileges  *[]auth.Privilege `json:"privileges"`
	Policies    *[]auth.Policy    `json:"row_policies"`
}

func (c RoleChange) apply(r *auth.Role) error {
	override(&r.Description, c.Description)
	override(&r.Privileges, c.Privileges)
	override(&r.Policies, c.Policies)
	return nil
}

func spellRole(r *auth.Role) string {
	return fmt.Sprintf("%s with privileges %.2000s and row policies %.2000s", r.Name, fmt.Sprint(r.Privileges), fmt.Sprint(r.Policies))
}

// Roles lists the roles.
func (s *Session) Roles() ([]auth.Role, error) {
	if err := s.allow(auth.ListRoles, ""); err != nil {
		return nil, err
	}
	return s.db.keys.Roles(), nil
}

// Role describes one role.
func (s *Session) Role(name string) (auth.Role, error) {
	if err := s.allow(auth.ListRoles, ""); err != nil {
		return auth.Role{}, err
	}
	return s.db.keys.Role(name)
}

// CreateRole adds a custom role.
func (s *Session) CreateRole(ctx context.Context, name string, c RoleChange) (auth.Role, error) {
	r := auth.Role{Name: name}
	_ = c.apply(&r) // It never fails.
	r, err := s.db.keys.CreateRole(ctx, s.actor(), r)
	s.changed(&err, "create role", spellRole(&r))
	return r, err
}

// UpdateRole changes a custom role, for all who hold it.
func (s *Session) UpdateRole(ctx context.Context, name string, c RoleChange) (auth.Role, error) {
	return s.editRole(ctx, name, c.apply)
}

func (s *Session) editRole(ctx context.Context, name string, edit func(*auth.Role) error) (auth.Role, error) {
	r, err := s.db.keys.UpdateRole(ctx, s.actor(), name, edit)
	s.changed(&err, "update role", spellRole(&r))
	return r, err
}

// DeleteRole deletes a custom role that nobody holds.
func (s *Session) DeleteRole(ctx context.Context, name string) (auth.Role, error) {
	r, err := s.db.keys.DeleteRole(ctx, s.actor(), name)
	s.changed(&err, "delete role", name)
	return r, err
}

// Key describes an API key.
type Key struct {
	Name      string        `json:"name"`
	Key       string        `json:"key"` // The secret when it has just been made, and afterwards its id.
	User      string        `json:"user"`
	Role      string        `json:"role,omitzero"`
	Policies  []auth.Policy `json:"row_policies"`
	State     string        `json:"state"`
	Expires   time.Time     `json:"expiry_time,omitzero"`
	LastUsed  time.Time     `json:"last_access_time,omitzero"`
	CreatedBy string        `json:"created_by"`
	CreatedAt time.Time     `json:"created_at"`
}

const (
	keyActive    = "ACTIVE"
	keySuspended = "SUSPENDED"
)

func showKey(k auth.Key) Key {
	policies := append(append([]auth.Policy{}, k.Inherited...), k.Policies...)
	shown := Key{k.Name, k.ID, k.User, k.Role, policies, keyActive, k.Expires, k.LastUsed, k.CreatedBy, k.CreatedAt}
	if k.Suspended {
		shown.State = keySuspended
	}
	return shown
}

func (k Key) spell() string {
	return fmt.Sprintf("%s/%s, %s, with role %q and row policies %.2000s", k.User, k.Name, k.State, k.Role, fmt.Sprint(k.Policies))
}

// KeySpec holds the settings of a new key.
type KeySpec struct {
	Role     string        `json:"role"`
	Expires  time.Time     `json:"expiry_time"`
	Policies []auth.Policy `json:"row_policies"`
}

// KeyChange holds the settings of a key that can change. Nil leaves one as it is.
type KeyChange struct {
	State       string         `json:"state"`
	Expires     *time.Time     `json:"expiry_time"`
	ClearExpiry bool           `json:"clear_expiry_time"`
	Policies    *[]auth.Policy `json:"row_policies"`
}

// APIKeys lists the keys of a user, or for "" of all users, that the session may manage.
func (s *Session) APIKeys(user string) ([]Key, error) {
	if err := s.allow(auth.CreateAPIKey, ""); err != nil {
		return nil, err
	}
	keys, err := s.db.keys.ListKeys(s.actor(), user)
	return mapped(keys, showKey), err
}

// APIKey describes one key.
func (s *Session) APIKey(user, name string) (Key, error) {
	k, err := s.db.keys.Key(s.actor(), user, name)
	return showKey(k), err
}

// CreateAPIKey makes a key. Its secret is returned only here.
func (s *Session) CreateAPIKey(ctx context.Context, user, name string, spec KeySpec) (Key, error) {
	k, secret, err := s.db.keys.CreateKey(ctx, s.actor(), auth.Key{
		User: user, Name: name, Role: spec.Role, Expires: spec.Expires, Policies: spec.Policies,
	})
	shown := showKey(k)
	s.changed(&err, "create key", shown.spell())
	shown.Key = secret
	return shown, err
}

// UpdateAPIKey suspends or resumes a key, or changes its expiry or row policies.
func (s *Session) UpdateAPIKey(ctx context.Context, user, name string, c KeyChange) (Key, error) {
	if c.State = strings.ToUpper(c.State); !slices.Contains([]string{"", keyActive, keySuspended}, c.State) {
		return Key{}, fault.New(fault.Invalid, "the state of a key is %s or %s", keyActive, keySuspended)
	}
	if c.ClearExpiry && c.Expires != nil {
		return Key{}, fault.New(fault.Invalid, "give expiry_time or clear_expiry_time, not both")
	}
	return s.editKey(ctx, user, name, func(k *auth.Key) error {
		k.Suspended = c.State == keySuspended || c.State == "" && k.Suspended
		if override(&k.Expires, c.Expires); c.ClearExpiry {
			k.Expires = time.Time{}
		}
		override(&k.Policies, c.Policies)
		return nil
	})
}

func (s *Session) editKey(ctx context.Context, user, name string, edit func(*auth.Key) error) (Key, error) {
	k, err := s.db.keys.UpdateKey(ctx, s.actor(), user, name, edit)
	s.changed(&err, "update key", showKey(k).spell())
	return showKey(k), err
}

// DeleteAPIKey deletes a key, and stops its running queries.
func (s *Session) DeleteAPIKey(ctx context.Context, user, name string) (Key, error) {
	k, err := s.db.keys.DeleteKey(ctx, s.actor(), user, name)
	s.changed(&err, "delete key", k.User+"/"+k.Name)
	return showKey(k), err
}

// SetQuota changes a quota by calling edit on it. The user is the owner of a key.
func (s *Session) SetQuota(ctx context.Context, on auth.Subject, user string, edit func(*auth.Quota) error) error {
	q, err := s.db.keys.SetQuota(ctx, s.actor(), on, user, func(q *auth.Quota) error {
		if err := edit(q); err != nil || on.Kind != auth.WorkspaceQuota || *q == (auth.Quota{}) {
			return err
		}
		_, err := s.db.catalog.Workspace(ctx, on.Name)
		return err
	})
	s.changed(&err, "set quota", fmt.Sprintf("%s %s to %+v", on.Kind, on.Name, q))
	return err
}

// Quotas lists the quotas with their present use.
func (s *Session) Quotas() ([]auth.Usage, error) {
	if err := s.allow(auth.UpdateSettings, ""); err != nil {
		return nil, err
	}
	return s.db.keys.Quotas(), nil
}

// Organization describes the database as a whole.
type Organization struct {
	ID        string
	CreatedAt time.Time
}

// Organization describes the database, to a caller who may do action: see it as an organisation or as an instance.
func (s *Session) Organization(action auth.Action) (Organization, error) {
	if err := s.allow(action, ""); err != nil {
		return Organization{}, err
	}
	first, err := s.db.keys.User(auth.Admin)
	return Organization{s.db.keys.ID(), first.CreatedAt}, err
}
