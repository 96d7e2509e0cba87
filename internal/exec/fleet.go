package exec

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// Engine is the leaves that a query may use.
type Engine struct {
	*Station
	Name string
	// Leaves returns those that are ready, in a steady order, and an error if there are none. It may wait for some, and
	// is called only if the query needs them.
	Leaves func(context.Context) ([]cluster.Member, error)
	Memory int64 // The most that the query may use on each; zero leaves that to them.

	prefer plan.JoinStrategy
}

type placement struct {
	of     uint64 // A hash of the parts and the leaves.
	leaves []int
}

// Place returns the index of the leaf that reads each part of a stored collection. The caller must not change it.
func (st *Station) Place(s *shard.Snapshot, leaves []cluster.Member) []int {
	shards := s.Shards()
	facts := make([]byte, 0, 64+8*len(s.Parts))
	for _, leaf := range leaves {
		facts = append(append(facts, leaf.ID...), 0)
	}
	facts = append(facts, shards[0].Shard...)
	for i := range s.Parts {
		facts = binary.LittleEndian.AppendUint64(facts, s.Parts[i].Key())
	}
	hash := xxh3.Hash(facts)
	cached := &st.placements[hash%uint64(len(st.placements))]
	if p := cached.Load(); p != nil && p.of == hash {
		return p.leaves
	}
	keys, weights := make([]string, len(s.Parts)), make([]int64, len(s.Parts))
	for i, part := range s.Parts {
		// Every leaf has the tails in memory. They weigh nothing, so that their growth moves no segment.
		if keys[i] = shards[part.Shard].Shard + "/" + strconv.FormatUint(part.ID, 10); part.Table.Sealed() {
			weights[i] = int64(part.Table.Rows())
		}
	}
	p := &placement{hash, cluster.PlaceWeighted(keys, weights, leaves)}
	cached.Store(p)
	return p.leaves
}

// trusted leaves out the members that were lately out of reach, and whose leases may yet run out, unless that is all.
func (st *Station) trusted(leaves []cluster.Member) []cluster.Member {
	others := slices.DeleteFunc(slices.Clone(leaves), func(m cluster.Member) bool {
		until, ok := st.suspects.Load(m.ID)
		if ok && time.Now().After(until.(time.Time)) {
			st.suspects.Delete(m.ID)
			return false
		}
		return ok
	})
	if len(others) == 0 {
		return leaves
	}
	return others
}

// fleet is one query's leaves. Its work is cut into slots, one for each leaf at the start; when a leaf fails, another
// takes over its slots.
type fleet struct {
	*Engine
	first     []cluster.Member
	snapshots []*shard.Snapshot
	unpin     func()

	mu      sync.Mutex
	slots   []cluster.Member
	failed  []string // IDs.
	retries int64
}

// distribute moves what it can of the plan to the engine's leaves.
func (r *run) distribute() (err error) {
	onLeaves := func(s *shard.Snapshot) bool { return len(s.Parts) > 0 && s.Shards() != nil }
	stored := func(source int) bool { return onLeaves(r.Snapshots[source]) }
	if !slices.ContainsFunc(r.Snapshots, onLeaves) {
		return nil
	}
	var leaves []cluster.Member
	if r.wait(func() { leaves, err = r.Engine.Leaves(r.ctx) }); err != nil {
		return err
	}
	if leaves = r.Engine.trusted(leaves); len(leaves) == 1 && leaves[0].ID == r.Engine.Node.Self().ID {
		return nil
	}
	r.fleet = &fleet{Engine: r.Engine, first: leaves, slots: slices.Clone(leaves), snapshots: slices.Clone(r.Snapshots)}
	r.fleet.pinSoon(r.ctx)
	p := *r.Plan
	p.Root = plan.Distribute(p.Root, plan.Topology{Leaves: len(leaves), Stored: stored, Varied: r.varied, Prefer: r.Engine.prefer})
	r.Plan = &p
	return nil
}

// varied is [plan.Topology.Varied]. It reads one segment's sketch, however many there are.
func (r *run) varied(source int, path value.Path, least int) bool {
	largest := slices.MaxFunc(r.Snapshots[source].Parts, func(a, b shard.Part) int { return a.Table.Rows() - b.Table.Rows() }).Table
	if largest.Rows() < least || !largest.Sealed() {
		return false
	}
	n, _ := segment.Distinct([]*segment.Table{largest}, path) // Damage is for the scan to report.
	return n >= int64(least)
}

func tablesOf(s *shard.Snapshot) (tables []*segment.Table) {
	for _, part := range s.Parts {
		tables = append(tables, part.Table)
	}
	return tables
}

func (f *fleet) leaf(slot int) cluster.Member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.slots[slot]
}

// leafError is a failure that another leaf might not meet.
type leafError struct {
	id string
	error
}

func (e leafError) Unwrap() error { return e.error }

// blame makes an error a leaf's, unless it is the query's own.
func blame(id string, err error) error {
	if err != nil && slices.Contains([]fault.Kind{fault.Unavailable, fault.Cancelled, fault.Corrupt, fault.Internal}, fault.KindOf(err)) {
		return leafError{id, err}
	}
	return err
}

// persist runs attempt until it no longer fails through a leaf, or no leaf is left to try.
func (f *fleet) persist(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		failure, ok := errors.AsType[leafError](err)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		} else if !ok {
			return err
		}
		if err := f.replace(failure); err != nil {
			return err
		}
	}
}

// replace gives the slots of a leaf that failed to others. The last resort is this node, which has the snapshots.
func (f *fleet) replace(failure leafError) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.ContainsFunc(f.slots, func(m cluster.Member) bool { return m.ID == failure.id }) {
		return nil
	}
	if f.failed = append(f.failed, failure.id); cluster.Unreachable(failure) {
		f.suspects.Store(failure.id, time.Now().Add(f.Node.TTL()))
	}
	failed := func(m cluster.Member) bool { return slices.Contains(f.failed, m.ID) }
	spare := slices.DeleteFunc(f.Node.Serving(cluster.Leaf, f.Name), failed)
	if len(spare) == 0 {
		if spare = append(spare, f.Node.Self()); failed(spare[0]) {
			return failure.error
		}
	}
	f.retries++
	f.Logger.Warn("a leaf failed, and its part of a query is run elsewhere", "leaf", failure.id, "error", failure.error)
	load := map[string]int{}
	for _, m := range f.slots {
		load[m.ID]++
	}
	for i := range f.slots {
		if f.slots[i].ID == failure.id {
			f.slots[i] = slices.MinFunc(spare, func(a, b cluster.Member) int { return load[a.ID] - load[b.ID] })
			load[f.slots[i].ID]++
		}
	}
	return nil
}
