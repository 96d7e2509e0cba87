package exec

import (
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// An aggregator runs a fragment by one call of fragmentMethod:
//
//	→ a [request]
//	→ the fragment, as [plan.Encode] has it, with the parameters and then each look-up's keys as an array
//	→ for each exchange whose rows come from the aggregator, their chunks and then an empty message
//	← any number of chunks of rows, and of [question] messages, each of which waits for → its [answer]
//	← a [report]
//
// The leaf's messages end in a byte that tells which they are. If the rows are to be held, the leaf sends none, and keeps
// them until the call ends. Other leaves fetch them by partMethod: → a [partRequest], ← chunks and an empty message.
const (
	fragmentMethod = "fragment"
	partMethod     = "fragment-part"
	pinMethod      = "fragment-pin" // → places in logs, whose snapshots the leaf keeps until the call ends.

	rowsMessage     = 'r'
	questionMessage = 'q'
	reportMessage   = 'e'
)

// request names operators by their place in [plan.Fragment].
type request struct {
	Collections []plan.CollectionName
	Shares      []share
	Now         int64
	Zone        string     `json:",omitzero"`
	Memory      int64      `json:",omitzero"`
	Lookups     []lookup   `json:",omitzero"`
	Totals      []tally    `json:",omitzero"`
	Slot        int        `json:",omitzero"`
	Holders     [][]holder `json:",omitzero"` // For each exchange whose rows come from leaves.
	Hold        string     `json:",omitzero"` // The name under which the rows are to be held.
	Lent        string     `json:",omitzero"` // If the leaf is the aggregator itself, the name of the snapshots that it lends.
	Route       routing
	Tally       bool `json:",omitzero"` // Only the report's tallies are wanted.
	Profile     bool `json:",omitzero"`
}

// share is the parts of a collection that one leaf reads.
type share struct {
	Source int
	Shards []shard.At
	Parts  []uint64 // Their keys.
}

// lookup is a column that a join on the aggregator narrows.
type lookup struct {
	Scan, Column int
	Strategy     plan.JoinStrategy
}

// tally is the counts on which a computed column depends. See [index.Call.Pool].
type tally struct {
	Scan, Column int
	Counts       []int64
}

// holder is where some of an exchange's rows wait.
type holder struct {
	Leaf cluster.Member
	Name string
}

type partRequest struct {
	Name string
	Part int
}

// question is a call of a function that only the client's session can answer.
type question struct {
	Function string
	Args     []byte // An array.
}

type answer struct {
	Value []byte
	Error *fault.Error
}

type report struct {
	Stats    Stats
	Tallies  []tally    `json:",omitzero"`
	Profiles []measured `json:",omitzero"`
	Kinds    []kindSet  `json:",omitzero"` // Of each key of the rows that are held.
	// Lost is the ID of a holder whose rows could not be fetched, so that the work was not done.
	Lost  string `json:",omitzero"`
	Cause string `json:",omitzero"`
}

// measured is a [profile] that travels.
type measured struct {
	Rows, Above   int64
	Wall, Elapsed time.Duration
	Found         *finding
}

func (p *profile) measured() measured {
	m := measured{p.rows.Load(), p.above.Load(), p.wall, p.elapsed, nil}
	if p.scan != nil {
		m.Found = p.scan.found()
	}
	return m
}

func (p *profile) add(m measured) {
	p.rows.Add(m.Rows)
	p.above.Add(m.Above)
	p.wall, p.elapsed = p.wall+m.Wall, p.elapsed+m.Elapsed
	if f, g := p.found, m.Found; f == nil {
		p.found = g
	} else if g != nil {
		*f = finding{f.ByIndex + g.ByIndex, f.ByScan + g.ByScan, f.Skipped + g.Skipped, f.Examined + g.Examined, f.Rows + g.Rows, merged(f.Indexes, g.Indexes)}
	}
}

// add takes in a leaf's work, but for its wait.
func (s *Stats) add(leaf *Stats) {
	s.Segments += leaf.Segments
	s.SegmentsSkipped += leaf.SegmentsSkipped
	s.RowsScanned += leaf.RowsScanned
	s.RowsSaved += leaf.RowsSaved
	s.Indexes, s.Warnings = merged(s.Indexes, leaf.Indexes), merged(s.Warnings, leaf.Warnings)
	s.CPU += leaf.CPU
	s.Filter += leaf.Filter
	s.Fetch += leaf.Fetch
	s.Spilled += leaf.Spilled
	s.Moved += leaf.Moved
	s.Fragments++
}

// merged appends to some names those others that it lacks.
func merged(names, others []string) []string {
	for _, name := range others {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
