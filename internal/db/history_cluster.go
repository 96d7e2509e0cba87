package db

import (
	"context"
	"slices"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
)

// A statement's record stays on the aggregator that ran it, and the others ask for it.
const (
	queriesMethod      = "queries"
	ingestErrorsMethod = "ingest-errors"
)

// queriesRequest asks for one statement, or with no ID for all that are running.
type queriesRequest struct {
	Viewer   viewer
	ID       QueryID
	Cancel   bool
	Finished bool
}

// sentQuery is a [QueryInfo] that JSON can carry.
type sentQuery struct {
	QueryInfo
	Err *fault.Error
}

func sendQuery(info QueryInfo) sentQuery {
	sent := sentQuery{QueryInfo: info}
	if info.Err != nil {
		sent.Err = fault.New(fault.KindOf(info.Err), "%v", info.Err)
	}
	return sent
}

func (q sentQuery) received() QueryInfo {
	if q.Err != nil {
		q.QueryInfo.Err = q.Err
	}
	return q.QueryInfo
}

// sentIngestError is an ingestError that JSON can carry.
type sentIngestError struct {
	Error ingestError
	By    rejectedBy
}

func (d *DB) ingestErrorsElsewhere() []ingestError {
	return mapped(slices.Concat(askOthers[[]sentIngestError](d, 0, ingestErrorsMethod, nil)...), func(e sentIngestError) ingestError {
		e.Error.by = e.By
		return e.Error
	})
}

func (d *DB) serveQueries() {
	cluster.Answer(d.opts.Cluster, ingestErrorsMethod, func(context.Context, struct{}) ([]sentIngestError, error) {
		d.refusedRecords.mu.Lock()
		defer d.refusedRecords.mu.Unlock()
		return mapped(d.refusedRecords.last.items, func(e ingestError) sentIngestError { return sentIngestError{e, e.by} }), nil
	})
	cluster.Answer(d.opts.Cluster, queriesMethod, func(_ context.Context, r queriesRequest) ([]sentQuery, error) {
		return mapped(d.queriesHere(r), sendQuery), nil
	})
}

func (d *DB) queriesElsewhere(r queriesRequest) []QueryInfo {
	return mapped(slices.Concat(askOthers[[]sentQuery](d, cluster.Aggregator, queriesMethod, r)...), sentQuery.received)
}
