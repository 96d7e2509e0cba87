package shard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/wal"
)

// mostPeeked is the most changes that a transaction works through again to find one document.
const mostPeeked = 1024

var errProtocol = fault.New(fault.Internal, "a request to a shard's writer came out of turn")

// Serve answers a call that [Peers.Call] started. writer is the shard that it is for, and shard its number.
func (c *Collection) Serve(ctx context.Context, shard int, writer *Shard, link Link) error {
	message, err := link.Recv()
	if err != nil {
		return err
	}
	o, h, err := decodeRequest(message)
	if err != nil {
		return err
	}
	var r reply
	v := &served{collection: c, shard: shard, writer: writer, link: link}
	switch o {
	case opApply, opFinish:
		if r.Result, err = v.apply(ctx, o, &h); err != nil && h.owed && o == opApply && !errors.Is(err, errInDoubt) {
			c.doubts[shard].raise()
		}
	case opSeal, opMerge, opPurge, opIndex:
		err = chores[o](writer, ctx)
	default:
		ctx, done := c.loosely(ctx)
		defer done()
		err = writer.run(ctx, func(ctx context.Context) (err error) {
			r.Result, err = (&Txn{shard: writer, ctx: ctx}).run(v.driver(o, h))
			return err
		})
	}
	switch r.conflict = errors.Is(err, errConflict); {
	case errors.Is(err, wal.ErrBroken) && c.peers.Call != nil: // The next writer knows whether it was stored.
		return fault.New(fault.Unavailable, "%v", err)
	case err != nil && !r.conflict:
		return err
	}
	return link.Send(r.encode())
}

var chores = map[op]func(*Shard, context.Context) error{
	opSeal: (*Shard).Seal, opMerge: (*Shard).Merge, opPurge: (*Shard).Purge, opIndex: (*Shard).BuildIndexes,
}

// equip gives a share the checks that could not travel with it.
func (v *served) equip(h *share) (err error) {
	c := v.collection
	h.admit = func() error { return c.admit(v.shard, v.writer) }
	if c.peers.Check != nil && len(h.Pieces) > 0 {
		h.Check, err = c.peers.Check(h.claimant)
	}
	return err
}

func (v *served) apply(ctx context.Context, o op, h *share) (result Result, err error) {
	s := v.writer
	if err := v.equip(h); err != nil {
		return result, err
	} else if o == opFinish {
		h.admit = nil
	}
	if len(h.segments)+len(h.ended) == 0 {
		return s.Apply(ctx, h.Batch)
	}
	result, err = s.Transact(ctx, func(tx *Txn) error { return tx.take(h) })
	if fault.KindOf(err) == fault.Corrupt { // If it was stored before, a merge may have deleted its files since.
		_ = s.writer.do(ctx, func() error { // Failing leaves the first error.
			if known, answered, refusal := s.answer(&h.Batch); answered {
				result, err = known, refusal
			}
			return nil
		})
	}
	return result, err
}

// served is one call, at the writer.
type served struct {
	collection *Collection
	shard      int
	writer     *Shard
	link       Link
	incoming   chan []byte
}

// next returns the next request. Unlike the link, it gives up when the shard closes.
func (v *served) next(ctx context.Context) (op, share, error) {
	if v.incoming == nil {
		v.incoming = make(chan []byte)
		go func() {
			defer close(v.incoming)
			for message, err := v.link.Recv(); err == nil; message, err = v.link.Recv() {
				select {
				case v.incoming <- message:
				case <-ctx.Done():
					return
				}
			}
		}()
	}
	select {
	case message, open := <-v.incoming:
		if open {
			return decodeRequest(message)
		}
	case <-ctx.Done():
	}
	return 0, share{}, context.Canceled
}

// driver returns the body of the transaction that begins with a request.
func (v *served) driver(o op, h share) func(*Txn) error {
	return func(tx *Txn) (err error) {
		for ; err == nil; o, h, err = v.next(tx.ctx) {
			if err := v.step(tx, o, &h); err != nil || tx.Settle != nil {
				return err
			}
		}
		return err
	}
}

func (v *served) step(tx *Txn, o op, h *share) (err error) {
	var r reply
	if err := v.equip(h); err != nil {
		return err
	}
	switch o {
	case opWatch:
		err = cmp.Or(tx.watch(), h.admitted())
	case opOwn:
		err = cmp.Or(tx.own(), h.admitted())
	case opPause:
		tx.pausing = true
		err = tx.own()
	case opAdd:
		return tx.take(h)
	case opPeek:
		sought := h.ended
		h.ended = nil
		if err = tx.take(h); err == nil {
			r.Pieces, err = tx.peek(sought)
		}
	case opPrepare, opResolve:
		return v.prepare(tx, h, o == opResolve)
	default:
		return errProtocol
	}
	if err != nil {
		return err
	}
	return v.link.Send(r.encode())
}

// prepare has the commit stop at its last step, when nothing but the log can fail it, until the caller decides.
func (v *served) prepare(tx *Txn, h *share, resolve bool) error {
	if !tx.inTurn { // Staging would take the turn, out of the order that keeps writes to several shards from deadlock.
		tx.Batch = h.Batch
	} else if err := tx.take(h); err != nil {
		return err
	}
	if resolve {
		if err := tx.stage(); err != nil {
			return err
		}
	}
	tx.Settle = func(skips []Skip) error {
		r := reply{Result: Result{Skips: skips}}
		if len(tx.changed.ids) > 0 { // A transaction with segments settles outside the writer's turn.
			if err := tx.own(); err != nil {
				return err
			} else if err := cmp.Or(tx.validate(nil), tx.admitted()); err != nil {
				return err
			}
		}
		if resolve {
			r.share, tx.promised = tx.resolved(), true
		}
		tx.failed = sync.OnceFunc(v.collection.doubts[v.shard].raise)
		_ = v.link.Send(r.encode()) // If the call is over, no decision comes.
		o, decision, err := v.next(tx.ctx)
		if err != nil || o != opCommit {
			return cmp.Or(err, error(errProtocol))
		}
		tx.Mark, tx.resumes = decision.Mark, decision.resumes
		return v.writer.checkBans(tx.built)
	}
	return nil
}

// take adds a share, and takes over its settings.
func (tx *Txn) take(h *share) error {
	tx.Atomic, tx.Mark, tx.resumes, tx.truncate = h.Atomic, h.Mark, h.resumes, tx.truncate || h.truncate
	if tx.admit, tx.owed = h.admit, h.owed; h.Check != nil {
		tx.Check = h.Check
	}
	tx.changed.add(hashed(h.ended))
	for _, l := range h.segments {
		if err := tx.adopt(l); err != nil {
			return err
		}
	}
	for _, p := range h.Pieces {
		if err := tx.Add(p); err != nil {
			return err
		}
	}
	return nil
}

// adopt stages a segment that was built elsewhere. Its rows replace those with their ids.
func (tx *Txn) adopt(l looseSegment) error {
	s := tx.shard
	p, err := s.openSegment(tx.ctx, l.id)
	if err != nil {
		return err
	}
	for _, d := range p.file.wanted(s.Rules()) {
		if i := slices.IndexFunc(l.indexes, func(name string) bool { return strings.HasPrefix(name, s.indexPrefix(l.id, d.Key())) }); i >= 0 {
			if x, err := s.openSide(tx.ctx, &p, d, l.indexes[i]); err == nil { // Else the background builds it.
				p.file.sides = append(p.file.sides, x)
			}
		}
	}
	if len(l.gone) > 0 {
		p.end(l.gone, s.now())
	}
	p.Dead = p.Dead.With(l.tombstones)
	tx.staged, tx.adopted = append(tx.staged, p), append(tx.adopted, p.ID)

	ids := make([]string, 0, p.live())
	for _, row := range p.gone.Live(p.size.rows) {
		ids = append(ids, p.Table.Field(row, segment.IDField).Text())
	}
	k := hashed(ids).copied()
	var again keys
	tx.changed.find(k.ids, k.hashes, func(i int, _ uint32) {
		again.ids, again.hashes = append(again.ids, k.ids[i]), append(again.hashes, k.hashes[i])
	})
	for i := range tx.staged[:len(tx.staged)-1] {
		if rows, _ := tx.staged[i].locate(again); len(rows) > 0 {
			slices.Sort(rows)
			tx.staged[i].end(rows, s.now())
		}
	}
	tx.changed.add(k)
	tx.fields = tx.fields.with(s.current.Load().fields.missing([]*segment.Table{p.Table}))
	tx.charge()
	return nil
}

// resolved returns a share that does what the staged changes do, whatever is stored.
func (tx *Txn) resolved() (h share) {
	ended := keys{slices.Clone(tx.changed.ids), slices.Clone(tx.changed.hashes)}
	for _, p := range tx.staged {
		_, positions := p.locate(ended)
		ended, h.segments = ended.without(positions), append(h.segments, looseOf(p))
	}
	h.ended = ended.ids
	return h
}

// peek returns changes that store what some ids stand for, after the transaction's changes so far.
func (tx *Txn) peek(ids []string) ([]Piece, error) {
	if tx.size.rows > mostPeeked {
		if err := tx.stage(); err != nil {
			return nil, err
		}
	}
	var found []Change
	k := keysOfPieces(tx.Pieces, tx.size.rows)
	k = hashed(append(k.ids, ids...))
	err := tx.resolve(k, func(r *resolver, _ Result) error {
		for i, id := range ids {
			if doc := r.held[r.idOf[tx.size.rows+i]].document(); doc.Kind() == value.Object {
				found = append(found, Change{Op: Store, ID: id, Doc: doc.Clone()})
			}
		}
		return nil
	})
	return []Piece{{Changes: found}}, err
}
