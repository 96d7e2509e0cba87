package db

import (
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/vector"
)

// fanout is what a [DB] keeps to run queries on a cluster's leaves.
type fanout struct {
	station *exec.Station // Nil on one node.
	engines engines
}

// runPlan runs a query, on an aggregator with the help of its engine's leaves.
func (r *run) runPlan(q exec.Query, emit func(columns []*vector.Vector, n int) error) (exec.Stats, error) {
	d := r.db
	alone := d.station == nil || !r.query.forwarded && !d.has(cluster.Aggregator)
	if alone && r.query.Engine == "" {
		return exec.Run(&r.ctx, q, emit)
	}
	name := r.engineName()
	booked := &booking{run: r, pool: d.poolOf(name)}
	if err := r.checkEngine(name); err != nil {
		return exec.Stats{}, err
	}
	if !alone {
		q.Engine = &exec.Engine{Station: d.station, Name: booked.pool, Memory: r.memory, Leaves: booked.leaves}
	}
	var stats exec.Stats
	defer booked.end(&stats)
	stats, err := exec.Run(&r.ctx, q, emit)
	return stats, err
}
