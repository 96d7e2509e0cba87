package catalog

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

const (
	retiredPrefix = "retired/"
)

// Integration is the way to an outside service.
type Integration struct {
	Object
	Kind     string          `json:"kind"`
	URL      string          `json:"url,omitzero"` // Set if it is a location, which reaches nothing else.
	Writable bool            `json:"writable,omitzero"`
	Sealed   []byte          `json:"sealed"` // The block, encrypted.
	Shown    json.RawMessage `json:"shown"`  // The block without its secrets.
}

// Source is something that a collection follows. It is part of the collection's definition.
type Source struct {
	Object                         // Its name is its id, unless one was given.
	Kind           string          `json:"kind"`
	Integration    string          `json:"integration,omitzero"`
	Settings       json.RawMessage `json:"settings"`
	Format         json.RawMessage `json:"format,omitzero"`
	Transformation string          `json:"transformation,omitzero"`
	SuspendedAt    time.Time       `json:"suspended_at,omitzero"`
	ResumeAt       time.Time       `json:"resume_at,omitzero"` // Zero if only a user resumes it.
}

// Prepare gives a new source its id and time, and checks its name.
func (s *Source) Prepare() error {
	named := s.Name != ""
	if !named {
		s.Name = "unnamed"
	}
	err := s.prepare("source")
	if !named {
		s.Name = s.ID
	}
	return err
}

// Suspended reports whether the source is suspended now.
func (s *Source) Suspended() bool {
	return !s.SuspendedAt.IsZero() && (s.ResumeAt.IsZero() || time.Now().Before(s.ResumeAt))
}

// Retired is a deleted source that may still hold something upstream.
type Retired struct {
	Source
	Via *Integration `json:"via"` // As it was then, or nil.
}

func missingIntegration(name string) error {
	return fault.New(fault.NotFound, "integration %.120q does not exist", name)
}

// SaveIntegration stores a new integration, or with replace one that exists.
func (c *Catalog) SaveIntegration(ctx context.Context, in Integration, replace bool) (Integration, error) {
	check := in.prepare
	if replace {
		check = in.Check
	}
	if err := check("integration"); err != nil {
		return in, err
	}
	return in, c.store.Update(ctx, func(tx meta.Tx) error { return putIntegration(tx, in, replace) })
}

func putIntegration(tx meta.Tx, in Integration, replace bool) error {
	if data, err := tx.Get(IntegrationPrefix + in.Name); err != nil {
		return err
	} else if data != nil && !replace {
		return fault.New(fault.Exists, "integration %s already exists", in.Name)
	}
	return put(tx, IntegrationPrefix+in.Name, in)
}

// RenameIntegration stores an integration in place of one with another name, which no source may be using.
func (c *Catalog) RenameIntegration(ctx context.Context, old string, in Integration) error {
	if err := in.Check("integration"); err != nil {
		return err
	}
	return c.store.Update(ctx, func(tx meta.Tx) error {
		if err := putIntegration(tx, in, false); err != nil {
			return err
		}
		return tx.Delete(IntegrationPrefix + old)
	})
}

// Integration returns one integration.
func (c *Catalog) Integration(ctx context.Context, name string) (in Integration, err error) {
	err = c.store.View(ctx, func(r meta.Reader) error {
		in, err = get[Integration](r, IntegrationPrefix+name, missingIntegration(name))
		return err
	})
	return in, err
}

// Integrations returns every integration.
func (c *Catalog) Integrations(ctx context.Context) ([]Integration, error) {
	return list[Integration](ctx, c.store, IntegrationPrefix)
}

// DropIntegration removes an integration, which no source may be using.
func (c *Catalog) DropIntegration(ctx context.Context, name string) error {
	return meta.Save(ctx, c.store, map[string]any{IntegrationPrefix + name: nil})
}

// changeSources checks the integrations of the sources that a collection has now, and retires those that it has lost.
func changeSources(tx meta.Tx, before, now []Source) error {
	for _, s := range slices.Concat(now, before) {
		retired := Retired{Source: s}
		var err error
		if s.Integration != "" {
			retired.Via, err = get[*Integration](tx, IntegrationPrefix+s.Integration, missingIntegration(s.Integration))
		}
		if err == nil && !slices.ContainsFunc(now, func(kept Source) bool { return kept.ID == s.ID }) {
			err = put(tx, retiredPrefix+s.ID, retired)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RetiredSources returns the deleted sources that have not been cleaned up after.
func (c *Catalog) RetiredSources(ctx context.Context) ([]Retired, error) {
	return list[Retired](ctx, c.store, retiredPrefix)
}

// ForgetSource takes a source out of [Catalog.RetiredSources].
func (c *Catalog) ForgetSource(ctx context.Context, id string) error {
	return meta.Save(ctx, c.store, map[string]any{retiredPrefix + id: nil})
}
