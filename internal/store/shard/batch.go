package shard

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// MaxDocument is the most bytes in a document, as written or as a merge or a patch leaves it.
const MaxDocument = 40 << 20

// Op is what a change does, given whether a document has its id.
type Op uint8

// The operations. To merge is to set the given top-level fields, under the [Rules], and keep the others.
const (
	Put     Op = iota // Repsert, or Upsert where the rules merge fields.
	Repsert           // Replace, else insert.
	Replace           // Replace, else nothing.
	Upsert            // Merge, else insert.
	Update            // Merge, else nothing.
	Insert            // Nothing, else insert.
	Create            // Fail with [fault.Exists], else insert.
	Delete

	// These are edits rather than events, so the rules do not judge them.

	Patch // Apply Change.Patch, else fail with [fault.NotFound].
	Set   // Overwrite the given top-level fields, else nothing.
	Store // Replace, else insert. Without an _event_time it keeps the stored one.

	restore // Put back Change.Doc, or nothing if there is none, even in a rollup.
)

// Partial reports whether the operation's document may hold only some of the fields.
func (op Op) Partial() bool { return op == Upsert || op == Update || op == Delete || op == Set }

// NeedsID reports whether the operation does nothing to a new document.
func (op Op) NeedsID() bool {
	return op == Replace || op == Update || op == Delete || op == Patch || op == Set
}

// A Change is one operation on one document.
type Change struct {
	Op    Op
	ID    string
	Doc   value.Value // An object with that _id. A patch has none, and a delete needs one only to give a version.
	Patch patch.Patch
	// Moved makes a merge start from the document that the change before it, in the same piece, found. After a delete
	// that changes a document's key.
	Moved bool
}

// A Piece is a run of changes. It has Rows or Changes, not both.
type Piece struct {
	Rows    *segment.Table // Unsealed. Each row is a [Put].
	Changes []Change
	// Novel says that every id was made up for these rows, so that a [Load] need not look for others that have them.
	Novel bool
}

// Len returns the number of changes.
func (p Piece) Len() int {
	if p.Rows != nil {
		return p.Rows.Rows()
	}
	return len(p.Changes)
}

// IDs appends the id of each change. The strings borrow the piece's memory.
func (p Piece) IDs(dst []string) []string {
	if p.Rows != nil {
		return p.Rows.IDs(dst)
	}
	for i := range p.Changes {
		dst = append(dst, p.Changes[i].ID)
	}
	return dst
}

// reads reports whether, even under plain rules, what the changes do depends on what is stored.
func (p Piece) reads() bool {
	return slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Op != Put && c.Op != Repsert && c.Op != Delete })
}

// measure returns the amount in a piece. A document too large counts as the limit, and is refused in its turn.
func (p Piece) measure() amount {
	if p.Rows != nil {
		return amountOf(p.Rows)
	}
	size := amount{rows: len(p.Changes)}
	for i := range p.Changes {
		weight, _ := patch.Weigh(p.Changes[i].Doc, MaxDocument)
		size.bytes += int64(weight + len(p.Changes[i].ID))
	}
	return size
}

// A Batch is changes that take effect in order, and become durable and visible together.
type Batch struct {
	Pieces []Piece
	Mark

	// Atomic makes a change that fails fail the batch. Otherwise it is skipped.
	Atomic bool
	// Check, if set, is given each document that a merge or a patch makes, and returns what to store.
	Check func(doc value.Value) (value.Value, error)
	// Source, if set, is given to [Peers.Check] in place of the name of a claim.
	Source string

	truncate bool              // Every document is deleted first.
	admit    func() error      // If set, the writer asks it first.
	marker   func([]Skip) Mark // If set, gives the mark.
	owed     bool              // It is committed in another shard already, so it cannot fail as a whole.
	resumes  bool              // It is part of a load, whose receipt takes the place of any with its key.
}

// A Mark is what is stored in the same log entry as some changes, so that they are made exactly once.
type Mark struct {
	// Positions are how far sources have got, by name. An empty position forgets the name.
	Positions map[string]string
	// Receipt, if it has a key, is kept for a time. A batch whose key is known is answered from it and not applied.
	Receipt Receipt

	once    string  // A key that Basalt made, so that it can send the changes again.
	void    bool    // The changes with that key were given up, and must never be made.
	claim   Receipt // If its key has a receipt with another note, the changes are refused.
	intents []intent
	built   []uint64 // The loose segments of the whole write. If one is banned, the changes are refused.
	places  places   // For the receipt, if the changes are one shard's share of the request.
}

// places is the number that each change of a share has in the whole write. Nil means its own.
type places []uint32

// noPlace is that of a change which nobody asked for.
const noPlace = math.MaxUint32

// skips returns a share's skips in the terms of the whole write.
func (p places) skips(own []Skip) (all []Skip) {
	if p == nil {
		return own
	}
	for _, skip := range own {
		if p[skip.Index] != noPlace {
			all = append(all, Skip{int(p[skip.Index]), skip.Err})
		}
	}
	return all
}

// A Receipt is the record of a request that had an idempotency key.
type Receipt struct {
	Key    string
	Digest string // Of the request. The same key with another digest is refused.
	Note   string // Whatever else the caller needs to repeat its reply.
}

// Result is the outcome of a batch or a transaction.
type Result struct {
	Offset  uint64 // A snapshot at or after it has the changes.
	Applied int    // How many changes took effect.
	Skips   []Skip // The others, in order.

	Replayed bool   // This is the result of an earlier batch with the same key.
	Note     string // Of that batch's receipt.

	repeated bool // It is the result of an earlier try of the same write,
	voided   bool // or that write was given up.
}

// A Skip is a change that did not take effect.
type Skip struct {
	Index int   // Among all the changes, from 0.
	Err   error // Nil if it was ignored: it was late or repeated, or its operation says to do nothing.
}
