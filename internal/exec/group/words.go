package group

import (
	"math"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// wordTable finds the numbers of one kind's words: in a window while they lie close together, and otherwise in an index.
type wordTable struct {
	count  int
	lo, hi int64

	base   int64
	window window // Its last place stands for all words outside it.
	index  index
}

func (w *wordTable) clear() {
	w.count, w.lo, w.hi = 0, math.MaxInt64, math.MinInt64
	w.window.clear()
	w.index.clear()
}

// span returns the distance between the least and the greatest of the table's words and some others.
func (w *wordTable) span(coming []int64) (lo int64, span uint64) {
	lo, hi := kernel.MinMaxInt64(coming)
	lo = min(lo, w.lo)
	return lo, uint64(max(hi, w.hi) - lo)
}

func (t *values) numberWords(kind value.Kind, words []int64, numbers []uint32) {
	w := t.words[kind]
	if w == nil && t.frozen {
		window(numbers).clear()
		return
	} else if w == nil {
		w = new(wordTable)
		w.clear()
		t.words[kind] = w
	}
	admit := func(rows []uint32) {
		t.admitted.Reset(kind, len(rows))
		lo, hi := kernel.MinMaxInt64(vector.Gather(t.admitted.Words, words, rows))
		w.count, w.lo, w.hi = w.count+len(rows), min(w.lo, lo), max(w.hi, hi)
		if t.distinct.Kind == kind {
			t.distinct.Words = kernel.Enlarge(t.distinct.Words, len(rows))
		}
		t.distinct.Append(&t.admitted)
	}
	t.codes = vector.Resize(t.codes, len(words))
	if w.window == nil && !t.frozen {
		if _, span := w.span(words); span < uint64(windowLimit(w.count, len(words))) {
			t.arrange(kind, words)
		}
	}
	for w.window != nil {
		outside := uint32(len(w.window) - 1)
		kernel.Narrow(t.codes, words, w.base, outside)
		if !t.frozen && kernel.Max32(t.codes) == outside {
			t.arrange(kind, words)
			continue
		}
		if kernel.Lookup32(numbers, w.window, t.codes); !t.frozen {
			admit(w.window.add(t.codes, numbers, t.distinct.N, &t.scratch))
		}
		return
	}
	clear(t.codes)
	kernel.HashWords(t.codes, words, seed)
	k := keeper{next: uint32(t.distinct.N), differs: func(from, to int) int { return differing(t.distinct.Words, words, numbers, from, to) }}
	if !t.frozen {
		k.admit = admit
	}
	w.index.number(t.codes, numbers, &t.scratch, k)
}

// arrange lays a table out anew, with room for the coming words.
func (t *values) arrange(kind value.Kind, coming []int64) {
	w := t.words[kind]
	old, oldBase := w.window, w.base
	defer kernel.GiveBack(old)
	w.index.slots.Free()
	w.window, w.index = nil, index{}
	if lo, span := w.span(coming); span < 2*uint64(windowLimit(w.count, len(coming))) {
		// Room where the range has been drifting keeps it from being copied at every batch.
		below, above := span/4, span/4
		if w.count > 0 && lo == w.lo {
			below, above = 0, span
		}
		if lo >= 0 {
			below = min(below, uint64(lo))
		}
		w.base, w.window = lo-int64(below), newWindow(int(below+span+above)+2)
		if old != nil && w.count > 0 && w.lo-oldBase <= w.hi-oldBase {
			copy(w.window[w.lo-w.base:], old[w.lo-oldBase:w.hi-oldBase+1])
			return
		}
	}
	var words []int64
	var numbers, hashes []uint32
	for first := 0; first < t.distinct.N && w.count > 0; first += vector.Size {
		words, numbers = words[:0], numbers[:0]
		for number := first; number < min(first+vector.Size, t.distinct.N); number++ {
			if word := t.distinct.Words[number]; t.distinct.KindAt(number) != kind {
				continue
			} else if w.window != nil {
				w.window[word-w.base] = uint32(number)
			} else {
				words, numbers = append(words, word), append(numbers, uint32(number))
			}
		}
		if len(words) > 0 {
			hashes = vector.Zeroed(hashes, len(words))
			kernel.HashWords(hashes, words, seed)
			w.index.put(hashes, numbers)
		}
	}
}
