package segment

import (
	"slices"
	"sort"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// fences cut texts that are in order into runs of Stride. Each is a short text that sorts between two runs.
type fences struct {
	Stride int    `json:"stride"`
	Texts  column `json:"texts"`
}

// Texts without a dictionary are in order only by way of the index, so a search reads no more than a step of them.
const fenceStride, fencedSampleStride = stepRanks, 64 * stepRanks

// writeTextIndex indexes a column of texts that has no dictionary.
func (e *encoder) writeTextIndex(c *column, texts []string) {
	if c.Index = new(index); c.Unlisted {
		return
	}
	if slices.IsSorted(texts) {
		e.writeSamples(c, texts)
		return
	}
	x := c.Index
	e.order = vector.Sequence(e.order, 0, len(texts))
	kernel.SortStrings(e.order, func(i uint32) string { return texts[i] }, &e.sort)
	x.Order = e.packOrder(e.order, len(texts))
	byRank := func(rank int) string { return texts[e.order[rank]] }
	if x.Examples = examplesOf(len(texts), byRank); len(texts) > markStride {
		x.Fences = e.writeFences(c.Kind, len(texts), byRank, fenceStride, false)
		x.Samples = e.writeFences(c.Kind, len(texts), byRank, fencedSampleStride, true)
	}
}

// writeSamples samples a column's entries, which are in order.
func (e *encoder) writeSamples(c *column, entries []string) {
	if entry := func(i int) string { return entries[i] }; !c.Unlisted {
		c.Index.Samples = e.writeFences(c.Kind, len(entries), entry, markStride, true)
		c.Index.Examples = examplesOf(len(entries), entry)
	}
}

func examplesOf(n int, text func(int) string) (examples [][]byte) {
	const count, fewest, longest = 16, 8192, 64
	for i := 0; i < count && n >= fewest; i++ {
		s := text((2*i + 1) * n / (2 * count))
		examples = append(examples, []byte(s[:min(len(s), longest)]))
	}
	return examples
}

func (e *encoder) writeFences(kind value.Kind, n int, item func(int) string, stride int, inSummary bool) *fences {
	if n <= stride {
		return nil
	}
	text, offsets := e.text[:0], append(e.starts[:0], 0)
	var pairs [64]string // They are gathered first, so that their cache misses overlap.
	for next := stride; next < n; {
		group := pairs[:0]
		for ; next < n && len(group) < len(pairs); next += stride {
			group = append(group, item(next-1), item(next))
		}
		kernel.Touch(group)
		for pair := range slices.Chunk(group, 2) {
			fence := pair[1]
			if kind == value.String || kind == value.Bytes { // Which sort as their bytes do.
				fence = shortestAbove(pair[0], fence)
			}
			text = append(text, fence...)
			offsets = append(offsets, uint32(len(text)))
		}
	}
	e.text, e.starts = text, offsets
	f := &fences{stride, column{Kind: kind, Present: presence{Count: len(offsets) - 1}}}
	if !inSummary {
		e.putTexts(&f.Texts, &e.sizes.Index, text, offsets)
		return f
	}
	f.Texts.Offsets.Sealed = &packed{Width: widthOf(uint64(len(text)))}
	e.putInSummary(&f.Texts.Offsets.Sealed.Bits, kernel.Pack(nil, offsets, f.Texts.Offsets.Sealed.Width))
	e.putInSummary(&f.Texts.Text, slices.Clone(text))
	return f
}

// shortestAbove returns the shortest start of a text that sorts after a lesser one, or all of it if they are equal.
func shortestAbove(lesser, text string) string {
	for i := range len(text) {
		if i == len(lesser) || lesser[i] != text[i] {
			return text[:i+1]
		}
	}
	return text
}

// within returns the fences that stand between the items from lo up to hi. Lo starts a run.
func (f *fences) within(lo, hi int) Slots {
	return Slots{First: lo / f.Stride, N: max(hi-1-lo, 0) / f.Stride}
}

// narrow takes bounds on the first item that passes, and returns bounds at most a run apart.
func (f *fences) narrow(lo, hi int, passes func(value.Value) bool) (int, int) {
	if f == nil {
		return lo, hi
	}
	among := f.within(lo, hi)
	lo += f.Stride * sort.Search(among.N, func(i int) bool { return passes(f.Texts.entry(among.First+i, nil)) })
	return lo, min(lo+f.Stride, hi)
}

// text returns the i-th text in order, of a dictionary or else of the column. It is valid until the next use of a.
func (c *column) text(i int, a *arena) value.Value {
	if a.reset(); c.Dictionary == nil {
		i = c.Index.position(i)
	}
	return c.entry(i, a)
}

// sampled returns bounds on the first text in order that passes, from the summary alone.
func (c *column) sampled(passes func(value.Value) bool) (lo, hi int) {
	if lo, hi = c.Index.Samples.narrow(0, c.entryCount(), passes); c.distant() {
		c.requestSearch(lo, hi)
	}
	return lo, hi
}

// searchTexts returns the first text in order that passes, or their number.
func (c *column) searchTexts(passes func(value.Value) bool, a *arena) int {
	lo, hi := c.sampled(passes)
	if lo, hi = c.Index.Fences.narrow(lo, hi, passes); c.Dictionary == nil && c.Index.Order != nil && c.distant() {
		c.requestValues(Slots{First: lo, N: min(hi+looksPast, c.Present.Count) - lo})
	}
	return lo + sort.Search(hi-lo, func(i int) bool { return passes(c.text(lo+i, a)) })
}
