package group

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Missing is the number of a key that a [Table.Finder] does not hold, and of a dictionary entry not yet looked up.
const Missing = math.MaxUint32

// values numbers the distinct values of one column.
type values struct {
	distinct vector.Vector // By number.

	words   [value.Kinds]*wordTable // A whole number of any kind is filed as an int.
	strings stringTable
	others  map[string]uint32 // By value.AppendKey.
	key     []byte
	frozen  bool // The tables are shared, and only read.
	// otherBytes is about what others and their values hold.
	otherBytes int

	dictionary *vector.Vector
	byCode     []uint32
	codes      []uint32
	numbers    []uint32
	entries    vector.Vector

	filled []int64
	nulls  []uint32
	byKind *[value.Kinds]part
}

// part is the rows of a batch that are of one kind.
type part struct {
	rows, numbers []uint32
	words         []int64
	texts         []string
}

func (t *values) number(v *vector.Vector, numbers []uint32) {
	switch {
	case v.Const:
		t.entries.Blank(1)
		t.entries.Set(0, v.Value(0))
		t.numberMixed(&t.entries, numbers[:1])
		for i := range numbers {
			numbers[i] = numbers[0]
		}
	case v.Dict != nil:
		t.numberCodes(v, numbers)
	case v.Tags == nil && v.Kind == value.String:
		t.strings.number(v.Texts, numbers, &t.distinct, t.frozen)
	case v.Tags == nil && v.Kind.IsWord() && v.Kind != value.Float:
		t.numberWords(v.Kind, v.Words, numbers)
	case v.Kind.IsWord() && v.Kind != value.Float:
		t.numberNullable(v, numbers)
	default:
		t.numberMixed(v, numbers)
	}
}

// numberCodes looks each dictionary entry up only the first time a row uses it.
func (t *values) numberCodes(v *vector.Vector, numbers []uint32) {
	if t.dictionary != v.Dict {
		t.dictionary, t.byCode = v.Dict, vector.Resize(t.byCode, v.Dict.N)
		for i := range t.byCode {
			t.byCode[i] = Missing
		}
		if t.frozen {
			t.number(v.Dict, t.byCode)
		}
	}
	kernel.Lookup32(numbers, t.byCode, v.Codes)
	if t.frozen || kernel.Max32(numbers) != Missing {
		return
	}
	t.codes = t.codes[:0]
	for i, number := range numbers {
		if code := v.Codes[i]; number == Missing && t.byCode[code] == Missing {
			t.byCode[code], t.codes = 0, append(t.codes, code)
		}
	}
	t.entries.Take(v.Dict, t.codes)
	t.entries.Hoist()
	t.numbers = vector.Resize(t.numbers, len(t.codes))
	t.number(&t.entries, t.numbers)
	for i, code := range t.codes {
		t.byCode[code] = t.numbers[i]
	}
	kernel.Lookup32(numbers, t.byCode, v.Codes)
}

func (t *values) numberWords(kind value.Kind, words []int64, numbers []uint32) {
	if t.words[kind] == nil {
		t.words[kind] = new(wordTable)
	}
	table, count := t.words[kind], uint32(t.distinct.N)
	if t.frozen {
		table.number(words, numbers, nil)
		return
	}
	known := len(table.words)
	table.number(words, numbers, &count)
	if fresh := table.words[known:]; len(fresh) > 0 {
		t.distinct.Append(&vector.Vector{N: len(fresh), Kind: kind, Words: fresh})
	}
}

// numberNullable numbers words of one kind among nulls, for which a neighbour stands in until the end.
func (t *values) numberNullable(v *vector.Vector, numbers []uint32) {
	first := slices.Index(v.Tags, v.Kind)
	t.filled, t.nulls = append(t.filled[:0], v.Words...), t.nulls[:0]
	for i, tag := range v.Tags {
		if tag != v.Kind {
			t.filled[i], t.nulls = v.Words[max(first, 0)], append(t.nulls, uint32(i))
		}
	}
	if first >= 0 {
		t.numberWords(v.Kind, t.filled, numbers)
	}
	if len(t.nulls) > 0 {
		var null [1]uint32
		t.numberWords(value.Null, []int64{0}, null[:])
		for _, row := range t.nulls {
			numbers[row] = null[0]
		}
	}
}

// numberMixed splits the rows of a flat vector by the table that they are filed in.
func (t *values) numberMixed(v *vector.Vector, numbers []uint32) {
	if t.byKind == nil {
		t.byKind = new([value.Kinds]part)
	}
	for i := range v.N {
		kind, word := v.KindAt(i), int64(0)
		switch {
		case kind.IsNull():
			kind = value.Null
		case kind == value.String:
			t.byKind[kind].texts = append(t.byKind[kind].texts, v.Texts[i])
		case kind.IsWord() && kind != value.Float:
			word = v.Words[i]
		default:
			var ok bool
			if kind, word, ok = asWord(v.Value(i)); !ok {
				numbers[i] = t.numberOther(v.Value(i))
				continue
			}
		}
		p := &t.byKind[kind]
		p.rows, p.words = append(p.rows, uint32(i)), append(p.words, word)
	}
	for kind := range value.Kinds {
		p := &t.byKind[kind]
		if len(p.rows) == 0 {
			continue
		}
		if p.numbers = vector.Resize(p.numbers, len(p.rows)); kind == value.String {
			t.strings.number(p.texts, p.numbers, &t.distinct, t.frozen)
		} else {
			t.numberWords(kind, p.words, p.numbers)
		}
		for i, row := range p.rows {
			numbers[row] = p.numbers[i]
		}
		p.rows, p.words, p.texts = p.rows[:0], p.words[:0], p.texts[:0]
	}
}

// asWord returns the int or float that equals v, if there is one.
func asWord(v value.Value) (kind value.Kind, word int64, ok bool) {
	if !v.Kind().IsNumber() {
		return kind, 0, false
	}
	if n, ok := v.ExactInt(); ok {
		return value.Int, n, true
	}
	if v.Kind() != value.Float {
		f, err := value.Cast(v, value.Float)
		return value.Float, f.Word(), err == nil && value.Compare(f, v) == 0
	}
	if math.IsNaN(v.Float()) {
		v = value.NewFloat(math.NaN())
	}
	return value.Float, v.Word(), true
}

func (t *values) numberOther(v value.Value) uint32 {
	t.key = value.AppendKey(t.key[:0], v)
	number, ok := t.others[string(t.key)]
	if !ok {
		if t.frozen {
			return Missing
		}
		t.otherBytes += 64 + 4*len(t.key)
		if t.others == nil {
			t.others = map[string]uint32{}
		}
		number = uint32(t.distinct.N)
		t.others[string(t.key)] = number
		t.distinct.Push(v)
	}
	return number
}

func (t *values) bytes() int {
	n := 8*cap(t.distinct.Words) + 16*cap(t.distinct.Texts) + 24*cap(t.distinct.Nested) +
		8*len(t.strings.slots) + t.strings.textBytes + t.otherBytes
	for _, table := range t.words {
		if table != nil {
			n += table.bytes()
		}
	}
	return n
}
