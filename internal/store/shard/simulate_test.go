package shard

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/wal"
)

// This file has the operations of a simulation, and what each does to the model.

var addSeven = func() patch.Patch {
	list, _ := value.ParseJSON([]byte(`[{"op": "increment", "path": "/n", "value": 7}]`))
	p, _ := patch.Parse(list, func(string) bool { return false })
	return p
}()

// A script is some pieces, and their changes as the model takes them.
type script struct {
	pieces []Piece
	ops    []Op
	docs   []doc // A delete without a version has n -1.
	number int64 // Of its position and receipt.
}

func (s *simulation) script(most int) *script {
	sc := &script{}
	for ds := s.docs(most); len(ds) > 0; {
		run := ds[:1+s.rng.IntN(min(len(ds), 12))]
		var p Piece
		rows := s.rng.IntN(2) == 0
		for _, d := range run {
			op := Put
			if !rows {
				op = []Op{Put, Repsert, Replace, Upsert, Update, Insert, Create, Delete, Delete, Patch, Set, Store}[s.rng.IntN(12)]
				if op == Patch && s.rules.Retention > 0 { // The model takes n for the event time.
					op = Set
				}
				c := d.change(op)
				if c.Patch = addSeven; op == Delete && s.rng.IntN(2) == 0 {
					c.Doc, d.n = value.Value{}, -1
				}
				p.Changes = append(p.Changes, c)
			}
			sc.ops, sc.docs = append(sc.ops, op), append(sc.docs, d)
		}
		if rows {
			p.Rows = table(run...)
		}
		sc.pieces, ds = append(sc.pieces, p), ds[len(run):]
	}
	return sc
}

func (sc *script) mark() Mark {
	return Mark{Positions: map[string]string{"source": fmt.Sprint(sc.number)}}
}

func (s *simulation) forgetExpired(m model, id string) {
	if keep := int64(s.rules.Retention.Seconds()); keep > 0 && id[0] == 'k' && m[id]+keep <= 1+s.seconds {
		delete(m, id)
	}
}

// after returns what a script makes of a model.
func (s *simulation) after(before model, sc *script) model {
	m, merges := before.with(), s.rules.Merge != nil
	for i, d := range sc.docs {
		op := sc.ops[i]
		old, exists := m[d.id]
		buried, isBuried := m["-"+d.id]
		switch {
		case s.rules.KeepFirst && exists && (op == Put || op == Repsert || op == Upsert):
			continue
		case exists && (op == Insert || op == Create), !exists && (op == Replace || op == Update || op == Patch || op == Set):
			continue
		case s.rules.Version != "" && op < Patch && d.n >= 0 && (exists && d.n < old || isBuried && d.n < buried):
			continue
		}
		delete(m, "-"+d.id)
		switch {
		case op == Delete:
			if delete(m, d.id); s.rules.Version != "" && d.n >= 0 {
				m["-"+d.id] = d.n
			}
		case op == Patch:
			m[d.id] += 7
		case merges && (op == Put || op == Upsert || op == Update):
			m[d.id] = max(old, d.n)
		default:
			m[d.id] = d.n
		}
		s.forgetExpired(m, d.id)
	}
	if sc.number != 0 {
		m["@source"] = sc.number
	}
	return m
}

// conclude notes the outcome of one atomic change.
func (s *simulation) conclude(usable bool, after model, err error) {
	switch s.tolerate(err); {
	case err == nil && !usable:
		s.t.Error("a broken shard took a write")
	case err == nil:
		s.want = after
	case usable && errors.Is(err, wal.ErrBroken):
		s.maybe = append(s.maybe, after)
	}
}

// change commits one group of batches.
func (s *simulation) change() {
	after, usable := s.want, s.refused() == nil
	var group []*request
	for room := tiny.tail.rows; room >= 8; room -= max(group[len(group)-1].size.rows, 4) {
		sc := s.script(8)
		group, after = append(group, newRequest(&Batch{Pieces: sc.pieces}, nil)), s.after(after, sc)
	}
	s.queue = append(s.queue, group...)
	_, err := s.Delete(s.t.Context(), nil) // Becomes the writer, for the whole queue.
	if s.queue = nil; usable {
		err = group[0].err
	}
	s.conclude(usable, after, err)
}

// retry sends a batch with an idempotency key: a new one, or the last again, whatever became of it.
func (s *simulation) retry() {
	if s.keyed == nil || s.rng.IntN(2) == 0 {
		s.keyed = s.script(8)
		s.next++
		s.keyed.number = s.next
	}
	sc, usable := s.keyed, s.refused() == nil
	b := Batch{Pieces: sc.pieces}
	b.Positions, b.Receipt = map[string]string{"keyed": fmt.Sprint(sc.number)}, Receipt{Key: fmt.Sprint(sc.number), Digest: "d"}
	after, done := s.want, s.want["@keyed"] == sc.number
	if !done {
		after = s.after(s.want, &script{ops: sc.ops, docs: sc.docs})
		after["@keyed"] = sc.number
	}
	result, err := s.Apply(s.t.Context(), b)
	if s.conclude(usable, after, err); err == nil && (result.Replayed != done || result.Applied+len(result.Skips) != len(sc.docs)) {
		s.t.Errorf("a batch of %d that was done before (%t) gave %+v", len(sc.docs), done, result)
	}
}

// transact commits a transaction that is often too large for memory, and may begin again half way.
func (s *simulation) transact() {
	first, second, truncate := s.script(60), s.script(30), s.rng.IntN(8) == 0
	second.number = s.next + 1
	after := s.after(s.want, first)
	if truncate {
		maps.DeleteFunc(after, func(id string, _ int64) bool { return id[0] != '@' })
	}
	s.meddle = false
	usable, begin := s.refused() == nil, []func(*Shard, func(*Txn) error) (Result, error){
		func(shard *Shard, fn func(*Txn) error) (Result, error) { return shard.Transact(s.t.Context(), fn) },
		func(shard *Shard, fn func(*Txn) error) (Result, error) { return shard.Edit(s.t.Context(), fn) },
	}[s.rng.IntN(2)]
	_, err := begin(s.Shard, func(tx *Txn) error {
		for _, sc := range []*script{first, second} {
			if sc == second && truncate {
				tx.shard.abandon(tx.staged, nil)
				tx.result.Applied += tx.size.rows
				tx.staged, tx.changed, tx.Pieces, tx.size, tx.truncate = nil, idIndex{}, nil, amount{}, true
			}
			for _, p := range sc.pieces {
				if err := tx.Add(p); err != nil {
					return err
				}
			}
		}
		tx.Mark = second.mark()
		expect(s.t, s.Shard, s.want)
		return nil
	})
	s.conclude(usable, s.after(after, second), err)
}

// load runs a bulk load, of which a failure may leave any number of the first pieces, with the position of the last.
func (s *simulation) load() {
	var scripts []*script
	total, plain := 0, s.rules.plain()
	for range s.rng.IntN(12) {
		ds := s.docs(50)
		sc := &script{pieces: []Piece{{Rows: table(ds...)}}, ops: make([]Op, len(ds)), docs: ds}
		if other := s.script(8); len(other.pieces) == 1 && s.rng.IntN(3) == 0 {
			sc, plain = other, false
		}
		s.next++
		sc.number, scripts, total = s.next, append(scripts, sc), total+len(sc.docs)
	}
	s.meddle = s.meddle && plain && total <= tiny.segment.rows // Then the meddling comes before the whole load.
	usable, l := s.refused() == nil, s.NewLoad(s.t.Context())
	for _, sc := range scripts {
		if l.Add(sc.pieces[0], func([]Skip) Mark { return sc.mark() }) != nil {
			break
		}
	}
	_, err := l.Finish()
	s.tolerate(err)
	prefixes := []model{s.want}
	for _, sc := range scripts {
		prefixes = append(prefixes, s.after(prefixes[len(prefixes)-1], sc))
	}
	if err == nil {
		s.want = prefixes[len(scripts)]
		return
	}
	s.want = expect(s.t, s.Shard, prefixes...)
	if usable && errors.Is(err, wal.ErrBroken) {
		s.maybe = append(s.maybe, prefixes...)
	}
}

// purge checks that a purge which succeeds leaves no dead row and no log.
func (s *simulation) purge() {
	s.meddle = false
	err := s.Purge(s.t.Context())
	if s.tolerate(err); err == nil && (s.log.Len() > 0 || slices.ContainsFunc(s.state.parts, func(p Part) bool { return p.gone != nil })) {
		s.t.Errorf("a purge left %d log entries, or dead rows", s.log.Len())
	}
}
