package exec

import (
	"bytes"
	"math"
	"slices"
	"unsafe"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// A build side's texts go out as codes, so that work on them is done once for each, if they are at most maxCodedBuild or
// are expected to repeat.
const maxCodedBuild = 1 << 16

// Lists are fetched ahead for lookahead rows at a time, if together they are longer than cachedLists.
const lookahead, cachedLists = 128, 1 << 16

// prober is one goroutine's part in a join.
type prober struct {
	*join
	next       sink
	probeKeys  programs
	buildKeys  programs // Compiled when a key is first compared pair by pair.
	cond       *expr.Program
	finders    map[*joinIndex]*group.Table
	dense      denseFinder
	lists      spans
	how        reading
	filed      []*vector.Vector
	input      *vector.Batch
	keys       []*vector.Vector
	found      []value.Kind // By input row: Undefined without a match, Bool with one, and Null if IN cannot tell.
	seekingNil bool         // Pairs are wanted whose last keys compare as null.

	seeker seeker

	probes, builds []uint32 // The pairs being tried.
	joined         joined
	batch          vector.Batch
}

func (j *join) newProber(next sink) *prober {
	keys, _ := j.node.KeyExprs()
	p := &prober{join: j, next: next, probeKeys: j.compile(keys), how: make(reading, len(keys))}
	p.joined.prober = p
	if j.node.Cond != nil {
		p.cond = expr.Compile(j.node.Cond, &j.Env)
	}
	return p
}

func (p *prober) probe(b *vector.Batch) (err error) {
	if p.keys, err = p.probeKeys.eval(b); err != nil {
		return err
	}
	p.input, p.seekingNil = b, false
	if p.kind.probeMatched || p.kind.probeAlone {
		p.found = vector.Zeroed(p.found, b.N)
	}
	for k, key := range p.keys {
		if p.how[k] = asStored; !p.node.Keys[k].Same {
			p.how[k] = readingOf(kindsOf(key), p.kinds[k])
		}
	}
	if err := p.match(); err != nil || p.found == nil {
		return err
	}
	if p.node.Kind == plan.MarkIn && p.mayNotTell() {
		last := len(p.how) - 1
		exact := p.how[last] == asStored && p.cond == nil && !slices.Contains(p.how, unfiled)
		if p.how[last], p.seekingNil = unfiled, true; exact {
			p.how[last] = byKind
		}
		if err := p.match(); err != nil {
			return err
		}
	}
	var sent [value.Kinds]uint8 // By what was found.
	if p.kind.probeMatched {
		sent[value.Bool] = 1
	}
	if p.kind.probeAlone {
		sent[value.Undefined], sent[value.Null] = 1, 1
	}
	probes, n := vector.Resize(p.probes, b.N), 0
	for row, found := range p.found {
		probes[n] = uint32(row)
		n += int(sent[found])
	}
	p.probes = probes[:n]
	return p.send(b, p.probes, nil)
}

// mayNotTell reports whether IN may compare some value of the input with one of the build side's as null.
func (p *prober) mayNotTell() bool {
	last := len(p.keys) - 1
	key := p.keys[last]
	return p.nullKeys || !plain(key) || key.Kind != value.Int && key.Kind != value.String || p.kinds[last] != setOf(key.Kind)
}

// match tries the pairs that the index for p.how lists, a batch at a time.
func (p *prober) match() error {
	x, err := p.index(p.how)
	if err != nil {
		return err
	}
	groups := p.groupsIn(x)
	if x.starts == nil {
		p.pairOnce(groups, x.rows)
		return p.try()
	}

	// Where only the fact of a match matters, a row is settled by its first.
	once := !p.kind.pairs && p.matched == nil
	certain := p.cond == nil && !p.seekingNil && !slices.Contains(p.how, unfiled)
	narrowed := p.nearby != nil && p.seeker.start(p)
	if p.kind.pairs && !narrowed {
		return p.pairAll(groups, x)
	}
	p.probes, p.builds = p.probes[:0], p.builds[:0]
	for row, g := range groups {
		if g == group.Missing {
			continue
		}
		rows := x.rows[x.starts[g]:x.starts[g+1]]
		if narrowed {
			rows = p.seeker.candidates(p.nearby, row, rows)
		}
		if certain && len(rows) > 0 {
			if once {
				rows = rows[:1]
			} else if !p.kind.pairs && p.matched[rows[len(rows)-1]].Load() {
				continue
			}
		}
		for _, build := range rows {
			if once && p.found[row] != value.Undefined {
				break
			}
			p.probes, p.builds = append(p.probes, uint32(row)), append(p.builds, build)
			if len(p.probes) < vector.Size {
				continue
			}
			if err := p.tryFull(); err != nil {
				return err
			}
			p.probes, p.builds = p.probes[:0], p.builds[:0]
		}
	}
	return p.try()
}

// pairOnce lists the pairs, where each group is one row.
func (p *prober) pairOnce(groups, rows []uint32) {
	probes, builds, n := vector.Resize(p.probes, len(groups)), vector.Resize(p.builds, len(groups)), 0
	if kernel.Max32(groups) != group.Missing {
		n = copy(builds, groups)
		copy(probes, everyRow[:])
	} else {
		for row, g := range groups {
			probes[n], builds[n] = uint32(row), g
			n += int((uint64(g) - group.Missing) >> 63) // Without a branch, which would be mispredicted.
		}
	}
	if p.probes, p.builds = probes[:n], builds[:n]; rows != nil {
		kernel.Lookup32(p.builds, rows, p.builds)
	}
}

// pairAll tries every pair that an index lists. It copies a fixed number at a time and keeps those that belong, since the
// lengths of short lists cannot be predicted.
func (p *prober) pairAll(groups []uint32, x *joinIndex) error {
	const step = 4
	probes, builds, n := vector.Resize(p.probes, vector.Size+step), vector.Resize(p.builds, vector.Size+step), 0
	p.lists.read(x.starts, groups)
	for row, to := range p.lists.ends {
		p.lists.prefetch(x.rows, row)
		for from, to, row := int(p.lists.starts[row]), int(to), uint32(row); from < to; {
			*(*[step]uint32)(probes[n:]) = [step]uint32{row, row, row, row}
			if from+step <= len(x.rows) {
				*(*[step]uint32)(builds[n:]) = [step]uint32(x.rows[from:])
			} else {
				copy(builds[n:], x.rows[from:])
			}
			kept := min(to-from, step, vector.Size-n)
			if from, n = from+kept, n+kept; n < vector.Size {
				continue
			}
			p.probes, p.builds, n = probes[:n], builds[:n], 0
			if err := p.tryFull(); err != nil {
				return err
			}
		}
	}
	p.probes, p.builds = probes[:n], builds[:n]
	return p.try()
}

// spans are where in a long array each row of a batch has its list. Finding them all first, and fetching the lists
// ahead, lets the cache misses of different rows overlap.
type spans struct{ starts, ends []uint32 }

// read takes the bounds of each row's group. A missing one has an empty list.
func (s *spans) read(bounds, groups []uint32) {
	s.starts, s.ends = vector.Zeroed(s.starts, len(groups)), vector.Zeroed(s.ends, len(groups))
	starts, ends := s.starts[:len(groups)], s.ends[:len(groups)]
	for i, g := range groups {
		if g != group.Missing {
			starts[i], ends[i] = bounds[g], bounds[g+1]
		}
	}
}

// prefetch is called for each row in turn, before its list is read.
func (s *spans) prefetch(lists []uint32, row int) {
	if row%lookahead == 0 && len(lists) > cachedLists {
		s.fetchFrom(lists, row)
	}
}

func (s *spans) fetchFrom(lists []uint32, row int) {
	kernel.Prefetch(unsafe.Pointer(&lists[0]), s.starts[row:min(row+lookahead, len(s.starts))], 2)
}

// tryFull is try for a full batch of pairs, of which one batch of input may give any number.
func (p *prober) tryFull() error {
	if err := p.pace(); err != nil {
		return err
	}
	return p.try()
}

var (
	groupZero [vector.Size]uint32
	everyRow  = [vector.Size]uint32(vector.Sequence(nil, 0, vector.Size))
)

func (p *prober) groupsIn(x *joinIndex) []uint32 {
	if x.dense != nil {
		return p.dense.find(x.dense, p.keys)
	}
	if x.groups == nil {
		return groupZero[:p.input.N]
	}
	finder := p.finders[x]
	if finder == nil {
		if p.finders == nil {
			p.finders = map[*joinIndex]*group.Table{}
		}
		finder = x.groups.Finder()
		p.finders[x] = finder
	}
	return finder.Add(x.how.apply(p.keys, &p.filed))
}

// try drops the pairs that do not match, and notes or sends the others.
func (p *prober) try() error {
	if len(p.probes) > 0 && slices.ContainsFunc(p.how, func(how byte) bool { return how >= unfiled }) {
		if err := p.compareUnfiled(); err != nil {
			return err
		}
	}
	if len(p.probes) > 0 && p.cond != nil {
		p.joined.set(p.input, p.probes, p.builds, nil)
		p.batch.Defer(len(p.probes), p.node.Probe.Width()+p.rows.Width(), &p.joined)
		passed, err := p.cond.Filter(&p.batch)
		if err != nil {
			return err
		}
		for i, pair := range passed {
			p.probes[i], p.builds[i] = p.probes[pair], p.builds[pair]
		}
		p.probes, p.builds = p.probes[:len(passed)], p.builds[:len(passed)]
	}
	for i := 0; p.found != nil && i < len(p.probes); i++ {
		switch found := &p.found[p.probes[i]]; {
		case *found == value.Bool && p.node.Kind == plan.Single:
			return fault.New(fault.Query, "a subquery used as a value returned more than one row")
		case !p.seekingNil:
			*found = value.Bool
		case *found != value.Bool:
			*found = value.Null
		}
	}
	for i := 0; p.matched != nil && i < len(p.builds); i++ {
		if matched := &p.matched[p.builds[i]]; !matched.Load() {
			matched.Store(true)
		}
	}
	if !p.kind.pairs {
		return nil
	}
	return p.send(p.input, p.probes, p.builds)
}

// compareUnfiled keeps the pairs that agree in the keys which the index left out.
func (p *prober) compareUnfiled() error {
	if p.buildKeys.compiled == nil {
		_, keys := p.node.KeyExprs()
		p.buildKeys = p.compile(keys)
	}
	p.batch.Defer(len(p.builds), p.rows.Width(), &table{columns: p.rows.columns, rows: p.builds})
	keys, err := p.buildKeys.eval(&p.batch)
	if err != nil {
		return err
	}
	n := 0
	for pair, row := range p.probes {
		agree := true
		for k := 0; k < len(keys) && agree; k++ {
			if p.how[k] >= unfiled {
				order, ok := value.CompareSQL(p.keys[k].Value(int(row)), keys[k].Value(pair))
				if agree = ok && order == 0; p.seekingNil && k == len(keys)-1 {
					agree = !ok
				}
			}
		}
		if agree {
			p.probes[n], p.builds[n] = row, p.builds[pair]
			n++
		}
	}
	p.probes, p.builds = p.probes[:n], p.builds[:n]
	return nil
}

// send puts out the given rows of the two sides. A side without a list is null.
func (p *prober) send(input *vector.Batch, probes, builds []uint32) error {
	n := max(len(probes), len(builds))
	if n == 0 {
		return nil
	}
	p.joined.set(input, probes, builds, p.node.Columns)
	p.batch.Defer(n, len(p.node.Columns), &p.joined)
	return p.next(&p.batch)
}

// joined is pairs of rows, as a source of columns.
type joined struct {
	*prober
	from           *vector.Batch
	whole          bool // The probe rows are all those of from, once each.
	probes, builds []uint32
	columns        []int // Nil for all.
	picked, room   []uint32
}

func (s *joined) set(from *vector.Batch, probes, builds []uint32, columns []int) {
	s.from, s.probes, s.builds, s.columns = from, probes, builds, columns
	// As bytes, rows are compared by vector instructions.
	s.whole = from != nil && len(probes) == from.N && bytes.Equal(kernel.Bytes(probes), kernel.Bytes(everyRow[:from.N]))
}

// Fill implements [vector.Source].
func (s *joined) Fill(column int, rows []uint32, out *vector.Vector) {
	if s.columns != nil {
		column = s.columns[column]
	}
	n, build := len(rows), column-s.node.Probe.Width()
	if rows == nil {
		n = max(len(s.probes), len(s.builds))
	}
	switch {
	case build == s.rows.Width():
		s.fillMarks(vector.Compose(s.probes, rows, &s.picked), out)
	case build < 0 && s.probes == nil || build >= 0 && s.builds == nil:
		out.SetConst(value.NewNull(), n)
	case build < 0 && s.whole:
		s.from.Rows(column, rows, out, &s.room)
	case build < 0:
		s.from.Rows(column, vector.Compose(s.probes, rows, &s.picked), out, &s.room)
	default:
		s.fillBuilt(&s.rows.columns[build], vector.Compose(s.builds, rows, &s.picked), out)
	}
}

func (s *joined) fillBuilt(column *vector.Vector, rows []uint32, out *vector.Vector) {
	most := max(maxCodedBuild, int(min(s.node.Sizes.Result/4, math.MaxInt32)))
	switch {
	case column.Dict != nil && column.Dict.N > most:
		s.room = vector.Gather(s.room, column.Codes, rows)
		out.Take(column.Dict, s.room)
	case column.Dict == nil && column.N <= most && column.Kind == value.String:
		out.SetCoded(column, len(rows))
		copy(out.Codes, rows)
	default:
		out.Take(column, rows)
	}
}

func (s *joined) fillMarks(rows []uint32, out *vector.Vector) {
	out.Reset(value.Bool, len(rows))
	for i, row := range rows {
		if found := s.found[row]; found == value.Null {
			out.Set(i, value.NewNull())
		} else {
			out.Words[i] = value.NewBool(found == value.Bool).Word()
		}
	}
}
