package startree

import (
	"slices"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/vector"
)

// ground is a table as a snapshot has it. It is zero for a plot whose table the snapshot lacks.
type ground struct {
	table *segment.Table
	gone  *dead.Set
}

// follow makes stale whatever differs between a plot's dead rows and a snapshot's, which may be the older.
func (t *Tree) follow(p *plot, g ground) {
	switch lost := g.table == nil; {
	case lost != p.lost:
		for cell := range uint32(p.count()) {
			t.spoil(p.base + cell)
		}
		p.lost = lost
	case g.gone != p.gone:
		width := widthFor(p.count())
		differs := func(row uint32) bool {
			if at := int(row) - p.first; at >= 0 && at < p.rows {
				t.spoil(p.base + uint32(kernel.At(p.cellOf, at, width)))
			}
			return true
		}
		added := 0
		g.gone.Since(p.gone)(func(row uint32) bool {
			added++
			return differs(row)
		})
		if p.gone.Count()+added != g.gone.Count() {
			p.gone.Since(g.gone)(differs)
		}
	}
	p.gone = g.gone
}

func (t *Tree) spoil(record uint32) {
	if !t.stale[record] {
		t.stale[record] = true
		for _, parent := range t.parents.at(int(record)) {
			t.spoil(parent)
		}
	}
}

// empty reports whether a fresh record has no live rows. Its other states then mean nothing.
func (t *Tree) empty(record uint32) bool {
	counts := &t.states[0]
	if counts.Const {
		record = 0
	}
	return counts.Words[record] == 0
}

// refresh works out again those of the records that are stale.
func (t *Tree) refresh(grounds []ground, records []uint32) error {
	var cells, derived, sources []uint32
	for _, r := range records {
		switch {
		case !t.stale[r]:
		case int(r) < t.cells:
			cells = append(cells, r)
		default:
			derived, sources = append(derived, r), append(sources, t.sources.at(int(r)-t.cells)...)
		}
	}
	slices.Sort(cells)
	for i := 0; len(cells) > 0; i++ {
		p := &t.plots[i]
		n, _ := slices.BinarySearch(cells, p.base+uint32(p.count()))
		for some := range slices.Chunk(cells[:n], vector.Size) {
			if err := t.reread(p, grounds[i].table, some); err != nil {
				return err
			}
		}
		cells = cells[n:]
	}
	if derived == nil {
		return nil
	}
	if err := t.refresh(grounds, sources); err != nil {
		return err
	}
	for some := range slices.Chunk(derived, vector.Size) {
		if err := t.recombine(some); err != nil {
			return err
		}
	}
	return nil
}

// reread works out the states of a plot's cells from their live rows.
func (t *Tree) reread(p *plot, table *segment.Table, cells []uint32) error {
	e := t.index.evaluators.Get().(*evaluator)
	defer t.index.evaluators.Put(e)
	return t.recompute(cells, func(cell uint32, rows []uint32) []uint32 {
		if p.lost {
			return rows
		}
		cell -= p.base
		start, n := len(rows), int(p.starts[cell+1]-p.starts[cell])
		rows = slices.Grow(rows, n)[:start+n]
		members := rows[start:]
		kernel.Unpack32(members, p.members, int(p.starts[cell]), widthFor(p.rows))
		for i := range members {
			members[i] += uint32(p.first)
		}
		return rows[:start+len(slices.DeleteFunc(members, p.gone.Has))]
	}, func(states []function.Accumulator, rows, groups []uint32) error {
		return e.add(states, table, segment.Slots{N: len(rows), At: rows}, groups)
	})
}

// recombine works out the states of records from their sources, which are fresh.
func (t *Tree) recombine(records []uint32) error {
	x := t.index
	e := x.evaluators.Get().(*evaluator)
	defer x.evaluators.Put(e)
	return t.recompute(records, func(r uint32, sources []uint32) []uint32 {
		start := len(sources)
		sources = append(sources, t.sources.at(int(r)-t.cells)...)
		return sources[:start+len(slices.DeleteFunc(sources[start:], t.empty))]
	}, func(states []function.Accumulator, sources, groups []uint32) error {
		for i := range t.states {
			e.partials[i].Take(&t.states[i], sources)
		}
		for i, state := range states {
			if err := state.Combine(groups, e.partials[x.offsets[i]:x.offsets[i+1]]); err != nil {
				return err
			}
		}
		return nil
	})
}

// recompute replaces the states of at most a batch of records. list appends the inputs of one, and fold takes them.
func (t *Tree) recompute(records []uint32, list func(record uint32, inputs []uint32) []uint32,
	fold func(states []function.Accumulator, inputs, groups []uint32) error,
) error {
	var inputs, groups []uint32
	for g, r := range records {
		inputs = list(r, inputs)
		for groups = slices.Grow(groups, len(inputs)-len(groups)); len(groups) < len(inputs); {
			groups = append(groups, uint32(g))
		}
	}
	states := t.index.newStates(len(records))
	for at := 0; at < len(inputs); at += vector.Size {
		end := min(at+vector.Size, len(inputs))
		if err := fold(states, inputs[at:end], groups[at:end]); err != nil {
			return err
		}
	}
	for i, state := range states {
		for j, partial := range state.Partial(0, len(records)) {
			for g, r := range records {
				if i == 0 || !t.empty(r) { // The nulls of an empty record would slow a column of plain numbers.
					store(&t.states[t.index.offsets[i]+j], int(r), partial.Value(g))
				}
			}
		}
	}
	for _, r := range records {
		t.stale[r] = false
	}
	return nil
}
