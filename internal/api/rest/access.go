package rest

import (
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
)

type userRequest struct {
	Email string `json:"email"`
	db.UserChange
}

type roleRequest struct {
	Name string `json:"role_name"`
	db.RoleChange
}

type keyRequest struct {
	Name string `json:"name"`
	db.KeySpec
}

func init() {
	const keys = "users/{user}/apikeys"
	user, role, key := data[db.User]{}, data[auth.Role]{}, data[db.Key]{}
	register(
		route{pattern: "GET users", handle: listUsers, summary: "List users", reply: data[[]db.User]{}},
		route{pattern: "POST users", handle: createUser, summary: "Create a user", body: userRequest{}, reply: user},
		route{pattern: "GET users/{user}", handle: getUser, summary: "Describe a user, or self", reply: db.User{}},
		route{pattern: "POST users/{user}", handle: updateUser, summary: "Change a user", body: db.UserChange{}, reply: db.User{}},
		route{pattern: "DELETE users/{user}", handle: deleteUser, summary: "Delete a user", reply: user},

		route{pattern: "GET " + keys, handle: listKeys, summary: "List a user's API keys", reply: data[[]db.Key]{}},
		route{pattern: "POST " + keys, handle: createKey, summary: "Create an API key", body: keyRequest{}, reply: key},
		route{pattern: "GET " + keys + "/{name}", handle: getKey, summary: "Describe an API key", reply: key},
		route{pattern: "POST " + keys + "/{name}", handle: updateKey, summary: "Change an API key", body: db.KeyChange{}, reply: key},
		route{pattern: "DELETE " + keys + "/{name}", handle: deleteKey, summary: "Delete an API key", reply: key},

		route{pattern: "GET roles", handle: listRoles, summary: "List roles", reply: data[[]auth.Role]{}},
		route{pattern: "POST roles", handle: createRole, summary: "Create a role", body: roleRequest{}, reply: role},
		route{pattern: "GET roles/{name}", handle: getRole, summary: "Describe a role", reply: role},
		route{pattern: "POST roles/{name}", handle: updateRole, summary: "Change a role", body: db.RoleChange{}, reply: role},
		route{pattern: "DELETE roles/{name}", handle: deleteRole, summary: "Delete a role", reply: role},
	)
}

func (c call) user() string { return c.r.PathValue("user") }
func (c call) name() string { return c.r.PathValue("name") }

func listUsers(c call) error  { return c.replyData(c.session.Users()) }
func getUser(c call) error    { return c.replyBare(c.session.DescribeUser(c.user())) }
func deleteUser(c call) error { return c.replyData(c.session.DeleteUser(c.r.Context(), c.user())) }

func createUser(c call) error {
	var r userRequest
	if err := c.decode(&r); err != nil {
		return err
	}
	return c.replyData(c.session.CreateUser(c.r.Context(), r.Email, r.UserChange))
}

func updateUser(c call) error {
	var change db.UserChange
	if err := c.decode(&change); err != nil {
		return err
	}
	return c.replyBare(c.session.UpdateUser(c.r.Context(), c.user(), change))
}

func listKeys(c call) error { return c.replyData(c.session.APIKeys(c.user())) }

func deleteKey(c call) error {
	return c.replyData(c.session.DeleteAPIKey(c.r.Context(), c.user(), c.name()))
}

func getKey(c call) error {
	key, err := c.session.APIKey(c.user(), c.name())
	if err == nil && strings.EqualFold(c.r.URL.Query().Get("reveal"), "true") {
		err = fault.New(fault.Invalid, "a key is stored only as a hash, so it cannot be revealed: make a new one")
	}
	return c.replyData(key, err)
}

func createKey(c call) error {
	var r keyRequest
	if err := c.decode(&r, "created_by"); err != nil {
		return err
	}
	c.w.Header().Set("Cache-Control", "no-store")
	return c.replyData(c.session.CreateAPIKey(c.r.Context(), c.user(), r.Name, r.KeySpec))
}

func updateKey(c call) error {
	var change db.KeyChange
	if err := c.decode(&change); err != nil {
		return err
	}
	return c.replyData(c.session.UpdateAPIKey(c.r.Context(), c.user(), c.name(), change))
}

func listRoles(c call) error  { return c.replyData(c.session.Roles()) }
func getRole(c call) error    { return c.replyData(c.session.Role(c.name())) }
func deleteRole(c call) error { return c.replyData(c.session.DeleteRole(c.r.Context(), c.name())) }

func createRole(c call) error {
	var r roleRequest
	if err := c.decode(&r); err != nil {
		return err
	}
	return c.replyData(c.session.CreateRole(c.r.Context(), r.Name, r.RoleChange))
}

func updateRole(c call) error {
	var change db.RoleChange
	if err := c.decode(&change, "created_at", "created_by"); err != nil {
		return err
	}
	return c.replyData(c.session.UpdateRole(c.r.Context(), c.name(), change))
}
