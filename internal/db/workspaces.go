package db

import (
	"context"

	"github.com/basalt-db/basalt/internal/catalog"
)

// Workspace describes a workspace.
type Workspace struct {
	catalog.Object
	Collections int
}

// CreateWorkspace makes an empty workspace.
func (s *Session) CreateWorkspace(ctx context.Context, name, description string) (Workspace, error) {
	entry, err := s.db.catalog.CreateWorkspace(ctx, catalog.Object{Name: name, Description: description, CreatedBy: s.user})
	return Workspace{Object: entry}, err
}

// Workspace describes one workspace.
func (s *Session) Workspace(ctx context.Context, name string) (Workspace, error) {
	entry, err := s.db.catalog.Workspace(ctx, name)
	return Workspace{Object: entry, Collections: s.db.countCollections()[name]}, err
}

// Workspaces describes every workspace, in order of name.
func (s *Session) Workspaces(ctx context.Context) ([]Workspace, error) {
	entries, err := s.db.catalog.Workspaces(ctx)
	counts := s.db.countCollections()
	infos := make([]Workspace, len(entries))
	for i, entry := range entries {
		infos[i] = Workspace{Object: entry, Collections: counts[entry.Name]}
	}
	return infos, err
}

// DeleteWorkspace deletes an empty workspace and returns what it was.
func (s *Session) DeleteWorkspace(ctx context.Context, name string) (Workspace, error) {
	entry, err := s.db.catalog.DeleteWorkspace(ctx, name)
	return Workspace{Object: entry}, err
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
