package ingest

import (
	"context"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// A Hook shapes or refuses each document on its way into a collection, before it is given an _id. It is called
// concurrently.
//
// If whole is false the document is only the fields to merge, or the key of what to delete. The result of a merge or a
// patch then comes through the hook as a whole, and must keep its _id.
type Hook func(doc value.Value, whole bool) (value.Value, error)

// A Target is a collection to write to. Every door's documents reach a shard through one.
type Target struct {
	Shard *shard.Collection
	Hook  Hook // Nil lets JSON go straight to columns.
	// Transforms run in order, before the hook. What a [Txn] takes must have been through [Target.Transform].
	Transforms []Transform
	// Origin, if set, is stored as each document's _meta, so that a source can find its own documents again.
	Origin value.Value
}

// check returns the function that a shard applies to merged and patched documents, or nil.
func (t Target) check() func(value.Value) (value.Value, error) {
	var derive func(value.Value) (value.Value, error)
	if n := len(t.Transforms); n > 0 && len(t.Shard.Rules().Merge) == 0 { // Under merge rules each event is computed alone.
		derive = t.Transforms[n-1].Derive()
	}
	if t.Hook == nil {
		return derive
	}
	return func(doc value.Value) (_ value.Value, err error) {
		if derive != nil {
			if doc, err = derive(doc); err != nil {
				return doc, err
			}
		}
		shaped, err := t.Hook(doc, true)
		if err != nil {
			return doc, err
		}
		id := doc.Field(document.ID)
		if now, _, err := new(document.Stamper).Stamp(&document.Special{ID: shaped.Field(document.ID)}); err != nil || now != id.Text() {
			return doc, fault.New(fault.Invalid, "the key of document %s cannot be changed", id.Brief())
		}
		return patch.With(shaped, document.ID, id), nil
	}
}

// A preparer turns documents into changes. It is for one goroutine.
type preparer struct {
	hook    Hook
	origin  value.Value
	rules   *shard.Rules
	stamper document.Stamper
	now     value.Value
	changes []shard.Change
	complex bool // Some change is more than a row.
}

func (t Target) newPreparer(now time.Time) *preparer {
	p := &preparer{hook: t.Hook, rules: t.Shard.Rules(), now: value.NewWord(value.Timestamp, now.UnixMicro())}
	p.stamper.Reset(now)
	return p
}

// add adds the change for one record, which it keeps. For [shard.Put] the record's _op, if any, is the operation. For
// [shard.Patch] the record has an _id and a patch.
func (p *preparer) add(op shard.Op, doc value.Value) (err error) {
	if doc.Kind() != value.Object {
		return document.NotObject(doc)
	}
	if op == shard.Put {
		if op, err = document.ParseOp(doc.Field(document.Op)); err != nil {
			return err
		}
	}
	c := shard.Change{Op: op}
	if op == shard.Patch {
		if c.Patch, err = patch.Parse(doc.Field("patch"), document.IsSpecial); err != nil {
			return err
		}
	} else if doc, err = p.shape(doc, !p.rules.Effective(op).Partial()); err != nil {
		return err
	}
	special := document.Special{ID: doc.Field(document.ID), EventTime: doc.Field(document.EventTime)}
	if special.ID.IsNull() && op.NeedsID() {
		return fault.New(fault.Invalid, "the %s of the document to change is missing from %s", document.ID, doc.Brief())
	}
	id, eventTime, err := p.stamper.Stamp(&special)
	if err != nil {
		return err
	}
	if c.ID = id; special.ID.Kind() != value.String {
		c.ID = value.NewString(id).Clone().Text()
		doc = patch.With(doc, document.ID, value.NewString(c.ID))
	}
	if kind := special.EventTime.Kind(); kind == value.Null {
		doc = patch.With(doc, document.EventTime, value.Value{})
	} else if kind != value.Undefined && kind != value.Timestamp {
		doc = patch.With(doc, document.EventTime, value.NewWord(value.Timestamp, eventTime))
	}
	if !p.origin.IsNull() && op != shard.Delete {
		doc = patch.With(doc, document.Meta, p.origin)
	}
	if op != shard.Patch {
		c.Doc = doc
	}
	if _, err := patch.Weigh(c.Doc, document.MaxSize); err != nil {
		return err
	}
	merges := p.rules.Effective(shard.Put).Partial()
	p.changes, p.complex = append(p.changes, c), p.complex || merges || op != shard.Put && op != shard.Repsert
	return nil
}

func (p *preparer) shape(doc value.Value, whole bool) (value.Value, error) {
	for _, key := range [...]string{document.Op, document.Meta} {
		if doc.Field(key).Kind() != value.Undefined {
			doc = patch.With(doc, key, value.Value{})
		}
	}
	if p.hook == nil {
		return doc, nil
	}
	return p.hook(doc, whole)
}

// piece returns the changes. Those that are only rows are put in columns here, which spares the shard's one writer.
func (p *preparer) piece() shard.Piece {
	if p.complex || len(p.changes) == 0 {
		return shard.Piece{Changes: p.changes}
	}
	b := segment.NewBuilder()
	eventTimes := b.Root().Child(document.EventTime)
	for i := range p.changes {
		doc := p.changes[i].Doc
		if doc.Field(document.EventTime).IsNull() {
			eventTimes.AddValue(uint32(i), p.now)
		}
		b.Add(doc)
	}
	return shard.Piece{Rows: b.View()}
}

// A Txn is a [shard.Txn] that takes documents. Any change that is refused fails it.
type Txn struct {
	*shard.Txn
	target Target
}

// Transact commits all that fn adds, or nothing; see [shard.Shard.Transact].
func (t Target) Transact(ctx context.Context, fn func(Txn) error) (shard.Result, error) {
	return t.Shard.Transact(ctx, t.inTxn(fn))
}

// Edit is Transact for changes that are worked out from the stored documents; see [shard.Shard.Edit].
func (t Target) Edit(ctx context.Context, fn func(Txn) error) (shard.Result, error) {
	return t.Shard.Edit(ctx, t.inTxn(fn))
}

func (t Target) inTxn(fn func(Txn) error) func(*shard.Txn) error {
	return func(tx *shard.Txn) error {
		tx.Atomic, tx.Check = true, t.check()
		return fn(Txn{tx, t})
	}
}

// Add adds a change for each document, and keeps none of them. It is quickest with some thousands at a time. Under
// [shard.Put] a document's _op is obeyed.
func (tx Txn) Add(op shard.Op, docs ...value.Value) error {
	p := tx.target.newPreparer(time.Now())
	for _, doc := range docs {
		if op == shard.Patch {
			doc = doc.Clone()
		}
		if err := p.add(op, doc); err != nil {
			return err
		}
	}
	piece := p.piece()
	for i := range piece.Changes {
		if c := &piece.Changes[i]; op != shard.Patch {
			c.Doc = c.Doc.Clone()
			c.ID = c.Doc.Field(document.ID).Text()
		}
	}
	return tx.Txn.Add(piece)
}

// ID returns the _id that a document names, by itself or through the hook, or "" and false if it would be given one.
func (t Target) ID(doc value.Value) (id string, named bool, err error) {
	p := t.newPreparer(time.Now())
	if err := p.add(shard.Upsert, doc); err != nil || p.stamper.Generated() > 0 {
		return "", false, err
	}
	return p.changes[0].ID, true, nil
}
