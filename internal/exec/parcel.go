package exec

import (
	"bytes"
	"sync"

	"github.com/basalt-db/basalt/internal/exec/spill"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// parcel is rows in the form in which they travel between nodes: in memory while the budget allows, and the rest on
// disk. Like a [spool] it is a plan node, and any number of goroutines may add to it, and then read it.
type parcel struct {
	run   *run
	width int

	mu     sync.Mutex
	chunks [][]byte
	disk   *spill.Run
	size   int // In bytes, wherever they are.
	lease  memory.Lease
}

func (r *run) newParcel(width int) *parcel {
	return &parcel{run: r, width: width, lease: r.Memory.Lease()}
}

// Width implements [plan.Node].
func (p *parcel) Width() int { return p.width }

// add takes over a chunk.
func (p *parcel) add(chunk []byte) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.size += len(chunk); p.disk == nil && p.run.hold(&p.lease, p.size) {
		p.chunks = append(p.chunks, chunk)
		return nil
	}
	if p.disk == nil {
		if p.disk, err = p.run.newRun(); err != nil {
			return err
		}
	}
	return p.disk.Put(chunk)
}

func (p *parcel) free() {
	p.run.leases.release(&p.lease)
	p.chunks, p.disk, p.size = nil, nil, 0
}

func (p *parcel) len() int {
	if p.disk == nil {
		return len(p.chunks)
	}
	return len(p.chunks) + p.disk.Chunks()
}

// visit gives fn one chunk, which lies in *room if it was on disk.
func (p *parcel) visit(i int, room *[]byte, fn func([]byte) error) (err error) {
	if i < len(p.chunks) {
		return fn(p.chunks[i])
	}
	if *room, err = p.disk.Chunk(i-len(p.chunks), *room); err != nil {
		return err
	}
	return fn(*room)
}

// each gives fn every chunk.
func (p *parcel) each(fn func([]byte) error) (err error) {
	var room []byte
	for i := 0; i < p.len() && err == nil; i++ {
		err = p.visit(i, &room, fn)
	}
	return err
}

// unpack sends a parcel's rows. A chunk is shared out as if it were one batch.
func (r *run) unpack(p *parcel, open opener) error {
	return r.spread(p.len()*vector.Size, func() func(first, _ int) error {
		reader, next := new(spill.Run).Reader(p.width), open()
		var room []byte
		read := func(chunk []byte) error {
			reader.Load(chunk)
			return r.drain(reader, next)
		}
		return func(first, _ int) error { return p.visit(first/vector.Size, &room, read) }
	})
}

// routing says which of so many parts a row belongs to: the hash of its last columns tells, and they are then dropped.
type routing struct {
	Parts, Keys int
	Grouping    bool    // See [plan.Exchange].
	Met         kindSet `json:",omitzero"` // See [joinHash].
}

// pack runs a node and gives out, from several goroutines, the chunks of each part. They are valid only during the call.
// If there are several parts, it returns the kinds that each key had.
func (r *run) pack(n plan.Node, route routing, out func(part int, chunk []byte) error) ([]kindSet, error) {
	const unspilledBits = 32 // Spilling splits by the lower ones.
	hash, width := joinHash(route.Met), n.Width()-route.Keys
	if route.Grouping {
		hash = value.Hash
	}
	var runs []*spill.Run
	var splitters []*splitter
	err := r.node(n, func() sink {
		s := makeSplitter(route.Parts, unspilledBits)
		for i := range s.runs {
			s.runs[i] = &spill.Run{Out: func(chunk []byte) error { return out(i, chunk) }}
		}
		runs, splitters = append(runs, s.runs...), append(splitters, s)
		var columns []*vector.Vector
		return func(b *vector.Batch) error {
			columns = allColumns(columns, b)
			return s.write(columns[width:], columns[:width], b.N, hash)
		}
	})
	for i := 0; i < len(runs) && err == nil; i++ {
		err = runs[i].Flush()
	}
	return kindsSplit(splitters), err
}

// parcels runs a node and returns its rows in parts.
func (r *run) parcels(n plan.Node, route routing) ([]*parcel, []kindSet, error) {
	parts := make([]*parcel, route.Parts)
	for i := range parts {
		parts[i] = r.newParcel(n.Width() - route.Keys)
	}
	kinds, err := r.pack(n, route, func(part int, chunk []byte) error { return parts[part].add(bytes.Clone(chunk)) })
	return parts, kinds, err
}
