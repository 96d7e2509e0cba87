package db

import (
	"context"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/value"
)

// SampleFile returns the first records of a file that is meant for a new collection in a workspace, and stores nothing.
func (s *Session) SampleFile(ctx context.Context, workspace string, u Upload) (source.Sample, error) {
	if err := s.allow(auth.CreateCollection, workspace); err != nil {
		return source.Sample{}, err
	}
	return source.SampleFile(ctx, format.Input{Name: u.Name, Reader: u.Body, TempDir: s.db.spillDir}, u.Options)
}

// SampleSource does the same for a source, given as the object of a REST request. It needs what creating it would.
func (s *Session) SampleSource(ctx context.Context, workspace string, request value.Value) (none source.Sample, err error) {
	if err := s.allow(auth.CreateCollection|auth.QueryData, workspace); err != nil {
		return none, err
	}
	def, err := s.newSource(ctx, request)
	if err != nil {
		return none, err
	}
	via, err := s.useIntegration(ctx, def.Integration, def.Kind)
	if err != nil {
		return none, err
	}
	runner, err := s.db.openSource(def, via)
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, upstreamPatience)
	defer cancel()
	return runner.Sample(ctx)
}
