package exec

import (
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// kindSet has a bit for each kind.
type kindSet uint32

const (
	nullKinds     kindSet = 1<<value.Null | 1<<value.Undefined
	numberKinds   kindSet = 1<<value.Int | 1<<value.Float | 1<<value.Decimal | 1<<value.U256
	calendarKinds kindSet = 1<<value.Date | 1<<value.Datetime | 1<<value.Timestamp
	timeKinds     kindSet = calendarKinds | 1<<value.Time
)

func setOf(kind value.Kind) kindSet { return 1 << kind }

// kindsOf returns the kinds that a vector's rows may have, nulls aside.
func kindsOf(v *vector.Vector) (kinds kindSet) {
	if v.Kind != vector.Mixed {
		return setOf(v.Kind) &^ nullKinds
	}
	for i := range v.N {
		kinds |= setOf(v.Value(i).Kind())
	}
	return kinds &^ nullKinds
}

// loose reports whether values from two sets can be equal though they are neither of one kind nor numbers.
func loose(a, b kindSet) bool {
	const text = 1 << value.String
	return a&text != 0 && b&timeKinds != 0 || b&text != 0 && a&timeKinds != 0 ||
		a&calendarKinds != 0 && b&calendarKinds != 0 && bits.OnesCount32(uint32((a|b)&calendarKinds)) > 1
}

// A reading says, for each key of a join, how its values are filed. SQL's equality is not transitive between times and
// strings, so no one index serves them all. Besides these, an element may be the kind of time that the key is read as.
type reading []byte

const (
	asStored = byte(value.Undefined)
	// unfiled leaves a key out of the index, to be compared pair by pair.
	unfiled = byte(value.Kinds) + iota
	// byKind leaves it out too, and keeps only one row for each kind that it has.
	byKind
)

// readingOf returns how to file a key whose two sides have the given kinds.
func readingOf(probe, build kindSet) byte {
	switch times := (probe | build) & timeKinds; {
	case !loose(probe, build):
		return asStored
	case bits.OnesCount32(uint32(probe)) > 1 || bits.OnesCount32(uint32(build)) > 1:
		return unfiled
	case times == probe|build:
		return byte(value.Timestamp)
	default:
		return byte(bits.TrailingZeros32(uint32(times)))
	}
}

// apply returns keys as they are filed, in room if they change.
func (how reading) apply(keys []*vector.Vector, room *[]*vector.Vector) []*vector.Vector {
	if how == nil {
		return keys
	}
	*room = append((*room)[:0], keys...)
	for k, key := range keys {
		filed, kind := new(vector.Vector), value.Kind(how[k])
		switch {
		case how[k] >= unfiled:
			filed.SetConst(value.NewInt(0), key.N)
		case how[k] == asStored || key.Kind == kind:
			continue
		default:
			filed.Blank(key.N)
			for i := range key.N {
				filed.Set(i, readAs(key.Value(i), kind))
			}
			filed.Hoist()
		}
		(*room)[k] = filed
	}
	return *room
}

// readAs returns the time of some kind that a string or another time equals, or null.
func readAs(v value.Value, kind value.Kind) value.Value {
	switch {
	case v.Kind() == value.String:
		if w, ok := value.ParseTemporal(v.Text(), kind); ok {
			return value.NewWord(kind, w)
		}
	case v.Kind() == value.Date && kind != value.Date:
		return value.NewWord(kind, v.Word()*value.MicrosPerDay)
	case !v.IsNull():
		return value.NewWord(kind, v.Word())
	}
	return value.NewNull()
}

// joinIndex finds the build rows with given keys. Once made it is only read.
type joinIndex struct {
	how reading
	// One of these finds a key's group. Without keys all rows are of group 0.
	groups *group.Table
	dense  *denseIndex
	// The rows of group g are rows[starts[g]:starts[g+1]]. Without starts it has the one row rows[g], or without rows, g.
	starts, rows []uint32
}

// index returns the index for a reading, which the first goroutine to need it makes.
func (j *join) index(how reading) (x *joinIndex, err error) {
	if !slices.ContainsFunc(how, func(b byte) bool { return b != asStored }) {
		return j.exact, nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if x = j.others[string(how)]; x != nil {
		return x, nil
	}
	if j.others == nil {
		j.others = map[string]*joinIndex{}
	}
	x, err = j.newIndex(slices.Clone(how))
	j.others[string(how)] = x
	return x, err
}

func (j *join) newIndex(how reading) (*joinIndex, error) {
	x, n := &joinIndex{how: how}, j.rows.n
	if len(j.node.Keys) == 0 {
		x.starts, x.rows = []uint32{0, uint32(n)}, vector.Sequence(nil, 0, n)
		return x, nil
	}
	_, exprs := j.node.KeyExprs()
	if how == nil {
		j.kinds = make([]kindSet, len(exprs))
		if x, err := j.indexDense(); x != nil || err != nil {
			return x, err
		}
	}
	x.groups = group.New(len(exprs))
	programs, source := j.compile(exprs), table{columns: j.rows.columns}
	groupOf := make([]uint32, 0, n) // Missing for a row that matches nothing.
	var b vector.Batch
	var room []*vector.Vector
	var kinds []kindSet // By group, of a key that is filed byKind.
	err := j.batches(n, func(first, n int) error {
		source.rows = vector.Sequence(source.rows, first, n)
		b.Defer(n, len(source.columns), &source)
		keys, err := programs.eval(&b)
		if err != nil {
			return err
		}
		filed := how.apply(keys, &room)
		groupOf = append(groupOf, x.groups.Add(filed)...)
		groups := groupOf[first:]
		for k, key := range filed {
			if how == nil {
				j.kinds[k] |= kindsOf(key)
			}
			if !j.node.Keys[k].Same && mayBeNull(key) {
				for i := range groups {
					if key.Value(i).IsNull() {
						groups[i] = group.Missing
					}
				}
				if how == nil {
					j.nullKeys = true
				}
			}
		}
		if last := len(keys) - 1; how != nil && how[last] == byKind {
			kinds = append(kinds, make([]kindSet, x.groups.Len()-len(kinds))...)
			keepFirstOfKind(groups, keys[last], kinds)
		}
		return nil
	})
	if err == nil {
		x.arrange(groupOf)
	}
	return x, err
}

// evaluateInts sets out to an expression's value for each build row, or for fewer if not all are ints or null.
func (j *join) evaluateInts(e *expr.Node, out *vector.Vector) error {
	program, source := expr.Compile(e, &j.Env), table{columns: j.rows.columns}
	var b vector.Batch
	return j.batches(j.rows.n, func(first, n int) error {
		if out.N > 0 && out.Kind != value.Int {
			return nil
		}
		source.rows = vector.Sequence(source.rows, first, n)
		b.Defer(n, len(source.columns), &source)
		v, err := program.Eval(&b)
		if err == nil {
			out.Append(v)
		}
		return err
	})
}

func keepFirstOfKind(groups []uint32, key *vector.Vector, seen []kindSet) {
	for i, g := range groups {
		if kind := setOf(key.Value(i).Kind()); g != group.Missing && seen[g]&kind == 0 {
			seen[g] |= kind
		} else {
			groups[i] = group.Missing
		}
	}
}

// arrange lists the rows by group.
func (x *joinIndex) arrange(groupOf []uint32) {
	switch {
	case x.groups.Len() < len(groupOf) || kernel.Max32(groupOf) == group.Missing:
		x.starts, x.rows = listByGroup(groupOf, x.groups.Len())
	case !slices.IsSorted(groupOf):
		x.rows = make([]uint32, len(groupOf))
		for row, g := range groupOf {
			x.rows[g] = uint32(row)
		}
	}
}

// listByGroup returns rows such that those of group g are rows[starts[g]:starts[g+1]], leaving out the missing.
func listByGroup(groupOf []uint32, groups int) (starts, rows []uint32) {
	// Counting two places ahead leaves starts right once it has served as the cursors.
	starts = make([]uint32, groups+2)
	for _, g := range groupOf {
		if g != group.Missing {
			starts[g+2]++
		}
	}
	for g := 2; g < len(starts); g++ {
		starts[g] += starts[g-1]
	}
	rows = make([]uint32, starts[len(starts)-1])
	for row, g := range groupOf {
		if g != group.Missing {
			rows[starts[g+1]] = uint32(row)
			starts[g+1]++
		}
	}
	return starts[:groups+1], rows
}
