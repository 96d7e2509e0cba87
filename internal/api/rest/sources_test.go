package rest

import (
	"context"

	"github.com/basalt-db/basalt/internal/ingest/source"
)

// silent is a source that has nothing.
type silent struct{}

func (silent) Check(context.Context) error             { return nil }
func (silent) Run(context.Context, *source.Feed) error { return nil }

func init() {
	source.Register(source.Kind[struct{}, struct{}]{
		Name: "silent", Anonymous: true, Open: func(source.Env, struct{}, struct{}) (source.Source, error) { return silent{}, nil },
	})
}
