package exec

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// indexBytes is about what a join's index takes for each row and key.
const indexBytes = 40

// join is the build side of a join, which the probing goroutines share.
type join struct {
	*run
	node *plan.Join
	rows *spool    // As wide as Build, with undefined in the columns that nothing reads.
	kind joinRules // Of node.Kind.

	exact    *joinIndex
	nearby   *nearby       // For a join without keys, if its condition allows.
	kinds    []kindSet     // Of each of the build side's keys.
	nullKeys bool          // Some of them may be null.
	matched  []atomic.Bool // By build row, if kind needs it.

	mu     sync.Mutex
	others map[string]*joinIndex // By reading. See [join.index].
}

// joinRules is what a kind of join gives.
type joinRules struct {
	pairs                    bool
	probeMatched, probeAlone bool
	buildMatched, buildAlone bool
}

var joinKinds = [...]joinRules{
	plan.Inner:      {pairs: true},
	plan.ProbeOuter: {pairs: true, probeAlone: true},
	plan.BuildOuter: {pairs: true, buildAlone: true},
	plan.FullOuter:  {pairs: true, probeAlone: true, buildAlone: true},
	plan.Single:     {pairs: true, probeAlone: true},
	plan.ProbeSemi:  {probeMatched: true},
	plan.ProbeAnti:  {probeAlone: true},
	plan.BuildSemi:  {buildMatched: true},
	plan.BuildAnti:  {buildAlone: true},
	plan.Mark:       {probeMatched: true, probeAlone: true},
	plan.MarkIn:     {probeMatched: true, probeAlone: true},
}

func (r *run) newJoin(n *plan.Join) *join {
	return &join{run: r, node: n, rows: r.newSpool(n.Build.Width()), kind: joinKinds[n.Kind]}
}

// join runs a join whose inputs have been split so many times already.
func (r *run) join(n *plan.Join, splits int, open opener) error {
	j := r.newJoin(n)
	defer j.rows.free()
	if err := j.gather(); err != nil {
		return err
	}
	if j.rows.runs != nil {
		return j.inParts(splits, open)
	}
	if j.rows.n == 0 && !j.kind.probeAlone {
		return nil
	}
	var err error
	if j.exact, err = j.newIndex(nil); err != nil {
		return err
	}
	if err := j.indexNearby(); err != nil {
		return err
	}
	defer j.nearby.free(r)
	if j.kind.buildMatched || j.kind.buildAlone {
		j.matched = make([]atomic.Bool, j.rows.n)
	}
	if !j.kind.probeAlone {
		defer j.narrowProbe()()
	}
	out := sinks{open: open}
	next := out.again()
	if err := r.node(n.Probe, func() sink { return j.newProber(next()).probe }); err != nil || j.matched == nil {
		return err
	}
	return j.sendBuildRows(out.again())
}

// gather runs the build side and keeps the columns that the join reads.
func (j *join) gather() error {
	n := j.node
	read := n.Reads(nil)[n.Probe.Width():]
	j.rows.expected = int(min(n.Sizes.Build, math.MaxInt32))
	defer flattenMixed(j.rows.columns)
	return j.run.node(n.Build, func() sink {
		columns, recoders := make([]*vector.Vector, len(read)), make([]recoder, len(read))
		unread := new(vector.Vector)
		add := func(i int) {
			if kept := &j.rows.columns[i]; read[i] {
				recoders[i].add(kept, columns[i])
			} else {
				kept.SetConst(value.Value{}, kept.N+unread.N)
			}
		}
		return func(b *vector.Batch) error {
			unread.SetConst(value.Value{}, b.N)
			bytes := b.N * indexBytes * len(n.Keys)
			for i := range columns {
				if columns[i] = unread; read[i] {
					columns[i] = b.Column(i)
					bytes += recoders[i].prepare(columns[i])
				}
			}
			return j.keepBy(j.rows, columns, b.N, bytes, add)
		}
	})
}

// wantsOnlyKeys reports whether it does not matter which build rows have a key, but only that some do.
func (j *join) wantsOnlyKeys() bool {
	return !j.kind.pairs && !j.kind.buildMatched && !j.kind.buildAlone && j.node.Cond == nil
}

var markColumns = expr.MarkColumns

// sendBuildRows sends the build rows that found a match, or those that did not.
func (j *join) sendBuildRows(open opener) error {
	return j.spread(j.rows.n, func() func(first, n int) error {
		p := j.newProber(open())
		return func(first, n int) error {
			p.builds = p.builds[:0]
			for row := first; row < first+n; row++ {
				if j.matched[row].Load() == j.kind.buildMatched {
					p.builds = append(p.builds, uint32(row))
				}
			}
			return p.send(nil, nil, p.builds)
		}
	})
}

// inParts joins a build side that did not fit in memory, by splitting both sides so that only like parts can match.
func (j *join) inParts(splits int, open opener) error {
	n := j.node
	probeKeys, buildKeys := n.KeyExprs()
	if n.Kind == plan.MarkIn && len(n.Keys) > 1 { // A null in the last key concerns all the rows with the other keys.
		probeKeys, buildKeys = probeKeys[:len(n.Keys)-1], buildKeys[:len(n.Keys)-1]
	}
	soleIn := n.Kind == plan.MarkIn && len(n.Keys) == 1
	if len(n.Keys) == 0 || soleIn && n.Cond != nil || splits == maxSplits {
		return j.outOfMemory("a join")
	}
	witnesses := j.newSpool(n.Build.Width())
	defer witnesses.free()
	if soleIn {
		if err := j.findWitnesses(witnesses); err != nil {
			return err
		}
	}
	builds, buildKinds, err := j.split(j.rows, buildKeys, splits, joinHash(0))
	if err != nil {
		return err
	}
	j.rows.free()
	probes, probeKinds, err := j.split(n.Probe, probeKeys, splits, joinHash(0))
	if err != nil {
		return err
	}
	if met := timesMet(probeKinds, buildKinds); met != 0 {
		if builds, _, err = j.split(unionOf(builds), buildKeys, splits, joinHash(met)); err != nil {
			return err
		} else if probes, _, err = j.split(unionOf(probes), probeKeys, splits, joinHash(met)); err != nil {
			return err
		}
	}
	out := sinks{open: open}
	for i := range builds {
		part := *n
		part.Sizes.Build = float64(builds[i].total) // Or each part would make room for the rows of all.
		part.Probe, part.Build = probes[i], &plan.Union{Inputs: []plan.Node{builds[i], witnesses}}
		if err := j.join(&part, splits+1, out.again()); err != nil {
			return err
		}
	}
	return nil
}

// findWitnesses keeps a build row for each kind of key. Whether IN gives null depends on those in any part.
func (j *join) findWitnesses(witnesses *spool) error {
	key, keep := expr.Compile(j.node.Keys[0].Build, &j.Env), j.into(witnesses)()
	var seen kindSet
	var one vector.Batch
	return j.replay(j.rows, serial(func(b *vector.Batch) error {
		keys, err := key.Eval(b)
		for row := 0; row < b.N && err == nil; row++ {
			if kind := setOf(keys.Value(row).Kind()); seen&kind == 0 {
				seen |= kind
				one.Select(b, []uint32{uint32(row)})
				err = keep(&one)
			}
		}
		return err
	}))
}
