package db

import (
	"slices"

	"github.com/basalt-db/basalt/internal/auth"
)

// Roles lists the roles.
func (s *Session) Roles() ([]auth.Role, error) {
	if err := s.allow(auth.ListRoles, ""); err != nil {
		return nil, err
	}
	return s.db.keys.Roles(), nil
}

// Users lists the users.
func (s *Session) Users() ([]auth.User, error) {
	return slices.DeleteFunc(s.db.keys.Users(), func(auth.User) bool { return !s.may(auth.ListUsers, "") }), nil
}
