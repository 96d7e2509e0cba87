package replicate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
)

// A steward decides which shards its tailer writes. There is no coordinator: every tailer works out the same plan from
// what etcd shows, and where their views differ, the lease settles it.
//
// A shard stays where it is, because a move ends the loads and transactions on it. One with no writer goes to the
// tailer that has fewest, other than the one that just let it go, or after a beat to any that can take it. Others move
// only when a tailer joins, or when theirs has etcd and no aggregator can reach it.
type steward struct {
	*Host
	known  []string               // The IDs of the tailers at the last look.
	uneven bool                   // One has joined, and this one may have more than its share.
	vacant map[*Replica]time.Time // Since when each has had no writer.
	needed time.Time              // When it last had no reason to think itself cut off.
}

func (s *steward) run(ctx context.Context) {
	for {
		changed, opened := s.node.Changed(), s.opened.Next()
		wait := s.beat()
		if s.look(); s.uneven || len(s.vacant) > 0 {
			wait /= 8
		}
		select {
		case <-changed:
		case <-opened:
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// yieldIfCutOff gives up every shard once the aggregators have been silent for so long that, were they dead, they would
// be members no more. Writes come through them, and the lease would never end by itself.
func (s *steward) yieldIfCutOff(replicas []*Replica, possible bool) {
	alone := s.aggregators.Load() == 0 && !s.node.Self().Roles.Has(cluster.Aggregator) && len(s.node.Serving(cluster.Aggregator, "")) > 0
	if possible && alone {
		if time.Since(s.needed) < s.node.TTL()+s.beat() {
			return
		}
		for _, r := range replicas {
			if r.role.Load().writes() {
				r.standBack(8, errors.New("no aggregator reaches it"))
				poke(r.yield)
			}
		}
	}
	s.needed = time.Now()
}

func (s *steward) look() {
	self, tailers, replicas := s.node.Self().ID, s.node.Serving(cluster.Tailer, ""), s.all()
	loads := map[string]int{}
	for _, m := range tailers {
		loads[m.ID], s.uneven = 0, s.uneven || !slices.Contains(s.known, m.ID)
	}
	s.known = slices.Collect(maps.Keys(loads))
	if _, serving := loads[self]; !serving {
		s.vacant, s.uneven, s.needed = nil, false, time.Now()
		return
	}
	var free []*Replica
	for _, r := range replicas {
		if holder, held := s.node.Holder(leaseOf(r.id)); !held {
			free = append(free, r)
		} else {
			r.lastWriter = holder.ID
			if _, serving := loads[holder.ID]; serving {
				loads[holder.ID]++
			}
		}
	}
	s.yieldIfCutOff(replicas, loads[self] > 0 && len(tailers) > 1)

	now, was := time.Now(), s.vacant
	s.vacant = make(map[*Replica]time.Time, len(free))
	for _, r := range free {
		if s.vacant[r] = was[r]; was[r].IsZero() {
			s.vacant[r] = now
		}
		light := slices.DeleteFunc(slices.Clone(tailers), func(m cluster.Member) bool { return m.ID == r.lastWriter && len(tailers) > 1 })
		least := loads[slices.MinFunc(light, func(a, b cluster.Member) int { return loads[a.ID] - loads[b.ID] }).ID]
		light = slices.DeleteFunc(light, func(m cluster.Member) bool { return loads[m.ID] > least })
		first := light[cluster.Place([]string{r.id}, light)[0]].ID
		if loads[first]++; (first == self || now.Sub(s.vacant[r]) > s.beat()) && now.After(*r.shy.Load()) {
			poke(r.chosen)
		}
	}
	if s.uneven = s.uneven && loads[self] > slices.Min(slices.Collect(maps.Values(loads)))+1; s.uneven && len(free) == 0 {
		for _, r := range replicas {
			if ro := r.role.Load(); ro.writes() && !ro.shard.Occupied() {
				poke(r.yield)
				break
			}
		}
	}
}
