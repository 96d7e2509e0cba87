package exec

import (
	"fmt"
	"slices"

	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// DESCRIBE lists this many paths, the shallowest first, and this many keys of one nested object, the first by bytes.
const (
	maxDescribed     = 10_000
	maxDescribedKeys = 1_000
)

func describedKeys(depth int) int {
	if depth == 0 {
		return maxDescribed
	}
	return maxDescribedKeys
}

// described is one path.
type described struct {
	steps  []value.Value
	census *segment.Census
	total  int64 // The documents that have its parent.
}

func (r *run) describe(n *plan.Describe, open opener) error {
	snapshot := r.Snapshots[n.Source]
	counter := segment.Counter{MaxDepth: n.MaxDepth, MaxKeys: describedKeys}
	for _, part := range snapshot.Parts {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		counter.Add(part.Table, part.Dead)
	}

	paths, shortened := []described{{census: &counter.Root}}, false
	for i := 0; i < len(paths); i++ {
		parent := paths[i]
		add := func(step string, census *segment.Census, container value.Kind) {
			if len(paths) > maxDescribed {
				shortened = true
				return
			}
			steps := append(slices.Clip(parent.steps), value.NewString(step))
			paths = append(paths, described{steps, census, parent.census.Documents(container)})
		}
		for _, key := range parent.census.SortedKeys(describedKeys(len(parent.steps))) {
			add(key, parent.census.Keys[key], value.Object)
		}
		if elem := parent.census.Elem; elem != nil && len(elem.Tallies) > 0 {
			add("*", elem, value.Array)
		}
		shortened = shortened || parent.census.Cut
	}
	if shortened {
		r.stats.Warnings = append(r.stats.Warnings, fmt.Sprintf(
			"DESCRIBE is shortened to %d paths and to %d keys of a nested object; the other paths can still be queried",
			maxDescribed, maxDescribedKeys))
	}

	paths = paths[1:]
	slices.SortStableFunc(paths, func(a, b described) int { return slices.CompareFunc(a.steps, b.steps, value.Compare) })
	columns := make([]vector.Vector, n.Width())
	for _, p := range paths {
		for kind := range value.Kinds {
			if count := p.census.Documents(kind); count > 0 {
				row := [...]value.Value{value.NewArray(p.steps), value.NewString(kind.String()), value.NewInt(count), value.NewInt(p.total)}
				for i, v := range row {
					columns[i].Push(v)
				}
			}
		}
	}
	return r.emit(columns, vector.Sequence(nil, 0, columns[0].N), open)
}
