package exec

import (
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// vocabularyLife is how long a vocabulary is shared. Starting afresh sheds the strings of deleted documents.
	vocabularyLife = 2 * time.Minute
	// All vocabularies together take at most one part in vocabularyShare of the memory budget, and maxVocabularies.
	vocabularyShare = 4
	maxVocabularies = 4 << 30
	// entryBytes is about what a vocabulary takes for each entry of a dictionary.
	entryBytes = 100
)

type vocabularyKey struct {
	budget     *memory.Budget
	collection plan.CollectionName
	path       string
}

var vocabularies = struct {
	sync.Mutex
	byField map[vocabularyKey]*group.Vocabulary
	bytes   int64
}{byField: map[vocabularyKey]*group.Vocabulary{}}

// vocabulary returns the vocabulary for an expression that is a stored field whose strings are many but repeat, or nil.
func (r *run) vocabulary(input plan.Node, e *expr.Node) *group.Vocabulary {
	scan, ok := input.(*plan.Scan)
	if !ok || e.Op != expr.Column || scan.Columns[e.Index].Ordinal {
		return nil
	}
	path := levelPath(scan, scan.Columns[e.Index].Level, scan.Columns[e.Index].Path)
	var entries, largest, uncoded int
	for _, part := range r.Snapshots[scan.Source].Parts {
		n := part.Table.Entries(path)
		if entries, largest = entries+n, max(largest, n); n == 0 {
			uncoded += part.Table.Rows()
		}
	}
	key := vocabularyKey{budget: r.Memory.Root(), collection: r.Plan.Collections[scan.Source]}
	room := min(key.budget.Limit()/vocabularyShare, maxVocabularies)
	if largest < vector.Size || uncoded > entries || int64(entries+uncoded)*entryBytes > room {
		return nil
	}
	key.path = path.String()

	vocabularies.Lock()
	defer vocabularies.Unlock()
	v := vocabularies.byField[key]
	if v == nil && vocabularies.bytes+int64(entries)*entryBytes <= room {
		v = newVocabulary(key, room)
		vocabularies.byField[key] = v
	}
	return v
}

func newVocabulary(key vocabularyKey, room int64) *group.Vocabulary {
	lease, expired := key.budget.Lease(), false
	time.AfterFunc(vocabularyLife, func() {
		vocabularies.Lock()
		defer vocabularies.Unlock()
		delete(vocabularies.byField, key)
		vocabularies.bytes -= lease.Size()
		lease.Release()
		expired = true
	})
	return group.NewVocabulary(false, func(bytes int) bool {
		vocabularies.Lock()
		defer vocabularies.Unlock()
		more := int64(bytes) - lease.Size()
		if expired || vocabularies.bytes+more > room || !lease.Resize(int64(bytes)) {
			return false
		}
		vocabularies.bytes += more
		return true
	})
}

// coders stands ints in for those of some expressions' values that have a vocabulary. The zero coders changes nothing.
type coders []*coder

type coder struct {
	group.Coder
	spelling vector.Spelling
}

func (r *run) vocabularies(input plan.Node, exprs []*expr.Node) (found []*group.Vocabulary) {
	for i, e := range exprs {
		if v := r.vocabulary(input, e); v != nil {
			found = append(append(found, make([]*group.Vocabulary, i-len(found))...), v)
		}
	}
	return found
}

func newCoders(vocabularies []*group.Vocabulary) (c coders) {
	for _, v := range vocabularies {
		if c = append(c, nil); v != nil {
			c[len(c)-1] = &coder{Coder: group.Coder{Vocabulary: v}}
		}
	}
	return c
}

// encode replaces the elements of columns.
func (c coders) encode(columns []*vector.Vector) []*vector.Vector {
	for i, coder := range c {
		if coder != nil {
			columns[i] = coder.Encode(columns[i])
		}
	}
	return columns
}

// eval returns the encoded values of some expressions. It does not read the strings that the coders know by their codes.
func (c coders) eval(p programs, exprs []*expr.Node, b *vector.Batch) (_ []*vector.Vector, err error) {
	for i := range p.exprs {
		coded := i < len(c) && c[i] != nil
		if coded && b.Spell(exprs[i].Index, &c[i].spelling) {
			p.results[i] = c[i].EncodeSpelling(&c[i].spelling)
			continue
		}
		if p.results[i], err = p.evalOne(i, b); err != nil {
			return nil, err
		} else if coded {
			p.results[i] = c[i].Encode(p.results[i])
		}
	}
	return p.results, nil
}

// decode returns a column as it was before it was encoded, in out if that differs.
func (c coders) decode(i int, column, out *vector.Vector) *vector.Vector {
	if i >= len(c) || c[i] == nil {
		return column
	}
	c[i].Decode(column, out)
	return out
}
