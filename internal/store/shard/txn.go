package shard

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// mostWitnessed is how many concurrent changes a transaction compares with its own. More count as a conflict.
const mostWitnessed = 1 << 20

var errConflict = fault.New(fault.Unavailable, "another write changed the same documents")

// A Txn is changes of any number that become durable and visible together. What outgrows memory is staged in segments
// that nobody else sees, and one entry commits them all. One goroutine at a time uses it.
type Txn struct {
	shard  *Shard
	ctx    context.Context
	spread *spread // In place of those, if it is a [Collection]'s and does not go straight to one shard.

	// Batch has the settings, and the mark to commit, which may be set at any time. Its pieces are those not staged.
	Batch
	// Settle, if set, is told of every skipped change just before the commit. It may set the mark, and its error fails
	// the transaction. Other writes may be waiting for it.
	Settle func([]Skip) error

	size  amount
	lease memory.Lease

	staged   parts
	adopted  []uint64 // Those of staged that were built elsewhere. Their files are not the transaction's to delete,
	promised bool     // nor are any once an intent may name them.
	fields   fieldSet
	changed  idIndex  // The ids whose stored rows are to end. Their new rows, if any, are staged.
	read     []uint64 // The hashes of every staged change's id.
	result   Result
	inTurn   bool   // It holds the shard's turn for transactions.
	pausing  bool   // As the owner, it lets the writes that are committed finish.
	failed   func() // If set, it is called after an error, before any other write gets in.

	// What others wrote since it began, if it is the shard's watcher. Guarded by the shard's mu.
	witnessed []uint64
	overtaken bool
}

// Transact commits what fn adds to a transaction, unless fn fails. Errors are as for [Shard.Apply]. Other writes go on
// meanwhile, unless the transaction is too large for memory and its changes depend on the stored documents.
func (s *Shard) Transact(ctx context.Context, fn func(*Txn) error) (result Result, err error) {
	err = s.run(ctx, func(ctx context.Context) error {
		result, err = (&Txn{shard: s, ctx: ctx}).run(fn)
		return err
	})
	return result, err
}

// Edit is [Shard.Transact] for changes that fn works out from a snapshot which it takes itself. The outcome is as if
// nothing else was written between that snapshot and the changes.
//
// Edits take turns. Other writes go on meanwhile; if one touches a document that fn changes, fn is called a second and
// last time while they wait.
func (s *Shard) Edit(ctx context.Context, fn func(*Txn) error) (result Result, err error) {
	err = s.run(ctx, func(ctx context.Context) error {
		return s.transactions.do(ctx, func() error {
			tx := &Txn{shard: s, ctx: ctx, inTurn: true}
			_ = tx.watch() // It has the turn.
			if result, err = tx.run(fn); !errors.Is(err, errConflict) {
				return err
			}
			result, err = (&Txn{shard: s, ctx: ctx, inTurn: true}).run(func(tx *Txn) error {
				if err := tx.own(); err != nil {
					return err
				}
				return fn(tx)
			})
			return err
		})
	})
	return result, err
}

func (tx *Txn) run(fn func(*Txn) error) (result Result, err error) {
	s, hadTurn := tx.shard, tx.inTurn
	tx.lease = s.opts.Memory.Lease()
	defer tx.lease.Release()
	err = fault.Guard(func() (err error) {
		if err = fn(tx); err == nil {
			result, err = tx.commit()
		}
		return err
	})
	if err != nil {
		tx.fail()
	}
	for i := 0; i < len(tx.staged) && (err != nil || result.Replayed || result.repeated); i++ {
		if p := tx.staged[i]; tx.promised || slices.Contains(tx.adopted, p.ID) {
			s.letGo(p)
		} else {
			s.abandon(parts{p}, err)
		}
	}
	if tx.inTurn {
		s.mu.Lock()
		s.owner, s.watcher = nil, nil
		s.wake()
		s.mu.Unlock()
		if !hadTurn {
			<-s.transactions
		}
	}
	return result, err
}

// fail calls failed. The transaction may be nil.
func (tx *Txn) fail() {
	if tx != nil && tx.failed != nil {
		tx.failed()
	}
}

func (tx *Txn) takeTurn() error {
	if !tx.inTurn {
		select {
		case tx.shard.transactions <- struct{}{}:
			tx.inTurn = true
		case <-tx.ctx.Done():
			return tx.ctx.Err()
		}
	}
	return nil
}

// watch has the transaction told what others write from now on.
func (tx *Txn) watch() error {
	err := tx.takeTurn()
	if err == nil {
		tx.shard.mu.Lock()
		tx.shard.watcher = tx
		tx.shard.mu.Unlock()
	}
	return err
}

// own makes all other writes wait until the transaction ends.
func (tx *Txn) own() error {
	s := tx.shard
	if err := tx.takeTurn(); err != nil {
		return err
	}
	s.mu.Lock()
	s.owner = tx
	s.mu.Unlock()
	_, err := s.alone(tx.ctx, tx, func() error { return nil }) // Lets those in the queue finish.
	return err
}

// Add adds changes, which the transaction keeps. After an error the transaction must not commit.
func (tx *Txn) Add(p Piece) error {
	if tx.spread != nil {
		return tx.spread.add(p)
	}
	size := p.measure()
	if err := tx.shard.checkSize(size); err != nil {
		return err
	}
	if !tx.size.plus(size).within(tx.shard.limits.stage) {
		if err := tx.stage(); err != nil {
			return err
		}
	}
	tx.Pieces, tx.size = append(tx.Pieces, p), tx.size.plus(size)
	tx.charge()
	return tx.ctx.Err()
}

// bytesPerStaged is the memory for each byte that waits to be staged. Values take more than their weight.
const bytesPerStaged = 4

func (tx *Txn) charge() {
	const perID = 80
	tx.lease.Force(int64(max(len(tx.read), len(tx.changed.ids))+tx.size.rows)*perID + tx.size.bytes*bytesPerStaged)
}

// blind reports whether the pieces do the same whatever is stored.
func (tx *Txn) blind(rules *Rules) bool {
	return rules.plain() && !slices.ContainsFunc(tx.Pieces, Piece.reads)
}

// stage resolves the pieces against the shard and what was staged before, and builds a segment of their rows.
func (tx *Txn) stage() error {
	s := tx.shard
	if tx.size.rows == 0 {
		return nil
	}
	if !tx.inTurn && !tx.truncate && !tx.blind(s.Rules()) {
		if err := tx.own(); err != nil {
			return err
		}
	}
	return tx.resolve(keysOfPieces(tx.Pieces, tx.size.rows), tx.build)
}

// resolve works out what the pieces do, and calls use while the stored rows can be read. The keys are those of the
// pieces, and then any others that are to be looked up.
func (tx *Txn) resolve(k keys, use func(*resolver, Result) error) error {
	s := tx.shard
	r := s.newResolver(s.Rules(), k)
	r.lookIn(tx.staged)
	var deleted []uint32
	tx.changed.find(r.wanted.ids, r.wanted.hashes, func(i int, _ uint32) { deleted = append(deleted, uint32(i)) })
	r.settle(deleted)
	if !tx.truncate {
		var snap *Snapshot
		err := s.writer.do(tx.ctx, func() error { // The tails' indexes are the writer's.
			snap = s.acquire()
			r.lookIn(parts(snap.Parts).tails())
			return nil
		})
		if snap != nil {
			defer snap.Release()
		}
		if err != nil {
			return err
		}
		r.lookIn(parts(snap.Parts).segments())
	}
	result, err := r.run(&tx.Batch, tx.size.rows)
	if err != nil {
		return err
	}
	return use(r, result)
}

func (tx *Txn) build(r *resolver, result Result) error {
	s, k := tx.shard, r.keys
	tx.count(result)

	var e entry
	r.ended(&e)
	for _, kill := range e.kills {
		if i := tx.staged.find(kill.part); i >= 0 {
			tx.staged[i].end(kill.rows, r.now)
		}
	}
	var changed keys
	for id := range r.held {
		if r.held[id].setBy != 0 {
			changed.ids, changed.hashes = append(changed.ids, k.ids[id]), append(changed.hashes, k.hashes[id])
		}
	}
	tx.changed.add(changed.copied())
	tx.read = append(tx.read, k.hashes...)
	tables, _, tombstones := r.begun(tx.Pieces)
	if tx.Pieces, tx.size = nil, (amount{}); len(tables) == 0 {
		return nil
	}
	tx.fields = tx.fields.with(s.current.Load().fields.missing(tables))
	inputs := make([]segment.Input, len(tables))
	for i, t := range tables {
		inputs[i].Table = t
	}
	built, err := s.buildSegment(tx.ctx, largeSlots, inputs)
	if err == nil {
		built.Dead = built.Dead.With(tombstones)
		tx.staged = append(tx.staged, built)
	}
	return err
}

// count adds the result of the latest changes to the transaction's.
func (tx *Txn) count(more Result) {
	before := tx.result.Applied + len(tx.result.Skips)
	for _, skip := range more.Skips {
		tx.result.Skips = append(tx.result.Skips, Skip{before + skip.Index, skip.Err})
	}
	tx.result.Applied += more.Applied
}

// settle calls Settle with the skips so far and the latest. The transaction may be nil.
func (tx *Txn) settle(latest Result) error {
	if tx == nil || tx.Settle == nil {
		return nil
	}
	all := Txn{result: Result{Applied: tx.result.Applied, Skips: slices.Clip(tx.result.Skips)}}
	all.count(latest)
	return tx.Settle(all.result.Skips)
}

func (tx *Txn) commit() (Result, error) {
	s := tx.shard
	if len(tx.changed.ids) == 0 {
		result, err := s.apply(tx.ctx, &tx.Batch, tx)
		if err != nil || result.Replayed || result.repeated {
			return result, err
		}
		tx.count(result)
		tx.result.Offset = result.Offset
		return tx.result, nil
	}
	if err := tx.stage(); err != nil {
		return Result{}, err
	}
	if err := tx.settle(Result{}); err != nil {
		return Result{}, err
	}
	e := &entry{clear: tx.truncate, add: tx.staged, fields: tx.fields}
	for _, p := range tx.staged {
		e.kill(p.ID, slices.Collect(p.gone.Since(nil)))
		e.bury(p.ID, slices.Collect(p.Dead.Since(p.gone)))
		tx.built = append(tx.built, p.ID)
	}
	e.note(tx.Mark, tx.result)
	var known Result
	offset, err := s.commitSegments(tx.ctx, e, &tx.changed, tx, func() error {
		result, answered, err := s.answer(&tx.Batch)
		if known = result; answered {
			return cmp.Or(err, error(errConflict))
		}
		return tx.validate(nil)
	})
	if known.Replayed || known.repeated {
		return known, nil
	} else if err != nil {
		return Result{}, err
	}
	tx.result.Offset = offset
	return tx.result, nil
}

// witness tells the watching transaction, if there is one, of ids just written. The caller is the writer.
func (s *Shard) witness(hashes []uint64, everything bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if tx := s.watcher; tx != nil && !tx.overtaken {
		if tx.overtaken = everything || len(tx.witnessed)+len(hashes) > mostWitnessed; !tx.overtaken {
			tx.witnessed = append(tx.witnessed, hashes...)
		}
	}
}

// validate fails if another write touched an id of the transaction, which may be nil. The caller is the writer.
func (tx *Txn) validate(unstaged []uint64) error {
	if tx == nil || len(tx.witnessed) == 0 && !tx.overtaken {
		return nil
	}
	touched := make(map[uint64]bool, len(tx.witnessed))
	for _, hash := range tx.witnessed {
		touched[hash] = true
	}
	clashes := func(hash uint64) bool { return touched[hash] }
	if tx.overtaken || tx.truncate || slices.ContainsFunc(unstaged, clashes) || slices.ContainsFunc(tx.read, clashes) {
		return errConflict
	}
	return nil
}
