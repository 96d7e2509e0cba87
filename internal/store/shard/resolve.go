package shard

import (
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// tombstoneField holds the version in a tombstone: a hidden row that remembers a delete. No document has this field.
const tombstoneField = "_op"

type presence uint8

const (
	absent presence = iota
	present
	buried // A tombstone.
)

// A holding is what an id stands for: nothing, a row of a table, or a value. A row is rebuilt only if it must be.
type holding struct {
	table   *segment.Table
	amended *amendment // Of that row, or nil.
	doc     value.Value
	row     uint32
	is      presence
	setBy   int32 // One more than the number of the last change that took effect.
}

func (h *holding) field(key string) value.Value {
	if h.amended != nil {
		if _, amended := slices.BinarySearch(h.amended.fields, key); amended {
			return h.amended.values.Field(key)
		}
	}
	if h.table != nil {
		return h.table.Field(h.row, key)
	}
	return h.doc.Field(key)
}

func (h *holding) document() value.Value {
	switch {
	case h.is != present:
		return value.Value{}
	case h.amended != nil:
		members := slices.DeleteFunc(h.table.Document(h.row).Members(), func(m value.Member) bool {
			_, amended := slices.BinarySearch(h.amended.fields, m.Key)
			return amended
		})
		return value.NewObject(append(members, h.amended.values.Members()...))
	case h.table != nil:
		return h.table.Document(h.row)
	}
	return h.doc
}

// A resolver works out what some batches do: which stored rows end, and which rows begin. It changes nothing.
//
// Changes are numbered across the batches. An id goes by the number of its last change.
type resolver struct {
	rules *Rules
	now   int64
	limit int // For the documents that merges and patches make,
	room  int // and what is left of it.

	keys   keys      // Of each change.
	idOf   []uint32  // Of each change.
	held   []holding // By id.
	wanted keys      // The ids that have not been found,
	which  []uint32  // and their numbers.
	found  []match
	next   int // The number of the next change.
}

// A match is rows of one part, and the ids that they have.
type match struct {
	part      uint64
	rows, ids []uint32
}

// keysOfPieces returns the id of each change, which it borrows.
func keysOfPieces(pieces []Piece, n int) keys {
	ids := make([]string, 0, n)
	for _, p := range pieces {
		ids = p.IDs(ids)
	}
	return hashed(ids)
}

func (s *Shard) newResolver(rules *Rules, k keys) *resolver {
	n := len(k.ids)
	r := &resolver{rules: rules, now: s.now(), limit: int(s.limits.segment.bytes), room: int(s.limits.segment.bytes), keys: k, held: make([]holding, n)}
	r.idOf, r.which = vector.Sequence(nil, 0, n), vector.Sequence(nil, 0, n)
	r.wanted = keys{slices.Clone(k.ids), slices.Clone(k.hashes)}
	if index, superseded := indexed(k); len(superseded) > 0 {
		index.find(k.ids, k.hashes, func(i int, last uint32) { r.idOf[i] = last })
		r.settle(superseded)
	}
	return r
}

// settle stops looking for the wanted ids at some positions.
func (r *resolver) settle(positions []uint32) {
	r.wanted = r.wanted.without(positions)
	r.which = without(r.which, positions)
}

// lookIn finds what the wanted ids stand for. An id has one row at most, so once found it is not looked for again.
func (r *resolver) lookIn(ps parts) {
	for i := len(ps) - 1; i >= 0 && len(r.which) > 0; i-- {
		p := &ps[i]
		rows, positions := p.locate(r.wanted)
		if len(rows) == 0 {
			continue
		}
		m := match{p.ID, rows, vector.Gather(nil, r.which, positions)}
		for j, row := range rows {
			h := holding{table: p.Table, row: row, is: present}
			if p.Dead != p.gone && p.Dead.Has(row) {
				h.is = buried
			}
			if p.expires <= r.now && r.expired(&h) {
				h.is = absent
			}
			r.held[m.ids[j]] = h
		}
		r.found = append(r.found, m)
		r.settle(positions)
	}
}

func (r *resolver) expired(h *holding) bool {
	if h.is == absent || h.is == present && r.rules.Retention == 0 {
		return false
	}
	eventTime := h.field(segment.TimeField)
	return !eventTime.IsNull() && r.rules.expiry(eventTime.Word(), h.is == buried) <= r.now
}

// run resolves the next batch, which has n changes. After an error the batch has had no effect.
func (r *resolver) run(b *Batch, n int) (result Result, err error) {
	type undo struct {
		id  uint32
		was holding
	}
	var undos []undo
	first, room := r.next, r.room
	r.next += n
	i, put := first, &Change{}
	plain := r.rules.plain() && !slices.ContainsFunc(b.Pieces, func(p Piece) bool { return p.Rows == nil })
	for _, p := range b.Pieces {
		for j := range p.Len() {
			id, c, next := r.idOf[i], put, holding{table: p.Rows, row: uint32(j), is: present}
			i++
			applied := true
			if !plain {
				if p.Rows == nil {
					c, next = &p.Changes[j], holding{doc: p.Changes[j].Doc, is: present}
				}
				old := r.held[id]
				if c.Moved && j > 0 && undos[len(undos)-1].was.is == present {
					old = undos[len(undos)-1].was
				}
				undos = append(undos, undo{id, r.held[id]})
				next, applied, err = r.apply(c, old, next, b)
			}
			if r.room < 0 {
				err = fault.New(fault.TooLarge, "the documents that this write changes are too large together; send fewer at a time")
			}
			if err != nil && (b.Atomic || r.room < 0) {
				for _, u := range slices.Backward(undos) {
					r.held[u.id] = u.was
				}
				r.room = room
				return Result{}, err
			}
			if err == nil && (applied || c.Op == Delete && next.is == absent) {
				next.setBy = int32(i)
				r.held[id] = next
			}
			if err == nil && applied {
				result.Applied++
			} else {
				result.Skips = append(result.Skips, Skip{i - 1 - first, err})
			}
		}
	}
	return result, nil
}

// apply returns what an id stands for after a change, and whether the change counts. Deleting what is absent counts
// only if it leaves a tombstone.
func (r *resolver) apply(c *Change, old, in holding, b *Batch) (next holding, applied bool, err error) {
	op, rules := r.rules.Effective(c.Op), r.rules
	if old.setBy != 0 && r.expired(&old) {
		old.is = absent
	}
	exists := old.is == present
	switch {
	case op == restore && in.doc.IsNull():
		return holding{}, true, nil
	case op == restore:
		return in, true, nil
	case rules.AppendOnly && op != Upsert:
		return old, false, ErrAppendOnly
	case op == Create && exists:
		return old, false, fault.New(fault.Exists, "a document with the _id %q exists already", c.ID)
	case op == Patch && !exists:
		return old, false, fault.New(fault.NotFound, "no document has the _id %q", c.ID)
	case op == Insert && exists, !exists && (op == Replace || op == Update || op == Set):
		return old, false, nil
	}
	var version value.Value
	if rules.Version != "" && op <= Delete {
		version = in.field(rules.Version)
		if late, err := r.late(version, &old, op); late || err != nil {
			return old, false, err
		}
	}

	var doc value.Value
	var excerpt *amendment
	if op == Upsert || op == Update || op == Set || op == Patch {
		if b.Check == nil {
			excerpt = r.excerpt(c, op, &old, &in)
		}
		if excerpt != nil {
			doc = excerpt.values
		} else {
			doc = old.document()
		}
	}
	switch op {
	case Delete:
		if version.IsNull() {
			return holding{}, exists, nil
		}
		doc = value.NewSortedObject([]value.Member{
			{Key: segment.TimeField, Value: value.NewWord(value.Timestamp, r.now)},
			{Key: segment.IDField, Value: value.NewString(c.ID)},
			{Key: tombstoneField, Value: version},
		})
		return holding{doc: doc, is: buried}, true, nil
	case Upsert, Update:
		doc, err = patch.Merge(doc, in.document(), rules.Merge)
	case Set:
		doc, err = patch.Merge(doc, in.doc, nil)
	case Patch:
		doc, err = c.Patch.Apply(doc, MaxDocument)
	default:
		if in.table != nil {
			return in, true, nil
		}
		doc, b = in.doc, &Batch{} // It was checked on its way in.
	}
	if err == nil && b.Check != nil {
		doc, err = b.Check(doc)
	}
	if err != nil {
		return old, false, err
	}
	if doc.Field(segment.TimeField).IsNull() {
		eventTime := value.NewWord(value.Timestamp, r.now)
		if op == Store && exists {
			eventTime = old.field(segment.TimeField)
		}
		doc = patch.With(doc, segment.TimeField, eventTime)
	}
	weight, err := patch.Weigh(doc, MaxDocument)
	if next = (holding{doc: doc, is: present}); err == nil && excerpt != nil {
		excerpt.values = doc
		next = holding{table: old.table, row: old.row, amended: excerpt, is: present}
		if weight > MaxDocument/2 {
			_, err = patch.Weigh(next.document(), MaxDocument)
		}
	}
	if err == nil {
		r.room -= weight
	}
	return next, true, err
}

// late reports whether a change with this version loses to what is stored.
func (r *resolver) late(version value.Value, old *holding, op Op) (bool, error) {
	switch {
	case version.IsNull() && op == Delete:
		return false, nil
	case version.IsNull() || version.Kind().IsNested():
		return false, fault.New(fault.Invalid, "the version field %q must hold a number, a string or a time", r.rules.Version)
	case old.is == absent:
		return false, nil
	}
	field := r.rules.Version
	if old.is == buried {
		field = tombstoneField
	}
	stored := old.field(field)
	if stored.IsNull() { // Written before the rule was.
		return false, nil
	}
	order, err := patch.Order(version, stored)
	return order < 0 || order == 0 && old.is == present && (op == Upsert || op == Update) && r.rules.accumulates(), err
}

// ended notes in e the stored rows that the batches end.
func (r *resolver) ended(e *entry) {
	for _, m := range r.found {
		rows := m.rows[:0]
		for j, row := range m.rows {
			if r.held[m.ids[j]].setBy != 0 {
				rows = append(rows, row)
			}
		}
		e.kill(m.part, rows)
	}
}

// begun returns the rows that the pieces leave, with their ids and the places of the tombstones among them. All but
// amended rows are in the order of their changes. A table whose rows all stand is passed on as it is.
func (r *resolver) begun(pieces []Piece) (tables []*segment.Table, k keys, tombstones []uint32) {
	k = keys{make([]string, 0, len(r.held)), make([]uint64, 0, len(r.held))}
	var b *segment.Builder
	var rows []uint32
	var amended []amendedRow
	builder := func() *segment.Builder {
		if b == nil {
			b = segment.NewBuilder()
		}
		return b
	}
	endBuilder := func() {
		if b != nil {
			tables, b = append(tables, b.View()), nil
		}
	}
	i := 0
	for _, p := range pieces {
		copyRows := func() {
			if len(rows) > 0 {
				builder().Append(p.Rows, rows)
				rows = rows[:0]
			}
		}
		for range p.Len() {
			h := &r.held[r.idOf[i]]
			if i++; int(h.setBy) != i || h.is == absent {
				continue
			}
			if h.amended != nil {
				amended = append(amended, amendedRow{h, i - 1})
				continue
			}
			if h.is == buried {
				tombstones = append(tombstones, uint32(len(k.ids)))
			}
			k.ids, k.hashes = append(k.ids, r.keys.ids[i-1]), append(k.hashes, r.keys.hashes[i-1])
			if h.table != nil {
				rows = append(rows, h.row)
			} else {
				copyRows()
				builder().Add(h.doc)
			}
		}
		if len(rows) > 0 && len(rows) == p.Len() {
			endBuilder()
			tables, rows = append(tables, p.Rows), rows[:0]
		}
		copyRows()
	}
	endBuilder()
	tables = append(tables, amendedTables(amended)...)
	for _, a := range amended {
		k.ids, k.hashes = append(k.ids, r.keys.ids[a.change]), append(k.hashes, r.keys.hashes[a.change])
	}
	return tables, k, tombstones
}
