package db

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// maxSources is how many sources a collection may have.
	maxSources = 100
	// upstreamPatience is how long checking a source, or cleaning up after it, may take.
	upstreamPatience = 20 * time.Second
)

// Source describes a source and how it is doing.
type Source struct {
	catalog.Source
	Collection Name
	Status     source.Status
}

// sourceFields are the members of a source's request beside its block.
var sourceFields = []string{"name", "description", "integration_name", "format_params", "ingest_transformation"}

type sourceRequest struct {
	Name           string         `json:"name"`
	Description    *string        `json:"description"`
	Integration    string         `json:"integration_name"`
	Format         map[string]any `json:"format_params"`
	Transformation *struct {
		SQL string `json:"sql"`
	} `json:"ingest_transformation"`
}

// apply sets what may change after a source is made.
func (r *sourceRequest) apply(s *catalog.Source) error {
	if override(&s.Description, r.Description); r.Transformation == nil {
		return nil
	}
	s.Transformation = r.Transformation.SQL
	_, err := compileTransformation(s.Transformation)
	return err
}

// newSource makes a source's definition from the object of a REST request, and checks it against upstream.
func (s *Session) newSource(ctx context.Context, request value.Value) (def catalog.Source, err error) {
	var given sourceRequest
	kind, block, err := splitBlock(request, &given, sourceFields...)
	if err != nil {
		return def, err
	} else if kind == "" {
		return def, errNoBlock()
	}
	def = catalog.Source{
		Object: catalog.Object{Name: given.Name, CreatedBy: s.user},
		Kind:   kind, Integration: given.Integration, Settings: value.AppendJSON(nil, block),
	}
	if given.Format != nil {
		def.Format = value.AppendJSON(nil, withoutNulls(request.Field("format_params")))
	}
	if err := cmp.Or(given.apply(&def), def.Prepare()); err != nil {
		return def, err
	}
	via, err := s.useIntegration(ctx, def.Integration, kind)
	if err != nil {
		return def, err
	}
	runner, err := s.db.openSource(def, via)
	if err != nil {
		return def, err
	}
	ctx, cancel := context.WithTimeout(ctx, upstreamPatience)
	defer cancel()
	if err := fault.Guard(func() error { return runner.Source.Check(ctx) }); err != nil {
		return def, source.Explain(err, runner.Scrub)
	}
	// It may have noted where a stream ends now. The timer is for a source that is not made after all.
	s.db.checked.Store(runner.ID, runner.Source)
	time.AfterFunc(time.Minute, func() { s.db.checked.Delete(runner.ID) })
	return def, nil
}

// checkSources refuses a definition whose sources cannot work together or with its rules.
func checkSources(entry *catalog.Collection) error {
	if len(entry.Sources) > maxSources {
		return fault.New(fault.TooLarge, "a collection may have %d sources", maxSources)
	}
	for i, s := range entry.Sources {
		if slices.ContainsFunc(entry.Sources[:i], func(other catalog.Source) bool { return other.Name == s.Name }) {
			return fault.New(fault.Exists, "the collection has a source called %s already", s.Name)
		}
		if d, err := source.Find(s.Kind); err == nil && d.Mirror && !d.Events && (entry.Rules.KeepFirst || len(entry.Rules.Merge) > 0) {
			return fault.New(fault.Invalid, "a %s source keeps a copy, which keep_first or merge_rules would make differ", s.Kind)
		}
	}
	return nil
}

// CreateCollectionFrom makes a collection with sources, each the object of a REST request.
func (s *Session) CreateCollectionFrom(ctx context.Context, name Name, sources []value.Value, with ...Setting) (Collection, error) {
	var entry catalog.Collection
	if err := cmp.Or(s.allow(auth.CreateCollection, name.Workspace), configure(&entry, with)); err != nil {
		return Collection{}, err
	}
	for _, request := range sources {
		if !request.Field("write_api").IsNull() { // Every collection takes writes.
			continue
		}
		def, err := s.newSource(ctx, request)
		entry.Sources = append(entry.Sources, def)
		if err = cmp.Or(err, checkSources(&entry)); err != nil {
			return Collection{}, err
		}
	}
	info, err := s.createCollection(ctx, name, entry)
	if err == nil && entry.Sources != nil {
		s.db.followAll()
		for _, def := range entry.Sources {
			s.db.settleSource(name, def.ID)
		}
	}
	return info, err
}

// allowSources checks that the session may manage a collection's sources, which write to it.
func (s *Session) allowSources(name Name) error {
	return s.allow(auth.UpdateCollection|auth.WriteData, name.Workspace)
}

// CreateSource adds a source, given as the object of a REST request, and starts it.
func (s *Session) CreateSource(ctx context.Context, name Name, request value.Value) (Source, error) {
	if err := s.allowSources(name); err != nil {
		return Source{}, err
	}
	if err := s.db.use(name, func(*collection) error { return nil }); err != nil {
		return Source{}, err
	}
	def, err := s.newSource(ctx, request)
	if err == nil {
		_, err = s.redefine(ctx, name, func(entry *catalog.Collection) error {
			entry.Sources = append(slices.Clip(entry.Sources), def)
			return nil
		})
	}
	return s.sourceChanged("create source", name, def, err)
}

func (s *Session) sourceChanged(action string, name Name, def catalog.Source, err error) (Source, error) {
	if s.audit(&err, action, name.String()+" "+def.Name); err != nil {
		return Source{}, err
	}
	s.db.followAll()
	s.db.settleSource(name, def.ID)
	return s.describeSource(name, def), nil
}

func findSource(sources []catalog.Source, name Name, id string) (int, error) {
	if i := slices.IndexFunc(sources, func(s catalog.Source) bool { return s.ID == id || s.Name == id }); i >= 0 {
		return i, nil
	}
	return 0, fault.New(fault.NotFound, "collection %s has no source %.120q", name, id)
}

// editSource changes the source with an id or name. It is deleted if edit clears its ID.
func (s *Session) editSource(ctx context.Context, action string, name Name, id string, edit func(*catalog.Source) error) (Source, error) {
	if err := s.allowSources(name); err != nil {
		return Source{}, err
	}
	var def catalog.Source
	_, err := s.redefine(ctx, name, func(entry *catalog.Collection) error {
		i, err := findSource(entry.Sources, name, id)
		if err != nil {
			return err
		}
		entry.Sources, def = slices.Clone(entry.Sources), entry.Sources[i]
		if err = edit(&entry.Sources[i]); entry.Sources[i].ID == "" {
			entry.Sources = slices.Delete(entry.Sources, i, i+1)
		} else {
			def = entry.Sources[i]
		}
		return err
	})
	return s.sourceChanged(action, name, def, err)
}

// mayReadSource reports whether the session could see a source's records as they are upstream.
func (s *Session) mayReadSource(integration string) bool {
	if integration == "" {
		return s.may(auth.CreateIntegration, "")
	}
	return s.may(auth.UseIntegration, integration)
}

// UpdateSource changes a source's description, its transformation or the member "settings" of its block.
func (s *Session) UpdateSource(ctx context.Context, name Name, id string, request value.Value) (Source, error) {
	return s.editSource(ctx, "update source", name, id, func(def *catalog.Source) error {
		var given sourceRequest
		kind, block, err := splitBlock(request, &given, "description", "ingest_transformation")
		if err != nil {
			return err
		}
		via, err := s.useIntegration(ctx, def.Integration, def.Kind)
		if err != nil {
			return err
		}
		if kind != "" {
			if kind != def.Kind || block.Field("settings").IsNull() || len(block.Members()) > 1 {
				return fault.New(fault.Invalid, "of a source's block only %s.settings can change; make a new source for anything else", def.Kind)
			}
			old, _ := value.ParseJSON(def.Settings) // It was written as JSON.
			def.Settings = value.AppendJSON(nil, patch.With(old, "settings", block.Field("settings")))
		}
		_, err = s.db.openSource(*def, via)
		return cmp.Or(err, given.apply(def))
	})
}

// SuspendSource stops a source for a time, or for zero until it is resumed. It has stopped on return.
func (s *Session) SuspendSource(ctx context.Context, name Name, id string, pause time.Duration) (Source, error) {
	return s.editSource(ctx, "suspend source", name, id, func(def *catalog.Source) error {
		if def.SuspendedAt, def.ResumeAt = time.Now().UTC(), (time.Time{}); pause > 0 {
			def.ResumeAt = def.SuspendedAt.Add(pause)
		}
		return nil
	})
}

// ResumeSource starts a suspended source.
func (s *Session) ResumeSource(ctx context.Context, name Name, id string) (Source, error) {
	return s.editSource(ctx, "resume source", name, id, func(def *catalog.Source) error {
		def.SuspendedAt, def.ResumeAt = time.Time{}, time.Time{}
		return nil
	})
}

// DeleteSource deletes a source and what it keeps upstream. Its documents stay.
func (s *Session) DeleteSource(ctx context.Context, name Name, id string) (Source, error) {
	return s.editSource(ctx, "delete source", name, id, func(def *catalog.Source) error {
		def.ID = ""
		return nil
	})
}

// ResyncSource makes a source start again from what upstream has now.
func (s *Session) ResyncSource(ctx context.Context, name Name, id string) (Source, error) {
	if err := s.allowSources(name); err != nil {
		return Source{}, err
	}
	var def catalog.Source
	err := s.db.use(name, func(c *collection) error {
		sources := c.definition().Sources
		i, err := findSource(sources, name, id)
		if err != nil {
			return err
		}
		def = sources[i]
		if s.db.opts.Cluster != nil {
			_, err := s.db.askRunner(ctx, c, sourceCall{ID: def.ID, Resync: true})
			return err
		}
		return s.db.resync(ctx, def.ID)
	})
	return s.sourceChanged("resync source", name, def, err)
}

// Sources describes the sources of a collection.
func (s *Session) Sources(name Name) ([]Source, error) {
	info, err := s.Collection(name)
	return info.Following, err
}

// Source describes the source with an id or name.
func (s *Session) Source(name Name, id string) (Source, error) {
	info, err := s.Collection(name)
	if err != nil {
		return Source{}, err
	}
	i, err := findSource(info.Sources, name, id)
	if err != nil {
		return Source{}, err
	}
	return info.Following[i], nil
}

func (s *Session) describeSource(name Name, def catalog.Source) Source {
	status := source.Status{State: source.Initializing}
	if f, ok := s.db.following.Load(def.ID); ok {
		status = s.db.statusOf(f.(*follower))
	}
	if def.Suspended() {
		status.State = source.Suspended
	} else {
		def.SuspendedAt, def.ResumeAt = time.Time{}, time.Time{}
	}
	if s.RowPolicy(name, true) != "" { // Counts would tell of hidden rows.
		status = source.Status{State: status.State}
	}
	if !s.mayReadSource(def.Integration) && status.Message != "" { // It may quote a record.
		status.Message = "the reason is shown to those who may use the source's integration"
	}
	if !s.mayReadSource(def.Integration) { // These quote cells.
		status.Notes = nil
	}
	return Source{def, name, status}
}
