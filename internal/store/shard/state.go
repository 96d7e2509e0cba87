package shard

import (
	"cmp"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// A tail is the rows that are in the log and in memory but in no segment. All but first belongs to the writer.
type tail struct {
	first   uint64 // The offset of the entry that began it.
	builder *segment.Builder
	logged  int64   // Bytes of log since it began.
	fills   bool    // The one before it did, so it is likely to.
	ids     idIndex // Of every row. Only finding old rows needs it, so applying an entry leaves it alone.
}

// termShift is where a part's ID has the number of its writer's claim. No two writers give out one ID, so one that has
// been fenced and does not know it cannot overwrite or delete its successor's files.
const termShift = 32

// state is what the log's entries add up to.
type state struct {
	parts  parts // A tail's Table is nil from a change until the next snapshot.
	offset uint64
	lastID uint64 // The highest part ID in any entry.
	fields fieldSet
	ledger ledger

	checkpointDue uint64 // The last offset that called for a checkpoint.
	logged        int64  // Bytes of log since then.

	following bool // Another node decides where tails end.
}

// apply adds the entry at offset, whose encoding took size bytes. It reads no segment, so recovery can apply entries
// about files that are long gone.
func (st *state) apply(offset uint64, e *entry, size int, limits limits) error {
	if offset != st.offset+1 {
		return fault.New(fault.Corrupt, "it follows entry %d", st.offset)
	}
	if e.claim {
		st.lastID = (st.lastID>>termShift + 1) << termShift
	}
	if e.clear {
		st.endTail()
		for i := range st.parts {
			p := &st.parts[i]
			p.gone = dead.All(p.size.rows)
			p.Dead, p.diedAt = p.gone, cmp.Or(p.diedAt, e.time)
		}
	}
	if len(e.rows) > 0 {
		if open := st.parts.open(); open == nil || open.ID != e.tail {
			if err := st.claim(e.tail); err != nil {
				return err
			}
			st.endTail()
			fills := st.following && open != nil && open.size.reaches(limits.tail)
			st.parts = append(st.parts, Part{ID: e.tail, tail: &tail{first: offset, builder: segment.NewBuilder(), fills: fills}})
		}
		st.parts.open().extend(e.rows)
		st.anticipate(limits)
	}
	if err := st.replace(e.drop, e.add); err != nil {
		return err
	}
	for n, k := range slices.Concat(e.kills, e.burials) {
		i := st.parts.find(k.part)
		if i < 0 || int(slices.Max(k.rows)) >= st.parts[i].size.rows {
			return fault.New(fault.Corrupt, "it ends rows that part %d does not have", k.part)
		}
		if p := &st.parts[i]; n < len(e.kills) {
			p.end(k.rows, e.time)
		} else {
			p.Dead = p.Dead.With(k.rows)
		}
	}
	st.ledger.record(e.marks, e.time, limits.receipts)
	st.fields = st.fields.with(e.fields)
	st.offset = offset
	st.outlive(e)

	size = max(size, limits.entryBytes)
	st.countLogged(size)
	if st.logged += int64(size); st.logged >= limits.logBytes || len(e.drop) > 0 || len(e.add) > 0 {
		st.checkpointDue, st.logged = offset, 0
	}
	return nil
}

// extend appends rows to a tail.
func (p *Part) extend(tables []*segment.Table) {
	b := p.tail.builder
	for _, t := range tables {
		b.Append(t, nil)
	}
	p.Table, p.size = nil, amount{b.Rows(), int64(b.Size())}
}

// anticipate gives the open tail all its room at once, if it is likely to fill. Growing by steps would be a third of a
// follower's work. It waits until the tail shows its columns' shares, and would be sealed if the writes stopped.
func (st *state) anticipate(limits limits) {
	if open := st.parts.open(); open.tail.fills && open.size.rows > limits.idleRows {
		open.tail.fills = false
		open.tail.builder.Expect(min(limits.tail.rows, int(int64(open.size.rows)*limits.tail.bytes/open.size.bytes)))
	}
}

// countLogged charges an entry to the open tail, which keeps it from being trimmed.
func (st *state) countLogged(size int) {
	if open := st.parts.open(); open != nil {
		open.tail.logged += int64(size)
	}
}

// claim notes the ID of a new part.
func (st *state) claim(id uint64) error {
	if id == 0 || st.parts.find(id) >= 0 {
		return fault.New(fault.Corrupt, "it cannot begin part %d", id)
	}
	if !loose(id) {
		st.lastID = max(st.lastID, id)
	}
	return nil
}

// replace drops parts and adds segments. These take the place of the oldest part that they replace, but always come
// before the tails.
func (st *state) replace(drop []uint64, add parts) error {
	place := len(st.parts.segments())
	for _, id := range drop {
		i := st.parts.find(id)
		if i < 0 {
			return fault.New(fault.Corrupt, "it drops part %d, which does not exist", id)
		}
		st.parts, place = slices.Delete(st.parts, i, i+1), min(place, i)
	}
	for i, p := range add {
		if err := st.claim(p.ID); err != nil {
			return err
		}
		st.parts = slices.Insert(st.parts, place+i, Part{ID: p.ID, Table: p.Table, size: p.size, file: p.file})
	}
	return nil
}

// freeze closes the open tail to new rows. This needs no entry: the next rows name a new tail, which says as much.
func (st *state) freeze() {
	if !st.following {
		st.endTail()
	}
}

func (st *state) endTail() {
	if open := st.parts.open(); open != nil {
		open.frozen = true
	}
}

// freezeIfFull freezes a tail that is due to be sealed. It is apart from apply so that a log can be replayed under
// other limits than it was written with.
func (st *state) freezeIfFull(limits limits) {
	if open := st.parts.open(); open != nil && (open.size.reaches(limits.tail) || open.tail.logged >= limits.logBytes) {
		st.freeze()
	}
}
