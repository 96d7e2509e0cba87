package db

import (
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	_ "github.com/basalt-db/basalt/internal/store/index/address" // These two are built unasked.
	_ "github.com/basalt-db/basalt/internal/store/index/geo"
	"github.com/basalt-db/basalt/internal/store/index/similarity"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// similarityListing is indexListing under Rockset's names.
var similarityListing = listing{
	columns: []virtualColumn{
		{"workspace", value.String}, {"name", value.String}, {"collection", value.String}, {"field", value.String},
		{"options", value.Object}, {"index_status", value.String},
	},
	rows: func(r *run, workspace string) ([][]value.Value, error) {
		all := slices.DeleteFunc(r.session.Indexes(workspace), func(x Index) bool { return x.Kind != similarity.Kind })
		return mapped(all, func(x Index) []value.Value {
			row := indexRow(x)
			return append([]value.Value{row[0], row[2], row[1]}, row[4:7]...)
		}), nil
	},
}

func init() {
	handle((*run).createSimilarityIndex)
	defineVirtual(Name{Workspace: SystemWorkspace, Name: "similarity_index"},
		virtual{columns: similarityListing.columns, documents: similarityListing.documents})
}

func (r *run) createSimilarityIndex(s *syntax.CreateSimilarityIndex) error {
	plain := s.CreateKindIndex
	if on := r.nameOf(s.On); s.Workspace.Text != "" && s.Workspace.Text != on.Workspace {
		return r.errorAt(s.Workspace.Pos, fault.Query, "an index belongs to the workspace of its collection, which is %s", on.Workspace)
	}
	if s.As != nil {
		given, err := r.indexOptions([]syntax.Setting{{Name: syntax.Name{Pos: s.As.Place(), Text: "as"}, Value: s.As}})
		if err == nil {
			given, err = similarity.ParseFactory(given["as"])
		}
		if err != nil {
			return err
		}
		for name, text := range given {
			setting := syntax.Setting{Name: syntax.Name{Pos: s.As.Place(), Text: name}, Value: &syntax.Constant{Value: value.NewString(text)}}
			plain.With = append(slices.Clip(plain.With), setting)
		}
	}
	return r.createKindIndex(&plain)
}
