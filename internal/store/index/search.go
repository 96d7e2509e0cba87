package index

import (
	"slices"

	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Part is a segment or tail as one query sees it.
type Part struct {
	Table   *segment.Table
	Dead    *dead.Set
	Indexes []*Index
}

// Find returns the part's index of a kind on a path, or nil.
func (p Part) Find(kind string, path value.Path) *Index {
	for _, x := range p.Indexes {
		if x.Kind == kind && slices.Equal(x.Path, path) {
			return x
		}
	}
	return nil
}

// Call is a use of a function, in a scan, on one field of the document and on constants.
type Call struct {
	Path value.Path
	Arg  int           // Which argument is the field.
	Args []value.Value // Args[Arg] is undefined. What OPTION gives is last, as an object.

	// Compare is empty unless a filter compares the result with Bound, as in "f(field, 1) < Bound". It is then one of
	// =, <>, <, <=, > and >=.
	Compare string
	Bound   value.Value

	// Parts returns all the parts of the collection, for statistics.
	Parts func() []Part
	// Pool, if set, is given the counts that a search has made over Parts, and adds those of the collection's other
	// parts, which other nodes hold.
	Pool func(counts []int64)
	// Restricted says that a row policy hides some of their rows, of which no result may tell.
	Restricted bool
	// Pace is called after each millisecond or so of work. It lets other queries run, and fails if this one has ended.
	Pace func() error
	// Hold draws bytes on the query's memory until the scan ends, or if negative gives some back. It fails if they are
	// not free.
	Hold func(bytes int) error
}

// A Search is a [Call] made ready for one scan. It is a [Finder], a [Ranker], a [Valuer], or several of them. Their
// methods are called from several goroutines at once.
type Search any

// Finder is a search that can serve as a filter.
type Finder interface {
	// Find returns the zero value if no index of the part helps. It should be quick, and leave the work to Hits.Rows.
	Find(p Part) Hits
}

// Hits is the rows of a part that may pass a filter. Dead ones may be among them.
type Hits struct {
	Index *Index
	Count int  // About the most that there can be.
	Exact bool // All of them pass. Otherwise the function is evaluated for each.
	// Rows gives them to the caller, who may change them. It is not called if other filters leave so few rows that
	// evaluating the function costs less.
	Rows func() (Rows, error)
}

// Ranker is a search that can serve as the first key of ORDER BY ... LIMIT.
type Ranker interface {
	// Ranks returns the index with which Best can find a part's first rows in this direction, or nil.
	Ranks(p Part, desc bool) *Index
	// Best returns rows, in any order, among which are the first K of those that are live and allowed. The query
	// evaluates the function for each and sorts them. It may leave out rows that K rows of other parts are known to beat.
	// If it returns false, as it should when it finds fewer than K and others may have a null result, every allowed
	// row is read.
	Best(p Part, x *Index, want Wanted) (rows []uint32, ok bool, err error)
}

// Wanted is what a [Ranker] is asked for.
type Wanted struct {
	K    int
	Ties bool // Other sort keys follow, so rows that equal the last of the K are wanted too.

	// Allowed is a bit for each row that is live and passes the filters, or nil if all live rows do.
	Allowed []uint64
	Count   int // Of those rows.
	// Within is the filter that the ranker took on itself, if any. Allowed does not reflect it.
	Within Search
	// Sift may be given to a [Sifter] in place of Allowed, and Count is then a guess. It returns those of at most a batch of
	// ascending live rows that pass the filters, valid until its next call.
	Sift func(rows []uint32) []uint32
}

// Sifter is a [Ranker] that looks at so few rows that a filter which keeps many is best tried on just those.
type Sifter interface{ Sifts() }

// Absorber is a [Ranker] that can apply a scan's only filter as it ranks, which saves listing all the rows that pass.
type Absorber interface{ Absorbs(filter Search) bool }

// Valuer is a search whose result depends on the whole collection, so that the scan computes it as a column.
type Valuer interface {
	// Values returns a function for one goroutine, which sets out to the result for a batch of the part's rows, and
	// the index that it reads, if any.
	Values(p Part) (func(rows segment.Slots, out *vector.Vector), *Index)
}

// searches is filled while packages start, and only read afterwards.
var searches = map[string]func(*Call) (Search, error){}

// RegisterSearch says that indexes can speed up the scalar function whose first name this is. Call it from init.
//
// prepare is called for each scan of a collection that has some index. It returns nil for a call that it cannot help.
// An error counts as nil too, except from a [Valuer]: the function itself raises it, if any row needs the result.
func RegisterSearch(function string, prepare func(*Call) (Search, error)) {
	searches[function] = prepare
}

// LookupSearch returns what was registered for a function, or nil.
func LookupSearch(function string) func(*Call) (Search, error) { return searches[function] }
