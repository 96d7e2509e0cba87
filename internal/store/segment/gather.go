package segment

import (
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// uniqueProbe is how many texts are looked at before deciding that a dictionary would save nothing.
const uniqueProbe = 1 << 16

func ofKind(kind value.Kind) func(*node) *column {
	return func(n *node) *column { return n.column(kind) }
}

// gather calls take with the values that each source gives to a column, and leaves their new slots in e.slots.
func (e *encoder) gather(sources []source, pick func(*node) *column, take func(n *node, from *column, positions Slots)) {
	e.slots = slices.Grow(e.slots[:0], mostValues(sources, pick))
	base := uint32(0)
	for _, s := range sources {
		var from *column
		if s.node != nil {
			from = pick(s.node)
		}
		if from != nil {
			if which, positions := from.Present.locate(s.slots, &e.scratch); which.N > 0 {
				e.slots = e.slots[:len(e.slots)+which.N]
				if slots := e.slots[len(e.slots)-which.N:]; which.At == nil {
					vector.Sequence(slots, int(base)+which.First, which.N)
				} else {
					for i, slot := range which.At {
						slots[i] = base + slot
					}
				}
				take(s.node, from, positions)
			}
		}
		base += uint32(s.slots.N)
	}
}

func mostValues(sources []source, pick func(*node) *column) (most int) {
	for _, s := range sources {
		if s.node != nil && pick(s.node) != nil {
			most += min(s.slots.N, pick(s.node).Present.Count)
		}
	}
	return most
}

// gatherValues leaves a column's values in e.words or e.texts.
func (e *encoder) gatherValues(sources []source, pick func(*node) *column) {
	most := mostValues(sources, pick)
	e.forgetTexts()
	e.words = e.words[:0]
	e.gather(sources, pick, func(_ *node, from *column, positions Slots) {
		if had := len(e.words); from.Kind.IsWord() {
			e.words = slices.Grow(e.words, most-had)[:had+positions.N]
			from.read(positions, &vector.Vector{Words: e.words[had:]}, &e.scratch)
		} else if from.Kind.IsText() {
			e.texts = e.appendTexts(slices.Grow(e.texts, most-len(e.texts)), from, positions)
		}
	})
}

func (e *encoder) forgetTexts() {
	clear(e.texts)
	e.texts, e.heapsUsed = e.texts[:0], 0
}

// lasting calls read with a vector whose texts stay valid until forgetTexts. They are put in the room that dst has.
func (e *encoder) lasting(dst []string, read func(*vector.Vector)) []string {
	if e.heapsUsed == len(e.heaps) {
		e.heaps = append(e.heaps, nil)
	}
	v := &vector.Vector{Texts: dst[len(dst):], Heap: e.heaps[e.heapsUsed]}
	if read(v); len(v.Heap) > 0 {
		e.heaps[e.heapsUsed], e.heapsUsed = v.Heap, e.heapsUsed+1
	}
	return dst[:len(dst)+v.N]
}

// appendTexts appends a source's texts to dst, which has room for them.
func (e *encoder) appendTexts(dst []string, from *column, positions Slots) []string {
	if !from.hasTextEntries() {
		return e.lasting(dst, func(v *vector.Vector) { from.read(positions, v, &e.scratch) })
	}
	entries, codes := e.usedEntries(from, positions)
	for _, code := range codes {
		dst = append(dst, entries[code])
	}
	return dst
}

func (c *column) hasTextEntries() bool { return c.Dictionary != nil && c.Numbers == nil }

// usedEntries returns the entries of a dictionary that some positions have, and which of them each has. Both slices
// last until the next call.
func (e *encoder) usedEntries(from *column, positions Slots) (entries []string, codes []uint32) {
	used := Slots{N: from.Entries}
	if e.picked = from.Dictionary.read(e.picked, positions); positions.N < from.Present.Count {
		places, kept := vector.Zeroed(e.table, from.Entries), e.order[:0]
		for _, code := range e.picked {
			places[code] = 1
		}
		for code, place := range places {
			if place != 0 {
				places[code], kept = uint32(len(kept)), append(kept, uint32(code))
			}
		}
		kernel.Lookup32(e.picked, places, e.picked)
		e.table, e.order, used = places, kept, listed(kept)
	}
	return e.lasting(e.room(used.N), func(v *vector.Vector) { from.readEntries(used, v, &e.scratch) }), e.picked
}

// room returns an empty slice for n texts, in place of the last.
func (e *encoder) room(n int) []string {
	e.batch = vector.Resize(e.batch, n)
	return e.batch[:0]
}

// gatherTimes leaves a column of strings in e.instants, if they can all be printed back from there.
func (e *encoder) gatherTimes(sources []source) bool {
	e.instants.reset()
	pick, ok := ofKind(value.String), true
	for _, s := range sources {
		if s.node != nil && pick(s.node) != nil && ok {
			from := pick(s.node)
			_, positions := from.Present.locate(s.slots, &e.scratch)
			ok = e.instants.add(from, positions, &e.values, &e.scratch)
		}
	}
	if ok {
		e.gather(sources, pick, func(*node, *column, Slots) {})
	}
	return ok
}

// gatherTexts returns the different texts of a column, and leaves each text's index among them in e.codes. Unless told
// to go on regardless, it returns nil when there are too many for a dictionary to pay, and leaves the texts in e.texts.
// A source that has a dictionary costs a look-up for each entry, not each value.
func (e *encoder) gatherTexts(sources []source, kind value.Kind, regardless bool) []string {
	pick, x, interning := ofKind(kind), &e.interner, true
	most := mostValues(sources, pick)
	e.forgetTexts()
	x.reset()
	e.codes = slices.Grow(e.codes[:0], most)
	giveUp := func() {
		e.texts, interning = vector.Gather(slices.Grow(e.texts, most), x.distinct, e.codes), false
	}
	e.gather(sources, pick, func(_ *node, from *column, positions Slots) {
		if interning && from.hasTextEntries() {
			entries, codes := e.usedEntries(from, positions)
			e.table = x.add(e.table[:0], entries)
			e.codes = e.codes[:len(e.codes)+len(codes)]
			kernel.Lookup32(e.codes[len(e.codes)-len(codes):], e.table, codes)
			return
		}
		for interning && positions.N > 0 {
			n := min(positions.N, 4*vector.Size)
			e.codes = x.add(e.codes, e.appendTexts(e.room(n), from, positions.Slice(0, n)))
			if positions = positions.Slice(n, positions.N); !regardless && e.mostlyUnique(len(x.distinct), len(e.codes)) {
				giveUp()
			}
		}
		if positions.N > 0 {
			e.texts = e.appendTexts(e.texts, from, positions)
		}
	})
	if interning && !regardless && len(x.distinct) > len(e.codes)*4/5 {
		giveUp()
	}
	if !interning {
		return nil
	}
	return x.distinct
}

// mostlyUnique judges a column by its first texts. A mistake matters little in a segment that will soon be merged.
func (e *encoder) mostlyUnique(distinct, seen int) bool {
	return seen >= uniqueProbe && distinct > seen*49/50 || seen >= 2*uniqueProbe && distinct > seen*9/10 ||
		e.passing && seen >= vector.Size && distinct > seen*49/50
}

func (e *encoder) writeColumn(c *column, slots int, sources []source) {
	switch {
	case c.Kind == value.String && e.gatherTimes(sources):
		c.Present = e.writePresence(e.slots, slots)
		t := &e.instants
		c.Times = &timeText{t.layouts, *pack(e, &e.sizes.Columns, t.of, widthOf(uint64(len(t.layouts)-1)))}
		e.writeWords(c, t.micros)
	case c.Kind.IsText():
		distinct := e.gatherTexts(sources, c.Kind, !sortsBytewise(c.Kind))
		c.Present = e.writePresence(e.slots, slots)
		e.writeTexts(c, e.texts, distinct)
	default:
		e.gatherValues(sources, ofKind(c.Kind))
		if c.Present = e.writePresence(e.slots, slots); c.Kind.IsWord() {
			e.writeWords(c, e.words)
		}
	}
}

// sortsBytewise is false for the kinds of text that always get a dictionary, which fixes their order.
func sortsBytewise(kind value.Kind) bool { return kind == value.String || kind == value.Bytes }
