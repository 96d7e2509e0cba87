package db

import (
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	handle((*run).createWorkspace)
	handle((*run).show)
	defineVirtual(Name{Workspace: SystemWorkspace, Name: "workspaces"}, virtual{
		columns: []virtualColumn{{"name", value.String}},
		documents: func(r *run, add func(value.Value)) error {
			all, err := r.session.Workspaces(&r.ctx)
			for _, w := range all {
				add(value.NewObject([]value.Member{{Key: "name", Value: value.NewString(w.Name)}}))
			}
			return err
		},
	})
}

func (r *run) createWorkspace(s *syntax.CreateWorkspace) error {
	if s.With != nil {
		return r.errorAt(s.With[0].Name.Pos, fault.Query, "there is no setting %s", s.With[0].Name.Text)
	}
	_, err := r.session.CreateWorkspace(&r.ctx, s.Name.Text, "")
	return r.excuse(err, fault.Exists, s.IfNotExists)
}

func (r *run) show(*syntax.Show) error {
	all, err := r.session.Workspaces(&r.ctx)
	if err != nil {
		return err
	}
	rows := make([][]value.Value, len(all))
	for i, w := range all {
		rows[i] = []value.Value{value.NewString(w.Name)}
	}
	return r.reply([]string{"name"}, rows...)
}
