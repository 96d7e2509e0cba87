// Package index is the frame for optional indexes: text, similarity, geography and pre-aggregation.
//
// An index is one side file for each sealed segment, derived from that segment alone and covering its dead rows too.
// The shard builds the files in the background, and deletes them with their segment or their [Definition]. A part that
// has no file, because it is a tail or its turn has not come, is answered by brute force. So no answer may depend on a
// file, nothing about one is logged, and one that is lost is just built again.
//
// A kind of index calls [Register] for its files, and [RegisterSearch] for each SQL function that they speed up.
package index

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// Definition says what one index holds. It is never changed once a collection has it.
type Definition struct {
	Name    string            `json:"name"` // Empty if the index is built unasked.
	Kind    string            `json:"kind"`
	Path    value.Path        `json:"path,omitempty"` // The field, for a kind that has just one.
	Options map[string]string `json:"options,omitempty"`
	Tuned   bool              `json:"tuned,omitzero"` // Self-tuning made it, and may drop it.
}

// Label returns the name by which plans and statistics refer to the index.
func (d *Definition) Label() string {
	if d.Name != "" {
		return d.Name
	}
	return fmt.Sprintf("%s(%s)", d.Kind, d.Path)
}

// Key identifies the contents of the index's files. The name has no part in it.
func (d *Definition) Key() string {
	text := fmt.Sprintf("%s %d %q", d.Kind, kinds[d.Kind].Version, d.Path)
	for _, name := range slices.Sorted(maps.Keys(d.Options)) {
		text += fmt.Sprintf(" %q=%q", name, d.Options[name])
	}
	return fmt.Sprintf("%016x", xxh3.HashString(text))
}

// Kind is one sort of index.
type Kind struct {
	Name    string // In lower case: the word in CREATE ... INDEX.
	Version int    // Of its files. Those of another version are built again.

	// Define, if set, checks a new definition, and may put its options in a standard form.
	Define func(*Definition) error
	// Unasked, if set, returns the indexes that a segment should have though nobody defined them. It is called whenever
	// a segment is opened, so it should read only the footer.
	Unasked func(*segment.Table) []Definition
	// Build puts the parts of a file, and returns a header that locates them, which is stored as JSON. A nil header
	// says that this segment is better off without the index.
	Build func(*Build) (header any, err error)
	// Open returns what becomes [Index.Reader].
	Open func(*File) (reader any, err error)
}

// kinds is filled while packages start, and only read afterwards.
var kinds = map[string]Kind{}

// Register adds a kind. Call it from init.
func Register(k Kind) { kinds[k.Name] = k }

// Kinds yields the names of the kinds.
func Kinds() iter.Seq[string] { return maps.Keys(kinds) }

// Define checks a new definition.
func Define(d *Definition) error {
	k, ok := kinds[d.Kind]
	if !ok {
		return fault.New(fault.Unsupported, "there are no %s indexes", d.Kind)
	}
	if k.Define == nil {
		return nil
	}
	return k.Define(d)
}

// Unasked returns the indexes that the kinds want a segment to have.
func Unasked(t *segment.Table) (wanted []Definition) {
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		if unasked := kinds[name].Unasked; unasked != nil {
			wanted = append(wanted, unasked(t)...)
		}
	}
	return wanted
}

// Index is one segment's index. It is safe for concurrent use, and valid for as long as the snapshot that it came from.
type Index struct {
	Definition
	Reader any // The kind's own.
	Size   int64
}
