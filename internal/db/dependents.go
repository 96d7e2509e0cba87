package db

import (
	"fmt"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
)

// maxNamed is how many dependents an error names.
const maxNamed = 20

// A kind of object that is kept outside the catalog adds itself to these lists in init. Their functions name each
// object as "query lambda commons.report". Holding DB.ddl while making one keeps what it uses from being deleted.
var (
	// dependents list the objects that use a collection, view or alias.
	dependents []func(d *DB, on Name) []string
	// occupants list the objects in a workspace.
	occupants []func(d *DB, workspace string) []string
)

// outsiders returns the dependents of an object or, for a name with no workspace, the occupants of that workspace.
func (d *DB) outsiders(name Name) (all []string) {
	if name.Workspace == "" {
		for _, list := range occupants {
			all = append(all, list(d, name.Name)...)
		}
		return all
	}
	for _, list := range dependents {
		all = append(all, list(d, name)...)
	}
	return all
}

// refuseIfUsed returns an error that names whatever uses an object. The caller holds d.ddl.
func (d *DB) refuseIfUsed(kind string, name Name, verb string) error {
	var users []string
	for _, v := range d.viewsWhere(func(v *View) bool { return slices.Contains(v.Uses, catalog.Name(name)) }) {
		users = append(users, v.Kind()+" "+v.FullName().String())
	}
	if users = append(users, d.outsiders(name)...); len(users) == 0 {
		return nil
	}
	return fault.New(fault.Dependent, "%s %s cannot be %s, because it is used by %s", kind, name, verb, brieflyList(users))
}

func brieflyList(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}
