package auth

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/basalt-db/basalt/internal/fault"
)

// Self stands for the caller where a user is named.
const Self = "self"

// User is a person or program that holds roles and owns keys. A stored one is replaced, never changed.
type User struct {
	Email     string    `json:"email"` // Any name will do; nothing is sent to it.
	ID        string    `json:"id"`
	FirstName string    `json:"first_name"`
	LastName  string    `json:"last_name"`
	Roles     []string  `json:"roles"`
	CreatedAt time.Time `json:"created_at"`
}

var validUser = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.+'@-]{0,253}$`)

func (p *Principal) resolve(user string) string {
	if user == Self {
		return p.maker.User
	}
	return user
}

// Users lists the users by name.
func (k *Keys) Users() []User {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return sorted(k.users)
}

// User returns one user.
func (k *Keys) User(email string) (User, error) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return find(k.users, "user", email)
}

// CreateUser adds a user whose roles allow no more than the caller may do.
func (k *Keys) CreateUser(ctx context.Context, by *Principal, u User) (User, error) {
	err := k.change(ctx, by, InviteUser, func(c *change) error {
		switch {
		case !validUser.MatchString(u.Email) || u.Email == Self:
			return fault.New(fault.Invalid, "%.260q is not a valid user: use an email address or a plain name", u.Email)
		case k.users[u.Email] != nil:
			return fault.New(fault.Exists, "user %s already exists", u.Email)
		}
		u.ID, u.CreatedAt = uuid.NewString(), now()
		return c.putUser(&u)
	})
	return u, err
}

// UpdateUser changes a user's names or roles by calling edit on a copy.
func (k *Keys) UpdateUser(ctx context.Context, by *Principal, email string, edit func(*User) error) (u User, err error) {
	err = k.change(ctx, by, GrantRevokeRole, func(c *change) error {
		if u, err = c.lesserUser(email); err != nil {
			return err
		}
		u.Roles = slices.Clone(u.Roles)
		if err := edit(&u); err != nil {
			return err
		}
		if u.Email == Admin && !slices.Equal(u.Roles, []string{AdminRole}) {
			return fault.New(fault.Invalid, "the roles of user %s cannot be changed", Admin)
		}
		return c.putUser(&u)
	})
	return u, err
}

// DeleteUser deletes a user and the user's keys.
func (k *Keys) DeleteUser(ctx context.Context, by *Principal, email string) (u User, err error) {
	err = k.change(ctx, by, DeleteUser, func(c *change) error {
		if u, err = c.lesserUser(email); err != nil {
			return err
		}
		if u.Email == Admin {
			return fault.New(fault.Invalid, "user %s cannot be deleted", Admin)
		}
		for _, key := range k.keys {
			if key.User == u.Email {
				c.dropKey(key)
			}
		}
		c.set(userPrefix+u.Email, nil, func() { delete(k.users, u.Email) })
		return nil
	})
	return u, err
}

// lesserUser returns a user who may do no more than the caller.
func (c *change) lesserUser(email string) (User, error) {
	u, err := find(c.users, "user", c.by.resolve(email))
	if err != nil {
		return u, err
	}
	return u, c.coverRoles(u.Roles)
}

func (c *change) coverRoles(names []string) error {
	for _, name := range names {
		role, err := find(c.roles, "role", name)
		if err == nil {
			err = c.rights.cover(&role)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *change) putUser(u *User) error {
	if len(u.FirstName)+len(u.LastName) > maxText {
		return fault.New(fault.Invalid, "a user's names may have at most %d bytes", maxText)
	}
	if err := c.coverRoles(u.Roles); err != nil {
		return err
	}
	u.Roles = union([]string{}, u.Roles)
	stored := *u
	c.set(userPrefix+u.Email, u, func() { c.users[u.Email] = &stored })
	return nil
}
