package db

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	maxSavepoints    = 1024
	maxSavepointName = 256
	heldChangeBytes  = 128 // What a held change takes besides its document.
)

// transaction is what lies between BEGIN and COMMIT, or else a batch: see [Conn.Batch].
//
// A write in it is worked out at once, so that its count, RETURNING and errors are true, but its changes are held.
// COMMIT applies them all or none. It takes no locks: instead it fails if a row that a change was worked out from has
// changed since.
type transaction struct {
	open, failed bool
	implicit     bool              // It is a batch.
	direct       bool              // The running statement of a batch commits by itself.
	hindered     bool              // A statement has been refused only because writes are held.
	defined      bool              // It has run DDL, which ROLLBACK cannot undo.
	lasting      map[string]string // The settings to keep after COMMIT.
	marks        []savepoint       // The first is BEGIN.

	target  Name
	serial  uint64 // Of the target's definition.
	docs    *segment.Builder
	changes []heldChange    // One for each of docs.
	ids     map[string]bool // Those that they name.
	gone    map[string]bool // Those whose last change is a delete.
	opaque  bool            // Some document is not the whole row that it will make.
	lease   memory.Lease
}

type heldChange struct {
	op      shard.Op
	id      string
	checked bool   // The stored row must still be as it was:
	was     uint64 // its fingerprint, or zero for none.
}

type savepoint struct {
	name            string
	changes         int
	values, lasting map[string]string
}

// ErrAborted refuses a statement in a transaction that has failed.
var ErrAborted = stateError("25P02", fault.Conflict, "current transaction is aborted, commands ignored until end of transaction block")

func (tx *transaction) errOwnWrites() error {
	tx.hindered = true
	return fault.New(fault.Unsupported, "this transaction holds writes to %s until COMMIT, and cannot read or change them before", tx.target)
}

// Status returns the protocol's letter for the state of the transaction.
func (c *Conn) Status() byte {
	switch {
	case c.tx.failed:
		return 'E'
	case c.tx.open && !c.tx.implicit:
		return 'T'
	}
	return 'I'
}

// Fail notes that the client has been sent an error, which spoils its transaction or undoes its batch.
func (c *Conn) Fail() {
	if c.tx.failed = c.tx.open; c.tx.implicit {
		if c.tx.defined {
			c.warn("the error does not undo the statements of this batch that had to commit at once, nor the writes that came before them")
		}
		c.end(c.tx.marks[0].values)
	}
}

// Admits returns an error if a statement may not run now.
func (c *Conn) Admits(st *Statement) error {
	if s := st.Control; c.tx.failed && (s == nil || s.Words != "COMMIT" && !strings.HasPrefix(s.Words, "ROLLBACK")) {
		return ErrAborted
	}
	return nil
}

// warn keeps one of each text, since set_config may give the same for every row.
func (c *Conn) warn(text string) {
	if !slices.Contains(c.notices, text) {
		c.notices = append(c.notices, text)
	}
}

// steer runs a statement that begins, ends or marks a transaction.
func (c *Conn) steer(ctx context.Context, s *syntax.Control) (tag string, err error) {
	tx := &c.tx
	switch ends := s.Words == "COMMIT" || s.Words == "ROLLBACK"; {
	case s.Words == "BEGIN" && tx.implicit:
		tx.implicit, tx.direct = false, false
		if err = c.setAll(s.Settings, true); err != nil {
			tx.implicit = true
		}
	case s.Words == "BEGIN" && tx.open:
		c.warn("there is already a transaction in progress")
	case s.Words == "BEGIN":
		c.begin()
		if err = c.setAll(s.Settings, true); err != nil {
			c.end(tx.marks[0].values)
		}
	case ends && !tx.open:
		c.warn("there is no transaction in progress")
	case !tx.open || tx.implicit && !ends:
		err = stateError("25P01", fault.Conflict, "%s can only be used in transaction blocks", s.Words)
	case ends:
		tag, values := "ROLLBACK", tx.marks[0].values
		if s.Words == "COMMIT" && !tx.failed {
			if tag, err = "COMMIT", c.commit(ctx); err == nil {
				values = tx.lasting
			}
		} else {
			c.warnOfDDL()
		}
		if c.end(values); s.Chain && err == nil {
			c.begin()
		}
		return tag, err
	case s.Words == "SAVEPOINT" && len(tx.marks) > maxSavepoints:
		err = fault.New(fault.TooLarge, "a transaction may have at most %d savepoints", maxSavepoints)
	case s.Words == "SAVEPOINT" && len(s.Name) > maxSavepointName:
		err = fault.New(fault.TooLarge, "the name of a savepoint may have at most %d bytes", maxSavepointName)
	case s.Words == "SAVEPOINT":
		tx.marks = append(tx.marks, savepoint{strings.Clone(s.Name), len(tx.changes), c.values, tx.lasting})
	default:
		return strings.TrimSuffix(s.Words, " TO"), c.returnTo(s)
	}
	return s.Words, err
}

func (c *Conn) begin() {
	c.tx = transaction{open: true, lasting: c.values, marks: []savepoint{{values: c.values}}}
}

func (c *Conn) end(values map[string]string) {
	c.tx.drop()
	if c.tx = (transaction{}); !maps.Equal(values, c.values) {
		c.adopt(values)
	}
}

func (c *Conn) warnOfDDL() {
	if c.tx.defined {
		c.warn("ROLLBACK does not undo DDL, which commits at once, nor the writes that came before it")
	}
}

// returnTo releases a savepoint or rolls back to it.
func (c *Conn) returnTo(s *syntax.Control) error {
	tx, i := &c.tx, len(c.tx.marks)-1
	for i > 0 && tx.marks[i].name != s.Name {
		i--
	}
	switch mark := tx.marks[i]; {
	case i == 0:
		return stateError("3B001", fault.NotFound, "savepoint %.100q does not exist", s.Name)
	case s.Words == "RELEASE":
		tx.marks = tx.marks[:i]
	default:
		c.warnOfDDL()
		tx.keep(mark.changes)
		tx.marks, tx.failed, tx.lasting = tx.marks[:i+1], false, mark.lasting
		c.adopt(mark.values)
	}
	return nil
}

// keep drops all but the first n changes.
func (tx *transaction) keep(n int) {
	switch {
	case n == 0:
		tx.drop()
	case n < len(tx.changes):
		clear(tx.ids)
		clear(tx.gone)
		all := tx.docs.View()
		tx.docs, tx.changes = segment.NewBuilder(), tx.changes[:n]
		tx.docs.Append(all, vector.Sequence(nil, 0, n))
		for _, change := range tx.changes {
			tx.ids[change.id], tx.gone[change.id] = true, change.op == shard.Delete
		}
	}
}

func (tx *transaction) drop() {
	tx.lease.Release()
	tx.docs, tx.changes, tx.ids, tx.gone, tx.opaque = nil, nil, nil, nil, false
	for i := range tx.marks {
		tx.marks[i].changes = 0
	}
}

// beforeWrite is called before a statement that changes anything. DDL first commits what is held.
func (c *Conn) beforeWrite(ctx context.Context, ddl bool) error {
	if readOnly, _ := c.get("transaction_read_only"); readOnly == "on" {
		return stateError("25006", fault.Forbidden, "cannot write in a read-only transaction")
	}
	if !ddl || c.tx.changes == nil {
		return nil
	}
	err := c.commit(ctx)
	c.tx.defined = c.tx.defined || err == nil
	return err
}

// fingerprints returns a hash of each stored document that has one of some ids.
func (ch *change) fingerprints(snapshot *shard.Snapshot, ids []string) (map[string]uint64, error) {
	prints, alias := map[string]uint64{}, syntax.Name{Text: "_stored"}
	for ids := range slices.Chunk(ids, vector.Size) {
		sought := &syntax.In{Expr: idOf(alias), List: mapped(ids, func(id string) syntax.Expr { return &syntax.Constant{Value: value.NewString(id)} })}
		from := ch.own(relation{Snapshot: snapshot}, alias)
		p, err := ch.prepare(&syntax.Query{Body: &syntax.Select{Items: []syntax.Item{{Expr: &syntax.Star{}}}, From: from, Where: sought}})
		if err == nil {
			err = ch.each(p, func(row []value.Value) error {
				prints[strings.Clone(row[0].Field(document.ID).Text())] = value.Hash(row[0]) | 1
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return prints, nil
}

// commit applies the held changes, and lets go of them whether or not it succeeds.
func (c *Conn) commit(ctx context.Context) error {
	tx := &c.tx
	if tx.changes == nil {
		return nil
	}
	defer tx.drop()
	conflict := stateError("40001", fault.Conflict, "could not serialize access due to concurrent update of %s", tx.target)
	checked := slices.DeleteFunc(slices.Clone(tx.changes), func(change heldChange) bool { return !change.checked })
	apply := func(ch *change, into ingest.Txn) error {
		col := ch.collection
		snapshot, err := col.shards.Snapshot(&ch.ctx)
		if err != nil {
			return err
		}
		defer snapshot.Release()
		now, err := ch.fingerprints(snapshot, mapped(checked, func(change heldChange) string { return change.id }))
		if err != nil {
			return err
		}
		if col.definition().serial != tx.serial || slices.ContainsFunc(checked, func(c heldChange) bool { return c.was != now[c.id] }) {
			return conflict
		}
		docs := tx.docs.View()
		for first, n := 0, 0; first < len(tx.changes); first += n {
			op := tx.changes[first].op
			for n = 1; n < vector.Size && first+n < len(tx.changes) && tx.changes[first+n].op == op; {
				n++
			}
			if err := into.Add(op, mapped(vector.Sequence(nil, first, n), docs.Document)...); err != nil {
				return err
			}
		}
		return nil
	}
	q := c.query(&Statement{SQL: "COMMIT"}, nil)
	q.work = func(r *run) error {
		r.stats.Tag = "COMMIT"
		return r.write(&syntax.Table{Workspace: tx.target.Workspace, Name: tx.target.Name}, func(col *collection) error {
			defer col.admit()()
			ch, transact := &change{run: r, collection: col, table: col.definition().table}, col.target().Transact
			if len(checked) > 0 {
				transact = col.target().Edit
			}
			r.stats.Written = col.name()
			return ch.committed(transact(&r.ctx, func(into ingest.Txn) error { return apply(ch, into) }))
		})
	}
	_, err := c.session.Query(ctx, q, nil)
	return err
}

// holding returns the transaction that the run's writes are held in, or nil. DDL that writes is not held.
func (r *run) holding() *transaction {
	if c := r.query.conn; c != nil && c.tx.open && !c.tx.direct && (r.query.work != nil || changeOf(r.script.Statement) != nil) {
		return &c.tx
	}
	return nil
}

// refuseOwnWrites returns an error if a plan reads a collection whose writes are held.
func (r *run) refuseOwnWrites(p prepared) error {
	if c := r.query.conn; c != nil && c.tx.changes != nil {
		for _, opened := range p.opened {
			// A batch can commit early, so the catalogs need not lag behind its writes.
			if p := opened.(*pin); p.name == c.tx.target && p.asked.Workspace != ownWorkspace || c.tx.implicit && virtuals[p.name] != nil {
				return c.tx.errOwnWrites()
			}
		}
	}
	return nil
}

// heldWrite is one statement's way into a transaction.
type heldWrite struct {
	*transaction
	earlier *segment.Table // The documents of the statements before; nil if there are none.
	own     map[string]bool
	reads   bool // Its changes are worked out from stored rows.
	result  shard.Result
	stamper *document.Stamper
}

// holdIn runs fn as [change.transact] would, or as [change.edit] if it reads, but holds its changes.
func (ch *change) holdIn(tx *transaction, reads bool, fn func(ingest.Txn) error) (shard.Result, error) {
	def, before := ch.collection.definition(), len(tx.changes)
	ch.held = &heldWrite{transaction: tx, own: map[string]bool{}, reads: reads, stamper: ch.newStamper()}
	switch {
	case before == 0:
		tx.target, tx.serial, tx.docs, tx.lease = ch.collection.name(), def.serial, segment.NewBuilder(), ch.db.memory.Lease()
		tx.ids, tx.gone = map[string]bool{}, map[string]bool{}
	case tx.target != ch.collection.name():
		tx.hindered = true
		return shard.Result{}, fault.New(fault.Unsupported, "a transaction can write to one collection only, and this one holds writes to %s", tx.target)
	case reads:
		ch.held.earlier = tx.docs.View()
	}
	if err := fn(ingest.Txn{}); err != nil {
		tx.keep(before)
		return shard.Result{}, err
	}
	maps.Copy(tx.ids, ch.held.own)
	return ch.held.result, nil
}

// holdChanges holds a change for each document, of which the first is the statement's change number first.
func (ch *change) holdChanges(op shard.Op, docs []value.Value, first int) (err error) {
	h, rules, ids := ch.held, ch.collection.shards.Rules(), make([]string, len(docs))
	partial := rules.Effective(op).Partial() && op != shard.Delete
	docs = slices.Clone(docs)
	for i, doc := range docs {
		switch {
		case partial || !doc.Field(document.Op).IsNull():
			h.opaque = true
			ids[i], _, err = ch.target.ID(doc)
		case op != shard.Delete:
			docs[i], err = ch.complete(doc, h.stamper)
			fallthrough
		default:
			ids[i] = docs[i].Field(document.ID).Text()
		}
		if ids[i] = strings.Clone(ids[i]); err != nil {
			return err
		}
	}
	h.opaque = h.opaque || !h.reads && (rules.Version != "" || rules.KeepFirst)
	var prints map[string]uint64
	if op != shard.Put {
		stored, err := ch.relation(h.target)
		if err != nil {
			return err
		}
		if prints, err = ch.fingerprints(stored.Snapshot, ids); err != nil {
			return err
		}
	}
	for i, id := range ids {
		touched := h.ids[id] || h.own[id]
		switch {
		case h.reads && h.ids[id]:
			return h.errOwnWrites()
		case h.gone[id]:
		case op == shard.Create && (touched || prints[id] != 0):
			return fault.New(fault.Exists, "a document with the _id %q exists already", id)
		case op == shard.Insert && (touched || prints[id] != 0):
			h.result.Skips = append(h.result.Skips, shard.Skip{Index: first + i})
			continue
		}
		if err := addHeld(h.docs, docs[i], "a transaction"); err != nil {
			h.hindered = true
			return err
		}
		h.changes, h.own[id] = append(h.changes, heldChange{op, id, h.reads, prints[id]}), true
		if h.result.Applied++; op == shard.Delete || h.gone[id] {
			h.gone[id] = op == shard.Delete
		}
	}
	if !h.lease.Resize(int64(h.docs.Size()) + heldChangeBytes*int64(len(h.changes))) {
		h.hindered = true
		return fault.New(fault.Exhausted, "there is not enough memory to hold this transaction's writes until COMMIT")
	}
	return nil
}

// refuseIfHeldMatch returns an error if a condition holds of a row that earlier statements of the transaction wrote.
// If none does, and no stored row that it finds is held either, the held writes make no difference to the statement.
func (ch *change) refuseIfHeldMatch(from syntax.Relation, where syntax.Expr) error {
	h := ch.held
	if h == nil || h.earlier == nil {
		return nil
	}
	if h.opaque {
		return h.errOwnWrites()
	}
	stored := ch.relations[0]
	rows := relation{Snapshot: shard.Transient(h.earlier), columns: withFields(stored.columns, stored.Fields())}
	block := &syntax.Select{Items: []syntax.Item{{Expr: idOf(ch.alias())}}, From: ch.own(rows, ch.alias()), Where: where}
	if from != nil {
		block.From = &syntax.Join{Kind: "CROSS", Left: block.From, Right: from}
	}
	p, err := ch.prepare(&syntax.Query{Body: block})
	if err != nil {
		return err
	}
	_, err = ch.execute(p, func([]*vector.Vector, int) error { return h.errOwnWrites() })
	return err
}
