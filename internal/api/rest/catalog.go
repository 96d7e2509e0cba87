package rest

import (
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

var (
	workspaceRequest  = shape{name: "the request", known: []string{"name", "description"}}
	collectionRequest = shape{
		name:    "the request",
		known:   append([]string{"name", "sources", "clustering_key", "storage_compression_type", "source_download_soft_limit_bytes"}, db.CollectionSettings...),
		unbuilt: []string{"field_mappings", "event_time_info", "insert_only"},
	}
	collectionUpdate = shape{name: "the request", known: db.CollectionSettings}
)

type workspaceBody struct {
	Name            string    `json:"name"`
	Description     string    `json:"description"`
	CreatedAt       time.Time `json:"created_at"`
	CreatedBy       string    `json:"created_by"`
	CollectionCount int       `json:"collection_count"`
}

func showWorkspace(w db.Workspace) workspaceBody {
	return workspaceBody{w.Name, w.Description, w.CreatedAt, w.CreatedBy, w.Collections}
}

type collectionBody struct {
	Name            string                `json:"name"`
	Workspace       string                `json:"workspace"`
	RRN             string                `json:"rrn"`
	Description     string                `json:"description"`
	CreatedAt       time.Time             `json:"created_at"`
	CreatedBy       string                `json:"created_by"`
	Status          string                `json:"status"`
	Stats           collectionStats       `json:"stats"`
	ReadOnly        bool                  `json:"read_only"`
	InsertOnly      bool                  `json:"insert_only"`
	Sources         []object              `json:"sources"`
	Transformation  *sqlBody              `json:"field_mapping_query,omitempty"`
	FieldMappings   [0]int                `json:"field_mappings"`
	Aliases         []aliasBody           `json:"aliases"`
	Shards          int                   `json:"shards,omitempty"`
	RetentionSecs   int64                 `json:"retention_secs,omitempty"`
	TombstoneSecs   int64                 `json:"tombstone_secs,omitempty"`
	EraseWithinSecs int64                 `json:"erase_within_secs,omitempty"`
	LocalSecs       int64                 `json:"local_secs,omitempty"`
	VersionField    string                `json:"version_field,omitempty"`
	Unindexed       []string              `json:"unindexed,omitempty"`
	KeepFirst       bool                  `json:"keep_first,omitempty"`
	MergeRules      map[string]patch.Rule `json:"merge_rules,omitempty"`
}

type collectionStats struct {
	DocCount          int64   `json:"doc_count"`
	TotalSize         int64   `json:"total_size"`
	TotalIndexSize    int64   `json:"total_index_size"`
	ColumnIndexSize   int64   `json:"column_index_size"`
	InvertedIndexSize int64   `json:"inverted_index_size"`
	RowIndexSize      int64   `json:"row_index_size"`
	FillProgress      float64 `json:"fill_progress"`
}

func showCollection(c db.Collection) collectionBody {
	body := collectionBody{
		Name: c.Name, Workspace: c.Workspace, RRN: "rrn:col:basalt:" + c.ID, Description: c.Description,
		CreatedAt: c.CreatedAt, CreatedBy: c.CreatedBy, Status: "READY", Aliases: showAll(c.Aliases, showAlias),
		RetentionSecs: int64(c.Rules.Retention / time.Second), TombstoneSecs: int64(c.Rules.Tombstones / time.Second),
		EraseWithinSecs: int64(c.Rules.EraseWithin / time.Second), LocalSecs: int64(c.Rules.LocalFor / time.Second), Shards: c.Shards,
		VersionField: c.Rules.Version, KeepFirst: c.Rules.KeepFirst, Unindexed: c.Rules.Unindexed, MergeRules: c.Rules.Merge,
		Stats: collectionStats{
			DocCount: c.Documents, TotalSize: c.Bytes, TotalIndexSize: c.Sizes.Columns + c.Sizes.Index + c.Sizes.RowIndex,
			ColumnIndexSize: c.Sizes.Columns, InvertedIndexSize: c.Sizes.Index, RowIndexSize: c.Sizes.RowIndex,
			FillProgress: 1,
		},
	}
	if body.Sources = showAll(c.Following, showSource); c.Transformation != "" {
		body.Transformation = &sqlBody{c.Transformation}
	}
	if c.Offline != nil {
		body.Status = "UNKNOWN"
	}
	return body
}

// showAll never returns nil, since an empty list must be [].
func showAll[T, Body any](items []T, show func(T) Body) []Body {
	bodies := make([]Body, len(items))
	for i, item := range items {
		bodies[i] = show(item)
	}
	return bodies
}

func createWorkspace(c call) error {
	body, err := c.readObject(&workspaceRequest)
	f := fields{err}
	name, description := f.requiredText(body, "name"), f.text(body, "description")
	if f.err != nil {
		return f.err
	}
	w, err := c.session.CreateWorkspace(c.r.Context(), name, description)
	return c.replyData(showWorkspace(w), err)
}

func getWorkspace(c call) error {
	w, err := c.session.Workspace(c.r.Context(), c.r.PathValue("ws"))
	return c.replyData(showWorkspace(w), err)
}

func listWorkspaces(c call) error {
	all, err := c.session.Workspaces(c.r.Context())
	return c.replyData(showAll(all, showWorkspace), err)
}

func deleteWorkspace(c call) error {
	w, err := c.session.DeleteWorkspace(c.r.Context(), c.r.PathValue("ws"))
	return c.replyData(showWorkspace(w), err)
}

// settingsIn returns the settings that a request gives. Clients send null for what they leave alone.
func settingsIn(body value.Value) []db.Setting {
	return slices.DeleteFunc(slices.Clone(body.Members()), func(m value.Member) bool {
		return m.Value.IsNull() || !slices.Contains(db.CollectionSettings, m.Key)
	})
}

func createCollection(c call) error {
	body, err := c.readObject(&collectionRequest)
	f := fields{err}
	name := db.Name{Workspace: c.r.PathValue("ws"), Name: f.requiredText(body, "name")}
	var sources []value.Value
	if !body.Field("sources").IsNull() {
		sources = showAll(f.array(body, "sources"), withoutReported)
	}
	settings := settingsIn(body)
	if !body.Field("clustering_key").IsNull() {
		keys := showAll(f.array(body, "clustering_key"), func(key value.Value) string { return syntax.QuoteName(f.requiredText(key, "field_name")) })
		settings = append(settings, db.Setting{Key: "primary_index", Value: value.NewString(strings.Join(keys, ", "))})
	}
	if f.err != nil {
		return f.err
	}
	info, err := c.session.CreateCollectionFrom(c.r.Context(), name, sources, settings...)
	created := showCollection(info)
	created.Status = "CREATED"
	return c.replyData(created, err)
}

func updateCollection(c call) error {
	body, err := c.readObject(&collectionUpdate)
	if err != nil {
		return err
	}
	info, err := c.session.UpdateCollection(c.r.Context(), c.collection(), settingsIn(body)...)
	return c.replyData(showCollection(info), err)
}

func getCollection(c call) error {
	info, err := c.session.Collection(c.collection())
	return c.replyData(showCollection(info), err)
}

func listCollections(c call) error {
	all, err := c.session.Collections(c.r.Context(), c.r.PathValue("ws"))
	return c.replyData(showAll(all, showCollection), err)
}

func deleteCollection(c call) error {
	info, err := c.session.DeleteCollection(c.r.Context(), c.collection())
	body := showCollection(info)
	body.Status = "DELETED"
	return c.replyData(body, err)
}
