package db

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	maxIndexes   = 64 // Of one collection.
	maxIndexName = 200
)

var indexListing = listing{
	columns: []virtualColumn{
		{"workspace", value.String}, {"collection", value.String}, {"name", value.String}, {"kind", value.String},
		{"field", value.String}, {"options", value.Object}, {"status", value.String},
		{"segments", value.Int}, {"segments_built", value.Int}, {"bytes", value.Int}, {"error", value.String},
	},
	rows: func(r *run, workspace string) ([][]value.Value, error) {
		return mapped(r.session.Indexes(workspace), indexRow), nil
	},
}

func init() {
	handle((*run).createKindIndex)
	handle((*run).dropIndexes)
	handle((*run).showIndexes)
	defineVirtual(Name{Workspace: SystemWorkspace, Name: "indexes"}, virtual{columns: indexListing.columns, documents: indexListing.documents})
}

// Index describes an optional index.
type Index struct {
	Collection Name
	shard.IndexState
}

// Status returns BUILDING, READY or FAILED.
func (x *Index) Status() string {
	switch {
	case x.Err != nil:
		return "FAILED"
	case x.Built < x.Segments:
		return "BUILDING"
	}
	return "READY"
}

func indexRow(x Index) []value.Value {
	var options []value.Member
	for name, v := range x.Options {
		options = append(options, value.Member{Key: name, Value: value.NewString(v)})
	}
	failure := value.Value{}
	if x.Err != nil {
		failure = value.NewString(x.Err.Error())
	}
	return []value.Value{
		value.NewString(x.Collection.Workspace), value.NewString(x.Collection.Name), value.NewString(x.Label()), value.NewString(x.Kind),
		orNull(value.NewString(x.Path.String()), x.Path != nil), value.NewObject(options), value.NewString(x.Status()),
		value.NewInt(int64(x.Segments)), value.NewInt(int64(x.Built)), value.NewInt(x.Bytes), failure,
	}
}

// Indexes describes the optional indexes that the session may list, in one workspace or in all for "".
func (s *Session) Indexes(workspace string) (all []Index) {
	for _, c := range s.db.acquireAll(workspace) {
		if name := c.name(); c.broken == nil && s.may(auth.ListResources, name.Workspace) {
			s.db.catchUp(c)
			snapshot, hidden := c.shards.Local(), s.RowPolicy(name, true) != ""
			for _, state := range snapshot.Indexes() {
				if hidden { // Sizes, and what is built unasked, tell of rows that the session may not see.
					state.Bytes = 0
				}
				if (!hidden || state.Name != "") && (!state.Tuned || s.seesTuning(name)) {
					all = append(all, Index{name, state})
				}
			}
			snapshot.Release()
		}
		c.release()
	}
	return all
}

// indexNames is held while a name is given out, since it is checked against every collection of the workspace.
var indexNames sync.Mutex

// findIndex returns the collection that has the index of a name, and its definition.
func (d *DB) findIndex(name Name) (on Name, def index.Definition, found bool) {
	for _, c := range d.acquireAll(name.Workspace) {
		for _, x := range c.definition().Rules.Indexes {
			if x.Name == name.Name {
				on, def, found = c.name(), x, true
			}
		}
		c.release()
	}
	return on, def, found
}

// freeIndexName returns a name that no index of a collection's workspace has, adding a number if need be.
func (d *DB) freeIndexName(on Name, stem string) string {
	for n, name := 2, stem; ; n, name = n+1, stem+strconv.Itoa(n) {
		if _, _, taken := d.findIndex(Name{Workspace: on.Workspace, Name: name}); !taken {
			return name
		}
	}
}

// indexPrivileges returns what it takes to create and to drop an index of a kind.
func indexPrivileges(kind string) (create, drop auth.Action) {
	if kind == "similarity" {
		return auth.CreateSimilarityIndex, auth.DeleteSimilarityIndex
	}
	return auth.UpdateCollection, auth.UpdateCollection
}

// CreateIndex adds an optional index to a collection. Its segments get it in the background.
func (s *Session) CreateIndex(ctx context.Context, on Name, def index.Definition) error {
	create, _ := indexPrivileges(def.Kind)
	if err := s.allow(create, on.Workspace); err != nil {
		return err
	}
	if def.Name == "" || len(def.Name) > maxIndexName {
		return fault.New(fault.Invalid, "the name of an index must have from 1 to %d bytes", maxIndexName)
	}
	if err := index.Define(&def); err != nil {
		return err
	}
	indexNames.Lock()
	defer indexNames.Unlock()
	if _, _, taken := s.db.findIndex(Name{Workspace: on.Workspace, Name: def.Name}); taken {
		return fault.New(fault.Exists, "index %s.%s already exists", on.Workspace, def.Name)
	}
	_, err := s.redefineWith(ctx, create, on, func(entry *catalog.Collection) error {
		all := entry.Rules.Indexes
		if i := slices.IndexFunc(all, func(x index.Definition) bool { return x.Key() == def.Key() }); i >= 0 {
			return fault.New(fault.Exists, "collection %s has such an index already, called %s", on, all[i].Name)
		} else if len(all) >= maxIndexes {
			return fault.New(fault.TooLarge, "a collection can have at most %d optional indexes", maxIndexes)
		}
		entry.Rules.Indexes = append(slices.Clip(all), def)
		return nil
	})
	if err == nil && s.db.opts.Manual {
		return s.db.use(on, func(c *collection) error { return c.shards.BuildIndexes(ctx) })
	}
	return err
}

// DropIndex removes an optional index of some kind, or of any for "". Queries that are using it finish.
func (s *Session) DropIndex(ctx context.Context, kind string, name Name) error {
	on, def, found := s.db.findIndex(name)
	_, drop := indexPrivileges(cmp.Or(kind, def.Kind))
	if err := s.allow(drop, name.Workspace); err != nil {
		return err
	}
	if !found || kind != "" && def.Kind != kind {
		return catalog.Missing(strings.TrimSpace(kind+" index"), catalog.Name(name))
	}
	_, err := s.redefineWith(ctx, drop, on, func(entry *catalog.Collection) error {
		entry.Rules.Indexes = slices.DeleteFunc(slices.Clone(entry.Rules.Indexes), func(x index.Definition) bool { return x.Name == name.Name })
		return nil
	})
	return err
}

// createKindIndex makes an index on one field. A kind with other keys has a statement of its own.
func (r *run) createKindIndex(s *syntax.CreateKindIndex) error {
	on := r.nameOf(s.On)
	def := index.Definition{Kind: s.Kind}
	if len(s.Keys) == 1 {
		def.Path = fieldPath(s.Keys[0].Expr)
	}
	if def.Path == nil {
		return r.errorAt(s.Keys[len(s.Keys)-1].Pos, fault.Query, "a %s index is on one field", s.Kind)
	}
	create, _ := indexPrivileges(s.Kind)
	if err := r.session.allow(create, on.Workspace); err != nil {
		return err
	}
	err := r.db.use(on, func(c *collection) error {
		if entry := c.definition(); entry.Find(def.Path[0].Key) >= 0 {
			def.Path[0].Key = entry.Columns[entry.Find(def.Path[0].Key)].Name
		} else if len(entry.Columns) > 0 {
			return r.errorAt(s.Keys[0].Pos, fault.Query, "table %s has no column %.100q", on, def.Path[0].Key)
		}
		return nil
	})
	if err == nil {
		def.Options, err = r.indexOptions(s.With)
	}
	if err != nil {
		return err
	}
	def.Name = cmp.Or(s.Name.Text, r.db.freeIndexName(on, fmt.Sprintf("%s_%.20s_%s", on.Name, def.Path[len(def.Path)-1].Key, s.Kind)))
	r.stats.Tag = "CREATE INDEX"
	return r.excuse(r.session.CreateIndex(&r.ctx, on, def), fault.Exists, s.IfNotExists)
}

// indexOptions returns the settings of a WITH clause as text.
func (r *run) indexOptions(with []syntax.Setting) (map[string]string, error) {
	given, err := r.settings(with)
	options := map[string]string{}
	for _, s := range given {
		options[s.Key] = string(value.AppendText(nil, s.Value))
	}
	return options, err
}

// fieldPath returns nil unless e is a name, or names joined by dots.
func fieldPath(e syntax.Expr) value.Path {
	switch e := e.(type) {
	case *syntax.Ident:
		return value.Path{{Key: e.Text}}
	case *syntax.Field:
		if path := fieldPath(e.Of); path != nil {
			return append(path, value.Step{Key: e.Name.Text})
		}
	}
	return nil
}

func (r *run) dropIndexes(s *syntax.DropIndexes) error {
	r.stats.Tag = "DROP INDEX"
	for _, t := range s.Names {
		// A plain CREATE INDEX records nothing, so its DROP INDEX must not fail.
		if err := r.excuse(r.session.DropIndex(&r.ctx, s.Kind, r.nameOf(t)), fault.NotFound, s.IfExists || s.Kind == ""); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) showIndexes(s *syntax.ShowIndexes) error {
	if err := r.session.Check(); err != nil {
		return err
	}
	all := r.session.Indexes("")
	if s.On != nil {
		on := r.nameOf(s.On)
		if _, err := r.session.Collection(on); err != nil {
			return err
		}
		all = slices.DeleteFunc(all, func(x Index) bool { return x.Collection != on })
	}
	r.stats.Tag = "SHOW"
	return r.reply(mapped(indexListing.columns, func(c virtualColumn) string { return c.name }), mapped(all, indexRow)...)
}
