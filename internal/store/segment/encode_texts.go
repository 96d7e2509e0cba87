package segment

import (
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/symtab"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// maxLayouts is the most spellings of a time that one column can have and still be stored as numbers.
	maxLayouts = 1024
	// uniqueProbe is how many texts are looked at before deciding that a dictionary would save nothing.
	uniqueProbe = 1 << 16
	// A symbol table is trained on one part in sampleShare of the text, and on at most symbolSample bytes.
	sampleShare  = 256
	symbolSample = 32 << 10
	// Less text than this is not compressed: training would cost more than the rest of a small segment, which is soon merged.
	minCompressed = 2 << 20
)

// writeTexts stores and indexes a column of texts.
func (e *encoder) writeTexts(c *column, texts []string) {
	if c.Kind == value.String && e.writeTimes(c, texts) {
		return
	}
	// Only strings and bytes sort as their bytes do. The other kinds always get a dictionary, which fixes their order.
	bytewise := c.Kind == value.String || c.Kind == value.Bytes
	distinct := e.distinct(texts, !bytewise)
	if distinct == nil {
		e.writeTextEntries(c, texts, &e.sizes.Columns)
		e.writeTextIndex(c, texts)
		e.writeTextSketch(c, texts)
		return
	}

	order := vector.Sequence(nil, 0, len(distinct))
	if bytewise {
		kernel.SortStrings(order, func(i uint32) string { return distinct[i] }, &e.sort)
	} else {
		slices.SortFunc(order, func(a, b uint32) int {
			return value.CompareStrict(value.NewText(c.Kind, distinct[a]), value.NewText(c.Kind, distinct[b]))
		})
	}
	rank := vector.Resize(e.table, len(order))
	for i, id := range order {
		rank[id] = uint32(i)
	}
	kernel.Lookup32(e.codes, rank, e.codes)
	entries := vector.Gather(nil, distinct, order)
	top := uint64(len(entries) - 1)

	e.writeTextEntries(c, entries, &e.sizes.Columns)
	c.Dictionary, c.Entries = pack(e, &e.sizes.Columns, e.codes, codeWidth(top)), len(entries)
	writeIndex(e, c, e.codes, top)
	e.writeSamples(c, entries)
	e.writeTextSketch(c, entries)
}

// writeTimes stores strings as the instants they spell, if every one can be printed back.
func (e *encoder) writeTimes(c *column, texts []string) bool {
	var layouts []value.TimeLayout
	e.words, e.codes = vector.Resize(e.words, len(texts)), vector.Resize(e.codes, len(texts))
	known, current := map[value.TimeLayout]int{}, 0
	for i, text := range texts {
		micros, layout, ok := value.ParseTimeText(text)
		if !ok || len(layouts) > maxLayouts {
			return false
		}
		if i == 0 || layout != layouts[current] {
			if current, ok = known[layout]; !ok {
				current, known[layout] = len(layouts), len(layouts)
				layouts = append(layouts, layout)
			}
		}
		e.words[i], e.codes[i] = micros, uint32(current)
	}
	c.Times = &timeText{layouts, *pack(e, &e.sizes.Columns, e.codes, widthOf(uint64(len(layouts)-1)))}
	e.writeWords(c, e.words)
	return true
}

// distinct returns the different texts, and leaves each text's index among them in e.codes. Unless told to go on
// regardless, it returns nil when there are too many for a dictionary to pay.
func (e *encoder) distinct(texts []string, regardless bool) []string {
	const group = 64 // Hashing ahead lets the table's cache misses overlap.
	var slots [group]uint32
	distinct, hashes := e.unique[:0], e.hashes[:0]
	defer func() { e.unique, e.hashes = distinct, hashes }()
	e.codes, e.table = vector.Resize(e.codes, len(texts)), vector.Zeroed(e.table, 4*group)
	for start := 0; start < len(texts); start += group {
		if !regardless && (start == uniqueProbe && len(distinct) > start*49/50 || start == 2*uniqueProbe && len(distinct) > start*9/10) {
			return nil
		}
		if 2*(len(distinct)+group) > len(e.table) {
			e.table = vector.Zeroed(e.table, 1<<bits.Len(uint(4*len(distinct))))
			for id, hash := range hashes {
				*e.slotFor(hash, func(uint32) bool { return false }) = uint32(id + 1)
			}
		}
		batch := texts[start:min(start+group, len(texts))]
		for i, text := range batch {
			slots[i] = uint32(xxh3.HashString(text))
		}
		for i, text := range batch {
			hash := slots[i]
			slot := e.slotFor(hash, func(id uint32) bool { return hashes[id] == hash && distinct[id] == text })
			if *slot == 0 {
				distinct, hashes = append(distinct, text), append(hashes, hash)
				*slot = uint32(len(distinct))
			}
			e.codes[start+i] = *slot - 1
		}
	}
	if !regardless && len(distinct) > len(texts)*4/5 {
		return nil
	}
	return distinct
}

// slotFor returns the slot of e.table that holds a matching id plus one, or else the free slot where it belongs.
func (e *encoder) slotFor(hash uint32, matches func(id uint32) bool) *uint32 {
	for ; ; hash++ {
		if slot := &e.table[hash&uint32(len(e.table)-1)]; *slot == 0 || matches(*slot-1) {
			return slot
		}
	}
}

// writeTextEntries stores texts as UUIDs, compressed, or as they are.
func (e *encoder) writeTextEntries(c *column, texts []string, account *int64) {
	if c.UUID = c.Kind == value.String && e.parseUUIDs(texts); c.UUID {
		c.Text = e.put(account, e.text)
		return
	}
	total := 0
	for _, text := range texts {
		total += len(text)
	}
	var symbols *symtab.Table
	if !e.passing {
		symbols = trainSymbols(texts, total)
	}
	offsets := vector.Resize(e.starts, len(texts)+1)
	text := slices.Grow(e.text[:0], total)
	for i, s := range texts {
		offsets[i] = uint32(len(text))
		if symbols != nil {
			text = symbols.Encode(text, s)
		} else {
			text = append(text, s...)
		}
	}
	offsets[len(texts)] = uint32(len(text))
	e.starts, e.text = offsets, text
	e.putTexts(c, account, text, offsets)
	if symbols != nil {
		c.Symbols = symbols.AppendBinary(nil)
	}
}

// parseUUIDs leaves the texts in e.text as 16 bytes each, if they are all UUIDs.
func (e *encoder) parseUUIDs(texts []string) bool {
	e.text = e.text[:0]
	for _, text := range texts {
		id, ok := value.ParseUUID(text)
		if !ok {
			return false
		}
		e.text = append(e.text, id[:]...)
	}
	return true
}

// trainSymbols returns a symbol table for the texts, or nil if one would save little.
func trainSymbols(texts []string, total int) *symtab.Table {
	const longest = 512
	if total < minCompressed {
		return nil
	}
	var sample []string
	size, mean := 0, min(max(total/len(texts), 1), longest)
	for i := 0; i < len(texts); i += max(len(texts)*mean/min(total/sampleShare, symbolSample), 1) {
		sample = append(sample, texts[i][:min(len(texts[i]), longest)])
		size += len(sample[len(sample)-1])
	}
	symbols := symtab.Train(sample)
	var encoded []byte
	for _, text := range sample {
		encoded = symbols.Encode(encoded, text)
	}
	if len(encoded) >= size*4/5 {
		return nil
	}
	return symbols
}
