package segment

import (
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/symtab"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// A symbol table is trained on one part in sampleShare of the text, within these bounds.
	sampleShare             = 256
	leastSample, mostSample = 8 << 10, 32 << 10
	// Less text than this is not compressed: training would cost more than the rest of a small segment, which is soon merged.
	minCompressed = 512 << 10
)

// writeTexts stores and indexes a column as gatherTexts left it.
func (e *encoder) writeTexts(c *column, texts, distinct []string) {
	if distinct == nil && c.Kind == value.String && e.writeSerials(c, texts) {
		return
	}
	if distinct == nil {
		e.writeTextEntries(c, texts, &e.sizes.Columns)
		e.writeTextIndex(c, texts)
		e.writeTextSketch(c, texts)
		return
	}

	order := vector.Sequence(nil, 0, len(distinct))
	if sortsBytewise(c.Kind) {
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
	c.Dictionary, c.Entries = new(packed), len(entries)
	packCodes(e, 0, c.Dictionary, &e.sizes.Columns, e.codes, top)
	writeIndex(e, c, e.codes, top)
	e.writeSamples(c, entries)
	e.writeTextSketch(c, entries)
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
		if i%probeGroup == 0 { // The entries of a dictionary lie anywhere.
			kernel.Touch(texts[i:min(i+probeGroup, len(texts))])
		}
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
	for i := 0; i < len(texts); i += max(len(texts)*mean/min(max(total/sampleShare, leastSample), mostSample), 1) {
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
