// Package segment is the converged index: documents split into columns, with an index on every one.
//
// A [Builder] collects fresh rows. [Write] turns rows into a sealed file, and [Open] reads one. Either way rows are read
// through a [Table], a tree with a node for each path. A node has a column for each kind of value found there, and
// three numberings meet in it:
//
//   - A row is a document.
//   - A slot is a place where the node could have a value: a row, or below an array one of its elements.
//   - A position counts the values of one column, leaving out the slots that hold another kind or nothing.
//
// Paths get nodes up to a budget. An object's members that have none are kept, whole, in that object's residue; a key
// is never in both.
//
// Tables are immutable and safe for concurrent use. A sealed one checks each page when it is first read and panics
// with a *fault.Error on damage, so readers run under fault.Guard. docs/format.md describes the bytes.
package segment

const (
	// MaxRows is the most documents in a segment.
	MaxRows = 1 << rowBits
	// MaxBytes is the most input for one segment, as [Table.RawSize] counts it.
	MaxBytes = 448 << 20

	rowBits = 20

	// maxNodes is the budget of paths that get columns.
	maxNodes = 1024
	// maxNestedKeys keeps one object that is used as a map from taking the whole budget of a builder.
	maxNestedKeys = 256

	// IDField names a document's key, which is a string.
	IDField = "_id"
	// TimeField names a document's timestamp.
	TimeField = "_event_time"
)
