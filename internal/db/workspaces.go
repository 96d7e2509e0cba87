package db

import (
	"context"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
)

// Workspace describes a workspace.
type Workspace struct {
	catalog.Object
	Collections int
}

// CreateWorkspace makes an empty workspace.
func (s *Session) CreateWorkspace(ctx context.Context, name, description string) (_ Workspace, err error) {
	defer s.audit(&err, "create workspace", name)
	if err := s.allow(auth.CreateWorkspace, ""); err != nil {
		return Workspace{}, err
	}
	entry, err := s.db.catalog.CreateWorkspace(ctx, catalog.Object{Name: name, Description: description, CreatedBy: s.user})
	return Workspace{Object: entry}, err
}

// Workspace describes one workspace.
func (s *Session) Workspace(ctx context.Context, name string) (Workspace, error) {
	if !s.may(auth.ListResources, name) {
		if err := s.allow(auth.ListWorkspaces, ""); err != nil {
			return Workspace{}, err
		}
	}
	entry, err := s.db.catalog.Workspace(ctx, name)
	return Workspace{Object: entry, Collections: s.db.countCollections()[name]}, err
}

// Workspaces describes every workspace, in order of name.
func (s *Session) Workspaces(ctx context.Context) ([]Workspace, error) {
	if err := s.allow(auth.ListWorkspaces, ""); err != nil {
		return nil, err
	}
	entries, err := s.db.catalog.Workspaces(ctx)
	counts := s.db.countCollections()
	infos := make([]Workspace, len(entries))
	for i, entry := range entries {
		infos[i] = Workspace{Object: entry, Collections: counts[entry.Name]}
	}
	return infos, err
}

// DeleteWorkspace deletes an empty workspace and returns what it was.
func (s *Session) DeleteWorkspace(ctx context.Context, name string) (_ Workspace, err error) {
	defer s.audit(&err, "delete workspace", name)
	if err := s.allow(auth.DeleteWorkspace, name); err != nil {
		return Workspace{}, err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	if held := d.outsiders(Name{Name: name}); len(held) > 0 {
		return Workspace{}, fault.New(fault.Dependent, "workspace %s is not empty: it holds %s", name, brieflyList(held))
	}
	entry, err := d.catalog.DeleteWorkspace(ctx, name)
	return Workspace{Object: entry}, err
}

// allowListing checks that the session may list what is in a workspace, and that it exists. For "", which is all
// workspaces, the caller filters the list instead.
func (s *Session) allowListing(ctx context.Context, workspace string) error {
	if workspace == "" {
		return s.Check()
	}
	if err := s.allow(auth.ListResources, workspace); err != nil {
		return err
	}
	_, err := s.db.catalog.Workspace(ctx, workspace)
	return err
}

func (d *DB) countCollections() map[string]int {
	d.mu.RLock()
	defer d.mu.RUnlock()
	counts := map[string]int{}
	for name := range d.collections {
		counts[name.Workspace]++
	}
	return counts
}
