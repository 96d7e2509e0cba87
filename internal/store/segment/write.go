package segment

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// maxEncoders bounds the columns encoded at once, each of which holds tens of bytes a value.
const maxEncoders = 8

// minBulk is the input from which encoding is long enough to be in a query's way.
const minBulk = 1 << 20

// Input is some rows of a table: those in Rows, which ascend unless [Sorted] made them, or all when Rows is nil.
type Input struct {
	Table *Table
	Rows  []uint32
	// Passing says that the segment will soon be merged, so that compressing its texts would be wasted.
	Passing bool
}

func (in Input) slots() Slots {
	if in.Rows == nil {
		return Slots{N: in.Table.rows}
	}
	return listed(in.Rows)
}

// Write builds a segment of the inputs' rows, in their order. There must be from 1 to [MaxRows], with distinct keys.
// It holds only a few columns in memory at a time. The unindexed top-level fields are left out of the inverted index.
func Write(ctx context.Context, out io.Writer, inputs []Input, unindexed ...string) error {
	w := &writer{unindexed: unindexed, out: bufio.NewWriterSize(out, 1<<20)}
	var foot footer
	if len(inputs) == 1 {
		foot.Order = inputs[0].Table.order
	}
	for _, in := range inputs {
		if rows := in.slots().N; rows > 0 {
			foot.Rows += rows
			foot.RawSize += in.Table.rawSize * int64(rows) / int64(in.Table.rows)
		}
	}
	if foot.Rows == 0 || foot.Rows > MaxRows {
		return fmt.Errorf("a segment cannot hold %d rows", foot.Rows)
	}

	workers := min(cpu.Cores(), maxEncoders)
	w.idle = make(chan *encoder, workers)
	for range workers {
		w.idle <- newEncoder(w)
	}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)
	w.passing = inputs[0].Passing
	w.bulky = foot.RawSize >= minBulk
	var root *node
	planErr := fault.Guard(func() error {
		var reshaped *Table
		if reshaped, w.grafts = reshape(inputs, foot.Rows); reshaped != nil {
			w.start(func(e *encoder) { foot.Terms = e.writeTerms(reshaped) })
		}
		sources := make([]source, len(inputs))
		for i, in := range inputs {
			sources[i] = source{in.Table.root, in.slots()}
		}
		root = w.writeNode(sources, true)
		return nil
	})
	if w.tasks.Wait(); w.ctx.Err() != nil {
		return cmp.Or(ctx.Err(), context.Cause(w.ctx))
	}
	for len(w.idle) > 0 {
		(<-w.idle).retire()
	}
	if planErr != nil {
		return planErr
	}

	// What every query or write needs comes last, so that one range of the file has it.
	foot.IDs.Table = w.put(&w.sizes.RowIndex, w.ids)
	foot.Summary = w.offset
	for _, late := range w.summary {
		*late.part = w.put(&w.sizes.Index, late.data)
	}
	foot.Sizes = w.sizes
	foot.add(root, 0, false)
	if w.offset%pageSize != 0 {
		w.endPage()
	}
	end, err := appendEnd(w.checksums, &foot, w.offset)
	if err != nil {
		return err
	}
	if _, err := w.out.Write(end); err != nil {
		return err
	}
	return w.out.Flush()
}

// writer lays parts in a file as encoders finish them.
type writer struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	tasks   sync.WaitGroup
	bulky   bool
	passing bool
	idle    chan *encoder
	ids     []byte
	grafts  map[*node]source // See [reshape].

	unindexed []string
	unlisted  bool // The nodes being started are below one of those.
	atKey     bool // The node being started is the IDField.

	mu        sync.Mutex
	out       *bufio.Writer // Remembers its first error.
	offset    int
	checksum  uint32 // Of the page so far.
	checksums []byte
	sizes     Sizes
	summary   []latePart
}

type latePart struct {
	part *part
	data []byte
}

// putInSummary keeps data, and sets p once the columns have been written.
func (w *writer) putInSummary(p *part, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.summary = append(w.summary, latePart{p, data})
}

// start runs a task once an encoder is free.
func (w *writer) start(task func(*encoder)) {
	select {
	case e := <-w.idle:
		w.tasks.Add(1)
		run := func() {
			defer w.tasks.Done()
			err := fault.Guard(func() error {
				task(e)
				return nil
			})
			if err != nil {
				w.fail(err)
			} else {
				w.idle <- e
			}
		}
		if w.bulky {
			cpu.Background(run)
		} else {
			go run()
		}
	case <-w.ctx.Done():
	}
}

// put appends one part, and adds its size to account.
func (w *writer) put(account *int64, pieces ...[]byte) part {
	// Large parts start on a cache line, for the sake of vector loads.
	var padding [64]byte
	align := 8
	if len(pieces[0]) >= 4096 {
		align = len(padding)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.write(padding[:-w.offset&(align-1)])
	start := w.offset
	for _, piece := range pieces {
		w.write(piece)
	}
	*account += int64(w.offset - start)
	return part{Offset: start, Length: w.offset - start}
}

func (w *writer) write(data []byte) {
	_, _ = w.out.Write(data) // The last write reports any error.
	for len(data) > 0 {
		n := min(len(data), pageSize-w.offset%pageSize)
		w.checksum = crc32.Update(w.checksum, castagnoli, data[:n])
		w.offset, data = w.offset+n, data[n:]
		if w.offset%pageSize == 0 {
			w.endPage()
		}
	}
}

func (w *writer) endPage() {
	w.checksums, w.checksum = binary.LittleEndian.AppendUint32(w.checksums, w.checksum), 0
}

// source is the slots that one input gives to a node. The node is nil if the input lacks the path.
type source struct {
	node  *node
	slots Slots
}

// writeNode starts the writing of one path and those below it. The columns of the node that it returns are complete
// only when all tasks are.
func (w *writer) writeNode(sources []source, isRoot bool) *node {
	if i := slices.IndexFunc(sources, func(s source) bool { return w.grafts[s.node].slots.N > 0 }); i >= 0 {
		sources = []source{w.grafts[sources[i].node]}
	}
	n := new(node)
	for _, s := range sources {
		n.slots += s.slots.N
	}
	var keys []string
	var kinds [value.Kinds]bool
	for _, s := range sources {
		if s.node == nil {
			continue
		}
		for _, child := range s.node.children {
			keys = append(keys, child.key)
		}
		for _, c := range s.node.columns {
			kinds[c.Kind] = kinds[c.Kind] || c.Present.holdsAny(s.slots)
		}
		if s.node.residue != nil && n.residue == nil {
			n.residue = &column{Kind: value.Bytes}
			w.start(func(e *encoder) { e.writeResidue(n, sources) })
		}
	}
	for kind := range value.Kinds {
		if !kinds[kind] {
			continue
		}
		c := &column{Kind: kind}
		n.columns = append(n.columns, c)
		if kind == value.Array {
			n.elem = w.writeElements(c, w.writeArrays(c, n.slots, sources))
		} else {
			c.Unlisted = w.unlisted
			isKey := w.atKey
			w.start(func(e *encoder) {
				if e.writeColumn(c, n.slots, sources); isKey && (c.Numbers == nil || !c.UUID || c.Unlisted) {
					w.ids = e.buildRowIndex(sources)
				}
			})
		}
	}

	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		below := slices.Clone(sources)
		for i, s := range below {
			if s.node != nil {
				below[i].node = s.node.child(key)
			}
		}
		if w.atKey = isRoot && key == IDField; isRoot {
			w.unlisted = slices.Contains(w.unindexed, key)
		}
		if child := w.writeNode(below, false); len(child.columns) > 0 {
			child.key = key
			n.children = append(n.children, child)
		}
	}
	return n
}

func (p *presence) holdsAny(slots Slots) bool {
	if slots.At == nil {
		lo, _ := p.rank(uint32(slots.First))
		hi, _ := p.rank(uint32(slots.First + slots.N))
		return hi > lo
	}
	return slices.ContainsFunc(slots.At, func(slot uint32) bool {
		_, ok := p.rank(slot)
		return ok
	})
}

// writeArrays stores an array column at once, and returns the sources of its elements.
func (w *writer) writeArrays(c *column, slots int, sources []source) (elements []source) {
	e := &encoder{writer: w}
	offsets := []uint32{0}
	e.gather(sources, ofKind(value.Array), func(n *node, from *column, positions Slots) {
		picked, bounds := from.Offsets.flatten(positions, new([]uint32), &e.scratch)
		elements = append(elements, source{n.elem, picked})
		base := offsets[len(offsets)-1]
		for _, bound := range bounds[1:] {
			offsets = append(offsets, base+bound)
		}
	})
	c.Present = w.writePresence(e.slots, slots)
	c.Offsets.Sealed = new(packed)
	packAscending(e, 0, c.Offsets.Sealed, &w.sizes.Columns, offsets, markStride)
	return elements
}
